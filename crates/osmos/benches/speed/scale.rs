//! A space of a million events beside one of 10,000. In each, a tenth are live claims on distinct resources.

use std::time::{Duration, Instant};

use osmos_model::api::Brief;
use rustix::process::Signal;

use crate::load::{
    Wire, alternate,
    database::ScratchDatabase,
    figures::{Round, row, table},
    number,
    osmos::{self, Seat},
    postgres,
    process::Process,
    text,
};

const EVENTS: [usize; 2] = [1_000_000, 10_000];
const BATCH: usize = 100;
const AUTHORS: usize = 20;
/// Holds a task about one host, which has ten of the claims.
const WORKER: usize = AUTHORS;
/// Never acknowledges, so that each of its briefs is a first.
const NEWCOMER: usize = AUTHORS + 1;
/// May read only tasks.
const GATED: usize = AUTHORS + 2;
/// Requests in a round.
const REQUESTS: usize = 40;
/// Words in a task's title, and in a search.
const TITLE_WORDS: usize = 8;
const QUERY_WORDS: usize = 3;
const TARGET: &str = "within 2×";

struct Space {
    node: Process,
    seats: Vec<Seat>,
    wire: Wire,
    receipt: String,
    peak_kib: usize,
    _database: Option<ScratchDatabase>,
}

#[derive(Clone, Copy)]
enum Work {
    Post,
    Brief { fresh: bool },
    BriefForNewTask,
    FirstBrief,
    GatedBrief,
    Take,
    Start(Signal),
    FirstSearch,
}

pub(crate) async fn run(is_on_postgres: bool) {
    let mut spaces = Vec::new();
    let mut lags = Vec::new();
    for events in EVENTS {
        let mut space = Space::of(events, is_on_postgres).await;
        lags.push(space.search().await);
        spaces.push(space);
    }
    // The index merges its segments once the log is quiet.
    tokio::time::sleep(Duration::from_secs(10)).await;

    table(["At a million events", "At 10,000"]);
    let mut works = vec![
        ("A post of a claim", Work::Post, REQUESTS),
        ("A brief of ten new events", Work::Brief { fresh: false }, REQUESTS),
        ("A fresh brief", Work::Brief { fresh: true }, REQUESTS),
        ("A fresh brief for a new task of eight words", Work::BriefForNewTask, REQUESTS),
        ("A newcomer's first brief", Work::FirstBrief, REQUESTS),
        ("A gated reader's fresh brief", Work::GatedBrief, REQUESTS),
        ("A take", Work::Take, REQUESTS),
        ("The first search after a start", Work::FirstSearch, 1),
        ("A start after a clean stop", Work::Start(Signal::TERM), 1),
    ];
    // On PostgreSQL, that waits for the dead node's lease.
    works.extend((!is_on_postgres).then_some(("A start after `kill -9`", Work::Start(Signal::KILL), 1)));
    for (name, work, times) in works {
        let measured = alternate(async |which| {
            let mut waits = Vec::new();
            for _ in 0..times {
                waits.push(spaces[which].time(work).await);
            }
            Round::in_turn(waits)
        });
        row(name, measured.await.map(|it| it.p50()), TARGET);
    }
    let peak_mb = |space: &Space| space.peak_kib.max(space.node.kib("VmHWM")) * 1024 / 1_000_000;
    println!(
        "| The most memory at any time | {} MB | {} MB | | under 150 MB |",
        peak_mb(&spaces[0]),
        peak_mb(&spaces[1])
    );
    println!(
        "| A search straight after the log was posted at full speed | {:.2?} | {:.2?} | | |",
        lags[0], lags[1]
    );
}

fn claim(number: usize) -> String {
    let host = number / 10;
    let disk = number % 10;
    format!(r#"{{"type":"claim","about":["host/h{host}/disk{disk}"],"body":{{"evidence":"{}"}}}}"#, text())
}

/// Other words each time, as common or rare as those of the log.
fn words(count: usize) -> Vec<&'static str> {
    text().split(' ').skip(1).take(count).collect()
}

