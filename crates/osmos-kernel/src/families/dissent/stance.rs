//! Whether two conclusions agree, judged by their stems and their negations.
//!
//! | One says | The other says | They |
//! | --- | --- | --- |
//! | the disk is failing | disk fails | agree: the stems of one are among the other's |
//! | the disk is failing | the disk isn't failing | differ: the same, with one negation |
//! | the disk is failing | the cable is loose | differ if both answer one `topic`, and are otherwise unrelated |

use osmos_model::{Body, body};
use osmos_text::words;
use serde_json::Value;

const NEGATIONS: [&str; 6] = ["not", "no", "never", "without", "false", "none"];
/// Each is written out before words are compared, the longer ones first.
const CONTRACTIONS: [(&str, &str); 4] =
    [("cannot", "can not"), ("can't", "can not"), ("won't", "will not"), ("n't", " not")];
/// How much of a conclusion is read.
const WORDS: usize = 64;

/// What a claim concludes.
pub(super) struct Stance {
    has_topic: bool,
    stems: Vec<String>,
    is_negated: bool,
}

impl Stance {
    pub(super) fn of(claim: &Body) -> Option<Self> {
        let mut said = body::text_of(claim.get("conclusion")?).to_lowercase().replace('’', "'");
        for (short, long) in CONTRACTIONS {
            said = said.replace(short, long);
        }
        let (negations, rest): (Vec<_>, Vec<_>) =
            words::split(&said).take(WORDS).partition(|word| NEGATIONS.contains(&word.as_str()));

        let stems = words::stems_of(rest.iter().map(String::as_str));
        let mut stems = Vec::from_iter(stems.iter().map(ToString::to_string));
        // "up" and "7" have no stems, and may be all that a conclusion says.
        for word in &rest {
            let is_state = rest.len() == 1 && matches!(word.as_str(), "up" | "on" | "out");
            let is_digit = word.len() == 1 && word.parse::<u8>().is_ok();
            if is_state || is_digit {
                stems.push(word.to_string());
            }
        }
        Some(Self {
            has_topic: claim.get("topic").is_some_and(Value::is_string),
            stems,
            is_negated: negations.len() % 2 == 1,
        })
    }

    /// `None` if the two say nothing of each other. Without a topic, only a plain denial is a contradiction.
    pub(super) fn agrees(&self, other: &Self) -> Option<bool> {
        if self.is_within(other) || other.is_within(self) {
            return Some(self.is_negated == other.is_negated);
        }
        let both_assert = !self.is_negated && !other.is_negated;
        let one_is_bare = self.stems.is_empty() || other.stems.is_empty();
        (self.has_topic && (both_assert || one_is_bare)).then_some(false)
    }

    fn is_within(&self, other: &Self) -> bool {
        self.stems.is_empty() == other.stems.is_empty()
            && self.stems.iter().all(|stem| other.stems.contains(stem))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn agree(topic: Option<&str>, one: &str, other: &str) -> Option<bool> {
        let stance = |said| Stance::of(json!({"topic": topic, "conclusion": said}).as_object().unwrap());
        stance(one).unwrap().agrees(&stance(other).unwrap())
    }

    #[test]
    fn conclusions_agree_differ_or_are_unrelated() {
        assert_eq!(agree(None, "the disk is failing", "disk fails"), Some(true));
        assert_eq!(agree(None, "the disk is failing", "the disk isn't failing"), Some(false));
        assert_eq!(agree(None, "the disk is failing", "the cable is loose"), None);
        assert_eq!(agree(Some("cause"), "the disk is failing", "the cable is loose"), Some(false));
    }
}
