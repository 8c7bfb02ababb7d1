//! The live claims, and who has read which.

mod post;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Event, EventType, Kind, Refusal, Resource, Room, Seq, Timestamp, limits,
    medium::{Ack, Notice},
    record::Rank,
};
use serde::{Deserialize, Serialize};
use serde_json::Map;

use crate::core::{
    BareEvent, Bookkeeping, ByResource, Context, Fact, Family, Fingerprint, Heading, Index, Logged,
    PendingEvent, Rule, State, Table, is_default,
};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Saved", into = "Saved")]
pub struct Claims {
    live: Table<Claim>,
    by_resource: ByResource,
    by_print: Index<Fingerprint>,
    by_expiry: OrdSet<(Timestamp, Seq)>,
    by_series: OrdMap<Series, Seq>,
    by_group: Index<Seq>,
    readers: OrdMap<AgentName, Readings>,
    /// Who knows of each retraction, until the claim would have expired. A reader's ack may come after it.
    retracted: Table<OrdSet<AgentName>>,
}

/// A snapshot leaves out the indexes, which take longer to read than to make.
#[derive(Serialize, Deserialize)]
struct Saved {
    live: Table<Claim>,
    by_expiry: OrdSet<(Timestamp, Seq)>,
    readers: OrdMap<AgentName, Readings>,
    retracted: Table<OrdSet<AgentName>>,
}

/// A claim, a human's answer to one, or an alert of an open incident.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    pub from: AgentName,
    pub(crate) r#type: EventType,
    pub(crate) room: Room,
    pub(crate) print: Fingerprint,
    asker: Option<AgentName>,
    pub(crate) about: Box<[Resource]>,
    pub(crate) expires: Timestamp,
    series: Option<Box<Series>>,
    /// The group that it was reported to, and ends with.
    pub(crate) group: Option<Seq>,
    /// Who has read it, or a claim that it supersedes.
    pub readers: OrdSet<AgentName>,
}

/// A sender, a room, and a print of `about` and `topic`.
type Series = (AgentName, Room, Fingerprint);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Readings {
    /// By the seq of the live claim, which for a series may be newer than the one that was read.
    claims: OrdMap<Seq, Reading>,
    /// The head of the last fresh brief that was acknowledged. Older receipts add nothing.
    since: Seq,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reading {
    pub version: Seq,
    pub print: Fingerprint,
    head: Seq,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClaimFact {
    /// It is a claim, or an answer that is read like one.
    Made {
        ttl_s: u64,
        #[serde(default, skip_serializing_if = "is_default")]
        topic: Option<String>,
    },
    /// It is read like a claim for as long as this group lasts.
    ReportedTo(Seq),
    /// This group has ended, and so has what was reported to it.
    SettledFor(Seq),
    /// It cites this claim to contradict it, and doesn't build on it.
    Disputed(Seq),
    /// This claim has served its purpose.
    Settled(Seq),
    Retracted(Seq),
}

impl Fact for ClaimFact {
    const FAMILY: &'static str = "claims";
}

impl Family for Claims {
    type Fact = ClaimFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Claim, post::claim)];

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        self.expire(event.time);
    }

    fn apply(&mut self, fact: &ClaimFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            ClaimFact::Made { ttl_s, topic } => self.add(event, *ttl_s, topic.as_deref()),
            ClaimFact::ReportedTo(group) => {
                self.add(event, limits::DURATION_S, None);
                // Whoever reports it has left out the repeats, so it is like no other.
                let print =
                    Fingerprint::of_content(&[], false, &Map::from_iter([(String::new(), event.seq.into())]));
                self.by_print.insert(&print, event.seq);
                self.live.change(event.seq, |claim| {
                    claim.group = Some(*group);
                    claim.print = print;
                });
                self.by_group.insert(group, event.seq);
            }
            ClaimFact::SettledFor(group) => {
                for claim in Vec::from_iter(self.by_group.get(group)) {
                    self.end(claim, None);
                }
            }
            ClaimFact::Disputed(_) => {}
            ClaimFact::Settled(claim) => _ = self.end(*claim, None),
            ClaimFact::Retracted(claim) => self.retract(*claim),
        }
    }

    fn read_words(&mut self, Logged { event, facts, .. }: &Logged, _: &State) -> Result<(), Refusal> {
        if facts.of().any(|fact| matches!(fact, ClaimFact::Made { .. }))
            && let Some(claim) = self.live.get_mut(event.seq)
        {
            claim.print = Fingerprint::of(event);
            self.by_print.insert(&claim.print, event.seq);
        }
        Ok(())
    }

    fn keep_books(&mut self, event: &Event, entry: &Bookkeeping<'_>) -> Result<(), Refusal> {
        self.expire(event.time);
        if let Bookkeeping::Acknowledged { agent, ack } = entry {
            self.acknowledge(agent, ack);
        }
        Ok(())
    }

    fn forget_agent(&mut self, agent: &AgentName) {
        self.readers.remove(agent);
    }

    /// The claims may be many, so they are saved with no names of fields.
    fn save(&self, snapshot: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        rmp_serde::encode::write(snapshot, self)
    }

    fn is_changed_by_ack(state: &State, agent: &AgentName, ack: &Ack) -> bool {
        state.get::<Claims>().would_change(agent, ack)
    }

    fn corrections(cx: &Context<'_>, agent: &AgentName, ack: &Ack) -> Vec<PendingEvent> {
        let notice = |event| {
            let text = format!("The claim {event} was retracted after you were shown it. Don't rely on it.");
            PendingEvent::notice(&Notice::Retracted { event }, text).telling([agent.clone()], Rank::Urgent)
        };
        cx.get::<Claims>().retracted_unawares(agent, ack).map(notice).collect()
    }

    fn outline(&self, outline: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        let live = Vec::from_iter(self.live.iter().map(|(seq, claim)| (seq, claim.expires, &claim.readers)));
        rmp_serde::encode::write(outline, &(live, &self.retracted))
    }
}

