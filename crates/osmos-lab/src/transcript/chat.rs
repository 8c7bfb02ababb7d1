//! Chat messages: OpenAI's, Anthropic's and Gemini's, a group chat's, and SWE-agent's history.

use osmos_model::{Refusal, text::quoted};
use serde_json::Value;

use super::{
    Audience, Format, blocks,
    builder::{Builder, Speaker},
    json::{self, field, items, string},
    unknown,
};

pub(super) const FORMAT: Format = Format { name: "chat messages", is_its: |_| true, read };

const NAMES: [&str; 3] = ["name", "source", "sender"];
const CONTENTS: [&str; 6] = ["content", "text", "parts", "message", "tool_calls", "function_call"];
const USERS: [&str; 2] = ["user", "human"];
const PROMPTS: [&str; 2] = ["system", "developer"];
const TOOLS: [&str; 6] = ["tool", "function", "ipython", "observation", "environment", "tool_result"];

fn read(records: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    // In a group chat any agent may have the role `user`. Beside an assistant that has no name, a named user is a person.
    let is_unnamed_assistant = |it: &Value| it["role"] == "assistant" && json::name(it, &NAMES).is_none();
    let is_group = !records.iter().any(is_unnamed_assistant);
    out.each(records, |record, out| message(record, is_group, out))
}

pub(super) fn message(record: &Value, is_group: bool, out: &mut Builder<'_>) -> Result<(), Refusal> {
    let role = string(&record["role"]).trim();
    let name = json::name(record, &NAMES).filter(|_| is_group || !is_among(role, &USERS));
    // SWE-agent marks every message with the agent whose history it is in, whoever said it.
    let owner = json::name(record, &["agent"]).filter(|_| !is_among(role, &USERS));
    let Some(label) = name.or(owner).or(json::name(record, &["role"])) else {
        return Err(not_a_message(record, "no speaker", out));
    };
    if CONTENTS.iter().all(|name| record.get(name).is_none()) {
        return Err(not_a_message(record, "no content", out));
    }
    let content = field(record, &CONTENTS[..4]);
    if is_among(role, &TOOLS) || is_among(label, &TOOLS) {
        let id = record.pointer("/tool_call_ids/0").unwrap_or(&record["tool_call_id"]);
        out.result(string(id), json::text(content), record["is_error"].as_bool());
    } else if is_among(role, &PROMPTS) || is_among(label, &PROMPTS) || is_among(label, &USERS) {
        blocks::read(content, Speaker::Human, Audience::Everyone, out);
    } else {
        reply(record, label, out);
    }
    Ok(())
}

/// An agent's message. Magentic-One writes its audience after its name, as in `Orchestrator (-> WebSurfer)`.
pub(super) fn reply(record: &Value, label: &str, out: &mut Builder<'_>) {
    let (agent, audience) = match label.split_once(" (") {
        None => (label, Audience::Everyone),
        Some((agent, note)) => match note.trim_end_matches(')').strip_prefix("-> ") {
            Some(addressee) => (agent.trim(), Audience::Agent(addressee.to_owned())),
            None => (agent.trim(), Audience::Itself),
        },
    };
    out.think(agent, json::text(field(record, &["reasoning_content", "reasoning"])));
    blocks::read(field(record, &CONTENTS[..4]), Speaker::Agent(agent), audience, out);
    for call in
        items(&record["tool_calls"]).iter().chain(record.get("function_call").filter(|it| it.is_object()))
    {
        let id = string(&call["id"]);
        let function = call.get("function").unwrap_or(call);
        out.call(agent, id, string(&function["name"]), field(function, &["arguments", "args"]));
    }
}

fn is_among(name: &str, known: &[&str]) -> bool {
    known.iter().any(|other| name.eq_ignore_ascii_case(other))
}

fn not_a_message(record: &Value, lack: &str, out: &Builder<'_>) -> Refusal {
    let detail = format!("message {} of this transcript has {lack}", out.step);
    match record {
        Value::String(text) if text.starts_with("content=") => Refusal::invalid(
            format!("{detail}: it is a LangChain message as Python prints it"),
            "save the state with `langchain_core.load.dumps(state)`",
        ),
        Value::Object(fields) if !fields.is_empty() => {
            let names = Vec::from_iter(fields.keys().take(8).map(|name| quoted(name)));
            unknown(format!("{detail}, among the fields {}", names.join(", ")))
        }
        _ => unknown(detail),
    }
}
