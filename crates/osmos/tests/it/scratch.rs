//! A folder to run the binary in, with a home and an environment of its own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub(crate) const OSMOS: &str = env!("CARGO_BIN_EXE_osmos");
pub(crate) const OPEN: &str = "[[allow]]\nwho = '*'\npost = '*'\nread = '*'\n";
/// Only a hang takes this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(240);

pub(crate) struct Scratch {
    folder: tempfile::TempDir,
    started: AtomicU32,
}

/// A process that ends with the test, at the latest.
pub(crate) struct Running {
    pub(crate) child: Child,
    outputs: [PathBuf; 2],
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), started: AtomicU32::new(0) }
    }

    pub(crate) fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self::new();
        files.iter().for_each(|(name, content)| scratch.write(name, content));
        scratch
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn program(&self, program: &str) -> Command {
        let path =
            format!("{}:{}", Path::new(OSMOS).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new(program);
        command
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.path(""))
            .stdin(Stdio::null());
        command
    }

    pub(crate) fn osmos(&self, args: &[&str]) -> Command {
        let mut command = self.program(OSMOS);
        command.args(args);
        command
    }

    pub(crate) fn start(&self, command: &mut Command) -> Running {
        let number = self.started.fetch_add(1, Ordering::Relaxed);
        let outputs = ["stdout", "stderr"].map(|name| self.path(&format!(".{name}-{number}")));
        let [stdout, stderr] = outputs.each_ref().map(|path| File::create(path).unwrap());
        Running { child: command.stdout(stdout).stderr(stderr).spawn().unwrap(), outputs }
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.start(&mut self.osmos(args)).wait()
    }

    /// The newest space's whole log.
    pub(crate) fn log(&self) -> Vec<Value> {
        let printed = self.run(&["tail", "--after", "0", "--all", "--json", "--admin"]).ok();
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn events(&self, r#type: &str) -> Vec<Value> {
        self.log().into_iter().filter(|event| event["type"] == r#type).collect()
    }
}

impl Running {
    pub(crate) fn stderr(&self) -> String {
        fs::read_to_string(&self.outputs[1]).unwrap()
    }

    pub(crate) fn stdout(&self) -> String {
        fs::read_to_string(&self.outputs[0]).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Ran {
        until("the process ends", || self.child.try_wait().unwrap().is_some());
        Ran { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Ran {
    /// Its stdout, if it succeeded.
    #[track_caller]
    pub(crate) fn ok(self) -> String {
        self.exits(0).stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn says(self, part: &str) -> Self {
        assert!(self.stderr.contains(part), "{part:?} is not in:\n{}", self.stderr);
        self
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

#[track_caller]
pub(crate) fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process with this id has ended. One that nobody has reaped yet counts.
pub(crate) fn has_ended(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    matches!(state.trim_ascii().first(), None | Some(b'Z'))
}
