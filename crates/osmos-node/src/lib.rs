//! Runs the spaces of Osmos: a writer for each, its timers, and reads off the published state.
//!
//! [`embed`] is public. The rest of this crate is internal, and may change in any release.

mod admin;
mod artifacts;
mod batch;
mod blocking;
mod brief;
mod caller;
mod checkpoints;
mod clock;
mod cluster;
pub mod embed;
mod entropy;
mod erase;
mod erasure;
mod events;
mod fork;
mod incidents;
mod index;
mod job;
mod listing;
mod log;
mod meaning;
mod meters;
mod outbox;
mod overview;
mod pages;
mod past;
mod receipts;
mod restore;
mod runs;
mod saved;
mod search;
mod session;
mod space;
mod stored;
mod token_use;
mod waits;
mod writer;

use std::{
    collections::HashMap,
    sync::{Arc, atomic::AtomicUsize},
};

use osmos_kernel::{Credential, check_team};
use osmos_model::{
    Code, Digest, Refusal, SpaceName, Timestamp,
    api::{Spaces, TeamApplied},
    suggest,
    text::quoted,
};
use osmos_store::{Error, Store};
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use self::{cluster::Cluster, log::Log, meters::Meters, space::Space};

#[doc(hidden)]
pub use osmos_kernel::{Budget, Card, Holding, Logged, Overview, Protocol, TaskFact, core::Class};
#[doc(hidden)]
pub use osmos_store::Peer;
#[doc(hidden)]
pub use osmos_views::{
    Filter,
    selection::{Party, Selection},
};

#[doc(hidden)]
pub use self::{
    admin::Holder,
    caller::{Caller, Posted},
    clock::Clock,
    cluster::{Membership, Place, Seeking, Stay},
    entropy::Entropy,
    fork::{Cut, Forked, fork},
    listing::{Ending, Expense, Listing},
    meaning::Embedder,
    meters::{BUCKETS_S, Commit, Totals},
    outbox::Outbox,
    overview::Consequences,
    restore::{Replay, Restoration, mark_restored},
    session::Session,
};

/// Spaces that can be opened or closed at one time.
const TURNS: usize = 256;
/// Calls of the embedding model at one time, for all spaces.
const EMBEDDING_CALLS: usize = 4;
const PARTING: std::time::Duration = std::time::Duration::from_secs(1);

#[doc(hidden)]
pub struct Node {
    home: Home,
    context: Arc<Context>,
    admin_token: Digest,
    spaces: RwLock<HashMap<SpaceName, Arc<Space>>>,
    /// The spaces whose logs could not be replayed at the start, each with why.
    damaged: RwLock<HashMap<SpaceName, String>>,
    /// One is held while a space is opened or closed, so that it never gets two writers.
    turns: [tokio::sync::Mutex<()>; TURNS],
    /// Links to the console that have yet to be used, by their hashes, each with when it lapses.
    links: parking_lot::Mutex<HashMap<Digest, (Timestamp, Session)>>,
}

/// Where the logs are.
enum Home {
    /// This node has every space in it, always.
    Own(Arc<dyn Store>),
    Shared(Arc<Cluster>),
}

/// What every space shares.
struct Context {
    meters: Arc<Meters>,
    writers: AtomicUsize,
    /// Whether other nodes have the same store.
    is_shared: bool,
    clock: Clock,
    entropy: Entropy,
    /// Ends waits and streams. Writers go on, so that requests in flight can finish.
    draining: CancellationToken,
    stopping: CancellationToken,
    /// Told when a webhook has something to be sent.
    outbox: tokio::sync::Notify,
    /// The background indexes one space at a time, so it takes one core at most.
    indexing: tokio::sync::Semaphore,
    embedder: std::sync::OnceLock<Arc<dyn Embedder>>,
    /// Cancelled once there is one.
    has_embedder: CancellationToken,
    /// Turns at calling it.
    embedding: tokio::sync::Semaphore,
    /// The folder that has a work folder for each space.
    runs: std::sync::OnceLock<std::path::PathBuf>,
}

impl Context {
    fn new(clock: Clock, entropy: Entropy) -> Self {
        let stopping = CancellationToken::new();
        Self {
            meters: Arc::default(),
            writers: 0.into(),
            is_shared: false,
            clock,
            entropy,
            draining: stopping.child_token(),
            stopping,
            outbox: Default::default(),
            indexing: tokio::sync::Semaphore::new(1),
            embedder: Default::default(),
            has_embedder: CancellationToken::new(),
            embedding: tokio::sync::Semaphore::new(EMBEDDING_CALLS),
            runs: Default::default(),
        }
    }
}

