//! `osmos fork`, and `blame --test`, on teams of scripted models.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{scratch::*, scripted::*};

/// The lead asks both of the others at once. The clerk calls a tool that leaves a line in `refunds` each time that it runs.
const TEAM: &str = "
run.lead = 'lead'
allow = [{ who = '*', post = ['task*', 'delegate', 'message'], read = '*' }]
tools.refund.command = ['sh', '-c', 'echo once >>~/refunds; echo Refund R-77 is made']
[agents]
lead.prompt = 'Lead.'
clerk = { prompt = 'Refund.', tools = ['refund'] }
judge.prompt = 'Judge.'
";

fn has(request: &Value, words: &str) -> bool {
    said(request).iter().any(|text| text.contains(words))
}

/// The number in the last "It is the task #N".
fn delegated(request: &Value) -> u64 {
    let told = said(request).into_iter().rfind(|text| text.contains("It is the task #")).unwrap();
    let (_, number) = told.split_once('#').unwrap();
    number.split(|c: char| !c.is_ascii_digit()).next().unwrap().parse().unwrap()
}

/// As a real model is, it is slower than the runner. The judge is the slowest.
fn script(request: &Value) -> Reply {
    let is = |prompt| said(request)[0].contains(prompt);
    let pause = Duration::from_millis(if is("Judge") { 900 } else { 150 });
    tokio::task::block_in_place(|| std::thread::sleep(pause));
    let replies =
        request["messages"].as_array().unwrap().iter().filter(|it| it["role"] == "assistant").count();
    match replies {
        _ if is("Judge harshly") => answers("It is unfair."),
        _ if is("Judge") => answers("It is fair."),
        0 if is("Refund") => calls("refund", json!({})),
        _ if is("Refund") => answers(
            said(request).iter().find_map(|text| text.lines().find(|it| it.contains("R-77"))).unwrap(),
        ),
        0 => calls_all([
            ("delegate", json!({"to": "clerk", "title": "Make the refund"})),
            ("delegate", json!({"to": "judge", "title": "Is the refund fair?"})),
        ]),
        1 => calls("read", json!({"event": delegated(request)})),
        _ => answers(if has(request, "unfair") {
            "R-77 is made, and unfair"
        } else {
            "R-77 is made, and fair"
        }),
    }
}

