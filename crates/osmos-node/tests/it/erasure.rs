use std::sync::Arc;

use osmos_model::{Code, Seq, api::SearchQuery, doc::DocQuery, record::Rewrite};
use osmos_node::{Clock, Entropy, Node, Replay};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const SECRET: &str = "hunter2xyzzyplugh";

fn erase(event: Seq, field: &str) -> Value {
    draft("erase").and("event", event).and("fields", [field])
}

#[test]
fn a_secret_goes_from_events_copies_documents_and_search_and_the_rest_stays() {
    let reaction = "reactions.look = { when.type = 'claim', task.title = 'Look at {evidence} today' }";
    let mut team = Team::with(["ana", "bo"], &format!("{reaction}\n{OPEN}"));
    let leak = team.post("ana", claim(DB, &format!("the key is {SECRET}")));
    team.post("bo", message(&format!("did you mean {SECRET}?")).to("ana"));
    let first = team.post("bo", edit("notes", &format!("one\nkey: {SECRET}\n")));
    team.post("bo", edit("notes", &format!("one\nkey: {SECRET}\ntwo\n")).and("base", first));
    let by_text =
        draft("erase").and("event", leak).and("secret", SECRET).and("reason", format!("{SECRET} leaked"));
    assert_eq!(team.code("ana", by_text.clone()), Code::Denied);
    assert_eq!(team.code("oncall", json!([by_text, message("too")])), Code::Invalid);
    team.post("admin", by_text);

    for _ in 0..2 {
        let notes = team.run(team.caller("ana").document("notes", &DocQuery::default())).unwrap().text;
        let hits = team
            .run(team.caller("admin").search(&SearchQuery { q: SECRET.into(), ..Default::default() }))
            .unwrap()
            .hits;
        let all =
            format!("{} {notes} {}", json!(team.log("admin")), team.brief("bo", json!({"fresh": true})).text);
        assert!(!all.contains(SECRET) && hits.is_empty(), "{all}");
        assert!(
            notes.starts_with("one\nkey: ")
                && notes.ends_with("\ntwo\n")
                && team.titles("bo")[0].ends_with(" today"),
            "{notes}"
        );
        team.restart();
    }
}

#[test]
fn a_field_goes_whole_and_one_that_rules_decide_by_is_refused() {
    let team = Team::of(["ana"]);
    let work = team.post("oncall", task("rotate it").and("text", SECRET).and("retries", 1));
    let head = team.head();
    assert_eq!(
        [erase(work, "retries"), erase(work, "nothing"), erase(Seq(1), "text")]
            .map(|draft| team.code("admin", draft)),
        [Code::Invalid; 3]
    );
    assert_eq!(team.head(), head);
    team.post("admin", erase(work, "text"));
    team.post("admin", erase(work, "title"));
    assert!(!json!(team.log("admin")).to_string().contains("rotate"));
    team.post("ana", [take(work), fail(work)]);
    assert_eq!(team.open_tasks(), [work], "its retry still counts");
}

#[test]
fn a_secret_goes_from_keys_and_from_copies_that_are_cut_or_escaped() {
    let reaction = "reactions.look = { when.type = 'claim', task = { title = 'Look', text = '{detail?}' } }";
    let (team, secret) =
        (Team::with(["ana", "bo"], &format!("{reaction}\n{OPEN}")), format!("{SECRET}\"{SECRET}"));
    let leak = team.post("ana", message(&secret));
    let cut = claim(DB, &format!("{}{secret}", ".".repeat(575)))
        .and("detail", json!({"key": secret}))
        .and(&secret, "valid");
    team.post("bo", claim(DB, "not so").and("disputes", team.post("ana", cut)));
    team.post("oncall", draft("erase").and("event", leak).and("secret", &secret));
    assert!(!json!(team.log("admin")).to_string().contains(SECRET));
}

#[test]
fn a_field_goes_from_its_approval_and_from_nobody_elses_work() {
    let team = Team::with(["ana", "bo"], &format!("[[approve]]\n{OPEN}"));
    let code = "from datetime import datetime\n";
    let login = intent(DB).and("password", "hunter2pass").and("text", format!("{code}{SECRET}"));
    team.refusal("ana", login.clone());
    team.post("oncall", answer(team.last("escalation").seq, true));
    let leak = team.post("ana", login);
    let others = [team.event("bo", edit("notes", code)), team.event("bo", submit("a.py", code))];
    team.post("oncall", erase(leak, "text").and("fields", ["password", "text"]));
    assert!(!json!(team.log("admin")).to_string().contains("hunter2"));
    for other in others {
        assert_eq!(team.run(team.caller("bo").event(other.seq)).unwrap(), other);
    }
}

