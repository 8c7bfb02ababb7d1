//! A space's one writer: queue, decide, commit as a group, publish, reply.

use std::{
    collections::{BTreeMap, HashMap},
    ops::ControlFlow,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use osmos_kernel::{Entry, History, Kernel, Lookup, Stop, Turn};
use osmos_model::{
    Refusal, Seq, Timestamp,
    record::{Key, Logged, Record},
};
use osmos_store::{End, Result};
use tokio::{
    sync::{mpsc, oneshot, watch},
    task::JoinHandle,
};

use crate::{Context, log::Log, unavailable};

/// Requests that share one commit.
const GROUP: usize = 512;
/// A start replays at most about this much of the log.
const SNAPSHOT_BYTES: usize = 64 << 20;
/// Less than this replays faster than a snapshot saves.
const PARTING_SNAPSHOT_BYTES: usize = 256 << 10;

pub(crate) trait Job: Send {
    fn decide(
        &mut self,
        kernel: &mut Kernel,
        now: Timestamp,
        history: &History,
    ) -> std::result::Result<Vec<Entry>, Lookup>;

    /// Sends the reply that was decided, or `failure` in its place.
    fn reply(self: Box<Self>, failure: Option<Refusal>);
}

type Reply<T> = std::result::Result<T, Refusal>;

pub(crate) struct Request<T, F> {
    run: F,
    decided: Option<Reply<T>>,
    caller: oneshot::Sender<Reply<T>>,
}

pub(crate) struct Writer {
    context: Arc<Context>,
    log: Arc<Log>,
    published: watch::Sender<Arc<Kernel>>,
    /// After a failed commit, the log may hold more than was published. This is when to look again.
    in_doubt: Option<Timestamp>,
    /// Bytes logged since the last snapshot.
    unsaved: usize,
    saving: Option<JoinHandle<()>>,
}

/// A working copy of the kernel, and the events that are in it but not yet in the log.
struct Group {
    kernel: Kernel,
    head: Seq,
    events: Vec<(Arc<Logged>, usize)>,
    records: Vec<Record>,
    keys: HashMap<Key, Arc<Logged>>,
}

impl Writer {
    pub(crate) async fn open(
        context: Arc<Context>,
        log: Arc<Log>,
    ) -> Result<(Self, watch::Receiver<Arc<Kernel>>)> {
        let snapshot = context.store.snapshot(&log.space).await.unwrap_or_default();
        let mut kernel = Kernel::new(log.space.clone());
        // A snapshot counts only if this log has the event that it ends with.
        if let Some(saved) = snapshot.and_then(|snapshot| Kernel::restore(log.space.clone(), &snapshot))
            && log.fetch(&[saved.head()]).await?.iter().any(|last| last.event.id == saved.head_id())
        {
            kernel = saved;
        }
        let (published, receiver) = watch::channel(Arc::new(kernel));
        let mut writer = Self { context, log, published, in_doubt: None, unsaved: 0, saving: None };
        writer.replay().await?;
        Ok((writer, receiver))
    }

    pub(crate) async fn run(mut self, mut queue: mpsc::Receiver<Box<dyn Job>>) {
        let (mut jobs, context) = (Vec::new(), self.context.clone());
        loop {
            let timer = self.in_doubt.or(self.published.borrow().next_timer());
            tokio::select! {
                biased;
                () = context.stopping.cancelled() => break,
                count = queue.recv_many(&mut jobs, GROUP) => if count == 0 { break },
                () = context.clock.sleep_until(timer.unwrap_or_default()), if timer.is_some() => {}
            }
            let failure = self.commit(&mut jobs).await.err().map(|error| unavailable(&error));
            jobs.drain(..).for_each(|job| job.reply(failure.clone()));
            if self.unsaved >= SNAPSHOT_BYTES && self.saving.as_ref().is_none_or(JoinHandle::is_finished) {
                self.saving = Some(self.save());
            }
        }
        if let Some(saving) = self.saving.take() {
            _ = saving.await;
        }
        if self.unsaved >= PARTING_SNAPSHOT_BYTES {
            _ = self.save().await;
        }
    }

    async fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<()> {
        let now = self.context.clock.now();
        if self.in_doubt.replace(now.plus_s(1)).is_some() {
            self.replay().await?;
        }
        let kernel = Kernel::clone(&self.published.borrow());
        let mut group = Group {
            head: kernel.head(),
            kernel,
            events: Vec::new(),
            records: Vec::new(),
            keys: HashMap::new(),
        };
        if group.kernel.next_timer().is_some_and(|due| due <= now) {
            let (mut tick, _) = Request::new(|turn: &mut Turn<'_>| {
                turn.tick();
                Ok(())
            });
            group.decide(&mut tick, now, &self.log).await?;
        }
        for job in jobs {
            group.decide(job.as_mut(), now, &self.log).await?;
        }

        let Group { kernel, head, events, records, .. } = group;
        if !records.is_empty() {
            self.context.store.append(&self.log.space, head, records).await?;
        }
        self.unsaved += events.iter().map(|(_, bytes)| bytes).sum::<usize>();
        self.log.keep(events);
        self.publish(kernel);
        self.in_doubt = None;
        Ok(())
    }

    /// Brings the published state up to the end of the log.
    async fn replay(&mut self) -> Result<()> {
        let (mut kernel, mut damage) = (Kernel::clone(&self.published.borrow()), None);
        let first = kernel.head().next();
        let apply = |logged: &Logged| {
            damage = kernel.apply(logged).err();
            if damage.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.log.scan(first..Seq::MAX, End::Oldest, apply).await?;
        if let Some(damage) = damage {
            return Err(self.log.damaged(damage));
        }
        // Replay doesn't see sizes, and a typical event's is close enough to decide when to save.
        self.unsaved += (kernel.head().next().0 - first.0) as usize * 512;
        kernel.start(self.context.entropy.draw(), self.context.clock.now());
        self.publish(kernel);
        Ok(())
    }

    /// A renewal changes the state and not the log, so it wakes nobody.
    fn publish(&self, kernel: Kernel) {
        let mut kernel = Arc::new(kernel);
        self.published.send_if_modified(|published| {
            std::mem::swap(published, &mut kernel);
            published.head() != kernel.head()
        });
    }

    fn save(&mut self) -> JoinHandle<()> {
        self.unsaved = 0;
        let (kernel, log) = (self.published.borrow().clone(), self.log.clone());
        tokio::spawn(async move {
            let Ok(snapshot) = tokio::task::spawn_blocking(move || kernel.snapshot()).await else { return };
            if let Err(error) = log.store.save_snapshot(&log.space, snapshot).await {
                tracing::warn!(
                    "no snapshot of {} was saved, so its next start is slower: {error}",
                    log.space
                );
            }
        })
    }
}

impl Group {
    async fn decide(&mut self, job: &mut dyn Job, now: Timestamp, log: &Log) -> Result<()> {
        let mut history = History::default();
        let entries = loop {
            let mut lookup = match job.decide(&mut self.kernel, now, &history) {
                Ok(entries) => break entries,
                Err(lookup) => lookup,
            };
            let pending =
                |seq: &Seq| Some(self.events.get(seq.0.checked_sub(self.head.next().0)? as usize)?.0.clone());
            settle(&mut lookup.seqs, &mut history.events, pending);
            settle(&mut lookup.envelopes, &mut history.envelopes, pending);
            settle(&mut lookup.keys, &mut history.keys, |key| self.keys.get(key).cloned());
            log.look_up(lookup, self.head, &mut history).await?;
        };
        for Entry { logged, record } in entries {
            self.keys.extend(record.keys.iter().map(|key| (*key, logged.clone())));
            self.events.push((logged, record.bytes()));
            self.records.push(record);
        }
        Ok(())
    }
}

/// Answers from the group's own events what it can, and leaves the rest `wanted`.
fn settle<K: Ord + Copy>(
    wanted: &mut Vec<K>,
    answers: &mut BTreeMap<K, Option<Arc<Logged>>>,
    pending: impl Fn(&K) -> Option<Arc<Logged>>,
) {
    wanted.retain(|key| pending(key).map(|logged| answers.insert(*key, Some(logged))).is_none());
}

impl<T, F> Request<T, F> {
    pub(crate) fn new(run: F) -> (Self, oneshot::Receiver<Reply<T>>) {
        let (caller, reply) = oneshot::channel();
        (Self { run, decided: None, caller }, reply)
    }
}

impl<T: Send, F: Fn(&mut Turn<'_>) -> std::result::Result<T, Stop> + Send> Job for Request<T, F> {
    fn decide(
        &mut self,
        kernel: &mut Kernel,
        now: Timestamp,
        history: &History,
    ) -> std::result::Result<Vec<Entry>, Lookup> {
        // A turn works on a copy, so a bug in one request leaves the space whole for the others.
        let Ok(decision) = catch_unwind(AssertUnwindSafe(|| kernel.decide(now, history, &self.run))) else {
            self.decided = Some(Err(unavailable(&"a request hit a bug, and changed nothing")));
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
