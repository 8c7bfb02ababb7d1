//! Why a file can't be imported.

pub(crate) const FORMATS_HINT: &str = "Osmos reads Markdown checklists, Backlog.md tasks, and JSON from Beads, \
                                       GitHub, GitLab and Task Master";

/// A reason to import nothing at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Error {
    pub detail: String,
    /// What to do next.
    pub hint: String,
    /// Whether the file is over a limit, as opposed to malformed.
    pub is_too_large: bool,
}

impl Error {
    pub(crate) fn invalid(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { detail: detail.into(), hint: hint.into(), is_too_large: false }
    }

    pub(crate) fn too_large(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { detail: detail.into(), hint: hint.into(), is_too_large: true }
    }
}

/// How much of the file's own text a message repeats.
const QUOTED_CHARS: usize = 80;

/// Text from the file, made short and safe to print in a message.
pub(crate) fn quoted(text: &str) -> String {
    let mut chars = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = chars.by_ref().take(QUOTED_CHARS).collect();
    let ellipsis = if chars.next().is_some() { "…" } else { "" };
    format!("\"{start}{ellipsis}\"")
}
