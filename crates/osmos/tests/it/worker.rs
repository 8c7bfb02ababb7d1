//! `osmos worker`, in a folder and a home that are not the medium's. The agents are scripted.

use rustix::process::Signal;
use serde_json::json;

use crate::{halts::TAKES_ON_GO, relay::Relay, scratch::*, scripted::*, server::Server};

const COUNTER: &str = r#"
grep -q '^#[0-9]* task from' || exit 0
osmos post task.take >/dev/null || exit 0
[ ! -e crash ] || { rm crash; exit 1; }
[ ! -e slow ] || sleep 5
echo "{\"type\": \"task.done\", \"body\": {\"result\": \"$OSMOS_AGENT, ${OSMOS_ADMIN_TOKEN:-no secret}\"}}"
"#;

fn machine() -> Scratch {
    let team =
        "name = 'team'\n[agents]\nana.command = ['sh', 'count.sh']\nbo.command = ['sh', 'count.sh']\ncy = {}";
    Scratch::with(&[("team.toml", team), ("count.sh", COUNTER)])
}

fn start(machine: &Scratch, server: &Server, agent: &str, flags: &[&str]) -> Running {
    machine.start(
        machine.osmos(&[&["worker", "team.toml"], flags].concat()).envs(server.client(agent).environment()),
    )
}

fn results(server: &Server, count: usize) -> Vec<serde_json::Value> {
    until("the tasks are done", || server.scratch.events("task.done").len() == count);
    server.scratch.events("task.done").into_iter().map(|mut done| done["body"]["result"].take()).collect()
}

#[test]
fn it_runs_its_tokens_agent_through_a_crash_a_long_turn_and_a_restart_of_the_medium() {
    let (mut server, machine) = (Server::of(&["ana", "bo", "cy"]), machine());
    ["crash", "slow"].into_iter().for_each(|name| machine.write(name, ""));
    let worker = start(&machine, &server, "ana", &[]);
    server.run("cy", &["post", "task", "count", "lease_s=3"]).ok();
    assert_eq!(results(&server, 1), ["ana, no secret"]);
    assert_eq!(server.scratch.events("task.reopened").len(), 1, "only the crash lost its lease");

    std::fs::remove_file(machine.path("slow")).unwrap();
    server.start("");
    server.run("cy", &["post", "task", "count again"]).ok();
    results(&server, 2);
    assert!(server.scratch.events("usage").iter().all(|usage| usage["from"] == "ana"));
    worker.signal(Signal::TERM);
    worker.wait().exits(0).says("task.done from ana");
    assert!(server.run("cy", &["status"]).ok().contains("gone"));
}

#[test]
fn as_the_admin_it_runs_the_agents_that_are_named_and_keeps_its_token_from_them() {
    let (server, machine) = (Server::of(&["ana", "bo", "cy"]), machine());
    let mut command = machine.osmos(&["worker", ".", "--agent", "Bo", "--admin", "--url", &server.url]);
    let _worker = machine.start(command.env("OSMOS_ADMIN_TOKEN", &server.tokens["admin"]));
    server.run("cy", &["post", "task", "count"]).ok();
    assert_eq!(results(&server, 1), ["bo, no secret"]);
    server.run("bo", &["status"]).exits(1).says("not valid");
    server.run("ana", &["status"]).ok();
}

#[test]
fn it_ends_with_a_cause_when_it_has_nothing_to_run_or_loses_its_token() {
    let (server, machine) = (Server::of(&["ana", "bo", "cy"]), machine());
    start(&machine, &server, "cy", &[]).wait().exits(1).says("doesn't say how to run \"cy\"");
    start(&machine, &server, "ana", &["--agent", "bo"]).wait().exits(1).says("this token is ana's");
    let worker = start(&machine, &server, "ana", &[]);
    until("it runs", || server.run("cy", &["status"]).ok().contains("idle"));
    server.run("admin", &["token", "ana", "--revoke"]).ok();
    worker.wait().exits(1).says("not valid");
}

#[test]
fn a_result_waits_out_an_outage_that_outlasts_the_clients_retries() {
    let (mut server, machine) = (Server::of(&["ana", "bo", "cy"]), machine());
    machine.write(
        "count.sh",
        &COUNTER.replace("[ ! -e slow ] || sleep 5", "until [ -e go ]; do sleep 0.1; done"),
    );
    let _worker = start(&machine, &server, "ana", &[]);
    server.run("cy", &["post", "task", "count"]).ok();
    until("it is taken", || server.scratch.events("task.take").len() == 1);
    server.process = None;
    machine.write("go", "");
    server.start("sleep 8");
    results(&server, 1);
    assert_eq!(server.scratch.events("task.take").len(), 1);
}

