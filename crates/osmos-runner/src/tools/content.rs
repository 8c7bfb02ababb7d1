//! Turns the result of an MCP tool into text and images. A part that no model can take is named, and never just dropped.

use base64::{Engine, prelude::BASE64_STANDARD};
use osmos_model::{call::CallOutcome, text::grouped};
use serde_json::Value;

use crate::{files::text_of_file, output::Output, provider::Image};

pub(super) fn output_of(result: &Value) -> Output {
    let mut images = Vec::new();
    let parts = result["content"].as_array().into_iter().flatten();
    let mut texts: Vec<String> = parts.map(|part| text_of(part, &mut images)).collect();

    // A server should repeat its structured result as text. Many give only a summary there.
    let structured = &result["structuredContent"];
    let repeats = |text: &String| {
        let parsed = serde_json::from_str::<Value>(text).unwrap_or_else(|_| text.as_str().into());
        let is_wrapped = structured.as_object().is_some_and(|fields| fields.len() == 1);
        parsed == *structured
            || (is_wrapped && (structured["result"] == parsed || structured["result"] == *text))
    };
    if !structured.is_null() && !texts.iter().any(repeats) {
        texts.push(structured.to_string());
    }
    let text = texts.join("\n");
    match result["isError"] == true {
        true => Output { outcome: CallOutcome::Failed, text: format!("It failed: {text}"), images },
        false => Output { outcome: CallOutcome::Done, text, images },
    }
}

fn text_of(part: &Value, images: &mut Vec<Image>) -> String {
    let resource = &part["resource"];
    match (part["type"].as_str(), part["text"].as_str(), resource["text"].as_str()) {
        (Some("text"), Some(text), _) => text.to_owned(),
        (Some("resource"), _, Some(text)) => format!("[The resource {}]\n{text}", resource["uri"]),
        (Some("resource"), _, None) => {
            format!(
                "[The resource {}]\n{}",
                resource["uri"],
                binary(&resource["blob"], &resource["mimeType"], images)
            )
        }
        (Some("image" | "audio"), ..) => binary(&part["data"], &part["mimeType"], images),
        _ => part.to_string(),
    }
}

fn binary(base64: &Value, media_type: &Value, images: &mut Vec<Image>) -> String {
    let bytes = BASE64_STANDARD.decode(base64.as_str().unwrap_or_default()).unwrap_or_default();
    let media_type = media_type.as_str().unwrap_or("an unknown type");
    let size = grouped(bytes.len() as u64);
    if let Some(image) = Image::of(&bytes) {
        images.push(image);
        return format!("[An image of {size} bytes]");
    }
    let is_text = ["text", "json", "xml"].iter().any(|word| media_type.contains(word));
    let text = text_of_file(&bytes).filter(|_| is_text);
    text.unwrap_or_else(|| {
        format!("[A part is left out, which no model can be shown: {size} bytes of {media_type}]")
    })
}
