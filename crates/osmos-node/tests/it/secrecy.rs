//! Two logs that differ only in what a reader may not see give it the same replies.
//!
//! Each case plays one random story in two spaces. Wherever a model of the gate, written apart from the
//! real one, says that the reader can't see a field or an event, the second space gets other content.

use std::collections::BTreeMap;

use osmos_model::{
    Code, Seq,
    api::{PageQuery, SearchQuery},
};
use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const READER: &str = "reader";
const TYPES: &[&str] = &["message", "claim", "task", "request", "summary", "note", "report", "doc.edit"];
const FIELDS: &[&str] = &["text", "title", "evidence", "detail.a", "detail.b"];
const WORDS: &[&str] = &["invoice", "rounding", "disk", "latency", "thanks", "backup"];
/// Names of senders, other languages, and what the scripted model takes for the same as some of the first.
const OTHER_WORDS: &[&str] = &["ana", "bo", "Die Verträge laufen aus", "连接池", "storage", "bill"];
const RESOURCES: &[&str] = &["host/a", "host/a/disk", "host/b", "file/x"];

#[derive(Clone, Debug)]
struct Rules {
    /// The reader's rules: types, and fields if it lists any.
    reads: Vec<(Vec<&'static str>, Option<Vec<&'static str>>)>,
    subscription: Option<(Vec<&'static str>, Option<Vec<&'static str>>)>,
    is_in_room: bool,
    is_human: bool,
    refuses_repeats: bool,
    has_a_model: bool,
}

