//! `osmos serve` on a free port, with a space and a token for each agent.

use std::{collections::BTreeMap, process::Command};

use osmos_client::Client;

use crate::scratch::*;

pub(crate) struct Server {
    pub(crate) process: Option<Running>,
    pub(crate) url: String,
    pub(crate) tokens: BTreeMap<String, String>,
    pub(crate) scratch: Scratch,
}

impl Server {
    /// These agents and the human `oncall`, who may all post and read everything, in the space `team`. They may flood it.
    pub(crate) fn of(agents: &[&str]) -> Self {
        let declared: String = agents.iter().map(|name| format!("[agents.{name}]\n")).collect();
        let scratch = Scratch::with(&[(
            "team.toml",
            &format!("name = 'team'\nimmune.mode = 'observe'\n{OPEN}{declared}[agents.oncall]\nhuman = true"),
        )]);
        let mut server =
            Self { process: None, url: "http://127.0.0.1:0".into(), tokens: BTreeMap::new(), scratch };
        server.start("");
        server.scratch.run(&["apply", "--admin"]).ok();
        for agent in agents.iter().chain(&["oncall"]) {
            server.tokens.insert((*agent).into(), server.scratch.run(&["token", agent, "--admin"]).ok());
        }
        server.tokens.insert("admin".into(), server.scratch.read(".osmos/admin.token").trim().into());
        server
    }

    /// Kills any running server with SIGKILL, and starts one at its address after the shell's `setup`.
    pub(crate) fn start(&mut self, setup: &str) {
        self.process = None;
        let script = format!("{setup}\nexec osmos serve --listen {}", self.url.trim_start_matches("http://"));
        let mut process = self.scratch.start(self.scratch.program("sh").args(["-c", &script]));
        until("the server listens", || {
            assert!(process.child.try_wait().unwrap().is_none(), "{}", process.stderr());
            process.stderr().contains("is listening")
        });
        (self.url, self.process) = (self.scratch.read(".osmos/url"), Some(process));
    }

    pub(crate) fn client(&self, agent: &str) -> Client {
        Client::new(&self.url, "team", &self.tokens[agent]).unwrap()
    }

    pub(crate) fn osmos(&self, agent: &str, args: &[&str]) -> Command {
        let mut command = self.scratch.osmos(args);
        command.envs(self.client(agent).environment());
        command
    }

    pub(crate) fn spawn(&self, agent: &str, args: &[&str]) -> Running {
        self.scratch.start(&mut self.osmos(agent, args))
    }

    pub(crate) fn run(&self, agent: &str, args: &[&str]) -> Ran {
        self.spawn(agent, args).wait()
    }
}
