//! The open groups. Each has exactly one lead, because that is one field, which one event changes.

mod command;
mod members;

use imbl::{OrdMap, OrdSet};
use osmos_model::{AgentName, Kind, Room, Seq, Timestamp, limits};
use serde::{Deserialize, Serialize};

use self::{
    command::{pass_up, replace_lead},
    members::end_groups_with,
};
use crate::{
    core::{BareEvent, Cause, Fact, Family, Index, Rule, State, Stop, Table, Timer, Transaction},
    families::talk::Talk,
};

pub(crate) use self::{
    command::{commands, follow_command, member_of},
    members::{enlist, follow_group, found, is_member},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Groups {
    open: Table<Group>,
    by_member: Index<AgentName>,
    by_task: Index<Seq>,
    /// The last members of the newest groups that have ended, who can still read their rooms.
    ended: Table<OrdSet<AgentName>>,
    /// The newest event that changed who is in a room.
    pub changed: Seq,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// The room in which it was formed, and to which its summary goes.
    home: Room,
    pub lead: AgentName,
    /// The lead included, each with the event by which it joined.
    pub members: OrdMap<AgentName, Seq>,
    pub(crate) under: Option<Seq>,
    task: Option<Seq>,
    pub plan: Option<Seq>,
    /// The newest handover. It stands while its request is open.
    handover: Option<Seq>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum GroupFact {
    /// A group that is formed around a `task` ends with that.
    Formed {
        lead: AgentName,
        under: Option<Seq>,
        task: Option<Seq>,
    },
    /// The event is this group's newest plan.
    Planned(Seq),
    /// The event offers the command of this group.
    HandoverOffered(Seq),
    /// An agent that is a member already joins again to lead.
    Joined {
        group: Seq,
        agent: AgentName,
        leads: bool,
    },
    Left {
        group: Seq,
        agent: AgentName,
    },
    Ended(Seq),
}

impl Fact for GroupFact {
    const FAMILY: &'static str = "groups";
}

impl Family for Groups {
    type Fact = GroupFact;
    type Soft = ();

    const WORDS: &[&str] = &["briefing", "summary", "objectives", "assignments"];
    const FILLS_IN: &[&str] = &["group", "lead"];

    const RULES: &[Rule] = &[
        Rule::of(Kind::GroupForm, members::form_group),
        Rule::of(Kind::GroupRecruit, members::recruit),
        Rule::of(Kind::GroupRelease, members::release_member),
        Rule::of(Kind::GroupDissolve, members::dissolve),
        Rule::of(Kind::GroupPlan, command::plan),
        Rule::of(Kind::GroupDispatch, command::dispatch),
        Rule::of(Kind::GroupHandover, command::hand_over),
        Rule::of(Kind::GroupAccept, command::take_command),
        Rule::of(Kind::GroupEscalate, command::escalate_in_group),
    ];

    fn apply(&mut self, fact: &GroupFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            GroupFact::Formed { lead, under, task } => self.form(event, lead, *under, *task),
            GroupFact::Planned(group) => self.open.change(*group, |group| group.plan = Some(event.seq)),
            GroupFact::HandoverOffered(group) => {
                self.open.change(*group, |group| group.handover = Some(event.seq));
            }
            GroupFact::Joined { group, agent, leads } => self.join(*group, agent.clone(), *leads, event.seq),
            GroupFact::Left { group, agent } => {
                self.leave(*group, agent);
                self.changed = event.seq;
            }
            GroupFact::Ended(group) => self.end(*group, event.seq),
        }
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.forget(agent);
    }

    fn react(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        end_groups_with(tx, &cause.logged);
        Ok(())
    }

    /// An escalation is a request, so the talk says when to look at it again.
    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let escalation = state.get::<Talk>().request(subject).filter(|request| request.climbs.is_some())?;
        Some(Timer::new("escalation", escalation.deadline, pass_up))
    }

    fn release(tx: &mut Transaction<'_>, agent: &AgentName) {
        replace_lead(tx, agent);
    }

    fn is_in_room(state: &State, agent: &AgentName, room: &Room) -> bool {
        room.as_group().is_some_and(|group| state.get::<Groups>().admits(group, agent))
    }

    fn rooms_of(state: &State, agent: &AgentName) -> Vec<Room> {
        state.get::<Groups>().of(agent).map(|(seq, _)| Room::of_group(seq)).collect()
    }

    fn leads_of(state: &State, room: &Room) -> Vec<AgentName> {
        room.as_group().into_iter().flat_map(|group| state.get::<Groups>().chain(group)).cloned().collect()
    }
}