#[test]
fn a_models_task_survives_a_kill_of_its_worker() {
    let script = [calls("mark", json!({})), Reply::Stall, answers("It is marked.")];
    let model = Scripted::new("", script);
    let server = Server::of(&["ana"]);
    let own = format!(
        "agents.ana = {{ model = 'm', base_url = '{}', tools = ['mark'] }}\n\
         tools.mark.command = ['sh', '-c', 'echo once >>~/marks']",
        model.url
    );
    server.scratch.write("own.toml", &own);
    server.run("oncall", &["post", "task", "Mark it"]).ok();
    let first = server.spawn("ana", &["worker", "own.toml"]);
    until("the model is called again", || model.count() == 2);
    drop(first);

    let _second = server.spawn("ana", &["worker", "own.toml"]);
    until("the task is done", || !server.scratch.events("task.done").is_empty());
    assert_eq!((server.scratch.read("marks").as_str(), model.request(2)), ("once\n", model.request(1)));
    assert_eq!(server.run("ana", &["transcript", "--json"]).json().as_array().unwrap().len(), 2);
}

#[test]
fn no_model_is_called_for_the_lapse_of_a_task_that_has_ended_since() {
    let model = Scripted::new("", [answers("It is marked.")]);
    let server = Server::of(&["ana"]);
    server.scratch.write("own.toml", &format!("agents.ana = {{ model = 'm', base_url = '{}' }}", model.url));
    let old = server.run("oncall", &["post", "task", "Count it", "lease_s=1"]).ok();
    server.run("ana", &["post", "task.take"]).ok();
    until("it has lapsed", || !server.scratch.events("task.reopened").is_empty());
    server.run("ana", &["post", "task.take", &old]).ok();
    server.run("ana", &["post", "task.done", "By hand"]).ok();

    let _worker = server.spawn("ana", &["worker", "own.toml"]);
    until("it has read its mail", || server.run("ana", &["brief", "--json"]).json()["wakes"] == false);
    assert_eq!(model.count(), 0);
}

#[test]
fn a_task_that_comes_just_after_a_model_has_looked_at_the_board_is_taken() {
    let model = Scripted::new("", [answers("It is marked.")]);
    let server = Server::of(&["ana"]);
    server.scratch.write("own.toml", &format!("agents.ana = {{ model = 'm', base_url = '{}' }}", model.url));
    let relay = Relay::holding_reply_to("/tasks", &server.url);
    let mut command = server.osmos("ana", &["worker", "own.toml"]);
    let _worker = server.scratch.start(command.env("OSMOS_URL", &relay.url));

    relay.meanwhile(|| _ = server.run("oncall", &["post", "delegate", "Mark it", "--to", "ana"]).ok());
    assert_eq!(results(&server, 1), ["It is marked."]);
}

#[test]
fn after_an_erasure_a_worker_forgets_its_conversations_even_if_it_was_not_running() {
    let model = Scripted::new("", [answers("It is changed.")]);
    let server = Server::of(&["ana"]);
    server.scratch.write("own.toml", &format!("agents.ana = {{ model = 'm', base_url = '{}' }}", model.url));
    let task = server.run("oncall", &["post", "task", "Change it", "text=hunter2-hunter2"]).ok();
    let worker = server.spawn("ana", &["worker", "own.toml"]);
    results(&server, 1);
    drop(worker);
    let saved =
        server.scratch.path(&format!(".local/state/osmos/work/team/conversations/ana/task-{task}.jsonl"));
    assert!(std::fs::read_to_string(&saved).unwrap().contains("hunter2"));

    server.run("admin", &["erase", &task, "--field", "text"]).ok();
    let _worker = server.spawn("ana", &["worker", "own.toml"]);
    until("the conversation is gone", || !saved.exists());
}

#[test]
fn it_does_nothing_again_while_its_space_is_archived_and_says_why() {
    let (server, machine) = (Server::of(&["ana", "bo", "cy"]), machine());
    machine.write("count.sh", TAKES_ON_GO);
    let worker = start(&machine, &server, "ana", &[]);
    server.run("cy", &["post", "task", "count"]).ok();
    until("its turn begins", || machine.read("turns").len() == 1);
    server.run("admin", &["archive"]).ok();
    machine.write("go", "");
    until("it has looked again", || {
        worker.stderr().matches("is held up: this space is archived").count() >= 2
    });
    assert_eq!(machine.read("turns").len(), 1);
}
