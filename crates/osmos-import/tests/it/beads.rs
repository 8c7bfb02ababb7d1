//! Beads' export.

use serde_json::{Value, json};

use crate::*;

fn issue(id: &str, mut fields: Value, links: &[(&str, &str)]) -> String {
    fields["id"] = json!(id);
    fields["title"] = json!(id);
    fields["dependencies"] =
        links.iter().map(|(kind, id)| json!({"type": kind, "depends_on_id": id})).collect();
    format!("{fields}\n")
}

fn open(id: &str, links: &[(&str, &str)]) -> String {
    issue(id, json!({"status": "open"}), links)
}

#[test]
fn what_blocks_an_epic_blocks_its_children() {
    let issues = [
        open("epic", &[("blocks", "first"), ("blocks", "a"), ("blocks", "b")]),
        open("a", &[("parent-child", "epic"), ("blocks", "old"), ("related", "b")]),
        open("b", &[("parent-child", "epic")]),
        issue("old", json!({"status": "closed"}), &[]),
        json!({"_type": "memory", "key": "x"}).to_string(),
        open("first", &[]),
        open("last", &[("waits-for", "epic")]),
    ];
    let expected =
        ["first", "a after first in epic", "b after first in epic", "epic after first+a+b", "last after a+b"];
    assert_eq!(board(&plan(issues.concat())), expected);
}

#[test]
fn held_work_holds_its_dependents_and_its_children() {
    for fields in [
        json!({"status": "Deferred"}),
        json!({"status": "blocked"}),
        json!({"status": "needs_signoff"}),
        json!({"defer_until": "2030-01-01T00:00:00-05:00"}),
        json!({"defer_until": "soon"}),
        json!({"is_template": true}),
        json!({"ephemeral": true}),
        json!({"issue_type": "gate"}),
    ] {
        let issues = [
            issue("held", fields.clone(), &[]),
            open("next", &[("blocks", "held")]),
            open("then", &[("blocks", "next")]),
            open("child", &[("parent-child", "held")]),
            open("free", &[("discovered-from", "held")]),
        ];
        let plan = plan(issues.concat());
        assert_eq!(board(&plan), ["free"], "{fields}");
        assert_eq!(skipped_titles(&plan), ["held", "next", "then", "child"]);
    }
}

#[test]
fn a_held_child_holds_its_epic_but_not_its_siblings() {
    let part = [("parent-child", "epic")];
    let plan = plan(
        [open("epic", &[]), issue("a", json!({"status": "deferred"}), &part), open("b", &part)].concat(),
    );
    assert_eq!(board(&plan), ["b"]);
    assert_eq!(skipped(&plan), ["epic: it waits for \"a\", which is held back", "a: it is deferred"]);
}

#[test]
fn a_past_deferral_and_a_block_that_the_file_explains_hold_nothing() {
    let issues = [
        issue("a", json!({"defer_until": "2029-12-31"}), &[]),
        issue("b", json!({"status": "blocked"}), &[("blocks", "a")]),
    ];
    assert_eq!(board(&plan(issues.concat())), ["a", "b after a"]);
}

#[test]
fn a_fallback_is_imported_only_once_its_target_has_failed() {
    let fallback = open("undo", &[("conditional-blocks", "try")]);
    let after = |fields: Value| plan(issue("try", fields, &[]) + &fallback);
    assert_eq!(skipped(&after(json!({}))), ["undo: it runs only if \"try\" fails"]);
    assert_eq!(skipped_titles(&after(json!({"status": "closed", "close_reason": "Done"}))), ["undo"]);
    assert_eq!(board(&after(json!({"status": "closed", "close_reason": "Failed: no disk"}))), ["undo"]);
}

#[test]
fn a_missing_blocker_warns_and_an_external_one_holds() {
    let plan = plan(open("a", &[("blocks", "gone")]) + &open("b", &[("blocks", "external:auth:login")]));
    assert_eq!(board(&plan), ["a"]);
    assert_eq!(skipped_titles(&plan), ["b"]);
    assert_eq!(plan.warnings, ["\"a\" depends on \"gone\", which is not in the file and is taken as done"]);
}

#[test]
fn a_cycle_imports_nothing() {
    for kind in ["blocks", "parent-child"] {
        let error = error(open("free", &[]) + &open("a", &[(kind, "b")]) + &open("b", &[(kind, "a")]));
        assert_eq!(error.detail, r#"these wait for each other, or for one that does: "a", "b""#);
    }
}
