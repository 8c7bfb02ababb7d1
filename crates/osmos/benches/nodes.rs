//! Nodes on PostgreSQL: synced posts beside plain inserts into the same server, takeovers, and a thousand spaces.

#![allow(clippy::unwrap_used)]

mod load;

use std::time::{Duration, Instant};

use osmos_client::Client;
use osmos_model::{Draft, Kind, api::BriefRequest, text::grouped};
use rustix::process::Signal;
use serde_json::json;
use tokio::task::JoinSet;

use self::load::{
    CLIENTS,
    database::ScratchDatabase,
    figures::{row, table},
    measure,
    osmos::{self, Seat, team},
    postgres,
    process::Process,
    text,
};

const SPACES: usize = 1_000;
const TAKEOVERS: usize = 5;

struct Cluster {
    nodes: Vec<Process>,
    database: ScratchDatabase,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let mut cluster = Cluster::of(3);
    posts(&cluster).await;
    if !std::env::args().any(|word| word == "posts") {
        takeovers(&mut cluster).await;
        drop(cluster);
        spaces().await;
    }
}

async fn posts(cluster: &Cluster) {
    let seats = team(&cluster.nodes[0].admin("bench"), CLIENTS, "").await;
    // By then it has settled on the node that it belongs on.
    tokio::time::sleep(Duration::from_secs(13)).await;
    cluster.nodes[0].admin("bench").status().await.unwrap();
    let writer = cluster.writer("bench");
    let to = |node: usize, draft| osmos::posts(&cluster.nodes[node % 3].address, seats.clone(), draft);
    let plain = to(writer, osmos::message);
    let keyed = to(writer, osmos::keyed_message);
    let far = to(writer + 1, osmos::message);
    let [inserts, plain, keyed, far] =
        measure([&postgres::inserts(&cluster.database), &plain, &keyed, &far], CLIENTS).await;
    assert_eq!(cluster.writer("bench"), writer, "the space has moved");
    table(["Osmos", "Plain inserts"]);
    row("Posts to the space's writer", [plain.rate(), inserts.rate()], "1.5×");
    row("The same, each with a `key`", [keyed.rate(), inserts.rate()], "");
    row("Posts through another node", [far.rate(), inserts.rate()], "");
    let sql = "SELECT pg_total_relation_size('osmos.events') / head FROM osmos.spaces";
    println!("\nAn event takes {} bytes in the database.", cluster.database.sql(sql));
}

/// From the signal until another node acknowledges a post.
async fn takeovers(cluster: &mut Cluster) {
    let head = cluster.nodes[0].admin("bench").status().await.unwrap().head;
    println!("\n| The writer of {} events is | Median | Worst |\n| --- | ---: | ---: |", grouped(head.0));
    for (name, signal) in [("Killed", Signal::KILL), ("Frozen", Signal::STOP), ("Told to stop", Signal::TERM)]
    {
        let mut times = Vec::new();
        for _ in 0..TAKEOVERS {
            let writer = cluster.writer("bench");
            let other = cluster.nodes[(writer + 1) % 3].admin("bench");
            let began = Instant::now();
            cluster.nodes[writer].signal(signal);
            // A node that is told to stop may take a post or two first.
            while signal == Signal::TERM && cluster.writer("bench") == writer {}
            post(&other).await;
            times.push(began.elapsed());
            cluster.nodes[writer] = Process::osmos(Some(&cluster.database.url()));
            tokio::time::sleep(Duration::from_secs(4)).await;
        }
        times.sort();
        println!("| {name} | {:.2?} | {:.2?} |", times[TAKEOVERS / 2], times[TAKEOVERS - 1]);
    }
}

/// They are all on one node, so that its memory is theirs alone.
async fn spaces() {
    let mut cluster = Cluster::of(1);
    let admin = cluster.nodes[0].admin("first");
    work(admin.clone()).await;
    let before = cluster.nodes[0].kib("VmRSS");
    let admins = Vec::from_iter((0..SPACES).map(|number| admin.in_space(&format!("s{number}"))));
    let mut seats = Vec::new();
    for some in admins.chunks(50) {
        seats.extend(JoinSet::from_iter(some.iter().cloned().map(work)).join_all().await.concat());
    }
    let each = || (cluster.nodes[0].kib("VmRSS") - before) / SPACES;
    println!(
        "\nA node takes {} MiB with one space, and {} KiB more for each of {SPACES}.",
        before / 1024,
        each()
    );
    let [posts] = measure([&osmos::posts(&cluster.nodes[0].address, seats, osmos::message)], CLIENTS).await;
    println!("Posts to them all in turn: {}. Each then takes {} KiB.", posts.rate(), each());

    cluster.nodes.extend([(); 2].map(|()| Process::osmos(Some(&cluster.database.url()))));
    let other = cluster.nodes[1].admin("");
    let began = Instant::now();
    drop(cluster.nodes.remove(0));
    for some in admins.chunks(CLIENTS) {
        let spaces = some.iter().map(|admin| other.in_space(admin.space()));
        JoinSet::from_iter(spaces.map(|space| async move { post(&space).await })).join_all().await;
    }
    println!(
        "With that node killed, two others have taken a post in every space after {:.1?}.",
        began.elapsed()
    );
    let sql = "SELECT pg_total_relation_size('osmos.spaces') / count(*) FROM osmos.spaces";
    println!("A space's own row takes {} bytes.", cluster.database.sql(sql));
}

/// Five agents each make ten claims, hold a task and read a brief.
async fn work(admin: Client) -> Vec<Seat> {
    let seats = team(&admin, 5, "").await;
    for Seat { token, .. } in &seats {
        let claim = |host| Draft {
            about: vec![format!("host/{host}")],
            ..Draft::new(Kind::Claim, json!({"text": text()}))
        };
        let task = [
            Draft::new(Kind::Task, json!({"title": "count", "lease_s": 3600})),
            Draft::new(Kind::TaskTake, json!({})),
        ];
        let agent = admin.with_token(token);
        agent.post(&osmos_model::Drafts::Many((0..10).map(claim).chain(task).collect())).await.unwrap();
        let ack = Some(agent.brief(&BriefRequest::default()).await.unwrap().receipt);
        agent.brief(&BriefRequest { ack, ..BriefRequest::default() }).await.unwrap();
    }
    seats
}

async fn post(admin: &Client) {
    let key = Some(format!("{:?}", Instant::now()));
    admin
        .post_one(Draft { key, ..Draft::new(Kind::Message, json!({"text": "Still there?"})) })
        .await
        .unwrap();
}

impl Cluster {
    fn of(nodes: usize) -> Self {
        let database = postgres::start();
        Self { nodes: (0..nodes).map(|_| Process::osmos(Some(&database.url()))).collect(), database }
    }

    fn writer(&self, space: &str) -> usize {
        let url = self.database.sql(&format!(
            "SELECT url FROM osmos.spaces JOIN osmos.nodes ON nodes.id = writer WHERE name = '{space}'"
        ));
        self.nodes.iter().position(|node| url.ends_with(&node.address)).unwrap_or(usize::MAX)
    }
}
