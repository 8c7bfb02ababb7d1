//! `osmos stop` and `osmos clean`, with scripted agents.

use serde_json::{Value, json};

use crate::{coders, host::Host, repo::*, scratch::*};

#[test]
fn stopping_and_cleaning_up_lose_no_work_and_leave_the_users_worktrees() {
    let script = "test $title = slow || exec touch $title
        test -e half || { touch half ~/waits; exec sleep 600; }; touch whole";
    let repo = coders::team(&["ana"], "", script);
    repo.write(repo.worktree("users"), "uncommitted", "");
    let [_, slow] = ["quick", "slow"].map(|title| repo.post(&["task", title]));
    let run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml"]));
    until("it is at work", || repo.path("", "waits").exists());
    assert_has(&repo.run(&["clean"]).ok(), "which a run is using");

    let kept = format!("osmos/task-{slow}");
    assert_has(&repo.run(&["stop", "--admin"]).ok(), &kept);
    run.wait();
    let worktrees = || repo.git(MAIN, &["worktree", "list"]).lines().count();
    let before = worktrees();
    repo.run(&["clean", "--dry-run"]).ok();
    assert_eq!(worktrees(), before);
    repo.run(&["clean"]).ok();
    assert_eq!((worktrees(), repo.path("users", "uncommitted").exists()), (2, true));
    assert_eq!(repo.git(MAIN, &["branch", "--list", "--format=%(refname:short)", "osmos/task-*"]), kept);

    repo.run(&["run", "team.toml"]).ok();
    assert_eq!(repo.files_on("osmos/work"), "README half quick team.toml whole");
}

#[test]
fn stop_halts_the_agents_in_terminals_and_is_not_theirs_to_run() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    host.start("osmos stop", "").wait().says("an agent can't stop the team");
    assert_eq!(host.edit("README"), Value::Null);
    assert_eq!(repo.admin(&["stop"])["halted"], true);
    assert_has(&host.hook("before-tool", json!({"tool_name": "Bash"})), "halted");
}
