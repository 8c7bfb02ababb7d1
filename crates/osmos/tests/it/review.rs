//! Reviewing, reverting and publishing a task's work. The agents are scripted.

use osmos_model::Code;
use serde_json::json;

use crate::{coders, repo::*, scratch::*};

const UNMERGED: &str = "README team.toml";
const MERGED: &str = "README ana team.toml";

fn team_with(rules: &str) -> Repo {
    Repo::with_team(&format!("[repo]\nbranch = 'team'\n{rules}"), &[])
}

#[test]
fn the_branch_moves_only_after_an_approval_of_task_done() {
    let repo = team_with("[[approve]]\ntypes = 'task.done'");
    let (task, mut ana) = repo.work_on("ana");
    let answer = |verdict: &[&str]| {
        let question = repo.admin(&["inbox"])["events"][0]["seq"].to_string();
        repo.admin(&[&["answer", &question], verdict].concat());
    };
    assert_has(&ana.call("finish_task", json!({})).text, "waits for its review");
    answer(&["--no"]);
    assert_eq!(repo.files_on("team"), UNMERGED);

    ana.call("take_task", json!({"task": task}));
    ana.call("finish_task", json!({}));
    assert_eq!(repo.files_on("team"), UNMERGED);
    answer(&["--yes"]);
    until("it is done", || !repo.events("task.done").is_empty());
    assert_eq!(repo.files_on("team"), MERGED);
}

#[test]
fn a_human_sends_work_back_and_accepts_only_the_commit_that_was_shown() {
    let repo = team_with("review = 'human'");
    let (task, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({"text": "a first try"}));
    assert_has(&repo.run(&["review", "--admin"]).ok(), &format!("osmos/task-{task}"));
    assert_has(&repo.run(&["review", &task, "--admin"]).says("a first try").ok(), "\n+by ana");
    let own_verdict = json!({"type": "task.review", "body": {"task": task, "accept": true}});
    assert_eq!(ana.try_call("post", own_verdict).code, Some(Code::Denied));

    repo.admin(&["review", &task, "--send-back", "It needs a test"]);
    assert_has(&ana.call("take_task", json!({})).text, "It needs a test");
    repo.write("ana", "ana", "second\n");
    repo.commit("ana");
    ana.call("finish_task", json!({}));
    repo.write("ana", "ana", "never shown\n");
    repo.commit("ana");
    drop(ana);

    assert_has(&repo.run(&["review", &task, "--accept", "--admin"]).ok(), "is merged into team");
    assert_eq!(repo.git(MAIN, &["show", "team:ana"]), "second");
    repo.run(&["review", &task, "--accept", "--admin"]).exits(6).says("not in review");
}

#[test]
fn another_agent_reviews_and_its_author_cannot() {
    let repo = team_with("review = 'agent'");
    let (task, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({}));
    assert_eq!(ana.try_call("take_task", json!({})).code, Some(Code::NothingReady));

    let mut bo = repo.mcp(repo.worktree("bo"), &[]);
    assert_has(&bo.call("take_task", json!({})).text, &format!("osmos review {task}"));
    assert_eq!(repo.files_on("team"), UNMERGED);
    bo.call("post", json!({"type": "task.review", "body": {"accept": true}}));
    until("it is done", || !repo.events("task.done").is_empty());
    assert!(!repo.run(&["status", "--admin"]).ok().contains("-merge"));
    assert_eq!(repo.files_on("team"), MERGED);
}

#[test]
fn in_a_run_work_that_is_sent_back_goes_on_from_its_commit() {
    let script = r#"case $title in
        Review*) test -e tests && verdict=true || verdict=false
            osmos post task.review accept=$verdict text='It needs tests';;
        *) test -e code && touch tests; touch code;;
    esac"#;
    let repo = coders::team(&["ana", "bo"], "review = 'agent'", script);
    repo.run(&["run", "team.toml", "goal"]).ok();
    assert_eq!(repo.files_on("osmos/work"), "README code team.toml tests");
    assert_eq!(repo.events("task.review").len(), 2);
}

