//! Lists of live state, as one reader may see them.

use std::collections::BTreeSet;

use imbl::OrdSet;
use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Seq, Timestamp,
    api::{Cost, Delivery, Gauges, IntentStatus, Member, Page, Progress, Status, Types},
    body,
    governance::Scope,
    immune::Step,
    limits,
    medium::Bearer,
};

use crate::{
    core::{
        Agent, Credential, Fingerprint, Heading, History, Kernel, Logged, Reader, Seen, Stop, View, Viewer,
    },
    families::{
        claims::Claims,
        erasures::Erasures,
        halts::Halts,
        immune::Immune,
        incidents::{Incident, Incidents},
        intents::Intents,
        questions::Questions,
        talk::Talk,
        tasks,
        votes::Votes,
    },
};

/// How many events a list asks of the log at first. Each may be a megabyte.
const FIRST_LOOKUP: usize = 64;

impl Kernel {
    /// For the admin's metrics.
    pub fn gauges(&self, now: Timestamp) -> Gauges {
        let state = &self.state;
        let incidents = || state.get::<Incidents>().iter().map(|(_, incident)| incident);
        Gauges {
            head: state.head,
            agents: state.roster.len().saturating_sub(1),
            tasks: state.get::<tasks::Tasks>().seqs().count(),
            claims: state.get::<Claims>().len(),
            intents: state.get::<Intents>().seqs().count(),
            questions: state.get::<Questions>().seqs().count(),
            halts: state.get::<Halts>().statuses(self).len(),
            incidents: incidents().count(),
            firing_alerts: incidents().map(Incident::firing).sum(),
            oldest_incident_s: incidents()
                .next()
                .map_or(0, |oldest| now.ms_since(oldest.opened) as usize / 1_000),
        }
    }