impl Node {
    /// Opens every space in the store, since each may have deadlines to keep. One that is damaged stops no other.
    pub async fn open(
        store: Arc<dyn Store>,
        admin_token: &str,
        clock: Clock,
        entropy: Entropy,
    ) -> osmos_store::Result<Self> {
        let node = Self::new(Home::Own(store), admin_token, clock, entropy);
        for name in node.store().spaces().await? {
            match node.open_space(name.clone()).await {
                Err(error @ (Error::Damaged { .. } | Error::Malformed)) => {
                    tracing::error!("the space {name} stays closed: {error}");
                    let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
                    node.damaged.write().insert(name, cause);
                }
                opened => _ = opened?,
            }
        }
        Ok(node)
    }

    fn new(home: Home, admin_token: &str, clock: Clock, entropy: Entropy) -> Self {
        let context = Context { is_shared: matches!(home, Home::Shared(_)), ..Context::new(clock, entropy) };
        Self {
            home,
            context: Arc::new(context),
            admin_token: Digest::of(admin_token.as_bytes()),
            spaces: RwLock::default(),
            damaged: RwLock::default(),
            turns: std::array::from_fn(|_| Default::default()),
            links: Default::default(),
        }
    }

    fn store(&self) -> Arc<dyn Store> {
        match &self.home {
            Home::Own(store) => store.clone(),
            Home::Shared(cluster) => cluster.store(),
        }
    }

