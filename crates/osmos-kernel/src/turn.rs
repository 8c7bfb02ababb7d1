//! One request's work on a copy of the kernel: each event it emits is sealed and applied at once.

use std::sync::Arc;

use osmos_model::{
    AgentName, Body, EventType, Kind, Resource, Room, Seq, Timestamp, limits,
    medium::Notice,
    record::{Envelope, Key, Logged, Marks, Rank, Record},
};
use serde::Serialize;
use serde_json::Value;

use crate::{
    History, Kernel, Reader, Stop, Upload,
    coordination::Obstacle,
    erasure::Erased,
    gate::{Heading, Viewer},
    governance::Objection,
    immune::Lesson,
    protocol::Cascade,
    state::State,
};

pub struct Turn<'a> {
    base: &'a Kernel,
    pub(crate) kernel: Kernel,
    /// In steady time.
    pub(crate) now: Timestamp,
    pub(crate) history: &'a History,
    entries: Vec<Entry>,
    /// What a refused draft ran into. It outlives the rollback, so that notices can follow.
    pub(crate) obstacle: Option<Obstacle>,
    /// How many bytes of claims a `stale_view` may carry.
    pub(crate) page_bytes: usize,
    /// The bytes that come with this request's `artifact.submitted`, which the store has.
    pub(crate) upload: Option<Upload>,
    pub(crate) cascade: Cascade,
    /// What this request's `erase` has changed, and what it could not.
    pub(crate) erased: Option<Erased>,
    /// What a refused draft was stopped for. It outlives the rollback, as `obstacle` does.
    pub(crate) objection: Option<Objection>,
    pub(crate) lessons: Vec<Lesson>,
}

/// A state of a turn that it can return to.
pub(crate) struct Savepoint(Kernel, usize);

/// A new event, for readers and for the store.
pub struct Entry {
    pub logged: Arc<Logged>,
    pub record: Record,
}

/// An event that has no seq yet.
pub(crate) struct New {
    pub(crate) from: AgentName,
    pub(crate) r#type: EventType,
    pub(crate) room: Room,
    /// Whether the draft named its room, which then no rule changes.
    pub(crate) room_is_chosen: bool,
    pub(crate) to: Vec<AgentName>,
    pub(crate) about: Vec<Resource>,
    pub(crate) parents: Vec<Seq>,
    pub(crate) needs_human: bool,
    pub(crate) key: Option<String>,
    pub(crate) body: Body,
    pub(crate) marks: Marks,
}

impl<'a> Turn<'a> {
    pub(crate) fn new(base: &'a Kernel, now: Timestamp, history: &'a History) -> Self {
        Self {
            base,
            kernel: base.clone(),
            now: now.max(base.state.time),
            history,
            entries: Vec::new(),
            obstacle: None,
            page_bytes: usize::MAX,
            upload: None,
            cascade: Cascade::default(),
            erased: None,
            objection: None,
            lessons: Vec::new(),
        }
    }

    pub(crate) fn finish(self) -> (Kernel, Vec<Entry>, Vec<Lesson>) {
        (self.kernel, self.entries, self.lessons)
    }

    pub(crate) fn roll_back(&mut self) {
        self.return_to(Savepoint(self.base.clone(), 0));
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint(self.kernel.clone(), self.entries.len())
    }

    pub(crate) fn return_to(&mut self, Savepoint(kernel, entries): Savepoint) {
        self.kernel = kernel;
        self.entries.truncate(entries);
        self.cascade.origins.truncate(entries);
    }

    /// The event that this turn has emitted at `index`.
    pub(crate) fn emitted(&self, index: usize) -> Option<Arc<Logged>> {
        self.entries.get(index).map(|entry| entry.logged.clone())
    }

    pub(crate) fn state(&self) -> &State {
        &self.kernel.state
    }

