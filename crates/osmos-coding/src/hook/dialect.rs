//! What each client sends to a hook, and what it wants back.

use std::path::PathBuf;

use osmos_model::team::{
    CodingClient::{self, *},
    Tokens,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Moment, change::Edit};

/// The fields that any client sends, under each of their names.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Input {
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    tool_name: Option<String>,
    tool_input: Value,
    pub(super) tool_use_id: Option<String>,
    prompt: Option<String>,
    pub(super) transcript_path: Option<PathBuf>,
    /// At the end of a turn.
    #[serde(alias = "prompt_response")]
    pub(super) last_assistant_message: Option<String>,
    /// Claude Code's subagents that outlast the turn.
    pub(super) background_tasks: Option<Vec<Value>>,
    /// What one of OpenCode's calls has spent.
    pub(super) spent: Option<Tokens>,
    pub(super) spent_money: Option<f64>,
    /// Why a session starts.
    pub(super) source: Option<String>,
    /// Why it ends.
    pub(super) reason: Option<String>,
    /// How Cursor's turn ended.
    pub(super) status: Option<String>,
    /// Set in a subagent.
    pub(super) agent_id: Option<String>,
    pub(super) cursor_version: Option<String>,
    pub(super) hook_event_name: Option<String>,
}

pub(super) enum Verdict {
    Nothing,
    /// Add this to the agent's context.
    Tell(String),
    /// The same, and show the user which agent this is.
    Greet {
        context: String,
        greeting: String,
    },
    /// Don't run the tool, for this reason.
    Deny(String),
    /// Don't stop, or wake up, and read this.
    GoOn(String),
    /// Show this to the user, and let the work go on.
    Warn(String),
}

/// What the hook's process prints, and how it exits.
#[derive(Default)]
pub struct Reply {
    pub stdout: String,
    pub stderr: String,
    pub code: u8,
}

impl Input {
    pub(super) fn session(&self) -> Option<String> {
        self.conversation_id.clone().or(self.session_id.clone()).filter(|id| !id.is_empty())
    }

    pub(super) fn folder(&self) -> PathBuf {
        let named =
            self.cwd.iter().chain(self.workspace_roots.iter().flatten()).find(|path| path.is_absolute());
        named.cloned().unwrap_or(".".into())
    }

    /// The changes that the tool is about to make.
    pub(super) fn edits(&self) -> Vec<Edit> {
        Edit::by_tool(self.tool(), &self.tool_input, &self.folder())
    }

    pub(super) fn tool(&self) -> &str {
        self.tool_name.as_deref().unwrap_or_default()
    }

    /// Whether the tool is one of ours, as any client names those.
    pub(super) fn calls_osmos(&self) -> bool {
        ["mcp__osmos__", "mcp_osmos_", "osmos_"].iter().any(|start| self.tool().starts_with(start))
    }

    /// The name under which a subagent calls one of our tools.
    pub(super) fn named_subagent(&self) -> Option<&str> {
        self.tool_input["as"].as_str().filter(|_| self.calls_osmos())
    }

    /// Claude Code also reports as a prompt that a subagent has ended, or that a hook woke it.
    pub(super) fn is_from_client(&self) -> bool {
        self.prompt.as_ref().is_some_and(|prompt| prompt.starts_with("<task-notification>"))
    }

    /// Makes this a call of a subagent of the session `parent`.
    pub(super) fn adopt_by(&mut self, parent: String) {
        self.agent_id = self.conversation_id.replace(parent);
    }
}

impl Verdict {
    pub(super) fn reply(self, client: CodingClient, moment: Moment) -> Reply {
        let event = moment.event(client);
        let output = match (self, client) {
            (Self::GoOn(text), _) if moment == Moment::Wake => {
                return Reply { stderr: text, code: 2, ..Reply::default() };
            }
            (Self::Deny(text), Cursor) => {
                json!({"permission": "deny", "agent_message": text, "user_message": text})
            }
            (Self::Deny(text), Gemini) => json!({"decision": "deny", "reason": text}),
            (Self::Deny(text), _) => json!({
                "hookSpecificOutput": {"hookEventName": event, "permissionDecision": "deny", "permissionDecisionReason": text}
            }),
            (Self::Tell(text) | Self::Greet { context: text, .. }, Cursor) => {
                json!({"additional_context": text})
            }
            (Self::Tell(text), _) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
            }
            (Self::Greet { context, greeting }, _) => json!({
                "hookSpecificOutput": {"hookEventName": event, "additionalContext": context},
                "systemMessage": greeting,
            }),
            (Self::GoOn(text), Cursor) => json!({"followup_message": text}),
            (Self::GoOn(text), Gemini) => json!({"decision": "deny", "reason": text}),
            (Self::GoOn(text), _) => json!({"decision": "block", "reason": text}),
            // Cursor blocks the action if such a hook gives no answer. This one grants no approval.
            (verdict, Cursor) => {
                let mut output = match moment {
                    Moment::BeforeTool | Moment::SubagentStart => json!({"permission": "allow"}),
                    Moment::Prompt => json!({"continue": true}),
                    _ => json!({}),
                };
                if let Self::Warn(text) = verdict {
                    output["user_message"] = text.into();
                }
                output
            }
            (Self::Warn(text), _) => json!({"systemMessage": text}),
            (Self::Nothing, _) => return Reply::default(),
        };
        Reply { stdout: format!("{output}\n"), ..Reply::default() }
    }
}
