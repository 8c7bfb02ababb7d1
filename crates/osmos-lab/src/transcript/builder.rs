//! What every reader writes to. It joins each result to its call, so that a tool never counts as a speaker.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    path::Path,
};

use osmos_model::{Refusal, text::quoted};
use serde_json::Value;

use super::{Audience, Call, Message, Role, json};

/// An agent that its format doesn't name.
pub(super) const UNNAMED: &str = "assistant";
/// Several frameworks hand over to an agent by a tool that is named for it.
const HANDOVER: &str = "transfer_to_";
/// How the output of a call that has failed begins, where its format has no flag for that.
const ERRORS: [&str; 4] = ["error", "an error occurred", "traceback", "apply_patch verification failed"];
/// What comes before a command's exit status in such output.
const STATUSES: [&str; 5] =
    ["exit code: ", "exit code ", "exited with code: ", "exited with code ", "\"exit_code\":"];

#[derive(Clone, Copy)]
pub(super) enum Speaker<'a> {
    Agent(&'a str),
    Human,
    Environment,
}

/// A call's message, and its place in that.
type Place = (usize, usize);

pub(super) struct Builder<'a> {
    format: &'static str,
    pub(super) path: Option<&'a Path>,
    /// The place of the record that is being read.
    pub(super) step: usize,
    messages: Vec<Message>,
    by_id: HashMap<String, Place>,
    /// The newest message's calls, for a result that names none.
    awaited: VecDeque<Place>,
    /// Whether the newest message can take more calls: it is an agent's, and no result has come since.
    is_open: bool,
    /// A trace repeats its prompts and results in each later call to the model.
    heard: HashSet<String>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(format: &'static str, path: Option<&'a Path>) -> Self {
        Self {
            format,
            path,
            step: 0,
            messages: Vec::new(),
            by_id: HashMap::new(),
            awaited: VecDeque::new(),
            is_open: false,
            heard: HashSet::new(),
        }
    }

    pub(super) fn finish(self) -> Vec<Message> {
        self.messages
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    /// Reads the records in order, each as its own step.
    pub(super) fn each(
        &mut self,
        records: &[Value],
        mut read: impl FnMut(&Value, &mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        for (step, record) in records.iter().enumerate() {
            self.step = step;
            read(record, self)?;
        }
        Ok(())
    }

    pub(super) fn say(&mut self, speaker: Speaker<'_>, text: String) {
        self.say_to(speaker, Audience::Everyone, text);
    }

    pub(super) fn think(&mut self, agent: &str, thought: String) {
        self.say_to(Speaker::Agent(agent), Audience::Itself, thought);
    }

    pub(super) fn say_to(&mut self, speaker: Speaker<'_>, audience: Audience, text: String) {
        if !text.trim().is_empty() {
            self.push(speaker, audience, text);
        }
    }

    /// A prompt from a history, unless an earlier history had it too.
    pub(super) fn prompt_once(&mut self, text: String) {
        if self.heard.insert(text.clone()) {
            self.say(Speaker::Human, text);
        }
    }

    /// It joins what the agent has just said or called, since one reply may be written as several records.
    pub(super) fn call(&mut self, agent: &str, id: &str, tool: &str, arguments: &Value) {
        if !self.is_open || self.messages.last().is_none_or(|last| last.speaker != agent) {
            self.push(Speaker::Agent(agent), Audience::Everyone, String::new());
        }
        let newest = self.messages.len() - 1;
        let calls = &mut self.messages[newest].calls;
        if calls.is_empty() {
            self.awaited.clear();
        }
        let place = (newest, calls.len());
        let arguments = json::arguments(arguments);
        calls.push(Call { tool: tool.to_owned(), arguments, result: None, has_failed: false });
        self.awaited.push_back(place);
        if !id.is_empty() {
            self.by_id.insert(id.to_owned(), place);
        }
        if let Some(next) = tool.strip_prefix(HANDOVER) {
            self.messages[newest].audience = Audience::Agent(next.to_owned());
        }
    }

    pub(super) fn knows_call(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    /// Whether the next call that waits for a result is to this tool.
    pub(super) fn awaits(&self, tool: &str) -> bool {
        let mut calls = self.awaited.iter().map(|(message, call)| &self.messages[*message].calls[*call]);
        calls.find(|call| call.result.is_none()).is_some_and(|call| call.tool == tool)
    }

    /// Says that a call gave work to another agent.
    pub(super) fn hand_over(&mut self, call: &str, agent: &str) {
        if let Some((message, _)) = self.by_id.get(call) {
            self.messages[*message].audience = Audience::Agent(agent.to_owned());
        }
    }

    /// `has_failed` is `None` where the format doesn't say. A result that comes twice is kept once.
    pub(super) fn result(&mut self, id: &str, text: String, has_failed: Option<bool>) {
        self.is_open = false;
        let place = self.by_id.get(id).copied().or_else(|| self.next_awaited());
        let Some((message, call)) = place else {
            if id.is_empty() || self.heard.insert(id.to_owned()) {
                self.say(Speaker::Environment, text);
            }
            return;
        };
        if !id.is_empty() {
            self.by_id.insert(id.to_owned(), (message, call));
        }
        let call = &mut self.messages[message].calls[call];
        call.has_failed |= has_failed.unwrap_or_else(|| call.result.is_none() && reads_as_failure(&text));
        if call.result.as_ref().is_none_or(String::is_empty) {
            call.result = Some(text);
        }
    }

    /// A record of a kind that its reader doesn't know. Bookkeeping changes with each release of a program, and is
    /// passed over. But without a record that has words in it, the transcript would mislead.
    pub(super) fn pass_over(&self, kind: &str, record: &Value) -> Result<(), Refusal> {
        if json::field(record, &["content", "text", "output", "arguments"]).is_null() {
            return Ok(());
        }
        let Self { format, step, .. } = self;
        let detail =
            format!("this reads as {format}, but record {step} is of the unknown kind {}", quoted(kind));
        Err(Refusal::invalid(detail, "take that record out, or write it as a chat message"))
    }

    fn next_awaited(&mut self) -> Option<Place> {
        std::iter::from_fn(|| self.awaited.pop_front())
            .find(|(message, call)| self.messages[*message].calls[*call].result.is_none())
    }

    fn push(&mut self, speaker: Speaker<'_>, audience: Audience, text: String) {
        let (role, name) = match speaker {
            Speaker::Agent(name) => (Role::Agent, name),
            Speaker::Human => (Role::Human, "human"),
            Speaker::Environment => (Role::Environment, "environment"),
        };
        self.is_open = role == Role::Agent && audience != Audience::Itself;
        let step = self.step as u64;
        self.messages.push(Message {
            step,
            role,
            speaker: name.to_owned(),
            audience,
            text,
            calls: Vec::new(),
        });
    }
}

/// A command's status comes before its output or after it, so the middle of a long one is not searched.
fn reads_as_failure(output: &str) -> bool {
    let lines = output.lines().take(5).chain(output.lines().rev().take(3));
    let status_in = |line: &str| {
        let line = line.to_lowercase();
        let (_, status) = STATUSES.iter().find_map(|before| line.rsplit_once(before))?;
        status.trim_start().chars().next().filter(|first| first.is_ascii_digit() || *first == '-')
    };
    if let Some(first_digit) = lines.into_iter().find_map(status_in) {
        return first_digit != '0';
    }
    let start = String::from_iter(output.trim_start().chars().take(40)).to_lowercase();
    ERRORS
        .iter()
        .any(|error| start.strip_prefix(error).is_some_and(|rest| !rest.starts_with(char::is_alphabetic)))
}
