//! What the original of a fork got from its models. The fork gets the same reply to the same prompt, without a call.

use std::{
    collections::{BTreeMap, HashMap},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use osmos_model::{Digest, Refusal, Seq, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, oneshot};

use super::{Origin, Prompt, results::Results};
use crate::{
    conversation,
    provider::{Call, Completion},
};

/// A reply waits no longer than this for its turn, since a busy agent may be waiting for what it leads to.
const PATIENCE: Duration = Duration::from_secs(10);

/// One call to a model, as every run keeps it for its forks.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordedReply {
    pub(crate) time: Timestamp,
    pub(crate) prompt: Prompt,
    pub(crate) completion: Completion,
}

pub(crate) struct Recording {
    pub(crate) results: Results,
    /// Only the events between these two can have other numbers in the fork.
    shared: Seq,
    head: Seq,
    /// Those that are yet to be given, by the words of their prompts.
    replies: Mutex<HashMap<Digest, Vec<Unused>>>,
    queue: Mutex<Queue>,
    /// Told when a reply begins to wait for its turn.
    pub(crate) queued: Notify,
}

struct Unused {
    reply: RecordedReply,
    /// In the order in which the replies came.
    place: usize,
    /// Whether it came before the fork. Such a one is only for a call that was cut off just as it ended.
    is_earlier: bool,
}

#[derive(Default)]
struct Queue {
    /// The replies that wait for their turn, by their places.
    waiting: BTreeMap<usize, oneshot::Sender<()>>,
    /// Whether a model has been called, after which the original's order means nothing.
    has_diverged: bool,
}

impl Recording {
    /// `None` unless the run in the folder `work` is a fork.
    pub(crate) fn load(work: &Path) -> Result<Option<Self>, Refusal> {
        let ancestors = Origin::ancestors_of(work)?;
        let Some((nearest, _)) = ancestors.first() else { return Ok(None) };
        let mut all = Vec::new();
        for (_, folder) in &ancestors {
            let mut own = conversation::replies_in(folder)?;
            own.sort_by_key(|reply| reply.time);
            all.extend(own);
        }
        let mut replies: HashMap<_, Vec<_>> = HashMap::new();
        for (place, reply) in all.into_iter().enumerate() {
            let is_earlier = nearest.is_shared(reply.time);
            replies.entry(reply.prompt.words).or_default().push(Unused { reply, place, is_earlier });
        }
        let origins = || ancestors.iter().map(|(origin, _)| origin);
        Ok(Some(Self {
            results: Results::load(work, ancestors.iter().map(|(_, folder)| folder.as_path()))?,
            shared: origins().map(|origin| origin.shared).min().unwrap_or_default(),
            head: origins().map(|origin| origin.head).max().unwrap_or_default(),
            replies: Mutex::new(replies),
            queue: Mutex::default(),
            queued: Notify::new(),
        }))
    }

    /// The reply that the original got to this prompt, once it is its turn.
    /// `names_events` tells a call of the medium's tools from one whose arguments are only data.
    pub(crate) async fn reply_to(
        &self,
        prompt: &Prompt,
        names_events: impl Fn(&Call) -> bool,
    ) -> Option<Completion> {
        let renumbered = self.take_reply(prompt).and_then(|Unused { reply, place, .. }| {
            let mut completion = reply.completion;
            completion.reply.text = reply.prompt.renumber(&completion.reply.text, prompt)?;
            for call in completion.reply.calls.iter_mut().filter(|call| names_events(call)) {
                call.args =
                    serde_json::from_str(&reply.prompt.renumber(&call.args.to_string(), prompt)?).ok()?;
            }
            Some((place, completion))
        });
        let Some((place, completion)) = renumbered else {
            self.diverge();
            return None;
        };
        self.wait_for_turn(place).await;
        Some(completion)
    }

    /// From here on, replies are given as soon as they are asked for.
    pub(crate) fn diverge(&self) {
        *self.queue() = Queue { has_diverged: true, ..Queue::default() };
    }

    /// How many replies wait for their turn.
    pub(crate) fn waiting(&self) -> usize {
        self.queue().waiting.len()
    }

    /// Gives the reply that came first in the original. What agents are shown depends on who was quicker, so the
    /// scheduler calls this only when no agent can do anything else.
    pub(crate) fn give_next(&self) {
        self.queue().waiting.pop_first();
    }

    /// Of the replies to the same words, the one whose prompt has the most of the same numbers.
    fn take_reply(&self, prompt: &Prompt) -> Option<Unused> {
        let changes = |unused: &Unused| {
            let pairs = unused.reply.prompt.numbers.iter().zip(&prompt.numbers);
            Vec::from_iter(pairs.filter(|(old, new)| old != new).map(|(old, new)| (Seq(*old), Seq(*new))))
        };
        // Any other number is the user's data, and so a part of the words.
        let is_renumbering = |(old, new): &(Seq, Seq)| self.shared < *old.min(new) && *old <= self.head;
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        let alike = replies.get_mut(&prompt.words)?;
        let fitting =
            alike.iter().enumerate().filter(|(_, unused)| changes(unused).iter().all(is_renumbering));
        let (best, _) =
            fitting.min_by_key(|(_, unused)| (unused.is_earlier, changes(unused).len(), unused.place))?;
        Some(alike.remove(best))
    }

    async fn wait_for_turn(&self, place: usize) {
        let (turn, has_come) = oneshot::channel();
        {
            let mut queue = self.queue();
            if queue.has_diverged {
                return;
            }
            queue.waiting.insert(place, turn);
        }
        self.queued.notify_one();
        // Its turn has come when the sender is dropped.
        _ = tokio::time::timeout(PATIENCE, has_come).await;
        self.queue().waiting.remove(&place);
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
