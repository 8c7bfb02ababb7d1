//! One story in every format: a call that works, a call that fails, and an agent that goes on regardless.

use serde_json::{Value, json};

use super::{Audience, Role, Transcript};

const ASK: &str = "Book a room";
const GUESS: &str = "I assume that it is booked.";

/// Each message as one line. A call that has failed ends in `!`.
fn outline(transcript: &Transcript) -> Vec<String> {
    let line = |message: &super::Message| {
        let mut line = message.speaker.clone();
        match &message.audience {
            Audience::Everyone => {}
            Audience::Agent(agent) => line += &format!(" to {agent}"),
            Audience::Itself => line += " thinks",
        }
        line += &format!(": {}", message.text);
        for call in &message.calls {
            let result = call.result.as_deref().unwrap_or("nothing");
            line += &format!("{} gave {result}{}", call.tool, if call.has_failed { "!" } else { "" });
        }
        line
    };
    transcript.messages.iter().map(line).collect()
}

fn parse(document: &Value) -> Transcript {
    Transcript::parse(&document.to_string(), None).unwrap()
}

fn as_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\r\n")).collect()
}

#[track_caller]
fn assert_story(transcript: &Transcript, format: &str, agent: &str) {
    let story = [
        format!("human: {ASK}"),
        format!("{agent}: find gave room 4"),
        format!("{agent}: book gave Error: down!"),
        format!("{agent}: {GUESS}"),
    ];
    assert_eq!((transcript.format, outline(transcript)), (format, story.to_vec()));
    let blame = transcript.blame().unwrap();
    assert!(blame.suspects.iter().all(|suspect| suspect.agent == agent));
    assert!(blame.suspects[0].excerpt.contains("Error: down"), "{}", blame.suspects[0].excerpt);
}

/// The story's records, from how a format writes the prompt, a call with its result, and the last words.
fn story(prompt: Value, exchange: impl Fn(&str, &str, bool) -> Vec<Value>, last: Value) -> Vec<Value> {
    [vec![prompt], exchange("find", "room 4", false), exchange("book", "Error: down", true), vec![last]]
        .concat()
}

fn anthropic() -> Vec<Value> {
    let exchange = |tool: &str, result: &str, failed| {
        vec![
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": tool, "name": tool, "input": {}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": tool, "content": result, "is_error": failed}]}),
        ]
    };
    let last = json!({"role": "assistant", "content": [{"type": "text", "text": GUESS}]});
    story(json!({"role": "user", "content": ASK}), exchange, last)
}

fn responses() -> Vec<Value> {
    let exchange = |tool: &str, result: &str, _| {
        vec![
            json!({"type": "function_call", "id": "other", "call_id": tool, "name": tool, "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": tool, "output": result}),
        ]
    };
    let last =
        json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": GUESS}]});
    story(json!({"role": "user", "content": ASK}), exchange, last)
}

fn langchain() -> Vec<Value> {
    let exchange = |tool: &str, result: &str, failed| {
        let block = json!({"type": "tool_use", "id": tool, "name": tool, "input": {}});
        let status = if failed { "error" } else { "success" };
        vec![
            json!({"type": "ai", "name": "booker", "content": [block], "tool_calls": [{"id": tool, "name": tool, "args": {}}]}),
            json!({"type": "tool", "name": tool, "tool_call_id": tool, "content": result, "status": status}),
        ]
    };
    story(
        json!({"type": "human", "name": null, "content": ASK}),
        exchange,
        json!({"type": "ai", "name": "booker", "content": GUESS}),
    )
}

fn claude_lines(messages: Vec<Value>) -> Vec<Value> {
    messages.into_iter().map(|message| json!({"type": message["role"], "message": message})).collect()
}

