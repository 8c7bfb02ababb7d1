//! What is live of the talk: requests that are owed a reply, private notes and pinned summaries.

mod channel;
mod say;

use imbl::{OrdMap, Vector};
use osmos_model::{AgentName, Kind, Refusal, Room, Seq, Timestamp, limits};
use serde::{Deserialize, Serialize};

use self::{channel::turn_toward_document, say::count_pleasantry};
use crate::core::{
    BareEvent, Fact, Family, Fingerprint, Index, Logged, PendingEvent, Reader, Rule, State, Stop, Table,
    Timer, Transaction, is_default,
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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TalkFact {
    /// Its addressees owe a reply. With `climbs`, it goes up that group's chain of leads while it gets none.
    Requested {
        deadline_s: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        climbs: Option<Seq>,
    },
    /// Its sender has replied to this event, which may be a request.
    Replied(Seq),
    /// Its addressees now owe the reply to this escalation too.
    PassedUp(Seq),
    /// This request has passed its deadline.
    Expired(Seq),
    Noted {
        topic: Option<String>,
    },
    Summarised,
}

impl Fact for TalkFact {
    const FAMILY: &'static str = "talk";
}

impl Family for Talk {
    type Fact = TalkFact;
    type Soft = Chatter;

    const WORDS: &[&str] = &["text"];
    const FILLS_IN: &[&str] = &["event"];

    const RULES: &[Rule] = &[
        Rule::of(Kind::Message, say::message),
        Rule::of(Kind::Request, say::request),
        Rule::of(Kind::Reply, say::reply),
        Rule::of(Kind::Note, say::note),
        Rule::of(Kind::Summary, say::summary),
    ];

    fn apply(&mut self, fact: &TalkFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            TalkFact::Requested { deadline_s, climbs } => self.ask(event, *deadline_s, *climbs),
            TalkFact::Replied(request) => self.settle(*request, event.from),
            TalkFact::PassedUp(request) => self.widen(*request, event),
            TalkFact::Expired(request) => self.close(*request),
            // One thread's must not take the place of another's. A brief finds those in the thread itself.
            TalkFact::Noted { .. } | TalkFact::Summarised if event.thread.is_some() => {}
            TalkFact::Noted { topic } => self.keep_note(event, topic.clone()),
            TalkFact::Summarised => _ = self.summaries.insert(event.room.clone(), event.seq),
        }
    }

    fn read_words(&mut self, Logged { event, .. }: &Logged, earlier: &State) -> Result<(), Refusal> {
        let is_broadcast =
            || event.kind() == Kind::Message && event.to.is_empty() && event.room.as_pair().is_none();
        if earlier.rules.team.guards.refuse_repeats && is_broadcast() {
            let recent = self.broadcasts.entry(event.room.clone()).or_default();
            recent.push_front((Fingerprint::of(event), event.seq, event.from.clone()));
            recent.truncate(recent.len().min(RECENT));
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

    fn retimed_by(_: &State, fact: &TalkFact) -> Vec<Seq> {
        match fact {
            TalkFact::Replied(request) | TalkFact::PassedUp(request) | TalkFact::Expired(request) => {
                vec![*request]
            }
            TalkFact::Requested { .. } | TalkFact::Noted { .. } | TalkFact::Summarised => Vec::new(),
        }
    }

    /// An escalation is timed by its group, which passes it up.
    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let request = state.get::<Talk>().request(subject).filter(|request| request.climbs.is_none())?;
        Some(Timer::new("no reply", request.deadline, report_no_reply))
    }

    fn brief_lines(reader: &Reader<'_>) -> String {
        channel::mandates(reader)
    }

    fn outline(&self, outline: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        Self { broadcasts: Default::default(), ..self.clone() }.save(outline)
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

    fn ask(&mut self, event: &BareEvent<'_>, deadline_s: u64, climbs: Option<Seq>) {
        self.asked.insert(event.from, event.seq);
        for agent in event.to {
            self.owed.insert(agent, event.seq);
        }
        let request = Request {
            from: event.from.clone(),
            owed_by: event.to.to_vec(),
            deadline: event.time.plus_s(deadline_s),
            climbs: climbs.map(|group| (group, deadline_s)),
        };
        self.requests.insert(event.seq, request);
    }

    /// Makes the addressees of `notice` owe the reply to an escalation too.
    fn widen(&mut self, seq: Seq, notice: &BareEvent<'_>) {
        let Some(request) = self.requests.get_mut(seq) else { return };
        request.deadline = notice.time.plus_s(request.climbs.map_or(0, |(_, span_s)| span_s));
        request.owed_by.extend(notice.to.iter().cloned());
        for agent in notice.to {
            self.owed.insert(agent, seq);
        }
    }

    fn settle(&mut self, seq: Seq, replier: &AgentName) {
        let Some(request) = self.requests.get_mut(seq) else { return };
        if request.from == *replier && request.owed_by.is_empty() {
            return;
        }
        let is_settled = request.climbs.is_some() && request.owed_by.contains(replier);
        request.owed_by.retain(|agent| agent != replier);
        self.owed.remove(replier, seq);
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

    fn keep_note(&mut self, note: &BareEvent<'_>, topic: Option<String>) {
        let notes = self.notes.entry(note.from.clone()).or_default();
        notes.retain(|(_, other)| topic.is_none() || *other != topic);
        notes.push((note.seq, topic));
        notes.drain(..notes.len().saturating_sub(limits::NOTES));
    }
}
