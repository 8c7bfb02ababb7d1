//! A request on its way through a writer, whatever the type of its reply.

use std::panic::{AssertUnwindSafe, catch_unwind};

use osmos_kernel::{Entry, History, Lookup, Stop, Transaction, WorkingCopy};
use osmos_model::{Refusal, Timestamp};
use tokio::sync::oneshot;

use crate::unavailable;

pub(crate) trait Job: Send {
    fn wants(&self) -> &Lookup;

    fn decide(
        &mut self,
        kernel: &mut WorkingCopy,
        now: Timestamp,
        history: &History,
    ) -> Result<Vec<Entry>, Lookup>;

    /// Sends the reply that was decided, or `failure` in its place.
    fn reply(self: Box<Self>, failure: Option<Refusal>);
}

type Reply<T> = Result<T, Refusal>;

pub(crate) struct Request<T, F> {
    run: F,
    pub(crate) wants: Lookup,
    decided: Option<Reply<T>>,
    caller: oneshot::Sender<Reply<T>>,
}

impl<T, F> Request<T, F> {
    pub(crate) fn new(run: F) -> (Self, oneshot::Receiver<Reply<T>>) {
        let (caller, reply) = oneshot::channel();
        (Self { run, wants: Lookup::default(), decided: None, caller }, reply)
    }

    pub(crate) fn is_refused(&self) -> bool {
        matches!(self.decided, Some(Err(_)))
    }
}

impl<T: Send, F: Fn(&mut Transaction<'_>) -> Result<T, Stop> + Send> Job for Request<T, F> {
    fn wants(&self) -> &Lookup {
        &self.wants
    }

    fn decide(
        &mut self,
        kernel: &mut WorkingCopy,
        now: Timestamp,
        history: &History,
    ) -> Result<Vec<Entry>, Lookup> {
        // The kernel undoes a request that panics, so a bug in one leaves the space whole for the others.
        let Ok(decision) = catch_unwind(AssertUnwindSafe(|| kernel.decide(now, history, &self.run))) else {
            self.decided = Some(Err(unavailable("a request hit a bug, and changed nothing")));
            return Ok(Vec::new());
        };
        let decision = decision?;
        self.decided = Some(decision.reply);
        Ok(decision.entries)
    }

    fn reply(self: Box<Self>, failure: Option<Refusal>) {
        if let Some(reply) = failure.map(Err).or(self.decided) {
            _ = self.caller.send(reply);
        }
    }
}