#[test]
fn an_edits_lines_go_from_every_version_and_equal_lines_of_others_stay() {
    let team = Team::of(["ana", "bo"]);
    let first = team.post("ana", edit("notes", "}\n"));
    let leak = team.post("bo", edit("notes", &format!("}}\n{SECRET}\n}}\n")).and("base", first));
    let moved = team.post("ana", edit("notes", &format!("}}\n  {SECRET}\n}}\nend\n")).and("base", leak));
    team.post("oncall", erase(leak, "text"));
    let text = |version| {
        let query = DocQuery { version: Some(version), ..DocQuery::default() };
        team.run(team.caller("ana").document("notes", &query)).unwrap().text
    };
    assert_eq!(
        [text(first), text(leak), text(moved)],
        ["}\n", "}\n[erased]\n[erased]\n", "}\n  [erased]\n[erased]\nend\n"]
    );
}

#[test]
fn a_secret_goes_from_large_artifacts_in_either_encoding_and_the_rest_of_them_stays() {
    let team = Team::of(["ana"]);
    let log = |secret: &str| format!("{}{secret}\nthe end", "a line of the build\n".repeat(9_000));
    let utf16 = |text: String| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    let ana = team.caller("ana");
    let leak =
        team.run(ana.upload("build.log", Default::default(), log(SECRET).into())).unwrap().events.remove(0);
    team.run(ana.upload("windows.log", Default::default(), utf16(log(SECRET)))).unwrap();

    team.post("oncall", draft("erase").and("event", leak.seq).and("secret", SECRET));
    let content = |name| team.run(ana.artifact(name, &Default::default())).unwrap();
    assert!(content("build.log") == log(&"*".repeat(SECRET.len())).as_bytes());
    assert!(content("windows.log") == utf16(log(&"*".repeat(SECRET.len()))));
    assert_eq!(team.run(team.store.blob(&SPACE.parse().unwrap(), leak.blob().unwrap())).unwrap(), None);
}

#[test]
fn an_erasure_that_would_open_an_answered_question_again_is_refused() {
    let team = Team::of(["ana"]);
    let [first, _] = [(); 2].map(|()| team.post("ana", claim(DB, SECRET).for_human()));
    team.post("oncall", answer(first, true));
    assert_eq!(team.code("oncall", erase(first, "evidence")), Code::Conflict);
    team.post("oncall", draft("erase").and("event", first).and("secret", SECRET));
    assert_eq!(team.inbox("oncall"), []);
}

#[test]
fn a_field_that_its_sender_sees_only_in_part_is_not_erased_and_an_erasure_can_be_asked_for_again() {
    let rules = "allow = [{ who = '*', post = '*' }, { who = 'oncall', read = 'claim', fields = ['detail.open', 'evidence'] }]";
    let team = Team::with(["ana"], rules);
    let leak =
        team.post("ana", claim(DB, SECRET).and("detail", json!({"open": 1, "closed": 2})).and("other", 3));
    assert_eq!(
        ["detail", "other", "detail.closed"].map(|field| team.code("oncall", erase(leak, field))),
        [Code::Invalid; 3]
    );
    team.post("oncall", erase(leak, "detail.open"));
    let by_text = draft("erase").and("event", leak).and("secret", SECRET);
    let erased = [(); 2].map(|()| team.event("oncall", by_text.clone()).body["erased"].clone());
    assert_eq!(erased, [json!([leak]), json!([])]);
}

#[test]
fn a_space_that_does_not_replay_stops_no_other_and_can_be_deleted() {
    let mut team = Team::of(["ana"]);
    let other = "other".parse().unwrap();
    team.post("ana", draft("doc.edit").and("doc", "plan").and("text", "Ship it"));
    let mut ruined = team.records();
    let last = ruined.last_mut().unwrap();
    last.rewrite(Rewrite::new(last.seq, [1; 16], json!({"diff": "no diff"}).as_object().unwrap()));
    let mut replay = Replay::default();
    let verified = ruined.iter().try_for_each(|record| replay.follow(&other, record));
    assert!(verified.is_err(), "`verify` replays");
    team.run(team.store.append(&other, Seq(0), ruined)).unwrap();

    team.restart();
    team.post("ana", message("still here"));
    let refusal = team.node.caller("other", ADMIN).err().unwrap();
    assert_eq!(refusal.code, Code::Unavailable);
    assert_says(&refusal.detail, "is damaged");
    let node = Arc::new(
        team.run(Node::open(
            team.store.clone(),
            ADMIN,
            Clock::Still(team.now()),
            Entropy::from_system().unwrap(),
        ))
        .unwrap(),
    );
    team.run(node.delete("other", ADMIN)).unwrap();
    assert_eq!(team.run(team.store.spaces()).unwrap().len(), 1);
}

#[test]
fn two_erased_keys_of_a_document_stay_two() {
    let team = Team::of(["ana"]);
    let set = |key: &str, value: u8| {
        draft("doc.edit")
            .and("doc", "keys.json")
            .and("ops", json!([{"op": "set", "path": format!("/{key}"), "value": value}]))
    };
    for (key, leak) in [
        ("secret-a", team.post("ana", set("secret-a", 1))),
        ("secret-b", team.post("ana", set("secret-b", 2))),
    ] {
        team.post("oncall", draft("erase").and("event", leak).and("secret", key));
    }
    team.post("ana", set("other", 3));
    let text = team.run(team.caller("ana").document("keys.json", &DocQuery::default())).unwrap().text;
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap().as_object().unwrap().len(), 3, "{text}");
}
