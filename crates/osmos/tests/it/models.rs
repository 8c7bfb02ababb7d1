//! A model's server, scripted, for the faults that a real one won't produce on demand.
//! `tests/interop` has servers that enforce each provider's rules.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{repo::assert_has, scripted::*};

fn finishing(reason: &str, message: impl Into<Value>) -> Reply {
    Reply::Json(json!({"choices": [{"message": message.into(), "finish_reason": reason}]}))
}

#[test]
fn a_plain_answer_finishes_the_task_in_one_call() {
    let server = Scripted::new("", [says("42")]);
    let summary = server.run(&[]).exits(0).says("because OPENAI_API_KEY is set").json();
    assert_eq!(json!([summary["result"], summary["calls"], summary["tokens"]]), json!(["42", 1, 630]));

    let call = &server.calls.lock().unwrap()[0];
    assert_eq!(call.path, "/chat/completions");
    assert_eq!(call.headers["authorization"], format!("Bearer {KEY}"));
    assert!(said(&call.body)[1].ends_with(GOAL));
}

#[test]
fn a_price_turns_tokens_into_money_that_a_budget_counts() {
    let server =
        Scripted::new("price = { input = 1000, output = 1000 }\n[limits]\ntree_cost = 0.5", [says("42")]);
    let summary = server.run(&[]).exits(4).json();
    assert_eq!(
        (&summary["agents"]["ana"]["cost"], server.scratch.events("task.done").len()),
        (&json!(0.63), 0)
    );
}

#[test]
fn with_no_key_a_local_chat_model_is_found_or_the_error_says_what_to_do() {
    let names = ["big:cloud", "far", "nomic-embed-text", "e5", "tiny:latest"];
    let server = Scripted::answering("preset = 'research'", move |request| {
        let capability = if request["model"] == "e5" { "embedding" } else { "completion" };
        let listed = names
            .map(|name| json!({"name": name, "remote_host": if name == "far" { "elsewhere" } else { "" }}));
        Reply::Json(match (request["model"].is_string(), request["messages"].is_array()) {
            (false, _) => json!({"models": listed}),
            (true, false) => {
                json!({"capabilities": [capability, "tools"], "model_info": {"x.context_length": 8192}})
            }
            (true, true) => json!({"message": {"content": "42"}, "done": true}),
        })
    });
    server.run_with(&[], &[]).exits(0).says("Model: ollama/tiny:latest");
    let chat = server.request(server.count() - 1);
    assert_eq!(
        json!([chat["options"]["num_ctx"], chat["truncate"], chat["shift"]]),
        json!([8192, false, false])
    );

    let server = Scripted::new("", []);
    server.run_with(&[], &[]).exits(1).says("export ANTHROPIC_API_KEY or OPENAI_API_KEY, start Ollama");
}

#[test]
fn a_bad_reply_is_given_back_a_bounded_number_of_times_and_then_the_task_fails() {
    let cut = || finishing("length", json!({"content": "It is 4"}));
    let server = Scripted::new("", [says("<think>It is 42.</think>"), cut(), cut(), says("42")]);
    server.run(&[]).exits(5).says("nothing usable in 3 attempts");
    assert_has(&server.told(1), "no content");
    assert_has(&server.told(2), "cut off at 4096 tokens");
    assert_eq!((server.count(), server.scratch.events("task.done").len()), (3, 0));
}

#[test]
fn a_reply_that_ended_for_any_other_reason_is_no_answer() {
    for reason in ["abort", "MAX_TOKENS", "MALFORMED_FUNCTION_CALL", "tool_calls"] {
        let server = Scripted::new("", [finishing(reason, json!({"content": "First,"})), says("42")]);
        assert_eq!(server.run(&[]).exits(0).json()["result"], "42", "{reason}");
    }
}

#[test]
fn a_task_that_the_server_refuses_fails_and_settings_that_it_refuses_stop_the_agent() {
    Scripted::new("", [Reply::Status(400, "odd text"), says("OK")]).run(&[]).exits(5).says("odd text");
    let server = Scripted::answering("preset = 'research'", |_| Reply::Status(400, "no such effort"));
    server.run(&[]).exits(3).says("planner can't be run: its server says 400 Bad Request: no such effort");
}

#[test]
fn images_that_cost_little_are_not_taken_for_a_prompt_that_was_cut() {
    let server = Scripted::new("model = 'm'", [counted("42", 1_200)]).with("base_url = 'URL'");
    std::fs::create_dir(server.scratch.path("images")).unwrap();
    for name in ["a", "b", "c"] {
        std::fs::write(server.scratch.path(&format!("images/{name}.png")), b"\x89PNG").unwrap();
    }
    assert_eq!(server.run(&["--in", "images"]).exits(0).json()["calls"], 1);
}

