//! Anthropic's messages.

use osmos_model::team::Tokens;
use serde_json::{Value, json};

use super::{
    Added, Api, Call, Completion, Endpoint, Image, Message, Quirks, Reply, Request, Stop, ToolSpec, append,
    count, items, list_in, text_of,
};

pub(super) struct Anthropic;

impl Api for Anthropic {
    fn path(&self) -> &'static str {
        "v1/messages"
    }

    fn body(&self, endpoint: &Endpoint, quirks: &Quirks, request: &Request<'_>) -> Value {
        let mut system: Value =
            (!request.system.is_empty()).then(|| text_block(request.system)).into_iter().collect();
        mark_for_cache(&mut system);
        let mut messages = messages(&request.shown(quirks.takes_images));
        // The newest mark writes the cache, and the one before it stands where the last call wrote.
        for message in messages.iter_mut().rev().filter(|message| message["role"] == "user").take(2) {
            mark_for_cache(&mut message["content"]);
        }

        let mut body = json!({
            "model": endpoint.model,
            "max_tokens": request.max_output_tokens,
            "stream": quirks.streams,
            "system": system,
            "messages": messages,
        });
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
            if !request.may_call {
                body["tool_choice"] = json!({"type": "none"});
            }
        }
        if let Some(temperature) = endpoint.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = &endpoint.reasoning_effort {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"] = json!({"effort": effort});
        }
        body
    }

    fn fold(&self, whole: &mut Value, mut chunk: Value) -> Added {
        if whole.is_null() {
            *whole = json!({"content": [], "usage": {}});
        }
        match chunk["type"].as_str().unwrap_or_default() {
            "message_start" => add_usage(whole, &chunk["message"]["usage"]),
            "content_block_start" => list_in(&mut whole["content"]).push(chunk["content_block"].take()),
            "content_block_delta" => {
                let block = whole["content"].get_mut(count(&chunk["index"]) as usize);
                let Some(block) = block.filter(|block| block.is_object()) else { return Added::Nothing };
                let delta = &chunk["delta"];
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if delta[field].is_string() {
                        append(&mut block[field], &delta[field]);
                    }
                }
                return delta["text"].as_str().map_or(Added::Other, |text| Added::Text(text.to_owned()));
            }
            "message_delta" => {
                whole["stop_reason"] = chunk["delta"]["stop_reason"].clone();
                whole["stop_details"] = chunk["delta"]["stop_details"].clone();
                add_usage(whole, &chunk["usage"]);
            }
            _ => return Added::Nothing,
        }
        Added::Other
    }

    fn has_ended(&self, whole: &Value) -> bool {
        whole["stop_reason"].is_string()
    }

    fn read(&self, whole: &Value) -> Completion {
        let mut reply = Reply::default();
        let mut blocks = Vec::new();
        for block in items(&whole["content"]) {
            match block["type"].as_str() {
                // The API sends empty text, and refuses to be sent any.
                Some("text") if text_of(&block["text"]).trim().is_empty() => {}
                Some("text") => {
                    reply.text += &text_of(&block["text"]);
                    blocks.push(text_block(&text_of(&block["text"])));
                }
                Some("tool_use") => {
                    let streamed = block.get("partial_json").filter(|json| *json != "");
                    let args = streamed.unwrap_or(&block["input"]);
                    let call = Call::new(text_of(&block["id"]), text_of(&block["name"]), args);
                    blocks.push(tool_use(&call));
                    reply.calls.push(call);
                }
                _ => blocks.push(block.clone()),
            }
        }
        // Thinking is signed, and must come back unchanged and in its place.
        if blocks.iter().any(|block| block["type"] != "text" && block["type"] != "tool_use") {
            reply.replay = blocks.into();
        }

        let mut stop = Stop::named(&whole["stop_reason"], !reply.calls.is_empty());
        let said = Some(reply.text.as_str()).filter(|text| !text.is_empty());
        if let (Stop::Refused(words), Some(more)) =
            (&mut stop, whole["stop_details"]["explanation"].as_str().or(said))
        {
            *words = more.to_owned();
        }
        let usage = &whole["usage"];
        let cached = count(&usage["cache_read_input_tokens"]);
        let cache_write = count(&usage["cache_creation_input_tokens"]);
        let input = count(&usage["input_tokens"]).saturating_add(cached).saturating_add(cache_write);
        let tokens = Tokens { input, output: count(&usage["output_tokens"]), cached, cache_write };
        Completion { reply, stop, tokens }
    }
}

/// All that comes between two replies is one message, in which the results of calls come first.
fn messages(shown: &[Message]) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for message in shown {
        let (role, blocks) = match message {
            Message::User { text, images } => ("user", content(text, images)),
            Message::Assistant(reply) => ("assistant", assistant(reply)),
            Message::Tool { call, text, images, is_error } => {
                let mut result = json!({"type": "tool_result", "tool_use_id": call.id});
                result["content"] = content(text, images).into();
                result["is_error"] = (*is_error).into();
                ("user", vec![result])
            }
        };
        match messages.last_mut().filter(|last| last["role"] == role) {
            Some(last) => list_in(&mut last["content"]).extend(blocks),
            None => messages.push(json!({"role": role, "content": blocks})),
        }
    }
    messages
}

fn assistant(reply: &Reply) -> Vec<Value> {
    if let Some(blocks) = reply.replay.as_array() {
        return blocks.clone();
    }
    let text = (!reply.text.trim().is_empty()).then(|| text_block(&reply.text));
    text.into_iter().chain(reply.calls.iter().map(tool_use)).collect()
}

fn content(text: &str, images: &[Image]) -> Vec<Value> {
    let image = |Image { media_type, base64 }: &Image| json!({"type": "image", "source": {"type": "base64", "media_type": media_type, "data": base64}});
    images.iter().map(image).chain([text_block(text)]).collect()
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool_use(call: &Call) -> Value {
    json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.replayed_args()})
}

fn tool(tool: &ToolSpec) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters})
}

/// Everything up to the last of `blocks` is then read from the cache, or written to it.
fn mark_for_cache(blocks: &mut Value) {
    if let Some(last) = list_in(blocks).last_mut() {
        last["cache_control"] = json!({"type": "ephemeral"});
    }
}

/// The counts in a stream are totals so far, and a later chunk may leave some out.
fn add_usage(whole: &mut Value, usage: &Value) {
    for (name, count) in usage.as_object().into_iter().flatten().filter(|(_, count)| count.is_u64()) {
        whole["usage"][name] = count.clone();
    }
}
