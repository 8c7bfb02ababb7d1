//! Scripted coding agents in the runner, each in a worktree. `tests/interop` runs real clients.

use serde_json::json;

use crate::{host::Host, repo::*, scratch::*};

/// A set-up repository with these agents, which all run `script` with their task's title in `$title`.
pub(crate) fn team(agents: &[&str], rules: &str, script: &str) -> Repo {
    let declared: String = agents
        .iter()
        .map(|name| format!("[agents.{name}]\ncommand = ['./agent.sh']\nworktree = true\n"))
        .collect();
    let repo = Repo::with_team(&format!("{declared}[repo]\n{rules}"), &[]);
    let title = r#"title=$(osmos show "$OSMOS_TASK" | sed -n 's/^  "title": "\(.*\)",\{0,1\}$/\1/p')"#;
    repo.write(MAIN, "agent.sh", &format!("#!/bin/sh\n{title}\n{script}"));
    repo.scratch.start(&mut repo.program(MAIN, "chmod", &["+x", "agent.sh"])).wait().ok();
    repo
}

#[test]
fn coders_drain_the_board_in_order_and_the_users_checkout_is_never_touched() {
    let rules = "prepare = ['sh', '-c', 'echo x >> ~/prepared; touch tools']\ncheck = ['sh', '-c', 'test -e tools && test -z \"$MY_API_KEY\"']";
    let repo = team(
        &["ana", "bo"],
        rules,
        r#"test "$title" != last || ls one two || exit 1; touch "$title"; echo "made $title""#,
    );
    let first = ["one", "two"].map(|title| repo.post(&["task", title]));
    repo.post(&["task", "last", &format!("after={first:?}")]);
    repo.write(MAIN, "README", "staged\n");
    repo.git(MAIN, &["add", "README"]);
    repo.write(MAIN, "README", "and not staged\n");
    let state = || {
        ["status --porcelain --branch", "diff", "diff --cached", "rev-parse HEAD", "stash list"]
            .map(|args| repo.git(MAIN, &Vec::from_iter(args.split(' '))))
    };
    let before = state();

    let ran = repo
        .scratch
        .start(repo.program(MAIN, OSMOS, &["run", "team.toml", "--json"]).env("MY_API_KEY", "secret"))
        .wait()
        .exits(0);
    assert_eq!(
        (ran.json()["turns"].clone(), repo.files_on("osmos/work")),
        (json!(3), "README last one team.toml two".into())
    );
    assert_eq!(repo.events("task.done")[2]["body"]["result"], "made last");
    assert!(repo.scratch.read("prepared").lines().count() <= 3, "once in each worktree, and in the queue's");
    assert_eq!(state(), before);
    assert_eq!(repo.presence("ana"), "gone");
    repo.run(&["run", "team.toml"]).exits(1).says("no goal");
}

#[test]
fn a_conflict_and_a_failed_check_become_repair_tasks_that_start_from_the_broken_work() {
    let script = r#"case $title in
        left|right) touch ~/$title; until test -e ~/left -a -e ~/right; do sleep 0.05; done; echo $title > shared;;
        buggy) touch feature bug;;
        *conflicts*) test -e ~/lazy || { touch ~/lazy; exit 0; }; grep -q '^<<<<<<<' shared && echo both > shared;;
        *check*) rm bug;;
    esac"#;
    let repo = team(&["ana", "bo"], "check = ['test', '!', '-e', 'bug']", script);
    ["left", "right", "buggy"].iter().for_each(|title| _ = repo.post(&["task", title]));
    repo.run(&["run", "team.toml"]).ok();
    assert_eq!(
        (repo.files_on("osmos/work"), repo.git(MAIN, &["show", "osmos/work:shared"])),
        ("README feature shared team.toml".into(), "both".into())
    );
    let repairs = repo.events("task").iter().filter(|task| task["body"]["class"] == "repair").count();
    assert_eq!(repairs, 3, "markers that were left in need a second repair");
}

