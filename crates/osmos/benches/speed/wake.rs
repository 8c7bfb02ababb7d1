//! From the start of a post until a reader that was waiting has it.

use std::time::{Duration, Instant};

use osmos_model::api::Brief;

use crate::load::{
    Wire, alternate,
    figures::{Round, row},
    osmos,
    process::Process,
    redis, text,
};

const POSTS: usize = 500;
/// Time for the reader's acknowledgement to commit, and for its wait to begin.
const SETTLE: Duration = Duration::from_millis(4);

pub(crate) async fn run() {
    let node = Process::osmos(None);
    let streams = redis::start();
    let seats = osmos::team(&node.admin("bench"), 2, "").await;
    let server = osmos::server(&node.address);
    let mut ours = [server.connect().await, server.connect().await];
    let mut theirs = [
        redis::server::<2>(&streams.address).connect().await,
        redis::server::<13>(&streams.address).connect().await,
    ];

    let mut receipt = seats[1].first_receipt(&mut ours[1]).await;
    let mut last = String::from("0");
    let [ours, theirs] = alternate(async |which| {
        let mut waits = Vec::new();
        for _ in 0..POSTS {
            waits.push(if which == 0 {
                let wait = format!(r#"{{"wait_s":50,"ack":"{receipt}"}}"#);
                let post = format!(r#"{{"type":"message","to":["a1"],"body":{{"text":"{}"}}}}"#, text());
                let wait = |out: &mut _| seats[1].post("brief", &wait, out);
                let post = |out: &mut _| seats[0].post("events", &post, out);
                let (took, reply) = pass(&mut ours, post, wait).await;
                let brief: Brief = osmos::body(reply);
                assert_eq!(brief.events.len(), 1, "{}", brief.text);
                receipt = brief.receipt;
                took
            } else {
                let wait =
                    |out: &mut _| redis::command(&["XREAD", "BLOCK", "0", "STREAMS", "bench", &last], out);
                let (took, reply) = pass(&mut theirs, redis::append, wait).await;
                last = String::from_utf8_lossy(reply).lines().nth(7).unwrap().into();
                took
            });
        }
        Round::in_turn(waits)
    })
    .await;
    row("To a waiting reader, median, beside `XREAD BLOCK`", [ours.p50(), theirs.p50()], "within 1.8×");
    row("The same, p99", [ours.p99(), theirs.p99()], "");
}

async fn pass(
    [sender, reader]: &mut [Wire; 2],
    post: impl FnOnce(&mut Vec<u8>),
    wait: impl FnOnce(&mut Vec<u8>),
) -> (Duration, &[u8]) {
    reader.send(wait).await;
    tokio::time::sleep(SETTLE).await;
    let began = Instant::now();
    sender.send(post).await;
    let reply = reader.receive().await;
    let took = began.elapsed();
    sender.receive().await;
    (took, reply)
}
