//! Erasure, backups and exports, on real files.

use std::path::Path;

use serde_json::Value;

use crate::server::Server;

const SECRET: &str = "hunter2xyzzyplugh";

fn files_with(path: &Path, text: &str) -> Vec<String> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| files_with(&entry.unwrap().path(), text)).collect();
    }
    let has_it = std::fs::read(path).unwrap().windows(text.len()).any(|window| window == text.as_bytes());
    Vec::from_iter(has_it.then(|| path.file_name().unwrap().to_string_lossy().into_owned()))
}

#[test]
fn after_an_erasure_the_secret_is_in_no_file_of_the_data_folder_and_the_chain_verifies() {
    let mut server = Server::of(&["ana", "bo"]);
    let leak =
        server.run("ana", &["post", "claim", &format!("the key is {SECRET}"), "--about", "host/a"]).ok();
    server.run("bo", &["post", "doc.edit", "doc=notes", &format!("text=key: {SECRET}\n")]).ok();
    server.scratch.write("blob", &format!("\0{SECRET}"));
    let blob = server.run("ana", &["submit", "blob"]).ok();
    // Enough for a snapshot to be saved when the server stops.
    (0..4).for_each(|round| {
        _ = server.run("oncall", &["post", "message", &format!("{round} pad ").repeat(15_000)]).ok();
    });
    server.run("bo", &["search", SECRET]).ok();
    let process = server.process.take().unwrap();
    process.signal(rustix::process::Signal::TERM);
    process.wait();
    server.start("");
    server.run("bo", &["post", "message", &format!("is it {SECRET}?")]).ok();
    std::fs::create_dir_all(server.scratch.path(".osmos/runs/team/ana")).unwrap();
    server.scratch.write(".osmos/runs/team/ana/copy", SECRET);
    server.scratch.write(&format!(".osmos/runs/team/ana/{SECRET}.txt"), "");
    server.scratch.write("mine", SECRET);
    std::fs::hard_link(server.scratch.path("mine"), server.scratch.path(".osmos/runs/team/ana/link"))
        .unwrap();
    let data = server.scratch.path(".osmos");
    let before = files_with(&data, SECRET);
    assert!(
        ["log.db", "log.db-wal", "1.snapshot", "copy"].iter().all(|file| before.iter().any(|it| it == file)),
        "{before:?}"
    );

    server.scratch.write("secret", &format!("\u{feff}{SECRET}\r\n"));
    server.run("ana", &["erase", &leak, "--secret-file", "secret"]).exits(1).says("only a human");
    let preview = server.run("admin", &["erase", &leak, "--secret-file", "secret", "--dry-run"]).ok();
    assert!(preview.contains("This changes 4 events") && preview.contains(&format!("#{blob}")), "{preview}");
    assert!(preview.contains("3 files in the work folders"), "{preview}");
    assert_eq!(files_with(&data, SECRET), before);
    let erased = server.run("admin", &["erase", &leak, "--secret-file", "secret"]);
    assert!(erased.says("This changes 4 events").ok().contains("from 4 events"));
    assert!(!data.join(format!("runs/team/ana/{SECRET}.txt")).exists());
    assert_eq!(server.scratch.read("mine"), SECRET);
    assert_eq!(files_with(&data, SECRET), [""; 0]);
    server.start("");
    assert!(server.run("ana", &["show", &leak]).ok().contains("the key is"));
    server.scratch.run(&["verify"]).ok();

    // What an erasure left is sealed like any other body.
    let export = server.scratch.run(&["export"]).ok();
    server.scratch.write("forged.jsonl", &export.replace("the key is", "the key was"));
    server
        .scratch
        .run(&["import", "forged.jsonl", "--data", "other"])
        .exits(1)
        .says("not what an erasure left");
}