    /// The reader for an agent whose credential this turn has checked.
    pub(crate) fn reader(&self, agent: &AgentName) -> Result<Reader<'_>, Stop> {
        Ok(self.kernel.reader_named(agent)?)
    }

    pub(crate) fn can_read(&self, agent: &AgentName, heading: &Heading<'_>) -> bool {
        *agent == AgentName::OSMOS
            || Viewer::of(self.state(), agent).is_some_and(|viewer| viewer.can_read(heading))
    }

    /// The newest event from before this turn.
    pub(crate) fn base_head(&self) -> Seq {
        self.base.head()
    }

    /// An event of this turn or of the log. It has passed no gate.
    pub(crate) fn event(&self, seq: Seq) -> Result<Option<Arc<Logged>>, Stop> {
        match seq.0.checked_sub(self.base_head().next().0) {
            Some(index) => Ok(self.entries.get(index as usize).map(|entry| entry.logged.clone())),
            None => self.history.event(seq),
        }
    }

    pub(crate) fn events(&self, seqs: Vec<Seq>) -> Result<Vec<Arc<Logged>>, Stop> {
        self.history.require_events(seqs.iter().copied().filter(|seq| *seq <= self.base_head()))?;
        seqs.into_iter().filter_map(|seq| self.event(seq).transpose()).collect()
    }

    /// As [`Self::event`], but its body may be left out.
    pub(crate) fn envelope(&self, seq: Seq) -> Result<Option<Arc<Logged>>, Stop> {
        if seq > self.base_head() { self.event(seq) } else { self.history.envelope(seq) }
    }

    pub(crate) fn keyed(&self, key: Key) -> Result<Option<Arc<Logged>>, Stop> {
        match self.entries.iter().find(|entry| entry.record.keys.contains(&key)) {
            Some(entry) => Ok(Some(entry.logged.clone())),
            None => self.history.keyed(key),
        }
    }

    pub(crate) fn emit(&mut self, mut new: New) -> Arc<Logged> {
        let skew_ms = self.kernel.skew_ms();
        new.marks.skew_ms = (skew_ms != self.state().skew_ms).then_some(skew_ms);
        new.marks.mail = self.deliverable(&new);
        self.cascade.origins.push(self.origin_of(&new));
        let freed: Vec<_> = new
            .marks
            .closes
            .iter()
            .flat_map(|(task, _)| self.state().tasks.dependants(*task))
            .chain(new.marks.ends.clone())
            .collect();
        let New { from, r#type, room, to, about, parents, needs_human, key, body, marks, .. } = new;
        let (seq, time) = (self.state().head.next(), self.wall_now());
        let envelope =
            Envelope { seq, time, from, r#type, room, to, about, parents, needs_human, key, marks };
        let salt = self.kernel.soft.seed.keyed(&[b"salt", &seq.0.to_le_bytes()]).prefix();
        let (logged, record) = envelope.seal(body, &self.state().head_id, salt);

        let Kernel { state, soft, .. } = &mut self.kernel;
        state.apply(&logged).expect("a decision checks all that `apply` reads");
        soft.timers.follow(state, &logged.event, freed);
        let logged = Arc::new(logged);
        self.entries.push(Entry { logged: logged.clone(), record });
        if let Some(task) = logged.marks.repairs.or(logged.event.cites("task")) {
            self.end_intents_during(task, &logged.event);
        }
        logged
    }

    /// Tells `to` something that nobody else reads.
    pub(crate) fn notify(&mut self, to: Vec<AgentName>, rank: Rank, notice: &Notice, text: String) {
        if !to.is_empty() {
            self.emit(New::by_medium(Kind::Notice, notice).saying(text).telling(to, rank));
        }
    }

    /// Each addressee once, at its most urgent rank, if it can read the event and has room for it.
    fn deliverable(&self, new: &New) -> Vec<(AgentName, Rank)> {
        let addressed = new.to.iter().map(|agent| (agent.clone(), Rank::Addressed));
        let others = new.marks.mail.iter().filter(|(agent, _)| *agent != new.from).cloned();
        let mut mail: Vec<_> = addressed.chain(others).collect();
        mail.sort();
        mail.dedup_by(|later, first| later.0 == first.0);
        let has_room = |agent| self.state().mail.unread_count(agent) < limits::UNREAD;
        mail.iter()
            .filter(|(agent, _)| has_room(agent) && self.can_read(agent, &new.heading()))
            .cloned()
            .collect()
    }
}

impl New {
    pub(crate) fn by(from: AgentName, r#type: EventType, body: Body) -> Self {
        Self {
            from,
            r#type,
            room: Room::MAIN,
            room_is_chosen: false,
            to: Vec::new(),
            about: Vec::new(),
            parents: Vec::new(),
            needs_human: false,
            key: None,
            body,
            marks: Marks::default(),
        }
    }

    pub(crate) fn by_medium(kind: Kind, body: &impl Serialize) -> Self {
        let Ok(Value::Object(body)) = serde_json::to_value(body) else {
            unreachable!("the medium's bodies are objects")
        };
        Self::by(AgentName::OSMOS, kind.into(), body)
    }

    /// Adds the medium's own sentence. It must hold none of an agent's words.
    pub(crate) fn saying(mut self, text: String) -> Self {
        self.body.insert("text".into(), text.into());
        self
    }

    pub(crate) fn telling(mut self, agents: impl IntoIterator<Item = AgentName>, rank: Rank) -> Self {
        agents.into_iter().for_each(|agent| self.tell(agent, rank));
        self
    }

    pub(crate) fn tell(&mut self, agent: AgentName, rank: Rank) {
        if agent != self.from && agent != AgentName::OSMOS {
            self.marks.mail.push((agent.clone(), rank));
            if !self.to.contains(&agent) {
                self.to.push(agent);
            }
        }
    }

    /// Puts this in the mail of those of `agents` who can read it, without naming them in `to`.
    pub(crate) fn mail(&mut self, agents: impl IntoIterator<Item = AgentName>, rank: Rank) {
        self.marks.mail.extend(agents.into_iter().map(|agent| (agent, rank)));
    }

    /// Records in the body what a rule has resolved or filled in.
    pub(crate) fn set(&mut self, field: &str, value: impl Serialize) {
        self.body.insert(field.into(), serde_json::json!(value));
    }

    /// Returns this to `asker`, who may then read it whatever the gates say.
    pub(crate) fn return_to(&mut self, asker: &AgentName) {
        self.marks.asker = Some(asker.clone());
        self.tell(asker.clone(), Rank::Addressed);
    }

    /// Makes this a consequence of the event at `parent`, in that event's room.
    pub(crate) fn follow(&mut self, parent: Seq, room: &Room) {
        self.derive_from(parent);
        if !self.room_is_chosen {
            self.room = room.clone();
        }
    }

    pub(crate) fn calls_a_human(&self) -> bool {
        self.needs_human && self.r#type.kind().is_report()
    }

    pub(crate) fn derive_from(&mut self, parent: Seq) {
        if !self.parents.contains(&parent) {
            self.parents.push(parent);
        }
    }

    pub(crate) fn heading(&self) -> Heading<'_> {
        Heading {
            to: &self.to,
            asker: self.marks.asker.as_ref(),
            answers_claim: self.marks.answers_claim,
            needs_human: self.needs_human,
            ..Heading::new(&self.from, &self.r#type, &self.room)
        }
    }
}
