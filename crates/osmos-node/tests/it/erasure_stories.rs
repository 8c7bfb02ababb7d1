//! After any erasure in a random story, the space is as it was but for its words, and the sender has learned nothing hidden.
//!
//! Each story is played in two spaces, which differ only in whether the texts that the eraser can't read have the secret.

use osmos_model::{Seq, governance::Erase};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

/// Some are the names of fields, and some are values that rules decide by.
const SECRETS: &[&str] =
    &["sk-example-0123", "question", "options", "evidence", "restart", "lapsed", "approve", "123456"];
const OTHER: &str = "something else";
const FILE: &str = "
    agents = { ana = {}, bo = {}, oncall.human = true, guest.human = true }
    rooms.back.members = ['ana', 'bo', 'oncall']
    reactions.look = { when.type = 'claim', task = { title = 'Look at {evidence?}', text = '{detail?}' } }
    approve = [{ about = ['host/guarded'] }]
    [[allow]]
    who = ['ana', 'bo', 'oncall']
    post = '*'
    read = '*'
    [[allow]]
    who = 'guest'
    post = ['message', 'erase']
    read = ['message', 'task*', 'doc.edit', 'artifact*', 'proposal', 'vote', 'decision', 'intent*']
    [[allow]]
    who = 'guest'
    read = 'claim'
    fields = ['evidence', 'detail.open']";

#[derive(Clone, Debug)]
struct Step {
    kind: u8,
    has_secret: bool,
    is_in_back_room: bool,
}

/// `hidden` is what stands wherever the guest can't read.
fn play(team: &Team, step: &Step, index: usize, secret: &str, hidden: &str) {
    let word = if step.has_secret { secret } else { OTHER };
    let text = format!("{index}: {} it is", if step.is_in_back_room { hidden } else { word });
    let room = if step.is_in_back_room { "back" } else { "main" };
    let post = |agent, draft: Value| team.insist(agent, draft.with("room", room)).ok();
    let then = |agent, first: Option<Seq>, draft: &dyn Fn(Seq) -> Value| {
        first.and_then(|seq| post(agent, draft(seq)))
    };
    match step.kind {
        0 => _ = post("ana", message(&text)),
        1 => {
            post(
                "ana",
                claim(DB, &text)
                    .and("detail", json!({"open": text, "closed": hidden}))
                    .and("private", hidden),
            );
        }
        2 => {
            let asked = post("ana", claim(&format!("host/{index}"), &text).for_human());
            then("oncall", asked, &|asked| answer(asked, true).and("text", &text));
        }
        3 => {
            let work = post("oncall", task(&text).and("retries", 1));
            then("bo", work, &take);
            then("bo", work, &|work| fail(work).and("reason", &text));
        }
        4 => {
            let proposal = draft("proposal").and("question", &text).and("options", ["restart", "wait"]);
            let proposal = post("ana", proposal.and("voters", ["ana", "bo", "oncall"]));
            for (voter, option) in [("ana", "wait"), ("bo", "restart"), ("oncall", "restart")] {
                then(voter, proposal, &|seq| {
                    draft("vote").and("proposal", seq).and("option", option).and("reason", &text)
                });
            }
        }
        5 => {
            let first = post("ana", edit(&format!("notes-{index}"), &format!("top\n{text}\nend\n")));
            then("bo", first, &|base| edit(&format!("notes-{index}"), "top\nend\n").and("base", base));
        }
        6 => {
            let set = json!([{"op": "set", "path": format!("/key{index}"), "value": text}]);
            post("ana", draft("doc.edit").and("doc", "config.json").and("ops", set));
        }
        7 => {
            then("bo", post("ana", submit(&format!("a{index}.txt"), &text)), &|version| {
                reject(version, &text)
            });
        }
        8 => {
            let guarded = intent("host/guarded").and("note", &text).with("room", room);
            let asked = team.refusal("bo", guarded.clone()).facts.event.unwrap();
            team.post("oncall", answer(asked, true));
            then("bo", team.insist("bo", guarded).ok(), &release);
        }
        _ => {
            post("bo", intent(&format!("host/held-{index}")).and("ttl_s", 1));
            team.advance(2);
        }
    }
}

