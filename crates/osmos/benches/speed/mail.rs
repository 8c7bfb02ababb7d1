//! Posts as the project's own clients send them: each with a `key`, to a reader that waits for them and keeps up.

use osmos_model::api::Brief;
use tokio::task::JoinSet;

use crate::load::{
    CLIENTS, Server, Wire,
    figures::row,
    measure,
    osmos::{self, Seat},
    process::Process,
    redis,
};

/// A reply to `XREAD` has so many lines before its first entry, and so many for each entry. The third of those is its id.
const HEAD_LINES: usize = 5;
const ENTRY_LINES: usize = 8;

pub(crate) async fn run() {
    let node = Process::osmos(None);
    let streams = redis::start();
    let mut seats = osmos::team(&node.admin("bench"), CLIENTS + 1, "").await;
    let mut readers = JoinSet::new();
    readers.spawn(read_mail(seats.pop().unwrap(), osmos::server(&node.address).connect().await));
    readers.spawn(read_stream(Server::new(&streams.address, has_all_entries).connect().await));

    let posts = osmos::posts(&node.address, seats, osmos::keyed_mail);
    let measured = measure([&posts, &redis::appends::<2>(&streams.address)], CLIENTS).await;
    assert!(readers.try_join_next().is_none(), "a reader has failed");
    readers.shutdown().await;
    row("Posts with a `key` to a waiting reader, beside Redis", measured.map(|it| it.rate()), "0.6×");
}

async fn read_mail(seat: Seat, mut wire: Wire) {
    let mut receipt = seat.first_receipt(&mut wire).await;
    loop {
        let request = format!(r#"{{"wait_s":50,"budget":1000000,"only_mail":true,"ack":"{receipt}"}}"#);
        receipt = osmos::body::<Brief>(wire.ask(|out| seat.post("brief", &request, out)).await).receipt;
    }
}

async fn read_stream(mut wire: Wire) {
    let mut last = String::from("0");
    loop {
        let wait = |out: &mut _| redis::command(&["XREAD", "BLOCK", "0", "STREAMS", "bench", &last], out);
        let reply = std::str::from_utf8(wire.ask(wait).await).unwrap();
        last = reply.lines().nth_back(ENTRY_LINES - 3).unwrap().into();
    }
}

fn has_all_entries(reply: &[u8]) -> bool {
    let reply = std::str::from_utf8(reply).unwrap();
    let entries = reply.lines().nth(HEAD_LINES - 1).and_then(|line| line[1..].parse::<usize>().ok());
    entries.is_some_and(|entries| reply.matches('\n').count() == HEAD_LINES + ENTRY_LINES * entries)
}
