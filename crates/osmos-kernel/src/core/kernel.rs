//! One space's state machine.

use std::sync::Arc;

use osmos_model::{Digest, Seq, SpaceName, Timestamp, record::Damaged};

use super::{
    Family, Hooks, Logged, Reading, State, clock::Timeline, presence::Presences, slots::Slots, timer::Timers,
};

/// One space. A clone shares its maps with the original, so it costs almost nothing.
#[derive(Clone)]
pub struct Kernel {
    pub(crate) space: SpaceName,
    pub state: State,
    pub(super) soft: Soft,
}

/// What decisions may read and replay never does. A restart loses it.
#[derive(Clone)]
pub(super) struct Soft {
    /// Salts and the space's secret derive from this.
    pub(super) seed: Digest,
    pub(super) timeline: Timeline,
    pub(super) timers: Timers,
    pub(super) presences: Presences,
    pub(super) families: Arc<Slots>,
}

impl Soft {
    fn new(families: &[Hooks]) -> Self {
        Self {
            seed: Digest::default(),
            timeline: Timeline::default(),
            timers: Timers::default(),
            presences: Presences::default(),
            families: Arc::new(families.iter().map(|family| (family.new_soft)()).collect()),
        }
    }
}

impl Kernel {
    pub(crate) fn empty(space: SpaceName, families: &'static [Hooks]) -> Self {
        Self { space, state: State::new(families), soft: Soft::new(families) }
    }

    pub(crate) fn from_snapshot(
        space: SpaceName,
        families: &'static [Hooks],
        snapshot: &[u8],
    ) -> Option<Self> {
        Some(Self { space, state: State::from_snapshot(families, snapshot)?, soft: Soft::new(families) })
    }

    /// The same space, with an empty log.
    pub(crate) fn emptied(&self) -> Self {
        Self::empty(self.space.clone(), self.state.families)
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
        self.soft = Soft { seed, timeline: self.timeline_from(reading), ..Soft::new(self.state.families) };
        self.soft.timers = Timers::of(self, self.now(reading));
    }

    /// When [`super::Transaction::tick`] next has work, in steady time.
    pub fn next_timer(&self) -> Option<Timestamp> {
        let deadline = self.next_deadline().map(|(_, timer)| timer.at);
        deadline.into_iter().chain(self.soft.timers.next()).min().filter(|_| !self.state.is_archived)
    }

    /// Whether a restart at `now` would leave every timer as it is. One would start leases afresh.
    pub(crate) fn would_keep_timers(&self, now: Timestamp) -> bool {
        self.soft.timers == Timers::of(self, now)
    }

    pub(crate) fn soft<F: Family>(&self) -> &F::Soft {
        self.soft.families.get(F::PLACE)
    }

    /// A secret for `purpose`, which is new at each start.
    pub(crate) fn seed_for(&self, purpose: &[u8]) -> Digest {
        self.soft.seed.keyed(&[purpose])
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
