//! A real model server. Its model is tiny: this proves the wire, the decoding and the counts, and not quality.

use crate::scratch::*;

#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn a_team_of_models_runs_against_a_real_ollama() {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let file = r#"
        run.lead = "lead"
        agents.lead = { prompt = "Finish your task with a short answer.", max_output_tokens = 300 }
        agents.poet = { prompt = "Finish your task with one short sentence.", max_output_tokens = 300 }
        allow = [{ who = "*", post = ["task.take", "task.done"], read = "*" }]"#;
    let scratch = Scratch::with(&[("team.toml", file)]);
    let run = scratch.start(
        scratch.osmos(&["run", ".", "Name one colour.", "--watch", "--json"]).env("OLLAMA_HOST", host),
    );
    // One after the other, so that the prompts are the same in every run.
    until("the lead has finished", || run.stderr().contains("task.done from lead"));
    scratch.run(&["post", "delegate", "Say hello.", "--to", "poet", "--admin"]).ok();
    until("the poet has finished", || run.stderr().contains("task.done from poet"));
    run.signal(rustix::process::Signal::INT);

    let ran = run.wait().says("Model: ollama/");
    for agent in ["lead", "poet"] {
        let spend = &ran.json()["agents"][agent];
        assert!(
            spend["tokens"].as_u64() > spend["brief_tokens"].as_u64() && spend["estimated"] == false,
            "{ran:?}"
        );
    }
    let done = scratch.events("task.done");
    assert!(done.len() == 2 && done.iter().all(|event| event["body"]["result"].is_string()), "{ran:?}");
}

/// The model is too weak to finish, so this shows only that a real server takes the preset's schemas and tools.
#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn the_project_preset_gets_replies_that_fit_its_schema_from_a_real_ollama() {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let scratch = Scratch::with(&[("team.toml", "preset = 'project'\nagents.pm.max_output_tokens = 200")]);
    let mut run = scratch.osmos(&[
        "run",
        ".",
        "A command that prints the date",
        "--max-turns",
        "1",
        "--max-tokens",
        "6000",
        "--json",
    ]);
    let ran = scratch.start(run.env("OLLAMA_HOST", host)).wait();
    let spend = &ran.json()["agents"]["pm"];
    assert!(spend["tokens"].as_u64() > Some(500) && spend["estimated"] == false, "{ran:?}");
    assert!(!ran.stderr.contains("has no drafts in it") && !ran.stderr.contains("is broken"), "{ran:?}");
}

#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn an_experiment_runs_on_a_real_model_and_replays_without_it() {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let file = "families = ['pipeline']\nsizes = [2]\nrounds = 1\nseeds = 1\nsingle = false\narms.chat.preset = 'chat'\nworkers.max_output_tokens = 60";
    let (scratch, args) =
        (Scratch::with(&[("e.toml", file)]), ["lab", "run", "e.toml", "--model", "ollama/smollm2", "--json"]);
    let report = scratch.start(scratch.osmos(&args).env("OLLAMA_HOST", &host)).wait().exits(0).json();
    let calls = scratch.read("results/e/calls.jsonl");
    let counted = calls.trim().lines().map(|line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()[1]["input_tokens"].as_u64().unwrap()
    });
    assert_eq!(report["trials"][0]["read"], counted.sum::<u64>());
    assert_eq!(scratch.run(&[&args[..], &["--replay"]].concat()).exits(0).json(), report);
}
