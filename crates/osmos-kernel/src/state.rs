//! Live state: a function of the log, and of nothing else.

use std::sync::Arc;

use osmos_model::{
    Digest, Kind, Refusal, Seq, Timestamp, body,
    medium::{Acked, AgentJoined, AgentRemoved, Escalation, TeamSet, TokenIssued, TokenRevoked},
    record::{Damaged, Logged},
    team::{Evolved, ProtocolSet, Team},
};
use serde::{Deserialize, Serialize};

use crate::{
    artifacts::Artifacts,
    consensus::Proposals,
    coordination::{Intents, Questions, Tasks},
    documents::Documents,
    evolution::Evolution,
    governance::{Constraints, Disputes, Halts, Outbox, Reliance},
    groups::Groups,
    immune::Responses,
    medium::{Claims, Mail, Roster, Rules, Talk},
    protocol::Subjects,
    registry::Registry,
};

/// Raise this with any change to the state's shape or to `apply`. Older snapshots are then ignored.
const SNAPSHOT_VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/11");

/// A generous guess, so that a large snapshot is not copied as it grows.
const SAVED_CLAIM_BYTES: usize = 160;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) head: Seq,
    pub(crate) head_id: Digest,
    /// The steady time of the newest event, and how far that was ahead of the wall clock.
    pub(crate) time: Timestamp,
    pub(crate) skew_ms: i64,
    /// Keys the hashes that the log holds of agents' words.
    pub(crate) secret: Digest,
    /// Signs receipts. A restore changes it.
    pub(crate) receipt_key: Digest,
    pub(crate) is_archived: bool,
    pub(crate) last_erasure: Option<Seq>,
    pub(crate) rules: Arc<Rules>,
    /// The seq of the event that set the rules.
    pub(crate) rules_since: Seq,
    pub(crate) roster: Roster,
    pub(crate) mail: Mail,
    #[serde(skip)]
    pub(crate) claims: Claims,
    pub(crate) talk: Talk,
    pub(crate) tasks: Tasks,
    pub(crate) intents: Intents,
    pub(crate) questions: Questions,
    pub(crate) documents: Documents,
    pub(crate) artifacts: Artifacts,
    pub(crate) proposals: Proposals,
    pub(crate) groups: Groups,
    pub(crate) registry: Registry,
    pub(crate) subjects: Subjects,
    pub(crate) halts: Halts,
    pub(crate) constraints: Constraints,
    pub(crate) reliance: Reliance,
    pub(crate) disputes: Disputes,
    pub(crate) outbox: Outbox,
    pub(crate) responses: Responses,
    pub(crate) evolution: Evolution,
}

impl State {
    pub(crate) fn apply(&mut self, logged: &Logged) -> Result<(), Damaged> {
        self.skew_ms = logged.marks.skew_ms.unwrap_or(self.skew_ms);
        if self.skew_ms == 0 {
            return self.apply_in_steady_time(logged);
        }
        let mut steady = logged.clone();
        steady.event.time = logged.event.time.shifted(self.skew_ms);
        self.apply_in_steady_time(&steady)
    }

    fn apply_in_steady_time(&mut self, logged: &Logged) -> Result<(), Damaged> {
        let event = &logged.event;
        (self.head, self.head_id, self.time) = (event.seq, event.id, event.time);
        self.claims.expire(event.time);
        if event.kind() == Kind::Erase {
            self.last_erasure = Some(event.seq);
        }
        let applied =
            if event.kind().is_bookkeeping() { self.keep_books(logged) } else { self.coordinate(logged) };
        applied.map_err(|refusal| Damaged { seq: event.seq, cause: refusal.detail })
    }

    fn coordinate(&mut self, logged: &Logged) -> Result<(), Refusal> {
        self.mail.deliver(logged);
        self.reliance.apply(logged, &self.claims);
        self.claims.apply(logged);
        self.talk.apply(logged, &self.rules.team.guards)?;
        self.tasks.apply(logged)?;
        self.intents.apply(logged, self.skew_ms)?;
        self.documents.apply(&logged.event)?;
        self.artifacts.apply(logged)?;
        self.proposals.apply(logged)?;
        self.groups.apply(logged)?;
        self.registry.apply(logged)?;
        self.halts.apply(logged);
        self.constraints.apply(logged, &self.roster)?;
        self.disputes.apply(logged);
        self.responses.apply(logged)?;
        self.evolution.apply(logged, &self.rules, &self.roster);
        logged.marks.closes.iter().for_each(|(task, _)| self.subjects.forget_goal(*task));
        if let Some(intent) = self.intents.begun_by(&logged.event) {
            self.tasks.pass_guards(&intent.holder, &intent.about, intent.is_approved);
        }
        let approved = self.questions.apply(logged, &self.rules.team)?;
        self.outbox.apply(logged, self.questions.is_copy(logged.event.seq));
        match approved {
            Some(Escalation::LongHold { event }) => {
                self.tasks.restart_hold(event, logged.event.time);
                self.intents.restart_hold(event, logged.event.time);
            }
            Some(Escalation::KeepsFailing { event }) => self.artifacts.allow_more_repairs(event),
            _ => {}
        }
        Ok(())
    }

