//! Keeps long work off the threads that serve other requests.

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    task::JoinError,
};

/// Work on more text than this takes over a millisecond or so.
pub(crate) const LONG_BYTES: usize = 128 << 10;

/// Runs `work` here. If it `is_long`, another thread first takes over this one's other tasks. A runtime of one thread, as
/// in the lab, has no other, and so runs the same each time.
pub(crate) fn aside_if<T>(is_long: bool, work: impl FnOnce() -> T) -> T {
    if is_long && has_other_threads() { tokio::task::block_in_place(work) } else { work() }
}

/// As [`aside_if`], for work that owns what it needs. This leaves the runtime's threads where they are. Each thread that
/// has run a writer keeps memory of its own, so work that comes often must not pass the writers round.
pub(crate) async fn away_if<T: Send + 'static>(
    is_long: bool,
    work: impl FnOnce() -> T + Send + 'static,
) -> T {
    if is_long && has_other_threads() {
        match tokio::task::spawn_blocking(work).await.map_err(JoinError::try_into_panic) {
            Ok(done) => done,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    } else {
        work()
    }
}

fn has_other_threads() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
}
