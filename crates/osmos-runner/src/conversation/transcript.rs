//! Exactly what a model was sent, and what it replied: each request's body, and the reply put together from its stream.

use std::path::Path;

use osmos_model::{
    Refusal,
    transcript::{ENDING, Exchange, REPLIES_ENDING, messages_field},
};
use serde_json::Value;

use super::{Journal, Subject, files::files_in, now};
use crate::{
    fork::{Prompt, RecordedReply},
    provider::Completion,
};

pub(crate) struct Transcript {
    journal: Journal,
    /// The same replies in no dialect, for forks.
    replies: Journal,
    agent: String,
    subject: Subject,
    last_messages: Vec<Value>,
}

impl Transcript {
    pub(crate) fn open(work: &Path, agent: &str, subject: Subject) -> Result<Self, Refusal> {
        let journal = Journal::open(subject.path(work, agent, ENDING))?;
        let replies = Journal::open(subject.path(work, agent, REPLIES_ENDING))?;
        Ok(Self { journal, replies, agent: agent.to_owned(), subject, last_messages: Vec::new() })
    }

    pub(crate) fn keep_reply(&mut self, prompt: Prompt, completion: &Completion) -> Result<(), Refusal> {
        self.replies.append(&[RecordedReply { time: now(), prompt, completion: completion.clone() }])
    }

    pub(crate) fn add(
        &mut self,
        model: String,
        body: &Value,
        reply: Result<&Value, String>,
    ) -> Result<(), Refusal> {
        let mut request = body.clone();
        let field = messages_field(&request);
        let messages = request[field].as_array().cloned().unwrap_or_default();
        let repeated = messages.iter().zip(&self.last_messages).take_while(|(new, old)| new == old).count();
        request[field] = messages[repeated..].into();
        self.last_messages = messages;
        self.journal.append(&[Exchange {
            time: format!("{:.6}", jiff::Timestamp::now()),
            agent: self.agent.clone(),
            event: self.subject.event(),
            model,
            repeated,
            request,
            reply: reply.as_ref().ok().copied().cloned(),
            error: reply.err(),
        }])
    }
}

/// The exchanges of the run in the folder `work`, oldest first, each with its whole request.
pub fn exchanges(work: &Path, is_wanted: impl Fn(&Exchange) -> bool) -> Result<Vec<Exchange>, Refusal> {
    let mut all = Vec::new();
    for path in files_in(work, ENDING) {
        let damaged =
            || Refusal::invalid(format!("{} is damaged", path.display()), "remove it, to read the others");
        let mut messages = Vec::new();
        for mut exchange in
            Journal::read::<Exchange>(&path)?.ok_or_else(damaged)?.into_iter().filter(&is_wanted)
        {
            messages.truncate(exchange.repeated);
            messages.extend_from_slice(exchange.messages());
            let field = messages_field(&exchange.request);
            exchange.request[field] = messages.clone().into();
            all.push(exchange);
        }
    }
    all.sort_by(|one, other| one.time.cmp(&other.time));
    Ok(all)
}
