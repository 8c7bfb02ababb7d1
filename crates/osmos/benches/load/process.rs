//! A server that a benchmark has started. Its data is under `target/`, on a real disk.

use std::{
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

const ADMIN_TOKEN: &str = "the-admin-of-a-benchmark";

pub(crate) struct Process {
    child: Child,
    pub(crate) address: String,
    command: Command,
    _folder: tempfile::TempDir,
}

impl Process {
    /// `command` is given a free address and an empty folder. This returns once something listens there.
    pub(crate) fn in_folder(command: impl FnOnce(&str, &Path) -> Command) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = command(&address, folder.path());
        Self { child: spawn(&mut command, &address), address, command, _folder: folder }
    }

    /// `osmos serve`, on SQLite unless it is given a database's URL.
    pub(crate) fn osmos(store: Option<&str>) -> Self {
        Self::in_folder(|address, folder| {
            let mut command = Command::new(env!("CARGO_BIN_EXE_osmos"));
            command.args(["serve", "--listen", address]).env_clear().env("OSMOS_ADMIN_TOKEN", ADMIN_TOKEN);
            match store {
                Some(url) => command.args(["--store", url]),
                None => command.arg("--data").arg(folder),
            };
            command.stderr(Stdio::null());
            command
        })
    }

    pub(crate) fn admin(&self, space: &str) -> osmos_client::Client {
        osmos_client::Client::new(&format!("http://{}", self.address), space, ADMIN_TOKEN).unwrap()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub(crate) fn end(&mut self, signal: Signal) {
        self.signal(signal);
        self.child.wait().unwrap();
    }

    pub(crate) fn start_again(&mut self) {
        self.child = spawn(&mut self.command, &self.address);
    }

    /// `VmRSS` is what it has in memory, and `VmHWM` the most that it has had.
    pub(crate) fn kib(&self, field: &str) -> usize {
        let status =
            std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).expect("this needs Linux");
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }
}

fn spawn(command: &mut Command, address: &str) -> Child {
    let spawned = command.stdout(Stdio::null()).spawn();
    let mut child = spawned.unwrap_or_else(|_| panic!("this benchmark needs {:?}", command.get_program()));
    while TcpStream::connect(address).is_err() {
        assert!(child.try_wait().unwrap().is_none(), "{command:?} ended");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
