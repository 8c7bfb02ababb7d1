//! A space of a million events beside one of 10,000. In each, a tenth are live claims on distinct resources.

use std::time::{Duration, Instant};

use osmos_model::api::Brief;
use rustix::process::Signal;

use crate::load::{
    Wire, alternate,
    figures::{Round, row, table},
    number,
    osmos::{self, Seat},
    process::Process,
    text,
};

const EVENTS: [usize; 2] = [1_000_000, 10_000];
const BATCH: usize = 100;
const AUTHORS: usize = 20;
/// Requests in a round.
const REQUESTS: usize = 40;
const TARGET: &str = "within 2×";

/// The last seat is the reader's. It holds a task about one host, which has ten of the claims.
struct Space {
    node: Process,
    seats: Vec<Seat>,
    wire: Wire,
    receipt: String,
    peak_kib: usize,
}

#[derive(Clone, Copy)]
enum Work {
    Post,
    Brief { fresh: bool },
    Take,
    Start(Signal),
}

pub(crate) async fn run() {
    let mut spaces = [Space::of(EVENTS[0]).await, Space::of(EVENTS[1]).await];
    let first = [spaces[0].brief(false).await, spaces[1].brief(false).await];
    table(["At a million events", "At 10,000"]);
    for (name, work, times) in [
        ("A post of a claim", Work::Post, REQUESTS),
        ("A brief of ten new events", Work::Brief { fresh: false }, REQUESTS),
        ("A fresh brief", Work::Brief { fresh: true }, REQUESTS),
        ("A take", Work::Take, REQUESTS),
        ("A start after `kill -9`", Work::Start(Signal::KILL), 1),
        ("A start after a clean stop", Work::Start(Signal::TERM), 1),
    ] {
        let measured = alternate(async |which| {
            let mut waits = Vec::new();
            for _ in 0..times {
                waits.push(Space::time(&mut spaces[which], work).await);
            }
            Round::in_turn(waits)
        });
        row(name, measured.await.map(|it| it.p50()), TARGET);
    }
    let [large, small] = spaces.map(|space| space.peak_kib.max(space.node.kib("VmHWM")) * 1024 / 1_000_000);
    println!("| The most memory at any time | {large} MB | {small} MB | | under 200 MB |");
    println!("| The first brief, with the whole log unread | {:.2?} | {:.2?} | | |", first[0], first[1]);
}

fn claim(number: usize) -> String {
    let host = number / 10;
    let disk = number % 10;
    format!(r#"{{"type":"claim","about":["host/h{host}/disk{disk}"],"body":{{"evidence":"{}"}}}}"#, text())
}

impl Space {
    async fn of(events: usize) -> Self {
        let node = Process::osmos(None);
        let seats = osmos::team(&node.admin("bench"), AUTHORS + 1, "").await;
        let mut wire = osmos::server(&node.address).connect().await;
        let receipt = seats[AUTHORS].first_receipt(&mut wire).await;
        let mut space = Self { node, seats, wire, receipt, peak_kib: 0 };
        for batch in 0..events / BATCH {
            let draft = |number| if number % 10 == 0 { claim(number / 10) } else { osmos::message() };
            space.post(batch % AUTHORS, &osmos::array((batch * BATCH..).take(BATCH).map(draft))).await;
        }
        space
            .post(
                0,
                r#"{"type":"task","about":["host/h7"],"body":{"title":"mend the disks","lease_s":3600}}"#,
            )
            .await;
        space.post(AUTHORS, r#"{"type":"task.take"}"#).await;
        space
    }

    async fn time(&mut self, work: Work) -> Duration {
        match work {
            Work::Post => self.post(0, &claim(EVENTS[0] + number())).await,
            Work::Brief { fresh } => {
                self.post(0, &osmos::array((0..10).map(|_| osmos::message()))).await;
                self.brief(fresh).await
            }
            Work::Take => {
                self.post(0, r#"{"type":"task","body":{"title":"count the rows"}}"#).await;
                let took = self.post(1, r#"{"type":"task.take"}"#).await;
                self.post(1, r#"{"type":"task.done"}"#).await;
                took
            }
            Work::Start(signal) => self.restart(signal).await,
        }
    }

    async fn post(&mut self, seat: usize, drafts: &str) -> Duration {
        let began = Instant::now();
        self.wire.ask(|out| self.seats[seat].post("events", drafts, out)).await;
        began.elapsed()
    }

    /// It acknowledges the one before.
    async fn brief(&mut self, fresh: bool) -> Duration {
        let request = format!(r#"{{"fresh":{fresh},"ack":"{}"}}"#, self.receipt);
        let began = Instant::now();
        let reply = self.wire.ask(|out| self.seats[AUTHORS].post("brief", &request, out)).await;
        let took = began.elapsed();
        self.receipt = osmos::body::<Brief>(reply).receipt;
        took
    }

    /// From the start of the process until it has taken a post and given a brief.
    async fn restart(&mut self, signal: Signal) -> Duration {
        self.peak_kib = self.peak_kib.max(self.node.kib("VmHWM"));
        self.node.end(signal);
        let began = Instant::now();
        self.node.start_again();
        self.wire = osmos::server(&self.node.address).connect().await;
        self.post(0, &osmos::message()).await;
        self.brief(false).await;
        began.elapsed()
    }
}
