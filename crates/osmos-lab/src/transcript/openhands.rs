//! OpenHands' events: its application's actions and observations, and those of its SDK.

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Format,
    builder::{Builder, Speaker},
    json::{self, field, string},
};

pub(super) const FORMAT: Format = Format { name: "OpenHands", is_its, read };

const AGENT: &str = "agent";
/// Actions and observations that only keep the application's books.
const BOOKKEEPING: [&str; 7] = [
    "system",
    "recall",
    "null",
    "condensation",
    "condensation_request",
    "change_agent_state",
    "agent_state_changed",
];

fn is_its(event: &Value) -> bool {
    let is_classic = field(event, &["action", "observation"]).is_string();
    let is_known_source = ["user", "agent", "environment"].contains(&string(&event["source"]));
    is_known_source && (is_classic || string(&event["kind"]).ends_with("Event"))
}

fn read(events: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    out.each(events, |event, out| match event["kind"].as_str() {
        Some(kind) => sdk_event(kind, event, out),
        None => {
            classic_event(event, out);
            Ok(())
        }
    })
}

fn speaker_of(event: &Value) -> Speaker<'static> {
    match string(&event["source"]) {
        "user" => Speaker::Human,
        "agent" => Speaker::Agent(AGENT),
        _ => Speaker::Environment,
    }
}

/// An observation has the source of its action, so its `source` doesn't tell it from the agent's words.
fn classic_event(event: &Value, out: &mut Builder<'_>) {
    let args = &event["args"];
    let words = |name: &str| json::text(args.get(name).unwrap_or(&event["message"]));
    match (string(&event["action"]), string(&event["observation"])) {
        (action, observation) if BOOKKEEPING.contains(&action) || BOOKKEEPING.contains(&observation) => {}
        ("", observation) => {
            let status = event["extras"]["metadata"]["exit_code"].as_i64().map(|status| status != 0);
            let has_failed = status.or(event["success"].as_bool().map(|is_good| !is_good));
            let has_failed = has_failed.or((observation == "error").then_some(true));
            out.result(&json::text(&event["cause"]), json::text(&event["content"]), has_failed);
        }
        ("message", _) => out.say(speaker_of(event), words("content")),
        ("finish", _) => out.say(speaker_of(event), words("final_thought")),
        ("think", _) => out.think(AGENT, words("thought")),
        (_, _) if event["source"] != "agent" => out.say(speaker_of(event), json::text(&event["message"])),
        (action, _) => {
            out.think(AGENT, json::text(&args["thought"]));
            let arguments = args.get("command").unwrap_or(field(event, &["args", "message"]));
            out.call(AGENT, &json::text(&event["id"]), action, arguments);
        }
    }
}

fn sdk_event(kind: &str, event: &Value, out: &mut Builder<'_>) -> Result<(), Refusal> {
    let id = string(&event["tool_call_id"]);
    match kind {
        "MessageEvent" => out.say(speaker_of(event), json::text(&event["llm_message"]["content"])),
        "ActionEvent" if event["action"]["kind"] == "FinishAction" => {
            out.say(Speaker::Agent(AGENT), json::text(&event["action"]["message"]));
        }
        "ActionEvent" => {
            out.think(AGENT, json::text(&event["thought"]));
            out.call(AGENT, id, string(&event["tool_name"]), &event["tool_call"]["arguments"]);
        }
        "ObservationEvent" => {
            let seen = &event["observation"];
            let has_failed =
                seen["is_error"] == true || seen["exit_code"].as_i64().is_some_and(|status| status != 0);
            out.result(id, json::text(&seen["content"]), Some(has_failed));
        }
        "AgentErrorEvent" | "UserRejectObservation" => {
            out.result(id, json::text(field(event, &["error", "rejection_reason"])), Some(true));
        }
        "ConversationErrorEvent" => out.say(Speaker::Environment, json::text(&event["detail"])),
        _ => return out.pass_over(kind, event),
    }
    Ok(())
}
