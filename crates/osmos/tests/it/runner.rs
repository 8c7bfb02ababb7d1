//! Teams of scripted commands.

use rustix::process::Signal;
use serde_json::json;

use crate::{
    scratch::*,
    scripted::{Reply, Scripted},
};

const TAKE: &str = r#"echo '{"type": "task.take"}'"#;
const DONE: &str = r#"echo '{"type": "task.done", "body": {"result": "finished"}}'"#;

/// The first agent leads. Each script starts with its brief in the file `NAME.brief`.
fn team(scripts: &[(&str, &str)]) -> Scratch {
    let (scratch, mut file) = (Scratch::new(), format!("name = 't'\nrun.lead = '{}'\n{OPEN}", scripts[0].0));
    for (name, script) in scripts {
        file += &format!("[agents.{name}]\ncommand = ['sh', '{name}.sh']\n");
        scratch.write(&format!("{name}.sh"), &format!("cat > {name}.brief; echo >> {name}.turns\n{script}"));
    }
    scratch.write("team.toml", &file);
    scratch
}

fn turns(scratch: &Scratch, agent: &str) -> usize {
    scratch.read(&format!("{agent}.turns")).len()
}

#[test]
fn a_goal_is_done_with_files_in_and_out_and_an_idle_agent_gets_no_turn() {
    let lead = r#"if grep -q task.done lead.brief; then osmos post task.done "$(grep -o '[0-9] lines' lead.brief)"
        else osmos post task.take; osmos post delegate 'count them' --to worker; fi"#;
    let worker = format!(
        r#"{TAKE}; echo "{{\"type\": \"task.done\", \"body\": {{\"result\": \"$(grep -c . "$OSMOS_WORK/in/data.txt") lines\"}}}}""#
    );
    let scratch = team(&[("lead", lead), ("worker", &worker), ("idle", "")]);
    scratch.write("data.txt", "a\nb\nc\n");
    let ran = scratch
        .run(&[
            "run",
            ".",
            "count $(touch hacked) the lines",
            "--in",
            "data.txt",
            "--out",
            "new/result.txt",
            "--json",
        ])
        .exits(0);

    assert!(ran.stderr.starts_with("Spend cap:") && !scratch.path("hacked").exists(), "{ran:?}");
    assert_eq!(
        (&ran.json()["status"], &ran.json()["result"], scratch.read("new/result.txt")),
        (&json!("done"), &json!("3 lines"), "3 lines\n".into())
    );
    assert_eq!((turns(&scratch, "lead"), turns(&scratch, "worker"), turns(&scratch, "idle")), (2, 1, 0));
    assert!(ran.json()["agents"]["worker"]["brief_tokens"].as_u64().unwrap() > 20);
}

#[test]
fn a_stuck_run_says_why_and_resumes_once_it_is_mended() {
    let scratch = team(&[("ana", "")]);
    scratch.run(&["run", ".", "sweep"]).exits(3).says("Stuck: ana has not taken #");
    scratch.write("ana.sh", &format!("{TAKE}; {DONE}"));
    assert_eq!(scratch.run(&["run", "."]).says("resumed").ok(), "finished");
    scratch.run(&["run", "."]).exits(1).says("there is no goal");
}

#[test]
fn a_run_resumes_only_on_the_same_inputs() {
    let scratch = team(&[("ana", "")]);
    let run = || scratch.run(&["run", ".", "sum up", "--in", "order.txt"]).exits(3);
    scratch.write("order.txt", "the first customer's");
    run().says("Space: t-1");
    run().says("resumed");
    scratch.write("order.txt", "the second customer's");
    run().says("Space: t-2");
}

#[test]
fn silence_from_a_human_ends_the_run_as_stuck_and_the_answer_resumes_it() {
    let asks =
        r#"echo '{"type": "intent", "about": ["db"], "needs_human": true, "body": {"action": "drop"}}'"#;
    let scratch = team(&[(
        "ana",
        &format!("if grep -q '\"approve\":true' ana.brief; then {DONE}; else {TAKE}; {asks}; fi"),
    )]);
    scratch.write("team.toml", &format!("{}[agents.oncall]\nhuman = true", scratch.read("team.toml")));
    scratch.run(&["run", ".", "tidy"]).exits(3).says("no human has answered");
    scratch.run(&["answer", &scratch.events("intent")[0]["seq"].to_string(), "--yes", "--admin"]).ok();
    scratch.run(&["run", "."]).exits(0);
}

