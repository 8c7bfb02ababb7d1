//! Finding an incident's cause, and working through a runbook.

use std::sync::Arc;

use osmos_model::{
    Code, Refusal, Room, Seq, body,
    incident::{self, Evidence, Finding, Runbook, Verdict},
    limits,
    record::{Logged, Rank},
    suggest,
    text::quoted,
};

use super::{Hypothesis, Incident};
use crate::{Stop, Turn, groups::Group, protocol::Scope, turn::New};

impl Turn<'_> {
    pub(crate) fn hypothesise(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, group), incident::Hypothesis { owner, .. }) =
            (self.follow_group(&mut new)?, body::read(&new.body)?);
        if incident_of(seq, group)?.hypotheses.len() >= limits::HYPOTHESES {
            return Err(Refusal::new(
                Code::Throttled,
                format!("{seq} has {} hypotheses", limits::HYPOTHESES),
                "give evidence on those",
            )
            .into());
        }
        let owner = match owner {
            Some(typed) => self.member_of(seq, &typed)?,
            None => self.state().roster.principal(&new.from).clone(),
        };
        new.set("owner", &owner);
        new.mail([owner, group.lead.clone()], Rank::Addressed);
        self.accept(new)
    }

    pub(crate) fn give_evidence(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Evidence { hypothesis: seq, .. } = body::read(&new.body)?;
        let (_, hypothesis) = self.follow_hypothesis(&mut new, seq)?;
        if hypothesis.supporting.len() + hypothesis.opposing.len() >= limits::HYPOTHESES {
            let detail = format!("{seq} has {} pieces of evidence", limits::HYPOTHESES);
            return Err(Refusal::new(Code::Throttled, detail, "ask its owner for a verdict").into());
        }
        new.mail([hypothesis.owner.clone()], Rank::Addressed);
        self.accept(new)
    }

    pub(crate) fn weigh_evidence(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Verdict { hypothesis: seq, status, .. } = body::read(&new.body)?;
        let (group, hypothesis) = self.follow_hypothesis(&mut new, seq)?;
        if hypothesis.owner != new.from && !self.commands(&new.from, group) {
            return Err(Refusal::new(
                Code::Denied,
                format!("{} owns {seq}", hypothesis.owner),
                "give evidence, with incident.evidence",
            )
            .into());
        }
        let grounds = match status {
            Finding::Open => None,
            Finding::Supported => Some(&hypothesis.supporting),
            Finding::Refuted => Some(&hypothesis.opposing),
        };
        if grounds.is_some_and(Vec::is_empty) {
            return Err(Refusal::invalid(
                format!("no evidence on {seq} is on that side"),
                "post it first, with incident.evidence",
            )
            .into());
        }
        grounds.into_iter().flatten().for_each(|evidence| new.derive_from(*evidence));
        new.mail(
            self.state().groups.get(group).into_iter().flat_map(|group| group.members.keys().cloned()),
            Rank::Addressed,
        );
        self.accept(new)
    }

    /// The hypothesis that a draft names, and its incident. The draft goes to that room.
    fn follow_hypothesis(&self, new: &mut New, seq: Seq) -> Result<(Seq, &Hypothesis), Stop> {
        let group = self.cited(&new.from, seq)?.marks.group.unwrap_or_default();
        let is_in = self.reader(&new.from)?.viewer.is_in(&Room::of_group(group));
        let found = self
            .state()
            .groups
            .get(group)
            .and_then(|group| group.incident.as_ref()?.hypotheses.get(&seq))
            .filter(|_| is_in);
        let missing = || {
            Refusal::invalid(
                format!("{seq} is not a hypothesis of an open incident of yours"),
                "give the seq of an incident.hypothesis",
            )
        };
        new.set("hypothesis", seq);
        new.derive_from(seq);
        (new.room, new.marks.group) = (Room::of_group(group), Some(group));
        Ok((group, found.ok_or_else(missing)?))
    }

    /// Each step becomes a task that comes after the one before it.
    pub(crate) fn start_runbook(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, group), Runbook { runbook: typed, .. }) =
            (self.follow_command(&mut new)?, body::read(&new.body)?);
        let rules = self.state().rules.clone();
        let names = || rules.team.runbooks.keys().map(String::as_str);
        let name = names()
            .find(|name| *name == typed)
            .or_else(|| suggest::only_match(&typed, names()))
            .ok_or_else(|| {
                Refusal::invalid(
                    format!("no runbook is called {}", quoted(&typed)),
                    suggest::hint(&typed, "runbooks", names()),
                )
            })?;
        if new.about.is_empty() {
            new.about.clone_from(&incident_of(seq, group)?.about);
        }
        new.set("runbook", name);

        let (started, mut last) = (self.accept(new)?, None);
        for step in &rules.team.runbooks[name].steps {
            let mut task = Scope::new(self, &started).task(step)?;
            task.derive_from(started.event.seq);
            last.into_iter().for_each(|last: Seq| task.set("after", [last]));
            last = Some(self.offer_task(task)?.event.seq);
        }
        Ok(started)
    }
}

fn incident_of(seq: Seq, group: &Group) -> Result<&Incident, Refusal> {
    group.incident.as_ref().ok_or_else(|| {
        Refusal::invalid(
            format!("the group {seq} is not an incident"),
            "post a claim, or open one with incident.open",
        )
    })
}
