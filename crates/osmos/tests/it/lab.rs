//! `osmos lab`, with scripted agents, real programs and a scripted model server.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::{scratch::*, scripted::*};

const SMALL: &str = "sizes = [3]\nrounds = 3\nseeds = 2\nworkers.message_tokens = 120";

fn row<'a>(report: &'a Value, family: &str, arm: &str) -> &'a Value {
    report["rows"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["family"] == family && row["arm"] == arm)
        .unwrap()
}

fn run(scratch: &Scratch, args: &[&str]) -> Ran {
    scratch.run(&[&["lab", "run", "e.toml", "--json"], args].concat())
}

#[test]
fn one_script_solves_a_task_under_each_protocol_that_carries_its_facts_and_under_no_other() {
    let presets = ["chat", "orchestrator", "star", "chain", "blackboard", "document", "typed"];
    let arms: String = presets
        .iter()
        .map(|name| format!("arms.{name} = {{ preset = '{name}', ablate = {} }}\n", *name == "typed"))
        .collect();
    let starved = "arms.starved.team = { preset = 'chat', budget = 100 }";
    let scratch = Scratch::with(&[(
        "e.toml",
        &format!("{SMALL}\nfamilies = ['spec', 'pipeline']\nreference = 'Chat'\n{arms}{starved}"),
    )]);
    let report = run(&scratch, &[]).exits(0).json();
    for arm in presets.into_iter().chain(["a single agent", "typed, no types", "starved"]) {
        let success = ["spec", "pipeline"].map(|family| row(&report, family, arm)["success"]["mean"] == 1.0);
        assert_eq!(success, [!["chain", "starved"].contains(&arm), arm != "starved"], "{arm}");
    }
    assert!(row(&report, "pipeline", "typed")["against_reference"]["read"]["bounds"][1].as_f64() < Some(1.0));
    let page = scratch.read("results/e/report.html");
    assert!(page.contains("not intelligence") && page.contains("<svg") && !page.contains("http://"));
    assert_eq!(run(&scratch, &[]).says("48 done").json(), report);

    let opened = scratch.run(&["lab", "show", "e.toml", "2", "--json"]).exits(0).json();
    let listed = &report["trials"][1];
    assert_eq!([&opened["arm"], &opened["score"]], [&listed["arm"], &listed["score"]]);
    let opened = &opened["record"];
    assert_eq!(opened["outcome"]["read"], listed["read"]);
    assert_eq!(opened["turns"].as_array().unwrap().len(), listed["calls"]);
    assert!(opened["events"].as_array().unwrap().iter().any(|event| event["from"] == "worker-2"));
}

#[test]
fn a_users_tasks_scorer_agents_and_outside_program_never_meet_the_answer() {
    let spy = "cat >> \"$LOG\"; env >> \"$LOG\"; ls >> \"$LOG\"; touch left-over";
    let file = "tasks = 'tasks.jsonl'\nscorer = ['sh', 'score.sh']\nsizes = [2]\nrounds = 2\nseeds = 1\nsingle = false\n\
        workers.command = ['sh', 'agent.sh']\narms.team.preset = 'chat'\narms.other.command = ['sh', 'other.sh']";
    let scratch = Scratch::with(&[
        ("e.toml", file),
        (
            "tasks.jsonl",
            "\u{feff}{\"goal\": \"Join them\", \"parts\": [\"left\", \"right\"], \"answer\": \"xyzzy\"}\r\n",
        ),
        (
            "agent.sh",
            &format!("{spy}\necho '{{\"type\": \"task.done\", \"body\": {{\"result\": \"good\"}}}}'"),
        ),
        (
            "other.sh",
            &format!(
                "[ -e left-over ] && exit 1; {spy}\necho '{{\"answer\": \"poor\", \"usage\": {{\"input_tokens\": 70, \"output_tokens\": 5}}}}'"
            ),
        ),
        ("score.sh", "grep -q '\"good\".*xyzzy' && echo 1 || echo 0.25"),
    ]);
    let report = scratch
        .start(
            scratch
                .osmos(&["lab", "run", "e.toml", "--json"])
                .env("LOG", scratch.path("log"))
                .env("OPENAI_API_KEY", "xyzzy"),
        )
        .wait()
        .exits(0)
        .json();
    let (team, other) = (row(&report, "own", "team"), row(&report, "own", "other"));
    assert_eq!([&team["score"], &other["score"], &other["read"]], [1.0, 0.25, 70.0]);
    assert!(scratch.read("log").contains("You know: right") && !scratch.read("log").contains("xyzzy"));
}

