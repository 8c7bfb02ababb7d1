//! Items of OpenAI's Responses API, which its Agents SDK saves too.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Audience, Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, field, string},
};

pub(super) const FORMAT: Format = Format { name: "OpenAI Responses", is_its, read };

fn is_its(item: &Value) -> bool {
    let kind = string(&item["type"]);
    item["call_id"].is_string() || kind == "reasoning" || (kind.ends_with("_call") && item["id"].is_string())
}

fn read(items: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    let mut agent = UNNAMED.to_owned();
    out.each(items, |record, out| item(record, &mut agent, out))
}

/// No item names its agent. `agent` is the one that was last handed over to.
pub(super) fn item(item: &Value, agent: &mut String, out: &mut Builder<'_>) -> Result<(), Refusal> {
    let id = string(field(item, &["call_id", "id"]));
    match string(&item["type"]) {
        "message" | "" if item["role"].is_string() => {
            let speaker = if item["role"] == "assistant" { Speaker::Agent(agent) } else { Speaker::Human };
            blocks::read(&item["content"], speaker, Audience::Everyone, out);
        }
        "reasoning" => out.think(agent, json::text(&item["summary"])),
        kind if kind.ends_with("_output") => {
            let output = json::text(&item["output"]);
            if let Some(next) = handed_over_to(&output) {
                out.hand_over(id, &next);
                *agent = next;
            }
            out.result(id, output, None);
        }
        kind if kind.ends_with("_call") => {
            let tool = json::name(item, &["name"]).unwrap_or(kind.trim_end_matches("_call"));
            out.call(
                agent,
                id,
                tool,
                field(item, &["arguments", "input", "action", "operation", "code", "queries"]),
            );
            // A tool that the provider runs has no item for its result.
            if item["call_id"].is_null() {
                let has_failed = item["status"] == "failed" || !item["error"].is_null();
                out.result(
                    id,
                    json::text(field(item, &["error", "output", "outputs", "results"])),
                    Some(has_failed),
                );
            }
        }
        "mcp_approval_request" => {}
        kind => return out.pass_over(kind, item),
    }
    Ok(())
}

/// The Agents SDK answers a handoff with `{"assistant": NAME}`.
fn handed_over_to(output: &str) -> Option<String> {
    let output: Value = serde_json::from_str(output).ok()?;
    json::name(&output, &["assistant"])
        .filter(|_| output.as_object().is_some_and(|it| it.len() == 1))
        .map(str::to_owned)
}
