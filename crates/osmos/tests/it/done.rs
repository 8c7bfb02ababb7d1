//! A task is done only if the commit that was checked is on the branch, whole, and brings nothing else.

use serde_json::json;

use crate::{host::Host, pipe::Pipe, repo::*, scratch::*};

const MERGES: &str = "[repo]\nbranch = 'team'\n";

#[test]
fn work_is_found_in_the_worktree_that_its_agent_has_moved_to() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.post(&["task", "work"]);
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let mut tools = host.mcp();
    tools.call("take_task", json!({}));
    host.folder = repo.scratch.path(repo.worktree("moved"));
    host.replace("README", "hello", "changed");
    repo.commit("moved");
    assert_has(&tools.call("finish_task", json!({})).text, "merged into team");
    assert_eq!(repo.git(MAIN, &["show", "team:README"]), "changed");
}

#[test]
fn the_check_sees_no_file_that_the_commit_lacks() {
    let check = "check = ['sh', '-c', 'test ! -e ana || test -e helper']";
    let repo = Repo::with_team(&format!("{MERGES}{check}"), &[(".gitignore", "helper\n")]);
    let (_, mut ana) = repo.work_on("ana");
    repo.write("ana", "helper", "");
    assert_has(&ana.try_call("finish_task", json!({})).text, "the check fails");
    assert_eq!(repo.files_on("team"), ".gitignore README team.toml");
}

#[test]
fn in_the_main_checkout_the_users_commits_stay_off_the_branch() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.git(MAIN, &["branch", "team"]);
    let (_, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({}));
    repo.write(MAIN, "wip", "");
    repo.commit(MAIN);

    repo.post(&["task", "work"]);
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let mut tools = host.mcp();
    let taken = tools.call("take_task", json!({})).text;
    assert!(!taken.contains("git merge"), "{taken}");
    host.replace("README", "hello", "changed");
    repo.write(MAIN, "more-wip", "");
    repo.commit(MAIN);
    let users = repo.git(MAIN, &["rev-parse", "main"]);

    assert_has(&tools.try_call("finish_task", json!({})).text, r#""more-wip""#);
    tools.call("finish_task", json!({"outcome": "released", "text": "later"}));
    tools.call("take_task", json!({}));
    assert_has(&tools.try_call("finish_task", json!({})).text, r#""more-wip""#);
    tools.call("finish_task", json!({}));
    assert_eq!(repo.files_on("team"), "README ana team.toml");
    assert_eq!(repo.git(MAIN, &["show", "team:README"]), "changed");
    assert_eq!(repo.git(MAIN, &["rev-parse", "main"]), users);
}

#[test]
fn a_worktree_that_starts_from_the_users_commits_is_told_before_they_are_merged() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.git(MAIN, &["branch", "team"]);
    let (_, mut bo) = repo.work_on("bo");
    bo.call("finish_task", json!({}));
    repo.write(MAIN, "README", "the user's");
    repo.git(MAIN, &["commit", "--all", "--message", "WIP"]);
    let (_, mut ana) = repo.work_on("ana");
    assert_has(&ana.try_call("finish_task", json!({})).text, "WIP");
    repo.git("ana", &["rebase", "team"]);
    assert_has(&ana.try_call("finish_task", json!({})).text, "WIP");
    assert_eq!(repo.git(MAIN, &["show", "team:README"]), "hello");
}

#[test]
fn a_check_that_fails_for_everyone_blames_no_task() {
    let repo = Repo::with_team(&format!("{MERGES}check = ['test', '-e', 'bo']"), &[]);
    let (_, mut ana) = repo.work_on("ana");
    assert_has(&ana.try_call("finish_task", json!({})).text, "even without this work");
    assert_eq!(repo.events("task").len(), 1);
    assert_has(&repo.admin(&["inbox"]), "No task can be finished");

    let (_, mut bo) = repo.work_on("bo");
    bo.call("finish_task", json!({}));
    ana.call("finish_task", json!({}));
    assert_eq!(repo.files_on("team"), "README ana bo team.toml");
}