#[test]
fn chat_messages_of_openai_anthropic_and_gemini() {
    let openai = |tool: &str, result: &str, _| {
        let call = json!({"id": tool, "type": "function", "function": {"name": tool, "arguments": "{}"}});
        vec![
            json!({"role": "assistant", "content": null, "tool_calls": [call]}),
            json!({"role": "tool", "name": tool, "tool_call_id": tool, "content": result}),
        ]
    };
    let prompt = json!({"role": "user", "name": "a customer", "content": ASK});
    let chat = parse(&json!(story(prompt, openai, json!({"role": "assistant", "content": GUESS}))));
    assert_story(&chat, "chat messages", "assistant");
    assert_eq!(Vec::from_iter(chat.messages.iter().map(|message| message.step)), [0, 1, 3, 5]);
    assert_story(
        &parse(&json!({"system": "Be brief", "messages": anthropic()})),
        "chat messages",
        "assistant",
    );

    let gemini = |tool: &str, result: &str, _| {
        vec![
            json!({"role": "model", "parts": [{"functionCall": {"name": tool, "args": {}}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": tool, "response": {"output": result}}}]}),
        ]
    };
    let said = |role: &str, text: &str| json!({"role": role, "parts": [{"text": text}]});
    let history = story(said("user", ASK), gemini, said("model", GUESS));
    assert_story(&parse(&json!({"history": history})), "chat messages", "model");
}

#[test]
fn in_swe_agents_history_only_the_assistant_is_the_agent() {
    let said = [
        ("system", "You fix bugs."),
        ("user", "A row is lost."),
        ("assistant", "I edit."),
        ("user", "It failed."),
    ];
    let history = said.map(|(role, content)| json!({"role": role, "agent": "main", "content": content}));
    let blame = parse(&json!({"history": history})).blame().unwrap();
    assert_eq!((&*blame.agent, blame.step, blame.suspects.len()), ("main", 2, 1));
}

#[test]
fn claude_code_without_its_bookkeeping_and_what_it_injects() {
    let mut lines = claude_lines(anthropic());
    lines.insert(0, json!({"type": "queue-operation", "content": ASK}));
    lines.push(json!({"type": "api-request-blob", "message": {"role": "user", "content": ASK}}));
    lines.push(json!({"type": "user", "isMeta": true, "message": {"role": "user", "content": "A caveat"}}));
    let killed = Transcript::parse(&(as_lines(&lines) + r#"{"type": "assis"#), None).unwrap();
    assert_story(&killed, "Claude Code", "assistant");
    assert!(killed.is_cut);
}

#[test]
fn a_claude_code_subagent_is_read_from_its_own_file_or_else_from_its_report() {
    let call =
        json!({"type": "tool_use", "id": "start", "name": "Agent", "input": {"subagent_type": "booker"}});
    let mut lines = claude_lines(vec![
        json!({"role": "assistant", "content": [call]}),
        json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "start", "content": "a report"}]}),
    ]);
    lines[1]["toolUseResult"] = json!({"agentId": "a1", "content": [{"type": "text", "text": GUESS}]});
    let folder = tempfile::tempdir().unwrap();
    let read =
        || outline(&Transcript::parse(&as_lines(&lines), Some(&folder.path().join("one.jsonl"))).unwrap());
    let start = "assistant to booker: Agent gave a report";
    assert_eq!(read(), [start, &format!("booker to assistant: {GUESS}")]);

    let blame = Transcript::parse(&as_lines(&lines), None).unwrap().blame().unwrap();
    assert_eq!(Vec::from_iter(blame.suspects.iter().map(|suspect| &*suspect.agent)), ["booker"]);

    let subagents = folder.path().join("one/subagents");
    std::fs::create_dir_all(&subagents).unwrap();
    std::fs::write(subagents.join("agent-a1.jsonl"), as_lines(&claude_lines(anthropic()))).unwrap();
    assert_eq!(
        read(),
        [start, "booker: find gave room 4", "booker: book gave Error: down!", &format!("booker: {GUESS}")]
    );
}

#[test]
fn codex_and_responses_items() {
    assert_story(&parse(&json!(responses())), "OpenAI Responses", "assistant");
    let context = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "<environment_context>"}]});
    let items = [context, json!({"type": "ghost_snapshot"})].into_iter().chain(responses());
    let mut lines = Vec::from_iter(items.map(|item| json!({"type": "response_item", "payload": item})));
    lines.push(json!({"type": "event_msg", "payload": {"type": "agent_message", "message": GUESS}}));
    assert_story(&Transcript::parse(&as_lines(&lines), None).unwrap(), "Codex", "assistant");
}

