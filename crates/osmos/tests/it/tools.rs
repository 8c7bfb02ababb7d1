//! A scripted model's tools. `tests/interop` has it call a real MCP server.

use serde_json::{Value, json};

use crate::{repo::assert_has, scripted::*};

fn calls(tool: &str, args: impl Into<Value>) -> Reply {
    says(json!({"calls": [{"tool": tool, "args": args.into()}]}).to_string())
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
        says(DONE),
    ];
    let server = Scripted::new(settings, script);
    server.scratch.write("data.csv", "1,2");
    server.run_with(&[("OPENAI_API_KEY", KEY), ("MY_TOKEN", "a-long-secret")], &["--in", "data.csv"]).ok();
    let results = [
        "written",
        "hello[0] [] [secret]",
        "leads through a link",
        "is not the name of",
        "no tool is called",
        r"a/b.txt (5 bytes)\\nin/data.csv (3 bytes)",
    ];
    results.iter().enumerate().for_each(|(index, result)| assert_has(&server.told(index + 1), result));
}

#[test]
fn a_tied_call_waits_until_the_model_has_seen_the_claims_and_one_that_is_cut_off_leaves_its_outcome_unknown()
{
    let settings = "tools = ['slow', 'restart']\n[[allow]]\nwho = 'ana'\npost = 'intent*'\n\
        [tools.slow]\ncommand = ['sleep', '600']\nabout = 'host/db-7'\ntimeout_s = 1\n\
        [tools.restart]\ncommand = ['sh', '-c', 'echo x >> ~/restarts']\nabout = 'host/db-7'";
    let twice = json!({"calls": [{"tool": "restart"}, {"tool": "restart"}]}).to_string();
    let server = Scripted::new(
        settings,
        [calls("slow", json!({})), says(twice), calls("restart", json!({})), says(DONE)],
    );
    server.run(&[]).ok();
    assert_has(&server.told(2), "outcome unknown");
    assert_eq!(
        (server.scratch.read("restarts"), server.scratch.events("intent.release").len()),
        ("x\n".into(), 1)
    );
}

#[test]
fn a_server_that_cannot_start_or_a_model_that_only_calls_ends_the_run_and_says_why() {
    let server = Scripted::new("tools = ['ops']\n[tools.ops]\nmcp = ['no-such-server']", []);
    server.run(&[]).exits(3).says("the MCP server ops can't be used: can't start \"no-such-server\"");
    let server = Scripted::new("tools = ['files']", (0..99).map(|_| calls("list_files", json!({}))));
    server.run(&[]).exits(5).says("tool calls in a turn");
}
