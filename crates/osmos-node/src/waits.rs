//! Who is blocked in a wait for a brief, for `status` to say.

use std::collections::HashMap;

use osmos_model::AgentName;
use parking_lot::Mutex;

#[derive(Default)]
pub(crate) struct Waits(Mutex<HashMap<AgentName, usize>>);

/// Ends the wait when it is dropped, as it is if the caller hangs up.
pub(crate) struct Waiting<'a>(&'a Waits, AgentName);

impl Waits {
    pub(crate) fn enter(&self, agent: &AgentName) -> Waiting<'_> {
        *self.0.lock().entry(agent.clone()).or_default() += 1;
        Waiting(self, agent.clone())
    }

    pub(crate) fn has(&self, agent: &AgentName) -> bool {
        self.0.lock().contains_key(agent)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let mut counts = self.0.0.lock();
        if let Some(others @ 1..) = counts.remove(&self.1).map(|count| count - 1) {
            counts.insert(self.1.clone(), others);
        }
    }
}
