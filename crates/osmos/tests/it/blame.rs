//! `blame`, `trace` and `knew` on the command line.

use serde_json::{Value, json};

use crate::{scratch::*, scripted::*, server::Server};

fn chat() -> Vec<Value> {
    let said = [
        ("Lead", "How many moons has Mars?"),
        ("Scout (-> Lead)", "On it"),
        ("Solver", "I assume it has 14."),
        ("Checker", "Final answer: 14"),
    ];
    said.iter().map(|(name, content)| json!({"role": "user", "name": name, "content": content})).collect()
}

#[test]
fn a_transcript_reads_alike_in_each_shape_and_what_is_none_is_refused() {
    let (scratch, chat) = (Scratch::new(), chat());
    let lines: String = chat.iter().map(|message| format!("{message}\r\n")).collect();
    for text in [json!(chat).to_string(), json!({"history": chat}).to_string(), format!("\u{feff}{lines}")] {
        scratch.write("chat.json", &text);
        let blame = scratch.run(&["blame", "chat.json", "--json"]).exits(0).json();
        assert_eq!(
            [&blame["agent"], &blame["step"], &blame["kind"]],
            [&json!("Solver"), &json!(2), &json!("misalignment")]
        );
    }
    for (text, cause) in [("[]", "no agent has acted"), ("[{}]", "message 0"), ("Solver: 14", "not JSON")] {
        scratch.write("chat.json", text);
        scratch.run(&["blame", "chat.json"]).exits(1).says(cause);
    }
}

#[test]
fn a_scripted_models_choice_comes_first_and_a_bad_one_changes_nothing() {
    let answer = |step: u32| {
        says(format!(
            "```json\n{}\n```",
            json!({"step": step, "kind": "verification", "reason": "It never checked"})
        ))
    };
    let model = Scripted::new("", [answer(3), answer(9)]);
    model.scratch.write("chat.json", &json!(chat()).to_string());
    let blame = || {
        model
            .scratch
            .start(
                model
                    .scratch
                    .osmos(&["blame", "chat.json", "--json", "--model", "openai/x"])
                    .env("OPENAI_BASE_URL", &model.url),
            )
            .wait()
    };
    assert_eq!(blame().json()["agent"], "Checker");
    assert_eq!(blame().says("a step that there is not").json()["agent"], "Solver");
}

#[test]
fn with_no_failure_the_result_of_the_goal_is_taken_to_be_wrong() {
    let model = Scripted::new("", [says("14")]);
    model.run(&[]).exits(0);
    let blame = model.scratch.run(&["blame", "--json", "--admin"]).says("takes the goal's result").json();
    assert_eq!(blame["agent"], "ana");

    Server::of(&["ana"]).run("admin", &["blame"]).exits(1).says("no goal has a result");
}

#[test]
fn an_agent_traces_only_what_it_may_read_and_only_the_admin_learns_what_others_knew() {
    let server = Server::of(&["ana", "bo", "cy"]);
    let private = server.run("ana", &["post", "message", "between us", "--to", "bo"]).ok();
    server.run("bo", &["brief", "--consume"]).ok();
    let public = server.run("bo", &["post", "message", "for all", "--parent", &private]).ok();
    let has_it = |agent, args: &[&str]| server.run(agent, args).ok().contains("between us");
    assert_eq!(["admin", "cy"].map(|agent| has_it(agent, &["trace", &public])), [true, false]);
    assert_eq!(["bo", "cy"].map(|agent| has_it("admin", &["knew", agent, "--at", &public])), [true, false]);
    server.run("cy", &["knew", "bo"]).exits(1).says("only the admin");
}
