//! What is live of the talk: requests that are owed a reply, private notes and pinned summaries.

mod channel;
mod say;

use imbl::{OrdMap, Vector};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Room, Seq, Timestamp, body, limits, medium::Notice, record::Logged,
};
use serde::{Deserialize, Serialize};

use self::{channel::turn_toward_document, say::count_pleasantry};
use crate::core::{
    Family, Fingerprint, Index, PendingEvent, Reader, Rule, State, Stop, Table, Timer, Transaction,
};

pub(crate) use self::say::{ask, check_topic, must_add_something, redundant, report_no_reply};

/// How many of a room's broadcasts a new one is compared with.
const RECENT: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Talk {
    requests: Table<Request>,
    asked: Index<AgentName>,
    owed: Index<AgentName>,
    /// Each note's seq and topic, oldest first.
    notes: OrdMap<AgentName, Vec<(Seq, Option<String>)>>,
    summaries: OrdMap<Room, Seq>,
    /// Kept only while the team refuses repeats.
    broadcasts: OrdMap<Room, Vector<(Fingerprint, Seq, AgentName)>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub(crate) from: AgentName,
    /// Empty if it was put to the whole room, where any one reply settles it.
    pub(crate) owed_by: Vec<AgentName>,
    pub(crate) deadline: Timestamp,
    /// For an escalation: its group, and the seconds that each level has.
    pub(crate) climbs: Option<(Seq, u64)>,
}

/// What the guards against empty talk remember.
#[derive(Clone, Default)]
pub(crate) struct Chatter {
    pleasantries: say::Pleasantries,
    sent: channel::Sent,
}

impl Family for Talk {
    type Soft = Chatter;

    const RULES: &[Rule] = &[
        Rule::of(Kind::Message, say::message),
        Rule::of(Kind::Request, say::request),
        Rule::of(Kind::Reply, say::reply),
        Rule::of(Kind::Note, say::note),
        Rule::of(Kind::Summary, say::summary),
    ];

    fn apply(&mut self, Logged { event, marks }: &Logged, earlier: &State) -> Result<(), Refusal> {
        let guards = &earlier.rules.team.guards;
        match event.kind() {
            Kind::Request | Kind::GroupEscalate | Kind::GroupHandover => {
                let climbs = marks.group.zip(marks.span_s).filter(|_| event.kind() == Kind::GroupEscalate);
                let deadline = event.time.plus_s(marks.span_s.unwrap_or_default());
                self.asked.insert(&event.from, event.seq);
                for agent in &event.to {
                    self.owed.insert(agent, event.seq);
                }
                self.requests.insert(
                    event.seq,
                    Request { from: event.from.clone(), owed_by: event.to.clone(), deadline, climbs },
                );
            }
            Kind::Reply | Kind::Answer | Kind::GroupAccept => self.settle(event),
            Kind::Notice => match body::read(&event.body)? {
                Notice::NoReply { event } => self.close(event),
                Notice::Unanswered { event: seq } => self.widen(seq, event),
                _ => {}
            },
            Kind::Note => self.keep_note(event),
            Kind::Summary => _ = self.summaries.insert(event.room.clone(), event.seq),
            Kind::Message
                if guards.refuse_repeats && event.to.is_empty() && event.room.as_pair().is_none() =>
            {
                let recent = self.broadcasts.entry(event.room.clone()).or_default();
                recent.push_front((Fingerprint::of(event), event.seq, event.from.clone()));
                recent.truncate(recent.len().min(RECENT));
            }
            _ => {}
        }
        Ok(())
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.notes.remove(agent);
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        if new.r#type.kind() == Kind::Message {
            turn_toward_document(tx, new)?;
        }
        Ok(count_pleasantry(tx, new)?)
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Talk>().requests().collect()
    }

    fn retimed_by(_: &State, logged: &Logged) -> Vec<Seq> {
        Vec::from_iter(logged.event.cites("event"))
    }

    /// An escalation is timed by its group, which passes it up.
    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let request = state.get::<Talk>().request(subject).filter(|request| request.climbs.is_none())?;
        Some(Timer::new("no reply", request.deadline, report_no_reply))
    }

    fn brief_lines(reader: &Reader<'_>) -> String {
        channel::mandates(reader)
    }
}

impl Talk {
    pub(crate) fn request(&self, seq: Seq) -> Option<&Request> {
        self.requests.get(seq)
    }

    pub(crate) fn requests(&self) -> impl Iterator<Item = Seq> {
        self.requests.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn asked(&self) -> &Index<AgentName> {
        &self.asked
    }

    pub fn owed(&self) -> &Index<AgentName> {
        &self.owed
    }

    pub fn notes(&self, agent: &AgentName) -> impl DoubleEndedIterator<Item = Seq> + use<'_> {
        self.notes.get(agent).into_iter().flatten().map(|(seq, _)| *seq)
    }

    pub fn summary(&self, room: &Room) -> Option<Seq> {
        self.summaries.get(room).copied()
    }

    pub(crate) fn broadcasts(
        &self,
        room: &Room,
    ) -> impl Iterator<Item = &(Fingerprint, Seq, AgentName)> + use<'_> {
        self.broadcasts.get(room).into_iter().flatten()
    }

    /// Makes the addressees of `notice` owe the reply to an escalation too.
    fn widen(&mut self, seq: Seq, notice: &Event) {
        let Some(request) = self.requests.get_mut(seq) else { return };
        request.deadline = notice.time.plus_s(request.climbs.map_or(0, |(_, span_s)| span_s));
        request.owed_by.extend(notice.to.iter().cloned());
        for agent in &notice.to {
            self.owed.insert(agent, seq);
        }
    }

    fn settle(&mut self, reply: &Event) {
        let Some(seq) = reply.cites("event") else { return };
        let Some(request) = self.requests.get_mut(seq) else { return };
        if request.from == reply.from && request.owed_by.is_empty() {
            return;
        }
        let is_settled = request.climbs.is_some() && request.owed_by.contains(&reply.from);
        request.owed_by.retain(|agent| *agent != reply.from);
        self.owed.remove(&reply.from, seq);
        if request.owed_by.is_empty() || is_settled {
            self.close(seq);
        }
    }

    fn close(&mut self, seq: Seq) {
        let Some(request) = self.requests.remove(seq) else { return };
        self.asked.remove(&request.from, seq);
        for agent in &request.owed_by {
            self.owed.remove(agent, seq);
        }
    }

    fn keep_note(&mut self, note: &Event) {
        let topic = note.text("topic").map(str::to_owned);
        let notes = self.notes.entry(note.from.clone()).or_default();
        notes.retain(|(_, other)| topic.is_none() || *other != topic);
        notes.push((note.seq, topic));
        notes.drain(..notes.len().saturating_sub(limits::NOTES));
    }

    pub(crate) fn forget_broadcasts(&mut self) {
        self.broadcasts.clear();
    }
}
