//! Posts while agents wait for other things. They may all read those posts, so each is counted for each of them.

use osmos_model::api::Brief;
use tokio::task::JoinSet;

use crate::load::{
    CLIENTS, Server, Wire, alternate,
    figures::{Round, row, table},
    osmos::{self, Seat},
    process::Process,
};

const WAITERS: [usize; 2] = [1_000, 10];

pub(crate) async fn run() {
    table(["With 1,000 waiting", "With 10"]);
    for (name, clients) in [("A post from one client", 1), ("A post from one of 64 clients", CLIENTS)] {
        let measured = alternate(async |which| round(WAITERS[which], clients).await).await;
        row(name, measured.map(|it| it.p50()), "within 1.3×");
    }
    let measured = alternate(async |which| among_streams(WAITERS[which]).await).await;
    row("The same, among open streams", measured.map(|it| it.p50()), "within 1.3×");
}

/// The posts are in a room of their own. A stream that may read a post has to be sent it, at a cost that no index saves.
async fn among_streams(streams: usize) -> Round {
    let node = Process::osmos(None);
    let members = Vec::from_iter((streams..streams + CLIENTS).map(|number| format!("a{number}")));
    let mut seats =
        osmos::team(&node.admin("bench"), streams + CLIENTS, &format!("[rooms.busy]\nmembers = {members:?}"))
            .await;
    let posters = seats.split_off(streams);
    let mut open = Vec::new();
    for seat in seats {
        let mut wire = Server::new(&node.address, |reply| reply.starts_with(b"HTTP/1.1 200")).connect().await;
        wire.ask(|out| seat.follow(out)).await;
        open.push(wire);
    }
    let in_room = || osmos::message().replacen('{', r#"{"room":"busy","#, 1);
    osmos::posts(&node.address, posters, in_room).round(CLIENTS).await
}

/// Half of them subscribe to a host of their own, and half wait quietly for mail or a task.
async fn round(waiters: usize, clients: usize) -> Round {
    let node = Process::osmos(None);
    let subscribe = |number| format!("[[subscribe]]\nwho = ['a{number}']\nabout = ['host/h{number}']\n");
    let rules = String::from_iter((0..waiters).step_by(2).map(subscribe));
    let mut seats = osmos::team(&node.admin("bench"), waiters + clients, &rules).await;
    let posters = seats.split_off(waiters);
    let mut waiting = JoinSet::new();
    for (number, seat) in seats.into_iter().enumerate() {
        let mut wire = osmos::server(&node.address).connect().await;
        let receipt = seat.first_receipt(&mut wire).await;
        // The first waits end evenly over 50 s, as those of agents that have been there for long would.
        waiting.spawn(wait(
            seat,
            wire,
            receipt,
            number % 2 == 1,
            50.0 * (number + 1) as f64 / waiters as f64,
        ));
    }
    let round = osmos::posts(&node.address, posters, osmos::message).round(clients).await;
    assert!(waiting.try_join_next().is_none(), "a wait has failed");
    waiting.shutdown().await;
    round
}

async fn wait(seat: Seat, mut wire: Wire, mut receipt: String, quiet: bool, mut wait_s: f64) {
    loop {
        let request = format!(r#"{{"wait_s":{wait_s},"quiet":{quiet},"ack":"{receipt}"}}"#);
        let brief: Brief = osmos::body(wire.ask(|out| seat.post("brief", &request, out)).await);
        assert!(!brief.wakes, "{}", brief.text);
        receipt = brief.receipt;
        wait_s = 50.0;
    }
}