#[test]
fn a_providers_error_is_no_wrong_answer_and_recorded_calls_resume_and_replay() {
    let count = AtomicUsize::new(0);
    let server = Scripted::answering("", move |_| {
        if count.fetch_add(1, Relaxed) == 3 { Reply::Status(401, "no") } else { says(DONE) }
    });
    let file = |cap: u32| {
        format!(
            "tasks = 't'\nsizes = [2]\nrounds = 1\nseeds = 2\nsingle = false\nmax_tokens = {cap}\narms.chat.preset = 'chat'\nworkers = {{ model = 'm', base_url = '{}' }}",
            server.url
        )
    };
    let scratch = Scratch::with(&[("e.toml", &file(1_000)), ("t", r#"{"goal": "6 times 7", "answer": 42}"#)]);
    run(&scratch, &[]).exits(1).says("nothing was run");
    assert_eq!(server.count(), 0);

    scratch.write("e.toml", &file(10_000));
    let first = run(&scratch, &[]).exits(1).says("401").json();
    assert_eq!(
        json!([first["errors"], first["rows"][0]["trials"], first["rows"][0]["success"]["mean"]]),
        json!([1, 1, 1.0])
    );
    let whole = run(&scratch, &[]).exits(0).json();
    assert_eq!((server.count(), &whole["rows"][0]["read"]), (5, &json!(1_200.0)));
    assert_eq!((run(&scratch, &["--replay"]).exits(0).json(), server.count()), (whole, 5));
    run(&scratch, &["--replay", "--model", "another"]).exits(1).says("not recorded");
}

#[test]
fn a_search_reports_on_tasks_kept_out_and_writes_a_team_that_is_valid() {
    let server = Scripted::answering("", |_| {
        says(r#"Try {"posts": "claim", "hears": "held", "keeps": "conclusion", "budget": 170}"#)
    });
    let scratch =
        Scratch::with(&[("e.toml", &format!("{SMALL}\nfamilies = ['pipeline']\narms.chat.preset = 'chat'"))]);
    let mut command =
        scratch.osmos(&["lab", "evolve", "e.toml", "--candidates", "8", "--proposer", "openai/m", "--json"]);
    let found = scratch.start(command.env("OPENAI_BASE_URL", &server.url)).wait().exits(0).json();
    assert_eq!(
        json!([found["proposed"], found["evolved"]["kept_out"]["success"], found["by_hand"]["name"]]),
        json!([1, 1.0, "chat"])
    );
    assert!(
        found["evolved"]["tokens"]["mean"].as_f64() < Some(1.0) && found["random"]["design"].is_object(),
        "{found}"
    );

    let model = Scripted::answering(&scratch.read("results/e/evolved.toml"), |_| says("42"));
    assert_eq!(model.run(&[]).exits(0).json()["result"], "42");
}

#[test]
fn a_slip_in_an_experiment_is_named() {
    for (file, cause) in [
        ("seed = 3", "did you mean \"seeds\""),
        ("arms.a.preset = 'chatt'", "the arm a"),
        ("sizes = [100000]\narms.a.preset = 'chat'", "`sizes`"),
        ("tasks = 't'\nrounds = 2\narms.a.preset = 'chat'", "scripted agents"),
        ("arms.a.preset = 'debate'", "it has phases, which a trial in rounds would leave out"),
        ("arms.a = { preset = 'chat', model = 'openai/x' }", "a model or settings of its own"),
        ("seeds = 99999\narms.a.preset = 'chat'", "too many trials"),
    ] {
        run(&Scratch::with(&[("e.toml", file)]), &[]).exits(1).says(cause);
    }
    let scratch = Scratch::new();
    for file in scratch.run(&["init", "--example", "lab", "--json"]).json()["files"].as_array().unwrap() {
        scratch.run(&["lab", "run", file.as_str().unwrap(), "--estimate"]).ok();
    }
}
