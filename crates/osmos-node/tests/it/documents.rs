use osmos_model::{
    Code,
    doc::{DocQuery, Document, HistoryQuery},
    limits,
};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const EIGHT: [&str; 8] = ["a0", "a1", "a2", "a3", "a4", "a5", "a6", "a7"];

impl Team {
    fn doc(&self, name: &str) -> Document {
        self.run(
            self.caller("admin").document(name, &DocQuery { authors: Some(true), ..DocQuery::default() }),
        )
        .unwrap()
    }
}

fn ops(ops: Value) -> Value {
    draft("doc.edit").and("doc", "config").and("ops", ops)
}

fn set(path: &str, value: impl Into<Value>) -> Value {
    ops(json!([{"op": "replace", "path": path, "value": value.into()}]))
}

/// What one agent does to the line that is its own: 0 replaces it, 1 adds before it, 2 after it, and 3 removes it.
fn change(line: &str, how: u8, agent: usize) -> String {
    match how {
        0 => format!("by {agent}\n"),
        1 => format!("by {agent}\n{line}\n"),
        2 => format!("{line}\nby {agent}\n"),
        _ => String::new(),
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    /// Their lines are next to each other, which is where a merge most easily loses or misplaces one.
    #[test]
    fn eight_edits_of_one_version_all_survive_in_any_order(
        hows in vec(0..4u8, 8),
        order in Just(Vec::from_iter(0..8usize)).prop_shuffle(),
        restart_after in 0..16usize,
    ) {
        let (mut team, lines) = (Team::of(EIGHT), Vec::from_iter((0..8).map(|number| format!("line {number}"))));
        let text = |changed: &dyn Fn(usize) -> bool| -> String {
            (0..8).map(|at| if changed(at) { change(&lines[at], hows[at], at) } else { format!("{}\n", lines[at]) }).collect()
        };
        let base = team.post("a0", edit("spec", &text(&|_| false)));
        for (count, agent) in order.into_iter().enumerate() {
            team.post(EIGHT[agent], edit("spec", &text(&|at| at == agent)).and("base", base));
            if count == restart_after {
                team.restart();
            }
        }
        // One that adds after its line and the next that adds before its own have chosen the same place.
        let settle = |text: &str| {
            let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
            lines.chunk_by_mut(|a, b| a.starts_with("by") && b.starts_with("by")).for_each(<[String]>::sort);
            lines
        };
        let (merged, expected) = (team.doc("spec").text, text(&|_| true));
        prop_assert_eq!(settle(&merged), settle(&expected));
        let kept: Vec<_> = hows.iter().copied().filter(|how| *how != 3).collect();
if !kept.windows(2).any(|pair| pair == [2, 1]) {
            prop_assert_eq!(merged, expected);
        }
        prop_assert!(team.log("admin").iter().all(|event| &*event.r#type != "notice"), "nobody clashed");
    }

    #[test]
    fn every_version_reads_as_it_was_written(texts in vec("[ab+@\\n-]{0,12}", 1..8)) {
        let team = Team::of(["ana"]);
        let versions: Vec<_> = texts.iter().map(|text| team.post("ana", edit("spec", text))).collect();
        for (version, text) in versions.into_iter().zip(&texts) {
            let query = DocQuery { version: Some(version), ..DocQuery::default() };
            prop_assert_eq!(&team.run(team.caller("ana").document("spec", &query)).unwrap().text, text);
        }
    }
}

#[test]
fn eight_agents_append_at_one_place_or_all_create_the_document() {
    let team = Team::of(EIGHT);
    let base = team.post("a0", edit("plan", "steps"));
    for agent in EIGHT {
        team.post(agent, edit("plan", &format!("steps\n{agent}")).and("base", base));
        team.post(agent, edit("new", &format!("{agent}\n")).and("base", 0));
    }
    assert_eq!(team.doc("plan").text, format!("steps\n{}", EIGHT.join("\n")));
    assert_eq!(team.doc("new").text, EIGHT.join("\n") + "\n");
}

#[test]
fn editors_of_one_line_keep_both_versions_and_are_told() {
    let team = Team::of(["ana", "bo", "cy"]);
    let base = team.post("cy", edit("spec", "timeout 30\n- [ ] test\n"));
    let first = team.post("ana", edit("spec", "timeout 60\n- [ ] test\n").and("base", base));
    let second = team.post("bo", edit("spec", "timeout 35\n- [ ] test\n").and("base", base));
    assert_eq!(team.doc("spec").text, "timeout 60\ntimeout 35\n- [ ] test\n");
    for agent in ["ana", "bo"] {
        assert_says(
            &team.read(agent).text,
            &format!("The edits {first} and {second} changed the same lines"),
        );
    }

    for agent in ["ana", "bo"] {
        team.post(agent, edit("spec", "timeout 30\n- [x] test\n").and("base", base));
    }
    assert_eq!(team.doc("spec").text, "timeout 60\ntimeout 35\n- [x] test\n", "the same change is made once");
    assert!(!team.read("ana").text.contains("same lines"));
}

#[test]
fn only_the_same_change_to_the_same_line_is_made_once() {
    for [base, first, second, merged] in [
        ["A B end", "A2 TBD end", "TBD B end", "A2 TBD TBD end"],
        ["a b c", "A b c", "A B c", "A B c"],
        ["a b c", "A B c", "a B C", "A B C"],
        ["a b c", "a c", "c", "c"],
        ["a", "a x y", "a y", "a x y"],
    ] {
        let (team, lines) = (Team::of(["ana"]), |words: &str| words.replace(' ', "\n") + "\n");
        let base = team.post("ana", edit("spec", &lines(base)));
        [first, second]
            .iter()
            .for_each(|text| _ = team.post("ana", edit("spec", &lines(text)).and("base", base)));
        assert_eq!(team.doc("spec").text, lines(merged));
    }
}

#[test]
fn an_index_follows_a_moved_element_and_never_lands_on_another() {
    let team = Team::of(["ana"]);
    let steps = |names: &[&str]| {
        set("/steps", Vec::from_iter(names.iter().map(|name| json!({"done": false, "name": name}))))
    };
    let base = team.post("ana", steps(&["a", "b", "c", "d"]));
    team.post("ana", steps(&["b", "c", "deploy", "a"]));
    assert_eq!(team.code("ana", set("/steps/3/done", true).and("base", base)), Code::Conflict);
    team.post("ana", set("/steps/0/done", true).and("base", base));
    team.post("ana", set("/steps/0/by", "ana").and("base", base));
    assert_eq!(
        team.doc("config").value.unwrap()["steps"][3],
        json!({"done": true, "name": "a", "by": "ana"})
    );
    assert_eq!(team.code("ana", ops(json!([{"op": "replace", "path": "/steps"}]))), Code::Invalid);
}

#[test]
fn a_whole_json_document_is_not_replaced_unread() {
    let team = Team::of(["ana", "bo"]);
    let base = team.post("ana", set("/port", 80));
    assert_eq!(team.code("bo", set("", json!({"tls": true}))), Code::Invalid);
    team.post("bo", set("", json!({"tls": true})).and("base", base));
}

#[test]
fn an_edit_follows_its_element_and_never_one_that_has_only_taken_its_status() {
    for (label, is_followed) in [("title", true), ("step", false)] {
        let team = Team::of(["ana", "bo"]);
        let plan = |first, second| json!([{"status": first, label: "A"}, {"status": second, label: "B"}]);
        let base = team.post("ana", set("/steps", plan("doing", "todo")));
        team.post("ana", set("/steps", plan("done", "doing")).and("base", base));
        let late = team.try_post("bo", set("/steps/0/owner", "bo").and("base", base));
        assert_eq!(late.is_ok(), is_followed);
        assert_eq!(team.doc("config").value.unwrap()["steps"][1].get("owner"), None);
    }
}

#[test]
fn a_brief_shows_a_change_as_a_diff_and_a_fresh_one_lists_the_documents() {
    let (team, long) = (Team::of(["ana", "bo"]), "a line that stays\n".repeat(500));
    let first = team.post("ana", edit("Spec", &format!("{long}port 80\n")));
    team.read("bo");
    let as_windows_saves_it = format!("\u{feff}{long}port 443\n").replace('\n', "\r\n");
    let second = team.post("bo", edit("spec", &as_windows_saves_it).and("base", first));
    team.post("ana", edit("spec", &format!("{long}port 443\ntls\n")));
    let brief = team.read("bo");
    assert_says(&brief.text, r#"{"doc":"spec","diff":"@@ 502\n+tls\n"}"#);
    assert!(brief.tokens < 40, "{}", brief.text);
    assert_says(&team.brief("bo", json!({"fresh": true})).text, "Documents: spec (#");

    let authors: Vec<_> =
        team.doc("spec").authors.into_iter().map(|by| (by.lines, by.from.to_string())).collect();
    assert_eq!(authors, [(500, "ana".into()), (1, "bo".into()), (1, "ana".into())]);
    let history = team.run(
        team.caller("bo").edits("spec", HistoryQuery { after: Some(first), limit: Some(1), room: None }),
    );
    let edit = &history.unwrap().events[0];
    assert_eq!(
        (edit.seq, edit.text("diff"), &edit.parents[..]),
        (second, Some("@@ 501\n-port 80\n+port 443\n"), &[first][..])
    );
}

#[test]
fn operations_on_json_follow_their_elements_through_others_edits() {
    let team = Team::of(EIGHT);
    let base = team.post(
        "a0",
        set("", json!({"steps": [{"id": 1}, {"id": 2}, {"id": 9007199254740993_u64}], "log": []})),
    );
    let at_base = |agent, draft: Value| team.post(agent, draft.and("base", base));
    at_base("a1", ops(json!([{"op": "add", "path": "/steps/0", "value": {"id": 0}}])));
    at_base("a2", set("/steps/2/done", true));
    at_base("a3", ops(json!([{"op": "remove", "path": "/steps/1"}])));
    EIGHT
        .iter()
        .for_each(|agent| _ = at_base(agent, ops(json!([{"op": "add", "path": "/log/-", "value": agent}]))));
    at_base("a4", set("/a~1b/deep", "x,\n]"));
    let steps = json!([{"id": 0}, {"id": 1}, {"id": 9007199254740993_u64, "done": true}]);
    let doc = team.doc("config");
    assert_eq!(doc.value, Some(json!({"steps": steps, "log": EIGHT, "a/b": {"deep": "x,\n]"}})));
    assert_eq!(doc.text, format!("{:#}\n", doc.value.unwrap()));
    assert!(team.log("admin").iter().all(|event| &*event.r#type != "notice"));

    assert_eq!(
        team.code("a5", set("/steps/1/done", true).and("base", base)),
        Code::Conflict,
        "that step is gone"
    );
    let base = team.post("a5", set("/port", 80));
    team.post("a6", set("/port", 81).and("base", base));
    team.post("a7", set("/port", 82).and("base", base));
    assert_says(&team.read("a6").text, "The later value stands");
}

#[test]
fn a_document_is_read_whole_in_its_room_or_not_at_all() {
    let rules = "[[allow]]\nwho = '*'\npost = '*'\n[[allow]]\nwho = ['ana', 'bo']\nread = '*'\n\
        [[allow]]\nwho = 'cy'\nread = '*'\nfields = ['doc', 'diff']\n[rooms.back]\nmembers = ['ana']";
    let team = Team::with(["ana", "bo", "cy"], rules);
    let read =
        |agent, name| team.run(team.caller(agent).document(name, &DocQuery::default())).map(|doc| doc.text);
    let missing = read("bo", "plan").unwrap_err();
    team.post("ana", edit("plan", "secret").with("room", "back"));
    assert_eq!(read("bo", "plan").unwrap_err(), missing);
    team.post("ana", edit("plan", "more secret"));
    assert_eq!(
        (read("ana", "plan").unwrap(), read("bo", "plan").unwrap_err()),
        ("more secret".into(), missing.clone())
    );

    assert_eq!(team.event("bo", edit("plan", "open")).text("diff"), Some("@@ 1\n-\n+open\n"));
    assert_eq!((read("cy", "plan").unwrap_err(), team.log("cy")), (missing, vec![]));
    assert_eq!(team.code("cy", edit("plan", "")), Code::Denied, "its diff would quote what it removes");
}

#[test]
fn an_edit_that_cannot_be_made_says_why_and_changes_nothing() {
    let team = Team::of(["ana"]);
    let first = team.post("ana", [edit("spec", "one"), set("/a", 1)]);
    let deep = format!("/{}", ["a"; limits::BODY_LEVELS + 1].join("/"));
    for (draft, code, cause) in [
        (edit("spec", "x").and("base", 2), Code::Invalid, "has no version 2"),
        (edit("../spec", "x"), Code::Invalid, "not the name of a document"),
        (edit("config", "x"), Code::Invalid, "format"),
        (draft("doc.edit").and("doc", "spec"), Code::Invalid, "either"),
        (edit("spec", &"\n".repeat(limits::DOC_LINES)), Code::TooLarge, "lines"),
        (set("a", 1), Code::Invalid, "not a JSON Pointer"),
        (set("/a/b", 1), Code::Invalid, "neither"),
        (set(&deep, 1), Code::TooLarge, "deep"),
        (ops(json!([{"op": "remove", "path": "/b"}])), Code::Invalid, "leads to nothing"),
    ] {
        let refusal = team.refusal("ana", draft);
        assert_eq!(refusal.code, code, "{refusal}");
        assert_says(&refusal.detail, cause);
    }
    assert_eq!(team.head(), first.next());

    team.flood("ana", (0..=limits::DOC_VERSIONS).map(|number| edit("spec", &number.to_string())));
    assert_eq!(team.code("ana", edit("spec", "late").and("base", first)), Code::Conflict);
    assert_eq!(team.doc("spec").text, limits::DOC_VERSIONS.to_string());
}

#[test]
fn a_text_with_no_base_may_add_lines_and_change_its_senders_own_but_remove_nobody_elses() {
    let team = Team::of(["ana", "bo"]);
    team.post("ana", edit("plan", "one\ntwo\n"));
    team.post("bo", edit("plan", "one\ntwo\nthree\n"));
    assert_says(&team.refusal("ana", edit("plan", "one!\ntwo\n")).detail, "lines that bo wrote");
    team.post("ana", edit("plan", "one!\ntwo\nthree\n"));
}

#[test]
fn an_object_or_a_list_that_others_have_added_to_is_not_replaced_with_no_base() {
    let team = Team::of(["ana", "bo"]);
    let op = |op: &str, path: &str, value: Value| {
        draft("doc.edit").and("doc", "j").and("ops", [json!({"op": op, "path": path, "value": value})])
    };
    team.post("ana", op("add", "/hosts", json!({"a": 1, "list": [{"n": 1}]})));
    team.post("bo", op("add", "/hosts/b", json!(2)));
    let newest = team.post("bo", op("add", "/hosts/list/0", json!({"n": 0})));
    for (verb, path) in [("replace", "/hosts"), ("add", "/hosts"), ("replace", "/hosts/list")] {
        assert_says(&team.refusal("ana", op(verb, path, json!([]))).detail, "lines that bo wrote");
    }
    team.post("ana", op("replace", "/hosts/b", json!(3)));
    team.post("ana", op("replace", "/hosts/list", json!([])).and("base", newest));
}
