//! A space at a glance, as one reader may see it.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{
    AgentName, Digest, Event, EventType, Kind, Room, Seq, Timestamp, api::Stakes, plain, spend::Spend,
    team::Team,
};

use crate::{
    core::{Heading, History, Kernel, Reader, Stop, View},
    families::{
        claims::Claims,
        evolution::Evolution,
        groups::Groups,
        immune::Immune,
        incidents::Incidents,
        intents::{self, Intents},
        questions::Questions,
        routing::Registry,
        talk::Talk,
        tasks::{Budget, Tasks},
    },
};

#[derive(Default)]
pub struct Overview {
    /// The newest live claims.
    pub beliefs: Vec<Event>,
    /// How many there are in all.
    pub claims: usize,
    pub summaries: Vec<Event>,
    /// The immune steps that stand.
    pub steps: Vec<Event>,
    pub phases: Vec<String>,
    pub classes: Vec<String>,
    /// Empty unless the reader is a human who reads all `usage`.
    pub spend: BTreeMap<AgentName, Spend>,
    pub budgets: Vec<Budget>,
}

pub struct Protocol {
    pub team: Team,
    /// The newest `protocol.set` events.
    pub versions: Vec<Event>,
    pub on_trial: Option<Seq>,
}

const LISTED: usize = 12;
/// The newest drafts that wait for approval, among which those on the same resource are looked for.
const APPROVALS_COMPARED: usize = 64;

impl Kernel {
    /// This earlier state under the gates of `present`, so that a right which was taken away opens no past.
    pub fn under_gates_of(mut self, present: &Self) -> Self {
        self.state.take_gates_of(&present.state);
        self.state.get_mut::<Groups>().clone_from(present.state.get());
        self.state.get_mut::<Incidents>().clone_from(present.state.get());
        self
    }

    pub fn is_live(&self, claim: Seq, now: Timestamp) -> bool {
        self.state.get::<Claims>().get(claim, now).is_some()
    }

    /// The wall time of the newest event.
    pub fn time(&self) -> Timestamp {
        self.wall(self.state.time)
    }

    /// Under a secret of this space, which a restore changes.
    pub fn sign(&self, session: &[u8]) -> Digest {
        self.state.receipt_key.keyed(&[b"session", session])
    }
}

impl Reader<'_> {
    pub fn postable(&self) -> Vec<EventType> {
        self.viewer.postable().collect()
    }

    pub fn overview(&self, history: &History, now: Timestamp) -> Result<Overview, Stop> {
        let state = &self.kernel.state;
        let viewer = &self.viewer;
        let fetch = |seqs: Vec<Seq>| self.events(history, &seqs, usize::MAX, |_| true);
        let claims = state.get::<Claims>().newest(now).filter(|(_, claim)| viewer.can_read(&claim.heading()));
        let claims = Vec::from_iter(claims.map(|(seq, _)| seq));
        let is_admin = *self.name() == AgentName::ADMIN;
        let usage = Kind::Usage.into();
        // A sum shows something of each of its parts.
        let reads_usage = |room: &Room| {
            matches!(viewer.view(&Heading::new(&AgentName::OSMOS, &usage, room)), View::Whole(_))
        };
        let sees_spend = viewer.agent.human
            && reads_usage(&Room::MAIN)
            && state.get::<Registry>().spent_in.iter().all(reads_usage);
        let budgets = state
            .get::<Tasks>()
            .budgets(&state.rules.team.limits)
            .filter(|(task, _)| viewer.can_read(&task.heading()));
        Ok(Overview {
            beliefs: fetch(claims.iter().copied().take(LISTED).collect())?,
            claims: claims.len(),
            summaries: fetch(
                viewer.rooms().iter().filter_map(|room| state.get::<Talk>().summary(room)).collect(),
            )?,
            steps: fetch(state.get::<Immune>().seqs().collect())?,
            phases: state.rules.team.phases.iter().filter(|_| viewer.agent.human).cloned().collect(),
            // A class is named by a task, which may be hidden.
            classes: state.get::<Registry>().classes().filter(|_| is_admin).cloned().collect(),
            spend: state
                .get::<Registry>()
                .spend
                .iter()
                .filter(|_| sees_spend)
                .map(|(agent, spend)| (agent.clone(), *spend))
                .collect(),
            budgets: budgets.filter(|_| sees_spend).map(|(_, budget)| budget).collect(),
        })
    }

    pub fn stakes(&self, history: &History, asked: &Event, now: Timestamp) -> Result<Stakes, Stop> {
        let state = &self.kernel.state;
        let question = asked.seq;
        let about = &plain::stake(asked);
        let r#type = Kind::Intent.into();
        let fetch = |seqs: Vec<Seq>| self.events(history, &seqs, usize::MAX, |_| true);
        let reach = state.rules.reach(about);
        let contested = intents::contested_by(self.kernel, question, now);
        let contested = BTreeSet::from_iter(contested.into_iter().map(|(seq, _)| seq));
        let intents = |is_rival: bool| {
            let seen = state
                .get::<Intents>()
                .about(&reach)
                .filter(|(_, it)| self.viewer.can_read(&Heading::new(&it.holder, &r#type, &it.room)));
            let seqs = seen
                .map(|(seq, _)| seq)
                .filter(|seq| *seq != question && contested.contains(seq) == is_rival);
            fetch(seqs.take(Stakes::LISTED).collect())
        };
        let claims = state
            .get::<Claims>()
            .about(&reach, now)
            .rev()
            .filter(|(seq, claim)| *seq != question && self.viewer.can_read(&claim.heading()));
        let unapproved = state.get::<Questions>().newest_unapproved().filter(|seq| *seq != question);
        let unapproved =
            Vec::from_iter(unapproved.take(if about.is_empty() { 0 } else { APPROVALS_COMPARED }));
        let is_on_the_same = |other: &Event| state.rules.overlap(about, &plain::stake(other));
        let own_incident =
            asked.room.as_group().filter(|group| state.get::<Incidents>().get(*group).is_some());
        let incidents = BTreeSet::from_iter(state.get::<Incidents>().on(state, about).chain(own_incident));
        let rivals = intents(true)?;
        Ok(Stakes {
            also_asked: self.events(history, &unapproved, Stakes::LISTED, is_on_the_same)?,
            incidents: incidents.into_iter().take(Stakes::LISTED).collect(),
            unseen: contested.len() - rivals.len(),
            rivals,
            neighbours: intents(false)?,
            claims: fetch(claims.map(|(seq, _)| seq).take(Stakes::LISTED).collect())?,
        })
    }

    /// `None` for all but the admin, since the team's rules are the space's bookkeeping.
    pub fn protocol(&self, history: &History) -> Result<Option<Protocol>, Stop> {
        let state = &self.kernel.state;
        let versions = self.events(
            history,
            &Vec::from_iter(state.get::<Evolution>().versions.iter().copied()),
            usize::MAX,
            |_| true,
        )?;
        let protocol = || Protocol {
            team: state.rules.team.clone(),
            versions,
            on_trial: state.get::<Evolution>().on_trial(),
        };
        Ok((*self.name() == AgentName::ADMIN).then(protocol))
    }
}
