//! `osmos import`.

use serde_json::json;

use crate::{host::Host, repo::*};

/// Imports `text`, and describes each open task: its title, priority, blockers and whole.
fn board(repo: &Repo, text: &str) -> Vec<String> {
    repo.write("", "tasks", text);
    repo.admin(&["import", "../tasks"]);
    let tasks = repo.admin(&["tasks"])["tasks"].as_array().unwrap().clone();
    let title = |seq: &serde_json::Value| {
        tasks
            .iter()
            .find(|task| task["event"]["seq"] == *seq)
            .map_or("", |task| task["event"]["body"]["title"].as_str().unwrap())
    };
    let describe = |task: &serde_json::Value| {
        let after: Vec<_> = task["waits_for"].as_array().unwrap().iter().map(title).collect();
        format!(
            "{} P{} after [{}] in [{}]",
            title(&task["event"]["seq"]),
            task["priority"],
            after.join(" "),
            title(&task["under"])
        )
    };
    tasks.iter().map(describe).collect()
}

#[test]
fn a_checklist_gives_subtasks_steps_and_priorities_and_is_imported_once() {
    let text = "[![badge](x)](y)\n# Plan\n- [ ] [P1] login\n  Use OAuth.\n  1. [ ] schema\n  2. [X] spike\n  3. [ ] api\n\t\t* [ ] tokens (p0)\n\
        - [x] shipped\n  - [ ] leftover\n- [x](a-link)\n```\n- [ ] an example\n```\n<!--\n- [ ] a comment\n-->\n- [ ] docs\n";
    let expected = [
        "schema P1 after [] in [login]",
        "tokens P0 after [schema] in [api]",
        "api P1 after [schema tokens] in [login]",
        "login P1 after [schema api] in []",
        "leftover P2 after [] in []",
        "docs P2 after [] in []",
    ];
    let repo = Repo::set_up();
    assert_eq!(board(&repo, text), expected);
    assert_eq!(repo.events("task")[3]["body"]["text"], "Use OAuth.");
    let saved_on_windows =
        format!("\u{feff}{}- [ ] new", text.replace("OAuth", "passkeys")).replace('\n', "\r\n");
    assert_eq!(board(&repo, &saved_on_windows), [&expected[..], &["new P2 after [] in []"]].concat());

    assert_eq!(board(&repo, &text.replace("# Plan", "# Week 2")).len(), 7);
    repo.write("", "other", "# Plan\n- [~] **[P0]** docs\n");
    assert_eq!(repo.admin(&["import", "../other"])["imported"], 1);
}

#[test]
fn beads_gives_its_blockers_and_epics() {
    let link = |id, kind| json!({"depends_on_id": id, "type": kind});
    let issues = [
        json!({"id": "bd-1", "title": "epic", "status": "open", "priority": 1, "dependencies": [link("bd-4", "blocks")]}),
        json!({"id": "bd-2", "title": "child", "status": "in_progress", "priority": 0, "dependencies": [link("bd-1", "parent-child"), link("bd-3", "blocks"), link("bd-5", "related")]}),
        json!({"id": "bd-3", "title": "finished", "status": "closed"}),
        json!({"_type": "memory", "key": "x"}),
        json!({"id": "bd-4", "title": "first", "status": "open", "priority": 3}),
    ];
    let lines = issues.map(|issue| format!("{issue}\n")).concat();
    assert_eq!(
        board(&Repo::set_up(), &lines),
        ["first P3 after [] in []", "child P0 after [first] in [epic]", "epic P1 after [first child] in []"]
    );
}

#[test]
fn github_gives_its_open_issues_from_the_api_or_from_gh() {
    let url = |number| format!("https://example.org/o/r/issues/{number}");
    let from_gh = json!([
        {"number": 3, "url": url(3), "title": "ui", "state": "OPEN", "body": "Blocked by #2 and #1.\r\nSee #9", "labels": [{"name": "priority: high"}]},
        {"number": 1, "url": url(1), "title": "old", "state": "CLOSED"},
    ]);
    let from_api = json!([
        {"number": 2, "html_url": url(2), "title": "api", "state": "open", "body": null, "labels": [{"name": "low-hanging fruit"}, {"name": "P0"}]},
        {"number": 9, "html_url": url(9), "title": "a pull request", "state": "open", "pull_request": {}},
    ]);
    assert_eq!(
        board(&Repo::set_up(), &format!("{from_gh:#}{from_api}")),
        ["api P0 after [] in []", "ui P1 after [api] in []"]
    );
}

#[test]
fn a_file_that_is_wrong_imports_nothing_and_says_why() {
    let repo = Repo::set_up();
    let blocked = |id, by| json!({"id": id, "title": id, "dependencies": [{"depends_on_id": by}]});
    for (text, cause) in [
        (
            format!("{}\n{}\n{}", blocked("free", "gone"), blocked("a", "b"), blocked("b", "a")),
            r#"wait for each other, or for one that does: "a", "b""#,
        ),
        (format!("{}\n{{\"id\": ", blocked("a", "b")), "line 2"),
        (r#"[{"name": "x"}]"#.into(), "entry 1 is not an issue"),
        ("just prose".into(), "no checklist"),
    ] {
        repo.write("", "tasks", &text);
        repo.run(&["import", "../tasks", "--admin"]).exits(1).says(cause);
    }
    repo.write("", "tasks", "- [ ] one");
    assert_has(&repo.run(&["import", "../tasks", "--dry-run"]).ok(), "one");
    assert_eq!(repo.events("task").len(), 0);
}

#[test]
fn a_task_that_is_refused_fails_the_import_and_a_second_try_doubles_nothing() {
    let repo = Repo::with_team("[[breakers]]\non = 'events'\nper = 'agent'\nlimit = 1\npause_s = 0", &[]);
    repo.write("", "tasks", "- [ ] back it up\n- [ ] drop the table\n- [ ] tell them");
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    for _ in 0..2 {
        let ran = host.start("osmos import ../tasks", "").wait().exits(6).says("1 of 3 items on the board");
        assert_eq!((ran.stdout.as_str(), repo.events("task").len()), ("", 1));
    }
}
