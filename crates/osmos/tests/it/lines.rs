//! Holds by lines, across worktrees. `tests/coding` plays real pairs of edits.

use serde_json::{Value, json};

use crate::{host::Host, repo::*, scratch::*};

/// Two agents in two worktrees, which have the file `code` of a hundred lines.
fn two_worktrees(rules: &str) -> (Repo, [Host; 2]) {
    let code = String::from_iter((1..=100).map(|line| format!("line {line}.\n")));
    let repo = Repo::with_team(&format!("[repo]\nbranch = 'team'\n{rules}"), &[("code", &code)]);
    let hosts = ["ana", "bo"].map(|tree| Host::at_work(&repo, repo.worktree(tree), "claude", tree));
    (repo, hosts)
}

#[test]
fn only_an_edit_that_would_conflict_is_stopped_and_it_is_shown_the_change() {
    let (_repo, [mut ana, mut bo]) = two_worktrees("");
    ana.replace("code", "line 10.", "ana's line");
    assert_eq!(bo.replace("code", "line 12.", "bo's line"), Value::Null);
    for line in ["line 9.", "line 10.", "line 10."] {
        assert_has(&bo.replace("code", line, "bo's line"), "+ana's line");
    }

    // Its hold has ended, and its change is still not merged.
    assert_eq!(ana.hook("stop", json!({})), Value::Null, "one who waits costs it no turn");
    assert_has(&bo.replace("code", "line 10.", "bo's line"), "claude-1 has not merged yet");
    assert_eq!(bo.replace("code", "line 10.", "bo's line"), Value::Null);
}

#[test]
fn an_agent_that_has_waited_for_lines_hears_that_they_are_not_merged_and_is_not_stopped_again() {
    let (_repo, [mut ana, mut bo]) = two_worktrees("");
    ana.replace("code", "line 10.", "ana's line");
    assert_has(&bo.replace("code", "line 10.", "bo's line"), "you are told when claude-1 is done");
    ana.hook("stop", json!({}));

    assert_has(&bo.after_tool(), "What claude-1 changed there is not merged yet");
    assert_eq!(bo.replace("code", "line 10.", "bo's line"), Value::Null);
}

#[test]
fn an_edit_of_lines_that_merged_work_has_changed_is_stopped_once() {
    let (repo, [mut ana, mut bo]) = two_worktrees("");
    ana.replace("code", "line 10.", "ana's line");
    ana.hook("stop", json!({}));
    assert_has(&bo.replace("code", "line 10.", "bo's line"), "has not merged yet");
    repo.commit("ana");
    ana.start("osmos merge", "").wait().ok();
    assert_has(&bo.replace("code", "line 10.", "bo's line"), "git merge team");
    repo.git("bo", &["merge", "team"]);
    assert_eq!(bo.replace("code", "ana's line", "bo's line"), Value::Null);
}

#[test]
fn both_agents_hear_when_edits_from_a_shell_begin_to_conflict() {
    let (repo, hosts) = two_worktrees("");
    repo.write("ana", "README", "by ana\n");
    repo.write("bo", "README", "by bo\n");
    for (mut host, other) in hosts.into_iter().zip(["+by bo", "+by ana"]) {
        until("it is told", || host.after_tool().to_string().contains(other));
    }
}

#[test]
fn a_file_that_is_never_held_is_free_even_in_one_checkout() {
    let repo = Repo::with_team("[repo]\nnever_held = ['*.lock']", &[]);
    let hosts = ["a", "b"].map(|session| Host::at_work(&repo, MAIN, "claude", session));
    for mut host in hosts {
        assert_eq!(host.edit("web/yarn.lock"), Value::Null);
        assert_eq!(repo.holds(), [""; 0]);
    }
}

#[test]
fn a_holder_hears_once_of_an_agent_that_waits_for_many_files() {
    let repo = Repo::set_up();
    let [mut holder, mut other] = ["a", "b"].map(|session| Host::at_work(&repo, MAIN, "claude", session));
    let mut times_told = 0;
    for file in ["one", "two", "three"] {
        holder.edit(file);
        assert_has(&other.edit(file), "claude-1 holds");
        times_told += holder.after_tool().to_string().matches("claude-2 is waiting").count();
    }
    assert_eq!(times_told, 1);
}

#[test]
fn a_session_in_another_repository_is_kept_from_a_held_file() {
    let repo = Repo::set_up();
    let mut holder = Host::at_work(&repo, MAIN, "claude", "a");
    holder.edit("README");
    repo.git("", &["init", "--quiet", "other"]);
    let mut guest = Host::at_work(&repo, "other", "claude", "b");
    assert_has(&guest.edit("../repo/README"), "claude-1 holds");
    assert_eq!(guest.edit("../repo/free"), Value::Null);
    assert_has(&holder.edit("free"), "claude-2 holds");
    guest.hook("stop", json!({}));
    assert_eq!(repo.holds(), ["file/README"]);
}
