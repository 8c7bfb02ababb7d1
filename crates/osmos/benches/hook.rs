//! A hook with nothing to say, timed as a whole process, from its start to its exit.
//!
//! Its agent holds a task and a file, seven others are at work, and their edits have filled the log.
#![allow(clippy::unwrap_used)]

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const AGENTS: usize = 8;
const EDITS: usize = 2_000;
const RUNS: usize = 500;

fn main() {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = folder.path();
    assert!(Command::new("git").args(["init", "--quiet"]).arg(root).status().unwrap().success());
    osmos(root, &["setup", "claude"], "");
    let hook = |agent: usize, moment: &str, file: &str| {
        let tool: Value = json!({"file_path": file, "content": "x".repeat(4_096)});
        let input =
            json!({"session_id": agent.to_string(), "cwd": root, "tool_name": "Write", "tool_input": tool});
        osmos(root, &["hook", "claude", moment], &input.to_string())
    };

    for agent in (0..AGENTS).rev() {
        _ = hook(agent, "start", "");
    }
    // Each hook is this process's child, so the command line acts as the agent that was last at work.
    osmos(root, &["post", "task", "Port the parser to the new token stream"], "");
    osmos(root, &["post", "task.take"], "");
    hook(0, "before-tool", "src/parser.rs");
    hook(0, "after-tool", "");
    for edit in 0..EDITS {
        let agent = 1 + edit % (AGENTS - 1);
        hook(agent, "before-tool", &format!("src/{edit}.rs"));
        if edit % 5 == 0 {
            hook(agent, "stop", "");
        }
    }

    println!("| Process | p50 | p99 | Bytes printed |\n| --- | ---: | ---: | ---: |");
    time("After a tool", || hook(0, "after-tool", ""));
    time("Before an edit of a file that it holds", || hook(0, "before-tool", "src/parser.rs"));
    time("`osmos --version`, for scale", || osmos(root, &["--version"], ""));
}

fn time(name: &str, run: impl Fn() -> String) {
    let timed = |_| {
        let start = Instant::now();
        let printed = run().len();
        (start.elapsed(), printed)
    };
    let (mut times, printed): (Vec<Duration>, Vec<usize>) = (0..RUNS).map(timed).unzip();
    times.sort();
    println!(
        "| {name} | {:.1?} | {:.1?} | {} |",
        times[RUNS / 2],
        times[RUNS * 99 / 100],
        printed.iter().max().unwrap()
    );
}

fn osmos(root: &Path, args: &[&str], input: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_osmos"));
    command
        .args(args)
        .current_dir(root)
        .env_clear()
        .env("HOME", root.join(".git/home"))
        .env("PATH", std::env::var("PATH").unwrap());
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}
