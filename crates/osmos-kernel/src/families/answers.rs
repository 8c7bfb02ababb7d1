//! A human's answer to a question or a request, and what that does.

use std::collections::BTreeSet;

use osmos_model::{
    AgentName, Kind, Refusal, Room, Seq,
    api::Outcome,
    body, limits,
    medium::{Ending, Escalation, Notice, Reopening},
    record::Rank,
};
use serde::{Deserialize, Serialize};

use crate::{
    core::{Context, Effects, Family, Logged, NoFact, PendingEvent, Rule, Stop, Transaction},
    families::{
        approvals,
        artifacts::{self, Artifacts},
        claims::ClaimFact,
        intents::{self, IntentFact, Intents},
        questions::{self, QuestionFact, Questions, Subject, subject_of},
        reviews::{self, Reviews},
        talk::{Talk, TalkFact},
        tasks::{self, Tasks},
        votes,
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Answers;

impl Family for Answers {
    type Fact = NoFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Answer, answer)];
}

fn answer(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Answer { event: seq, approve, text, option } = body::read(&new.body)?;
    let cited = cx.cited(&new.from, seq)?;
    let (asker, subject) = match (cx.get::<Questions>().get(seq), cx.get::<Talk>().request(seq)) {
        (Some(question), _) => (question.asker.clone(), question.subject.clone()),
        (None, Some(request)) => (request.from.clone(), Subject::Other),
        (None, None) => {
            let hint = "it may have been answered already; `osmos inbox` lists those that wait";
            return Err(Refusal::invalid(format!("{seq} is not waiting for an answer"), hint).into());
        }
    };
    let in_review = cx.get::<Reviews>().submitted_by(seq);
    let is_yes_or_no = in_review.is_some() || matches!(subject, Subject::Intent | Subject::Escalation(_));
    if approve.is_none() && (is_yes_or_no || (text.is_none() && option.is_none())) {
        let hint = if is_yes_or_no {
            "set `approve` to true or false, or give `osmos answer` --yes or --no"
        } else {
            "give `approve`, `text` or `option`"
        };
        return Err(Refusal::invalid(format!("this doesn't answer {seq}"), hint).into());
    }
    if let Some(option) = option {
        let option = questions::check_option(cx, &new.from, seq, option)?;
        votes::count_answer(cx, &mut new, seq, &option)?;
        new.body.insert("option".into(), option.into());
    }
    new.body.insert("event".into(), seq.into());
    let room = match &subject {
        Subject::Escalation(escalation) => room_of(cx, escalation).unwrap_or(Room::pair(&new.from, &asker)),
        Subject::Claim(_) | Subject::Intent | Subject::Other => cited.event.room.clone(),
    };
    new.follow(seq, &room);
    let approves = approve == Some(true);
    new.facts.add(TalkFact::Replied(seq));
    new.facts.add(QuestionFact::Answered { question: seq, approves });
    if approves && matches!(subject, Subject::Intent) {
        new.facts.add(IntentFact::Approved(seq));
    }
    if let Subject::Claim(_) = subject {
        new.about.clone_from(&cited.event.about);
        new.core.answers_claim = true;
        // A no is a warning to whoever comes next, so it stands until it is retracted.
        let ttl_s = if approve == Some(false) { limits::DURATION_S } else { limits::CLAIM_TTL_S };
        new.facts.add(ClaimFact::Made { ttl_s, topic: None });
    }
    cx.check_addressees(&new, Some(&asker))?;
    if let Some(task) = in_review {
        reviews::judge(cx, &mut new, task, approves);
    }
    // Accepted work asks nothing more of its author, who is not woken for it.
    if cx.roster().get(&asker).is_some() && !(in_review.is_some() && approves) {
        new.return_to(&asker);
    }

    let settled = cx.get::<Questions>().with_copies(seq);
    let waiters: BTreeSet<_> = settled.flat_map(|(_, question)| &question.waiters).cloned().collect();
    Ok(Effects::accept_checked(new).then(move |tx, answer| {
        tell_the_others_asked(tx, &cited, answer, approve);
        act_on_answer(tx, seq, &subject, approves)?;
        if let Some(task) = in_review {
            reviews::conclude(tx, task);
        }
        votes::close_if_settled(tx, seq)?;
        intents::reopen_windows(tx, &cited.event.about);
        let text = format!("A human has answered {seq}. You may try again.");
        let waiters = waiters.into_iter().filter(|agent| *agent != asker).collect();
        tx.notify(waiters, Rank::Addressed, &Notice::Freed { event: seq }, text);
        Ok(())
    }))
}

/// The answer may be in a private room, and the question would then just vanish for them.
fn tell_the_others_asked(
    tx: &mut Transaction<'_>,
    question: &Logged,
    answer: &Logged,
    approve: Option<bool>,
) {
    let misses_it = |human: &&AgentName| {
        tx.roster().is_human(human) && tx.reader(human).is_ok_and(|reader| reader.see(answer).is_none())
    };
    let others = Vec::from_iter(question.event.to.iter().filter(misses_it).cloned());
    if others.is_empty() {
        return;
    }
    let verb = match approve {
        Some(true) => "approved",
        Some(false) => "refused",
        None => "answered",
    };
    let seq = question.event.seq;
    let text = format!("{} has {verb} {seq}.", answer.event.from);
    let mut notice = PendingEvent::notice(&Notice::Answered { event: seq }, text).telling(others, Rank::News);
    notice.derive_from(seq);
    tx.emit(notice);
}

/// An escalation is in no room of its own, so its answer goes to that of the task or intent.
fn room_of(cx: &Context<'_>, escalation: &Escalation) -> Option<Room> {
    let state = cx.state();
    let subject = subject_of(escalation)?;
    state
        .get::<Tasks>()
        .get(subject)
        .map(|task| &task.room)
        .or(state.get::<Intents>().get(subject).map(|intent| &intent.room))
        .or(state.get::<Artifacts>().get(subject).map(|artifact| &artifact.room))
        .cloned()
}

fn act_on_answer(tx: &mut Transaction<'_>, seq: Seq, subject: &Subject, approve: bool) -> Result<(), Stop> {
    use Escalation::*;
    match (subject, approve) {
        (Subject::Intent, true) => intents::overrule_contested(tx, seq),
        (Subject::Intent, false) => intents::end_intent(tx, seq, Ending::Denied),
        (Subject::Escalation(OutcomeUnknown { task } | KeepsLapsing { task }), true) => {
            tasks::reopen_task(tx, *task, Reopening::Approved);
        }
        (Subject::Escalation(OutcomeUnknown { task } | KeepsLapsing { task }), false) => {
            tasks::close_task(tx, *task, Outcome::Failed, "a human chose not to try it again");
        }
        (Subject::Escalation(LongHold { event } | Deadlock { event }), false) => {
            tasks::lose_holder(tx, *event, Reopening::Denied);
            intents::end_intent(tx, *event, Ending::Denied);
        }
        (Subject::Escalation(Approval { agent, .. }), true) => approvals::tell_approved(tx, seq, agent)?,
        (Subject::Escalation(KeepsFailing { event }), true) => artifacts::offer_repair(tx, *event)?,
        (Subject::Escalation(KeepsFailing { event }), false) => {
            artifacts::end_deliveries(tx, *event, Outcome::Failed, "a human chose to have no more repairs");
        }
        // The answer's own facts are all that these need.
        (Subject::Claim(_) | Subject::Other | Subject::Escalation(Starved { .. }), _)
        | (Subject::Escalation(LongHold { .. } | Deadlock { .. }), true)
        | (Subject::Escalation(Approval { .. }), false) => {}
    }
    Ok(())
}
