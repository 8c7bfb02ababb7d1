//! One load generator for Osmos and its peers. It speaks each protocol as raw bytes, so it costs them all the same.
//! Each client waits for its reply before it sends again.

#![allow(dead_code, reason = "each benchmark needs a part of it")]

#[path = "../../../../tests/database.rs"]
pub(crate) mod database;
pub(crate) mod figures;
pub(crate) mod osmos;
pub(crate) mod postgres;
pub(crate) mod process;
pub(crate) mod redis;

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use osmos_model::Digest;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use self::figures::{Round, Rounds};

pub(crate) const CLIENTS: usize = 64;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(3);
const TEXT_BYTES: usize = 512;
/// Far more than the immune layer remembers, so that each is new to it.
const TEXTS: usize = 8_191;

#[derive(Clone)]
pub(crate) struct Server {
    address: String,
    /// Sent once on each connection, each with its reply awaited.
    greetings: Vec<Vec<u8>>,
    /// Whether these bytes are a whole reply. It panics at one that is no success.
    is_whole: fn(&[u8]) -> bool,
}

pub(crate) struct Wire {
    stream: TcpStream,
    bytes: Vec<u8>,
    is_whole: fn(&[u8]) -> bool,
}

/// Writes a client's next request.
type Request = dyn Fn(usize, &mut Vec<u8>) + Send + Sync;

/// One kind of request, to send again and again.
pub(crate) struct Target {
    server: Server,
    request: Arc<Request>,
}

pub(crate) async fn measure<const N: usize>(targets: [&Target; N], clients: usize) -> [Rounds; N] {
    alternate(async |which| targets[which].round(clients).await).await
}

/// Rounds of each in turn, so that noise falls on all alike.
pub(crate) async fn alternate<const N: usize>(mut round: impl AsyncFnMut(usize) -> Round) -> [Rounds; N] {
    let mut rounds = [(); N].map(|()| Rounds::default());
    for which in (0..N).cycle().take(N * ROUNDS) {
        rounds[which].0.push(round(which).await);
    }
    rounds
}

/// Never the same twice.
pub(crate) fn number() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// Made-up words, a few of them common and most of them rare, as in prose.
pub(crate) fn text() -> &'static str {
    static ALL: LazyLock<Vec<String>> = LazyLock::new(|| {
        let mut words = (0_u64..).map(|number| {
            let draw = u16::from_le_bytes(Digest::of(&number.to_le_bytes()).prefix());
            let rank = 4_096_f64.powf(f64::from(draw) / 65_536.0) as u32;
            let letters = Digest::of(&rank.to_le_bytes()).0.map(|byte| char::from(b'a' + byte % 26));
            String::from_iter(&letters[..2 + rank.ilog2() as usize / 2]) + " "
        });
        let text = |_| words.by_ref().flat_map(String::into_bytes).take(TEXT_BYTES).map(char::from).collect();
        (0..TEXTS).map(text).collect()
    });
    &ALL[number() % TEXTS]
}

impl Server {
    pub(crate) fn new(address: &str, is_whole: fn(&[u8]) -> bool) -> Self {
        Self { address: address.into(), greetings: Vec::new(), is_whole }
    }

    pub(crate) async fn connect(&self) -> Wire {
        let stream = TcpStream::connect(&self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let mut wire = Wire { stream, bytes: Vec::with_capacity(4096), is_whole: self.is_whole };
        for greeting in &self.greetings {
            wire.ask(|out| out.extend(greeting)).await;
        }
        wire
    }

    /// Runs so many clients at once, each of which returns how long its requests took.
    pub(crate) async fn crowd<F>(&self, clients: usize, run: impl Fn(usize, Wire) -> F) -> Round
    where
        F: Future<Output = Vec<Duration>> + Send + 'static,
    {
        let mut wires = Vec::new();
        for _ in 0..clients {
            wires.push(self.connect().await);
        }
        let began = Instant::now();
        let running =
            JoinSet::from_iter(wires.into_iter().enumerate().map(|(client, wire)| run(client, wire)));
        Round::of(running.join_all().await.concat(), began.elapsed())
    }

    pub(crate) fn target(self, request: impl Fn(usize, &mut Vec<u8>) + Send + Sync + 'static) -> Target {
        // The texts are made before any round is timed.
        text();
        Target { server: self, request: Arc::new(request) }
    }
}

impl Wire {
    pub(crate) async fn ask(&mut self, request: impl FnOnce(&mut Vec<u8>)) -> &[u8] {
        self.send(request).await;
        self.receive().await
    }

    pub(crate) async fn send(&mut self, request: impl FnOnce(&mut Vec<u8>)) {
        self.bytes.clear();
        request(&mut self.bytes);
        self.stream.write_all(&self.bytes).await.unwrap();
    }

    pub(crate) async fn receive(&mut self) -> &[u8] {
        self.bytes.clear();
        while self.bytes.is_empty() || !(self.is_whole)(&self.bytes) {
            assert!(self.stream.read_buf(&mut self.bytes).await.unwrap() > 0, "the server hung up");
        }
        &self.bytes
    }
}

impl Target {
    pub(crate) async fn round(&self, clients: usize) -> Round {
        let run = |client, mut wire: Wire| {
            let request = self.request.clone();
            let end = Instant::now() + ROUND;
            async move {
                let mut waits = Vec::new();
                while let Some(sent) = Some(Instant::now()).filter(|now| *now < end) {
                    wire.ask(|out| request(client, out)).await;
                    waits.push(sent.elapsed());
                }
                waits
            }
        };
        self.server.crowd(clients, run).await
    }
}
