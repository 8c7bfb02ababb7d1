//! A session's subagents, interrupts, halts and spending. The clients are scripted; `tests/interop` runs real ones.

use serde_json::{Value, json};

use crate::{host::Host, repo::*, scratch::*};

fn edit_by(host: &mut Host, subagent: &str, file: &str) -> Value {
    let input = json!({"file_path": host.folder.join(file)});
    host.hook("before-tool", json!({"agent_id": subagent, "tool_name": "Write", "tool_input": input}))
}

fn run_command(host: &mut Host) -> Value {
    host.hook("before-tool", json!({"tool_name": "Bash", "tool_input": {"command": "make deploy"}}))
}

#[test]
fn a_background_subagent_keeps_its_files_from_its_siblings_and_past_its_parents_turn() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    host.edit("parents");
    assert_eq!(edit_by(&mut host, "one", "README"), Value::Null);
    assert_has(&edit_by(&mut host, "two", "README"), "another subagent");
    host.hook("stop", json!({"background_tasks": [{"id": "one"}, {"id": "two"}]}));
    assert_eq!(repo.holds(), ["file/README"]);

    host.hook("subagent-stop", json!({"agent_id": "one"}));
    assert_eq!(repo.holds(), [""; 0]);
    assert_eq!(edit_by(&mut host, "two", "README"), Value::Null);
}

#[test]
fn cursors_subagent_works_under_its_parents_holds() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "cursor", "parent");
    host.edit("README");
    host.hook("subagent-start", json!({}));
    host.session = "child".into();
    assert_eq!(host.edit("README"), json!({"permission": "allow"}));
    assert_eq!(repo.presence("cursor-2"), Value::Null);
}

#[test]
fn an_interrupt_leaves_an_agent_idle_with_no_holds_and_able_to_hear() {
    let repo = Repo::set_up();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let waking = host.start_hook("wake", json!({}));
    host.edit("README");
    host.hook("interrupt", json!({}));
    assert_eq!((repo.presence("claude-1"), repo.holds()), ("idle".into(), Vec::new()));
    repo.post(&["message", "to all of you"]);
    waking.wait().exits(2).says("to all of you");
}

#[test]
fn a_halt_stops_every_tool_and_its_end_wakes_only_those_that_it_stopped() {
    let repo = Repo::set_up();
    let [mut busy, mut idle] = ["a", "b"].map(|session| Host::at_work(&repo, MAIN, "claude", session));
    idle.hook("stop", json!({}));
    let asleep = idle.start_hook("wake", json!({}));
    repo.admin(&["halt"]);
    assert_has(&run_command(&mut busy), "has halted your work");
    assert_eq!(busy.hook("stop", json!({})), Value::Null);

    let stopped = busy.start_hook("wake", json!({}));
    repo.admin(&["resume"]);
    stopped.wait().exits(2).says("resume");
    assert_eq!(run_command(&mut busy), Value::Null);
    repo.post(&["message", "only now", "--to", "claude-2"]);
    asleep.wait().exits(2).says("only now");
}

#[test]
fn status_shows_where_an_agent_is_what_it_does_and_what_it_waits_for() {
    let repo = Repo::set_up();
    let tree = repo.worktree("api");
    let task = repo.post(&["task", "Add the orders"]);
    let [mut holder, mut other] = ["a", "b"].map(|session| Host::at_work(&repo, tree, "claude", session));
    holder.start("osmos post task.take", "").wait().ok();
    holder.edit("README");
    other.edit("README");
    let status = repo.run(&["status", "--admin"]).ok();
    let task = format!("#{task} Add the orders");
    for part in ["/api, on api", &task, "Write README", "for file/README, which claude-1 holds"] {
        assert_has(&status, part);
    }
}

#[test]
fn each_call_in_a_transcript_is_counted_once_with_its_cached_tokens_and_budgets_apply() {
    let repo = Repo::with_team("[repo.prices]\nclaude = { input = 1000, output = 0, cached = 100 }", &[]);
    let usage = json!({"input_tokens": 10, "cache_read_input_tokens": 900, "output_tokens": 5});
    let call =
        |id: &str| format!("{}\n", json!({"type": "assistant", "message": {"id": id, "usage": usage}}));
    repo.write("", "session.jsonl", &call("before"));
    repo.post(&["task", "work", "max_tokens=500"]);
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    host.hook("prompt", json!({"transcript_path": repo.path("", "session.jsonl")}));
    host.start("osmos post task.take", "").wait().ok();

    repo.write("", "session.jsonl", &["before", "one", "one"].map(call).concat());
    until("it is counted", || !repo.events("usage").is_empty());
    let spent = &repo.events("usage")[0]["body"];
    assert_eq!([&spent["input_tokens"], &spent["cached_tokens"], &spent["output_tokens"]], [910, 900, 5]);
    assert_eq!(spent["cost"], 0.1);
    assert_has(&host.after_tool(), "passed 500 tokens. claude-1 must stop");
}

#[test]
fn a_hook_whose_client_has_been_killed_is_no_agent() {
    let repo = Repo::set_up();
    repo.write("", "input", r#"{"session_id": "a"}"#);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut hook = repo.program(MAIN, OSMOS, &["hook", "claude", "start"]);
    hook.stdin(std::fs::File::open(repo.path("", "input")).unwrap()).stdout(writer).status().unwrap();
    assert_eq!(repo.presence("claude-1"), Value::Null);
}

#[test]
fn a_session_is_told_to_wait_only_while_a_task_may_yet_come() {
    let repo = Repo::set_up();
    let (first, mut ana) = repo.work_on("ana");
    let next = repo.post(&["task", "next", &format!("after=[{first}]")]).to_string();
    let mut host = Host::at_work(&repo, MAIN, "claude", "a");
    let mut tools = host.mcp();
    assert_has(&tools.try_call("take_task", json!({})).text, "wait_s");
    repo.admin(&["task", "cancel", &next]);
    ana.call("finish_task", json!({}));
    assert!(tools.try_call("take_task", json!({})).text.ends_with("No task is left to take."));
}
