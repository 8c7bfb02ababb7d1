//! A real model server. Its model is tiny: this proves the wire, the decoding and the counts, and not quality.

use serde_json::{Value, json};

use crate::scratch::*;

#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn a_team_of_models_runs_against_a_real_ollama() {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let file = r#"
        run.lead = "lead"
        agents.lead = { prompt = "Give a short answer.", max_output_tokens = 300 }
        agents.poet = { prompt = "Answer in one short sentence.", max_output_tokens = 300 }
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

fn run_on_ollama(team: &str, args: &[&str]) -> (Scratch, Ran) {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let scratch =
        Scratch::with(&[("team.toml", team), ("notes.txt", &"The door code is 4711. ".repeat(2_000))]);
    let mut run = scratch.osmos(&[&["run", ".", "What is the door code?", "--json"], args].concat());
    let ran = scratch.start(run.env("OLLAMA_HOST", host)).wait();
    (scratch, ran)
}

fn exchanges(scratch: &Scratch) -> Vec<Value> {
    scratch.run(&["transcript", "--json", "--admin"]).exits(0).json().as_array().unwrap().clone()
}

/// The model is too weak to choose well, so this shows only that a real server holds it to each choice's schema.
#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn a_model_with_no_tool_calling_chooses_in_json_and_every_prompt_fits_its_context() {
    let team = "preset = 'research'\nagents.planner = { small = false, context_tokens = 2048, max_output_tokens = 150 }";
    let (scratch, ran) =
        run_on_ollama(team, &["--in", "notes.txt", "--model", "ollama/smollm2", "--max-tokens", "6000"]);
    let exchanges = exchanges(&scratch);
    let choice = exchanges[0]["reply"]["message"]["content"].as_str().unwrap();
    let choice = serde_json::from_str::<Value>(choice).unwrap()["next"].take();
    assert!(
        exchanges[0]["request"]["format"]["properties"]["next"]["enum"].as_array().unwrap().contains(&choice)
    );
    let mut tokens = 0;
    for exchange in &exchanges {
        let (request, reply) = (&exchange["request"], &exchange["reply"]);
        assert_eq!((&request["options"]["num_ctx"], &request["truncate"]), (&json!(2048), &json!(false)));
        tokens += reply["prompt_eval_count"].as_u64().unwrap() + reply["eval_count"].as_u64().unwrap();
    }
    assert_eq!(ran.json()["tokens"], tokens, "{ran:?}");
}

#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn a_real_server_takes_native_tools_and_streams_its_reply() {
    let team = "preset = 'open'\ntools.look.command = ['echo', '4711']\n\
        agents.ana = { prompt = 'Be brief.', tools = ['look'], native_tools = true, max_output_tokens = 100 }";
    let (scratch, ran) = run_on_ollama(team, &["--model", "ollama/smollm2-tools", "--max-tokens", "3000"]);
    let exchanges = exchanges(&scratch);
    assert_eq!(exchanges[0]["request"]["tools"][1]["function"]["name"], "look", "{ran:?}");
    assert!(exchanges.iter().all(|exchange| exchange["error"].is_null()), "{exchanges:?}");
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

#[test]
#[ignore = "needs the Ollama that .ci/with-ollama starts"]
fn a_real_embedding_model_finds_what_shares_no_word() {
    let host = std::env::var("OSMOS_TEST_OLLAMA").expect("run this under .ci/with-ollama");
    let mut server = crate::server::Server::of(&["ana"]);
    for text in ["No space left on device", "Lunch is here", "The tests pass", "Bo is on holiday"] {
        server.run("ana", &["post", "message", text]).ok();
    }
    server.run("ana", &["search", "full", "disk"]).says("Nothing matches");

    server.start(&format!("export OSMOS_EMBEDDINGS=http://{host}/v1 OSMOS_EMBEDDINGS_MODEL=all-minilm"));
    until("it is found", || server.run("ana", &["search", "full", "disk"]).ok().contains("No space left"));
    assert!(!server.run("ana", &["search", "full", "disk"]).ok().contains("Lunch"));
}