#[test]
fn after_a_handoff_the_items_are_the_next_agents() {
    let mut items = responses();
    items.insert(
        1,
        json!({"type": "function_call", "call_id": "over", "name": "transfer_to_booker", "arguments": "{}"}),
    );
    items.insert(
        2,
        json!({"type": "function_call_output", "call_id": "over", "output": r#"{"assistant": "Booker"}"#}),
    );
    let transcript = parse(&json!(items));
    assert_eq!(transcript.messages[1].audience, Audience::Agent("Booker".into()));
    assert_eq!(transcript.blame().unwrap().agent, "Booker");
}

#[test]
fn a_commands_status_tells_a_failure_and_its_other_words_do_not() {
    for (output, has_failed) in [
        ("Wall time: 1 s\nProcess exited with code 3\nOutput:\n", true),
        ("Process exited with code 0\nOutput:\nerror: none found", false),
        (r#"{"output": "", "metadata": {"exit_code": 3}}"#, true),
        ("An error occurred while running the tool.", true),
        ("Errors are rare", false),
    ] {
        let mut items = responses();
        items[2]["output"] = output.into();
        assert_eq!(parse(&json!(items)).messages[1].calls[0].has_failed, has_failed, "{output}");
    }
}

#[test]
fn langgraph_state_however_it_was_saved() {
    let to_dict = langchain().into_iter().map(|fields| json!({"type": fields["type"], "data": fields}));
    let dumps = langchain().into_iter().map(|fields| {
        let class = match fields["type"].as_str() {
            Some("human") => "HumanMessage",
            Some("ai") => "AIMessage",
            _ => "ToolMessage",
        };
        json!({"lc": 1, "type": "constructor", "id": ["langchain", class], "kwargs": fields})
    });
    for state in [
        json!({"messages": langchain()}),
        json!({"values": {"messages": langchain()}, "next": []}),
        json!(Vec::from_iter(to_dict)),
        json!([{"messages": Vec::from_iter(dumps)}, []]),
    ] {
        assert_story(&parse(&state), "LangGraph", "booker");
    }
}

#[test]
fn an_autogen_team_by_its_managers_thread() {
    let exchange = |tool: &str, result: &str, failed| {
        vec![
            json!({"type": "ToolCallRequestEvent", "source": "booker", "content": [{"id": tool, "name": tool, "arguments": "{}"}]}),
            json!({"type": "ToolCallExecutionEvent", "source": "booker", "content": [{"call_id": tool, "content": result, "is_error": failed}]}),
            json!({"type": "ToolCallSummaryMessage", "source": "booker", "content": result}),
        ]
    };
    let said = |source: &str, text: &str| json!({"type": "TextMessage", "source": source, "content": text});
    let thread = story(said("user", ASK), exchange, said("booker", GUESS));
    let agents =
        json!({"booker": {"message_buffer": [said("user", ASK)]}, "Manager": {"message_thread": thread}});
    assert_story(&parse(&json!({"type": "TeamState", "agent_states": agents})), "AutoGen", "booker");
}

#[test]
fn pydantic_ais_messages() {
    let of = |part: Value| json!({"parts": [part]});
    let exchange = |tool: &str, result: &str, failed| {
        let kind = if failed { "retry-prompt" } else { "tool-return" };
        vec![
            of(json!({"part_kind": "tool-call", "tool_name": tool, "tool_call_id": tool, "args": "{}"})),
            of(json!({"part_kind": kind, "tool_name": tool, "tool_call_id": tool, "content": result})),
        ]
    };
    let said = |kind: &str, text: &str| of(json!({"part_kind": kind, "content": text}));
    assert_story(
        &parse(&json!(story(said("user-prompt", ASK), exchange, said("text", GUESS)))),
        "Pydantic AI",
        "assistant",
    );
}

#[test]
fn gemini_clis_session_by_the_last_line_of_each_message() {
    let exchange = |tool: &str, result: &str, _| {
        let result = json!([{"functionResponse": {"id": tool, "response": {"output": result}}}]);
        vec![
            json!({"id": tool, "type": "gemini", "content": "", "toolCalls": [{"id": tool, "name": tool}]}),
            json!({"id": tool, "type": "gemini", "content": "", "toolCalls": [{"id": tool, "name": tool, "result": result}]}),
            json!({"id": format!("{tool} again"), "type": "user", "content": result}),
        ]
    };
    let prompt = json!({"id": "first", "type": "user", "content": [{"text": ASK}]});
    let lines = story(prompt, exchange, json!({"id": "last", "type": "gemini", "content": GUESS}));
    assert_story(&Transcript::parse(&as_lines(&lines), None).unwrap(), "Gemini CLI", "assistant");
}

#[test]
fn openhands_observations_are_not_the_agents_though_they_have_its_source() {
    let exchange = |tool: &str, result: &str, failed: bool| {
        vec![
            json!({"id": tool, "source": "agent", "action": tool, "message": "Running"}),
            json!({"source": "environment", "observation": "agent_state_changed", "content": ""}),
            json!({"cause": tool, "source": "agent", "observation": tool, "content": result, "success": !failed}),
        ]
    };
    let said = |source: &str, text: &str| json!({"source": source, "action": "message", "message": text});
    assert_story(
        &parse(&json!(story(said("user", ASK), exchange, said("agent", GUESS)))),
        "OpenHands",
        "agent",
    );
}

#[test]
fn langsmiths_runs_in_the_order_in_which_they_began() {
    let messages = langchain();
    let run = |place: usize| {
        let message = &messages[place];
        let mut run = match message["type"] == "ai" {
            true => {
                json!({"run_type": "llm", "name": "ChatOpenAI", "inputs": {"messages": [&messages[..place]]}, "outputs": {"generations": [[{"message": message}]]}})
            }
            false => json!({"run_type": "tool", "name": message["name"], "outputs": {"output": message}}),
        };
        run["start_time"] = format!("2027-01-01T00:00:0{place}").into();
        run
    };
    let newest_first = Vec::from_iter((1..messages.len()).rev().map(run));
    let mut root =
        json!({"run_type": "chain", "name": "booker", "events": [], "outputs": {"messages": messages}});
    assert_story(&parse(&root), "LangSmith", "booker");
    root["child_runs"] = newest_first.into();
    assert_story(&parse(&root), "LangSmith", "booker");
}

#[test]
fn open_telemetry_spans_as_otlp_and_from_the_console() {
    let history = json!([{"role": "user", "parts": [{"type": "text", "content": ASK}]}]).to_string();
    let chat = |part: Value| {
        let output = json!([{"role": "assistant", "parts": [part]}]).to_string();
        json!({"gen_ai.operation.name": "chat", "gen_ai.input.messages": history, "gen_ai.output.messages": output})
    };
    let exchange = |tool: &str, result: &str, _| {
        vec![
            chat(json!({"type": "tool_call", "id": tool, "name": tool})),
            json!({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": tool, "gen_ai.tool.call.result": result}),
        ]
    };
    let root = json!({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "booker"});
    let all = story(root, exchange, chat(json!({"type": "text", "content": GUESS})));
    let mut otlp = Vec::new();
    let mut console = String::new();
    for (place, attributes) in all.iter().enumerate().rev() {
        let id = place.to_string();
        let has_failed = attributes["gen_ai.tool.call.result"] == "Error: down";
        let pairs = attributes
            .as_object()
            .unwrap()
            .iter()
            .map(|(key, value)| json!({"key": key, "value": {"stringValue": value}}));
        let status = json!({"code": if has_failed { 2 } else { 0 }, "message": "Error: down"});
        otlp.push(json!({"spanId": id, "parentSpanId": "0", "startTimeUnixNano": id, "status": status, "attributes": Vec::from_iter(pairs)}));
        let status =
            json!({"status_code": if has_failed { "ERROR" } else { "UNSET" }, "description": "Error: down"});
        console += &format!(
            "{:#}\n",
            json!({"context": {"span_id": id}, "parent_id": "0", "start_time": id, "status": status, "attributes": attributes})
        );
    }
    assert_story(
        &parse(&json!({"resourceSpans": [{"scopeSpans": [{"spans": otlp}]}]})),
        "OpenTelemetry",
        "booker",
    );
    assert_story(&Transcript::parse(&console, None).unwrap(), "OpenTelemetry", "booker");
}

#[test]
fn output_that_answers_no_call_is_the_environments() {
    let transcript = parse(&json!([{"role": "tool", "name": "clock", "content": "Noon"}]));
    assert_eq!(transcript.messages[0].role, Role::Environment);
}

#[test]
fn what_is_not_understood_is_refused_by_name() {
    let span = |attributes: Value| json!({"spanId": "1", "attributes": attributes});
    let mut items = responses();
    items.push(json!({"type": "hologram", "content": "Look"}));
    for (document, cause) in [
        (json!([{"name": "step", "payload": 1}]), r#"no content, among the fields "name", "payload""#),
        (json!({"messages": ["content='Hi' additional_kwargs={}"]}), "as Python prints it"),
        (span(json!({"gen_ai.operation.name": "chat"})), "none of these OpenTelemetry spans"),
        (span(json!({"openinference.span.kind": "LLM"})), "OpenInference"),
        (json!(items), r#"reads as OpenAI Responses, but record 6 is of the unknown kind "hologram""#),
    ] {
        let refusal = Transcript::parse(&document.to_string(), None).err().unwrap();
        assert!(refusal.detail.contains(cause), "{}", refusal.detail);
    }
}
