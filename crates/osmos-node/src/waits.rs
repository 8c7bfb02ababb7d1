//! The requests that are blocked in a wait for a brief.

use std::sync::Arc;

use osmos_kernel::{Credential, Kernel};
use osmos_model::{AgentName, Refusal, Seq, api::BriefRequest, record::Logged};
use osmos_views::{Missed, Sleepers};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

type Bell = oneshot::Sender<Missed>;

/// A kernel is published under this lock, so no commit falls between a wait's start and the state that it saw.
#[derive(Default)]
pub(crate) struct Waits(Mutex<Sleepers<Bell>>);

/// Ends the wait when it is dropped, as it is if the caller hangs up.
pub(crate) struct Waiting<'a> {
    waits: &'a Waits,
    ticket: Seq,
    bell: oneshot::Receiver<Missed>,
}

impl Waits {
    /// Returns the state after which every event is heard of.
    pub(crate) fn enter(
        &self,
        published: &watch::Receiver<Arc<Kernel>>,
        credential: &Credential,
        request: &BriefRequest,
    ) -> Result<(Arc<Kernel>, Waiting<'_>), Refusal> {
        let (mut sleepers, (ring, bell)) = (self.0.lock(), oneshot::channel());
        let kernel = published.borrow().clone();
        let ticket = sleepers.add(&kernel.reader(credential)?, request, ring);
        Ok((kernel, Waiting { waits: self, ticket, bell }))
    }

    pub(crate) fn has(&self, agent: &AgentName) -> bool {
        self.0.lock().has(agent)
    }

    /// `events` are those that are new in `kernel`, where they are known. A renewal has none, and wakes nobody.
    pub(crate) fn publish(
        &self,
        published: &watch::Sender<Arc<Kernel>>,
        kernel: &Arc<Kernel>,
        events: &[Arc<Logged>],
    ) {
        let (mut sleepers, mut before) = (self.0.lock(), kernel.clone());
        published.send_if_modified(|published| {
            std::mem::swap(published, &mut before);
            before.head() != kernel.head()
        });
        sleepers.wake(&before, events, kernel).into_iter().for_each(ring);
    }
}

impl Waiting<'_> {
    /// Returns when its brief may have changed, or at `end`.
    pub(crate) async fn until(mut self, end: impl Future) -> Missed {
        tokio::select! {
            biased;
            missed = &mut self.bell => return missed.unwrap_or_default(),
            _ = end => {}
        }
        self.waits.0.lock().remove(self.ticket).into_iter().for_each(ring);
        self.bell.try_recv().unwrap_or_default()
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.waits.0.lock().remove(self.ticket);
    }
}

fn ring((bell, missed): (Bell, Missed)) {
    _ = bell.send(missed);
}
