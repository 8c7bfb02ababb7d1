//! What each client sends to a hook, and what it wants back.

use std::path::PathBuf;

use osmos_model::team::CodingClient::{self, *};
use serde::Deserialize;
use serde_json::{Value, json};

/// When a hook runs. Its name is an argument in the clients' settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    Start,
    Prompt,
    BeforeTool,
    AfterTool,
    Compact,
    Stop,
    /// In the background, while the agent is idle.
    Wake,
    End,
}

/// The fields that any client sends, under each of their names.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Input {
    session_id: Option<String>,
    conversation_id: Option<String>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    tool_name: Option<String>,
    tool_input: Value,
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

impl Moment {
    pub const ALL: [Self; 8] = [
        Self::Start,
        Self::Prompt,
        Self::BeforeTool,
        Self::AfterTool,
        Self::Compact,
        Self::Stop,
        Self::Wake,
        Self::End,
    ];

    pub fn name(self) -> &'static str {
        ["start", "prompt", "before-tool", "after-tool", "compact", "stop", "wake", "end"][self as usize]
    }

    /// The client's own name for it, if it has such a hook.
    pub(crate) fn event(self, client: CodingClient) -> Option<&'static str> {
        // Claude Code and Codex start a session again after a compaction, so they need no hook on that.
        let events = match client {
            Claude => [
                "SessionStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "",
                "Stop",
                "Stop",
                "SessionEnd",
            ],
            Codex => [
                "SessionStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "",
                "Stop",
                "",
                "SessionEnd",
            ],
            Gemini => [
                "SessionStart",
                "BeforeAgent",
                "BeforeTool",
                "AfterTool",
                "PreCompress",
                "AfterAgent",
                "",
                "SessionEnd",
            ],
            Cursor => [
                "sessionStart",
                "beforeSubmitPrompt",
                "preToolUse",
                "postToolUse",
                "preCompact",
                "stop",
                "",
                "sessionEnd",
            ],
        };
        Some(events[self as usize]).filter(|event| !event.is_empty())
    }

    pub(crate) fn matcher(self, client: CodingClient) -> Option<&'static str> {
        match (self, client) {
            (Self::BeforeTool, Claude) => Some("Edit|Write|MultiEdit|NotebookEdit"),
            // Codex also applies patches through its shell.
            (Self::BeforeTool, Codex) => Some("Edit|Write|Bash"),
            (Self::BeforeTool, Gemini) => Some("write_file|replace"),
            // Gemini CLI fires the automatic one before every request, whether or not it then compresses.
            (Self::Compact, Gemini) => Some("manual"),
            _ => None,
        }
    }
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

    /// The files that the tool is about to change.
    pub(super) fn edited(&self) -> Vec<PathBuf> {
        const EDITORS: [&str; 7] =
            ["Edit", "Write", "MultiEdit", "NotebookEdit", "Delete", "write_file", "replace"];
        const HEADERS: [&str; 4] =
            ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
        let tool = self.tool_name.as_deref().unwrap_or_default();
        let text = |field| self.tool_input[field].as_str();
        let named = ["file_path", "notebook_path", "path"]
            .into_iter()
            .find_map(text)
            .filter(|_| EDITORS.contains(&tool));
        let patch = text("command")
            .filter(|command| tool == "apply_patch" || command.contains("apply_patch"))
            .unwrap_or_default();
        let patched =
            patch.lines().filter_map(|line| HEADERS.iter().find_map(|header| line.strip_prefix(header)));
        // A shell may change folder before it applies a patch.
        let moved = patch
            .strip_prefix("cd ")
            .and_then(|rest| rest.split_once(" &&"))
            .map(|(to, _)| to.trim_matches(['"', '\'']));
        let folder = self.folder().join(moved.or(text("workdir")).unwrap_or_default());
        named.into_iter().chain(patched).map(|path| folder.join(path.trim_end())).collect()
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
            (Self::Tell(text), Cursor) => json!({"additional_context": text}),
            (Self::Tell(text), _) => {
                json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
            }
            (Self::GoOn(text), Cursor) => json!({"followup_message": text}),
            (Self::GoOn(text), Gemini) => json!({"decision": "deny", "reason": text}),
            (Self::GoOn(text), _) => json!({"decision": "block", "reason": text}),
            // Cursor blocks the action if such a hook gives no answer. This one grants no approval.
            (verdict, Cursor) => {
                let mut output = match moment {
                    Moment::BeforeTool => json!({"permission": "allow"}),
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