#[derive(Clone, Debug)]
enum Step {
    /// Each list is what the first space gets, then what the second gets where the reader can't see.
    Peer {
        from: &'static str,
        r#type: &'static str,
        place: u8,
        about: [&'static str; 2],
        texts: Vec<[String; 2]>,
        times: usize,
    },
    Take,
    Work(String),
    Intend(&'static str),
    Say(String),
    Cite(u64),
    Read {
        budget: u32,
        fresh: bool,
    },
    Wait,
}

fn rules() -> impl Strategy<Value = Rules> {
    let rule = || (subsequence(TYPES, 1..5), option::weighted(0.7, subsequence(FIELDS, 0..4)));
    (vec(rule(), 0..3), option::weighted(0.3, rule()), any::<[bool; 4]>()).prop_map(
        |(reads, subscription, flags)| Rules {
            reads,
            subscription,
            is_in_room: flags[0],
            is_human: flags[1],
            refuses_repeats: flags[2],
            has_a_model: flags[3],
        },
    )
}

fn step() -> impl Strategy<Value = Step> {
    let text = || {
        let words = vec(prop_oneof![3 => select(WORDS), 1 => select(OTHER_WORDS)], 1..6);
        (words, select(&[1, 1, 1, 12][..]))
            .prop_map(|(words, times)| format!("{} ", words.join(" ")).repeat(times))
    };
    let r#type = prop_oneof![2 => Just("claim"), 1 => select(TYPES)];
    let peer = (
        select(&["ana", "bo"][..]),
        r#type,
        0..6u8,
        [select(RESOURCES), select(RESOURCES)],
        vec([text(), text()], FIELDS.len()),
    );
    prop_oneof![
        10 => (peer, prop_oneof![60 => 1..3usize, 1 => Just(70), 1 => Just(300)])
            .prop_map(|((from, r#type, place, about, texts), times)| Step::Peer { from, r#type, place, about, texts, times }),
        1 => Just(Step::Take),
        3 => text().prop_map(Step::Work),
        2 => select(RESOURCES).prop_map(Step::Intend),
        1 => text().prop_map(Step::Say),
        1 => (1..40u64).prop_map(Step::Cite),
        3 => (100..500u32, any::<bool>()).prop_map(|(budget, fresh)| Step::Read { budget, fresh }),
        1 => Just(Step::Wait),
    ]
}

impl Rules {
    fn file(&self) -> String {
        let table = |name: &str, key: &str, (types, fields): &(Vec<&str>, Option<Vec<&str>>)| {
            let fields = fields.as_ref().map(|fields| format!("fields = {fields:?}\n")).unwrap_or_default();
            format!("[[{name}]]\nwho = 'reader'\n{key} = {types:?}\n{fields}")
        };
        let reads: String = self.reads.iter().map(|rule| table("allow", "read", rule)).collect();
        let subscription =
            self.subscription.as_ref().map(|rule| table("subscribe", "types", rule)).unwrap_or_default();
        format!(
            "immune.mode = 'off'\n[agents]\nana = {{}}\nbo = {{}}\nreader.human = {}\n[types.report]\n[guards]\nrefuse_repeats = {}\n\
             [rooms.back]\nmembers = ['ana', 'bo', '{}']\n\
             [[allow]]\nwho = '*'\npost = '*'\n[[allow]]\nwho = ['ana', 'bo']\nread = '*'\n{reads}{subscription}",
            self.is_human,
            self.refuses_repeats,
            if self.is_in_room { READER } else { "ana" },
        )
    }

    /// The model of the gate.
    fn shows(&self, r#type: &str, is_in_its_room: bool, field: Option<&str>) -> bool {
        let lets_through = |fields: &Option<Vec<&str>>| match r#type {
            "doc.edit" => fields.is_none(),
            _ => fields.as_ref().zip(field).is_none_or(|(fields, field)| fields.contains(&field)),
        };
        is_in_its_room
            && self.reads.iter().any(|(types, fields)| types.contains(&r#type) && lets_through(fields))
    }
}

/// Plays the story, and returns every reply that the reader got.
fn play(rules: &Rules, steps: &[Step], world: usize) -> Vec<Value> {
    let (team, mut replies) = (Team::from_file(&rules.file()), Vec::new());
    if rules.has_a_model {
        team.node.find_meaning_with(std::sync::Arc::new(crate::meaning::Scripted::default()));
    }
    let mut receipt = None;
    for step in steps {
        let mut post = |draft: Value| {
            let posted = team.try_post(READER, draft.with("ack", receipt.take()));
            replies.push(match posted {
                Ok(posted) => json!([
                    posted.events,
                    posted.cost,
                    team.run(team.caller(READER).delivery(posted.events[0].seq)).unwrap()
                ]),
                Err(refusal) => {
                    receipt.clone_from(&refusal.facts.receipt);
                    json!(refusal)
                }
            });
        };
        match step {
            Step::Peer { .. } => post_as_peer(&team, rules, step, world),
            Step::Take => post(draft("task.take")),
            Step::Work(word) => [task(word), take(team.head().next())].into_iter().for_each(post),
            Step::Intend(about) => [intent(about), intent(about)].into_iter().for_each(post),
            Step::Say(text) => {
                [message(text), claim("host/a", text), edit(WORDS[0], text)].into_iter().for_each(post);
            }
            Step::Cite(seq) => {
                [message("see").with("parents", [seq]), take(Seq(*seq))].into_iter().for_each(post);
            }
            Step::Wait => team.advance(200),
            Step::Read { budget, fresh } => {
                // A brief uses the vectors that are there, so both spaces are given the time to make them all.
                team.advance(1);
                let brief = team.brief(READER, json!({"budget": budget, "fresh": fresh, "ack": receipt}));
                receipt = Some(brief.receipt.clone());
                replies.push(json!(brief));
            }
        }
    }

    team.advance(1);
    let (reader, all) = (team.caller(READER), PageQuery::default());
    replies
        .extend([false, true].map(|fresh| json!(team.brief(READER, json!({"fresh": fresh, "budget": 400})))));
    replies.push(json!([team.log(READER), team.inbox(READER)]));
    team.run(async {
        replies.push(json!([
            reader.status().await,
            reader.tasks(&all).await,
            reader.types(),
            reader.dissent().await
        ]));
        replies.push(json!(
            tokio::time::timeout(
                std::time::Duration::from_secs(1),
                reader.follow(Seq(0), &Default::default())
            )
            .await
            .ok()
        ));
        for word in WORDS {
            let query = SearchQuery { q: format!("{word} disk"), ..Default::default() };
            let history = reader.edits(word, Default::default()).await;
            replies.push(json!([
                reader.search(&query).await,
                reader.document(word, &Default::default()).await,
                history,
                reader.documents()
            ]));
        }
        for seq in 0..40 {
            replies.push(json!([reader.event(Seq(seq)).await, reader.delivery(Seq(seq)).await]));
        }
    });
    replies.iter_mut().for_each(drop_ids);
    replies
}

fn post_as_peer(team: &Team, rules: &Rules, step: &Step, world: usize) {
    let Step::Peer { from, r#type, place, about, texts, times } = step else { unreachable!() };
    let (mut draft, is_in_its_room) = match (*r#type, place) {
        ("note", _) => (draft(r#type), false),
        (_, 0) => (draft(r#type).with("room", "back").to("bo"), rules.is_in_room),
        (_, 1) => (draft(r#type).with("room", "ana+bo").to("bo"), false),
        (_, 2) if *r#type != "doc.edit" && rules.shows(r#type, true, None) => {
            (draft(r#type).to(READER), true)
        }
        // A question for a human is exempt from `refuse_repeats`, and so is an addressed event.
        ("message", 3) => (draft(r#type).for_human(), true),
        _ => (draft(r#type).with("room", "main").to("bo"), true),
    };
    let pick = |field| if rules.shows(r#type, is_in_its_room, field) { 0 } else { world };
    // A hidden claim's resource decides whether its author gets a notice, which would shift the seqs.
    let is_free = *r#type != "claim";
    draft = draft.with("about", [about[if is_free { pick(None) } else { 0 }]]);
    if place % 2 == 1 {
        draft = draft.with("thread", about[pick(None)]);
    }
    let mut fields: BTreeMap<_, _> =
        FIELDS.iter().zip(texts).map(|(field, texts)| (*field, &texts[pick(Some(field))])).collect();
    draft = draft.and("detail", json!({"a": fields.remove("detail.a"), "b": fields.remove("detail.b")}));
    let draft = fields.into_iter().fold(draft, |draft, (field, text)| draft.and(field, text));
    let draft = if *r#type == "doc.edit" { draft.and("doc", WORDS[pick(None)]) } else { draft };
    let key = |copy: usize| format!("{world}-{}-{copy}", team.head());
    let copies: Vec<_> = (0..*times).map(|copy| draft.clone().with("key", key(copy))).collect();
    if let Err(refusal) = team.try_post(from, copies) {
        // An edit with no base may not remove another's lines.
        let is_blind_edit = *r#type == "doc.edit" && refusal.detail.contains("no `base`");
        assert!(refusal.code == Code::Throttled || is_blind_edit, "{refusal}");
    }
}

/// Ids are exempt, since each covers the one before it. Seqs, times and receipts are compared.
fn drop_ids(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.shift_remove("id");
            fields.values_mut().for_each(drop_ids);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_ids),
        _ => {}
    }
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(247), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_a_reader_may_not_see_changes_none_of_its_replies(rules in rules(), steps in vec(step(), 5..40)) {
        let (one, other) = (play(&rules, &steps, 0), play(&rules, &steps, 1));
        for (one, other) in one.iter().zip(&other) {
            prop_assert_eq!(one, other);
        }
    }
}

/// Here the hidden events are absent from one log, so seqs differ and only the words are compared.
#[test]
fn hidden_events_crowd_out_nothing() {
    let briefs = [0, 1_200].map(|hidden| {
        let team = Team::with(["ana", READER], &format!("{OPEN}[rooms.back]\nmembers = ['ana']"));
        team.flood("ana", (0..1_000).map(|_| draft("note").and("text", "so that every seq has four digits")));
        team.post(
            "ana",
            [claim("file/tax", "invoice rounding is wrong"), claim(DB, "disk is full"), message("hello")],
        );
        team.flood(
            "ana",
            (0..hidden).map(|n| claim(DB, &format!("invoice rounding {n}")).with("room", "back")),
        );
        team.post(READER, [task("fix invoice rounding").with("about", [DB]), draft("task.take")]);
        [false, true].map(|fresh| {
            let brief = team.brief(READER, json!({"budget": 300, "fresh": fresh}));
            (brief.text.replace(|c: char| c.is_ascii_digit(), ""), brief.omitted)
        })
    });
    assert_says(&briefs[1][0].0, "invoice rounding is wrong");
    assert_eq!(briefs[0], briefs[1]);
}
