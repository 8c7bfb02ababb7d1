//! Codex's session file, which wraps Responses items, and the output of `codex exec --json`.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Audience, Format,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, field, string},
    responses,
};

pub(super) const SESSION: Format = Format {
    name: "Codex",
    is_its: |line| {
        (line["type"] == "session_meta" || line["type"] == "response_item") && line["payload"].is_object()
    },
    read: read_session,
};

pub(super) const EXEC: Format = Format {
    name: "codex exec",
    is_its: |line| line["type"] == "thread.started" || line["type"] == "item.completed",
    read: read_exec,
};

/// How a message begins that has the user's role, and that the client wrote.
const INJECTED: [&str; 4] = ["<environment_context>", "<user_instructions>", "# AGENTS.md", "<turn_aborted>"];

/// The other types of line repeat the items, or are bookkeeping.
fn read_session(lines: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    let mut agent = UNNAMED.to_owned();
    out.each(lines, |line, out| {
        let item = &line["payload"];
        match (string(&line["type"]), string(&item["type"])) {
            ("session_meta", _) if item["agent_path"].is_string() => {
                agent = agent_at(&item["agent_path"]).to_owned();
            }
            ("response_item", "agent_message") => {
                let text = json::text(&item["content"]);
                let words = text.split_once("Payload:\n").map_or(&*text, |(_, words)| words);
                let addressee = Audience::Agent(agent_at(&item["recipient"]).to_owned());
                out.say_to(Speaker::Agent(agent_at(&item["author"])), addressee, words.to_owned());
            }
            ("response_item", _) if !is_injected(item) => {
                responses::item(item, &mut agent, out)?;
                if item["name"] == "spawn_agent" {
                    let arguments: Value =
                        serde_json::from_str(string(&item["arguments"])).unwrap_or_default();
                    let child = json::name(&arguments, &["task_name"]).unwrap_or("subagent");
                    out.hand_over(string(&item["call_id"]), child);
                }
            }
            _ => {}
        }
        Ok(())
    })
}

fn is_injected(item: &Value) -> bool {
    let text = string(&item["content"][0]["text"]);
    item["role"] == "developer"
        || (item["role"] == "user" && INJECTED.iter().any(|start| text.starts_with(start)))
}

/// Agents are named by paths, such as `/root/booker`.
fn agent_at(path: &Value) -> &str {
    string(path).strip_prefix("/root/").unwrap_or(UNNAMED)
}

fn read_exec(lines: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    out.each(lines, |line, out| match string(&line["type"]) {
        "item.completed" => exec_item(&line["item"], out),
        "turn.failed" => {
            out.say(Speaker::Environment, json::text(&line["error"]["message"]));
            Ok(())
        }
        _ => Ok(()),
    })
}

fn exec_item(item: &Value, out: &mut Builder<'_>) -> Result<(), Refusal> {
    match string(&item["type"]) {
        "agent_message" => out.say(Speaker::Agent(UNNAMED), json::text(&item["text"])),
        "reasoning" | "plan" => out.think(UNNAMED, json::text(&item["text"])),
        "error" => out.say(Speaker::Environment, json::text(&item["message"])),
        kind
        @ ("command_execution" | "file_change" | "mcp_tool_call" | "collab_tool_call" | "web_search") => {
            let id = string(&item["id"]);
            let tool = json::name(item, &["tool"]).unwrap_or(kind);
            out.call(UNNAMED, id, tool, field(item, &["command", "changes", "arguments", "query", "prompt"]));
            let output = field(item, &["aggregated_output", "error", "result"]);
            out.result(id, json::text(output), Some(item["status"] == "failed"));
        }
        kind => return out.pass_over(kind, item),
    }
    Ok(())
}