    fn keep_books(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        match event.kind() {
            Kind::SpaceCreated => {
                (self.secret, self.receipt_key) =
                    marks.secret.map(|secret| (secret, secret)).unwrap_or_default();
            }
            Kind::SpaceRestored => {
                self.receipt_key = marks.secret.unwrap_or_default();
                self.roster.revoke_all();
                self.questions.void_passes();
            }
            Kind::SpaceArchived => self.is_archived = event.body.get("archived") == Some(&true.into()),
            Kind::WebhookSet => self.outbox.set(body::read(&event.body)?),
            Kind::WebhookSent => self.outbox.sent(&body::read(&event.body)?),
            Kind::TeamSet => {
                let TeamSet { team } = body::read(&event.body)?;
                self.evolution.follow_file(&team, event.seq);
                self.set_rules(team, self.rules.evolved.clone(), event.seq)?;
                self.roster.set_team(&self.rules.team, event.seq);
                self.questions.void_passes();
            }
            Kind::ProtocolSet => {
                let ProtocolSet { evolved, cause, proposal } = body::read(&event.body)?;
                self.evolution.begin_version(event, cause, proposal, &self.rules);
                self.set_rules(self.rules.file.clone(), evolved, event.seq)?;
                self.roster.follow_rules(&self.rules.team);
            }
            Kind::AgentJoined => {
                let AgentJoined { agent, through } = body::read(&event.body)?;
                self.roster.join(agent, through, &self.rules.team, event.seq);
            }
            Kind::AgentRemoved => {
                let AgentRemoved { agent, had_gone } = body::read(&event.body)?;
                self.roster.remove(&agent, had_gone);
                self.mail.remove(&agent);
                self.claims.forget_reader(&agent);
                self.talk.forget_notes(&agent);
                self.tasks.forget_holder(&agent);
                self.groups.forget(&agent);
                self.registry.forget(&agent);
                self.responses.forget(&agent);
            }
            Kind::TokenIssued => {
                let TokenIssued { bearer, hash } = body::read(&event.body)?;
                self.roster.issue(bearer, hash);
            }
            Kind::ProtocolSignal => self.subjects.signal(body::read(&event.body)?, event.seq),
            Kind::ProtocolMatched => self.subjects.settle(body::read(&event.body)?, event.seq),
            Kind::TokenRevoked => self.roster.revoke(&body::read::<TokenRevoked>(&event.body)?.hashes),
            _ => {
                let Acked { agent, ack } = body::read(&event.body)?;
                self.mail.acknowledge(&agent, &ack);
                self.claims.acknowledge(&agent, &ack);
                self.reliance.acknowledge(&agent, &ack);
            }
        }
        Ok(())
    }

    fn set_rules(&mut self, file: Team, evolved: Evolved, at: Seq) -> Result<(), Refusal> {
        let rules = Rules::try_from((file, evolved))?;
        self.subjects.follow_rules(&self.rules.team, &rules.team);
        (self.rules, self.rules_since) = (Arc::new(rules), at);
        Ok(())
    }

    /// A checksum, then MessagePack. The claims may be many, so they follow the rest with no names of fields.
    pub(crate) fn to_snapshot(&self) -> Vec<u8> {
        let mut snapshot = Vec::from(Digest::default().0);
        let start = snapshot.len();
        snapshot.reserve(SAVED_CLAIM_BYTES * self.claims.len());
        rmp_serde::encode::write_named(&mut snapshot, self)
            .and_then(|()| rmp_serde::encode::write(&mut snapshot, &self.claims))
            .expect("state holds only plain data");
        let (sum, packed) = snapshot.split_at_mut(start);
        sum.copy_from_slice(&checksum(packed).0);
        snapshot
    }

    pub(crate) fn from_snapshot(snapshot: &[u8]) -> Option<Self> {
        let (_, packed) = snapshot.split_first_chunk().filter(|(sum, packed)| checksum(packed).0 == **sum)?;
        let mut from = rmp_serde::Deserializer::from_read_ref(packed);
        let state = Self::deserialize(&mut from).ok()?;
        Some(Self { claims: Claims::deserialize(&mut from).ok()?, ..state })
    }
}

fn checksum(packed: &[u8]) -> Digest {
    Digest::of(SNAPSHOT_VERSION.as_bytes()).keyed(&[packed])
}
