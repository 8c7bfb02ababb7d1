//! Pydantic AI's `all_messages_json()`.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Format,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, items, string},
};

pub(super) const FORMAT: Format =
    Format { name: "Pydantic AI", is_its: |message| message["parts"][0]["part_kind"].is_string(), read };

fn read(messages: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    out.each(messages, |message, out| items(&message["parts"]).iter().try_for_each(|it| part(it, out)))
}

fn part(part: &Value, out: &mut Builder<'_>) -> Result<(), Refusal> {
    let id = string(&part["tool_call_id"]);
    let text = json::text(&part["content"]);
    match string(&part["part_kind"]) {
        "system-prompt" | "user-prompt" => out.say(Speaker::Human, text),
        "text" => out.say(Speaker::Agent(UNNAMED), text),
        "thinking" => out.think(UNNAMED, text),
        "tool-call" | "builtin-tool-call" => out.call(UNNAMED, id, string(&part["tool_name"]), &part["args"]),
        "tool-return" | "builtin-tool-return" => {
            out.result(id, text, part["outcome"].as_str().map(|outcome| outcome != "success"));
        }
        "retry-prompt" if part["tool_name"].is_string() => out.result(id, text, Some(true)),
        "retry-prompt" | "retry-feedback" | "compaction" => out.say(Speaker::Environment, text),
        kind @ ("file" | "speech") => out.say(Speaker::Agent(UNNAMED), format!("[{kind}]")),
        kind => return out.pass_over(kind, part),
    }
    Ok(())
}