impl Space {
    async fn of(events: usize, is_on_postgres: bool) -> Self {
        let database = is_on_postgres.then(postgres::start);
        let node = Process::osmos(database.as_ref().map(ScratchDatabase::url).as_deref());
        let ungated = Vec::from_iter((0..GATED).map(|number| format!("a{number}")));
        let rules = format!(
            "[[allow]]\nwho = {ungated:?}\npost = '*'\nread = '*'\n[[allow]]\nwho = 'a{GATED}'\nread = 'task'"
        );
        let seats = osmos::team_under(&node.admin("bench"), GATED + 1, "", &rules).await;
        let wire = osmos::server(&node.address).connect().await;
        let mut space = Self { node, seats, wire, receipt: String::new(), peak_kib: 0, _database: database };
        space.receipt = space.seats[WORKER].first_receipt(&mut space.wire).await;
        for batch in 0..events / BATCH {
            let draft = |number| if number % 10 == 0 { claim(number / 10) } else { osmos::message() };
            space.post(batch % AUTHORS, &osmos::array((batch * BATCH..).take(BATCH).map(draft))).await;
        }
        let task = r#"{"type":"task","about":["host/h7"],"body":{"title":"mend the disks","lease_s":3600}}"#;
        space.post(0, task).await;
        space.post(WORKER, r#"{"type":"task.take"}"#).await;
        space
    }

    async fn time(&mut self, work: Work) -> Duration {
        match work {
            Work::Post => self.post(0, &claim(EVENTS[0] + number())).await,
            Work::Brief { fresh } => {
                self.post(0, &osmos::array((0..10).map(|_| osmos::message()))).await;
                self.workers_brief(fresh).await
            }
            Work::BriefForNewTask => {
                let title = words(TITLE_WORDS).join(" ");
                self.post(0, &format!(r#"{{"type":"task","body":{{"title":"{title}"}}}}"#)).await;
                self.post(1, r#"{"type":"task.take"}"#).await;
                let (took, _) = self.brief(1, r#"{"fresh":true}"#).await;
                self.post(1, r#"{"type":"task.done"}"#).await;
                took
            }
            Work::FirstBrief => self.brief(NEWCOMER, "{}").await.0,
            Work::GatedBrief => self.brief(GATED, r#"{"fresh":true}"#).await.0,
            Work::Take => {
                self.post(0, r#"{"type":"task","body":{"title":"count the rows"}}"#).await;
                let took = self.post(1, r#"{"type":"task.take"}"#).await;
                self.post(1, r#"{"type":"task.done"}"#).await;
                took
            }
            Work::Start(signal) => self.restart(signal).await,
            Work::FirstSearch => {
                self.restart(Signal::TERM).await;
                self.search().await
            }
        }
    }

    async fn post(&mut self, seat: usize, drafts: &str) -> Duration {
        let began = Instant::now();
        self.wire.ask(|out| self.seats[seat].post("events", drafts, out)).await;
        began.elapsed()
    }

    async fn brief(&mut self, seat: usize, request: &str) -> (Duration, Brief) {
        let began = Instant::now();
        let reply = self.wire.ask(|out| self.seats[seat].post("brief", request, out)).await;
        (began.elapsed(), osmos::body(reply))
    }

    /// It acknowledges the one before.
    async fn workers_brief(&mut self, fresh: bool) -> Duration {
        let (took, brief) =
            self.brief(WORKER, &format!(r#"{{"fresh":{fresh},"ack":"{}"}}"#, self.receipt)).await;
        self.receipt = brief.receipt;
        took
    }

    async fn search(&mut self) -> Duration {
        let route = format!("search?q={}", words(QUERY_WORDS).join("+"));
        let began = Instant::now();
        self.wire.ask(|out| self.seats[NEWCOMER].get(&route, out)).await;
        began.elapsed()
    }

    /// From the start of the process until it has taken a post and given a brief.
    async fn restart(&mut self, signal: Signal) -> Duration {
        self.peak_kib = self.peak_kib.max(self.node.kib("VmHWM"));
        self.node.end(signal);
        let began = Instant::now();
        self.node.start_again();
        self.wire = osmos::server(&self.node.address).connect().await;
        self.post(0, &osmos::message()).await;
        self.workers_brief(false).await;
        began.elapsed()
    }
}
