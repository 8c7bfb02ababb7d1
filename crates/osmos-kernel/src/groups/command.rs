//! What a lead may do, how command passes on, and the way up from a member to a human.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Draft, Kind, Refusal, Room, Seq, body,
    group::{Dispatch, Escalate, Handover, Plan},
    limits,
    medium::{Ack, Notice},
    record::{Logged, Rank},
};
use serde_json::json;

use super::{Group, members::joining};
use crate::{
    Seen, Stop, Turn,
    coordination::{Owes, Stage},
    medium::span_s,
    turn::New,
};

impl Turn<'_> {
    /// Whether `agent` leads the group or one above it. A human may always step in.
    pub(crate) fn commands(&self, agent: &AgentName, group: Seq) -> bool {
        self.state().roster.is_human(agent) || self.state().groups.chain(group).any(|lead| lead == agent)
    }

    pub(crate) fn check_commands(&self, agent: &AgentName, seq: Seq) -> Result<(), Refusal> {
        match self.state().groups.get(seq).filter(|_| !self.commands(agent, seq)) {
            Some(group) => Err(Refusal::new(
                Code::Denied,
                format!("{} leads {seq}", group.lead),
                "ask the lead, with group.escalate",
            )),
            None => Ok(()),
        }
    }

    /// As [`Self::follow_group`], for what only a lead may do.
    pub(crate) fn follow_command(&self, new: &mut New) -> Result<(Seq, &Group), Stop> {
        let (seq, group) = self.follow_group(new)?;
        self.check_commands(&new.from, seq)?;
        Ok((seq, group))
    }

    pub(crate) fn member_of(&self, seq: Seq, typed: &str) -> Result<AgentName, Refusal> {
        let agent = self.member_named(typed)?;
        let outsider = || {
            Refusal::new(
                Code::Unreachable,
                format!("{agent} is not in the group {seq}"),
                "the lead can add it, with group.recruit",
            )
        };
        if self.is_member(seq, &agent) { Ok(agent) } else { Err(outsider()) }
    }

    pub(crate) fn plan(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, group) = self.follow_command(&mut new)?;
        let assignments = body::read::<Plan>(&new.body)?.assignments.unwrap_or_default();
        if assignments.len() > limits::HYPOTHESES {
            let hint =
                format!("make at most {}, and leave the rest to groups under this one", limits::HYPOTHESES);
            return Err(Refusal::new(Code::TooLarge, "the plan has too many assignments", hint).into());
        }
        for kept in assignments.iter().filter_map(|it| it.task) {
            if self.cited_task(&new.from, kept)?.event.room != new.room {
                return Err(Refusal::invalid(
                    format!("{kept} is not one of the group's tasks"),
                    "leave out `task` to make a new assignment",
                )
                .into());
            }
        }
        new.mail(group.members.keys().cloned(), Rank::Addressed);
        group.plan.into_iter().for_each(|last| new.derive_from(last));
        for (index, it) in assignments.into_iter().enumerate().filter(|(_, it)| it.task.is_none()) {
            let mut order = Draft::new(
                Kind::Delegate,
                json!({"title": it.title, "class": it.class, "deadline_s": it.deadline_s}),
            );
            order.drop_nulls();
            (order.to, order.room) =
                (vec![self.member_of(seq, &it.agent)?.to_string()], Some(new.room.to_string()));
            let order = self.post_one(&new.from, &order)?;
            let written = new.body.get_mut("assignments").and_then(|all| all.get_mut(index)?.as_object_mut());
            let due = it
                .deadline_s
                .map(|seconds| ("due".to_owned(), self.wall_now().plus_s(seconds).to_second().into()));
            written.into_iter().for_each(|written| {
                written.extend(due.clone().into_iter().chain([("task".to_owned(), order.event.seq.into())]));
            });
        }
        self.accept(new)
    }

    pub(crate) fn dispatch(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((group, _), Dispatch { task: seq, agent, .. }) =
            (self.follow_command(&mut new)?, body::read(&new.body)?);
        let (agent, cited) = (self.member_of(group, &agent)?, self.cited_task(&new.from, seq)?);
        let Some(task) = self.state().tasks.get(seq) else {
            return Err(self.ended(&new.from, seq, Code::Taken)?.into());
        };
        let viewer = self.reader(&agent)?.viewer;
        let refusal = match &task.stage {
            _ if cited.event.room != new.room => Refusal::new(
                Code::Denied,
                format!("{seq} is not one of the group's tasks"),
                "a lead dispatches those in its group's room",
            ),
            // A lead chooses who works, and not who judges.
            _ if !(viewer.can_post(&Kind::TaskTake.into()) && viewer.can_read(&task.heading()))
                || (task.owes == Owes::Verdict && !task.is_open_to(&viewer)) =>
            {
                Refusal::new(
                    Code::Unreachable,
                    format!("{agent} could not take {seq}"),
                    "choose another member",
                )
            }
            Stage::Held { by, .. } if !task.repeatable => Refusal::new(
                Code::Conflict,
                format!("{by} holds {seq}, which is unsafe to repeat"),
                "have it finished, released or cancelled",
            ),
            Stage::AwaitingHuman | Stage::InReview | Stage::InPhase(_) => Refusal::new(
                Code::Conflict,
                format!("{seq} waits for a review or a human"),
                "let that end first",
            ),
            _ => {
                let stop =
                    task.holder().map(|holder| format!(" {holder} no longer holds it.")).unwrap_or_default();
                let assignment = self.assignment(
                    seq,
                    Some(&agent),
                    format!("{} has assigned the task {seq} to {agent}.{stop}", new.from),
                );
                new.set("task", seq);
                new.set("agent", agent);
                let dispatched = self.accept(new)?;
                self.emit(assignment);
                return Ok(dispatched);
            }
        };
        Err(refusal.into())
    }

    pub(crate) fn hand_over(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, group), Handover { agent, briefing, deadline_s, .. }) =
            (self.follow_command(&mut new)?, body::read(&new.body)?);
        let successor = self.member_of(seq, &agent)?;
        if briefing.trim().is_empty() || successor == group.lead {
            return Err(Refusal::invalid(
                "a handover is a briefing for a member other than the lead",
                "give `agent` and `briefing`",
            )
            .into());
        }
        if !self.reader(&successor)?.viewer.can_post(&Kind::GroupAccept.into()) {
            return Err(Refusal::new(
                Code::Unreachable,
                format!("{successor} may not post group.accept"),
                "choose another member",
            )
            .into());
        }
        new.marks.span_s = Some(span_s(Some(&new.body), "deadline_s", deadline_s, limits::COMMAND_S)?);
        new.set("agent", &successor);
        new.to = vec![successor];
        self.ask(new)
    }

    pub(crate) fn take_command(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, group) = self.follow_group(&mut new)?;
        let Some((handover, _)) =
            group.successor(&self.state().talk).filter(|(_, successor)| **successor == new.from)
        else {
            let hint = "a lead offers it with group.handover, which a reply or its deadline ends";
            return Err(Refusal::new(
                Code::Denied,
                format!("the command of {seq} is not on offer to you"),
                hint,
            )
            .into());
        };
        if self.state().mail.is_unread(&new.from, handover) {
            let (reader, hint) = (
                self.reader(&new.from)?,
                "read it; if you take the command, try again with this `receipt` as `ack`",
            );
            let mut refusal =
                Refusal::new(Code::StaleView, format!("you have not read the briefing {handover}"), hint);
            refusal
                .facts
                .claims
                .extend(self.event(handover)?.and_then(|it| reader.see(&it)).map(Seen::into_event));
            refusal.facts.receipt = Some(reader.receipt(&Ack {
                shown: vec![handover],
                head: self.base_head(),
                ..Ack::default()
            }));
            return Err(refusal.into());
        }
        new.set("event", handover);
        new.derive_from(handover);
        new.mail(group.members.keys().cloned(), Rank::Addressed);
        new.return_to(&group.lead);
        self.accept_checked(new)
    }

    /// Gives each group that `agent` leads a new lead, in the commit that removes it.
    pub(crate) fn replace_lead(&mut self, agent: &AgentName) {
        let (state, groups) = (self.state(), &self.state().groups);
        let heir = |(seq, group): (Seq, &Group)| {
            let mut members: Vec<_> = group.members.iter().map(|(member, since)| (since, member)).collect();
            members.sort();
            let successor = group.successor(&state.talk).map(|(_, successor)| successor);
            let mut heirs = successor
                .into_iter()
                .chain(members.into_iter().map(|(_, member)| member))
                .chain(groups.chain(seq));
            let mut joined = joining(
                seq,
                heirs
                    .find(|heir| *heir != agent && state.roster.get(heir).is_some())
                    .unwrap_or(&AgentName::ADMIN),
                true,
            );
            joined.mail(group.members.keys().cloned(), Rank::Addressed);
            joined
        };
        let heirs: Vec<_> = groups.of(agent).filter(|(_, group)| group.lead == *agent).map(heir).collect();
        heirs.into_iter().for_each(|joined| _ = self.emit(joined));
    }

    pub(crate) fn escalate_in_group(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, _), Escalate { deadline_s, .. }) = (self.follow_group(&mut new)?, body::read(&new.body)?);
        new.marks.span_s = Some(span_s(Some(&new.body), "deadline_s", deadline_s, limits::COMMAND_S)?);
        new.to = self.next_up(seq, &new.from, &[]);
        if new.to.is_empty() {
            return Err(Refusal::new(Code::Unreachable, "nobody is above you", "decide it yourself").into());
        }
        self.ask(new)
    }

    /// Puts an escalation that has had no reply to the next level. Returns whether there is one.
    pub(crate) fn pass_up(&mut self, seq: Seq) -> bool {
        let Some((request, (group, span_s))) =
            self.state().talk.request(seq).and_then(|request| Some((request, request.climbs?)))
        else {
            return false;
        };
        let next = self.next_up(group, &request.from, &request.owed_by);
        if next.is_empty() {
            return false;
        }
        let text = format!(
            "The escalation {seq} from {} has had no reply in {span_s} s. Reply to it.",
            request.from
        );
        self.notify(next, Rank::Addressed, &Notice::Unanswered { event: seq }, text);
        self.kernel.soft.timers.postpone(seq, self.now.plus_s(span_s));
        true
    }

    /// The nearest lead above `asker` that is not among `asked`, or else the humans.
    fn next_up(&self, group: Seq, asker: &AgentName, asked: &[AgentName]) -> Vec<AgentName> {
        let is_new = |agent: &AgentName| {
            agent != asker
                && !asked.contains(agent)
                && self
                    .reader(agent)
                    .is_ok_and(|it| it.viewer.reads(Kind::GroupEscalate, &Room::of_group(group)))
        };
        let chain: Vec<_> = self.state().groups.chain(group).collect();
        let above = chain.iter().rposition(|lead| *lead == asker).map_or(0, |own| own + 1);
        match chain[above..].iter().find(|lead| is_new(lead)) {
            Some(lead) => vec![AgentName::clone(lead)],
            None if chain.is_empty() => Vec::new(),
            None => self.state().roster.humans().filter(is_new).collect(),
        }
    }
}
