//! Every rule of Osmos, as a deterministic state machine.
//!
//! [`Kernel::decide`] turns a request into a reply and events, [`Turn::tick`] does the same for the
//! passing of time, and [`Kernel::apply`] replays an event. A [`Reader`] is the one way out.
//! There is no clock, randomness or I/O here: the node passes in the time, a seed and any history.
//!
//! This crate is internal. Its Rust API may change in any release.

mod artifacts;
mod brief;
mod by_resource;
mod clock;
mod consensus;
mod coordination;
mod course;
mod documents;
mod erasure;
mod evolution;
mod gate;
mod governance;
mod groups;
mod history;
mod immune;
mod incidents;
mod medium;
mod overview;
mod protocol;
mod registry;
mod search;
mod state;
mod table;
mod timer;
mod turn;
mod view;

use osmos_model::{
    Digest, Refusal, Seq, SpaceName, Timestamp,
    record::{Damaged, Logged},
};

pub use self::{
    artifacts::{Content, Upload},
    brief::{Backlog, Briefing, Missed, Sleepers, count_tokens},
    clock::Reading,
    coordination::check_result_schema,
    erasure::{Erased, Eraser},
    gate::{Reader, Seen},
    history::{History, Lookup, Stop},
    medium::{Credential, Posted, check_team},
    search::Search,
    turn::{Entry, Turn},
};
use self::{state::State, timer::Timers};

/// One space. A clone shares its maps with the original, so it costs almost nothing.
#[derive(Clone)]
pub struct Kernel {
    space: SpaceName,
    state: State,
    soft: Soft,
}

/// What decisions may read and replay never does. A restart loses it.
#[derive(Clone, Default)]
struct Soft {
    /// Salts and the space's secret derive from this.
    seed: Digest,
    timeline: clock::Timeline,
    timers: Timers,
    streaks: coordination::Streaks,
    pleasantries: medium::Pleasantries,
    sent: medium::Sent,
    presences: medium::Presences,
    meters: governance::Meters,
    senses: immune::Senses,
}

/// A reply, and the events that must be durable before anyone hears it.
pub struct Decision<T> {
    pub reply: Result<T, Refusal>,
    pub entries: Vec<Entry>,
}

impl Kernel {
    /// A space with an empty log.
    pub fn new(space: SpaceName) -> Self {
        Self { space, state: State::default(), soft: Soft::default() }
    }

    /// The space as of a snapshot, unless that is damaged or from another release.
    pub fn restore(space: SpaceName, snapshot: &[u8]) -> Option<Self> {
        Some(Self { state: State::from_snapshot(snapshot)?, ..Self::new(space) })
    }

    pub fn snapshot(&self) -> Vec<u8> {
        self.state.to_snapshot()
    }

    /// Replays the next event of the log.
    pub fn apply(&mut self, logged: &Logged) -> Result<(), Damaged> {
        self.state.apply(logged)
    }

    /// Ends the replay. Every lease starts afresh, so that its holder has time to renew it.
    pub fn start(&mut self, seed: Digest, reading: Reading) {
        self.soft = Soft { seed, timeline: self.timeline_from(reading), ..Soft::default() };
        self.soft.timers = Timers::of(self, self.now(reading));
    }

    /// Runs one request. If it needs more of the log than `history` holds, nothing changes.
    pub fn decide<T>(
        &mut self,
        now: Timestamp,
        history: &History,
        request: impl FnOnce(&mut Turn<'_>) -> Result<T, Stop>,
    ) -> Result<Decision<T>, Lookup> {
        let mut turn = Turn::new(self, now, history);
        let reply = match request(&mut turn).and_then(|reply| turn.settle().map(|()| reply)) {
            Ok(reply) => Ok(reply),
            Err(Stop::Refused(refusal)) => Err(refusal),
            Err(Stop::Needs(lookup)) => return Err(lookup),
        };
        let (kernel, entries, lessons) = turn.finish();
        if self.state.is_archived
            && kernel.state.is_archived
            && !entries.iter().all(|entry| medium::suits_an_archive(&entry.logged))
        {
            return Ok(Decision { reply: Err(medium::archived()), entries: Vec::new() });
        }
        *self = kernel;
        self.learn(lessons);
        Ok(Decision { reply, entries })
    }

    /// Whether a request would be refused. Nothing changes.
    pub fn rehearse<T>(
        &self,
        now: Timestamp,
        history: &History,
        request: impl FnOnce(&mut Turn<'_>) -> Result<T, Stop>,
    ) -> Result<(), Stop> {
        request(&mut Turn::new(self, now, history)).map(drop)
    }

    /// When [`Turn::tick`] next has work, in steady time.
    pub fn next_timer(&self) -> Option<Timestamp> {
        let State { tasks, questions, is_archived, .. } = &self.state;
        let fixed =
            [tasks.next_deadline(), questions.next_reminder()].into_iter().flatten().map(|(at, _)| at);
        fixed.chain(self.soft.timers.next()).min().filter(|_| !is_archived)
    }

    /// Whether a restart at `now` would leave every timer as it is. One would start leases afresh.
    pub fn can_rest(&self, now: Timestamp) -> bool {
        self.soft.timers == Timers::of(self, now) && self.due_webhooks().next().is_none()
    }

    pub fn is_archived(&self) -> bool {
        self.state.is_archived
    }

    /// The seq of the newest event.
    pub fn head(&self) -> Seq {
        self.state.head
    }

    /// The id of the newest event.
    pub fn head_id(&self) -> Digest {
        self.state.head_id
    }
}
