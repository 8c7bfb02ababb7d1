//! What a server that is killed, or runs out of disk, does to what it has acknowledged.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use osmos_model::{Code, Draft, Kind};
use rustix::process::Signal;
use serde_json::json;

use crate::{scratch::*, server::Server};

fn keyed(key: &str, bytes: usize) -> Draft {
    Draft { key: Some(key.into()), ..Draft::new(Kind::Message, json!({"text": "x".repeat(bytes)})) }
}

#[test]
fn kill_9_under_eight_writers_loses_and_doubles_nothing() {
    const EACH: usize = 250;
    let writers = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let (mut server, runtime) = (Server::of(&writers), tokio::runtime::Runtime::new().unwrap());
    let acknowledged = Arc::new(Mutex::new(BTreeMap::new()));
    for writer in writers {
        let (client, acknowledged) = (server.client(writer), acknowledged.clone());
        runtime.spawn(async move {
            for key in (0..EACH).map(|n| format!("{writer}-{n}")) {
                let event = loop {
                    match client.post_one(keyed(&key, 300)).await {
                        Ok(event) => break event,
                        Err(error) => assert_eq!(error.code(), Code::Unavailable),
                    }
                };
                acknowledged.lock().unwrap().insert(key, json!(event));
            }
        });
    }
    for kill_at in [100, 500, 900, 1300, 8 * EACH] {
        until("the writers get on", || acknowledged.lock().unwrap().len() >= kill_at);
        server.start("");
    }

    let logged = server.scratch.events("message");
    assert_eq!(logged.len(), 8 * EACH);
    assert!(
        logged.iter().all(|event| acknowledged.lock().unwrap()[event["key"].as_str().unwrap()] == *event)
    );
    server.process = None;
    let verified = server.scratch.run(&["verify", "--data", ".osmos", "--json"]).exits(0).json();
    assert_eq!(verified["spaces"][0]["head"], logged[8 * EACH - 1]["id"]);
}

#[test]
fn a_server_restarts_under_a_waiting_delegator_which_still_gets_the_result() {
    let mut server = Server::of(&["ana", "bo"]);
    server.run("ana", &["post", "delegate", "count", "--to", "bo"]).ok();
    server.run("bo", &["post", "task.take"]).ok();
    let mut waiter = server.scratch.program("sh");
    waiter.args(["-c", "until osmos brief --wait-s 50 --consume | grep task.done; do sleep 0.1; done"]);
    let waiter = server.scratch.start(waiter.envs(server.client("ana").environment()));

    let stopped = server.process.take().unwrap();
    stopped.signal(Signal::TERM);
    stopped.wait().exits(0);
    server.start("");
    server.run("bo", &["post", "task.done", "17 rows"]).ok();
    assert!(waiter.wait().ok().contains("17 rows"));
}

/// A limit on the size of files makes writes fail as a full disk does.
#[tokio::test]
async fn a_full_disk_is_an_error_and_loses_nothing_that_was_acknowledged() {
    let mut server = Server::of(&["ana"]);
    server.start("trap '' XFSZ; ulimit -f 2048");
    let (ana, mut acknowledged) = (server.client("ana"), 0);
    let error = loop {
        match ana.post_one(Draft { key: None, ..keyed("", 100_000) }).await {
            Ok(_) => acknowledged += 1,
            Err(error) => break error,
        }
    };
    assert!(acknowledged > 0 && error.to_string().contains("disk may be full"), "{error}");
    server.run("ana", &["post", "message", &"x".repeat(100_000)]).exits(1);

    server.start("");
    assert_eq!(server.scratch.events("message").len(), acknowledged);
    server.scratch.run(&["verify"]).ok();
}

#[test]
fn a_second_server_on_a_folder_and_a_client_with_no_server_both_fail() {
    let mut server = Server::of(&["ana"]);
    server.scratch.run(&["serve", "--listen", "127.0.0.1:0"]).exits(1).says("in use by another osmos");
    server.process = None;
    server.run("ana", &["post", "message", "hi"]).exits(1).says("no reply from Osmos");
}
