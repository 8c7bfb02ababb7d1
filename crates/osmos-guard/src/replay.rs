//! Lets a client that has lost a call's stream resume it.
//!
//! A server that numbers its events offers that. But the guard's own stream of the call is still open, so the server
//! would go on sending there. So while the call is under way, the guard keeps its events and answers the resumption itself.

use std::sync::Arc;

use futures_util::{
    StreamExt,
    stream::{self, BoxStream},
};
use parking_lot::Mutex;
use sse_stream::Sse;
use tokio::sync::watch;

use crate::exchange::{Body, LAST_EVENT, Reply, Request};

#[derive(Clone, Default)]
pub(crate) struct Replays(Arc<Mutex<Vec<Tape>>>);

/// The events of one call so far.
struct Tape {
    agent: String,
    session: String,
    events: watch::Receiver<Vec<Sse>>,
}

impl Replays {
    pub(crate) fn record(&self, agent: String, session: String, mut reply: Reply) -> Reply {
        let Body::Events(mut live) = reply.body else { return reply };
        let (tape, events) = watch::channel(Vec::new());
        self.0.lock().push(Tape { agent, session, events: events.clone() });
        let tapes = self.0.clone();
        tokio::spawn(async move {
            while let Some(event) = live.next().await {
                tape.send_modify(|events| events.push(event));
            }
            drop(tape);
            tapes.lock().retain(|tape| tape.events.has_changed().is_ok());
        });
        reply.body = Body::Events(play(events, 0));
        reply
    }

    /// What follows the event that `request` names, if that is of a call which is under way.
    pub(crate) fn resume(&self, request: &Request) -> Option<Reply> {
        let last = request.headers.get(LAST_EVENT)?.to_str().ok()?;
        let tapes = self.0.lock();
        let mut own = tapes
            .iter()
            .filter(|tape| tape.agent == request.agent && request.session() == Some(&tape.session));
        own.find_map(|tape| {
            let place = tape.events.borrow().iter().position(|event| event.id.as_deref() == Some(last))?;
            Some(Reply::events(play(tape.events.clone(), place + 1)))
        })
    }
}

fn play(events: watch::Receiver<Vec<Sse>>, first: usize) -> BoxStream<'static, Sse> {
    let next = async |(mut events, place): (watch::Receiver<Vec<Sse>>, usize)| {
        let event = events.wait_for(|events| events.len() > place).await.ok()?[place].clone();
        Some((event, (events, place + 1)))
    };
    stream::unfold((events, first), next).boxed()
}
