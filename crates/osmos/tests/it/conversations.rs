//! A scripted model's conversation: it only grows, and it survives a kill and a compaction.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{repo::assert_has, scratch::until, scripted::*};

/// A tool that leaves a line in `refunds` each time that it runs, and then does `afterwards`.
fn refund(afterwards: &str) -> String {
    let script = format!("echo once >>~/refunds; echo Refund R-77 is made; {afterwards}");
    format!("tools = ['refund']\n[tools.refund]\ncommand = ['sh', '-c', '{script}']")
}

#[test]
fn each_request_repeats_the_last_and_steady_progress_is_never_stuck() {
    let steps = (0..30).map(|step| calls("write_file", json!({"path": format!("{step}.txt"), "text": "x"})));
    let server = Scripted::new("tools = ['files']", steps.chain([answers("42")]));
    assert_eq!(server.run(&[]).exits(0).json()["turns"], 1);
    for call in 1..server.count() {
        let (last, next) = (server.request(call - 1), server.request(call));
        let repeated = last["messages"].as_array().unwrap();
        assert!(next["messages"].as_array().unwrap().starts_with(repeated) && next["tools"] == last["tools"]);
    }
}

#[test]
fn after_a_kill_between_an_effect_and_the_next_call_the_tool_has_run_once_and_the_model_knows() {
    let server = Scripted::new(&refund(""), [calls("refund", json!({})), Reply::Stall, answers("Refunded.")]);
    let run = server.start(&[GOAL]);
    until("the model is called again", || server.count() == 2);
    run.signal(Signal::KILL);
    run.wait();

    server.run(&[]).exits(0).says("resumed");
    assert_eq!((server.scratch.read("refunds").as_str(), server.request(2)), ("once\n", server.request(1)));
    assert_has(&server.told(2), "Refund R-77 is made");
}

#[test]
fn a_call_that_a_kill_cut_off_has_an_unknown_outcome_and_is_not_made_again() {
    let both = calls_all([("refund", json!({})), ("search", json!({"query": "seven"}))]);
    let server = Scripted::new(&refund("kill -9 $PPID"), [both, answers("I can't tell.")]);
    assert_eq!(server.run(&[]).code, None);
    server.run(&[]).exits(0);

    assert_eq!(server.scratch.read("refunds"), "once\n");
    assert_has(&said(&server.request(1))[3], "outcome unknown");
    let outcomes = server.scratch.events("agent.result").into_iter().map(|it| it["body"]["outcome"].clone());
    assert_eq!(Vec::from_iter(outcomes), ["unknown", "done"]);
}

#[test]
fn calls_that_were_waiting_when_the_task_was_lost_are_not_made_when_it_is_taken_again() {
    let settings = format!("{}\n[[approve]]\nactions = 'refund'", refund(""));
    let server = Scripted::new(&settings, [calls("refund", json!({})), answers("It is done already.")]);
    server.run(&[]).exits(3);
    let token = server.scratch.run(&["token", "ana", "--admin"]).ok();
    server
        .scratch
        .start(server.scratch.osmos(&["post", "task.release"]).env("OSMOS_TOKEN", token))
        .wait()
        .ok();
    let asked = server.scratch.events("escalation")[0]["seq"].to_string();
    server.scratch.run(&["answer", &asked, "--yes", "--admin"]).ok();

    server.run(&[]).exits(0);
    assert_has(&server.told(1), "you lost the task meanwhile");
    assert_eq!(server.scratch.read("refunds"), "");
}

#[test]
fn a_conversation_that_is_lost_starts_with_the_calls_in_the_log() {
    let server =
        Scripted::new(&refund(""), [calls("refund", json!({})), Reply::Status(401, "no"), answers("Done.")]);
    let space = server.run(&[]).exits(3).json()["space"].take();
    let folder = format!(".osmos/runs/{}/conversations", space.as_str().unwrap());
    std::fs::remove_dir_all(server.scratch.path(&folder)).unwrap();
    server.run(&[]).exits(0);
    assert_has(&server.told(2), r#"ana called "refund" {}: done"#);
    assert_has(&server.told(2), "Refund R-77 is made");
}

#[test]
fn a_compaction_keeps_what_was_done_and_learned_and_no_prompt_passes_the_context() {
    let step = std::sync::atomic::AtomicUsize::new(0);
    let team =
        format!("preset = 'open'\n[agents.ana]\nprompt = 'Work.'\ncontext_tokens = 4096\n{}", refund(""));
    let server = Scripted::answering(&team, move |request| {
        if said(request).last().unwrap().contains("Your context is nearly full") {
            return answers("The key is PLUM.");
        }
        match step.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
            0 => calls("refund", json!({})),
            page @ 1..=20 => calls("read_file", json!({"path": "long.txt", "line": page * 100})),
            _ => answers("42"),
        }
    });
    server
        .scratch
        .write("long.txt", &String::from_iter((0..5_000).map(|line| format!("This is line {line}.\n"))));
    server.run(&["--in", "long.txt"]).exits(0).says("has its conversation compacted");

    let last = server.request(server.count() - 1).to_string();
    ["The key is PLUM", "Call 1, refund", "Refund R-77", "This is line 2000", GOAL]
        .into_iter()
        .for_each(|part| assert_has(&last, part));
    let size = |call| osmos_tokens::count(&server.request(call).to_string());
    assert!((0..server.count()).all(|call| size(call) < 4_096));
}