#[test]
fn a_cap_cuts_a_run_off_and_that_is_what_is_recorded() {
    let ping = |to| format!("osmos post message \"turn $$\" --to {to}");
    let scratch = team(&[("ana", &ping("bo")), ("bo", &ping("ana"))]);
    for _ in 0..2 {
        let summary = scratch.run(&["run", ".", "talk", "--max-turns", "6", "--json"]).exits(4).json();
        assert_eq!(
            (&summary["status"], turns(&scratch, "ana") + turns(&scratch, "bo")),
            (&json!("cut_off"), 6)
        );
    }
    let report = scratch.run(&["report", "--json", "--admin"]).json();
    assert!(
        report["done"] == json!([]) && report["unfinished"].to_string().contains("was cut off"),
        "{report}"
    );
}

#[test]
fn when_an_agent_ends_its_children_end_too() {
    let scratch = team(&[("ana", &format!("sleep 600 & echo $! > child; {TAKE}; {DONE}"))]);
    scratch.run(&["run", ".", "sweep"]).exits(0);
    until("the child has ended", || has_ended(&scratch.read("child")));

    scratch.write("ana.sh", "sleep 600 & echo $! > child; wait");
    scratch.run(&["run", ".", "sweep", "--max-s", "3"]).exits(4).says("the cap of 3 s");
    until("the child has ended", || has_ended(&scratch.read("child")));
}

#[test]
fn a_long_turn_keeps_its_lease_at_no_cost_in_turns() {
    let lead = format!(
        "if grep -q task.done lead.brief; then {DONE}; else osmos post task.take; osmos post delegate build lease_s=2 --to worker; fi"
    );
    let scratch = team(&[("lead", &lead), ("worker", &format!("osmos post task.take; sleep 5; {DONE}"))]);
    scratch.run(&["run", ".", "build"]).exits(0);
    assert_eq!((turns(&scratch, "worker"), scratch.events("task.reopened").len()), (1, 0));
}

#[test]
fn a_crashed_turn_commits_nothing_and_its_brief_comes_again() {
    let scratch = team(&[("ana", &format!("{TAKE}; {DONE}; [ $(wc -l < ana.turns) = 3 ]"))]);
    scratch.run(&["run", ".", "sweep"]).exits(0).says("ended with exit status: 1");
    assert_eq!((turns(&scratch, "ana"), scratch.events("task.take").len()), (3, 1));

    scratch.write("ana.sh", "exit 9");
    scratch.run(&["run", ".", "sweep"]).exits(3).says("exit status: 9, 3 times in a row");
}

#[test]
fn a_crash_on_a_task_that_is_unsafe_to_repeat_is_not_repeated() {
    let lead = "grep -q '(lease' lead.brief || { osmos post task.take; osmos post delegate pay repeatable=false --to worker; }";
    let scratch = team(&[("lead", lead), ("worker", "osmos post task.take || exit 0; echo >> paid; exit 1")]);
    scratch.run(&["run", ".", "pay"]).exits(3).says("outcome unknown");
    assert_eq!(scratch.read("paid").len(), 1);
}

#[test]
fn a_command_sees_its_refusal_before_its_next_attempt() {
    let wrong = r#"echo '{"type": "message", "to": ["nobody"], "body": {"text": "hi"}}'"#;
    let scratch =
        team(&[("ana", &format!("{TAKE}; grep -q '^Refused (unknown_agent)' ana.brief || {wrong}; {DONE}"))]);
    scratch.run(&["run", ".", "sweep"]).exits(0);
    assert_eq!(turns(&scratch, "ana"), 2);
}

#[test]
fn an_interrupted_run_resumes_and_what_it_left_running_is_fenced() {
    for signal in [Signal::INT, Signal::KILL] {
        let first = "osmos post task.take; echo $OSMOS_TOKEN > old; until [ -e go ]; do sleep 0.05; done";
        let scratch = team(&[("ana", first)]);
        let run = scratch.start(&mut scratch.osmos(&["run", ".", "sweep"]));
        until("the task is taken", || !scratch.read("old").is_empty());
        run.signal(signal);
        assert_eq!(run.wait().code, (signal == Signal::INT).then_some(130));

        scratch.write("go", "");
        scratch.write("ana.sh", &format!("OSMOS_TOKEN=$(cat old) osmos post task.done late; {DONE}"));
        assert_eq!(scratch.run(&["run", ".", "sweep"]).says("not valid here").ok(), "finished");
        assert_eq!(scratch.events("delegate").len(), 1);
    }
}

#[test]
fn late_events_from_a_stopped_run_are_no_work_in_the_next() {
    let scratch = team(&[("ana", "echo $OSMOS_TOKEN > old")]);
    scratch.run(&["run", ".", "first"]).exits(3);
    scratch.write(
        "ana.sh",
        &format!("osmos post task.take; OSMOS_TOKEN=$(cat old) osmos post task.done late; {DONE}"),
    );
    assert_eq!(scratch.run(&["run", ".", "second"]).says("not valid here").ok(), "finished");
}

