//! Putting a question to the humans, and reminding them of it.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq, limits,
    medium::{Escalation, Notice},
    record::Rank,
    suggest,
    text::quoted,
};
use serde_json::Value;

use super::{QuestionFact, Questions, subject_of};
use crate::core::{Context, PendingEvent, Stop, Transaction};

/// Puts a question about a task, an intent or a version to every human, unless one about that is open.
pub(crate) fn escalate(tx: &mut Transaction<'_>, escalation: &Escalation, text: String) {
    if subject_of(escalation).is_some_and(|subject| tx.get::<Questions>().escalation_of(subject).is_none()) {
        tx.emit(escalation_event(tx, escalation, text, Vec::new()));
    }
}

/// A question for every human, of which `also` are told. It replaces any that is open about the same thing.
pub(crate) fn escalation_event(
    cx: &Context<'_>,
    escalation: &Escalation,
    text: String,
    also: Vec<AgentName>,
) -> PendingEvent {
    let told = cx.roster().humans().chain(also);
    let mut new =
        PendingEvent::by_medium(Kind::Escalation, escalation).saying(text).telling(told, Rank::Addressed);
    new.to.retain(|agent| cx.roster().get(agent).is_some());
    new.needs_human = true;
    new.parents.extend(subject_of(escalation));
    new.stating(QuestionFact::Escalated(escalation.clone()))
}

/// Makes `new` end the escalation about `subject`, if one is open. A question about a hold is moot once that hold ends.
pub(crate) fn drop_escalation_of(cx: &Context<'_>, subject: Seq, new: &mut PendingEvent) {
    if cx.get::<Questions>().escalation_of(subject).is_some() {
        new.facts.add(QuestionFact::Moot(subject));
    }
}

/// Silence never answers a question. It only takes it to the team's next step of escalation.
pub(super) fn remind(tx: &mut Transaction<'_>, seq: Seq) {
    let state = tx.state();
    let level = tx.get::<Questions>().get(seq).map_or(0, |question| question.reminded);
    let to = state.rules.team.reminder(level).map(|step| step.to).unwrap_or_default();
    let is_meant = |human: &AgentName| {
        state.roster.get(human).is_some_and(|(name, agent)| to.admits(name, &agent.roles))
    };
    let told = state.roster.humans().filter(is_meant).chain([AgentName::ADMIN]);
    let level = level + 1;
    let text = format!("{seq} still waits for a human's answer.");
    let reminder =
        PendingEvent::notice(&Notice::Reminder { event: seq, level }, text).telling(told, Rank::Urgent);
    tx.emit(reminder.stating(QuestionFact::Reminded { question: seq, level }));
}

/// The one of its `options` that `typed` means, as `agent` sees the question.
pub(crate) fn check_option(
    cx: &Context<'_>,
    agent: &AgentName,
    question: Seq,
    typed: String,
) -> Result<String, Stop> {
    let reader = cx.reader(agent)?;
    let seen = cx.event(question)?.and_then(|question| reader.see(&question));
    let Some(Value::Array(options)) = seen.as_ref().and_then(|seen| seen.body.get("options")) else {
        return Ok(typed);
    };
    let options: Vec<_> = options.iter().filter_map(Value::as_str).collect();
    if options.contains(&typed.as_str()) {
        return Ok(typed);
    }
    suggest::only_match(&typed, options.iter().copied()).map(str::to_owned).ok_or_else(|| {
        let shown: Vec<_> = options.iter().map(|option| quoted(option)).collect();
        let hint = format!("choose one of {}", shown[..shown.len().min(12)].join(", "));
        Refusal::invalid(format!("{} is not an option", quoted(&typed)), hint).into()
    })
}

/// Sends a draft with `needs_human` to the humans.
pub(super) fn call_humans(cx: &Context<'_>, new: &mut PendingEvent) -> Result<(), Refusal> {
    if cx.get::<Questions>().asked().count(&new.from) >= limits::OPEN_QUESTIONS {
        let detail = format!("{} of your events wait for a human", limits::OPEN_QUESTIONS);
        return Err(Refusal::new(Code::Throttled, detail, "wait for answers"));
    }
    new.mail(cx.roster().humans(), Rank::Addressed);
    new.facts.add(QuestionFact::Asked);
    Ok(())
}
