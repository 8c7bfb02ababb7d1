//! The daemon, and which process is which agent.

use std::{collections::BTreeSet, time::Duration};

use osmos_model::Code;
use serde_json::json;

use crate::{host::Host, pipe::Pipe, repo::*, scratch::*};

#[test]
fn eight_that_start_at_once_with_no_set_up_get_one_daemon_and_race_for_one_task() {
    let repo = Repo::new(&[]);
    let start = || {
        let mut agent = repo.mcp(MAIN, &[]);
        (agent.name(), agent)
    };
    let agents: Vec<_> = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(start)).map(|agent| agent.join().unwrap()).into()
    });
    assert_eq!(agents.iter().map(|(name, _)| name).collect::<BTreeSet<_>>().len(), 8);
    assert_eq!((repo.events("space.created").len(), repo.events("agent.joined").len()), (1, 8));
    assert_eq!(repo.git(MAIN, &["status", "--porcelain", "--ignored"]), "");

    let task = repo.post(&["task", "the one task"]);
    let race = |(name, mut agent): (String, Pipe)| {
        move || (name, agent.try_call("take_task", json!({"task": task})), agent)
    };
    let results: Vec<_> = std::thread::scope(|scope| {
        let racers: Vec<_> = agents.into_iter().map(|agent| scope.spawn(race(agent))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    let (won, lost): (Vec<_>, Vec<_>) = results.iter().partition(|(_, outcome, _)| outcome.code.is_none());
    assert_eq!(won.len(), 1);
    lost.iter().for_each(|(_, outcome, _)| {
        assert_has(&outcome.text, &format!("Refused (taken): {} holds", won[0].0));
    });
}

#[test]
fn a_holder_keeps_its_lease_with_no_call_and_loses_it_with_its_process() {
    let repo = Repo::set_up();
    let [mut lead, mut ana, mut bo] = ["lead", "ana", "bo"].map(|name| repo.mcp(MAIN, &["--name", name]));
    let task =
        lead.call("post", json!({"type": "task", "body": {"title": "a long build", "lease_s": 2}})).seq;
    ana.call("take_task", json!({}));
    ana.call("post", json!({"type": "task.note", "body": {"text": "the linker needs more memory"}}));
    let head = repo.admin(&["status"])["head"].take();
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(repo.admin(&["status"])["head"], head, "it was kept, and nothing was written");
    assert_eq!(repo.presence("bo"), "starting", "one that has yet to do anything is not taken for dead");

    drop(ana);
    assert_has(&lead.call("brief", json!({"wait_s": 45})).text, "is open again");
    assert_has(&bo.call("take_task", json!({})).text, "the linker needs more memory");
    until("ana is gone", || repo.presence("ana") == "gone");
    assert!(!bo.call("brief", json!({"fresh": true})).text.contains("ana (coder)"));
    let late = repo.mcp(MAIN, &["--name", "ana"]).try_call("finish_task", json!({"task": task}));
    assert_eq!(late.code, Some(Code::NotHolder));
}

#[test]
fn a_name_is_resumed_or_taken_over_on_purpose_and_the_old_process_is_fenced() {
    let repo = Repo::set_up();
    repo.post(&["task", "work"]);
    let mut old = repo.mcp(MAIN, &["--name", "ana"]);
    old.call("take_task", json!({}));
    repo.run(&["mcp", "--name", "ana"]).exits(6).says("--take-over");

    let mut new = repo.mcp(MAIN, &["--name", "Ana", "--take-over"]);
    assert_has(&old.try_call("finish_task", json!({})).text, "is ana now");
    drop(old);
    new.call("finish_task", json!({}));
    assert_eq!((repo.events("agent.joined").len(), repo.events("task.reopened").len()), (1, 0));

    let name = repo.mcp(MAIN, &[]).name();
    assert_eq!(repo.mcp(MAIN, &[]).name(), name, "with no name, it resumes the last that ended here");
}

#[test]
fn a_session_keeps_its_name_when_it_is_cleared_or_resumed_and_its_hooks_and_tools_are_one_agent() {
    let repo = Repo::set_up();
    let mut first = Host::new(&repo, MAIN, "claude", "one");
    let mut tools = first.mcp();
    assert_eq!(tools.request("tools/list", &json!({}))["tools"].as_array().unwrap().len(), 12);
    assert_has(&first.hook("start", json!({"source": "startup"})), "You are claude-1");
    let mut second = Host::at_work(&repo, MAIN, "claude", "two");
    assert_eq!((tools.name(), second.mcp().name()), ("claude-1".into(), "claude-2".into()));

    first.hook("end", json!({"reason": "clear"}));
    first.session = "three".into();
    assert_has(&first.hook("start", json!({"source": "clear"})), "You are claude-1");

    let mut resumed = Host::new(&repo, MAIN, "claude", "three");
    assert_has(&resumed.hook("start", json!({"source": "resume"})), "You are claude-1");
    assert_has(&first.edit("README"), "is claude-1 now");
    first.start("osmos status --admin", "").wait().exits(1).says("acts as itself");
    assert_eq!(tools.try_call("status", json!({})).code, Some(Code::NotHolder));

    second.hook("end", json!({"reason": "prompt_input_exit"}));
    assert_eq!(repo.presence("claude-2"), "gone");
    repo.post(&["message", "while you were away", "--to", "claude-2"]);
    assert_has(
        &Host::new(&repo, MAIN, "claude", "two").hook("start", json!({"source": "resume"})),
        "while you were away",
    );
    assert_eq!(repo.events("token.issued").len(), 3, "the invitation, and one token for each agent");
}

#[test]
fn sessions_in_one_codex_process_are_told_apart_by_their_calls() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "codex", "one");
    host.session = "two".into();
    host.hook("start", json!({"source": "startup"}));
    let mut tools = host.mcp();
    for (session, thread) in [("one", "one"), ("two", "two"), ("one", "a subagent")] {
        let meta = json!({"sessionId": session, "threadId": thread});
        tools.request("tools/call", &json!({"name": "send", "arguments": {"text": "here"}, "_meta": meta}));
    }
    let senders: Vec<_> = repo
        .events("message")
        .iter()
        .map(|event| event["from"].as_str().unwrap().chars().take(11).collect::<String>())
        .collect();
    assert_eq!(senders, ["codex-1", "codex-2", "codex-1-sub"]);
}

