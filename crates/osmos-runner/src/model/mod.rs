//! An agent that is a model: a few calls in each turn, whose output is decoded into drafts.

mod endpoint;
mod prompt;
mod wire;

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use osmos_client::{Error, Result};
use osmos_model::{Draft, Kind, Seq, limits, line};
use serde_json::json;

use self::wire::{Chat, Completion, Failure};
pub use self::{
    endpoint::{Endpoint, Models},
    wire::Answered,
};
use crate::{
    decode,
    tools::{Call, Toolbox},
    turn::{ATTEMPTS, Ending, Turn},
};

/// Calls in one turn that only open events.
const OPENINGS: u32 = 6;
/// How much of an event one opening shows. Opening it again shows the next part.
const OPENED_BYTES: usize = 12_000;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A brief this short is not what overflows a server's context.
const SMALL_BRIEF_TOKENS: u32 = 400;

enum Called {
    Wrote(String),
    /// Why there is no text.
    Silent(String),
    Ends(Ending),
}

impl Turn<'_> {
    pub(crate) async fn ask_model(mut self, endpoint: &Endpoint) -> Result<Ending> {
        let tools = match self.seat.tools.get_or_try_init(|| Toolbox::open(self.seat)).await {
            Ok(tools) => tools,
            Err(refusal) => {
                return Ok(Ending::Unfit(format!("can't work: {}; {}", refusal.detail, refusal.hint)));
            }
        };
        let mut chat = prompt::chat(&self, tools).await?;
        let (mut attempts, mut openings, mut calls, mut opened) = (0, 0, 0, BTreeMap::new());
        loop {
            let (reply, step) = match self.call(endpoint, &mut chat).await? {
                Called::Wrote(text) => {
                    (text.clone(), decode::model_output(&text).map_err(|refusal| refusal.to_text()))
                }
                Called::Silent(cause) => (String::new(), Err(cause)),
                Called::Ends(ending) => return Ok(ending),
            };
            let step = match step {
                Ok(step) if calls + step.calls.len() > limits::TOOL_CALLS as usize => {
                    Err(format!("You may make {} tool calls in a turn.", limits::TOOL_CALLS))
                }
                Ok(step) if !step.calls.is_empty() => {
                    calls += step.calls.len();
                    let (results, are_made) = self.use_tools(tools, &step.calls).await?;
                    // A verdict that comes with a test's call was written before its result was known.
                    if step.drafts.is_empty() || !(are_made && step.calls.iter().all(Call::is_write)) {
                        chat.exchange(&reply, format!("{results}Nothing was posted. Reply again."));
                        continue;
                    }
                    Ok(step)
                }
                step => step,
            };
            let fault = match step {
                Ok(step) if !step.open.is_empty() && step.drafts.is_empty() && openings < OPENINGS => {
                    openings += 1;
                    chat.exchange(&reply, self.open(&step.open, &mut opened).await?);
                    continue;
                }
                Ok(step) => match self.commit(step.drafts).await? {
                    None => return Ok(Ending::Over),
                    Some(refusal) => refusal.to_text(),
                },
                Err(fault) => {
                    self.seat
                        .note(format!("gave no usable reply: {}", fault.lines().next().unwrap_or_default()));
                    fault
                }
            };
            attempts += 1;
            if attempts == ATTEMPTS {
                return self.record_failure(fault.lines().next().unwrap_or_default()).await;
            }
            chat.exchange(&reply, format!("{fault}\nNothing was posted. Reply again."));
        }
    }

    /// Their results, and whether all were made. The first that is held back holds back the rest.
    async fn use_tools(&mut self, tools: &Toolbox, calls: &[Call]) -> Result<(String, bool)> {
        let mut results = String::new();
        for call in calls {
            self.seat.check_not_stopped().await?;
            // Not the brief's receipt, since its mail counts as read only when the turn's work commits.
            match tools.call(self.seat, call, &self.receipts[1..]).await? {
                // As JSON, no result can pass for an event or for our own words.
                Ok(result) => results += &format!("{} returned: {}\n", call.tool, json!(result)),
                Err(refusal) => {
                    self.receipts.extend(refusal.facts.receipt.clone());
                    self.receipts.drain(1..self.receipts.len().saturating_sub(limits::RECEIPTS / 2).max(1));
                    return Ok((
                        format!("{results}{} was not called. {}\n", json!(call.tool), refusal.to_text()),
                        false,
                    ));
                }
            }
        }
        Ok((results, true))
    }

    /// An outage pauses, and uses no attempt.
    async fn call(&self, endpoint: &Endpoint, chat: &mut Chat) -> Result<Called> {
        let (seat, mut pause) = (self.seat, Duration::from_secs(1));
        let sent = (chat.bytes() - self.brief.text.len()) as u64 / 4 + u64::from(self.brief.tokens);
        let completion = loop {
            if seat.stage.ledger().tokens().saturating_add(sent) > seat.stage.plan.caps.tokens {
                return Ok(Called::Ends(Ending::CutOff));
            }
            seat.check_not_stopped().await?;
            match endpoint.complete(chat).await {
                Ok(completion) => break completion,
                Err(Failure::Outage { cause, retry_after }) => {
                    let wait = retry_after.unwrap_or(pause);
                    seat.note(format!("is paused for {} s: {cause}", wait.as_secs()));
                    tokio::time::sleep(wait).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Err(Failure::TooLong) if self.shrink_brief() => return Ok(Called::Ends(Ending::Over)),
                // Many servers take no schema. The prompt gives the shape too.
                Err(Failure::BadRequest(_)) if chat.schema.take().is_some() => {}
                Err(Failure::TooLong) => {
                    return Ok(Called::Ends(Ending::Unfit(
                        "has a model whose context is too small for its prompt".into(),
                    )));
                }
                Err(Failure::BadRequest(cause) | Failure::Rejected(cause)) => {
                    return Ok(Called::Ends(Ending::Unfit(cause)));
                }
                Err(Failure::Unusable(cause)) => {
                    break Completion { text: Err(cause), input_tokens: 0, output_tokens: 0 };
                }
            }
        };
        self.record_usage(endpoint, &completion, sent).await?;
        // What the model never saw must not be acknowledged, so the turn is taken again.
        if (1..sent * 3 / 5).contains(&completion.input_tokens) && self.shrink_brief() {
            return Ok(Called::Ends(Ending::Over));
        }
        Ok(completion.text.map_or_else(Called::Silent, Called::Wrote))
    }

    async fn record_usage(&self, endpoint: &Endpoint, completion: &Completion, sent: u64) -> Result<()> {
        let written = completion.text.as_ref().map_or(0, |text| text.len().div_ceil(4)) as u64;
        let or_estimate = |reported: u64, estimate: u64| if reported > 0 { reported } else { estimate };
        let (input, output) =
            (or_estimate(completion.input_tokens, sent), or_estimate(completion.output_tokens, written));
        let mut usage =
            json!({"model": endpoint.to_string(), "input_tokens": input, "output_tokens": output});
        if (input, output) != (completion.input_tokens, completion.output_tokens) {
            usage["estimated"] = true.into();
            if !self.seat.stage.ledger().agents.get(&self.seat.name).is_some_and(|spend| spend.estimated) {
                self.seat.note("has a server that reported no usage, so its tokens are estimated");
            }
        }
        self.seat.record(usage).await.map(drop)
    }

    fn shrink_brief(&self) -> bool {
        let is_large = self.brief.tokens > SMALL_BRIEF_TOKENS;
        if is_large {
            let budget = limits::BUDGET_MIN.max(self.brief.tokens / 2);
            self.seat.budget.store(budget, Ordering::Relaxed);
            self.seat.note(format!(
                "has a server that can't hold its whole prompt, so its briefs shrink to {budget} tokens"
            ));
        }
        is_large
    }

    /// The next part of each event, through the agent's own gates.
    async fn open(&self, seqs: &[Seq], opened: &mut BTreeMap<Seq, usize>) -> Result<String> {
        let (mut text, seqs) = (String::new(), &seqs[..seqs.len().min(8)]);
        for &seq in seqs {
            match self.seat.client.event(seq).await {
                Ok(event) => {
                    let (body, shown) = (line::body(&event), opened.entry(seq).or_default());
                    let end = body.floor_char_boundary(*shown + OPENED_BYTES / seqs.len());
                    let more = if end < body.len() {
                        format!("… [cut: open {seq} again for more]")
                    } else {
                        String::new()
                    };
                    text += &format!("{}: {}{more}\n", line::head(&event), &body[*shown..end]);
                    *shown = if end < body.len() { end } else { 0 };
                }
                Err(Error::Refused(refusal)) => text += &refusal.to_text(),
                Err(error) => return Err(error),
            }
        }
        Ok(text)
    }

    async fn record_failure(&mut self, fault: &str) -> Result<Ending> {
        let reason = format!("its model gave nothing that could be posted in {ATTEMPTS} attempts. {fault}");
        self.seat.record(json!({"failure": reason})).await?;
        let newest = self.leases.iter().filter(|lease| lease.task.is_some()).max_by_key(|lease| lease.lease);
        let fail =
            newest.map(|lease| Draft::new(Kind::TaskFail, json!({"task": lease.task, "reason": reason})));
        self.give_up(Vec::from_iter(fail)).await
    }
}
