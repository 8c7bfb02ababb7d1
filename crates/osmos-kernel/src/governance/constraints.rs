//! What agents have said must not be done.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Resource, Room, Seq, Timestamp, body,
    governance::{self, names_action},
    limits,
    medium::Notice,
    record::{Logged, Rank},
};
use serde::{Deserialize, Serialize};

use super::approvals::Act;
use crate::{
    Stop, Turn,
    by_resource::ByResource,
    medium::{Roster, span_s},
    table::{Index, Table},
    timer::Timer,
    turn::New,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Constraints {
    all: Table<Constraint>,
    by_agent: Index<AgentName>,
    by_resource: ByResource,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Constraint {
    from: AgentName,
    about: Vec<Resource>,
    actions: Vec<String>,
    /// `None` if only a retraction ends it.
    expires: Option<Timestamp>,
    /// A human's outlasts its author's place in the team.
    is_humans: bool,
}

impl Constraints {
    pub(crate) fn get(&self, seq: Seq, now: Timestamp) -> Option<&Constraint> {
        self.all.get(seq).filter(|constraint| constraint.expires.is_none_or(|expires| expires > now))
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.all.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn timer(&self, seq: Seq) -> Option<(Timer, Timestamp)> {
        Some((Timer::Constraint, self.all.get(seq)?.expires?))
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged, roster: &Roster) -> Result<(), Refusal> {
        marks.ends.iter().for_each(|seq| self.remove(*seq));
        if event.kind() == Kind::Constraint {
            let constraint = Constraint {
                from: event.from.clone(),
                about: event.about.clone(),
                actions: body::read::<governance::Constraint>(&event.body)?.actions.unwrap_or_default().0,
                expires: marks.span_s.map(|span_s| event.time.plus_s(span_s)),
                is_humans: roster.is_human(&event.from),
            };
            self.by_agent.insert(&event.from, event.seq);
            self.by_resource.insert_all(&event.about, event.seq);
            self.all.insert(event.seq, constraint);
        }
        Ok(())
    }

    fn remove(&mut self, seq: Seq) {
        let Some(constraint) = self.all.remove(seq) else { return };
        self.by_agent.remove(&constraint.from, seq);
        self.by_resource.remove_all(&constraint.about, seq);
    }
}

impl Turn<'_> {
    pub(crate) fn constrain(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (governance::Constraint { ttl_s, .. }, constraints) =
            (body::read(&new.body)?, &self.state().constraints);
        let lasts_s = span_s(Some(&new.body), "ttl_s", ttl_s, limits::CLAIM_TTL_S)?;
        let is_human = self.state().roster.is_human(&new.from);
        new.marks.span_s = (ttl_s.is_some() || !is_human).then_some(lasts_s);
        if new.about.is_empty() {
            return Err(Refusal::invalid(
                "this constraint has no `about`",
                r#"name what it protects, such as "about": ["host/db-7"]"#,
            )
            .into());
        }
        if constraints.by_agent.count(&new.from) >= limits::CONSTRAINTS {
            return Err(Refusal::new(
                Code::Throttled,
                format!("you have {} constraints", limits::CONSTRAINTS),
                "retract some",
            )
            .into());
        }
        if !new.room_is_chosen {
            new.room = Room::MAIN;
        }
        self.wake_holders(&mut new)?;
        self.accept(new)
    }

    /// Tells its author and the humans that a constraint's time is up.
    pub(crate) fn end_constraint(&mut self, seq: Seq) {
        let Some(Constraint { from, .. }) = self.state().constraints.all.get(seq) else {
            return self.kernel.soft.timers.forget(seq);
        };
        let text = format!("The constraint {seq} of {from} has ended, because its time is up.");
        let told = self.state().roster.humans().chain([from.clone()]);
        let mut ended = New::by_medium(Kind::Notice, &Notice::Expired { event: seq })
            .saying(text)
            .telling(told, Rank::Addressed);
        ended.marks.ends.push(seq);
        self.emit(ended);
    }

    /// Others' constraints that an intent, or an informed event, would cross. The newest few will do.
    pub(super) fn constraints_crossed(&self, sender: &AgentName, act: &Act<'_>) -> Vec<Seq> {
        let (state, constraints) = (self.state(), &self.state().constraints);
        let acts = || {
            act.r#type.kind() == Kind::Intent
                || state.rules.team.types.get(act.r#type).is_some_and(|declared| declared.informed)
        };
        if constraints.all.len() == 0 || !acts() {
            return Vec::new();
        }
        let action = &act.action().unwrap_or(act.r#type.to_string());
        let is_crossed = |it: &Constraint| {
            (it.is_humans || state.roster.get(&it.from).is_some())
                && state.roster.principal(&it.from) != state.roster.principal(sender)
                && (it.actions.is_empty() || names_action(&it.actions, action))
        };
        let overlapping =
            constraints.by_resource.overlapping(&state.rules.reach(act.about)).into_iter().rev();
        overlapping.filter(|seq| constraints.get(*seq, self.now).is_some_and(is_crossed)).take(8).collect()
    }
}
