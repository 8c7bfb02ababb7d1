//! What a server's response says of how a call has ended.

use axum::http::StatusCode;
use osmos_model::call::CallOutcome;
use serde_json::Value;

use crate::calls::cut_off;

/// How a call has ended, as the log has it.
pub(crate) struct Ending {
    pub(crate) outcome: CallOutcome,
    pub(crate) text: String,
}

pub(crate) enum Progress {
    Ended(Ending),
    /// The client is to send the call again, with the input that the server has asked it for.
    NeedsInput,
    /// The work goes on in the server, as the task with this id.
    Task(Value),
}

impl Ending {
    pub(crate) fn failed(text: impl Into<String>) -> Self {
        Self { outcome: CallOutcome::Failed, text: text.into() }
    }

    pub(crate) fn unknown(cause: &str) -> Self {
        Self { outcome: CallOutcome::Unknown, text: cut_off(cause) }
    }

    fn of_result(result: &Value) -> Self {
        let describe = |part: &Value| match part["text"].as_str().or(part["resource"]["text"].as_str()) {
            Some(text) => text.to_owned(),
            None => format!("[A part of the type {}]", part["type"]),
        };
        let mut texts: Vec<_> = result["content"].as_array().into_iter().flatten().map(describe).collect();
        if texts.is_empty() {
            texts.extend(result.get("structuredContent").map(Value::to_string));
        }
        let outcome = if result["isError"] == true { CallOutcome::Failed } else { CallOutcome::Done };
        Self { outcome, text: texts.join("\n") }
    }

    /// `None` while the task goes on.
    pub(crate) fn of_task(task: &Value) -> Option<Self> {
        let said = task["error"]["message"].as_str().or(task["statusMessage"].as_str()).unwrap_or_default();
        match task["status"].as_str() {
            Some("working" | "input_required") => None,
            Some("completed") if task["result"].is_object() => Some(Self::of_result(&task["result"])),
            // In MCP 2025-11-25 a server may forget a task once its result is fetched, so that is left to the client.
            Some("completed") => {
                Some(Self { outcome: CallOutcome::Done, text: "Its task has completed.".into() })
            }
            Some("failed") => Some(Self::failed(said)),
            _ => Some(Self::unknown("its task was cancelled")),
        }
    }
}

impl Progress {
    /// `response` is null if the reply was no JSON.
    pub(crate) fn of(status: StatusCode, response: &Value) -> Self {
        let result = &response["result"];
        // MCP 2025-11-25 nests a task, and later versions don't.
        let task = if result["resultType"] == "task" { result } else { &result["task"] };
        match response["error"]["message"].as_str() {
            Some(error) => Self::Ended(Ending::failed(error)),
            None if task["taskId"].is_string() => Self::Task(task["taskId"].clone()),
            None if result["resultType"] == "input_required" => Self::NeedsInput,
            None if result.is_object() => Self::Ended(Ending::of_result(result)),
            None if status.is_client_error() => {
                Self::Ended(Ending::failed(format!("Its server answered {status}.")))
            }
            // A proxy in front of the server may have given up on a call that goes on.
            None => Self::Ended(Ending::unknown(&format!("its server answered {status}, with no result"))),
        }
    }
}