/// What stands in the space, with no word of any agent's.
fn standing(team: &Team) -> Value {
    let admin = team.caller("admin");
    let tasks = team.run(admin.tasks(&Default::default())).unwrap().tasks;
    let artifacts = admin.artifacts().unwrap().artifacts;
    json!([
        Vec::from_iter(tasks.iter().map(|task| json!([task.event.seq, task.stage, task.holder]))),
        Vec::from_iter(team.inbox("oncall").iter().map(|event| event.seq)),
        Vec::from_iter(artifacts.iter().map(|it| json!([it.version, it.stage]))),
        Vec::from_iter(admin.documents().unwrap().docs.iter().map(|doc| doc.version)),
        team.run(admin.status()).unwrap().agents,
    ])
}

/// Everything that the guest is told. Ids are left out, since they hash hidden events too.
fn told(team: &Team, replies: &Value) -> Value {
    json!([
        replies,
        Vec::from_iter(team.log("guest").into_iter().map(|event| json!([event.seq, event.body])))
    ])
}

fn step() -> impl Strategy<Value = Step> {
    (0..10_u8, any::<bool>(), proptest::bool::weighted(0.3))
        .prop_map(|(kind, has_secret, is_in_back_room)| Step { kind, has_secret, is_in_back_room })
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_guest_erases_the_same_whatever_is_hidden(steps in vec(step(), 1..14), secret in select(SECRETS)) {
        let erase_in_world = |hidden: &str| {
            let mut team = Team::from_file(FILE);
            steps.iter().enumerate().for_each(|(index, step)| play(&team, step, index, secret, hidden));
            let guess = team.post("guest", message(secret));
            let hidden_events = |team: &Team| json!(Vec::from_iter(team.log("admin").iter().filter(|it| &*it.room == "back")));
            let (before, hidden_before) = (standing(&team), hidden_events(&team));

            let erase = Erase { event: guess, fields: None, secret: Some(secret.into()), reason: None };
            let preview = team.run(team.caller("guest").preview_erasure(&erase)).unwrap();
            let erased = team.event("guest", draft("erase").and("event", guess).and("secret", secret));
            assert_eq!(json!(Vec::from_iter(preview.changes.iter().map(|it| it.event))), erased.body["erased"]);
            assert_eq!(hidden_events(&team), hidden_before);
            team.restart();
            assert_eq!(standing(&team), before);
            told(&team, &json!(preview))
        };
        prop_assert_eq!(erase_in_world(secret), erase_in_world(OTHER));
    }

    #[test]
    fn the_admin_leaves_a_secret_nowhere(steps in vec(step(), 1..14), secret in select(SECRETS)) {
        let mut team = Team::from_file(FILE);
        steps.iter().enumerate().for_each(|(index, step)| play(&team, step, index, secret, secret));
        let leak = team.post("ana", message(secret));
        let before = standing(&team);
        team.post("admin", draft("erase").and("event", leak).and("secret", secret));
        team.restart();
        prop_assert_eq!(standing(&team), before);
        let log = json!(team.log("admin")).to_string();
        prop_assert!(!log.contains(&format!("{secret} it is")), "{log}");
    }

    #[test]
    fn any_field_of_any_event_is_erased_or_refused(steps in vec(step(), 1..14), picks in vec(any::<[Index; 2]>(), 6)) {
        let mut team = Team::from_file(FILE);
        steps.iter().enumerate().for_each(|(index, step)| play(&team, step, index, SECRETS[0], OTHER));
        let (before, log) = (standing(&team), team.log("oncall"));
        for [event, field] in picks {
            let event = event.get(&log);
            let fields = Vec::from_iter(event.body.keys());
            let erase = draft("erase").and("event", event.seq).and("fields", [field.get(&fields)]);
            if let Err(refusal) = team.try_post("admin", erase) {
                prop_assert!(refusal.detail.starts_with("rules decide by"), "{}", refusal.detail);
            }
        }
        team.restart();
        prop_assert_eq!(standing(&team), before);
    }
}
