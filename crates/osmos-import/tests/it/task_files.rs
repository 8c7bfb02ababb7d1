//! Task Master, Backlog.md, and formats that are not read.

use serde_json::json;

use crate::*;

#[test]
fn task_master_gives_subtasks_dependencies_and_holds() {
    let subtasks = json!([{"id": 1, "title": "b1"}, {"id": 2, "title": "b2", "dependencies": [1]}]);
    let tasks = json!([
        {"id": 1, "title": "a", "status": "in-progress"},
        {"id": 2, "title": "b", "status": "pending", "dependencies": ["1", 3], "subtasks": subtasks},
        {"id": 3, "title": "c", "status": "done"},
        {"id": 4, "title": "d", "status": "deferred"},
        {"id": 5, "title": "e", "status": "pending", "dependencies": [4]},
    ]);
    for document in [json!({"tasks": tasks}), json!({"master": {"tasks": tasks, "metadata": {}}})] {
        let plan = plan(document);
        assert_eq!(board(&plan), ["a", "b1 after a in b", "b2 after a+b1 in b", "b after a"]);
        assert_eq!(skipped_titles(&plan), ["d", "e"]);
    }
}

#[test]
fn a_backlog_file_is_one_task_with_its_criteria_as_text() {
    let first = "---\nid: APP-1\ntitle: 'Don''t: crash'\nstatus: In Progress\npriority: high\n---\n<!-- AC:BEGIN -->\n- [ ] #1 It starts\n";
    let second = "---\nid: APP-2\ntitle: >-\n  Ship\n  it\nstatus: To Do\ndependencies:\n  - app-1\n---\n";
    let alone = plan(first);
    assert_eq!(alone.items[0].text, "- [ ] #1 It starts");
    assert_eq!(alone.items[0].priority, Some(1));
    assert_eq!(plan(second).warnings.len(), 1);
    assert_eq!(board(&plan(format!("{first}{second}"))), ["Don't: crash", "Ship it after Don't: crash"]);
    assert_eq!(plan(first.replace("In Progress", "Done")).done, 1);
    assert_eq!(read_file(first, Some("backlog/drafts/a.md")).unwrap().skipped.len(), 1);
}

#[test]
fn a_note_with_front_matter_is_still_a_checklist() {
    assert_eq!(board(&plan("---\ntitle: Week 3\nstatus: draft\n---\n- [ ] a\n- [ ] b")), ["a", "b"]);
    assert_eq!(
        board(&plan("---\nid: plan-1\ntitle: Plan\nstatus: active\n---\n- [ ] a\n- [ ] b")),
        ["a", "b"]
    );
}

#[test]
fn a_format_that_is_not_read_is_refused_with_those_that_are() {
    for text in [
        json!([{"id": "9f", "identifier": "ENG-1", "title": "a", "state": {"name": "Done"}}]).to_string(),
        json!([{"id": "1", "title": "a", "completed": true}]).to_string(),
        json!([{"id": "1", "title": "a", "dependencies": ["2"]}]).to_string(),
        json!({"issues": [{"key": "APP-1", "fields": {"summary": "a"}}]}).to_string(),
        json!({"version": "2.0.0", "tasks": [{"label": "build"}]}).to_string(),
        "Id,Title,Body\n1,a,\"Criteria\n- [ ] b\"".into(),
        "#+TITLE: Work\n* TODO a\n- [ ] b".into(),
        "(A) Call the bank".into(),
    ] {
        assert!(error(&text).hint.contains("Osmos reads"), "{text}");
    }
    assert!(read_file("- title: a\n  body: |\n    - [ ] b", Some("tasks.YML")).is_err());
    assert!(error("{\"id\": \"a\"}\n{\"id\": ").detail.contains("line 2"));
}
