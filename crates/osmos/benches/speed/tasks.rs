//! Workers empty a queue. Each takes a task under a lease and finishes it, in two synced commits.

use std::time::Instant;

use serde::Deserialize;

use crate::load::{
    CLIENTS, Wire, alternate,
    database::ScratchDatabase,
    figures::{Round, row},
    osmos::{self, Seat},
    postgres,
    process::Process,
};

/// Each worker does so many in a round.
const SHARE: usize = 250;
const TASK: &str = r#"{"type":"task","body":{"title":"count the rows"}}"#;

const QUEUE: &str = "
    CREATE TABLE tasks (
        id bigserial PRIMARY KEY, title text, stage text DEFAULT 'ready', holder text, until timestamptz, result text
    );
    CREATE INDEX ON tasks (id) WHERE stage = 'ready'";
const TAKE: &str = "
    UPDATE tasks SET stage = 'held', holder = $1, until = now() + interval '5 minutes'
    WHERE id = (SELECT id FROM tasks WHERE stage = 'ready' ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id";
const FINISH: &str = "UPDATE tasks SET stage = 'done', result = 'counted' WHERE id = $1 AND stage = 'held'";

#[derive(Deserialize)]
struct Taken {
    seq: u64,
    body: Which,
}

#[derive(Deserialize)]
struct Which {
    task: u64,
}

pub(crate) async fn run() {
    let node = Process::osmos(None);
    let database = postgres::start();
    let seats = osmos::team(&node.admin("bench"), CLIENTS + 1, "").await;
    database.sql(QUEUE);
    let measured =
        alternate(async |which| if which == 0 { ours(&node, &seats).await } else { theirs(&database).await })
            .await;
    row("Take and finish a task, beside `SKIP LOCKED`", measured.map(|it| it.rate()), "4×");
}

async fn ours(node: &Process, seats: &[Seat]) -> Round {
    let server = osmos::server(&node.address);
    let mut maker = server.connect().await;
    let tasks = osmos::array((0..SHARE).map(|_| TASK.into()));
    for _ in 0..CLIENTS {
        maker.ask(|out| seats[CLIENTS].post("events", &tasks, out)).await;
    }
    let work = |worker: usize, mut wire: Wire| {
        let seat = seats[worker].clone();
        async move {
            let mut waits = Vec::new();
            for began in (0..SHARE).map(|_| Instant::now()) {
                let Taken { seq, body: Which { task } } =
                    osmos::body(wire.ask(|out| seat.post("events", r#"{"type":"task.take"}"#, out)).await);
                let done = format!(
                    r#"{{"type":"task.done","body":{{"task":{task},"lease":{seq},"result":"counted"}}}}"#
                );
                wire.ask(|out| seat.post("events", &done, out)).await;
                waits.push(began.elapsed());
            }
            waits
        }
    };
    let round = server.crowd(CLIENTS, work).await;
    // Each outcome is mail for the maker, who reads it.
    let mut receipt = seats[CLIENTS].first_receipt(&mut maker).await;
    loop {
        let request = format!(r#"{{"budget":1000000,"only_mail":true,"ack":"{receipt}"}}"#);
        let brief: osmos_model::api::Brief =
            osmos::body(maker.ask(|out| seats[CLIENTS].post("brief", &request, out)).await);
        if brief.events.is_empty() {
            return round;
        }
        receipt = brief.receipt;
    }
}

async fn theirs(database: &ScratchDatabase) -> Round {
    database.sql(&format!(
        "INSERT INTO tasks (title) SELECT 'count the rows' FROM generate_series(1, {})",
        SHARE * CLIENTS
    ));
    database.sql("VACUUM ANALYZE tasks");
    let work = |worker: usize, mut wire: Wire| async move {
        let mut waits = Vec::new();
        let name = format!("a{worker}");
        for began in (0..SHARE).map(|_| Instant::now()) {
            let task = postgres::value(wire.ask(|out| postgres::execute("take", &name, out)).await).unwrap();
            wire.ask(|out| postgres::execute("finish", &task, out)).await;
            waits.push(began.elapsed());
        }
        waits
    };
    postgres::server(database, &[("take", TAKE), ("finish", FINISH)]).crowd(CLIENTS, work).await
}
