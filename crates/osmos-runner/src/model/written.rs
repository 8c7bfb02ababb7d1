//! Tool calls that reach us as text, because the server didn't recognise them. Such a reply must not pass for an answer.

use osmos_model::suggest;
use serde_json::Value;

use crate::provider::{Call, ToolSpec};

/// How chat templates mark a call.
const MARKS: [&str; 6] =
    ["<tool_call>", "<|tool_call|>", "[TOOL_CALLS]", "<|python_tag|>", "<function=", "<function_calls>"];

/// The calls in `text`, or why it is neither an answer nor a call.
///
/// An answer may quote a call, so one counts only if it is marked or is the whole reply. A small model announces its call
/// in prose, so for that one it is enough that the reply ends with it.
pub(super) fn calls(text: &str, tools: &[ToolSpec], is_small: bool) -> Result<Vec<Call>, String> {
    let starts_line = |at: &usize| text[..*at].trim_end_matches(' ').ends_with('\n') || *at == 0;
    let is_in_code = |at: &usize| text[..*at].matches("```").count() % 2 == 1;
    let marked =
        MARKS.iter().filter_map(|mark| text.find(mark)).filter(|at| starts_line(at) && !is_in_code(at)).min();
    let Some(start) = text[marked.unwrap_or(0)..].find(['{', '[']).filter(|_| !tools.is_empty()) else {
        return if marked.is_some() && !tools.is_empty() { Err(UNREADABLE.into()) } else { Ok(Vec::new()) };
    };
    let (before, mut rest) = text[marked.unwrap_or(0)..].split_at(start);
    rest = rest.strip_prefix("[TOOL_CALLS]").unwrap_or(rest);
    let is_whole_reply = matches!(before.trim(), "" | "```" | "```json");

    let found = (marked.is_some() || is_whole_reply || is_small).then(|| parse(rest, tools)).flatten();
    match (found, marked) {
        (Some(calls), _) => Ok(calls),
        (None, Some(_)) => Err(UNREADABLE.into()),
        (None, None) => Ok(Vec::new()),
    }
}

const UNREADABLE: &str = "it holds a tool call that can't be read, or that names no tool of yours";

/// `None` unless `text` is nothing but calls of `tools`, and the marks around them.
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
    let name = suggest::only_match(typed, tools.iter().map(|tool| &tool.name))?;
    Some(Call::new(String::new(), name.clone(), args))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: &str = r#"{"name": "ops.restart", "arguments": {"host": "db-7"}}"#;

    fn names(text: &str, is_small: bool) -> Result<Vec<String>, String> {
        let tools =
            [ToolSpec { name: "ops_restart".into(), description: String::new(), parameters: Value::Null }];
        Ok(calls(text, &tools, is_small)?.into_iter().map(|call| call.name).collect())
    }

    #[test]
    fn a_call_that_is_marked_or_is_the_whole_reply_is_made() {
        for text in [
            CALL.to_owned(),
            format!("```json\n[{CALL}]\n```"),
            format!("I will restart it.\n<tool_call>\n{CALL}\n</tool_call>"),
            format!("<|tool_call|>[{CALL}]"),
            format!("[TOOL_CALLS][{CALL}]"),
        ] {
            assert_eq!(names(&text, false).unwrap(), ["ops_restart"], "{text}");
        }
        assert_eq!(names(&format!("I will restart it. [{CALL}]"), true).unwrap(), ["ops_restart"]);
    }

    #[test]
    fn an_answer_that_quotes_a_call_makes_none() {
        for text in
            [format!("You would send {CALL}"), format!("{CALL} is the form."), r#"{"name": "Ada"}"#.into()]
        {
            assert!(names(&text, false).unwrap().is_empty(), "{text}");
        }
    }

    #[test]
    fn a_broken_call_is_no_answer() {
        assert!(names("<tool_call>{\"name\": \"ops_restart\", ", false).is_err());
        assert!(names("<function=ops_restart>db-7</function>", false).is_err());
    }
}
