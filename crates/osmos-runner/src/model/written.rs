//! Tool calls that reach us as text, because the server didn't recognise them. Such a reply must not pass for an answer.

use osmos_model::suggest;
use serde_json::Value;

use crate::provider::{Call, ToolSpec};

/// How chat templates mark a call.
const MARKS: [&str; 11] = [
    "<tool_call>",
    "<|tool_call|>",
    "[TOOL_CALLS]",
    "<|python_tag|>",
    "<|tool_calls_section_begin|>",
    "<｜tool▁call",
    "<function=",
    "<function_call",
    "<invoke name=",
    "[TOOL_REQUEST]",
    "to=functions.",
];

pub(super) enum Written {
    None,
    /// They are marked as calls, or are the whole reply.
    Calls(Vec<Call>),
    /// The reply ends with calls, after some prose. They may be only quoted.
    AfterProse,
    /// Something is meant as a call, and can't be read as one.
    Broken,
}

pub(super) fn calls(text: &str, tools: &[ToolSpec]) -> Written {
    let is_mentioned =
        |at: &usize| text[..*at].ends_with(['`', '"']) || text[..*at].matches("```").count() % 2 == 1;
    let marked = MARKS.iter().filter_map(|mark| text.find(mark)).filter(|at| !is_mentioned(at)).min();
    if tools.is_empty() {
        return Written::None;
    }
    if let Some(at) = marked {
        let rest = text[at..].strip_prefix("[TOOL_CALLS]").unwrap_or(&text[at..]);
        let found = rest.find(['{', '[']).and_then(|start| parse(&rest[start..], tools));
        return found.map_or(Written::Broken, Written::Calls);
    }

    let (before, rest) = text.split_at(text.find(['{', '[']).unwrap_or(0));
    let is_whole_reply = matches!(before.trim(), "" | "```" | "```json" | "```python");
    let is_offered = |call: &Call| tools.iter().any(|tool| tool.name == call.name);
    match parse(rest, tools) {
        Some(calls) if is_whole_reply => Written::Calls(calls),
        Some(calls) if calls.iter().all(is_offered) => Written::AfterProse,
        None if is_whole_reply && begins_a_call(rest, tools) => Written::Broken,
        Some(_) | None => Written::None,
    }
}

/// Whether `text` starts as JSON that names a tool does, or as `[tool(…)]`, and is not followed by prose.
fn begins_a_call(text: &str, tools: &[ToolSpec]) -> bool {
    let squeezed: String = text.chars().filter(|c| !c.is_whitespace()).collect();
    let start = squeezed.trim_start_matches('[');
    let begins = |tool: &ToolSpec| {
        let forms = [format!("{{\"name\":\"{}\",", tool.name), format!("{}(", tool.name)];
        forms.iter().any(|form| start.starts_with(form))
    };
    let is_drafts = start.starts_with(r#"{"drafts":"#);
    is_drafts || (tools.iter().any(begins) && !text.ends_with('.'))
}

/// `None` unless `text` is nothing but calls, and the marks around them.
fn parse(mut text: &str, tools: &[ToolSpec]) -> Option<Vec<Call>> {
    let mut calls = Vec::new();
    while !text.is_empty() {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let value = values.next()?.ok()?;
        for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            calls.push(call(item, tools)?);
        }
        text = text[values.byte_offset()..].trim_start();
        while let Some(after) =
            ["</tool_call>", "```", ","].iter().chain(&MARKS).find_map(|it| text.strip_prefix(it))
        {
            text = after.trim_start();
        }
    }
    Some(calls).filter(|calls| !calls.is_empty())
}

fn call(item: &Value, tools: &[ToolSpec]) -> Option<Call> {
    let item = item.get("function").filter(|inner| inner.is_object()).unwrap_or(item);
    let typed = ["name", "tool"].iter().find_map(|field| item[field].as_str())?;
    let args = ["arguments", "parameters", "args"].iter().find_map(|field| item.get(field))?;
    // A call of a tool that doesn't exist is still no answer. Its result tells the model so.
    let name = suggest::only_match(typed, tools.iter().map(|tool| tool.name.as_str())).unwrap_or(typed);
    Some(Call::new(String::new(), name.to_owned(), args))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"name": "ops.restart", "arguments": {"host": "db-7"}}"#;

    fn read(text: &str) -> Written {
        let tool =
            ToolSpec { name: "ops_restart".into(), description: String::new(), parameters: Value::Null };
        calls(text, &[tool])
    }

    #[test]
    fn a_call_that_is_marked_or_is_the_whole_reply_is_made() {
        for text in [
            CALL.to_owned(),
            format!("```json\n[{CALL}]\n```"),
            format!("I will restart it. <tool_call>\n{CALL}\n</tool_call>"),
            format!("<|tool_call|>[{CALL}]"),
            format!("[TOOL_CALLS][{CALL}]"),
        ] {
            assert!(matches!(read(&text), Written::Calls(calls) if calls[0].name == "ops_restart"), "{text}");
        }
    }

    #[test]
    fn a_call_of_an_invented_tool_is_no_answer() {
        assert!(matches!(read(&CALL.replace("ops.restart", "write_notes")), Written::Calls(_)));
    }

    #[test]
    fn an_answer_that_quotes_a_call_makes_none() {
        assert!(matches!(read(&format!("You would send:\n```json\n{CALL}\n```")), Written::AfterProse));
        for text in
            [&format!("{CALL} is the form."), r#"{"name": "Ada"}"#, "Models write `<tool_call>` first."]
        {
            assert!(matches!(read(text), Written::None), "{text}");
        }
    }

    #[test]
    fn a_broken_call_is_no_answer() {
        for text in [
            r#"<tool_call>{"name": "ops_restart", "#,
            r#"{"name": "ops_restart", "arguments": {"host": "db-7"}"#,
            r#"[ops_restart(host="db-7")]"#,
            "<function=ops_restart>db-7</function>",
            "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>ops_restart",
            r#"{"drafts": []}"#,
        ] {
            assert!(matches!(read(text), Written::Broken), "{text}");
        }
    }
}
