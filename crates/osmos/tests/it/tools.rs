//! A scripted model's tools. `tests/interop` has it call real MCP servers.

use serde_json::{Value, json};

use crate::{repo::assert_has, scripted::*};

const SQL: &str = "tools = ['sql']\n[[approve]]\nactions = ['drop table']\n[[allow]]\nwho = 'ana'\npost = 'intent*'\n\
    [tools.sql]\ncommand = ['sh', '-c', 'echo ran >>~/queries']";

fn bodies(server: &Scripted, r#type: &str) -> Vec<Value> {
    server.scratch.events(r#type).into_iter().map(|mut event| event["body"].take()).collect()
}

#[test]
fn files_stay_in_the_agents_folder_and_a_command_gets_no_argument_and_no_secret() {
    let settings = "tools = ['files', 'Probe']\n[tools.probe]\nsecrets = ['MY_TOKEN']\n\
        command = ['sh', '-c', 'ln -s ../../../../../team.toml link; cat a/b.txt; echo \"[$#] [$OPENAI_API_KEY$OSMOS_TOKEN] $MY_TOKEN\"']";
    let script = [
        calls("write_file", json!({"path": "a/b.txt", "text": "hello"})),
        calls("probe", json!({"words": "; touch ~/hacked"})),
        calls("read_file", json!({"path": "link"})),
        calls("write_file", json!({"path": "../escaped", "text": ""})),
        calls("rm", json!({})),
        calls("list_files", json!({})),
        answers("42"),
    ];
    let server = Scripted::new(settings, script);
    server.scratch.write("data.csv", "1,2");
    server.run_with(&[("OPENAI_API_KEY", KEY), ("MY_TOKEN", "a-long-secret")], &["--in", "data.csv"]).ok();
    let results = [
        "written",
        "hello[0] [] [secret]",
        "no file is called",
        "is not the name of",
        "no tool is called",
        "a/b.txt (5 bytes)\nin/data.csv (3 bytes)",
    ];
    results.iter().enumerate().for_each(|(index, result)| assert_has(&server.told(index + 1), result));
}

#[test]
fn a_call_is_in_the_log_before_and_after_with_its_secrets_blanked() {
    let settings = "tools = ['count']\n[tools.count]\ncommand = ['sh', '-c', 'seq 1 30000; exit 3']";
    let args = json!({"note": format!("the key is {KEY}"), "login": {"Password": "hunter2"}});
    let server = Scripted::new(settings, [calls("count", args), answers("42")]);
    server.run(&[]).exits(0);

    let blanked = json!({"note": "the key is [secret]", "login": {"Password": "[secret]"}});
    assert_eq!(bodies(&server, "agent.call"), [json!({"tool": "count", "args": blanked, "task": 4})]);
    let result = &bodies(&server, "agent.result")[0];
    assert!(result["outcome"] == "failed" && result["bytes"].as_u64() > Some(160_000));
    assert!(server.told(1).starts_with("It ended with exit status: 3.\n1\n2\n"));
}

#[test]
fn a_call_that_needs_approval_is_made_once_after_a_yes_and_never_after_a_no() {
    for (about, answer, queries) in
        [("", "--yes", "ran\n"), ("about = 'db/main'", "--yes", "ran\n"), ("", "--no", "")]
    {
        let script = [calls("sql", json!({"query": "DROP TABLE orders"})), answers("That is all.")];
        let server = Scripted::new(&format!("{SQL}\n{about}"), script);
        server.run(&[]).exits(3).says("no human has answered");
        assert_eq!(server.scratch.read("queries"), "");

        let asked = server.scratch.events("escalation")[0]["seq"].to_string();
        server.scratch.run(&["answer", &asked, answer, "--admin"]).ok();
        server.run(&[]).exits(0);
        assert_eq!((server.scratch.read("queries").as_str(), server.count()), (queries, 2));
        assert_has(&server.told(1), if answer == "--yes" { "exit status: 0" } else { "a human refused it" });
        assert!(!server.told(1).contains("Send it again"));
    }
}

#[test]
fn a_tied_call_waits_until_the_model_has_seen_the_claims_and_one_that_is_cut_off_leaves_its_outcome_unknown()
{
    let settings = "tools = ['slow', 'restart']\n[[allow]]\nwho = 'ana'\npost = 'intent*'\n\
        [tools.slow]\ncommand = ['sleep', '600']\nabout = 'host/db-7'\ntimeout_s = 1\n\
        [tools.restart]\ncommand = ['sh', '-c', 'echo x >> ~/restarts']\nabout = 'host/db-7'";
    let together = calls_all([("slow", json!({})), ("restart", json!({})), ("restart", json!({}))]);
    let server = Scripted::new(settings, [together, calls("restart", json!({})), answers("42")]);
    server.run(&[]).ok();
    let request = server.request(1);
    assert_has(&said(&request)[3], "outcome unknown");
    assert!(said(&request)[4..].iter().all(|result| result.starts_with("It was not called")));
    assert_eq!(
        (server.scratch.read("restarts"), server.scratch.events("intent.release").len()),
        ("x\n".into(), 1)
    );
}

#[test]
fn a_rule_for_every_call_asks_once_for_a_tied_one() {
    let settings = format!("{SQL}\nabout = 'db/main'\n[[approve]]\ntypes = ['agent*']");
    let server = Scripted::new(&settings, [calls("sql", json!({})), answers("That is all.")]);
    server.run(&[]).exits(3);
    let asked = server.scratch.events("escalation")[0]["seq"].to_string();
    server.scratch.run(&["answer", &asked, "--yes", "--admin"]).ok();
    server.run(&[]).exits(0);
    assert_eq!(server.scratch.read("queries"), "ran\n");
}

#[test]
fn a_call_for_a_request_stays_in_that_requests_room() {
    let team = "preset = 'open'\nrun.lead = 'ana'\nagents.ana.prompt = 'Ask.'\ntools.pay.command = ['true']\n\
        agents.bo = { prompt = 'Look.', tools = ['pay'] }";
    let server = Scripted::answering(team, |request| {
        match (said(request)[0].starts_with("Ask."), said(request).len()) {
            (true, 2) => calls("send", json!({"to": "bo", "ask": true, "text": "What is my pay?"})),
            (false, 2) => calls("pay", json!({})),
            _ => answers("42"),
        }
    });
    server.run(&[]).exits(0);
    assert_eq!(
        ["agent.call", "agent.result"].map(|it| server.scratch.events(it)[0]["room"].take()),
        ["ana+bo"; 2]
    );
}

#[test]
fn a_tool_that_is_polled_to_no_end_is_given_up() {
    let team =
        "preset = 'open'\nagents.ana = { prompt = 'Look.', tools = ['poll'] }\ntools.poll.command = ['true']";
    let server = Scripted::answering(team, |request| match request["tool_choice"].as_str() {
        Some("none") => answers("It never changed."),
        _ => calls("poll", json!({})),
    });
    server.run(&[]).exits(0);
    assert_eq!(server.scratch.events("agent.call").len(), 24);
}

#[test]
fn a_server_that_cannot_start_ends_the_run_and_says_why() {
    let server = Scripted::new("tools = ['ops']\n[tools.ops]\nmcp = ['no-such-server']", []);
    server.run(&[]).exits(3).says("the MCP server ops can't be used: can't start \"no-such-server\"");
    let server =
        Scripted::new("tools = ['ops']\n[tools.ops]\nmcp = ['sh', '-c', 'echo set DB_URL first >&2']", []);
    server.run(&[]).exits(3).says("it says: set DB_URL first");
}
