//! Osmos on SQLite beside what people would otherwise build on, and beside itself at a larger size.
//! Every server syncs before it replies. Name some of the parts to run only those.

#![allow(clippy::unwrap_used)]

#[path = "../load/mod.rs"]
mod load;
mod mail;
mod posts;
mod scale;
mod tasks;
mod waiters;
mod wake;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::load::figures::table;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let files = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let named = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let wants = |part: &str| named.is_empty() || named.iter().any(|name| name == part);

    table(["Osmos", "Peer"]);
    if wants("posts") {
        posts::one_by_one().await;
    }
    if wants("mail") {
        mail::run().await;
    }
    if wants("batches") {
        posts::in_batches().await;
    }
    if wants("wake") {
        wake::run().await;
    }
    if wants("tasks") {
        tasks::run().await;
    }
    if wants("scale") {
        scale::run(false).await;
    }
    if wants("scale-postgres") {
        scale::run(true).await;
    }
    if wants("waiters") {
        waiters::run().await;
    }
}
