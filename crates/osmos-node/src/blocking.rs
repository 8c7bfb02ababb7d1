//! Keeps long work off the threads that serve other requests.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Work on more text than this takes over a millisecond or so.
pub(crate) const LONG_BYTES: usize = 128 << 10;

/// Runs `work` here. If it `is_long`, another thread first takes over this one's other tasks. A runtime of one thread, as
/// in the lab, has no other, and so runs the same each time.
pub(crate) fn aside_if<T>(is_long: bool, work: impl FnOnce() -> T) -> T {
    if is_long && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        tokio::task::block_in_place(work)
    } else {
        work()
    }
}