#[test]
fn a_client_goes_on_when_the_daemon_is_killed() {
    let repo = Repo::set_up();
    repo.post(&["task", "work"]);
    let mut agent = repo.mcp(MAIN, &[]);
    agent.call("take_task", json!({}));
    repo.kill_daemon();
    agent.call("finish_task", json!({}));
    assert_eq!(repo.events("task.done").len(), 1);
    repo.run(&["verify"]).ok();
}

#[test]
fn linked_worktrees_share_a_space_and_name_files_from_the_root() {
    let repo = Repo::with_team("", &[("src/api/lib.rs", "")]);
    let other = repo.worktree("other");
    let (mut ana, mut bo) =
        (repo.mcp("repo/src/api", &["--name", "ana"]), repo.mcp(other, &["--name", "bo"]));
    ana.call("hold", json!({"files": [repo.path(MAIN, "src/api/../api")]}));
    for file in [
        json!("./src/api/new.rs"),
        json!([repo.path(other, "src/api/lib.rs")]),
        json!([repo.path(MAIN, "src")]),
        json!("."),
    ] {
        assert_has(&bo.try_call("hold", json!({"files": file})).text, "Refused (conflict): ana holds");
    }
    assert_has(&bo.try_call("hold", json!({"files": "../elsewhere"})).text, "not in this repository");
    ana.call("hold", json!({"release": true}));
    assert_has(&bo.call("hold", json!({"files": "src/api"})).text, "You may try again");
}

#[test]
fn in_an_agents_shell_the_command_line_is_that_agent_and_never_the_human() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "one");
    let question = host.start("osmos post request may-I --needs-human", "").wait().ok();
    host.start(&format!("osmos answer {question} --yes"), "").wait().exits(1).says("only a human");
    host.start(&format!("osmos answer {question} --yes --admin"), "").wait().exits(1).says("acts as itself");
    host.start("osmos setup --undo", "").wait().exits(1).says("ask your user");
    assert_eq!(repo.admin(&["inbox"])["events"][0]["from"], "claude-1");
}
