//! Makes one of the calls in a model's reply, and adds its result to the conversation.

mod built_in;

use std::collections::BTreeSet;

use osmos_client::{Client, Result};
use osmos_guard::calls::{Announcement, Begun, Hold};
use osmos_model::{
    AgentName, Body, Code, Digest, Refusal, Room, Seq,
    api::PostQuery,
    call::{self, CallOutcome},
    limits, suggest,
    text::{grouped, quoted},
};
use osmos_tools::in_tool_words;

use super::{
    Work,
    offer::{READ_MORE, WAIT},
};
use crate::{
    conversation::{Conversation, Entry, Next, Returned, Told, Wants},
    files::FileTool,
    output::Output,
    provider::Call,
    tools::OutsideTool,
};

/// Replies in a row with only futile calls, after which the model has to answer with what it has.
const FUTILE_REPLIES: usize = 4;
const FUTILE_REPLIES_FOR_SMALL: usize = 2;
/// A model may poll a tool until its result changes. Past this many equal results, it gets no further by that.
const POLLS: usize = 20;
/// A small model that goes on looking only fills its context with near misses.
const LOOKS_FOR_SMALL: usize = 3;
const MUST_ANSWER: &str = "Call no more tools. Give your final answer now, from what you have.";
/// The most images of one result that a model is shown.
const IMAGES: usize = 8;

/// What came of trying to make a call.
enum Attempt {
    Returned(Returned),
    /// It is tried again when a human has answered this question.
    Asked(Seq),
}