    /// The types that the bearer may post, or with an invitation could, and the schemas of their bodies.
    pub fn types(&self, credential: &Credential) -> Result<Types, Refusal> {
        let team = &self.state.rules.team;
        let mut newcomer = Agent::default();
        let viewer = match self.state.roster.bearer(credential)? {
            Bearer::Agent(_) => self.reader(credential)?.viewer,
            Bearer::Metrics => return Err(Credential::only_for_metrics()),
            Bearer::Invited(role) => {
                newcomer.roles.push(role.clone());
                newcomer.follow_rules("", team);
                Viewer::newcomer(&self.state, &newcomer)
            }
        };
        let described = viewer.postable().filter_map(|r#type| {
            let schema =
                body::schema(r#type.kind()).or_else(|| team.types.get(&r#type)?.json_schema().ok())?;
            Some((r#type, schema))
        });
        Ok(Types { types: described.collect() })
    }
}

impl Reader<'_> {
    pub fn status(&self, history: &History, now: Timestamp) -> Result<Status, Stop> {
        let state = &self.kernel.state;
        let me = self.name();
        let r#type = Kind::Intent.into();
        let readable = state
            .get::<Intents>()
            .iter()
            .filter(|(_, it)| self.viewer.can_read(&Heading::new(&it.holder, &r#type, &it.room)));
        let intents: Vec<_> = readable.take(limits::PAGE_EVENTS).collect();
        let events = self.events(
            history,
            &Vec::from_iter(intents.iter().map(|(seq, _)| *seq)),
            limits::PAGE_EVENTS,
            |_| true,
        )?;
        let intents = intents.into_iter().zip(events).map(|((seq, intent), event)| IntentStatus {
            event,
            stage: intent.stage,
            until: self.kernel.until(seq),
        });

        let agents =
            state.roster.iter().filter(|(name, _)| **name != AgentName::ADMIN).map(|(name, agent)| Member {
                name: name.clone(),
                roles: agent.roles.clone(),
                human: agent.human,
                description: agent.description.clone(),
                unread: (name == me || *me == AgentName::ADMIN).then(|| state.mail.unread_count(name)),
                presence: self.kernel.presence(name, now),
                parent: agent.parent.clone(),
                immune: state
                    .get::<Immune>()
                    .in_force_on(name)
                    .filter(|_| name == me || self.viewer.agent.human),
            });
        let awaiting: BTreeSet<_> =
            state.get::<Talk>().asked().get(me).chain(state.get::<Questions>().asked().get(me)).collect();
        Ok(Status {
            space: self.kernel.space.clone(),
            head: state.head,
            you: me.clone(),
            rooms: self.viewer.rooms(),
            leases: self.leases(),
            agents: agents.collect(),
            intents: intents.collect(),
            awaiting: awaiting.into_iter().collect(),
            waits_for: state
                .get::<Intents>()
                .awaited_by(me)
                .chain(state.get::<Questions>().awaited_by(me))
                .collect(),
            halts: state.get::<Halts>().statuses(self.kernel),
            stopped_by: self.stopped_by(),
            last_erasure: state.get::<Erasures>().newest,
            archived: state.is_archived,
        })
    }

    /// A page of the live claims.
    pub fn claims(&self, history: &History, after: Seq, limit: usize, now: Timestamp) -> Result<Page, Stop> {
        let live = self.kernel.state.get::<Claims>().after(after, now);
        let readable = live.filter(|(_, claim)| self.viewer.can_read(&claim.heading()));
        let seqs = Vec::from_iter(readable.map(|(seq, _)| seq).take(limit));
        let events = self.events(history, &seqs, limit, |_| true)?;
        Ok(Page { next: events.last().map_or(after, |event| event.seq), events })
    }

    /// A page of what waits for the reader: requests that it owes a reply, proposals that it owes a vote, and for a human, questions.
    pub fn inbox(&self, history: &History, after: Seq, limit: usize) -> Result<Page, Stop> {
        let state = &self.kernel.state;
        let questions = state.get::<Questions>();
        let owed =
            [state.get::<Talk>().owed(), state.get::<Votes>().owed()].map(|owed| owed.get(self.name()));
        let mut waiting: BTreeSet<_> = owed.into_iter().flatten().filter(|seq| *seq > after).collect();

        // One answer settles every copy of a claim, so the first stands for all, on whichever page it is.
        // The state knows copies by their whole bodies. Of a narrowed claim, only the reader's own view can tell.
        let mut sure_to_show = 0;
        for (seq, question) in questions.iter().filter(|_| self.viewer.agent.human) {
            let view = question.claim_heading().map(|heading| self.viewer.view(&heading));
            if matches!(view, Some(View::Fields(_))) || (seq > after && !questions.is_copy(seq)) {
                waiting.insert(seq);
                sure_to_show += usize::from(matches!(view, Some(View::Whole(_))));
            }
            if sure_to_show > limit {
                break;
            }
        }
        let mut prints = BTreeSet::new();
        let is_new = |event: &Event| {
            let is_copy = event.kind() == Kind::Claim
                && !prints.insert((event.from.clone(), event.room.clone(), Fingerprint::of(event)));
            !is_copy && event.seq > after
        };
        let events = self.events(history, &Vec::from_iter(waiting), limit, is_new)?;
        Ok(Page { next: events.last().map_or(after, |event| event.seq), events })
    }

    /// What one of the reader's own events costs the others.
    pub fn cost(&self, own: &Logged) -> Cost {
        let audiences = self.kernel.state.roster.audiences();
        let readers: usize = audiences.map(|audience| self.readers_among(audience, own)).sum();
        // A line's head is about ten tokens.
        Cost { readers, tokens: readers * (own.event.body.bytes() / 4 + 10) }
    }

    /// How many of an audience read an event, apart from its sender.
    fn readers_among(&self, audience: &OrdSet<AgentName>, logged: &Logged) -> usize {
        let Event { from, room, needs_human, .. } = &logged.event;
        let heading = Heading::of(logged);
        let reads =
            |name: &&AgentName| Viewer::of(&self.kernel.state, name).is_some_and(|it| it.can_read(&heading));
        let asker = logged.core.asker.as_ref().filter(|asker| *asker != from);
        let is_other = |name: &&AgentName| *name != from && Some(*name) != asker;
        let askers = usize::from(asker.is_some_and(|asker| audience.contains(asker)));
        let mut others = audience.iter().filter(is_other);

        let is_declared = room.as_pair().is_none() && room.as_group().is_none();
        let other_readers = match room.as_pair() {
            // The members of an audience have the same rules and declared rooms, so one speaks for all.
            None if is_declared && *from != AgentName::OSMOS => match others.next().filter(reads) {
                Some(_) => audience.len() - usize::from(audience.contains(from)) - askers,
                None => 0,
            },
            Some((one, other)) if one != other && !needs_human => [one, other]
                .into_iter()
                .filter_map(|name| audience.get(name))
                .filter(is_other)
                .filter(reads)
                .count(),
            _ => others.filter(reads).count(),
        };
        askers + other_readers
    }

    pub fn is_unread(&self, seq: Seq) -> bool {
        self.kernel.state.mail.is_unread(self.name(), seq)
    }

    /// How far an event has got. `was_shown` says whether a brief has shown it to an agent.
    pub fn delivery(
        &self,
        logged: &Logged,
        was_shown: impl Fn(&AgentName) -> bool,
    ) -> Result<Delivery, Refusal> {
        let state = &self.kernel.state;
        let event = &logged.event;
        if ![&event.from, &AgentName::ADMIN].contains(&self.name()) {
            let hint = "ask about events that you posted";
            return Err(Refusal::new(Code::Denied, format!("{} is not your event", event.seq), hint));
        }
        let progress = |agent: &AgentName| {
            let was_queued = logged.core.mail.iter().any(|(addressee, _)| addressee == agent);
            let is_present = state.roster.get(agent).is_some_and(|(_, it)| it.since < event.seq);
            match state.mail.is_unread(agent, event.seq) {
                _ if !was_queued || !is_present => Progress::Undelivered,
                false => Progress::Acknowledged,
                true if was_shown(agent) => Progress::Shown,
                true => Progress::Queued,
            }
        };
        Ok(Delivery {
            cost: self.cost(logged),
            to: event.to.iter().map(|agent| (agent.clone(), progress(agent))).collect(),
        })
    }

    /// Those of `seqs` that the reader sees and `keeps`, until a page is full in number or in bytes.
    pub(crate) fn events(
        &self,
        history: &History,
        seqs: &[Seq],
        limit: usize,
        mut keeps: impl FnMut(&Event) -> bool,
    ) -> Result<Vec<Event>, Stop> {
        let mut events = Vec::new();
        let mut bytes = 0;
        let mut rest = seqs;
        while !rest.is_empty() {
            // Each lookup runs this again from the start, so each asks for as many as all those before it.
            let chunk;
            (chunk, rest) = rest.split_at(rest.len().min(FIRST_LOOKUP.max(seqs.len() - rest.len())));
            history.require_events(chunk.iter().copied())?;
            let seen = chunk.iter().filter_map(|seq| self.see(history.events.get(seq)?.as_ref()?));
            for event in seen.map(Seen::into_event).filter(&mut keeps) {
                bytes += event.body.bytes();
                events.push(event);
                if events.len() == limit || bytes >= limits::PAGE_BYTES {
                    return Ok(events);
                }
            }
        }
        Ok(events)
    }
}

impl Reader<'_> {
    /// The halt or the quarantine under which the agent has nothing to do.
    pub(crate) fn stopped_by(&self) -> Option<Seq> {
        let state = &self.kernel.state;
        let me = self.viewer.principal();
        let newest = state.get::<tasks::Tasks>().held_by(self.name()).max_by_key(|(_, task)| task.lease());
        let own = [Scope::Space, Scope::Agent(self.name().clone()), Scope::Agent(me.clone())];
        let quarantine = || {
            state
                .get::<Immune>()
                .enforced_on(me)
                .filter(|(_, step)| *step == Step::Quarantine)
                .map(|(seq, _)| seq)
        };
        state
            .get::<Halts>()
            .on(own)
            .or_else(|| state.get::<Halts>().on_task(newest?.1))
            .or_else(quarantine)
            .filter(|_| !self.viewer.agent.human)
    }
}
