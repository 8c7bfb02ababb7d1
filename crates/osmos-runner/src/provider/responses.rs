//! OpenAI's responses. Its newest models take tools and reason only here. Nothing is stored at the provider.

use osmos_model::team::Tokens;
use serde_json::{Value, json};

use super::{
    Added, Api, Call, Completion, Endpoint, Image, Message, Quirks, Reply, Request, Stop, ToolSpec,
    chat::cache_key, count, items, list_in, text_of,
};

pub(super) struct Responses;

impl Api for Responses {
    fn path(&self) -> &'static str {
        "responses"
    }

    fn body(&self, endpoint: &Endpoint, quirks: &Quirks, request: &Request<'_>) -> Value {
        let input: Vec<Value> = request.shown(quirks.takes_images).iter().flat_map(input_items).collect();
        let mut body = json!({
            "model": endpoint.model,
            "instructions": request.system,
            "input": input,
            "max_output_tokens": request.max_output_tokens,
            "stream": quirks.streams,
            "store": false,
        });
        if quirks.takes_encrypted_reasoning {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if !request.tools.is_empty() {
            body["tools"] = request.tools.iter().map(tool).collect();
            if !request.may_call {
                body["tool_choice"] = "none".into();
            }
        }
        if let Some(schema) = quirks.schema_for(request) {
            let format = json!({"type": "json_schema", "name": "reply", "schema": schema, "strict": false});
            body["text"] = json!({"format": format});
        }
        if let Some(temperature) = endpoint.temperature {
            body["temperature"] = temperature.into();
        }
        if let Some(effort) = &endpoint.reasoning_effort {
            body["reasoning"] = json!({"effort": effort});
        }
        if quirks.takes_cache_key {
            body["prompt_cache_key"] = cache_key(request).into();
        }
        body
    }

    fn fold(&self, whole: &mut Value, mut chunk: Value) -> Added {
        match chunk["type"].as_str().unwrap_or_default() {
            "response.output_text.delta" => return Added::Text(text_of(&chunk["delta"])),
            "response.output_item.done" => list_in(&mut whole["output"]).push(chunk["item"].take()),
            "response.completed" | "response.incomplete" if chunk["response"].is_object() => {
                // Some gateways leave the output out of the last event.
                let streamed = whole["output"].take();
                *whole = chunk["response"].take();
                if items(&whole["output"]).is_empty() {
                    whole["output"] = streamed;
                }
            }
            other if other.ends_with(".delta") => {}
            _ => return Added::Nothing,
        }
        Added::Other
    }

    fn has_ended(&self, whole: &Value) -> bool {
        whole["status"].is_string()
    }

    fn read(&self, whole: &Value) -> Completion {
        let output = items(&whole["output"]);
        let of_type = |name: &'static str| output.iter().filter(move |item| item["type"] == name);
        let parts = || of_type("message").flat_map(|message| items(&message["content"]));
        let call =
            |item: &Value| Call::new(text_of(&item["call_id"]), text_of(&item["name"]), &item["arguments"]);

        // A message in the phase `commentary` is a remark on the way to the answer.
        let answers = of_type("message").filter(|message| message["phase"] != "commentary");
        let texts = answers.flat_map(|message| items(&message["content"]));
        let has_reasoning = of_type("reasoning").any(|item| item["encrypted_content"].is_string());
        let reply = Reply {
            text: texts.filter_map(|part| part["text"].as_str()).collect(),
            calls: of_type("function_call").map(call).collect(),
            replay: if has_reasoning { output.into() } else { Value::Null },
        };
        let refusal = parts().find_map(|part| part["refusal"].as_str());
        let reason = whole["incomplete_details"].get("reason").unwrap_or(&whole["status"]);
        let stop = match refusal {
            Some(words) => Stop::Refused(words.to_owned()),
            None => Stop::named(reason, !reply.calls.is_empty()),
        };
        let usage = &whole["usage"];
        let tokens = Tokens {
            input: count(&usage["input_tokens"]),
            output: count(&usage["output_tokens"]),
            cached: count(&usage["input_tokens_details"]["cached_tokens"]),
            cache_write: count(&usage["input_tokens_details"]["cache_write_tokens"]),
        };
        Completion { reply, stop, tokens }
    }
}

fn input_items(message: &Message) -> Vec<Value> {
    match message {
        Message::User { text, images } => vec![json!({"role": "user", "content": content(text, images)})],
        Message::Assistant(reply) if reply.replay.is_array() => items(&reply.replay).to_vec(),
        Message::Assistant(reply) => {
            let text = (!reply.text.is_empty()).then(|| json!({"role": "assistant", "content": reply.text}));
            let call = |call: &Call| {
                let arguments = call.replayed_args().to_string();
                json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments})
            };
            text.into_iter().chain(reply.calls.iter().map(call)).collect()
        }
        Message::Tool { call, text, images, .. } => {
            vec![json!({"type": "function_call_output", "call_id": call.id, "output": content(text, images)})]
        }
    }
}

fn content(text: &str, images: &[Image]) -> Value {
    if images.is_empty() {
        return text.into();
    }
    let image = |image: &Image| json!({"type": "input_image", "image_url": image.data_url()});
    images.iter().map(image).chain([json!({"type": "input_text", "text": text})]).collect()
}

/// Strict mode is the default here, and it would make every optional argument a required one.
fn tool(ToolSpec { name, description, parameters }: &ToolSpec) -> Value {
    json!({"type": "function", "name": name, "description": description, "parameters": parameters, "strict": false})
}
