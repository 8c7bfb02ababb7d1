//! Earlier states of a space, which are kept while someone steps through its past.

use std::collections::BTreeMap;

use osmos_kernel::Kernel;
use osmos_model::Seq;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Past {
    /// Raised by an erasure, so that a replay which is under way keeps nothing.
    pub(crate) checkpoints: Mutex<(u64, BTreeMap<Seq, Kernel>)>,
    /// Held through a replay, so that two viewers share one. It has the task that drops the checkpoints.
    pub(crate) replaying: tokio::sync::Mutex<Option<tokio::task::AbortHandle>>,
}

impl Past {
    pub(crate) fn forget(&self) {
        let mut checkpoints = self.checkpoints.lock();
        *checkpoints = (checkpoints.0 + 1, BTreeMap::new());
    }
}