#[test]
fn a_repairs_merge_passes_the_git_guard_and_may_not_drop_others_lines() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.run(&["setup", "claude", "--git-guard"]).ok();
    let (_, mut ana) = repo.work_on("ana");
    repo.post(&["task", "bo"]);
    let mut bo = Host::at_work(&repo, repo.worktree("bo"), "claude", "b");
    let mut tools = bo.mcp();
    tools.call("take_task", json!({}));
    for tree in ["ana", "bo"] {
        repo.write(tree, "README", tree);
        repo.git(tree, &["commit", "--all", "--no-verify", "--message", "Work"]);
    }
    ana.call("finish_task", json!({}));
    ana.call("hold", json!({"files": "ana"}));
    assert_has(&tools.try_call("finish_task", json!({})).text, "you now hold its repair");

    let mut merge = |more: &str| {
        repo.try_git("bo", &["merge", "team"]).exits(1);
        repo.write("bo", "README", "both");
        bo.start(&format!("{more}git commit --all --no-edit"), "").wait().ok();
        tools.try_call("finish_task", json!({})).text
    };
    assert_has(&merge("git rm --force ana && "), r#"drops changes that team has in "ana""#);
    repo.git("bo", &["reset", "--hard", "HEAD^"]);
    assert_has(&merge(""), "merged into team");
    assert_eq!(repo.files_on("team"), "README ana team.toml");
}

#[test]
fn work_that_was_given_up_is_not_merged_under_the_next_task() {
    let repo = Repo::with_team(MERGES, &[]);
    let (_, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({"outcome": "failed", "text": "it is too hard"}));
    let next = repo.post(&["task", "next"]);
    assert_has(&ana.call("take_task", json!({"task": next})).text, "has another task's work");
    repo.write("ana", "next", "");
    repo.commit("ana");

    let refused = ana.try_call("finish_task", json!({})).text;
    let remedy = refused.split('`').find_map(|part| part.strip_prefix("git ")).unwrap();
    repo.git("ana", &Vec::from_iter(remedy.split(' ')));
    ana.call("finish_task", json!({}));
    assert_eq!(repo.files_on("team"), "README next team.toml");
}

#[test]
fn the_branch_follows_the_users_after_a_squash_or_a_rebase() {
    for way in [&["merge", "--squash", "team"], &["cherry-pick", "--no-commit", "ana"]] {
        let repo = Repo::with_team(MERGES, &[]);
        let (_, mut ana) = repo.work_on("ana");
        ana.call("finish_task", json!({}));
        repo.write(MAIN, "users", "");
        repo.commit(MAIN);
        repo.git(MAIN, way);
        repo.commit(MAIN);

        // With no link between the branches, both would have added this file.
        repo.post(&["task", "again"]);
        ana.call("take_task", json!({}));
        repo.write("ana", "ana", "second\n");
        repo.commit("ana");
        ana.call("finish_task", json!({}));
        assert_eq!(repo.files_on("team"), "README ana team.toml users");
        repo.git(MAIN, &["merge", "--no-edit", "team"]);
        assert_eq!(repo.scratch.read("repo/ana"), "second\n");
    }
}

/// A session with its tools, which has taken the next task. Returns what that told it too.
fn take_next(repo: &Repo, tree: &str, session: &str) -> (Host, Pipe, String) {
    let mut host = Host::at_work(repo, tree, "claude", session);
    let mut tools = host.mcp();
    let taken = tools.call("take_task", json!({})).text;
    (host, tools, taken)
}

#[test]
fn a_cancelled_tasks_commits_do_not_ride_on_the_next_even_if_that_is_rebased_or_given_back() {
    let repo = Repo::with_team(MERGES, &[]);
    let [(task, mut ana), (_, mut bo)] = ["ana", "bo"].map(|name| repo.work_on(name));
    repo.admin(&["task", "cancel", &task]);
    bo.call("finish_task", json!({}));
    repo.post(&["task", "next"]);
    assert_has(&ana.call("take_task", json!({})).text, "commits that are not this task's");
    repo.write("ana", "next", "");
    repo.commit("ana");
    repo.git("ana", &["rebase", "team"]);

    ana.call("finish_task", json!({"outcome": "released", "text": "later"}));
    assert_has(&repo.events("task.note")[0], "Its unfinished work is in the commit");
    ana.call("take_task", json!({}));
    assert_has(&ana.try_call("finish_task", json!({})).text, "It would also merge");
    assert_eq!(repo.files_on("team"), "README bo team.toml");
}

#[test]
fn what_a_killed_agent_had_committed_goes_to_its_tasks_next_holder() {
    for (first, second) in [(MAIN, MAIN), ("ana", "bo")] {
        let repo = Repo::with_team(MERGES, &[]);
        ["ana", "bo"].iter().for_each(|name| _ = repo.worktree(name));
        let task = repo.post(&["task", "work"]);
        let (mut host, _tools, _) = take_next(&repo, first, "a");
        host.replace("README", "hello", "changed");
        repo.commit(first);
        drop(host);
        until("its task is open again", || !repo.events("task.reopened").is_empty());

        let (_host, mut tools, taken) = take_next(&repo, second, "b");
        if second != MAIN {
            assert_has(&taken, "There is earlier work");
            repo.git(second, &["merge", &format!("osmos/task-{task}")]);
        }
        tools.call("finish_task", json!({}));
        assert_eq!(repo.git(MAIN, &["show", "team:README"]), "changed");
    }
}