#[test]
fn a_call_that_was_cut_off_is_not_made() {
    let call = json!({"id": "a", "function": {"name": "fail_task", "arguments": r#"{"reason": "it is"}"#}});
    let server = Scripted::new("", [finishing("length", json!({"tool_calls": [call]})), says("42")]);
    assert_eq!(server.run(&[]).exits(0).json()["result"], "42");
}

#[test]
fn reasoning_in_the_text_is_neither_the_result_nor_a_call() {
    let musing = r#"[THINK]<tool_call>{"name": "fail_task", "arguments": {}}</tool_call>[/THINK]42"#;
    assert_eq!(Scripted::new("", [says(musing)]).run(&[]).exits(0).json()["result"], "42");
}

#[test]
fn a_reply_that_stalls_pads_or_breaks_off_is_ended_and_a_slow_stream_is_not() {
    let chunk = |text: &str| json!({"choices": [{"delta": {"content": text}}]});
    let end = json!({"choices": [{"delta": {}, "finish_reason": "stop"}]});
    let pause = Duration::from_millis(700);
    let slow = || {
        Reply::Events(vec![chunk("1"), chunk("2"), chunk("3"), chunk("4"), chunk("5"), end.clone()], pause)
    };

    let server = Scripted::new("timeout_s = 3", [Reply::Stall, Reply::Flood, slow()]);
    let ran = server.run(&[]).exits(0).says("no reply came within 3 s").says("the reply is too long");
    assert_eq!(ran.json()["result"], "12345");

    let padded = Reply::Events(vec![chunk(" "); 1_000], pause);
    let broken = Reply::Events(vec![chunk("It is 4")], Duration::ZERO);
    let server = Scripted::new("timeout_s = 3", [padded, broken, says("42")]);
    assert_eq!(server.run(&[]).says("no reply came").says("broke off").json()["result"], "42");
}

#[test]
fn an_outage_pauses_for_as_long_as_it_asks_and_uses_up_no_attempt() {
    let outages = [429, 503, 529].map(|status| Reply::Status(status, "busy"));
    let server = Scripted::new("", outages.into_iter().chain([says("42")]));
    assert_eq!(server.run(&[]).exits(0).says("is paused for 2 s").json()["tokens"], 630);
    let calls = server.calls.lock().unwrap();
    assert!(calls.windows(2).all(|pair| (pair[1].at - pair[0].at).as_secs() >= 2));
}

#[test]
fn an_error_inside_a_200_counts_as_that_error() {
    let error = |code: u16, message: &str| Reply::Json(json!({"error": {"code": code, "message": message}}));
    let server = Scripted::new("", [error(429, "the provider is busy"), says("42")]);
    server
        .run(&[])
        .exits(0)
        .says("is paused for 1 s: its server says 429 Too Many Requests: the provider is busy");
    Scripted::new("", [error(401, "no such key")]).run(&[]).exits(3).says("no such key");
}

#[test]
fn a_refusal_or_a_filter_fails_that_task_in_the_servers_words_and_the_agent_goes_on() {
    let filtered = r#"{"error": {"code": "content_filter", "message": "The prompt was filtered."}}"#;
    for (bad, words) in [
        (finishing("stop", json!({"refusal": "I won't do that."})), "I won't do that."),
        (finishing("content_filter", json!({"content": "It is"})), "content_filter"),
        (Reply::Status(400, filtered), "The prompt was filtered."),
    ] {
        let part = |title| calls("delegate", json!({"to": "bo", "title": title}));
        let server = Scripted::new("", [part("one"), bad, part("two"), says("fine"), says("42")]).with(
            "[agents.bo]\nprompt = 'Work.'\n[run]\nlead = 'ana'\n[[allow]]\nwho = 'ana'\npost = 'delegate'",
        );
        server.run(&[]).exits(0);
        assert_has(&server.scratch.events("task.fail")[0]["body"]["reason"], words);
        assert_has(&server.told(4), "fine");
    }
}

#[test]
fn a_key_that_the_server_quotes_back_reaches_neither_the_screen_nor_the_log_nor_the_transcript() {
    let server = Scripted::new("", [Reply::Status(401, "sk-a-secret-key is wrong")]);
    let ran = server.run(&[]).exits(3).says("401 Unauthorized: [secret] is wrong");
    let transcript = server.scratch.run(&["transcript", "--admin"]).ok();
    assert_has(&transcript, "[secret] is wrong");
    assert!(!format!("{ran:?} {:?} {transcript}", server.scratch.log()).contains(KEY));
}

#[test]
fn with_a_base_url_the_id_and_the_query_are_kept_and_no_key_is_sent_unasked() {
    let server = Scripted::new("model = 'anthropic/claude-x'", [says("42")])
        .with("base_url = 'URL/api/v1/?version=1'");
    server.run(&[]).exits(0);
    let call = &server.calls.lock().unwrap()[0];
    assert_eq!(
        (&*call.path, &call.body["model"]),
        ("/api/v1/chat/completions?version=1", &json!("anthropic/claude-x"))
    );
    assert!(!call.headers.contains_key("authorization"));
}

#[test]
fn a_request_takes_the_shape_that_its_server_asks_for() {
    let server = Scripted::answering("preset = 'open'\n[agents.ana]\nmodel = 'm'", |request| match request {
        _ if request["messages"][0]["role"] == "system" => Reply::Status(400, "System role not supported"),
        _ if request["max_tokens"].is_number() => {
            Reply::Status(400, "send max_completion_tokens, not max_tokens")
        }
        _ if request["stream_options"].is_object() => Reply::Status(422, "stream_options: extra inputs"),
        _ if said(request).len() == 1 => calls("search", json!({"query": "seven"})),
        _ => says("42"),
    })
    .with("base_url = 'URL'");
    server.run(&[]).exits(0);
    assert_eq!(server.count(), 5, "what was learned is kept");
}

#[test]
fn a_server_with_no_tool_calling_is_asked_one_choice_at_a_time() {
    for refusal in [(400, "this model does not support tools"), (500, "tools param requires --jinja flag")] {
        let script = [
            Reply::Status(refusal.0, refusal.1),
            says(r#"{"next": "write_file"}"#),
            says("```json\n{\"path\": \"a.txt\", \"text\": \"hello\"}\n```"),
            says(r#"{"next": "answer"}"#),
            says("42"),
        ];
        let server = Scripted::new("tools = ['files']", script);
        assert_eq!(server.run(&[]).exits(0).says("chooses its tools in JSON").json()["result"], "42");
        let schema = |call| server.request(call)["response_format"]["json_schema"]["schema"].take();
        assert_eq!(schema(1)["properties"]["next"]["enum"][0], "answer");
        assert_eq!((&schema(2)["required"], schema(4)), (&json!(["path", "text"]), Value::Null));
        assert_has(&server.told(3), "It is written");
        assert!(server.request(4)["tools"].is_null());
    }
}

#[test]
fn a_schema_that_the_server_cannot_do_is_dropped() {
    for bad in [says(""), Reply::Status(500, "can't make a grammar"), Reply::Status(400, "unknown field")] {
        let server = Scripted::new("native_tools = false", [bad, says("answer"), says("42")]);
        assert_eq!(server.run(&[]).exits(0).json()["result"], "42");
        assert_eq!([0, 1].map(|call| server.request(call)["response_format"].is_object()), [true, false]);
    }
}

#[test]
fn missing_usage_is_estimated_and_the_cap_still_holds() {
    let server =
        Scripted::new("", (0..50).map(|number| calls("send", json!({"text": format!("step {number}")}))));
    let summary = server.run(&["--max-tokens", "3000"]).exits(4).says("its tokens are estimated").json();
    assert!((1_500..3_100).contains(&summary["tokens"].as_u64().unwrap()), "{summary}");
    assert_eq!(summary["agents"]["ana"]["estimated"], true);
}

#[test]
fn an_answer_to_a_prompt_that_did_not_fit_is_dropped_and_the_prompt_is_shortened() {
    let too_long = Reply::Status(400, "This model's maximum context length is 4096 tokens.");
    for bad in [counted("a guess", 512), too_long] {
        let server = Scripted::new("model = 'm'", [bad, answers("42")]).with("base_url = 'URL'");
        server.scratch.write("facts.txt", &"Filler. ".repeat(4_000));
        assert_eq!(
            server.run(&["--in", "facts.txt"]).exits(0).says("needs a shorter prompt").json()["result"],
            "42"
        );
        assert!(server.told(1).len() < server.told(0).len() / 4 && server.told(1).ends_with(GOAL));
    }
}

#[test]
fn a_context_that_the_tools_alone_would_fill_is_named() {
    let server = Scripted::new(
        &format!(
            "context_tokens = 1024\ntools = ['x']\n[tools.x]\ncommand = ['true']\ndescription = '{}'",
            "Long. ".repeat(600)
        ),
        [],
    );
    server.run(&[]).exits(3).says("raise `context_tokens`");
}
