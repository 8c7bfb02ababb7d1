//! Forming a group, changing who is in it, and ending it.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq,
    api::Outcome,
    body,
    group::{Dissolve, Form, InGroup, Recruit, Release},
    limits,
    medium::GroupJoined,
    record::{Logged, Rank},
    registry,
    text::{clip, grouped, listed},
};
use serde_json::json;

use super::Group;
use crate::{Stop, Turn, gate::sources, turn::New};

impl Turn<'_> {
    pub(crate) fn form_group(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let form: Form = body::read(&new.body)?;
        let (roster, former) = (&self.state().roster, self.state().roster.principal(&new.from).clone());
        let lead = form.lead.as_deref().map_or(Ok(former.clone()), |typed| self.member_named(typed))?;
        let named: Vec<_> =
            form.members.iter().flatten().map(|typed| self.member_named(typed)).collect::<Result<_, _>>()?;
        let former = Some(former).filter(|former| !roster.is_human(former) && form.under.is_none());
        if let Some(task) = form.task {
            self.check_own_task(&new.from, task)?;
            new.set("task", task);
            new.derive_from(task);
        }
        if let Some(under) = form.under {
            self.check_part(&new.from, under, &lead)?;
            new.set("under", under);
            new.follow(under, &Room::of_group(under));
        } else if !new.room_is_chosen && new.room.as_pair().is_some() {
            new.room = Room::MAIN;
        }

        let formed = self.found(new, &lead)?;
        let seq = formed.event.seq;
        for agent in former.into_iter().chain(named) {
            self.enlist(seq, &agent, &formed.event.from, "")?;
        }
        for class in form.classes.iter().flatten() {
            self.enlist_for(seq, class, &formed.event.from)?;
        }
        Ok(formed)
    }

    /// Posts the event that forms a group, and tells its lead.
    pub(crate) fn found(&mut self, mut new: New, lead: &AgentName) -> Result<Arc<Logged>, Stop> {
        if self.state().groups.open.len() >= limits::GROUPS {
            let detail = format!("the space has {} open groups", grouped(limits::GROUPS as u64));
            return Err(Refusal::new(Code::Throttled, detail, "dissolve some first").into());
        }
        new.set("lead", lead);
        let formed = self.accept(new)?;
        if formed.event.from != *lead {
            self.emit(joining(formed.event.seq, lead, true));
        }
        Ok(formed)
    }

    fn check_own_task(&self, sender: &AgentName, seq: Seq) -> Result<(), Stop> {
        self.cited_task(sender, seq)?;
        match self.state().tasks.get(seq) {
            Some(task)
                if task.maker == *sender
                    || task.holder() == Some(sender)
                    || self.state().roster.is_human(sender) =>
            {
                Ok(())
            }
            Some(_) => Err(Refusal::new(
                Code::NotHolder,
                format!("you neither hold nor made {seq}"),
                "take it first",
            )
            .into()),
            None => Err(self.ended(sender, seq, Code::NotHolder)?.into()),
        }
    }

    /// A part is led by a member of the whole, so that each lead has no more below it than its span.
    fn check_part(&self, sender: &AgentName, under: Seq, lead: &AgentName) -> Result<(), Refusal> {
        let (groups, depth) = (&self.state().groups, self.state().rules.team.limits.depth);
        match groups.get(under).filter(|_| self.commands(sender, under)) {
            None => Err(Refusal::new(
                Code::Denied,
                format!("you don't lead a group {under}"),
                "ask its lead, or leave out `under`",
            )),
            Some(whole) if !whole.members.contains_key(lead) => Err(Refusal::invalid(
                format!("{lead} is not in {under}"),
                "name one of its members as `lead`",
            )),
            Some(_) if groups.chain(under).count() >= depth as usize => Err(Refusal::new(
                Code::Throttled,
                format!("{under} is {depth} levels deep"),
                "the cap is `depth` in [limits]",
            )),
            Some(_) => Ok(()),
        }
    }

    /// The agent that `typed` means. A subagent is in its parent's groups, and in none of its own.
    pub(crate) fn member_named(&self, typed: &str) -> Result<AgentName, Refusal> {
        let roster = &self.state().roster;
        Ok(roster.principal(roster.resolve(typed)?).clone())
    }

    /// The group that a draft acts in. The draft goes to its room.
    pub(crate) fn follow_group(&self, new: &mut New) -> Result<(Seq, &Group), Stop> {
        let (InGroup { group: named }, viewer) = (body::read(&new.body)?, self.reader(&new.from)?.viewer);
        let named = named.or(new.room.as_group());
        let groups = &self.state().groups;
        let is_meant = |(seq, group): &(Seq, &Group)| match named {
            Some(named) => *seq == named && viewer.is_in(&Room::of_group(named)),
            None => viewer.agent.human || group.members.contains_key(viewer.principal()),
        };
        let (seq, group) = match groups.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => {
                return Err(Refusal::new(
                    Code::Denied,
                    "you are in no such open group",
                    "a fresh brief lists yours",
                )
                .into());
            }
            ref many => {
                return Err(Refusal::invalid(
                    "you are in several groups",
                    format!("name one in `group`: {}", listed(many.iter().take(8).map(|(seq, _)| seq))),
                )
                .into());
            }
        };
        new.body.shift_remove("incident");
        new.set("group", seq);
        (new.room, new.marks.group) = (Room::of_group(seq), Some(seq));
        new.derive_from(seq);
        Ok((seq, group))
    }

    pub(crate) fn recruit(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, _), Recruit { agent, class, .. }) =
            (self.follow_command(&mut new)?, body::read(&new.body)?);
        let recruited = self.accept(new)?;
        match (agent, class) {
            (Some(typed), None) => {
                self.enlist(seq, &self.member_named(&typed)?, &recruited.event.from, "")?;
            }
            (None, Some(class)) => self.enlist_for(seq, &class, &recruited.event.from)?,
            _ => {
                return Err(Refusal::invalid(
                    "this doesn't say whom to recruit",
                    "give one of `agent` and `class`",
                )
                .into());
            }
        }
        Ok(recruited)
    }

    fn enlist_for(&mut self, seq: Seq, class: &str, by: &AgentName) -> Result<(), Refusal> {
        let outsiders =
            self.kernel.workers(self.now).map(|worker| worker.name).filter(|name| !self.is_member(seq, name));
        let nobody = || {
            Refusal::new(Code::Unreachable, "no agent that takes tasks is left to recruit", "ask for fewer")
        };
        let (agent, why) = self.most_skilled(&registry::class(class), outsiders).ok_or_else(nobody)?;
        self.enlist(seq, &agent, by, &why)
    }

    pub(crate) fn is_member(&self, seq: Seq, agent: &AgentName) -> bool {
        self.state().groups.get(seq).is_some_and(|group| group.members.contains_key(agent))
    }

    pub(crate) fn enlist(
        &mut self,
        seq: Seq,
        agent: &AgentName,
        by: &AgentName,
        why: &str,
    ) -> Result<(), Refusal> {
        let Some(group) = self.state().groups.get(seq).filter(|_| !self.is_member(seq, agent)) else {
            return Ok(());
        };
        let span = self.state().rules.team.limits.span;
        if group.members.len() > span as usize {
            let detail = format!("{} would have more than {span} agents to lead", group.lead);
            return Err(Refusal::new(
                Code::Throttled,
                detail,
                "form a group `under` this one, with a member as its lead; the cap is `span` in [limits]",
            ));
        }
        let mut joined = joining(seq, agent, false);
        joined.to.retain(|told| told != by);
        joined.marks.mail.retain(|(told, _)| told != by);
        if !why.is_empty() {
            joined.explain(seq, &format!(" {why}"));
        }
        self.emit(joined);
        Ok(())
    }

    pub(crate) fn release_member(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, group), Release { agent, .. }) = (self.follow_group(&mut new)?, body::read(&new.body)?);
        let agent = self.member_named(agent.as_deref().unwrap_or(&new.from))?;
        if agent != new.from {
            self.check_commands(&new.from, seq)?;
        }
        let tasks = &self.state().tasks;
        let work =
            tasks.held_by(&agent).chain(tasks.delegated_to(&agent)).find(|(_, task)| task.room == new.room);
        let refusal = match work {
            _ if !self.is_member(seq, &agent) => {
                Refusal::invalid(format!("{agent} is not in {seq}"), "name one of its members")
            }
            _ if agent == group.lead => Refusal::new(
                Code::Conflict,
                format!("{agent} leads {seq}"),
                "hand over the command first, or dissolve it",
            ),
            Some((task, _)) => Refusal::new(
                Code::Conflict,
                format!("{agent} has the group's task {task}"),
                "have that finished, dispatched or cancelled first",
            ),
            None => {
                new.set("agent", &agent);
                new.mail([group.lead.clone()], Rank::Addressed);
                // Once it is out, it can't read the event that says so.
                new.return_to(&agent);
                return self.accept(new);
            }
        };
        Err(refusal.into())
    }

    pub(crate) fn dissolve(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let ((seq, group), Dissolve { .. }) = (self.follow_command(&mut new)?, body::read(&new.body)?);
        new.mail(group.members.keys().cloned(), Rank::Addressed);
        new.room = group.home.clone();
        self.wind_up(seq);
        self.accept(new)
    }

    /// Ends the groups that were formed around the task that `ending` has ended. Its result is their summary.
    pub(crate) fn end_groups_with(&mut self, ending: &Logged) {
        let Some((task, _)) = ending.marks.closes else { return };
        for seq in self.state().groups.by_task.get(&task).collect::<Vec<_>>() {
            self.end_group(seq, Some(ending));
        }
    }

    fn end_group(&mut self, seq: Seq, ending: Option<&Logged>) {
        self.wind_up(seq);
        let Some(group) = self.state().groups.get(seq) else { return };
        let mut ended = New::by_medium(Kind::GroupEnded, &json!({"group": seq}))
            .telling(group.members.keys().cloned(), Rank::Addressed);
        (ended.marks.group, ended.room, ended.parents) = (Some(seq), group.home.clone(), vec![seq]);
        if let Some(ending) = ending {
            let said = ["result", "reason", "text"]
                .into_iter()
                .find_map(|field| Some((field, ending.event.body.get(field)?)));
            let (field, said) =
                said.map_or(("result", String::new()), |(field, said)| (field, body::text_of(said)));
            ended.write("summary", &clip(&said, limits::QUOTE_CHARS), sources(ending, Some(field)));
            ended.derive_from(ending.event.seq);
        }
        self.emit(ended);
    }

    /// Ends the groups under this one, and the tasks in its room.
    fn wind_up(&mut self, seq: Seq) {
        let (state, room) = (self.state(), Room::of_group(seq));
        let parts: Vec<_> =
            state.groups.iter().filter(|(_, part)| part.under == Some(seq)).map(|(part, _)| part).collect();
        let tasks: Vec<_> =
            state.tasks.after(seq).filter(|(_, task)| task.room == room).map(|(task, _)| task).collect();
        parts.into_iter().for_each(|part| self.end_group(part, None));
        tasks.into_iter().for_each(|task| {
            self.close_task(task, Outcome::Cancelled, &format!("its group {seq} has ended"));
        });
    }
}

pub(super) fn joining(seq: Seq, agent: &AgentName, lead: bool) -> New {
    let (room, verb) = (Room::of_group(seq), if lead { "leads" } else { "has joined" });
    let mut new = New::by_medium(Kind::GroupJoined, &GroupJoined { group: seq, agent: agent.clone(), lead })
        .saying(format!("{agent} {verb} the group {seq}, whose room is {room}."))
        .telling([agent.clone()], Rank::Addressed);
    new.follow(seq, &room);
    new.marks.group = Some(seq);
    new
}
