//! Requests to Osmos, as bytes.

use std::{
    io::Write,
    sync::atomic::{AtomicUsize, Ordering},
};

use osmos_client::{Client, Holder};
use osmos_model::api::Brief;
use serde::de::DeserializeOwned;

use super::{CLIENTS, Server, Target, Wire, number, text};

/// An agent's place in a space.
#[derive(Clone)]
pub(crate) struct Seat {
    space: String,
    pub(crate) token: String,
}

/// Makes a space of the agents `a0`, `a1` and so on. `rules` ends its team file.
pub(crate) async fn team(admin: &Client, agents: usize, rules: &str) -> Vec<Seat> {
    team_under(admin, agents, "preset = 'open'", rules).await
}

/// As [`team`], with `start` at the top of its file.
pub(crate) async fn team_under(admin: &Client, agents: usize, start: &str, rules: &str) -> Vec<Seat> {
    let declared = String::from_iter((0..agents).map(|number| format!("[agents.a{number}]\n")));
    let mut seats = Vec::new();
    admin.set_team(format!("{start}\n{declared}{rules}")).await.unwrap();
    for number in 0..agents {
        let token = admin.issue(Holder::Agent(&format!("a{number}")), false).await.unwrap().token;
        seats.push(Seat { space: admin.space().to_owned(), token });
    }
    seats
}

pub(crate) fn server(address: &str) -> Server {
    let is_whole = |reply: &[u8]| {
        let Some((head, body)) = split(reply) else { return false };
        assert!(head.starts_with("HTTP/1.1 20"), "{}", String::from_utf8_lossy(reply));
        head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse() == Ok(body.len())
    };
    Server::new(address, is_whole)
}

/// With more seats than clients, the posts go round them all.
pub(crate) fn posts(address: &str, seats: Vec<Seat>, drafts: fn() -> String) -> Target {
    let turn = AtomicUsize::new(0);
    server(address).target(move |client, out| {
        let seat =
            if seats.len() > CLIENTS { turn.fetch_add(1, Ordering::Relaxed) % seats.len() } else { client };
        seats[seat].post("events", &drafts(), out);
    })
}

pub(crate) fn message() -> String {
    [r#"{"type":"message","body":{"text":""#, text(), r#""}}"#].concat()
}

pub(crate) fn keyed_message() -> String {
    format!(r#"{{"type":"message","key":"{}","body":{{"text":"{}"}}}}"#, number(), text())
}

/// For the agent after the last client.
pub(crate) fn keyed_mail() -> String {
    format!(r#"{{"type":"message","key":"{}","to":["a{CLIENTS}"],"body":{{"text":"{}"}}}}"#, number(), text())
}

pub(crate) fn array(drafts: impl Iterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(drafts).join(","))
}

pub(crate) fn body<T: DeserializeOwned>(reply: &[u8]) -> T {
    serde_json::from_slice(split(reply).unwrap().1).unwrap()
}

fn split(reply: &[u8]) -> Option<(&str, &[u8])> {
    let end = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n")?;
    Some((std::str::from_utf8(&reply[..end]).unwrap(), &reply[end + 4..]))
}

impl Seat {
    pub(crate) fn post(&self, route: &str, body: &str, out: &mut Vec<u8>) {
        let Self { space, token } = self;
        _ = write!(
            out,
            "POST /v1/spaces/{space}/{route} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n"
        );
        _ = write!(out, "content-length: {}\r\n\r\n{body}", body.len());
    }

    pub(crate) fn get(&self, route: &str, out: &mut Vec<u8>) {
        let Self { space, token } = self;
        _ = write!(
            out,
            "GET /v1/spaces/{space}/{route} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n\r\n"
        );
    }

    pub(crate) fn follow(&self, out: &mut Vec<u8>) {
        let Self { space, token } = self;
        _ = write!(
            out,
            "GET /v1/spaces/{space}/events HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {token}\r\n"
        );
        _ = write!(out, "accept: text/event-stream\r\n\r\n");
    }

    pub(crate) async fn first_receipt(&self, wire: &mut Wire) -> String {
        body::<Brief>(wire.ask(|out| self.post("brief", "{}", out)).await).receipt
    }
}