#[test]
fn a_restore_or_an_import_skips_ahead_and_voids_tokens_receipts_leases_and_approvals() {
    let server = Server::of(&["ana"]);
    let (scratch, admin) = (&server.scratch, |args: &[&str]| server.run("admin", args).ok());
    scratch.write("team.toml", &format!("{}\n[[approve]]\nactions = 'drop'", scratch.read("team.toml")));
    admin(&["apply"]);
    let (task, dropping) =
        (admin(&["post", "task", "work"]), ["post", "intent", "drop it", "--about", "host/a"]);
    server.run("ana", &["post", "task.take"]).ok();
    scratch.write("blob", "\0bytes");
    server.run("ana", &["submit", "blob"]).ok();
    server.run("ana", &dropping).exits(6);
    admin(&["answer", &scratch.events("escalation")[0]["seq"].to_string(), "--yes"]);
    let receipt = server.run("ana", &["brief", "--json"]).json()["receipt"].take();
    scratch.run(&["backup", "copy"]).ok();
    scratch.run(&["backup", "copy"]).exits(1).says("already has");
    scratch.run(&["export", "team.jsonl"]).ok();
    let lost: u64 = admin(&["post", "message", "too late"]).parse().unwrap();
    scratch.write("crlf.jsonl", &format!("\u{feff}{}\r\n", scratch.read("team.jsonl").replace('\n', "\r\n")));

    for (way, from) in [("restore", "copy"), ("import", "crlf.jsonl")] {
        let run = |token: &str, args: &[&str]| {
            scratch.start(scratch.osmos(args).env("OSMOS_DATA", way).env("OSMOS_TOKEN", token)).wait()
        };
        let seq = run("", &[way, from, "--json"]).exits(0).json()["spaces"][0]["seq"].take();
        assert!(seq.as_u64().unwrap() > lost + 900_000);
        run("", &[way, from]).exits(1).says("already has a space called team");
        run(&server.tokens["ana"], &["status"]).exits(1).says("unauthenticated");
        let token = scratch.run(&["token", "ana", "--admin", "--data", way]).ok();
        run(&token, &["post", "message", "hi", "--ack", receipt.as_str().unwrap()])
            .exits(1)
            .says("not a receipt");
        run(&token, &["post", "task.done", &format!("task={task}")]).exits(6).says("not_holder");
        run(&token, &dropping).exits(6).says("awaiting_human");
        assert_eq!(run(&token, &["artifacts", "blob"]).ok(), "\0bytes");
        assert!(run(&token, &["brief", "--fresh"]).ok().contains("work"));
        run("", &["verify"]).ok();
    }
}

#[test]
fn a_restored_archive_holds_no_lease_when_it_is_opened_again() {
    let server = Server::of(&["ana"]);
    server.run("admin", &["post", "task", "work"]).ok();
    server.run("ana", &["post", "task.take"]).ok();
    server.run("admin", &["archive"]).ok();
    let run = |args: &[&str]| server.scratch.run(&[args, &["--data", "restored"]].concat());
    server.scratch.run(&["backup", "copy"]).ok();
    run(&["restore", "copy"]).ok();
    run(&["archive", "--undo", "--admin"]).ok();
    assert_eq!(run(&["tasks", "--admin", "--json"]).json()["tasks"][0]["stage"], "ready");
}

#[test]
fn an_export_that_is_cut_or_changed_imports_nothing() {
    let server = Server::of(&["ana"]);
    server.run("ana", &["post", "message", "pay 10"]).ok();
    let export = server.scratch.run(&["export"]).ok();
    let lines: Vec<_> = export.lines().collect();
    lines.iter().for_each(|line| assert!(serde_json::from_str::<Value>(line).unwrap().is_object()));
    let without = |line: usize| [&lines[..line], &lines[line + 1..]].concat().join("\n");
    for (damaged, cause) in [
        (without(lines.len() - 1), "cut off"),
        (without(lines.len() - 2), "missing"),
        (without(2), "hash doesn't match"),
        (export.replace("pay 10", "pay 99"), "hash doesn't match"),
        (export.replace(r#""osmos_export":"#, r#""osmos_export":9"#), "upgrade"),
    ] {
        server.scratch.write("damaged.jsonl", &damaged);
        server.scratch.run(&["import", "damaged.jsonl", "--data", "other"]).exits(1).says(cause);
        assert_eq!(server.scratch.run(&["verify", "--data", "other"]).ok(), "The log has no spaces.");
    }
}
