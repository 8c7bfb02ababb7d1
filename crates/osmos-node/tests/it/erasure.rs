use osmos_model::{Code, Seq, api::SearchQuery, doc::DocQuery};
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
    team.post("oncall", by_text);

    for _ in 0..2 {
        let notes = team.run(team.caller("ana").document("notes", &DocQuery::default())).unwrap().text;
        let hits = team
            .run(team.caller("admin").search(&SearchQuery { q: SECRET.into(), limit: None }))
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
fn a_field_goes_from_its_approval_and_line_by_line_from_documents() {
    let team = Team::with(["ana"], &format!("[[approve]]\n{OPEN}"));
    let login = intent(DB).and("password", "hunter2pass").and("text", format!("first\n{SECRET}"));
    team.refusal("ana", login.clone());
    team.post("oncall", answer(team.last("escalation").seq, true));
    let leak = team.post("ana", login);
    team.post("ana", edit("notes", &format!("{SECRET} # prod\n")));
    team.post("oncall", erase(leak, "text").and("fields", ["password", "text"]));
    assert!(!json!(team.log("admin")).to_string().contains("hunter2"));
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
