//! Redis Streams, which syncs before it replies.

use std::{io::Write, process::Command};

use super::{Server, Target, process::Process, text};

pub(crate) fn start() -> Process {
    Process::in_folder(|address, folder| {
        let mut command = Command::new("redis-server");
        command
            .args(["--bind", "127.0.0.1", "--port", address.rsplit(':').next().unwrap(), "--dir"])
            .arg(folder);
        // With no snapshots and no rewrites of its log, Redis does nothing but append.
        command.args(["--appendonly", "yes", "--appendfsync", "always"]);
        command.args(["--save", "", "--auto-aof-rewrite-percentage", "0"]);
        command
    })
}

/// For requests whose replies have so many lines.
pub(crate) fn server<const LINES: usize>(address: &str) -> Server {
    let is_whole = |reply: &[u8]| {
        assert!(!reply.starts_with(b"-"), "{}", String::from_utf8_lossy(reply));
        reply.iter().filter(|byte| **byte == b'\n').count() == LINES
    };
    Server::new(address, is_whole)
}

/// Each append's reply has two lines, so this pipelines half as many.
pub(crate) fn appends<const LINES: usize>(address: &str) -> Target {
    server::<LINES>(address).target(|_, out| (0..LINES / 2).for_each(|_| append(out)))
}

pub(crate) fn append(out: &mut Vec<u8>) {
    command(&["XADD", "bench", "*", "text", text()], out);
}

pub(crate) fn command(words: &[&str], out: &mut Vec<u8>) {
    _ = write!(out, "*{}\r\n", words.len());
    for word in words.iter() {
        _ = write!(out, "${}\r\n{word}\r\n", word.len());
    }
}
