//! The streams that wait for the log to grow, filed so that a commit wakes only those that may read some of it.
//!
//! An event reaches a reader that it names, or else all the readers of an *audience*: those with the same rules and the
//! same rooms. So a commit asks the gate once for each audience, and not once for each stream.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use osmos_kernel::{
    Kernel, Logged, Reader,
    core::{Heading, Index},
};
use osmos_model::{AgentName, Kind, Room, Seq};

use crate::brief::gates_since;

/// `B` is whatever wakes one of them. Each is known by a ticket, which counts up as a seq does.
pub struct Followers<B> {
    last_ticket: Seq,
    all: BTreeMap<Seq, Follower<B>>,
    by_agent: Index<AgentName>,
    by_audience: BTreeMap<Audience, BTreeSet<Seq>>,
}

struct Follower<B> {
    bell: B,
    agent: AgentName,
    audience: Audience,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Audience {
    allow: Vec<usize>,
    rooms: Vec<Room>,
    /// For an agent whose gates may be like no other's.
    only: Option<AgentName>,
}

impl<B> Followers<B> {
    /// `reader` must be of the kernel that the next commit follows.
    pub fn add(&mut self, reader: &Reader<'_>, bell: B) -> Seq {
        self.last_ticket = self.last_ticket.next();
        let ticket = self.last_ticket;
        let agent = reader.name().clone();
        let audience = Audience::of(reader);
        self.by_agent.insert(&agent, ticket);
        self.by_audience.entry(audience.clone()).or_default().insert(ticket);
        self.all.insert(ticket, Follower { bell, agent, audience });
        ticket
    }

    pub fn remove(&mut self, ticket: Seq) -> Option<B> {
        let Follower { bell, agent, audience } = self.all.remove(&ticket)?;
        self.by_agent.remove(&agent, ticket);
        let members = self.by_audience.get_mut(&audience)?;
        members.remove(&ticket);
        if members.is_empty() {
            self.by_audience.remove(&audience);
        }
        Some(bell)
    }

    /// Removes those that may read any of `events`, which have led from `before` to `after`.
    pub fn wake(&mut self, before: &Kernel, events: &[Arc<Logged>], after: &Kernel) -> Vec<B> {
        if self.all.is_empty() {
            return Vec::new();
        }
        let is_whole = before.head().0 + events.len() as u64 == after.head().0;
        let has_same_gates = gates_since(before) == gates_since(after);
        let woken = if is_whole && has_same_gates && events.iter().all(|logged| is_filed(logged)) {
            self.readers_of(events, after)
        } else {
            self.all.keys().copied().collect()
        };
        woken.into_iter().filter_map(|ticket| self.remove(ticket)).collect()
    }

    fn readers_of(&self, events: &[Arc<Logged>], kernel: &Kernel) -> Vec<Seq> {
        let mut tickets = Vec::new();
        for Logged { event, core, .. } in events.iter().map(Arc::as_ref) {
            let named = event.to.iter().chain(&core.asker).chain([&event.from]).map(AsRef::as_ref);
            let pair = event.room.as_pair().into_iter().flat_map(<[_; 2]>::from);
            tickets.extend(named.chain(pair).flat_map(|agent: &str| self.by_agent.get(agent)));
        }
        for members in self.by_audience.values() {
            let member = members.first().and_then(|ticket| self.all.get(ticket));
            let reader = member.and_then(|member| kernel.reader_named(&member.agent).ok());
            if reader.is_none_or(|it| events.iter().any(|logged| it.viewer.can_read(&Heading::of(logged)))) {
                tickets.extend(members);
            }
        }
        tickets
    }
}

impl<B> Default for Followers<B> {
    fn default() -> Self {
        Self {
            last_ticket: Seq(0),
            all: BTreeMap::new(),
            by_agent: Index::default(),
            by_audience: BTreeMap::new(),
        }
    }
}

impl Audience {
    fn of(reader: &Reader<'_>) -> Self {
        let agent = reader.viewer.agent;
        let rules = &reader.kernel.state.rules.team.allow;
        let reads_its_predecessor = agent.allow.iter().any(|rule| rules[*rule].only_previous);
        let is_unlike = agent.human || *reader.name() == AgentName::ADMIN || reads_its_predecessor;
        Self {
            allow: agent.allow.clone(),
            rooms: reader.viewer.rooms(),
            only: is_unlike.then(|| reader.name().clone()),
        }
    }
}

/// Bookkeeping may revoke a stream's token, and the leads of other groups read a group's room. Those wake every stream.
fn is_filed(logged: &Logged) -> bool {
    let kind = logged.event.kind();
    (kind == Kind::Ack || !kind.is_bookkeeping()) && logged.event.room.as_group().is_none()
}
