//! The `project` preset from a goal to tested code. Its agents are scripts, or a scripted model.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{docs::page, repo::assert_has, scratch::*, scripted::*};

const RUN: [&str; 5] = ["run", "project", "--out", "program", "--json"];

/// Kills the run in each agent's first turn of each phase, when it has taken a task and not yet reported.
const KILLER: &str = r#"phase=$(sed -n 's/.*(in the phase \([a-z]*\)).*/\1/p')
    drafts=$(python3 agent.py)
    test -n "$drafts" && mkdir ~/"killed-$phase-$OSMOS_AGENT" && kill -9 $PPID
    printf '%s\n' "$drafts""#;

fn example() -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&["init", "--example", "project"]).ok();
    scratch
}

/// Each task was made once and ended once, QA's tests were run, and the program in `--out` passes them.
fn assert_finished(scratch: &Scratch, also: &[&str]) {
    let log = scratch.log();
    let of = |r#type: &'static str| {
        log.iter().filter(move |event| event["type"] == r#type).map(|event| &event["body"])
    };
    let mut made = BTreeMap::new();
    of("task").skip(1).for_each(|task| *made.entry(task["title"].as_str().unwrap()).or_insert(0) += 1);
    let once = [
        "Write the charter",
        "Write the requirements",
        "Plan the files",
        "Write roman.py",
        "Write cli.py",
        "Repair roman.py",
        "Test the program",
        "Review charter.md",
        "Review requirements.md",
        "Review plan.json",
        "Review cli.py",
        "Review test_program.py",
    ];
    assert_eq!(
        made,
        once.iter().chain(also).map(|title| (*title, 1)).chain([("Review roman.py", 2)]).collect()
    );
    let ended = ["task.closed", "artifact.approved", "artifact.rejected"].into_iter().flat_map(of);
    assert_eq!(
        ended.filter(|end| end["outcome"].is_null() || end["outcome"] == "done").count(),
        of("task").count()
    );

    assert_has(&of("artifact.submitted").next_back().unwrap()["checked"], "Ran 3 tests");
    let mut tests = scratch.program("python3");
    scratch
        .start(tests.args(["-m", "unittest"]).current_dir(scratch.path("program")))
        .wait()
        .exits(0)
        .says("Ran 3 tests");
    scratch.run(&["verify"]).ok();
}