impl Work<'_> {
    pub(super) async fn call(&mut self, call: &Call) -> Result<()> {
        let attempt = match self.attempt(call).await {
            Ok(attempt) => attempt,
            // It has been made, so whatever went wrong after that must not pass for a refusal.
            Err(error) if matches!(self.conversation().next(), Next::CutOff(_)) => return Err(error),
            Err(error) => {
                let doing = format!("held back from {}", quoted(&call.name));
                held_back(self.member.refusal_in(error, &doing).await?)
            }
        };
        match attempt {
            Attempt::Asked(question) => self.add([Entry::Asked(question)]),
            Attempt::Returned(returned) => {
                self.add([Entry::Returned(returned)])?;
                self.stop_if_going_in_circles()
            }
        }
    }

    async fn attempt(&mut self, call: &Call) -> Result<Attempt> {
        let conversation = self.conversation();
        if conversation.unseen().iter().any(|entry| matches!(entry, Entry::Retaken(_))) {
            return Ok(not_made(
                "you lost the task meanwhile. Read on, and call again if that is still needed.",
            ));
        }
        if let Some(refusal) = conversation.refusal() {
            return Ok(not_made(&format!("a human refused it. {refusal}")));
        }
        if conversation.unseen().iter().filter_map(Entry::as_returned).count() >= limits::TOOL_CALLS {
            return Ok(not_made(&format!("one reply may make {} calls.", limits::TOOL_CALLS)));
        }
        let (_, tools) = self.prefix();
        let names = || tools.iter().map(|tool| tool.name.as_str());
        let name = call.name.as_str();
        if !names().any(|offered| offered == name) {
            let hint = suggest::hint(name, "tools", names());
            return Ok(futile(&format!("no tool is called {}; {hint}.", quoted(name))));
        }
        let Some(args) = call.args.as_object() else {
            return Ok(futile("its arguments are not one valid JSON object."));
        };
        if self.endpoint.is_small() && self.repeats_last_call(call) {
            return Ok(futile("you have just made this call, and its result is above."));
        }

        let toolbox = self.toolbox;
        match toolbox.find(name) {
            Some(tool) => self.call_outside(tool, args).await,
            None => self.call_built_in(name, args).await.map(Attempt::Returned),
        }
    }

    async fn call_outside(&mut self, tool: &OutsideTool, args: &Body) -> Result<Attempt> {
        // Those claims count as read, so nothing else would stop a call that was decided without them.
        let hold = tool.hold(args)?;
        let has_unseen_claims =
            self.conversation().unseen().iter().filter_map(Entry::as_news).any(|news| news.has_claims);
        if has_unseen_claims && !hold.about.is_empty() {
            return Ok(not_made(
                "there are new claims, below. Read them, and call again if you still mean to.",
            ));
        }
        tool.prepare(self.member).await?;

        let circumstances = self.circumstances_of(tool).await;
        let begun = self.announce(&tool.name, args, hold, Some(circumstances)).await?;
        let (mut output, files) = tool.run_or_recall(self.member, args, circumstances).await?;
        output.text = self.member.secrets().blank(output.text);
        self.end(begun, output.outcome, Some(&output.text)).await?;
        let returned = self.paged(output);
        let calls = self.conversation().calls();
        let is_same = |(call, earlier): &&(&Call, &Returned)| {
            call.name == tool.spec.name
                && call.args.as_object() == Some(args)
                && earlier.all() == returned.all()
        };
        let is_futile = calls.iter().rev().take(2 * POLLS).filter(is_same).count() >= POLLS;
        Ok(Attempt::Returned(Returned { has_effect: true, is_futile, files, ..returned }))
    }

    /// What decides a call's result, apart from its arguments: the tool, and for a command the files that it is given.
    async fn circumstances_of(&self, tool: &OutsideTool) -> Digest {
        let mut digest = tool.identity();
        if tool.is_command() {
            let calls = self.conversation().calls();
            let written = calls.iter().filter(|(call, _)| call.name == FileTool::Write.name());
            let mut names =
                BTreeSet::from_iter(written.filter_map(|(call, _)| call.args["path"].as_str()?.parse().ok()));
            names.extend(
                self.member.synced.lock().await.iter().flat_map(|artifacts| artifacts.keys().cloned()),
            );
            let folder = self.member.folder();
            digest = digest.keyed(&[self.member.name.as_bytes()]);
            for name in names {
                let bytes =
                    folder.path(&name).ok().and_then(|path| std::fs::read(path).ok()).unwrap_or_default();
                digest = digest.keyed(&[name.as_bytes(), &bytes]);
            }
        }
        digest
    }

    /// Logs the call, and notes that it is about to be made. From here on, a crash leaves its outcome unknown.
    /// Only a tool from outside has `circumstances`.
    async fn announce(
        &mut self,
        tool: &str,
        args: &Body,
        hold: Hold,
        circumstances: Option<Digest>,
    ) -> Result<Begun> {
        let args = self.member.secrets().blank_args(args);
        let announcement = Announcement {
            call: call::Call {
                tool: tool.to_owned(),
                args,
                task: self.subject.task(),
                built_in: circumstances.is_none(),
                ..call::Call::default()
            },
            hold,
            // A call for no task may carry the words of any room that the agent reads.
            room: self
                .event
                .as_ref()
                .map_or(Room::pair(&self.member.name, &AgentName::ADMIN), |it| it.room.clone()),
            receipts: self.conversation().receipts(),
            key: self.conversation().key(),
        };
        let begun = announcement.post(&self.member.client, &PostQuery::default()).await?;
        self.add(circumstances.map(Entry::Calling).into_iter().chain([Entry::Started(begun)]))?;
        Ok(begun)
    }

    async fn end(&self, begun: Begun, outcome: CallOutcome, text: Option<&str>) -> Result<()> {
        self.member.patiently(|| begun.end(&self.member.client, outcome, text)).await.map(drop)
    }

    /// The first page of a result.
    fn paged(&self, mut output: Output) -> Returned {
        let kept = output.text.floor_char_boundary(limits::TOOL_RESULT_BYTES);
        if kept < output.text.len() {
            let lost = grouped((output.text.len() - kept) as u64);
            output.text.replace_range(kept.., &format!("\n[A further {lost} bytes are too many to keep.]"));
        }
        let mut text = self.page_of(&output.text, self.conversation().calls().len() + 1, 0);
        let is_cut = text != output.text;
        if output.images.len() > IMAGES {
            text += &format!("\n[Only the first {IMAGES} of {} images are shown.]", output.images.len());
            output.images.truncate(IMAGES);
        }
        Returned {
            text: if text.trim().is_empty() { "It returned nothing.".into() } else { text },
            whole: is_cut.then_some(output.text),
            images: output.images,
            is_error: output.outcome != CallOutcome::Done,
            ..Returned::default()
        }
    }

    /// The page at `offset` of the result of the call with this `number`.
    fn page_of(&self, whole: &str, number: usize, offset: usize) -> String {
        let start = whole.floor_char_boundary(offset);
        let page = osmos_tokens::start_of(&whole[start..], self.page_tokens());
        let end = start + page.len();
        if end == whole.len() {
            return page.to_owned();
        }
        let size = format!(
            "{} of {} bytes are left",
            grouped((whole.len() - end) as u64),
            grouped(whole.len() as u64)
        );
        let can_read_on = self.prefix().1.iter().any(|tool| tool.name == READ_MORE);
        match can_read_on {
            true => format!("{page}\n[cut: {size}. Call {READ_MORE} with call={number} and offset={end}.]"),
            false => format!("{page}\n[cut: {size}. Search for what you need.]"),
        }
    }

    fn page_tokens(&self) -> usize {
        self.page(self.conversation().last_reply().map_or(1, |(reply, _)| reply.calls.len()))
    }

    fn repeats_last_call(&self, call: &Call) -> bool {
        let calls = self.conversation().calls();
        let last = calls.iter().rfind(|(_, returned)| !returned.is_futile);
        last.is_some_and(|(last, returned)| {
            last.name == call.name && last.args == call.args && !returned.is_error && call.name != WAIT
        })
    }

    fn stop_if_going_in_circles(&mut self) -> Result<()> {
        if !matches!(self.conversation().next(), Next::Ask) || !self.is_going_in_circles() {
            return Ok(());
        }
        if !self.conversation().awaited().is_empty() {
            return self.add([Entry::Waiting]);
        }
        let text = format!("{MUST_ANSWER} {}", self.reminder_text().unwrap_or_default());
        self.add([Entry::Told(Told { text, wants: Wants::Answer, is_fault: false })])
    }

    fn is_going_in_circles(&self) -> bool {
        let entries = self.conversation().current().iter().rev();
        let since_progress =
            entries.take_while(|entry| entry.as_returned().is_none_or(|result| result.is_futile));
        let futile_replies = since_progress.filter(|entry| matches!(entry, Entry::Replied(_))).count();
        if !self.endpoint.is_small() {
            return futile_replies >= FUTILE_REPLIES;
        }
        let has_looked_enough =
            self.only_read(&self.prefix().1) && self.conversation().calls().len() >= LOOKS_FOR_SMALL;
        has_looked_enough || futile_replies >= FUTILE_REPLIES_FOR_SMALL
    }
}

