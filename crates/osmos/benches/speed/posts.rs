//! Synced posts of 512 bytes.

use crate::load::{CLIENTS, figures::row, measure, osmos, postgres, process::Process, redis};

const BATCH: usize = 100;

pub(crate) async fn one_by_one() {
    let node = Process::osmos(None);
    let streams = redis::start();
    let database = postgres::start();
    let seats = osmos::team(&node.admin("bench"), CLIENTS, "").await;
    let [posts, keyed] =
        [osmos::message, osmos::keyed_message].map(|draft| osmos::posts(&node.address, seats.clone(), draft));
    let appends = redis::appends::<2>(&streams.address);

    let [ours, theirs, inserts] = measure([&posts, &appends, &postgres::inserts(&database)], CLIENTS).await;
    row("Posts, beside Redis", [ours.rate(), theirs.rate()], "0.8×, then 1×");
    row("Posts, beside PostgreSQL", [ours.rate(), inserts.rate()], "2.5×");
    drop(database);
    row(
        "Posts with a `key`, beside Redis",
        measure([&keyed, &appends], CLIENTS).await.map(|it| it.rate()),
        "",
    );
    row("Posts from one client, beside Redis", measure([&posts, &appends], 1).await.map(|it| it.rate()), "");
}

pub(crate) async fn in_batches() {
    let node = Process::osmos(None);
    let streams = redis::start();
    let seats = osmos::team(&node.admin("bench"), CLIENTS, "").await;
    let posts = osmos::posts(&node.address, seats, || osmos::array((0..BATCH).map(|_| osmos::message())));
    let measured = measure([&posts, &redis::appends::<{ 2 * BATCH }>(&streams.address)], CLIENTS).await;
    row("Batches of 100, beside Redis pipelined", measured.map(|it| it.rate_of(BATCH)), "0.7×");
}