#[test]
fn repairs_that_never_work_end_with_a_human() {
    let repo = team(&["ana"], "check = ['test', '!', '-e', 'file']\n[limits]\ndepth = 2", "date +%N > file");
    repo.post(&["task", "hopeless"]);
    repo.run(&["run", "team.toml"]).exits(5).says("these failed");
    assert_eq!((repo.events("task").len(), repo.files_on("osmos/work")), (3, "README team.toml".into()));
    assert_eq!(repo.admin(&["inbox"])["events"][0]["type"], "task.fail");
}

#[test]
fn a_usage_limit_pauses_the_agent_uses_no_attempt_and_loses_no_work() {
    let repo =
        team(&["ana"], "", "test -e half || { touch half; echo 'limit reached' >&2; exit 75; }; touch whole");
    repo.run(&["run", "team.toml", "the goal", "--max-turns", "1"])
        .exits(0)
        .says("is paused for 2 s: limit reached");
    assert_eq!(repo.files_on("osmos/work"), "README half team.toml whole");
    assert_eq!(
        ["task.fail", "task.reopened", "task.release"].map(|r#type| repo.events(r#type).len()),
        [0, 0, 1]
    );
}

#[test]
fn after_a_crash_the_next_turn_starts_afresh_and_is_told_where_the_work_is() {
    let repo =
        team(&["ana"], "", "test -e ~/crashed || { touch ~/crashed rubbish; exit 1; }; grep crashed > brief");
    repo.run(&["run", "team.toml", "the goal"]).ok();
    assert_eq!(repo.files_on("osmos/work"), "README brief team.toml");
    let note = repo.git(MAIN, &["show", "osmos/work:brief"]);
    let commit = &note.split("the commit ").nth(1).unwrap()[..40];
    assert_has(&repo.git(MAIN, &["ls-tree", "--name-only", commit]), "rubbish");
}

#[test]
fn a_coder_splits_its_goal_and_finishes_it_once_the_parts_are_merged() {
    let script = r#"if test "$title" != goal; then test -e plan && touch "$title"
        elif test -e plan; then ls a b > summary && echo all done
        else touch plan; osmos post task a; osmos post task b; fi"#;
    let repo = team(&["ana"], "", script);
    std::fs::remove_file(repo.path(MAIN, ".git/osmos/trusted.toml")).unwrap();
    assert_eq!(
        repo.run(&["run", "team.toml", "goal"]).ok(),
        "all done",
        "a repository needs no set-up for this"
    );
    assert_eq!(repo.files_on("osmos/work"), "README a b plan summary team.toml");
}

#[test]
fn a_coder_waits_for_a_file_that_an_interactive_agent_holds() {
    let hook = r#"echo '{"tool_name": "Write", "tool_input": {"file_path": "README"}}' | env -i PATH="$PATH" HOME="$HOME" osmos hook gemini before-tool"#;
    let repo = team(&["ana"], "", &format!("{hook} | grep -q deny || echo changed > README"));
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    host.replace("README", "hello", "hullo");
    let run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml", "edit the README"]));
    until("it has been refused and has stopped", || {
        !repo.events("notice").is_empty() && repo.presence("ana") == "idle"
    });
    assert_has(&host.after_tool(), "ana is waiting");
    host.hook("stop", json!({}));
    run.wait().ok();
    assert_eq!(repo.git(MAIN, &["show", "osmos/work:README"]), "changed");
}

#[test]
fn a_set_up_that_cannot_work_says_so_and_blames_no_task() {
    let repo = team(&["ana"], "prepare = ['sh', '-c', 'echo no network; exit 1']", "");
    repo.run(&["run", "team.toml", "goal"]).exits(3).says("`prepare` failed: no network");
    assert_eq!(repo.admin(&["tasks"])["tasks"][0]["stage"], "ready");
    let gemini = Scratch::with(&[("team.toml", "preset = 'coding'\nagents.ana.client = 'gemini'")]);
    gemini.run(&["run", ".", "goal"]).exits(1).says("osmos setup gemini");
    Scratch::with(&[("team.toml", "preset = 'coding'\nagents.ana.client = 'Codex'")])
        .run(&["run", ".", "goal"])
        .exits(1)
        .says("git init");
}

#[test]
fn a_coder_cannot_end_its_task_before_the_merge_and_may_write_in_a_prepared_folder() {
    let script = "touch data/schema; osmos post task.done early && exit 1; osmos done 'the result'";
    let repo = team(&["ana"], "prepare = ['sh', '-c', 'mkdir data; touch data/cache']", script);
    assert_eq!(repo.run(&["run", "team.toml", "goal"]).ok(), "the result");
    assert_eq!(repo.git(MAIN, &["ls-tree", "--name-only", "osmos/work:data"]), "schema");
}

#[test]
fn markers_that_a_resumed_task_leaves_in_are_not_merged() {
    let script = r#"case $title in
        slow) test -e ~/paused || { echo slow > shared; touch ~/paused; until test -e ~/posted; do sleep 0.05; done; exit 75; };;
        quick) echo quick > shared;;
        *) echo both > shared;;
    esac"#;
    let repo = team(&["ana"], "", script);
    repo.post(&["task", "slow"]);
    let run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml"]));
    until("it is at work", || repo.path("", "paused").exists());
    repo.post(&["task", "quick", "priority=0"]);
    repo.write("", "posted", "");
    run.wait().ok();
    assert_eq!(repo.git(MAIN, &["show", "osmos/work:shared"]), "both");
}

