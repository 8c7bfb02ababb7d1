//! One running space: the way to its writer, and the state that the writer last published.

use std::{collections::HashMap, sync::Arc};

use osmos_kernel::{Credential, History, Kernel, Posted, Stop, Turn};
use osmos_model::{AgentName, Code, Draft, Refusal, SpaceName, limits};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    Clock, Context, Entropy,
    brief::Attention,
    erasure::Erasure,
    job::{Job, Request},
    log::Log,
    waits::Waits,
    writer::Writer,
};

pub(crate) struct Space {
    pub(crate) context: Arc<Context>,
    pub(crate) log: Arc<Log>,
    /// Only ever holds what is durable. Its receivers wake when the log grows.
    pub(crate) published: watch::Receiver<Arc<Kernel>>,
    pub(crate) attention: Mutex<HashMap<AgentName, Attention>>,
    pub(crate) waits: Waits,
    jobs: mpsc::Sender<Box<dyn Job>>,
    erasures: mpsc::Sender<Erasure>,
}

impl Space {
    pub(crate) async fn open(name: SpaceName, context: Arc<Context>) -> osmos_store::Result<Self> {
        let log = Arc::new(Log::new(name, context.store.clone()));
        let (erasures, erasing) = mpsc::channel(1);
        let (writer, published) = Writer::open(context.clone(), log.clone(), erasing).await?;
        let (jobs, queue) = mpsc::channel(limits::WRITER_QUEUE);
        tokio::spawn(writer.run(queue));
        Ok(Self {
            context,
            log,
            published,
            attention: Mutex::default(),
            waits: Waits::default(),
            jobs,
            erasures,
        })
    }

    /// A space that stays as `kernel` is, and has no writer.
    pub(crate) fn frozen(&self, kernel: Kernel) -> Self {
        let context = Context {
            store: self.context.store.clone(),
            clock: Clock::Still(kernel.time()),
            entropy: Entropy::from_seed(self.context.entropy.draw()),
            draining: self.context.draining.clone(),
            stopping: self.context.stopping.clone(),
            outbox: Default::default(),
        };
        Self {
            context: Arc::new(context),
            log: self.log.clone(),
            published: watch::channel(Arc::new(kernel)).1,
            attention: Mutex::default(),
            waits: Waits::default(),
            jobs: mpsc::channel(1).0,
            erasures: mpsc::channel(1).0,
        }
    }

    pub(crate) fn kernel(&self) -> Arc<Kernel> {
        self.published.borrow().clone()
    }

    /// False until its first team file has committed.
    pub(crate) fn exists(&self) -> bool {
        self.published.borrow().head().0 > 0
    }

    /// Runs `request` on the writer, and replies once its events are durable. It may run more than once.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        request: impl Fn(&mut Turn<'_>) -> Result<T, Stop> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (job, reply) = Request::new(request);
        self.jobs.send(Box::new(job)).await.map_err(|_| stopping())?;
        reply.await.map_err(|_| stopping())?
    }

    pub(crate) async fn erase(&self, credential: Credential, draft: Draft) -> Result<Posted, Refusal> {
        let (reply, erased) = oneshot::channel();
        self.erasures.send(Erasure { credential, draft, reply }).await.map_err(|_| stopping())?;
        erased.await.map_err(|_| stopping())?
    }

    /// Runs `view` on the published state, with whatever history it asks for.
    pub(crate) async fn read<T>(
        &self,
        view: impl Fn(&Kernel, &History) -> Result<T, Stop>,
    ) -> Result<T, Refusal> {
        self.log.view(&self.kernel(), view).await
    }

    pub(crate) async fn stopped(&self) {
        let mut published = self.published.clone();
        while published.changed().await.is_ok() {}
    }
}

fn stopping() -> Refusal {
    Refusal::new(Code::Unavailable, "the server is stopping", "retry with the same `key`")
}
