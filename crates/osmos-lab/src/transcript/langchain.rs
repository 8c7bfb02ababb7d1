//! LangChain's messages, as LangGraph's state has them: dumped as models, by `messages_to_dict`, or by `dumps`.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Audience, Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    chat,
    json::{self, items, string},
};

pub(super) const FORMAT: Format = Format { name: "LangGraph", is_its: |record| open(record).is_some(), read };

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Human,
    System,
    Ai,
    Tool,
}

/// A message's kind and its fields, whichever way it was saved.
pub(super) fn open(record: &Value) -> Option<(Kind, &Value)> {
    let (class, fields) = match record["lc"].is_number() {
        true => (items(&record["id"]).last()?, &record["kwargs"]),
        false => (&record["type"], record.get("data").unwrap_or(record)),
    };
    let kind = match string(class).trim_end_matches("Chunk") {
        "human" | "HumanMessage" => Kind::Human,
        "system" | "SystemMessage" => Kind::System,
        "ai" | "AIMessage" => Kind::Ai,
        "tool" | "ToolMessage" | "FunctionMessage" => Kind::Tool,
        _ => return None,
    };
    fields.get("content").map(|_| (kind, fields))
}

pub(super) fn read(records: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    // A supervisor's workers often report as named humans. The one who speaks first is the real one.
    let mut humans = records.iter().filter_map(open).filter(|(kind, _)| *kind == Kind::Human);
    let user = humans.next().and_then(|(_, fields)| json::name(fields, &["name"]));
    out.each(records, |record, out| {
        let Some((kind, fields)) = open(record) else { return chat::message(record, false, out) };
        let name = json::name(fields, &["name"]);
        match (kind, name) {
            (Kind::Ai, _) => reply(fields, name.unwrap_or(UNNAMED), out),
            (Kind::Human, Some(worker)) if name != user => reply(fields, worker, out),
            (Kind::Human | Kind::System, _) => out.say(Speaker::Human, json::text(&fields["content"])),
            (Kind::Tool, _) => result(fields, out),
        }
        Ok(())
    })
}

pub(super) fn reply(fields: &Value, agent: &str, out: &mut Builder<'_>) {
    blocks::read(&fields["content"], Speaker::Agent(agent), Audience::Everyone, out);
    for call in items(&fields["tool_calls"]).iter().chain(items(&fields["invalid_tool_calls"])) {
        // The content may have had the call already, in its provider's form.
        let id = string(&call["id"]);
        if !items(&fields["content"]).iter().any(|block| block["id"] == id || block["call_id"] == id) {
            out.call(agent, id, string(&call["name"]), &call["args"]);
        }
    }
}

pub(super) fn result(fields: &Value, out: &mut Builder<'_>) {
    let has_failed = fields["status"].as_str().map(|status| status == "error");
    out.result(string(&fields["tool_call_id"]), json::text(&fields["content"]), has_failed);
}
