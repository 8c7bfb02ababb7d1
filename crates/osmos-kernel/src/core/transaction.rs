//! One request's work on the kernel. Each event that it emits is sealed and applied at once.

use std::{ops::Deref, sync::Arc};

use osmos_model::{
    AgentName, Seq, Timestamp,
    api::Presence,
    limits,
    medium::Notice,
    record::{Envelope, Rank, Record},
};

use super::{
    Cause, Context, Family, History, Kernel, Logged, PendingEvent, settle::Cascade, working_copy::Undo,
};

/// It reads as a [`Context`] does. It changes the state only by emitting events.
pub struct Transaction<'a>(pub(super) Context<'a>);

/// A state of a transaction that it can return to.
pub(crate) struct Savepoint {
    kernel: Kernel,
    entries: usize,
}

/// A new event, for readers and for the store.
pub struct Entry {
    pub cause: Cause,
    pub record: Record,
}

impl<'a> Deref for Transaction<'a> {
    type Target = Context<'a>;

    fn deref(&self) -> &Context<'a> {
        &self.0
    }
}

impl<'a> Transaction<'a> {
    pub(super) fn new(
        kernel: &'a mut Kernel,
        undo: &'a mut Undo,
        now: Timestamp,
        history: &'a History,
    ) -> Self {
        Self(Context {
            base_head: kernel.head(),
            now: now.max(kernel.state.time),
            kernel,
            undo,
            history,
            entries: Vec::new(),
            page_bytes: usize::MAX,
            attachment: None,
            cascade: Cascade::default(),
        })
    }

    pub(super) fn finish(self) -> Vec<Entry> {
        self.0.entries
    }

    pub(super) fn roll_back(&mut self) {
        self.0.undo.restore(self.0.kernel);
        self.0.entries.clear();
    }

    pub(crate) fn savepoint(&self) -> Savepoint {
        Savepoint { kernel: self.kernel.clone(), entries: self.entries.len() }
    }

    pub(crate) fn return_to(&mut self, savepoint: Savepoint) {
        *self.0.kernel = savepoint.kernel;
        self.0.entries.truncate(savepoint.entries);
    }

    pub(crate) fn soft_mut<F: Family>(&mut self) -> &mut F::Soft {
        Arc::make_mut(&mut self.0.kernel.soft.families).get_mut(F::PLACE)
    }

    pub(crate) fn cascade_mut(&mut self) -> &mut Cascade {
        &mut self.0.cascade
    }

    /// See [`Context::attachment`].
    pub(crate) fn attach(&mut self, attachment: impl Sized + 'static) {
        self.0.attachment = Some(Box::new(attachment));
    }

    /// Notes that `agent` is there, and what it has `reported` that it is doing.
    pub(crate) fn hear(&mut self, agent: &AgentName, reported: Option<Presence>) {
        self.0.kernel.soft.presences.hear(agent, reported, self.0.now);
    }

    /// Logs an event with no further check, and whatever must follow it.
    pub(crate) fn emit(&mut self, mut new: PendingEvent) -> Arc<Logged> {
        let families = self.state().families;
        for family in families {
            (family.stamp)(self, &mut new);
        }
        let root = families.iter().find_map(|family| (family.root_of)(self, &new));
        let (logged, record) = self.seal(new);
        let logged = Arc::new(logged);

        let mut retimed: Vec<Seq> = vec![logged.event.seq];

        retimed.extend(families.iter().flat_map(|family| (family.retimed_by)(self.state(), &logged.facts)));
        self.0.undo.is_state_changed = true;
        let Kernel { state, soft, .. } = &mut *self.0.kernel;
        state.apply(&logged).expect("a decision checks all that `apply` reads");
        soft.timers.rearm(state, retimed, state.time);

        let cause = Cause {
            logged: logged.clone(),
            root,
            is_first: self.entries.iter().all(|entry| entry.cause.logged.event.from != logged.event.from),
            depth: self.cascade.depth,
        };
        self.0.entries.push(Entry { cause, record });
        for family in families {
            (family.follow)(self, &logged);
        }
        logged
    }

    /// Tells `to` something that nobody else reads.
    pub(crate) fn notify(&mut self, to: Vec<AgentName>, rank: Rank, notice: &Notice, text: String) {
        if !to.is_empty() {
            self.emit(PendingEvent::notice(notice, text).telling(to, rank));
        }
    }

    fn seal(&self, mut new: PendingEvent) -> (Logged, Record) {
        let skew_ms = self.kernel.skew_ms();
        new.core.skew_ms = (skew_ms != self.state().skew_ms).then_some(skew_ms);
        new.core.mail = self.deliverable(&new);
        let PendingEvent {
            from,
            r#type,
            room,
            to,
            about,
            parents,
            needs_human,
            thread,
            key,
            body,
            core,
            facts,
            ..
        } = new;
        let seq = self.state().head.next();
        let time = self.wall_now();
        let envelope = Envelope {
            seq,
            time,
            from,
            r#type,
            room,
            to,
            about,
            parents,
            needs_human,
            thread,
            key,
            core,
            facts: Some(facts.to_json()),
        };
        let salt = self.kernel.soft.seed.keyed(&[b"salt", &seq.0.to_le_bytes()]).prefix();
        let (event, core, record) = envelope.seal(body, &self.state().head_id, salt);
        (Logged { event, core, facts }, record)
    }

    /// Each addressee once, at its most urgent rank, if it can read the event and has room for it.
    fn deliverable(&self, new: &PendingEvent) -> Vec<(AgentName, Rank)> {
        let addressed = new.to.iter().map(|agent| (agent.clone(), Rank::Addressed));
        let others = new.core.mail.iter().filter(|(agent, _)| *agent != new.from).cloned();
        let mut mail: Vec<_> = addressed.chain(others).collect();
        mail.sort();
        mail.dedup_by(|later, first| later.0 == first.0);
        mail.retain(|(agent, _)| {
            self.state().mail.unread_count(agent) < limits::UNREAD && self.can_read(agent, &new.heading())
        });
        mail
    }
}