impl Claims {
    pub(crate) fn len(&self) -> usize {
        self.live.len()
    }

    pub fn get(&self, seq: Seq, now: Timestamp) -> Option<&Claim> {
        self.live.get(seq).filter(|claim| claim.expires > now)
    }

    /// Oldest first. This and [`Self::newest`] leave out what was reported to a group, which is listed with that.
    pub(crate) fn after(&self, seq: Seq, now: Timestamp) -> impl Iterator<Item = (Seq, &Claim)> {
        self.live.after(seq).filter(move |(_, claim)| claim.expires > now && claim.group.is_none())
    }

    pub(crate) fn newest(&self, now: Timestamp) -> impl Iterator<Item = (Seq, &Claim)> {
        self.live.iter().rev().filter(move |(_, claim)| claim.expires > now && claim.group.is_none())
    }

    /// The live claims that overlap `reach`, oldest first.
    pub fn about(
        &self,
        reach: &[Resource],
        now: Timestamp,
    ) -> impl DoubleEndedIterator<Item = (Seq, &Claim)> {
        self.by_resource
            .overlapping(reach)
            .into_iter()
            .filter_map(move |seq| Some((seq, self.get(seq, now)?)))
    }

    /// The groups to which something about `reach` has been reported.
    pub(crate) fn groups_about(&self, reach: &[Resource]) -> OrdSet<Seq> {
        self.live.rows(self.by_resource.overlapping(reach)).filter_map(|(_, claim)| claim.group).collect()
    }

    pub(crate) fn printed(&self, print: Fingerprint, now: Timestamp) -> impl Iterator<Item = (Seq, &Claim)> {
        self.by_print.get(&print).filter_map(move |seq| Some((seq, self.get(seq, now)?)))
    }

    /// What `agent` last read of the live claim at `seq`, or of its series.
    pub fn reading(&self, agent: &AgentName, seq: Seq) -> Option<Reading> {
        self.readers.get(agent)?.claims.get(&seq).copied()
    }

