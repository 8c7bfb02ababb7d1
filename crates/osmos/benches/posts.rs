//! Synced posts, beside Redis Streams with `appendfsync always`.
//!
//! One load generator drives both over loopback. Each client sends 512 bytes of payload, and waits for the
//! reply before it sends again. Both servers keep their data under `target/`, and their rounds alternate.
#![allow(clippy::unwrap_used)]

use std::{
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use osmos_client::{Client, Holder};
use osmos_model::text::grouped;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

const AGENTS: usize = 64;
const PAYLOAD_BYTES: usize = 512;
const ROUNDS: usize = 5;
const ROUND: Duration = Duration::from_secs(4);

struct Server {
    child: Child,
    address: String,
    /// One for each client.
    requests: Vec<Vec<u8>>,
    /// Whether these bytes are a whole reply. It panics at one that is no success.
    is_whole: fn(&[u8]) -> bool,
}

#[derive(Clone, Copy)]
struct Round {
    rate: f64,
    p50: Duration,
    p99: Duration,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let servers = [osmos(folder.path()).await, redis(folder.path()).await];
    println!("| Clients | Osmos, posts/s | p50 | p99 | Redis, appends/s | p50 | p99 | Ratio |");
    println!("| ---: | ---: | ---: | ---: | ---: | ---: | ---: | ---: |");
    for clients in [1, 8, AGENTS] {
        let mut rounds = [Vec::new(), Vec::new()];
        for which in [0, 1].into_iter().cycle().take(2 * ROUNDS) {
            rounds[which].push(servers[which].round(clients).await);
        }
        let medians = rounds.map(|mut rounds| {
            rounds.sort_by(|a, b| a.rate.total_cmp(&b.rate));
            eprintln!("{clients} clients: {:.0} to {:.0} a second", rounds[0].rate, rounds[ROUNDS - 1].rate);
            rounds[ROUNDS / 2]
        });
        let cells = medians
            .map(|Round { rate, p50, p99 }| format!("{} | {p50:.1?} | {p99:.1?}", grouped(rate as u64)));
        println!("| {clients} | {} | {:.2}× |", cells.join(" | "), medians[0].rate / medians[1].rate);
    }
}

async fn osmos(folder: &Path) -> Server {
    let (address, mut command) = (free_address(), Command::new(env!("CARGO_BIN_EXE_osmos")));
    command
        .args(["serve", "--listen", &address, "--data"])
        .arg(folder.join("osmos"))
        .env("OSMOS_ADMIN_TOKEN", "bench");
    let is_whole = |reply: &[u8]| {
        let Some(end) = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n") else { return false };
        let head = std::str::from_utf8(&reply[..end]).unwrap();
        assert!(head.starts_with("HTTP/1.1 201"), "{head}");
        let length: usize =
            head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
        reply.len() == end + 4 + length
    };
    let mut server = Server::start(&mut command, address, is_whole).await;

    let admin = Client::new(&format!("http://{}", server.address), "bench", "bench").unwrap();
    let agents: String = (0..AGENTS).map(|number| format!("[agents.a{number}]\n")).collect();
    admin.set_team(format!("preset = 'open'\nimmune.mode = 'observe'\n{agents}")).await.unwrap();
    let body = format!(r#"{{"type":"message","body":{{"text":"{}"}}}}"#, payload());
    for number in 0..AGENTS {
        let token = admin.issue(Holder::Agent(&format!("a{number}")), false).await.unwrap().token;
        let head =
            format!("POST /v1/spaces/bench/events HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}");
        server.requests.push(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into());
    }
    server
}

async fn redis(folder: &Path) -> Server {
    let (address, mut command) = (free_address(), Command::new("redis-server"));
    command.args(["--bind", "127.0.0.1", "--port", address.rsplit(':').next().unwrap(), "--dir"]).arg(folder);
    // With no snapshots and no rewrites of its log, Redis does nothing but append.
    command.args([
        "--appendonly",
        "yes",
        "--appendfsync",
        "always",
        "--save",
        "",
        "--auto-aof-rewrite-percentage",
        "0",
    ]);
    let is_whole = |reply: &[u8]| {
        assert!(reply.starts_with(b"$"), "{}", String::from_utf8_lossy(reply));
        reply.iter().filter(|byte| **byte == b'\n').count() == 2
    };
    let mut server = Server::start(&mut command, address, is_whole).await;
    let words =
        ["XADD", "bench", "*", "text", &payload()].map(|word| format!("${}\r\n{word}\r\n", word.len()));
    server.requests = vec![format!("*5\r\n{}", words.concat()).into(); AGENTS];
    server
}

impl Server {
    async fn start(command: &mut Command, address: String, is_whole: fn(&[u8]) -> bool) -> Self {
        let child =
            command.stdout(Stdio::null()).spawn().expect("this benchmark needs redis-server on the PATH");
        let mut server = Self { child, address, requests: Vec::new(), is_whole };
        while TcpStream::connect(&server.address).await.is_err() {
            assert!(server.child.try_wait().unwrap().is_none(), "{command:?} ended");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        server
    }

    async fn round(&self, clients: usize) -> Round {
        let (began, is_whole, mut running) = (Instant::now(), self.is_whole, JoinSet::new());
        for request in &self.requests[..clients] {
            let request = request.clone();
            let mut stream = TcpStream::connect(&self.address).await.unwrap();
            stream.set_nodelay(true).unwrap();
            running.spawn(async move {
                let (mut waits, mut reply) = (Vec::new(), Vec::with_capacity(4096));
                while let Some(sent) = Some(Instant::now()).filter(|now| *now < began + ROUND) {
                    stream.write_all(&request).await.unwrap();
                    reply.clear();
                    while reply.is_empty() || !is_whole(&reply) {
                        assert!(stream.read_buf(&mut reply).await.unwrap() > 0, "the server hung up");
                    }
                    waits.push(sent.elapsed());
                }
                waits
            });
        }
        let mut waits = running.join_all().await.concat();
        let rate = waits.len() as f64 / began.elapsed().as_secs_f64();
        waits.sort();
        Round { rate, p50: waits[waits.len() / 2], p99: waits[waits.len() * 99 / 100] }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

fn payload() -> String {
    "the disk on db-7 is nearly full ".repeat(PAYLOAD_BYTES / 32)
}

fn free_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}
