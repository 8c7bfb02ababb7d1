//! What a tool gives back to a model.

use osmos_model::{Refusal, call::CallOutcome};

use crate::provider::Image;

/// What came of a call that was made.
#[derive(Clone)]
pub(crate) struct Output {
    pub(crate) outcome: CallOutcome,
    pub(crate) text: String,
    pub(crate) images: Vec<Image>,
}

impl Output {
    pub(crate) fn new(outcome: CallOutcome, text: impl Into<String>) -> Self {
        Self { outcome, text: text.into(), images: Vec::new() }
    }

    pub(crate) fn done(text: impl Into<String>) -> Self {
        Self::new(CallOutcome::Done, text)
    }

    /// `cause` completes "The call was cut off:".
    pub(crate) fn unknown(cause: &str) -> Self {
        Self::new(CallOutcome::Unknown, osmos_guard::calls::cut_off(cause))
    }
}

impl From<Refusal> for Output {
    fn from(refusal: Refusal) -> Self {
        Self::new(CallOutcome::Failed, refusal.to_text())
    }
}