    /// Newest first.
    pub fn readings(&self, agent: &AgentName) -> impl Iterator<Item = (Seq, Reading)> + use<'_> {
        let claims = self.readers.get(agent).into_iter().flat_map(|readings| readings.claims.iter().rev());
        claims.map(|(seq, reading)| (*seq, *reading))
    }

    pub fn has_read(&self, agent: &AgentName, seq: Seq) -> bool {
        self.reading(agent, seq).is_some_and(|reading| reading.version == seq)
    }

    pub(crate) fn superseded_by(
        &self,
        from: &AgentName,
        room: &Room,
        about: &[Resource],
        topic: &str,
    ) -> Option<Seq> {
        self.by_series.get(&series(from, room, about, topic)).copied()
    }

    fn add(&mut self, event: &BareEvent<'_>, ttl_s: u64, topic: Option<&str>) {
        let series = topic.map(|topic| series(event.from, event.room, event.about, topic));
        let superseded = series.as_ref().and_then(|series| self.by_series.get(series)).copied();
        let claim = Claim {
            from: event.from.clone(),
            r#type: event.r#type.clone(),
            room: event.room.clone(),
            print: Fingerprint::default(),
            asker: event.asker.cloned(),
            about: event.about.into(),
            expires: event.time.plus_s(ttl_s),
            readers: superseded.map(|old| self.end(old, Some(event.seq))).unwrap_or_default(),
            series: series.map(Box::new),
            group: None,
        };
        self.by_resource.insert_all(&claim.about, event.seq);
        self.by_expiry.insert((claim.expires, event.seq));
        self.by_series.extend(claim.series.clone().map(|series| (*series, event.seq)));
        self.live.insert(event.seq, claim);
    }

    fn retract(&mut self, seq: Seq) {
        let Some(expires) = self.live.get(seq).map(|claim| claim.expires) else { return };
        let readers = self.end(seq, None);
        self.retracted.insert(seq, readers);
        self.by_expiry.insert((expires, seq));
    }

    /// The claims in `ack` that were retracted while `agent` was reading them.
    pub(crate) fn retracted_unawares<'a>(
        &'a self,
        agent: &'a AgentName,
        ack: &'a Ack,
    ) -> impl Iterator<Item = Seq> {
        self.retracted
            .rows(ack.read.iter().copied())
            .filter(|(_, told)| !told.contains(agent))
            .map(|(seq, _)| seq)
    }

    /// Returns the claim's readers. Their readings pass to `successor`, so that a repeat is not news.
    fn end(&mut self, seq: Seq, successor: Option<Seq>) -> OrdSet<AgentName> {
        let Some(claim) = self.live.remove(seq) else { return OrdSet::new() };
        self.by_resource.remove_all(&claim.about, seq);
        self.by_print.remove(&claim.print, seq);
        self.by_expiry.remove(&(claim.expires, seq));
        if let Some(series) = &claim.series {
            self.by_series.remove(&**series);
        }
        if let Some(group) = &claim.group {
            self.by_group.remove(group, seq);
        }
        for agent in &claim.readers {
            if let Some(Readings { claims, .. }) = self.readers.get_mut(agent) {
                let reading = claims.remove(&seq);
                claims.extend(successor.zip(reading));
            }
        }
        claim.readers
    }

    /// Expiry follows the times in the log, so it needs no event of its own.
    pub(crate) fn expire(&mut self, now: Timestamp) {
        while let Some(&(expires, seq)) = self.by_expiry.get_min().filter(|(expires, _)| *expires <= now) {
            self.by_expiry.remove(&(expires, seq));
            self.retracted.remove(seq);
            self.end(seq, None);
        }
    }

    pub(crate) fn would_change(&self, agent: &AgentName, ack: &Ack) -> bool {
        let is_current = self.readers.get(agent).is_none_or(|readings| readings.since <= ack.head);
        let adds = || ack.read.iter().any(|seq| self.live.get(*seq).is_some() && !self.has_read(agent, *seq));
        (is_current && (adds() || self.forgotten(agent, ack).next().is_some()))
            || self.retracted_unawares(agent, ack).next().is_some()
    }

    fn forgotten<'a>(&'a self, agent: &AgentName, ack: &'a Ack) -> impl Iterator<Item = Seq> + use<'a> {
        let readings = self.readings(agent).take_while(|_| ack.fresh);
        let is_dropped =
            |(seq, reading): &(Seq, Reading)| reading.head < ack.head && ack.read.binary_search(seq).is_err();
        readings.filter(is_dropped).map(|(seq, _)| seq)
    }

    pub(crate) fn acknowledge(&mut self, agent: &AgentName, ack: &Ack) {
        for seq in &ack.read {
            self.retracted.get_mut(*seq).map(|told| told.insert(agent.clone()));
        }
        let forgotten: Vec<_> = self.forgotten(agent, ack).collect();
        let readings = self.readers.entry(agent.clone()).or_default();
        if ack.head < readings.since {
            return;
        }
        if ack.fresh {
            readings.since = ack.head;
        }
        for seq in forgotten.iter() {
            readings.claims.remove(seq);
        }
        for &seq in &ack.read {
            if let Some(claim) = self.live.get_mut(seq) {
                claim.readers.insert(agent.clone());
                readings.claims.insert(seq, Reading { version: seq, print: claim.print, head: ack.head });
            }
        }
    }
}

impl From<Claims> for Saved {
    fn from(Claims { live, by_expiry, readers, retracted, .. }: Claims) -> Self {
        Self { live, by_expiry, readers, retracted }
    }
}

impl From<Saved> for Claims {
    fn from(Saved { live, by_expiry, readers, retracted }: Saved) -> Self {
        let about = live.iter().flat_map(|(seq, claim)| claim.about.iter().map(move |about| (about, seq)));
        Self {
            by_resource: ByResource::of(about),
            by_print: Index::of(live.iter().map(|(seq, claim)| (claim.print, seq)).collect()),
            by_series: live.iter().filter_map(|(seq, claim)| Some((*claim.series.clone()?, seq))).collect(),
            by_group: Index::of(live.iter().filter_map(|(seq, claim)| Some((claim.group?, seq))).collect()),
            live,
            by_expiry,
            readers,
            retracted,
        }
    }
}

impl Claim {
    pub fn heading(&self) -> Heading<'_> {
        let answers_claim = self.r#type.kind() == Kind::Answer;
        Heading {
            asker: self.asker.as_ref(),
            answers_claim,
            ..Heading::new(&self.from, &self.r#type, &self.room)
        }
    }
}

fn series(from: &AgentName, room: &Room, about: &[Resource], topic: &str) -> Series {
    (
        from.clone(),
        room.clone(),
        Fingerprint::of_content(about, false, &Map::from_iter([(String::new(), topic.into())])),
    )
}