#[test]
fn a_changed_prompt_reaches_a_resumed_conversation() {
    let server =
        Scripted::new(&refund(""), [calls("refund", json!({})), Reply::Status(401, "no"), answers("Done.")]);
    server.run(&[]).exits(3);
    server.scratch.write("team.toml", &server.scratch.read("team.toml").replace("Be exact.", "Be kind."));
    server.run(&[]).exits(0);
    assert!(said(&server.request(2))[0].starts_with("Be kind."));
    assert_has(&server.told(2), "Refund R-77 is made");
}

#[test]
fn a_model_that_goes_in_circles_is_made_to_answer() {
    let server =
        Scripted::answering("preset = 'research'", |request| match request["tool_choice"].as_str() {
            Some("none") => answers("I found nothing."),
            _ => calls("search", json!({"query": "zebra"})),
        });
    assert_eq!(server.run(&[]).exits(0).json()["result"], "I found nothing.");
    assert!(server.count() < 10);
}

#[test]
fn the_transcript_has_exactly_what_was_sent_and_replied_until_it_is_erased() {
    let server =
        Scripted::new(&refund("echo \"pass\\\\word-123\""), [calls("refund", json!({})), answers("42")]);
    server.run(&[]).exits(0);
    let shown = server.scratch.run(&["transcript", "--json", "--admin"]).json();
    let requests: Vec<Value> = shown.as_array().unwrap().iter().map(|it| it["request"].clone()).collect();
    assert_eq!(requests, [server.request(0), server.request(1)]);
    assert_eq!(shown[1]["reply"]["choices"][0]["message"]["content"], "42");
    assert_has(&server.scratch.run(&["transcript", "--agent", "Ana", "--admin"]).ok(), r"pass\word-123");

    server.scratch.write("leak", r"pass\word-123");
    let result = server.scratch.events("agent.result")[0]["seq"].to_string();
    server.scratch.run(&["erase", &result, "--secret-file", "leak", "--admin"]).ok();
    assert!(!server.scratch.run(&["transcript", "--admin"]).ok().contains("word-123"));
}

#[test]
fn a_follow_up_goal_sees_the_last_one_its_whole_result_and_its_calls() {
    let long = format!("{} The end.", "A long report. ".repeat(1_500));
    let server = Scripted::new(&refund(""), [calls("refund", json!({})), answers(&long), answers("Short.")]);
    server.start(&["Shorten it", "--continue"]).wait().exits(1).says("no earlier run");
    let first = server.run(&[]).exits(0).json();
    let second = server.start(&["Shorten it", "--continue", "--json"]).wait().exits(0).json();
    assert_eq!(
        json!([second["space"], second["result"], second["calls"]]),
        json!([first["space"], "Short.", 1])
    );
    [GOAL, &long, "Refund R-77 is made"].into_iter().for_each(|part| assert_has(&server.told(2), part));
}

#[test]
fn a_result_is_held_to_the_goals_schema() {
    let server = Scripted::new("", [answers("It is 42."), answers("```json\n{\"product\": 42}\n```")]);
    server.scratch.write("bad.json", r#"{"type": "numeral"}"#);
    server.run(&["--schema", "bad.json"]).exits(1).says("the schema of the result can't be used");

    let schema = json!({"type": "object", "required": ["product"]});
    server.scratch.write("schema.json", &format!("\u{feff}{schema}\r\n"));
    assert_eq!(server.run(&["--schema", "schema.json"]).exits(0).json()["result"], json!({"product": 42}));
    assert_eq!(server.request(1)["response_format"]["json_schema"]["schema"], schema);
}
