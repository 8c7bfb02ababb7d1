//! What agents have said must not be done.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Resource, Room, Seq, Timestamp, body,
    governance::{self, names_action},
    limits,
    record::Logged,
};
use serde::{Deserialize, Serialize};

use super::approvals::Act;
use crate::{
    Stop, Turn,
    medium::span_s,
    table::{Index, Table},
    turn::New,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Constraints {
    all: Table<Constraint>,
    by_agent: Index<AgentName>,
    by_resource: Index<Resource>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Constraint {
    from: AgentName,
    about: Vec<Resource>,
    actions: Vec<String>,
    expires: Timestamp,
}

impl Constraints {
    pub(crate) fn get(&self, seq: Seq, now: Timestamp) -> Option<&Constraint> {
        self.all.get(seq).filter(|constraint| constraint.expires > now)
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        marks.ends.iter().for_each(|seq| self.remove(*seq));
        if event.kind() == Kind::Constraint {
            let expired: Vec<_> =
                self.by_agent.get(&event.from).filter(|seq| self.get(*seq, event.time).is_none()).collect();
            expired.into_iter().for_each(|seq| self.remove(seq));
            let actions = body::read::<governance::Constraint>(&event.body)?.actions.unwrap_or_default().0;
            let expires = event.time.plus_s(marks.span_s.unwrap_or_default());
            self.by_agent.insert(&event.from, event.seq);
            self.by_resource.insert_all(&event.about, event.seq);
            self.all.insert(
                event.seq,
                Constraint { from: event.from.clone(), about: event.about.clone(), actions, expires },
            );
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
        new.marks.span_s = Some(span_s(Some(&new.body), "ttl_s", ttl_s, limits::CLAIM_TTL_S)?);
        if new.about.is_empty() {
            return Err(Refusal::invalid(
                "this constraint has no `about`",
                r#"name what it protects, such as "about": ["host/db-7"]"#,
            )
            .into());
        }
        if constraints.by_agent.get(&new.from).filter(|seq| constraints.get(*seq, self.now).is_some()).count()
            >= limits::CONSTRAINTS
        {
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
            state.roster.get(&it.from).is_some()
                && state.roster.principal(&it.from) != state.roster.principal(sender)
                && (it.actions.is_empty() || names_action(&it.actions, action))
        };
        let overlapping =
            constraints.by_resource.overlapping(&state.rules.reach(act.about)).into_iter().rev();
        overlapping.filter(|seq| constraints.get(*seq, self.now).is_some_and(is_crossed)).take(8).collect()
    }
}
