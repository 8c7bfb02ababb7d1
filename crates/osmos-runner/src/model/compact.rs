//! Near the end of its context, a conversation is opened anew with a summary in place of its history.
//!
//! The model's own notes keep what it has learned. What it has done doesn't depend on them: the runner lists its calls,
//! and `read_more` still has every result. What the model had not yet seen comes last, as whole as it fits.

use std::collections::BTreeMap;

use osmos_model::text::{clip, listed};

use super::{Work, room::prompt_tokens, server::Trouble};
use crate::{
    conversation::{Entry, Told, Wants},
    provider::Message,
};

/// Each part's share of the room, in hundredths.
const NOTES_SHARE: usize = 12;
const HISTORY_SHARE: usize = 15;
const LATEST_SHARE: usize = 30;
const ARGS_CHARS: usize = 200;
/// The start of a result often says enough: that it worked, or the number of what it made.
const LEAST_RESULT_TOKENS: usize = 16;

/// Something that happened in the conversation.
struct Step<'a> {
    head: String,
    result: &'a str,
    /// The tool's name, if the step is a call that has changed something.
    effect: Option<&'a str>,
    /// Where the rest of `result` is.
    pointer: String,
}

impl Work<'_> {
    pub(super) async fn compact(&mut self) -> Result<(), Trouble> {
        let earlier_notes =
            self.conversation().opening().map(|opening| opening.notes.clone()).unwrap_or_default();
        let notes = match self.ask_for_notes().await {
            Ok(Some(notes)) => notes,
            Ok(None) | Err(Trouble::Overflow(_) | Trouble::Unusable(_) | Trouble::Declined(_)) => {
                earlier_notes
            }
            Err(other) => return Err(other),
        };
        let told = self.conversation().unseen().iter().rev().find_map(|entry| match entry {
            Entry::Told(Told { text, wants, .. }) if *wants != Wants::Anything => {
                Some(Told { text: text.clone(), wants: *wants, is_fault: false })
            }
            _ => None,
        });
        // With no reply yet there is nothing to summarise, and the opening only has to be fitted anew.
        let has_history =
            self.conversation().entries().iter().any(|entry| matches!(entry, Entry::Replied(_)));
        if has_history {
            self.member.note("has its conversation compacted");
        }
        self.begin(has_history.then_some(notes)).await?;
        Ok(self.add(told.map(Entry::Told))?)
    }

    /// It shows the model what it was last sent, which did fit, and is in the provider's cache.
    async fn ask_for_notes(&mut self) -> Result<Option<String>, Trouble> {
        let (system, tools) = self.prefix();
        let mut messages = self.conversation().messages();
        let last_reply = messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        messages.truncate(last_reply.unwrap_or(0));
        if self.has_new_settings() {
            // What one model signed, another refuses.
            for message in &mut messages {
                if let Message::Assistant(reply) = message {
                    reply.replay = serde_json::Value::Null;
                }
            }
        }
        if messages.len() < 2 || prompt_tokens(&system, &tools, &messages) > self.room() {
            return Ok(None);
        }
        let words = (self.room() * NOTES_SHARE / 100 / 2).min(1_500);
        messages.push(Message::user(format!(
            "Your context is nearly full, and all of the above will be replaced by your notes. Write them now, in at most \
             {words} words, and call no tool: what you have found, with its exact names and numbers, and what is left to do."
        )));
        let request = self.request(&system, &tools, messages);
        let notes = self.complete(request, false).await?.reply.text;
        Ok(Some(notes).filter(|notes| !notes.is_empty()))
    }

    /// What stands in a new opening for the history, given `room` tokens for the whole opening.
    pub(super) fn summary(&self, notes: &str, room: usize) -> String {
        let mut text =
            "You have worked on this already. Go on from here, and don't repeat what is done.\n".to_owned();
        if !notes.is_empty() {
            text +=
                &format!("\nYour notes:\n{}\n", osmos_tokens::clip(notes, room * NOTES_SHARE / 100, "[cut]"));
        }
        let entries = self.conversation().entries();
        let first_unseen = entries.len() - self.conversation().unseen().len();
        let mut history = Vec::new();
        let mut latest = Vec::new();
        let mut calls = self.conversation().calls().into_iter().zip(1..);
        for (index, entry) in entries.iter().enumerate() {
            let step = match entry {
                Entry::Returned(_) => calls.next().map(|((call, returned), number)| Step {
                    head: format!(
                        "Call {number}, {} {}: ",
                        call.name,
                        clip(&call.args.to_string(), ARGS_CHARS)
                    ),
                    result: &returned.text,
                    effect: returned.has_effect.then_some(call.name.as_str()),
                    pointer: format!("[cut: read_more, call {number}]"),
                }),
                Entry::News(news) => {
                    let pointer = format!("[cut: read {}]", listed(&news.events));
                    Some(Step { head: String::new(), result: &news.text, effect: None, pointer })
                }
                _ => None,
            };
            if index < first_unseen { history.extend(step) } else { latest.extend(step) }
        }
        if !history.is_empty() {
            text += &format!("\nSo far:\n{}", list(&history, room * HISTORY_SHARE / 100));
        }
        if !latest.is_empty() {
            text += &format!("\nJust now:\n{}", list(&latest, room * LATEST_SHARE / 100));
        }
        text
    }
}

/// The steps in about `most` tokens. If they don't all fit, calls with an effect are kept first, and then the newest.
fn list(steps: &[Step<'_>], most: usize) -> String {
    let least = |step: &Step<'_>| {
        osmos_tokens::count(&step.head) + osmos_tokens::count(&step.pointer) + LEAST_RESULT_TOKENS
    };
    let mut by_worth: Vec<usize> = (0..steps.len()).rev().collect();
    by_worth.sort_by_key(|index| steps[*index].effect.is_none());
    let mut spare = most;
    let mut kept = Vec::new();
    for index in by_worth {
        let Some(left) = spare.checked_sub(least(&steps[index])) else { break };
        spare = left;
        kept.push(index);
    }

    // Short results leave what they don't need to the long ones, which share it evenly.
    kept.sort_by_key(|index| steps[*index].result.len());
    let mut lines = BTreeMap::new();
    for (place, index) in kept.iter().enumerate() {
        let step = &steps[*index];
        let share = spare / (kept.len() - place);
        let result = osmos_tokens::clip(step.result.trim(), LEAST_RESULT_TOKENS + share, &step.pointer);
        spare -= osmos_tokens::count(&result).saturating_sub(LEAST_RESULT_TOKENS).min(share);
        lines.insert(index, format!("- {}{result}\n", step.head));
    }

    let mut effects = BTreeMap::<&str, usize>::new();
    for tool in (0..steps.len()).filter(|index| !kept.contains(index)).filter_map(|index| steps[index].effect)
    {
        *effects.entry(tool).or_default() += 1;
    }
    let effects: String =
        effects.iter().map(|(tool, count)| format!(" Calls of {tool} among them: {count}.")).collect();
    let left_out = match steps.len() - kept.len() {
        0 => String::new(),
        count => format!("- Earlier steps that are left out: {count}.{effects} read_more shows any call.\n"),
    };
    left_out + &lines.into_values().collect::<String>()
}