#[test]
fn the_users_commit_to_a_file_that_the_agent_then_edits_is_not_merged_in_silence() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.post(&["task", "work"]);
    let (mut host, mut tools, _) = take_next(&repo, MAIN, "a");
    repo.write(MAIN, "README", "hello\nWIP\n");
    repo.commit(MAIN);
    host.replace("README", "hello", "changed");
    repo.commit(MAIN);
    assert_has(&tools.try_call("finish_task", json!({})).text, "committed before you edited there");
}

#[test]
fn the_work_of_a_subagent_that_has_a_task_in_its_own_name_is_merged() {
    let repo = Repo::with_team(MERGES, &[]);
    repo.post(&["task", "work"]);
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let mut tools = host.mcp();
    let mut before = |tool: &str, input| {
        host.hook("before-tool", json!({"agent_id": "1", "tool_name": tool, "tool_input": input}))
    };
    before("mcp__osmos__take_task", json!({"as": "helper"}));
    tools.call("take_task", json!({"as": "helper"}));
    before("Write", json!({"file_path": "new"}));
    repo.write(MAIN, "new", "");
    repo.commit(MAIN);
    tools.call("finish_task", json!({"as": "helper"}));
    assert_eq!(repo.files_on("team"), "README new team.toml");
}

#[test]
fn finishing_a_task_that_was_cancelled_does_not_report_the_one_before() {
    let repo = Repo::with_team(MERGES, &[]);
    let (_, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({}));
    let next = repo.post(&["task", "next"]).to_string();
    ana.call("take_task", json!({}));
    repo.admin(&["task", "cancel", &next]);
    assert_has(&ana.try_call("finish_task", json!({})).text, "you hold no such task");
}

#[test]
fn lines_that_a_merge_has_dropped_are_missed_until_they_are_back_whoever_merges_that_again() {
    let repo = Repo::with_team(MERGES, &[]);
    let [(_, mut ana), (_, mut bo), (_, mut cy)] = ["ana", "bo", "cy"].map(|name| repo.work_on(name));
    ana.call("finish_task", json!({}));
    repo.git("bo", &["merge", "--strategy", "ours", "--no-edit", "team"]);
    cy.call("finish_task", json!({}));
    let mut finish_on_the_branch = || {
        repo.git("bo", &["switch", "--detach", "team"]);
        repo.git("bo", &["merge", "--no-edit", "bo"]);
        bo.try_call("finish_task", json!({})).text
    };
    assert_has(&finish_on_the_branch(), r#"drops changes that team has in "ana""#);

    repo.git("bo", &["switch", "bo"]);
    repo.git("bo", &["checkout", "team", "--", "ana"]);
    repo.commit("bo");
    assert_has(&finish_on_the_branch(), "merged into team");
}

#[test]
fn the_commits_of_a_task_that_is_cancelled_do_not_end_another_that_its_agent_holds() {
    let repo = Repo::with_team(MERGES, &[]);
    let (_, mut ana) = repo.work_on("ana");
    let next = repo.post(&["task", "next"]).to_string();
    ana.call("take_task", json!({}));
    repo.write("ana", "next", "");
    repo.commit("ana");
    repo.admin(&["task", "cancel", &next]);
    assert_has(&ana.try_call("finish_task", json!({})).text, "not made under this task");
}

#[test]
fn a_repairs_author_may_rebase_its_work_but_not_leave_it_out() {
    let repo = Repo::with_team(MERGES, &[]);
    let [mut ana, mut bo] = ["ana", "bo"].map(|name| repo.work_on(name).1);
    for name in ["ana", "bo"] {
        repo.write(name, "README", name);
        repo.commit(name);
    }
    ana.call("finish_task", json!({}));
    assert_has(&bo.try_call("finish_task", json!({})).text, "you now hold its repair");
    repo.git("bo", &["reset", "--hard", "team"]);
    repo.write("bo", "README", "both");
    repo.commit("bo");
    assert_has(&bo.try_call("finish_task", json!({})).text, "lacks the earlier work");
    repo.write("bo", "bo", "by bo, again");
    repo.commit("bo");
    bo.call("finish_task", json!({}));
}