impl Groups {
    pub fn get(&self, seq: Seq) -> Option<&Group> {
        self.open.get(seq)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Group)> {
        self.open.iter()
    }

    pub fn of<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Group)> {
        self.open.rows(self.by_member.get(agent))
    }

    /// The leads of a group and of those above it, the nearest first.
    fn chain(&self, seq: Seq) -> impl Iterator<Item = &AgentName> {
        std::iter::successors(self.get(seq), |group| self.get(group.under?)).map(|group| &group.lead)
    }

    /// Whether `agent` is in the group's room.
    pub(crate) fn admits(&self, seq: Seq, agent: &AgentName) -> bool {
        match self.get(seq) {
            Some(group) => group.members.contains_key(agent) || self.chain(seq).any(|lead| lead == agent),
            None => self.ended.get(seq).is_some_and(|members| members.contains(agent)),
        }
    }

    pub(crate) fn forget(&mut self, agent: &AgentName) {
        for seq in self.by_member.get(agent).collect::<Vec<_>>() {
            self.leave(seq, agent);
        }
        let past: Vec<_> =
            self.ended.iter().filter(|(_, members)| members.contains(agent)).map(|(seq, _)| seq).collect();
        for seq in past {
            _ = self.ended.get_mut(seq).map(|members| members.remove(agent));
        }
    }

    fn form(&mut self, event: &BareEvent<'_>, lead: &AgentName, under: Option<Seq>, task: Option<Seq>) {
        if let Some(task) = &task {
            self.by_task.insert(task, event.seq);
        }
        let group = Group {
            home: event.room.clone(),
            lead: lead.clone(),
            members: OrdMap::new(),
            under,
            task,
            plan: None,
            handover: None,
        };
        self.open.insert(event.seq, group);
        self.join(event.seq, lead.clone(), true, event.seq);
    }

    fn join(&mut self, seq: Seq, agent: AgentName, leads: bool, at: Seq) {
        let Some(group) = self.open.get_mut(seq) else { return };
        self.by_member.insert(&agent, seq);
        if leads {
            group.lead = agent.clone();
            group.handover = None;
        }
        group.members.entry(agent).or_insert(at);
        self.changed = at;
    }

    fn leave(&mut self, seq: Seq, agent: &AgentName) {
        self.by_member.remove(agent, seq);
        self.open.get_mut(seq).and_then(|group| group.members.remove(agent));
    }

    fn end(&mut self, seq: Seq, at: Seq) {
        let readers = self.chain(seq).cloned().collect::<OrdSet<_>>();
        let Some(group) = self.open.remove(seq) else { return };
        for member in group.members.keys() {
            self.by_member.remove(member, seq);
        }
        if let Some(task) = &group.task {
            self.by_task.remove(task, seq);
        }
        self.ended.trim(limits::GROUPS - 1);
        self.ended.insert(seq, readers.union(group.members.keys().cloned().collect()));
        self.changed = at;
    }
}

impl Group {
    /// The handover that stands, and who it is to.
    pub(crate) fn successor<'a>(&self, talk: &'a Talk) -> Option<(Seq, &'a AgentName)> {
        let handover = self.handover?;
        Some((
            handover,
            talk.request(handover)?.owed_by.first().filter(|agent| self.members.contains_key(*agent))?,
        ))
    }
}
