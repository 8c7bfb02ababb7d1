//! The ways in which servers that speak one dialect still differ. Each is learned from the server's own refusal.

use osmos_model::team::Dialect;
use serde_json::Value;

use super::{Failure, Request};

#[derive(Clone)]
pub(super) struct Quirks {
    pub(super) dialect: Dialect,
    pub(super) streams: bool,
    pub(super) takes_stream_options: bool,
    pub(super) takes_system_role: bool,
    pub(super) takes_images: bool,
    pub(super) takes_schema: bool,
    pub(super) takes_cache_key: bool,
    pub(super) takes_encrypted_reasoning: bool,
    /// OpenAI refuses the older `max_tokens`, and many other servers know no other name.
    pub(super) wants_max_completion_tokens: bool,
    has_swapped_limit: bool,
}

impl Quirks {
    pub(super) fn usual(dialect: Dialect, is_openai: bool) -> Self {
        Self {
            dialect,
            streams: true,
            takes_stream_options: true,
            takes_system_role: true,
            takes_images: true,
            // Anthropic's structured output refuses most schemas that users write.
            takes_schema: dialect != Dialect::Anthropic,
            takes_cache_key: is_openai,
            takes_encrypted_reasoning: true,
            wants_max_completion_tokens: is_openai,
            has_swapped_limit: false,
        }
    }

    pub(super) fn schema_for<'a>(&self, request: &'a Request<'_>) -> Option<&'a Value> {
        request.schema.as_ref().filter(|_| self.takes_schema)
    }

    /// Returns whether the request was sent with a schema, which the next try leaves out.
    pub(super) fn drop_schema(&mut self, request: &Request<'_>) -> bool {
        request.schema.is_some() && turn_off(&mut self.takes_schema)
    }

    /// Changes what the server complains of. Returns false if there is nothing left to change, so tries are bounded.
    pub(super) fn adapt(&mut self, failure: &Failure, request: &Request<'_>) -> bool {
        let Some(words) = failure.complaint() else { return false };
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));

        if self.dialect == Dialect::Openai && says(&["v1/responses"]) {
            self.dialect = Dialect::Responses;
            return true;
        }
        if self.dialect == Dialect::Openai && says(&["max_completion_tokens"]) && !self.has_swapped_limit {
            self.has_swapped_limit = true;
            self.wants_max_completion_tokens ^= true;
            return true;
        }
        let is_about_roles = says(&["system"]) && says(&["role", "message", "prompt", "instruction"])
            || says(&["developer instruction", "roles must alternate"]);
        let is_about_images = says(&["image", "vision", "multimodal", "mmproj", "must be a string"]);
        (says(&["stream_options"]) && turn_off(&mut self.takes_stream_options))
            || (says(&["prompt_cache_key"]) && turn_off(&mut self.takes_cache_key))
            || (says(&["encrypted"]) && turn_off(&mut self.takes_encrypted_reasoning))
            || (says(&[" stream", "'stream", "\"stream", "streaming"]) && turn_off(&mut self.streams))
            || (is_about_roles && self.dialect == Dialect::Openai && turn_off(&mut self.takes_system_role))
            || (is_about_images && request.has_images() && turn_off(&mut self.takes_images))
            || self.drop_schema(request)
    }
}

/// Returns whether it was on.
fn turn_off(setting: &mut bool) -> bool {
    std::mem::take(setting)
}
