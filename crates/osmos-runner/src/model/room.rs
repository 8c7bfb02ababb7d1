//! How much fits in a model's context.
//!
//! Text is measured in `o200k_base` tokens, which is not the model's own tokenizer. So the counts that its server reports
//! are compared with ours, and the context is converted by that ratio.

use super::Work;
use crate::provider::{Message, ToolSpec};

/// The model's tokens for each of ours, until its server has reported any. Small vocabularies need about this many.
const USUAL_RATIO: f64 = 1.3;
/// The next text may be denser than the last.
const MARGIN: f64 = 1.08;
/// In a shorter prompt, the chat template's own tokens would decide the ratio.
const LEAST_TOKENS_TO_COMPARE: usize = 400;
/// What providers charge for a large image.
pub(super) const IMAGE_TOKENS: usize = 1_600;
/// A role and the marks around a message.
const MESSAGE_TOKENS: usize = 5;
/// A longer page costs more to carry through a conversation than it saves in calls.
const LONGEST_PAGE_TOKENS: usize = 8_000;
const SHORTEST_PAGE_TOKENS: usize = 60;

#[derive(Default)]
pub(super) struct Calibration {
    ratio: Option<f64>,
}

impl Calibration {
    pub(super) fn observe(&mut self, counted: usize, reported: u64) {
        if counted >= LEAST_TOKENS_TO_COMPARE && reported > 0 {
            self.ratio = Some((reported as f64 / counted as f64).clamp(1.0, 3.0) * MARGIN);
        }
    }

    pub(super) fn models_tokens(&self, counted: usize) -> u32 {
        (counted as f64 * self.ratio.unwrap_or(USUAL_RATIO)) as u32
    }
}

impl Work<'_> {
    /// The most tokens in a prompt. Up to a quarter of the context is kept for the reply.
    pub(super) fn room(&self) -> usize {
        let context = self.endpoint.context();
        let for_prompt = context - self.endpoint.max_output_tokens.min(context / 4);
        (f64::from(for_prompt) / self.open.calibration.ratio.unwrap_or(USUAL_RATIO)) as usize
    }

    /// The most tokens in a result, when `calls` results come at once.
    pub(super) fn page(&self, calls: usize) -> usize {
        (self.room() / 4 / calls.max(1)).clamp(SHORTEST_PAGE_TOKENS, LONGEST_PAGE_TOKENS)
    }
}

pub(super) fn prompt_tokens(system: &str, tools: &[ToolSpec], messages: &[Message]) -> usize {
    let tools: usize =
        tools.iter().map(|tool| osmos_tokens::count(&serde_json::json!(tool).to_string())).sum();
    let images: usize = messages.iter().map(|message| message.images().len()).sum();
    text_tokens(system, messages) + tools + images * IMAGE_TOKENS
}

/// A prompt without its tools and its images.
pub(super) fn text_tokens(system: &str, messages: &[Message]) -> usize {
    let of_message = |message: &Message| match message {
        Message::User { text, .. } | Message::Tool { text, .. } => osmos_tokens::count(text),
        Message::Assistant(reply) => {
            let calls =
                reply.calls.iter().map(|call| osmos_tokens::count(&format!("{} {}", call.name, call.args)));
            osmos_tokens::count(&reply.text) + calls.sum::<usize>()
        }
    };
    osmos_tokens::count(system)
        + messages.iter().map(|message| MESSAGE_TOKENS + of_message(message)).sum::<usize>()
}