#[test]
fn it_runs_to_its_end_through_a_rejection_and_a_kill_in_every_phase() {
    let scratch = example();
    scratch.write("project/killer.sh", KILLER);
    scratch.write(
        "project/team.toml",
        &scratch.read("project/team.toml").replace(r#""python3", "agent.py""#, r#""sh", "killer.sh""#),
    );
    let last = std::iter::repeat_with(|| scratch.run(&RUN)).take(20).find(|ran| ran.code.is_some());
    last.unwrap().exits(0).says("resumed");
    for phase in
        ["charter-pm", "requirements-pm", "plan-coordinator", "engineering-qa", "qa-qa", "qa-coordinator"]
    {
        assert!(scratch.path(&format!("killed-{phase}")).exists(), "{phase}");
    }
    assert_finished(&scratch, &[]);
    let report = scratch.run(&["report", "--admin"]).ok();
    assert_has(&report, "qa rejected roman.py: AssertionError");
    assert_has(&report, "## Not done\n\nNothing.");
}

#[test]
fn a_designer_is_added_by_an_edit_to_the_team_file_alone() {
    let (scratch, readme) = (example(), page("examples/project/README.md"));
    let added = readme.split("```toml").nth(1).unwrap().split("```").next().unwrap();
    scratch.write("project/team.toml", &(scratch.read("project/team.toml") + added));
    assert_eq!(scratch.run(&["check", "project", "--json"]).json()["warnings"], json!([]));
    scratch.run(&RUN).ok();
    assert_finished(&scratch, &["Design the output", "Review design.md"]);
    assert_eq!(scratch.read("program/design.md"), "# Design the output\n");
}

/// Plays every persona from what the runner shows it. Its first tests fail, so that the check refuses them.
fn play(request: &Value) -> Reply {
    let said = said(request);
    let (task, last) = (said[1].rsplit("Your task (").next().unwrap(), said[said.len() - 1]);
    let asked = task.split_once("Write the file \"").and_then(|(_, rest)| rest.split('"').next());
    let verdict =
        |approve: bool, reason: &str| answers(&json!({"reason": reason, "approve": approve}).to_string());
    match asked {
        Some(_) if last.contains("It is written") => answers("It is ready."),
        Some("test_program.py") if said.len() == 2 => answers("```python\n# no tests\n```"),
        Some(name) => {
            let text = page(&format!("examples/project/work/{name}"));
            let text =
                if task.contains("Repair roman.py") { text } else { text.replace("(9, \"IX\"), ", "") };
            calls("write_file", json!({"path": name, "text": text}))
        }
        None if !task.contains("Review roman.py") => verdict(true, "It is right."),
        None if said.len() == 2 => calls("read_file", json!({"path": "roman.py"})),
        None => {
            verdict(last.contains("IX"), if last.contains("IX") { "It is right." } else { "9 is missing" })
        }
    }
}

#[test]
fn it_runs_on_models_which_write_read_and_test_through_their_tools() {
    let server = Scripted::answering("preset = 'project'", play);
    server
        .run(&["--out", "program"])
        .exits(0)
        .says("failed the check of test_program.py")
        .says("with no sandbox");
    assert_finished(&server.scratch, &[]);
    let calls = server.calls.lock().unwrap();
    let briefs: Vec<_> =
        calls.iter().map(|call| call.body["messages"][1]["content"].as_str().unwrap()).collect();
    let repair = briefs
        .iter()
        .find(|brief| brief.contains(r#"file "roman.py" with"#) && brief.contains("Repair"))
        .unwrap();
    ["9 is missing", "1994 gives MCMXCIV", "Both raise ValueError"]
        .iter()
        .for_each(|part| assert_has(repair, part));
}

#[test]
fn what_an_agent_from_outside_hands_in_is_checked_too() {
    let team = "preset = 'open'\nagents.qa = {}\nagents.idle.command = ['true']\n\
                [[review]]\ncheck = ['sh', '-c', 'grep -q fine notes.md || { echo it is not fine; exit 1; }']";
    let scratch = Scratch::with(&[("team.toml", team), ("notes.md", "broken")]);
    let run = scratch.start(&mut scratch.osmos(&["run", "team.toml", "--watch"]));
    until("the team is up", || run.stderr().contains("Space:"));
    let token = scratch.run(&["token", "qa", "--admin"]).ok();
    let submit =
        || scratch.start(scratch.osmos(&["submit", "notes.md"]).env("OSMOS_TOKEN", &token)).wait().ok();

    let broken = submit();
    until("it is rejected", || !scratch.events("artifact.rejected").is_empty());
    let verdict = &scratch.events("artifact.rejected")[0]["body"];
    assert_eq!(verdict["version"].to_string(), broken);
    assert_has(&verdict["reason"], "it is not fine");
}

#[test]
fn out_gets_the_approved_artifacts_of_every_room() {
    let team = "preset = 'open'\nrun.lead = 'ana'\nrooms.back.members = ['ana', 'bo']\nagents.bo = {}\n\
                agents.ana.command = ['sh', 'ana.sh']";
    let ana = r#"osmos post task.take >/dev/null || exit 0
        echo private >plan.md
        version=$(osmos submit plan.md --room back)
        (unset OSMOS_TOKEN; cd; osmos post artifact.approved version=$version --admin) >/dev/null
        osmos post task.done 42 >/dev/null"#;
    let scratch = Scratch::with(&[("team.toml", team), ("ana.sh", ana)]);
    scratch.run(&["run", "team.toml", "Plan", "--out", "out"]).exits(0);
    assert_eq!(
        (scratch.read("out/back/plan.md"), scratch.read("out/result.md")),
        ("private\n".into(), "42\n".into())
    );
}