#[test]
fn one_task_is_reverted_and_can_be_tried_again() {
    let repo = team_with("");
    let [(task, mut ana), (_, mut bo)] = ["ana", "bo"].map(|name| repo.work_on(name));
    ana.call("finish_task", json!({}));
    bo.call("finish_task", json!({}));
    repo.admin(&["revert", &task, "It broke the login"]);
    assert_eq!(repo.admin(&["review", &task])["stage"], "reverted");
    assert_eq!(repo.files_on("team"), "README bo team.toml");
    repo.run(&["revert", &task, "--admin"]).exits(1).says("nothing to revert");

    repo.admin(&["task", "retry", &task]);
    assert_has(&ana.call("take_task", json!({})).text, "reverted: It broke the login");
    repo.git("ana", &["merge", "team"]);
    repo.write("ana", "ana", "better\n");
    repo.commit("ana");
    ana.call("finish_task", json!({}));
    assert_eq!(repo.git(MAIN, &["show", "team:ana"]), "better");
}

#[test]
fn a_revert_that_conflicts_names_the_later_task_that_is_in_the_way() {
    let repo = team_with("");
    let [(task, mut ana), (later, mut bo), (_, mut cy)] = ["ana", "bo", "cy"].map(|name| repo.work_on(name));
    ana.call("finish_task", json!({}));
    cy.call("finish_task", json!({}));
    repo.git("bo", &["merge", "--no-edit", "team"]);
    repo.write("bo", "ana", "changed by bo\n");
    repo.commit("bo");
    bo.call("finish_task", json!({}));

    let refused = repo.run(&["revert", &task, "--admin"]).stderr;
    assert!(refused.contains(": bo\"") && !refused.contains(": cy"), "{refused}");
    repo.admin(&["revert", &later]);
    repo.admin(&["revert", &task]);
}

#[test]
fn a_task_is_published_from_its_branch_and_is_not_done_while_that_fails() {
    let repo = team_with("publish = ['sh', '-c', 'git push ~/remote HEAD && echo \"pushed $OSMOS_BRANCH\"']");
    let (task, mut ana) = repo.work_on("ana");
    assert_has(&ana.try_call("finish_task", json!({})).text, "`publish` fails");
    assert_eq!(repo.files_on("team"), UNMERGED);

    repo.git("", &["init", "--bare", "remote"]);
    assert_has(&ana.call("finish_task", json!({})).text, &format!("pushed osmos/task-{task}"));
    assert_eq!(repo.git("remote", &["show", &format!("osmos/task-{task}:ana")]), "by ana");
}

#[test]
fn work_that_is_sent_back_does_not_wait_for_an_author_that_has_died() {
    let repo = team_with("review = 'human'");
    let (task, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({}));
    repo.admin(&["review", &task, "--send-back", "It needs a test"]);
    let mut bo = repo.mcp(repo.worktree("bo"), &[]);
    assert_eq!(bo.try_call("take_task", json!({})).code, Some(Code::NothingReady));
    drop(ana);
    until("it has gone", || repo.presence("ana") == "gone");
    assert_has(&bo.call("take_task", json!({})).text, "There is earlier work");
}

#[test]
fn an_accept_that_cannot_merge_fails_and_the_work_stays_accepted() {
    let repo = team_with("review = 'human'\npublish = ['sh', '-c', 'test -e ~/online']");
    let (task, mut ana) = repo.work_on("ana");
    ana.call("finish_task", json!({}));
    drop(ana);
    repo.run(&["review", &task, "--accept", "--admin"]).exits(6).says("`publish` fails");
    assert_eq!(repo.admin(&["inbox"])["events"], json!([]));
    repo.write("", "online", "");
    repo.admin(&["merge", "--accepted"]);
    assert_eq!(repo.files_on("team"), MERGED);
}

#[test]
fn the_repair_of_accepted_work_goes_to_its_author_until_that_has_ended() {
    let repo = team_with("review = 'human'");
    let [(first, _ana), (second, mut bo)] = ["ana", "bo"].map(|name| {
        let (task, mut agent) = repo.work_on(name);
        repo.write(name, "README", name);
        repo.commit(name);
        agent.call("finish_task", json!({}));
        (task, agent)
    });
    repo.admin(&["review", &first, "--accept"]);
    until("the first is merged", || !repo.events("task.done").is_empty());
    repo.run(&["review", &second, "--accept", "--admin"]);
    until("the repair is given to somebody", || !repo.events("task.assigned").is_empty());
    assert_has(&bo.call("brief", json!({})).text, "can't be merged. Take its repair");

    let mut cy = repo.mcp(repo.worktree("cy"), &[]);
    assert_eq!(cy.try_call("take_task", json!({})).code, Some(Code::NothingReady));
    drop(bo);
    until("it has gone", || repo.presence("bo") == "gone");
    assert_has(&cy.call("take_task", json!({})).text, "Repair");
}
