//! Gemini CLI's session file. What `/chat save` writes is chat messages.

use std::collections::HashMap;

use osmos_model::Refusal;
use serde_json::Value;

use super::{
    Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, items, string},
};

pub(super) const FORMAT: Format =
    Format { name: "Gemini CLI", is_its: |line| line["type"] == "gemini", read };

fn read(lines: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    // A message is written again, whole, each time that it grows.
    let last_of: HashMap<&str, usize> =
        lines.iter().zip(0..).map(|(line, step)| (string(&line["id"]), step)).collect();
    out.each(lines, |line, out| {
        if line["id"].as_str().is_some_and(|id| last_of[id] != out.step) {
            return Ok(());
        }
        match string(&line["type"]) {
            "gemini" => reply(line, out),
            "user" => {
                let words = blocks::results_and_words(&line["content"], out);
                if !words.starts_with("<session_context>") {
                    out.say(Speaker::Human, words);
                }
            }
            "info" | "warning" | "error" => out.say(Speaker::Environment, json::text(&line["content"])),
            kind => return out.pass_over(kind, line),
        }
        Ok(())
    })
}

fn reply(line: &Value, out: &mut Builder<'_>) {
    for thought in items(&line["thoughts"]) {
        out.think(UNNAMED, json::text(&thought["description"]));
    }
    out.say(Speaker::Agent(UNNAMED), json::text(&line["content"]));
    let calls = items(&line["toolCalls"]);
    for call in calls {
        out.call(UNNAMED, string(&call["id"]), string(&call["name"]), &call["args"]);
    }
    for call in calls {
        blocks::results_and_words(&call["result"], out);
    }
}
