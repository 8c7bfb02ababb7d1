//! AutoGen AgentChat: a team's or an agent's `save_state()`, and a `TaskResult`.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Audience, Format,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, items, string},
};

pub(super) const FORMAT: Format = Format { name: "AutoGen", is_its, read };

/// Each agent's own state repeats a part of the thread that the team's manager keeps.
pub(super) fn thread_of_team(state: &Value) -> Option<&Vec<Value>> {
    state["agent_states"].as_object()?.values().find_map(|agent| agent["message_thread"].as_array())
}

fn is_its(message: &Value) -> bool {
    let kind = string(&message["type"]);
    message["source"].is_string() && (kind.ends_with("Message") || kind.ends_with("Event"))
}

fn read(messages: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    out.each(messages, message)
}

fn message(message: &Value, out: &mut Builder<'_>) -> Result<(), Refusal> {
    let content = &message["content"];
    let source = json::name(message, &["source"]).unwrap_or(UNNAMED);
    let speaker = if source == "user" { Speaker::Human } else { Speaker::Agent(source) };
    out.think(source, json::text(&message["thought"]));
    match string(&message["type"]) {
        "ToolCallRequestEvent" | "AssistantMessage" if content.is_array() => {
            for call in items(content) {
                out.call(source, string(&call["id"]), string(&call["name"]), &call["arguments"]);
            }
        }
        "ToolCallExecutionEvent" | "FunctionExecutionResultMessage" => {
            for result in items(content) {
                out.result(
                    string(&result["call_id"]),
                    json::text(&result["content"]),
                    result["is_error"].as_bool(),
                );
            }
        }
        "CodeExecutionEvent" => out.say(Speaker::Environment, json::text(&message["result"]["output"])),
        "ThoughtEvent" => out.think(source, json::text(content)),
        "SystemMessage" => out.say(Speaker::Human, json::text(content)),
        // A handoff that an agent makes by a tool repeats that call's result.
        "HandoffMessage" if string(content).starts_with("Transferred to") => {}
        "HandoffMessage" => {
            out.say_to(speaker, Audience::Agent(string(&message["target"]).to_owned()), json::text(content));
        }
        // The first repeats the results before it, and the others are bookkeeping.
        "ToolCallSummaryMessage"
        | "MemoryQueryEvent"
        | "SelectSpeakerEvent"
        | "SelectorEvent"
        | "UserInputRequestedEvent"
        | "ModelClientStreamingChunkEvent" => {}
        // A team may have types of message of its own.
        kind if kind.is_empty() || kind.contains("Message") || kind == "CodeGenerationEvent" => {
            out.say(speaker, json::text(content));
        }
        kind => return out.pass_over(kind, message),
    }
    Ok(())
}
