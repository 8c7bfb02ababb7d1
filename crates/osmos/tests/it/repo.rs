//! A scratch git repository. Its daemon ends by itself when the folder is deleted.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};

use crate::{pipe::Pipe, scratch::*};

pub(crate) const MAIN: &str = "repo";

pub(crate) struct Repo {
    pub(crate) scratch: Scratch,
}

impl Repo {
    pub(crate) fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self {
            scratch: Scratch::with(&[(".gitconfig", "[user]\nname = A user\nemail = user@example.org\n")]),
        };
        repo.git("", &["init", "--quiet", "--initial-branch", "main", MAIN]);
        [("README", "hello\n")].iter().chain(files).for_each(|(name, text)| repo.write(MAIN, name, text));
        repo.commit(MAIN);
        repo
    }

    /// Set up for Claude Code, with these lines in its team file.
    pub(crate) fn with_team(lines: &str, files: &[(&str, &str)]) -> Self {
        let repo = Self::new(&[&[("team.toml", &*format!("preset = 'coding'\n{lines}"))], files].concat());
        repo.run(&["setup", "claude"]).ok();
        repo
    }

    pub(crate) fn set_up() -> Self {
        Self::with_team("", &[])
    }

    pub(crate) fn path(&self, tree: &str, name: &str) -> PathBuf {
        self.scratch.path(tree).join(name)
    }

    pub(crate) fn write(&self, tree: &str, name: &str, text: &str) {
        fs::create_dir_all(self.path(tree, name).parent().unwrap()).unwrap();
        fs::write(self.path(tree, name), text).unwrap();
    }

    pub(crate) fn program(&self, tree: &str, program: &str, args: &[&str]) -> Command {
        let mut command = self.scratch.program(program);
        command.args(args).current_dir(self.scratch.path(tree));
        command
    }

    pub(crate) fn try_git(&self, tree: &str, args: &[&str]) -> Ran {
        self.scratch.start(&mut self.program(tree, "git", args)).wait()
    }

    #[track_caller]
    pub(crate) fn git(&self, tree: &str, args: &[&str]) -> String {
        self.try_git(tree, args).ok()
    }

    pub(crate) fn commit(&self, tree: &str) {
        self.git(tree, &["add", "--all"]);
        self.git(tree, &["commit", "--quiet", "--message", "Work"]);
    }

    /// A linked worktree, on a branch of the same name.
    pub(crate) fn worktree<'a>(&self, name: &'a str) -> &'a str {
        self.git(MAIN, &["worktree", "add", "--quiet", "-b", name, &format!("../{name}")]);
        name
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.scratch.start(&mut self.program(MAIN, OSMOS, args)).wait()
    }

    #[track_caller]
    pub(crate) fn admin(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--admin", "--json"]].concat()).exits(0).json()
    }

    /// Posts as the admin, and returns the seq.
    #[track_caller]
    pub(crate) fn post(&self, args: &[&str]) -> u64 {
        self.admin(&[&["post"], args].concat())["seq"].as_u64().unwrap()
    }

    pub(crate) fn events(&self, r#type: &str) -> Vec<Value> {
        let log = self.run(&["tail", "--after", "0", "--all", "--json", "--admin"]).ok();
        log.lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .filter(|event| event["type"] == r#type)
            .collect()
    }

    pub(crate) fn presence(&self, agent: &str) -> Value {
        let status = self.admin(&["status"]);
        status["agents"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == agent)
            .map_or(Value::Null, |it| it["presence"].clone())
    }

    pub(crate) fn daemon(&self) -> rustix::process::Pid {
        let record: Value = serde_json::from_str(&self.scratch.read("repo/.git/osmos/daemon.json")).unwrap();
        rustix::process::Pid::from_raw(record["process"]["id"].as_i64().unwrap() as i32).unwrap()
    }

    pub(crate) fn kill_daemon(&self) {
        let daemon = self.daemon();
        rustix::process::kill_process(daemon, rustix::process::Signal::KILL).unwrap();
        until("the daemon has ended", || has_ended(&daemon.as_raw_nonzero().to_string()));
    }

    /// An agent that is only an MCP client.
    pub(crate) fn mcp(&self, tree: &str, args: &[&str]) -> Pipe {
        Pipe::to(&mut self.program(tree, OSMOS, &[&["mcp"], args].concat()))
    }

    /// A new task, and an agent that has taken it and committed a file. Its worktree, the task and the file all get `name`.
    pub(crate) fn work_on(&self, name: &str) -> (String, Pipe) {
        let task = self.post(&["task", name]);
        let mut agent = self.mcp(self.worktree(name), &["--name", name]);
        agent.call("take_task", json!({"task": task}));
        self.write(name, name, &format!("by {name}\n"));
        self.commit(name);
        (task.to_string(), agent)
    }

    /// The files at the root of a branch.
    pub(crate) fn files_on(&self, branch: &str) -> String {
        self.git(MAIN, &["ls-tree", "--name-only", branch]).replace('\n', " ")
    }

    /// The first resource of each hold.
    pub(crate) fn holds(&self) -> Vec<Value> {
        let status = self.admin(&["status"]);
        status["intents"]
            .as_array()
            .unwrap()
            .iter()
            .map(|intent| intent["event"]["about"][0].clone())
            .collect()
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "{part:?} is not in:\n{}", text.to_string());
}
