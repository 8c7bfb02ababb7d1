//! A human takes work away, or strikes it down.

use osmos_model::{
    Code, Kind, Refusal, Seq,
    api::Outcome,
    body,
    governance::{Reassign, Veto},
    medium::{Ending, Notice},
    record::Rank,
};
use serde::{Deserialize, Serialize};

use crate::{
    core::{Context, Effects, Family, NoFact, PendingEvent, Rule, Stop},
    families::{
        intents::{self, Intents},
        questions::{self, Questions},
        retractions,
        tasks::{self, Stage, Tasks},
        votes::{self, Votes},
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Overruling;

impl Family for Overruling {
    type Fact = NoFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::TaskReassign, reassign), Rule::of(Kind::Veto, veto)];
}

fn reassign(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Reassign { task: seq, agent } = body::read(&new.body)?;
    tasks::cited_task(cx, &new.from, seq)?;
    let Some(task) = cx.get::<Tasks>().get(seq) else {
        return Err(tasks::ended(cx, &new.from, seq, Code::Taken)?.into());
    };
    if matches!(task.stage, Stage::AwaitingHuman | Stage::InReview | Stage::Accepted | Stage::InPhase(_)) {
        return Err(Refusal::new(
            Code::Conflict,
            format!("{seq} waits for an answer, a review or a phase"),
            "answer that, or veto the task",
        )
        .into());
    }
    let agent = agent.map(|typed| cx.roster().resolve(&typed).cloned()).transpose()?;
    if let Some(agent) = &agent {
        let viewer = cx.reader(agent)?.viewer;
        if !(viewer.can_post(&Kind::TaskTake.into()) && viewer.can_read(&task.heading())) {
            let hint = "choose one that reads it and may post task.take; or veto it, and post it anew";
            return Err(Refusal::new(Code::Unreachable, format!("{agent} could not take {seq}"), hint).into());
        }
    }
    let to = agent.as_deref().unwrap_or("anyone who may take it");
    let stop = task.holder().map(|holder| format!(" {holder} no longer holds it."));
    let assignment = tasks::assignment(
        cx,
        seq,
        agent.as_ref(),
        format!("{} has given the task {seq} to {to}.{}", new.from, stop.unwrap_or_default()),
    );
    new.set("task", seq);
    new.follow(seq, &task.room);
    questions::drop_escalation_of(cx, seq, &mut new);
    Ok(Effects::accept(new).then_emit(assignment))
}

fn veto(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Veto { event: seq, .. } = body::read(&new.body)?;
    let cited = cx.cited(&new.from, seq)?;
    let state = cx.state();
    new.set("event", seq);
    new.follow(seq, &cited.event.room);
    let kind = cited.event.kind();
    if matches!(kind, Kind::Claim | Kind::Constraint) {
        return retractions::withdraw(cx, new, &cited.event);
    }
    if kind == Kind::ProtocolPropose && state.get::<Questions>().get(seq).is_some() {
        return Err(Refusal::invalid(format!("{seq} waits for an answer"), "answer it with a no").into());
    }
    let can_be_vetoed =
        [Kind::Task, Kind::Delegate, Kind::Intent, Kind::Proposal, Kind::ProtocolPropose, Kind::Decision];
    if !can_be_vetoed.contains(&kind) {
        let hint = "veto a task, an intent, a claim, a constraint, a proposal or a decision";
        return Err(Refusal::invalid(format!("{seq} is a {}", cited.event.r#type), hint).into());
    }
    let stands = kind == Kind::Decision
        || state.get::<Tasks>().get(seq).is_some()
        || state.get::<Intents>().get(seq).is_some()
        || state.get::<Votes>().get(seq).is_some();
    if !stands {
        return Err(Refusal::new(
            Code::Conflict,
            format!("{seq} has ended"),
            "there is nothing left to veto",
        )
        .into());
    }
    // A decision's consequences are the tasks that cite it.
    let is_struck = |task: &Seq| {
        *task == seq
            || (cited.event.kind() == Kind::Decision
                && state.get::<Tasks>().get(*task).is_some_and(|it| it.notes.contains(&seq)))
    };
    let tasks: Vec<_> = state.get::<Tasks>().seqs().filter(is_struck).collect();

    Ok(Effects::accept(new).then(move |tx, veto| {
        let cause = format!("{} vetoed {seq}, in {}", veto.event.from, veto.event.seq);
        for task in tasks {
            tasks::close_task(tx, task, Outcome::Cancelled, &cause);
        }
        intents::end_intent(tx, seq, Ending::Denied);
        votes::strike_proposal(tx, &cited, veto.event.seq);
        if cited.event.kind() == Kind::Decision {
            tx.notify(
                cited.event.to.clone(),
                Rank::Urgent,
                &Notice::Vetoed { event: seq },
                format!("{cause}. Don't act on it."),
            );
        }
        Ok(())
    }))
}
