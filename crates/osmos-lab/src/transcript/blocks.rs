//! The content of a message: a string, or blocks as Anthropic, Gemini, LangChain and OpenTelemetry write them.

use serde_json::Value;

use super::{
    Audience,
    builder::{Builder, Speaker},
    json::{self, field, items, string},
};

enum Block<'a> {
    Text(String),
    Thought(String),
    Call { id: &'a str, tool: &'a str, arguments: &'a Value },
    Result { id: &'a str, text: String, has_failed: Option<bool> },
}

/// Reads a message's thoughts, then its words, then its calls.
pub(super) fn read(content: &Value, speaker: Speaker<'_>, audience: Audience, out: &mut Builder<'_>) {
    let words = results_and_words(content, out);
    let Speaker::Agent(agent) = speaker else { return out.say_to(speaker, audience, words) };
    for block in items(content).iter().map(block) {
        if let Block::Thought(thought) = block {
            out.think(agent, thought);
        }
    }
    out.say_to(speaker, audience, words);
    for block in items(content).iter().map(block) {
        match block {
            Block::Call { id, tool, arguments } => out.call(agent, id, tool, arguments),
            // A tool that the provider runs has its result in the same message.
            Block::Result { id, text, has_failed } if out.knows_call(id) => out.result(id, text, has_failed),
            Block::Text(_) | Block::Thought(_) | Block::Result { .. } => {}
        }
    }
}

/// Gives the results in a message to their calls, and returns its words.
pub(super) fn results_and_words(content: &Value, out: &mut Builder<'_>) -> String {
    let Some(blocks) = content.as_array() else { return json::text(content) };
    let has_calls = blocks.iter().any(|it| matches!(block(it), Block::Call { .. }));
    let mut words = Vec::new();
    for block in blocks.iter().map(block) {
        match block {
            Block::Text(text) => words.push(text),
            Block::Result { id, text, has_failed } if !has_calls => out.result(id, text, has_failed),
            Block::Thought(_) | Block::Call { .. } | Block::Result { .. } => {}
        }
    }
    words.join("\n")
}

fn block(block: &Value) -> Block<'_> {
    // Gemini's blocks have no type.
    if let Some(call) = block.get("functionCall") {
        return Block::Call {
            id: string(&call["id"]),
            tool: string(&call["name"]),
            arguments: &call["args"],
        };
    }
    if let Some(result) = block.get("functionResponse") {
        let response = &result["response"];
        let text = json::text(response.get("output").unwrap_or(response));
        return Block::Result {
            id: string(&result["id"]),
            text,
            has_failed: response.get("error").map(|_| true),
        };
    }
    match string(&block["type"]) {
        "" if block["thought"] == true => Block::Thought(json::text(&block["text"])),
        "thinking" | "redacted_thinking" | "reasoning" => {
            Block::Thought(json::text(field(block, &["thinking", "reasoning", "summary", "content", "text"])))
        }
        kind if kind.ends_with("tool_use") || kind == "tool_call" || kind == "function_call" => Block::Call {
            id: string(field(block, &["call_id", "id"])),
            tool: string(&block["name"]),
            arguments: field(block, &["input", "arguments", "args"]),
        },
        kind if kind.ends_with("tool_result") || kind == "tool_call_response" => Block::Result {
            id: string(field(block, &["tool_use_id", "id"])),
            text: json::text(field(block, &["content", "response", "result"])),
            has_failed: block["is_error"].as_bool(),
        },
        kind => {
            Block::Text(match field(block, &["text", "content", "refusal"]).as_str().or(block.as_str()) {
                Some(text) => text.to_owned(),
                None => format!("[{}]", if kind.is_empty() { "attachment" } else { kind }),
            })
        }
    }
}
