//! What the original of a fork got from its models and its tools. The fork gets the same for the same, without a call.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use osmos_model::{AgentName, Digest, Refusal, Timestamp, call::CallOutcome};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Notify, oneshot};

use super::{ORIGIN, Origin, Prompt};
use crate::{
    conversation::{self, Timed},
    files::FileTool,
    output::Output,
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
    origin: Origin,
    unused: Mutex<Unused>,
    /// Told when a reply begins to wait for its turn.
    pub(crate) queued: Notify,
}

#[derive(Default)]
struct Unused {
    /// By the words of their prompts, each with its place in the order in which they came.
    replies: HashMap<Digest, Vec<(usize, RecordedReply)>>,
    /// By tool and arguments, each with the agent that called.
    results: HashMap<(String, String), VecDeque<(String, Output)>>,
    /// The agents that have written a file which they didn't in the original.
    have_other_files: HashSet<AgentName>,
    /// The replies that wait for their turn, by their places.
    waiting: BTreeMap<usize, oneshot::Sender<()>>,
    /// Whether a model has been called, after which the original's order means nothing.
    has_diverged: bool,
}

impl Recording {
    /// `None` unless the run in the folder `work` is a fork.
    pub(crate) fn load(work: &Path) -> Result<Option<Self>, Refusal> {
        let path = work.join(ORIGIN);
        if !path.exists() {
            return Ok(None);
        }
        let origin: Origin = osmos_model::parse_json(
            &std::fs::read(&path).map_err(|error| Refusal::file("read", &path, &error))?,
        )?;
        let original = work.join(&origin.work);
        if !original.is_dir() {
            let hint = format!("to call its models and its tools anew, delete {}", path.display());
            return Err(Refusal::invalid(
                "this run is a fork, and its original's recorded calls are gone",
                hint,
            ));
        }

        let mut unused = Unused::default();
        let mut replies = conversation::replies_in(&original)?;
        replies.sort_by_key(|reply| reply.time);
        for (place, reply) in replies.into_iter().enumerate() {
            unused.replies.entry(reply.prompt.words).or_default().push((place, reply));
        }
        let mut results = Vec::new();
        for (agent, names) in conversation::all_in(&original) {
            for name in names {
                let entries = Timed::read(&conversation::folder_of(&original, &agent).join(name))?;
                let calls = Timed::calls(&entries).into_iter();
                for (call, returned, time) in
                    calls.filter(|(_, it, time)| it.has_effect && !origin.is_shared(*time))
                {
                    let outcome = if returned.is_error { CallOutcome::Failed } else { CallOutcome::Done };
                    let output =
                        Output { images: returned.images.clone(), ..Output::new(outcome, returned.all()) };
                    results.push((time, (call.name.clone(), call.args.to_string()), (agent.clone(), output)));
                }
            }
        }
        results.sort_by_key(|(time, ..)| *time);
        for (_, call, result) in results {
            unused.results.entry(call).or_default().push_back(result);
        }
        Ok(Some(Self { origin, unused: Mutex::new(unused), queued: Notify::new() }))
    }

    /// The reply that the original got to this prompt, once it is its turn. `is_outside` tells a tool that is not the medium's.
    pub(crate) async fn reply_to(
        &self,
        prompt: &Prompt,
        is_outside: impl Fn(&Call) -> bool,
    ) -> Option<Completion> {
        let Some((place, recorded)) = self.take_reply(prompt) else {
            self.diverge();
            return None;
        };
        self.wait_for_turn(place).await;

        let mut completion = recorded.completion;
        let reply = &mut completion.reply;
        reply.text = recorded.prompt.renumber(&reply.text, prompt);
        for call in reply.calls.iter_mut().filter(|call| !is_outside(call)) {
            let args = recorded.prompt.renumber(&call.args.to_string(), prompt);
            call.args = serde_json::from_str(&args).unwrap_or(call.args.take());
        }
        Some(completion)
    }

    /// From here on, replies are given as soon as they are asked for.
    pub(crate) fn diverge(&self) {
        let mut unused = self.unused();
        unused.has_diverged = true;
        unused.waiting.clear();
    }

    /// How many replies wait for their turn.
    pub(crate) fn waiting(&self) -> usize {
        self.unused().waiting.len()
    }

    /// Gives the reply that came first in the original. What agents are shown depends on who was quicker, so the
    /// scheduler calls this only when no agent can do anything else.
    pub(crate) fn give_next(&self) {
        self.unused().waiting.pop_first();
    }

    /// What the original got for the same call. Each result stands for one call.
    /// A command that runs `in_own_folder` has that result only for the same agent, and with the same files.
    pub(crate) fn result_of(
        &self,
        agent: &AgentName,
        tool: &str,
        args: &Value,
        in_own_folder: bool,
    ) -> Option<Output> {
        let mut unused = self.unused();
        if in_own_folder && unused.have_other_files.contains(agent) {
            return None;
        }
        let results = unused.results.get_mut(&(tool.to_owned(), args.to_string()))?;
        let own = results.iter().position(|(caller, _)| *caller == **agent);
        let place = if in_own_folder { own? } else { own.unwrap_or(0) };
        results.remove(place).map(|(_, output)| output)
    }

    pub(crate) fn note_write(&self, agent: &AgentName, args: &Value) {
        if self.result_of(agent, FileTool::Write.name(), args, true).is_none() {
            self.unused().have_other_files.insert(agent.clone());
        }
    }

    fn take_reply(&self, prompt: &Prompt) -> Option<(usize, RecordedReply)> {
        let Origin { shared, head, .. } = self.origin;
        // Any other number is no event's that the fork has anew, so it is a part of the words.
        let may_be_same =
            |(old, new): (&u64, &u64)| old == new || (shared.0 < *old.min(new) && *old <= head.0);
        let mut unused = self.unused();
        let replies = unused.replies.get_mut(&prompt.words)?;
        let (best, _) = replies
            .iter()
            .enumerate()
            .filter(|(_, (_, reply))| reply.prompt.numbers.iter().zip(&prompt.numbers).all(may_be_same))
            .min_by_key(|(_, (place, reply))| {
                let changed =
                    reply.prompt.numbers.iter().zip(&prompt.numbers).filter(|(old, new)| old != new);
                // A reply from before the fork is only for a call that was cut off just as it ended.
                (self.origin.is_shared(reply.time), changed.count(), *place)
            })?;
        Some(replies.remove(best))
    }

    async fn wait_for_turn(&self, place: usize) {
        let (turn, has_come) = oneshot::channel();
        {
            let mut unused = self.unused();
            if unused.has_diverged {
                return;
            }
            unused.waiting.insert(place, turn);
        }
        self.queued.notify_one();
        // Its turn has come when the sender is dropped.
        _ = tokio::time::timeout(PATIENCE, has_come).await;
        self.unused().waiting.remove(&place);
    }

    fn unused(&self) -> MutexGuard<'_, Unused> {
        self.unused.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
