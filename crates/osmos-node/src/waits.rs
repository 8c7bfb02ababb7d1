//! The requests that are blocked in a wait for a brief, and the streams that wait for events.

use std::sync::Arc;

use osmos_kernel::{Credential, Kernel, Logged};
use osmos_model::{AgentName, Refusal, Seq, api::BriefRequest};
use osmos_views::{Followers, Sleepers};
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};

type Bell = oneshot::Sender<()>;

/// A kernel is published under this lock, so no commit falls between a wait's start and the state that it saw.
#[derive(Default)]
pub(crate) struct Waits(Mutex<Blocked>);

#[derive(Default)]
struct Blocked {
    sleepers: Sleepers<Bell>,
    /// Each is told the seq up to which the log has nothing for it.
    followers: Followers<oneshot::Sender<Seq>>,
}

/// Ends the wait when it is dropped, as it is if the caller hangs up.
pub(crate) struct Waiting<'a> {
    waits: &'a Waits,
    ticket: Seq,
    bell: oneshot::Receiver<()>,
}

/// Takes a stream off the list when it is dropped.
struct Following<'a> {
    waits: &'a Waits,
    ticket: Seq,
}

impl Waits {
    /// Returns the state after which every event is heard of.
    pub(crate) fn enter(
        &self,
        published: &watch::Receiver<Arc<Kernel>>,
        credential: &Credential,
        request: &BriefRequest,
    ) -> Result<(Arc<Kernel>, Waiting<'_>), Refusal> {
        let (ring, bell) = oneshot::channel();
        let mut blocked = self.0.lock();
        let kernel = published.borrow().clone();
        let ticket = blocked.sleepers.add(&kernel.reader(credential)?, request, ring);
        Ok((kernel, Waiting { waits: self, ticket, bell }))
    }

    /// Returns once the log may have something for this reader that is past `after`, with the seq to read on from.
    pub(crate) async fn follow(
        &self,
        published: &watch::Receiver<Arc<Kernel>>,
        credential: &Credential,
        after: Seq,
    ) -> Result<Seq, Refusal> {
        let (ring, bell) = oneshot::channel();
        let _following = {
            let mut blocked = self.0.lock();
            let kernel = published.borrow();
            if kernel.head() > after {
                return Ok(after);
            }
            Following { waits: self, ticket: blocked.followers.add(&kernel.reader(credential)?, ring) }
        };
        Ok(bell.await.unwrap_or_default().max(after))
    }

    pub(crate) fn has(&self, agent: &AgentName) -> bool {
        self.0.lock().sleepers.has(agent)
    }

    /// `events` are those that are new in `kernel`, where they are known. A renewal has none, and wakes nobody.
    pub(crate) fn publish(
        &self,
        published: &watch::Sender<Arc<Kernel>>,
        kernel: &Arc<Kernel>,
        events: &[Arc<Logged>],
    ) {
        let mut blocked = self.0.lock();
        let mut before = kernel.clone();
        published.send_if_modified(|published| {
            std::mem::swap(published, &mut before);
            before.head() != kernel.head()
        });
        for bell in blocked.sleepers.wake(&before, events, kernel) {
            _ = bell.send(());
        }
        for bell in blocked.followers.wake(&before, events, kernel) {
            _ = bell.send(before.head());
        }
    }
}

impl Waiting<'_> {
    /// Returns when its brief may have changed, or at `end`.
    pub(crate) async fn until(mut self, end: impl Future) {
        tokio::select! {
            biased;
            _ = &mut self.bell => {}
            _ = end => {}
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.waits.0.lock().sleepers.remove(self.ticket);
    }
}

impl Drop for Following<'_> {
    fn drop(&mut self) {
        self.waits.0.lock().followers.remove(self.ticket);
    }
}