    async fn turn_at(&self, space: &SpaceName) -> tokio::sync::MutexGuard<'_, ()> {
        self.turns[usize::from(Digest::of(space.as_bytes()).0[0]) % TURNS].lock().await
    }

    /// The bearer of `token` in a space. Only the admin learns whether the space exists.
    pub fn caller(&self, space: &str, token: &str) -> Result<Caller, Refusal> {
        self.caller_with(space, self.credential(token))
    }

    fn caller_with(&self, space: &str, credential: Credential) -> Result<Caller, Refusal> {
        self.check_not_damaged(space, &credential)?;
        let spaces = self.spaces.read();
        match (spaces.get(space).filter(|space| space.exists()), credential) {
            (Some(space), credential) => Caller::new(space.clone(), credential),
            (None, Credential::Token(_) | Credential::Subagent(..)) => Err(Credential::unknown()),
            (None, Credential::Admin) => {
                let mut known: Vec<_> = spaces.keys().map(AsRef::as_ref).collect();
                known.sort_unstable();
                let hint = match self.home {
                    Home::Own(_) => suggest::hint(space, "spaces", known),
                    Home::Shared(_) => "GET /v1/spaces lists them".into(),
                } + "; `osmos apply` makes one";
                Err(Refusal::new(Code::NotFound, format!("no space is called {}", quoted(space)), hint))
            }
        }
    }

    fn check_not_damaged(&self, space: &str, credential: &Credential) -> Result<(), Refusal> {
        let Some(cause) = self.damaged.read().get(space).cloned() else { return Ok(()) };
        let detail = match credential {
            Credential::Admin => format!("this space is closed: {cause}"),
            Credential::Token(_) | Credential::Subagent(..) => {
                "this space is closed, because it is damaged".into()
            }
        };
        Err(Refusal::new(Code::Unavailable, detail, "the admin can delete it, and import an export of it"))
    }

    /// Creates or updates a space from a team file.
    pub async fn set_team(&self, space: &str, token: &str, file: &[u8]) -> Result<TeamApplied, Refusal> {
        self.require_admin_of(space, token)?;
        self.check_not_damaged(space, &Credential::Admin)?;
        let name = space.parse()?;
        let team = osmos_team::parse(file)?;
        check_team(&team)?;
        let space = self.open_space(name).await.map_err(unavailable)?;
        space.write(move |tx| tx.set_team(&team)).await
    }

    /// Deletes an archived or damaged space and its log, for good.
    pub async fn delete(self: &Arc<Self>, space: &str, token: &str) -> Result<(), Refusal> {
        self.require_admin_of(space, token)?;
        if self.damaged.read().contains_key(space) {
            self.store().delete(&space.parse()?).await.map_err(unavailable)?;
            self.damaged.write().remove(space);
            return self.context.remove_runs(&space.parse()?).await.map_err(unavailable);
        }
        let node = self.clone();
        let space = self.caller(space, token)?.space;
        let name = space.log.space.clone();
        if !space.kernel().is_archived() {
            let hint = "archive it first, which shows that nothing needs it any more";
            return Err(Refusal::new(Code::Conflict, format!("{name} is not archived"), hint));
        }
        // A client that hangs up must not leave it half done.
        let deleting = tokio::spawn(async move {
            let turn = node.turn_at(&name).await;
            if space.closing.is_cancelled() {
                return Err(space::moved());
            }
            space.stop().await;
            let deleted = space.log.store.delete(&name).await;
            let cleaned = if deleted.is_ok() { node.context.remove_runs(&name).await } else { Ok(()) };
            // Among many nodes, one that has stopped is let go of, and loaded again.
            if deleted.is_ok() || !node.is_one_of_many() {
                node.spaces.write().remove(&name);
            }
            drop(turn);
            if deleted.is_err() && !node.is_one_of_many() {
                _ = node.open_space(name).await;
            }
            deleted.map_err(unavailable).and(cleaned.map_err(unavailable))
        });
        deleting.await.map_err(unavailable)?
    }

    /// The spaces that `token` opens: all of them for the admin, and its own for an agent.
    pub async fn spaces(&self, token: &str) -> Result<Spaces, Refusal> {
        let spaces = match (self.is_admin(token), space_named_by(token)) {
            (true, _) => self.store().spaces().await.map_err(unavailable)?,
            (false, Some(space)) => self.caller(&space, token).map(|_| vec![space])?,
            (false, None) => return Err(Credential::unknown()),
        };
        Ok(Spaces { spaces })
    }

    pub fn is_admin(&self, token: &str) -> bool {
        matches!(self.credential(token), Credential::Admin)
    }

    pub fn require_admin(&self, token: &str) -> Result<(), Refusal> {
        if !self.is_admin(token) {
            self.caller(&space_named_by(token).ok_or_else(Credential::unknown)?, token)?;
        }
        self.credential(token).require_admin()
    }

    /// The space need not exist. Another space's token is as good as none.
    pub fn require_admin_of(&self, space: &str, token: &str) -> Result<(), Refusal> {
        if !self.is_admin(token) {
            self.caller(space, token)?;
        }
        self.credential(token).require_admin()
    }

    pub async fn drained(&self) {
        self.context.draining.cancelled().await;
    }

    pub fn is_draining(&self) -> bool {
        self.context.draining.is_cancelled()
    }

    /// Ends every wait and stream, now and from now on.
    pub fn drain(&self) {
        self.context.draining.cancel();
    }

    /// Lets each writer finish its commit and save a snapshot.
    pub async fn stop(&self) {
        self.context.stopping.cancel();
        let stopped = async {
            for space in self.loaded() {
                space.stop().await;
            }
        };
        let Home::Shared(cluster) = &self.home else { return stopped.await };
        // A database that is stuck must not keep the process. The lease lapses by itself.
        _ = tokio::time::timeout(PARTING, stopped).await;
        _ = tokio::time::timeout(PARTING, cluster.store().leave()).await;
    }

    fn loaded(&self) -> Vec<Arc<Space>> {
        self.spaces.read().values().cloned().collect()
    }

    fn credential(&self, token: &str) -> Credential {
        let hash = Digest::of(token.as_bytes());
        if hash.matches(&self.admin_token) { Credential::Admin } else { Credential::Token(hash) }
    }

    async fn open_space(&self, name: SpaceName) -> osmos_store::Result<Arc<Space>> {
        let _turn = self.turn_at(&name).await;
        if let Some(space) = self.spaces.read().get(&name) {
            return Ok(space.clone());
        }
        // Among many nodes, `locate` has opened it already, so it has gone again.
        let Home::Own(store) = &self.home else { return Err(Error::LeaseEnded) };
        let space = Arc::new(Space::open(Log::new(name.clone(), store.clone()), self.context.clone()).await?);
        self.spaces.write().insert(name, space.clone());
        Ok(space)
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.context.stopping.cancel();
    }
}

/// The space whose name a token, or the code of a link, ends with.
#[doc(hidden)]
pub fn space_named_by(secret: &str) -> Option<SpaceName> {
    secret.rsplit_once('.')?.1.parse().ok()
}

/// The cause goes to the server's own log: it may name paths that are no agent's business.
fn unavailable(error: impl std::fmt::Display) -> Refusal {
    tracing::error!("{error}");
    let hint = "a draft may have committed, so retry with the same `key`; the server's log has the cause";
    Refusal::new(
        Code::Unavailable,
        "the store can't be read or written; it may be out of reach, or its disk may be full",
        hint,
    )
}
