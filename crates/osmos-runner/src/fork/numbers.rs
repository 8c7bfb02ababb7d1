//! Tells that two prompts are the same, though their events have other numbers.
//!
//! A fork adds events of its own, such as its new tokens, so the task that was #14 may be #17 there. A prompt is known by
//! its words without those numbers. The two lists of numbers then say how to rewrite a recorded reply:
//!
//! ```text
//! recorded   "It is the task #14. #16 bo: done"   [14, 16]     reply   read({"event": 16})
//! now        "It is the task #17. #19 bo: done"   [17, 19]     becomes read({"event": 19})
//! ```

use std::sync::LazyLock;

use osmos_model::Digest;
use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Endpoint,
    provider::{Message, Request},
};

/// Those that name events, in the medium's bodies and in its tools' arguments.
const FIELDS: &str = "after base claim event goal group hypothesis incident intent lease parents parts proposal \
    repairs reply_to retry_of submission task under version vote";
/// The ways in which a prompt or a reply names events.
static MENTION: LazyLock<Regex> = LazyLock::new(|| {
    let field = format!(r#""(?:{})":\s*"#, FIELDS.replace(' ', "|"));
    Regex::new(&format!(r"#[0-9]+|\bevent [0-9]+|{field}(?:[0-9]+|\[[0-9, ]+\])")).expect("it is valid")
});
static NUMBER: LazyLock<Regex> = LazyLock::new(|| Regex::new("[0-9]+").expect("it is valid"));

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Prompt {
    /// Of the model, its settings, and all that it is sent but the numbers.
    pub(super) words: Digest,
    pub(super) numbers: Vec<u64>,
}

impl Prompt {
    pub(crate) fn of(endpoint: &Endpoint, request: &Request<'_>) -> Self {
        let mut numbers = Vec::new();
        let mut words = |text: &str| {
            rewrite(text, |number| {
                numbers.push(number);
                0
            })
        };
        let mut whole =
            json!([endpoint.identity(), request.system, request.tools, request.may_call, request.schema])
                .to_string();
        for message in &request.messages {
            // The same news may come in one message or in two.
            let (text, images) = match message {
                Message::User { text, images } | Message::Tool { text, images, .. } => {
                    (words(text), &images[..])
                }
                Message::Assistant(reply) => {
                    let calls = reply.calls.iter().map(|call| (&call.name, words(&call.args.to_string())));
                    let calls = Vec::from_iter(calls);
                    (json!({"said": words(&reply.text), "called": calls}).to_string(), &[][..])
                }
            };
            let lines = text.lines().filter(|line| !line.is_empty());
            for line in lines.chain(images.iter().map(|image| image.base64.as_str())) {
                whole.push('\n');
                whole.push_str(line);
            }
        }
        Self { words: Digest::of(whole.as_bytes()), numbers }
    }

    /// `text`, which answered this prompt, with the numbers that its events have in the prompt `now`.
    /// `None` if that can't be told, as when an order and an event were both #10, and only the event is not now.
    pub(super) fn renumber(&self, text: &str, now: &Self) -> Option<String> {
        let mut is_clear = true;
        let rewritten = rewrite(text, |number| {
            let pairs = self.numbers.iter().zip(&now.numbers);
            let mut meanings = pairs.filter(|(old, _)| **old == number).map(|(_, new)| *new);
            let first = meanings.next().unwrap_or(number);
            is_clear &= meanings.all(|other| other == first);
            first
        });
        is_clear.then_some(rewritten)
    }
}

fn rewrite(text: &str, mut change: impl FnMut(u64) -> u64) -> String {
    let in_mention = |mention: &Captures<'_>| {
        let number = |digits: &Captures<'_>| match digits[0].parse() {
            // A leading zero makes it something else, such as a colour.
            Ok(number) if !digits[0].starts_with('0') => change(number).to_string(),
            _ => digits[0].to_owned(),
        };
        NUMBER.replace_all(&mention[0], number).into_owned()
    };
    MENTION.replace_all(text, in_mention).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_events_that_the_prompt_named_get_their_new_numbers() {
        let prompt = |numbers: &[u64]| Prompt { words: Digest::default(), numbers: numbers.to_vec() };
        let reply = r#"See #14 and #15: 14 rows, #014. {"after":[14,16],"count":16}"#;
        assert_eq!(
            prompt(&[14, 16]).renumber(reply, &prompt(&[16, 19])).unwrap(),
            r#"See #16 and #15: 14 rows, #014. {"after":[16,19],"count":16}"#
        );
        assert_eq!(prompt(&[10, 10]).renumber("Refund order #10", &prompt(&[12, 10])), None);
    }
}