/// If the runner stopped in the middle of a call, this gives that call its result. It is never made again.
pub(super) async fn settle_cut_off(client: &Client, conversation: &mut Conversation) -> Result<()> {
    let Next::CutOff(begun) = conversation.next() else { return Ok(()) };
    let unknown = Output::unknown("the runner stopped during it");
    // The log has the real outcome if the stop came just after it.
    let logged = begun.end(client, unknown.outcome, Some(&unknown.text)).await?;
    let mut text = logged.text.unwrap_or_else(|| "It was cut off. Call it again.".into());
    if let Some(bytes) = logged.bytes {
        text +=
            &format!("\n[cut: the rest of its {} bytes was lost when the runner stopped.]", grouped(bytes));
    }
    let is_error = logged.outcome != CallOutcome::Done;
    Ok(conversation.add([Entry::Returned(Returned {
        text,
        is_error,
        has_effect: true,
        ..Returned::default()
    })])?)
}

fn held_back(refusal: Refusal) -> Attempt {
    if let (Code::AwaitingHuman, Some(question)) = (refusal.code, refusal.facts.event) {
        return Attempt::Asked(question);
    }
    let refusal = in_tool_words(refusal, WAIT);
    Attempt::Returned(Returned {
        text: format!("It was not called. {}", refusal.to_text()),
        is_error: true,
        is_futile: matches!(refusal.code, Code::Denied | Code::UnknownAgent | Code::Unreachable),
        is_blocked: matches!(refusal.code, Code::Conflict | Code::AwaitingHuman),
        receipt: refusal.facts.receipt,
        ..Returned::default()
    })
}

fn not_made(cause: &str) -> Attempt {
    Attempt::Returned(Returned {
        text: format!("It was not called: {cause}"),
        is_error: true,
        ..Returned::default()
    })
}

fn futile(cause: &str) -> Attempt {
    let text = format!("It was not called: {cause}");
    Attempt::Returned(Returned { text, is_error: true, is_futile: true, ..Returned::default() })
}
