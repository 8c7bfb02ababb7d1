//! Why a text is not a name, a type or a resource.

/// It becomes a refusal wherever one is returned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{detail}\n  hint: {hint}")]
pub struct Malformed {
    pub detail: String,
    pub hint: String,
    pub(crate) is_too_long: bool,
}

impl Malformed {
    pub(crate) fn new(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { detail: detail.into(), hint: hint.into(), is_too_long: false }
    }
}
