//! When hooks run, and each client's own names for that.

use osmos_model::team::CodingClient::{self, *};

/// Its name is an argument in the clients' settings.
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
    /// The user has cut the turn short.
    Interrupt,
    SubagentStart,
    SubagentStop,
    /// A call of the model has ended. Only our plug-in for OpenCode reports it.
    Usage,
}

impl Moment {
    pub const ALL: [Self; 12] = [
        Self::Start,
        Self::Prompt,
        Self::BeforeTool,
        Self::AfterTool,
        Self::Compact,
        Self::Stop,
        Self::Wake,
        Self::End,
        Self::Interrupt,
        Self::SubagentStart,
        Self::SubagentStop,
        Self::Usage,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Prompt => "prompt",
            Self::BeforeTool => "before-tool",
            Self::AfterTool => "after-tool",
            Self::Compact => "compact",
            Self::Stop => "stop",
            Self::Wake => "wake",
            Self::End => "end",
            Self::Interrupt => "interrupt",
            Self::SubagentStart => "subagent-start",
            Self::SubagentStop => "subagent-stop",
            Self::Usage => "usage",
        }
    }

    /// The client's own name for it, if it has such a hook.
    pub(crate) fn event(self, client: CodingClient) -> Option<&'static str> {
        Self::hooked_in(client).iter().find(|(moment, _)| *moment == self).map(|(_, event)| *event)
    }

    /// The hooks that go in a client's settings.
    pub(crate) fn hooked_in(client: CodingClient) -> &'static [(Self, &'static str)] {
        // Claude Code and Codex start a session again after a compaction, so they need no hook on that.
        match client {
            Claude => &[
                (Self::Start, "SessionStart"),
                (Self::Prompt, "UserPromptSubmit"),
                (Self::BeforeTool, "PreToolUse"),
                (Self::AfterTool, "PostToolUse"),
                (Self::Stop, "Stop"),
                (Self::Stop, "StopFailure"),
                (Self::Interrupt, "Interrupt"),
                (Self::SubagentStop, "SubagentStop"),
                (Self::End, "SessionEnd"),
                (Self::Wake, "Stop"),
                (Self::Wake, "SessionStart"),
                // After an interrupt, only a hook that began before it can wake the agent.
                (Self::Wake, "UserPromptSubmit"),
            ],
            Codex => &[
                (Self::Start, "SessionStart"),
                (Self::Prompt, "UserPromptSubmit"),
                (Self::BeforeTool, "PreToolUse"),
                (Self::AfterTool, "PostToolUse"),
                (Self::Stop, "Stop"),
                (Self::Interrupt, "Interrupt"),
                (Self::SubagentStop, "SubagentStop"),
                (Self::End, "SessionEnd"),
            ],
            Gemini => &[
                (Self::Start, "SessionStart"),
                (Self::Prompt, "BeforeAgent"),
                (Self::BeforeTool, "BeforeTool"),
                (Self::AfterTool, "AfterTool"),
                (Self::Compact, "PreCompress"),
                (Self::Stop, "AfterAgent"),
                (Self::End, "SessionEnd"),
            ],
            Cursor => &[
                (Self::Start, "sessionStart"),
                (Self::Prompt, "beforeSubmitPrompt"),
                (Self::BeforeTool, "preToolUse"),
                (Self::AfterTool, "postToolUse"),
                (Self::Compact, "preCompact"),
                (Self::Stop, "stop"),
                (Self::SubagentStart, "subagentStart"),
                (Self::SubagentStop, "subagentStop"),
                (Self::End, "sessionEnd"),
            ],
            // Its plug-in runs them.
            Opencode => &[],
        }
    }

    pub(crate) fn matcher(self, client: CodingClient) -> Option<&'static str> {
        // Gemini CLI fires the automatic one before every request, whether or not it then compresses.
        (self == Self::Compact && client == Gemini).then_some("manual")
    }
}
