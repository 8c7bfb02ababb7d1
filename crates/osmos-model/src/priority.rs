//! How soon a task is wanted.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Refusal;

/// From 0, which is taken first, to 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Priority(pub u8);

const WORDS: [&[&str]; 5] =
    [&["critical", "urgent"], &["high"], &["normal", "medium"], &["low"], &["backlog"]];

impl Priority {
    /// Reads `1`, `"P1"` or `"high"`.
    pub fn read(value: &Value) -> Result<Self, Refusal> {
        let typed = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_lowercase());
        let digit = typed.strip_prefix('p').unwrap_or(&typed).trim_end_matches(".0");
        let mut levels = (0..).zip(WORDS);
        let found = levels.find(|(level, words)| digit == level.to_string() || words.contains(&&*typed));
        found.map(|(level, _)| Self(level)).ok_or_else(|| {
            let hint = "use 0 (first) to 4 (last), or critical, high, normal, low or backlog";
            Refusal::invalid("this `priority` is not one", hint)
        })
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self(2)
    }
}