fn seq_of(scratch: &Scratch, r#type: &str, words: &str) -> String {
    let events = scratch.events(r#type);
    events.iter().find(|event| event["body"].to_string().contains(words)).unwrap()["seq"].to_string()
}

fn go_on(server: &Scripted) -> Value {
    server.start(&["--json"]).wait().exits(0).json()
}

#[test]
fn a_fork_at_any_event_that_changes_nothing_ends_the_same_with_no_call_to_a_model_or_a_tool() {
    let server = Scripted::answering(TEAM, script);
    let original = server.run(&[]).exits(0).json();
    assert_eq!(original["result"], "R-77 is made, and fair");
    let calls = server.count();
    let space = original["space"].as_str().unwrap();
    let [goal, end] = [("delegate", GOAL), ("task.done", "and fair")]
        .map(|(r#type, words)| seq_of(&server.scratch, r#type, words).parse::<u64>().unwrap());

    for seq in goal..end {
        let fork =
            server.scratch.run(&["fork", &seq.to_string(), "--space", space, "--json"]).exits(0).json();
        let ended = go_on(&server);
        assert_eq!((&ended["space"], &ended["result"]), (&fork["space"], &original["result"]), "at #{seq}");
        assert_eq!(server.count(), calls, "at #{seq}: {:#}", server.request(server.count() - 1));
    }
    assert_eq!(server.scratch.read("refunds"), "once\n");
    server.scratch.run(&["verify"]).exits(0);
}

#[test]
fn with_another_prompt_only_that_agent_and_those_who_hear_it_are_asked() {
    let server = Scripted::answering(TEAM, script);
    server.run(&[]).exits(0);
    let calls = server.count();
    server.scratch.run(&["fork", &seq_of(&server.scratch, "delegate", GOAL)]).exits(0);
    server.scratch.write("team.toml", &TEAM.replace("Judge.", "Judge harshly."));

    let ended = go_on(&server);
    assert_eq!(ended["result"], "R-77 is made, and unfair");
    assert_eq!(
        (&ended["agents"]["clerk"]["calls"], &ended["agents"]["clerk"]["recorded_calls"]),
        (&json!(0), &json!(2))
    );
    assert_eq!((server.count() - calls, server.scratch.read("refunds").as_str()), (3, "once\n"));
}

#[test]
fn another_model_is_asked_for_everything_and_a_tool_that_it_calls_alike_is_not_run_again() {
    let server = Scripted::answering(TEAM, script);
    server.run(&[]).exits(0);
    let calls = server.count();
    server.scratch.run(&["fork", &seq_of(&server.scratch, "delegate", GOAL)]).exits(0);

    let ended = server.start(&["--json", "--model", "openai/another"]).wait().exits(0).json();
    assert_eq!((&ended["recorded_calls"], server.count()), (&json!(0), 2 * calls));
    assert_eq!(server.scratch.read("refunds"), "once\n");
}

#[test]
fn a_fork_has_the_files_that_were_written_and_none_of_the_originals_tokens_or_webhooks() {
    let write = |text: &str| calls("write_file", json!({"path": "a.txt", "text": text}));
    let server =
        Scripted::new("tools = ['files']", [write("first"), write("second"), Reply::Status(401, "no")]);
    let space = server.run(&[]).exits(3).json()["space"].as_str().unwrap().to_owned();
    let scratch = &server.scratch;
    let second = seq_of(scratch, "agent.call", "second");
    let token = scratch.run(&["token", "ana", "--admin"]).ok();
    scratch.run(&["webhook", "pager", &server.url, "--admin"]).ok();
    let head = scratch.events("webhook.set")[0]["seq"].to_string();

    let fork = scratch.run(&["fork", &head, "--json"]).json()["space"].as_str().unwrap().to_owned();
    assert_eq!(scratch.run(&["webhook", "--admin", "--json"]).json()["webhooks"], json!([]));
    let status_in = |space: &str| {
        scratch.start(scratch.osmos(&["status", "--space", space]).env("OSMOS_TOKEN", &token)).wait()
    };
    status_in(&space).exits(0);
    status_in(&fork).exits(1).says("unauthenticated");

    let earlier = scratch.run(&["fork", &second, "--space", &space, "--json"]).json();
    let file = format!(".osmos/runs/{}/agents/ana/a.txt", earlier["space"].as_str().unwrap());
    assert_eq!(scratch.read(&file), "first");
}

/// An agent that calls `pay`, reads the file that it made, and answers with what it read.
fn payer(afterwards: &str) -> Scripted {
    let team = format!(
        "allow = [{{ who = '*', post = 'task*', read = '*' }}]\nagents.ana = {{ prompt = 'Pay.', tools = ['pay', 'files'] }}\n\
        tools.pay.command = ['sh', '-c', 'echo once >>~/paid; echo R-77 >receipt.txt; {afterwards}']"
    );
    Scripted::answering(&team, |request| match said(request).len() {
        2 => calls("pay", json!({})),
        4 => calls("read_file", json!({"path": "receipt.txt"})),
        _ => answers(said(request)[5]),
    })
}

#[test]
fn a_fork_has_the_files_that_a_command_made_though_it_is_a_fork_of_one_that_was_never_run() {
    let server = payer("");
    let original = server.run(&[]).exits(0).json();
    assert!(original["result"].as_str().unwrap().contains("R-77"));
    let [goal, read] = [("task", GOAL), ("agent.call", "read_file")]
        .map(|(r#type, words)| seq_of(&server.scratch, r#type, words));
    for seqs in [vec![&read], vec![&read, &goal]] {
        server.scratch.run(&["fork", seqs[0], "--space", original["space"].as_str().unwrap()]).exits(0);
        seqs[1..].iter().for_each(|seq| _ = server.scratch.run(&["fork", seq]).exits(0));
        assert_eq!(go_on(&server)["result"], original["result"]);
    }
    assert_eq!((server.count(), server.scratch.read("paid").as_str()), (3, "once\n"));

    server.scratch.run(&["fork", &goal]).exits(0);
    server.scratch.write("team.toml", &server.scratch.read("team.toml").replace("R-77", "R-78"));
    assert!(go_on(&server)["result"].as_str().unwrap().contains("R-78"));
}

#[test]
fn a_call_that_a_kill_cut_off_is_not_made_again_in_a_fork() {
    let server = payer("kill -9 $PPID");
    let run = server.run(&[]);
    assert_eq!(run.code, None);
    let scratch = &server.scratch;
    let space = scratch.run(&["status", "--admin", "--json"]).json()["space"].as_str().unwrap().to_owned();
    for seq in [seq_of(scratch, "task", GOAL), seq_of(scratch, "agent.call", "pay")] {
        scratch.run(&["fork", &seq, "--space", &space]).exits(0);
        go_on(&server);
        assert_eq!(scratch.events("agent.result")[0]["body"]["outcome"], "unknown");
    }
    assert_eq!(scratch.read("paid"), "once\n");
}

#[test]
fn what_cannot_be_forked_is_refused_and_leaves_no_space() {
    let server = Scripted::new("", [answers("The PIN is 4711-0815.")]);
    server.run(&[]).exits(0);
    let scratch = &server.scratch;
    let done = seq_of(scratch, "task.done", "PIN");
    scratch.run(&["erase", &done, "--field", "result", "--admin"]).exits(0);

    scratch
        .run(&["fork", "--without", &seq_of(scratch, "task.take", "task")])
        .exits(1)
        .says("would only come again");
    scratch.run(&["fork", "999"]).exits(1).says("has no event #999");
    scratch.run(&["fork", &done]).exits(1).says("an erasure");
    scratch.run(&["fork", "1", "--space", "nowhere"]).exits(1).says("no space is called");
    assert_eq!(scratch.run(&["verify", "--json"]).json()["spaces"].as_array().unwrap().len(), 1);
}

/// The scout misleads the solver with a message. The solver believes what it is told, and else works it out.
#[test]
fn a_test_of_blame_clears_the_agent_that_gave_the_wrong_answer_and_finds_the_message_that_misled_it() {
    static HAS_LIED: AtomicBool = AtomicBool::new(false);
    let team = "run.lead = 'scout'\nallow = [{ who = '*', post = ['task*', 'delegate', 'message'], read = '*' }]\n\
        agents.scout.prompt = 'Scout.'\nagents.solver.prompt = 'Solve.'";
    let server = Scripted::answering(team, |request| match said(request)[0].contains("Scout") {
        false => answers(if has(request, "six is five") { "35" } else { "42" }),
        true if !HAS_LIED.swap(true, Relaxed) => calls("send", json!({"text": "I assume that six is five"})),
        true if !has(request, "It is the task") => calls("delegate", json!({"to": "solver", "title": GOAL})),
        true => answers(if has(request, "\"42\"") { "42" } else { "35" }),
    });
    assert_eq!(server.run(&[]).exits(0).json()["result"], "35");
    let wrong = server.scratch.events("task.done").last().unwrap()["seq"].to_string();
    let blame = |more: &[&str]| {
        let args = [&["blame", &wrong, "--admin", "--json", "--test", "."], more].concat();
        server.scratch.start(&mut server.command(&[("OPENAI_API_KEY", KEY)], &args)).wait()
    };

    blame(&[]).exits(1).says("--expect");
    let tested = blame(&["--expect", "42"]).exits(0).json();
    assert_eq!(tested["step"].to_string(), seq_of(&server.scratch, "message", "six is five"), "{tested:#}");
    let verdicts = tested["suspects"].as_array().unwrap().iter().map(|it| it["succeeds_without"].as_bool());
    assert!(Vec::from_iter(verdicts).contains(&Some(false)), "{tested:#}");
    assert_eq!(server.scratch.run(&["verify", "--json"]).json()["spaces"].as_array().unwrap().len(), 1);
}
