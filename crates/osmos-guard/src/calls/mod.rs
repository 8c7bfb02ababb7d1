//! A tool call under the team's rules: what it holds, and its record in the log.

mod hold;
mod record;
mod secrets;

pub use self::{
    hold::Hold,
    record::{Announcement, Begun},
    secrets::Secrets,
};

/// What a model is told of a call that has no result. `cause` completes the first sentence.
pub fn cut_off(cause: &str) -> String {
    let advice = "It may or may not have had its effect, so find that out before you repeat it.";
    format!("The call was cut off, outcome unknown: {cause}. {advice}")
}