#[test]
fn an_agent_that_outlives_a_killed_run_is_ended_by_the_next() {
    let repo = team(&["ana"], "", "test -e ~/first || { echo $$ > ~/first; exec sleep 600; }");
    let mut run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml", "goal"]));
    until("it is at work", || {
        std::fs::read_to_string(repo.path("", "first")).is_ok_and(|id| id.ends_with('\n'))
    });
    run.child.kill().unwrap();
    run.child.wait().unwrap();
    let first = repo.scratch.read("first");
    assert!(!has_ended(first.trim()));
    repo.run(&["run", "team.toml"]).ok();
    assert!(has_ended(first.trim()));
}

#[test]
fn a_coder_hands_in_the_artifact_that_its_task_asks_for_and_another_reviews_it() {
    let script = "case $title in Review*) osmos post artifact.approved;; *) echo text > spec.md;; esac";
    let repo = team(&["ana", "bo"], "", script);
    repo.post(&["task", "write", "artifact=spec.md"]);
    repo.run(&["run", "team.toml"]).ok();
    assert_eq!(
        (repo.run(&["artifacts", "spec.md", "--admin"]).ok(), repo.files_on("osmos/work")),
        ("text".into(), "README team.toml".into())
    );
}

#[test]
fn work_that_the_repositorys_pre_commit_hook_refuses_never_reaches_the_history() {
    let script = r#"test -e ~/tried || { touch ~/tried; echo KEY >key; }; echo "  $title" >work"#;
    let repo = team(&["ana"], "", script);
    let formatter = "git diff --cached | grep -q '^+  ' && { sed -i 's/^ *//' work; exit 1; }";
    let scanner = "! git diff --cached | grep -q KEY || { echo a key is staged; exit 1; }";
    install_hook(&repo, &format!("{formatter}\n{scanner}"));
    repo.post(&["task", "tidy"]);

    repo.run(&["run", "team.toml"]).exits(0).says("a key is staged");
    assert_eq!(repo.git(MAIN, &["show", "osmos/work:work"]), "tidy");
    assert_eq!(repo.git(MAIN, &["log", "--oneline", "osmos/work", "--", "key"]), "");
}

#[test]
fn a_pre_commit_hook_that_cannot_run_in_a_worktree_stops_no_work() {
    let repo = team(&["ana"], "", "touch work");
    install_hook(&repo, "node_modules/.bin/lint-staged");
    repo.post(&["task", "work"]);
    repo.run(&["run", "team.toml"]).ok();
    assert_eq!(repo.files_on("osmos/work"), "README team.toml work");
}

fn install_hook(repo: &Repo, script: &str) {
    repo.write(MAIN, ".git/hooks/pre-commit", script);
    repo.scratch.start(&mut repo.program(MAIN, "chmod", &["+x", ".git/hooks/pre-commit"])).wait().ok();
}
