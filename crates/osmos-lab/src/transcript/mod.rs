//! Another program's record of what its agents did. Each format has a small reader into one model, which knows tool calls.

mod autogen;
mod blocks;
mod builder;
mod chat;
mod claude_code;
mod codex;
mod gemini_cli;
mod json;
mod langchain;
mod langsmith;
mod open_telemetry;
mod openhands;
mod pydantic_ai;
mod responses;
#[cfg(test)]
mod tests;

use std::path::Path;

use osmos_model::Refusal;
use serde_json::Value;

use self::builder::Builder;

pub struct Transcript {
    pub format: &'static str,
    pub messages: Vec<Message>,
    /// Whether its last record was only half written.
    pub is_cut: bool,
}

/// What somebody said, and the tools that it called in the same breath.
pub struct Message {
    /// Its place among the file's records, from 0.
    pub step: u64,
    pub role: Role,
    pub speaker: String,
    pub audience: Audience,
    pub text: String,
    pub calls: Vec<Call>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Agent,
    /// The user, or whoever wrote the system prompt.
    Human,
    /// Output that answers no call in the file.
    Environment,
}

#[derive(Debug, PartialEq)]
pub enum Audience {
    Everyone,
    Agent(String),
    /// It is a thought.
    Itself,
}

pub struct Call {
    pub tool: String,
    pub arguments: String,
    pub result: Option<String>,
    pub has_failed: bool,
}

struct Format {
    name: &'static str,
    /// Whether a record can be of no other format.
    is_its: fn(&Value) -> bool,
    read: fn(&[Value], &mut Builder<'_>) -> Result<(), Refusal>,
}

/// The first that knows one of a file's records reads them all. Failing that, they are chat messages.
const FORMATS: [Format; 11] = [
    claude_code::FORMAT,
    codex::SESSION,
    codex::EXEC,
    gemini_cli::FORMAT,
    open_telemetry::FORMAT,
    langsmith::FORMAT,
    openhands::FORMAT,
    autogen::FORMAT,
    pydantic_ai::FORMAT,
    langchain::FORMAT,
    responses::FORMAT,
];

/// Where a document keeps its records, if they are not all that there is to it.
const LISTS: [&str; 13] = [
    "/messages",
    "/history",
    "/chat_history",
    "/values/messages",
    "/channel_values/messages",
    "/llm_context/messages",
    "/0/messages",
    "/0/values/messages",
    "/output",
    "/input",
    "/events",
    "/runs",
    "/spans",
];

impl Transcript {
    /// `path` is where the text is from, if that is a file. Claude Code keeps its subagents' steps beside it.
    pub fn parse(text: &str, path: Option<&Path>) -> Result<Self, Refusal> {
        let (values, is_cut) =
            json::values(text).map_err(|error| unknown(format!("this transcript is not JSON: {error}")))?;
        let records = records_in(&values);
        let format = FORMATS.iter().find(|format| records.iter().any(format.is_its)).unwrap_or(&chat::FORMAT);
        let mut builder = Builder::new(format.name, path);
        (format.read)(records, &mut builder)?;
        Ok(Self { format: format.name, messages: builder.finish(), is_cut })
    }

    /// A group chat has no user. Its first speaker sets the task.
    pub(crate) fn may_open_with_its_task(&self) -> bool {
        self.format == chat::FORMAT.name
    }
}

fn records_in(values: &[Value]) -> &[Value] {
    let [document] = values else { return values };
    // A span or a run has a list of `events` of its own.
    if FORMATS.iter().any(|format| (format.is_its)(document)) {
        return values;
    }
    let listed = LISTS.iter().find_map(|pointer| document.pointer(pointer)?.as_array());
    listed.or_else(|| autogen::thread_of_team(document)).or(document.as_array()).map_or(values, Vec::as_slice)
}

fn unknown(detail: String) -> Refusal {
    let names = FORMATS.map(|format| format.name).join(", ");
    let hint =
        format!("give chat messages, each with `content` and a `name` or `role`, or one of these: {names}");
    Refusal::invalid(detail, hint)
}

impl Message {
    /// Its words, and its calls with their results.
    pub(crate) fn in_full(&self) -> String {
        let mut text = self.text.clone();
        for Call { tool, arguments, result, has_failed } in &self.calls {
            let outcome = if *has_failed { "failed" } else { "gave" };
            text += &format!("\n{tool}({arguments})");
            if let Some(result) = result {
                text += &format!(" {outcome}: {result}");
            }
        }
        text.trim_start().to_owned()
    }
}
