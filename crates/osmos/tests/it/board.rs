//! Keeping the board from the command line.

use serde_json::{Value, json};

use crate::repo::*;

/// Each open task's title and stage.
fn board(repo: &Repo) -> Vec<String> {
    let describe =
        |task: &Value| format!("{} {}", task["event"]["body"]["title"], task["stage"]).replace('"', "");
    repo.admin(&["tasks"])["tasks"].as_array().unwrap().iter().map(describe).collect()
}

#[test]
fn an_edit_changes_what_is_taken_next_and_what_its_taker_reads() {
    let repo = Repo::set_up();
    let [schema, api] = ["schema", "api"].map(|title| repo.post(&["task", title]).to_string());
    repo.admin(&["task", "edit", &schema, "--after", &api]);
    assert_eq!(board(&repo), ["schema blocked", "api ready"]);
    repo.run(&["task", "edit", &api, "--after", &schema, "--admin"]).exits(1).says("would wait for itself");

    repo.admin(&["task", "edit", &schema, "--after"]);
    repo.admin(&["task", "edit", &api, "--title", "REST", "--text", "With pages", "--priority", "high"]);
    assert_eq!(board(&repo), ["schema ready", "REST ready"]);
    assert_has(&repo.mcp(MAIN, &[]).call("take_task", json!({})).text, "With pages");
}

#[test]
fn a_retry_brings_back_what_failed_because_of_a_task_and_its_unmerged_work() {
    let repo = Repo::with_team("[repo]\nbranch = 'team'", &[]);
    let (task, mut ana) = repo.work_on("ana");
    repo.post(&["task", "next", &format!("after=[{task}]")]);
    ana.call("finish_task", json!({"outcome": "failed", "text": "the disk was full"}));
    assert_eq!(board(&repo), [""; 0]);
    assert_has(&repo.run(&["tasks", "--finished", "--admin"]).ok(), "next");

    repo.admin(&["task", "retry", &task]);
    assert_eq!(board(&repo), ["ana ready", "next blocked"]);
    repo.run(&["task", "retry", &task, "--admin"]).exits(1);
    let taken = repo.mcp(repo.worktree("bo"), &[]).call("take_task", json!({})).text;
    assert_has(&taken, "the disk was full");
    assert_has(&taken, &format!("git merge {}", repo.git("ana", &["rev-parse", "HEAD"])));
}

#[test]
fn importing_again_follows_what_was_ticked_cancelled_or_reworded_and_keeps_edits_on_the_board() {
    let repo = Repo::set_up();
    let import = |text: &str| {
        repo.write(MAIN, "TODO.md", text);
        repo.admin(&["import", "TODO.md"]);
    };
    import("1. [ ] Make the schema\n2. [ ] Write the API for orders\n3. [ ] Add a cache\n4. [ ] Ship\n");
    let ship = repo.events("task")[3]["seq"].to_string();
    repo.admin(&["task", "edit", &ship, "--title", "Ship on Monday"]);

    for _ in 0..2 {
        import(
            "1. [x] Make the schema\n2. [ ] Write the REST API for orders\n3. [-] Add a cache\n4. [ ] Ship\n",
        );
        assert_eq!(board(&repo), ["Write the REST API for orders ready", "Ship on Monday blocked"]);
        assert_eq!(repo.events("task").len(), 4);
    }
}

#[test]
fn a_dry_run_names_what_an_import_would_end_and_another_number_is_another_task() {
    let repo = Repo::set_up();
    repo.write(MAIN, "TODO.md", "- [ ] Fix bug 101\n- [ ] Ship\n");
    repo.admin(&["import", "TODO.md"]);
    repo.write(MAIN, "TODO.md", "- [ ] Fix bug 102\n- [x] Ship\n");
    repo.run(&["import", "TODO.md", "--dry-run", "--admin"]).says(r#"is done: "Ship""#).ok();
    assert_eq!(board(&repo), ["Fix bug 101 ready", "Ship ready"]);
    repo.run(&["import", "TODO.md", "--admin"]).says(r#""Fix bug 101", is no longer in the file"#).ok();
    assert_eq!(board(&repo), ["Fix bug 101 ready", "Fix bug 102 ready"]);
}
