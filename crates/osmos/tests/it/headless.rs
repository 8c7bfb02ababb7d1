//! Runs in which a client stops short. The client is a script that prints what Claude Code would.

use serde_json::{Value, json};

use crate::{coders, repo::*, scratch::*};

/// `script` runs in the agent's worktree, with its prompt in `~/prompt`.
fn claude_that(script: &str, report: &Value) -> Repo {
    let team = "agents.ana = { client = 'claude', command = ['sh', '-c', '. ~/claude.sh', 'claude'] }";
    let repo = Repo::with_team(team, &[]);
    repo.write("", "claude.sh", &format!("cat > ~/prompt\n{script}\necho '{report}'"));
    repo
}

#[test]
fn a_client_that_was_cut_off_or_denied_or_changed_nothing_has_not_done_its_task() {
    let denied = json!([{"tool_name": "Bash", "tool_use_id": "1"}]);
    for (script, report, cause) in [
        ("touch half", json!({"type": "result", "subtype": "error_max_turns"}), "its cap on turns"),
        ("touch half", json!({"result": "I may not", "permission_denials": denied}), "was denied"),
        ("", json!({"result": "All done!"}), "changed nothing"),
        ("test -e half || { touch half; exit 75; }", json!({"result": "May I go on?"}), "changed nothing"),
    ] {
        let repo = claude_that(script, &report);
        let ran = repo.run(&["run", "team.toml", "goal"]).says(cause);
        assert_ne!(ran.code, Some(0));
        assert_eq!((repo.events("task.done").len(), &*repo.files_on("osmos/work")), (0, "README team.toml"));
    }
}

#[test]
fn a_client_may_say_outright_that_its_task_needs_no_change() {
    let repo = claude_that("osmos done 'It is so already' >&2", &json!({"result": "Bye"}));
    assert_eq!(repo.run(&["run", "team.toml", "goal"]).ok(), "It is so already");
}

#[test]
fn a_reply_to_the_stop_hook_does_not_replace_the_result() {
    let script = r#"touch work
        touch ~/waits; until test -e ~/asked; do sleep 0.05; done
        echo '{"last_assistant_message": "The result"}' | osmos hook claude stop | grep -q block || exit 1"#;
    let repo = claude_that(script, &json!({"result": "Yes, I am here"}));
    let run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml", "goal"]));
    until("it is at work", || repo.path("", "waits").exists());
    repo.post(&["message", "Are you there?", "--to", "ana"]);
    repo.write("", "asked", "");
    assert_eq!(run.wait().ok(), "The result");
}

#[test]
fn a_run_that_was_killed_goes_on_from_its_work_and_names_it() {
    let script = "test -e half || { touch half ~/waits; exec sleep 600; }; touch whole";
    let repo = claude_that(script, &json!({"result": "ok"}));
    let run = repo.scratch.start(&mut repo.program(MAIN, OSMOS, &["run", "team.toml", "goal"]));
    until("it is at work", || repo.path("", "waits").exists());
    drop(run);
    repo.run(&["run", "team.toml"]).ok();
    assert_has(&repo.scratch.read("prompt"), "was saved as the commit");
    assert_eq!(repo.files_on("osmos/work"), "README half team.toml whole");
}

#[test]
fn a_check_that_is_broken_for_everyone_pauses_the_run_and_fails_no_task() {
    let repo = coders::team(&["ana"], "check = ['false']", "touch $title");
    ["one", "two"].iter().for_each(|title| _ = repo.post(&["task", title]));
    repo.run(&["run", "team.toml"]).exits(3).says("even without this work");
    assert_eq!(["task", "task.fail"].map(|r#type| repo.events(r#type).len()), [2, 0]);
}

#[test]
fn a_repository_whose_git_recurses_into_submodules_gets_its_worktrees() {
    let repo = coders::team(&["ana"], "", "touch work");
    repo.git("", &["clone", "--quiet", MAIN, "library"]);
    repo.git(MAIN, &["-c", "protocol.file.allow=always", "submodule", "add", "../library"]);
    repo.git(MAIN, &["commit", "--message", "Add a library"]);
    repo.git(MAIN, &["config", "submodule.recurse", "true"]);
    repo.run(&["run", "team.toml", "goal"]).ok();
    assert_eq!(repo.files_on("osmos/work"), ".gitmodules README library team.toml work");
}
