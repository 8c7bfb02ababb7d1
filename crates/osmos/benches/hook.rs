//! A hook with nothing to say, timed as a whole process, from its start to its exit.
//!
//! Its agent holds a task and a file, seven others are at work, and their edits have filled the log.
#![allow(clippy::unwrap_used)]

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::json;

const AGENTS: usize = 8;
const EDITS: usize = 2_000;
const RUNS: usize = 500;
const FILE: &str = "parser.rs";

fn main() {
    println!("| Process | p50 | p99 | Bytes printed |\n| --- | ---: | ---: | ---: |");
    measure(false);
    measure(true);
    time("`osmos --version`, for scale", || {
        osmos(Path::new(env!("CARGO_TARGET_TMPDIR")), &["--version"], "")
    });
}

fn measure(has_worktrees: bool) {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let root = folder.path();
    let git = |words: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.org"]).args(words.split(' '));
        assert!(git.current_dir(root).output().unwrap().status.success());
    };
    let code = String::from_iter((0..500).map(|line| format!("line {line}\n")));
    fs::write(root.join(FILE), &code).unwrap();
    fs::write(root.join("team.toml"), "preset = 'coding'\nrepo.branch = 'team'").unwrap();
    ["init", "add .", "commit --message Start", "branch team"].into_iter().for_each(git);
    osmos(root, &["setup", "claude"], "");

    let mut trees = vec![root.to_owned(); AGENTS];
    for agent in (0..AGENTS).filter(|_| has_worktrees) {
        git(&format!("worktree add --detach trees/{agent}"));
        trees[agent] = root.join(format!("trees/{agent}"));
    }
    let hook = |agent: usize, moment: &str, file: &str| {
        let tool = json!({"file_path": file, "content": format!("{code}two more\nlines\n")});
        let input = json!({"session_id": agent.to_string(), "cwd": trees[agent], "tool_name": "Write", "tool_input": tool});
        osmos(root, &["hook", "claude", moment], &input.to_string())
    };

    for agent in (0..AGENTS).rev() {
        _ = hook(agent, "start", "");
    }
    // Each hook is this process's child, so the command line acts as the agent that was last at work.
    osmos(root, &["post", "task", "Port the parser to the new token stream"], "");
    osmos(root, &["post", "task.take"], "");
    hook(0, "before-tool", FILE);
    fs::write(trees[0].join(FILE), format!("{code}two more\n")).unwrap();
    hook(0, "after-tool", "");
    for edit in 0..EDITS {
        let agent = 1 + edit % (AGENTS - 1);
        hook(agent, "before-tool", &format!("src/{edit}.rs"));
        if edit % 5 == 0 {
            hook(agent, "stop", "");
        }
    }

    let place = if has_worktrees { "in eight worktrees" } else { "in one checkout" };
    time(&format!("After a tool, {place}"), || hook(0, "after-tool", ""));
    time(&format!("Before an edit of a file that it holds, {place}"), || hook(0, "before-tool", FILE));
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
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}