#[test]
fn a_child_gets_its_own_token_and_secrets_and_no_others() {
    let scratch = team(&[(
        "ana",
        &format!(
            "env > seen; {TAKE}; echo \"{{\\\"type\\\": \\\"task.done\\\", \\\"body\\\": {{\\\"result\\\": \\\"$ANAS_KEY\\\"}}}}\""
        ),
    )]);
    scratch.write(
        "team.toml",
        &format!("{}secrets = ['ANAS_KEY']\n[agents.bo]\nsecrets = ['BOS']", scratch.read("team.toml")),
    );
    let variables = [
        ("ANAS_KEY", "for-ana-alone"),
        ("BOS", "hidden"),
        ("OPENAI_API_KEY", "hidden"),
        ("OSMOS_ADMIN_TOKEN", "hidden-from-every-agent"),
        ("DATABASE_URL", "postgres://app:hidden-word@db/orders"),
        ("DB_PASS", "hidden"),
        ("GITHUB_PAT", "hidden"),
        ("LANG", "C"),
    ];
    assert_eq!(scratch.start(scratch.osmos(&["run", ".", "sweep"]).envs(variables)).wait().ok(), "[secret]");
    let seen = scratch.read("seen");
    assert!(seen.contains("for-ana-alone") && seen.contains("LANG=C") && !seen.contains("hidden"), "{seen}");
}

#[test]
fn commands_mean_the_space_that_a_run_has_gone_back_to_until_a_newer_one_is_made() {
    let scratch = team(&[("ana", &format!("{TAKE}; {DONE}"))]);
    scratch.write("other.toml", &scratch.read("team.toml").replace("name = 't'", "name = 'other'"));
    ["team.toml", "other.toml"].iter().for_each(|file| _ = scratch.run(&["run", file, "sweep"]).ok());
    let space = || scratch.run(&["status", "--admin", "--json"]).json()["space"].clone();
    assert_eq!(space(), "other-1");

    let run = scratch.start(&mut scratch.osmos(&["run", ".", "--watch"]));
    until("it watches", || run.stderr().contains("Space:"));
    assert_eq!(space(), "t-1");
    run.signal(Signal::INT);
    run.wait().exits(130);
    scratch.run(&["export", "log.jsonl"]).ok();
    assert!(scratch.read("log.jsonl").lines().next().unwrap().contains(r#""t-1""#));
    scratch.run(&["run", "other.toml", "mop"]).ok();
    assert_eq!(space(), "other-2");
}

#[test]
fn with_watch_an_idle_team_stays_at_no_cost() {
    let scratch = team(&[("ana", &format!("{TAKE}; {DONE}"))]);
    let run = scratch.start(&mut scratch.osmos(&["run", ".", "--watch"]));
    until("it has seated its agent", || {
        run.stderr().contains("Space:") && !scratch.events("token.issued").is_empty()
    });
    let idle = scratch.log();
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!((scratch.log(), turns(&scratch, "ana")), (idle, 0));

    scratch.run(&["post", "task", "sweep", "--admin"]).ok();
    until("the task is done", || run.stderr().contains("task.done from ana"));
    run.signal(Signal::INT);
    run.wait().exits(130);
}

#[test]
fn a_turn_that_a_kill_broke_off_is_ended_and_its_task_is_taken_again() {
    let script = "cat >/dev/null\nosmos post task.take || exit 0\n\
        test -e orphan || { echo $$ >orphan; kill -9 $PPID; sleep 600; }\nosmos post task.done result=found";
    let team = "preset = 'open'\nagents.c.command = ['sh', 'x.sh']";
    let scratch = Scratch::with(&[("team.toml", team), ("x.sh", script)]);
    assert_eq!(scratch.run(&["run", ".", "Find it"]).code, None);
    assert_eq!(scratch.run(&["run", ".", "Find it"]).ok(), "found");
    assert!(has_ended(&scratch.read("orphan")));
}

#[test]
fn a_remote_agent_is_found_by_a_card_at_the_older_path() {
    let answer = json!({"kind": "message", "messageId": "m", "role": "agent", "parts": [{"kind": "text", "text": "42"}]});
    let script = [
        Reply::Status(404, ""),
        Reply::Json(json!({"name": "far", "protocolVersion": "0.2.5", "url": "/"})),
        Reply::Json(json!({"jsonrpc": "2.0", "id": 1, "result": answer})),
    ];
    let server = Scripted::new("", script);
    server.scratch.write("team.toml", &format!("preset = 'open'\nagents.far.a2a = '{}'", server.url));
    assert_eq!(server.run(&[]).exits(0).json()["result"], "42");
    assert_eq!(server.calls.lock().unwrap()[1].path, "/.well-known/agent.json");
}
