//! A scripted stand-in for a coding agent's client: a shell, whose children are its hooks and its MCP server.

use std::{
    fs::{self, File},
    io::Write,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicU32, Ordering},
};

use serde_json::{Value, json};

use crate::{pipe::Pipe, repo::Repo, scratch::*};

pub(crate) struct Host {
    shell: Running,
    client: &'static str,
    pub(crate) session: String,
    pub(crate) folder: PathBuf,
    files: PathBuf,
}

/// A command that the host has started. It has ended once the file of its exit code is written.
pub(crate) struct Job(PathBuf);

impl Host {
    pub(crate) fn new(repo: &Repo, tree: &str, client: &'static str, session: &str) -> Self {
        let shell = repo.scratch.start(repo.program(tree, "sh", &["-s"]).stdin(Stdio::piped()));
        Self {
            shell,
            client,
            session: session.into(),
            folder: repo.scratch.path(tree),
            files: repo.scratch.path(""),
        }
    }

    /// One whose session has started, and is in its first turn.
    pub(crate) fn at_work(repo: &Repo, tree: &str, client: &'static str, session: &str) -> Self {
        let mut host = Self::new(repo, tree, client, session);
        host.hook("start", json!({"source": "startup"}));
        host.hook("prompt", json!({}));
        host
    }

    pub(crate) fn start(&mut self, command: &str, input: &str) -> Job {
        let base = self.fresh_path();
        fs::write(&base, input).unwrap();
        // As real clients do, it goes through a shell of the command's own.
        let path = base.display();
        let line = format!("sh -c '{command} <{path} >{path}.out 2>{path}.err; echo $? >{path}.code' &");
        writeln!(self.shell.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        Job(base)
    }

    pub(crate) fn start_hook(&mut self, moment: &str, mut input: Value) -> Job {
        match self.client {
            "cursor" => {
                (input["conversation_id"], input["workspace_roots"]) =
                    (json!(self.session), json!([self.folder]));
            }
            _ => (input["session_id"], input["cwd"]) = (json!(self.session), json!(self.folder)),
        }
        self.start(&format!("osmos hook {} {moment}", self.client), &input.to_string())
    }

    /// What the hook prints, or null.
    #[track_caller]
    pub(crate) fn hook(&mut self, moment: &str, input: Value) -> Value {
        serde_json::from_str(&self.start_hook(moment, input).wait().ok()).unwrap_or_default()
    }

    pub(crate) fn after_tool(&mut self) -> Value {
        self.hook("after-tool", json!({"tool_name": "Read"}))
    }

    /// Asks leave to edit a file, in the client's own terms.
    pub(crate) fn edit(&mut self, file: &str) -> Value {
        let (tool, input) = match self.client {
            "codex" => (
                "apply_patch",
                json!({"command": format!("*** Begin Patch\n*** Update File: {file}\n*** End Patch\n")}),
            ),
            "gemini" => ("replace", json!({"file_path": file})),
            _ => ("Write", json!({"file_path": self.folder.join(file)})),
        };
        self.hook("before-tool", json!({"tool_name": tool, "tool_input": input}))
    }

    /// Replaces a passage, if the guard lets it. Returns what the guard says.
    pub(crate) fn replace(&mut self, file: &str, old: &str, new: &str) -> Value {
        let path = self.folder.join(file);
        let input = json!({"file_path": path, "old_string": old, "new_string": new});
        let said = self.hook("before-tool", json!({"tool_name": "Edit", "tool_input": input}));
        if said.is_null() {
            fs::write(&path, fs::read_to_string(&path).unwrap().replacen(old, new, 1)).unwrap();
        }
        said
    }

    pub(crate) fn mcp(&mut self) -> Pipe {
        let [input, output] = [(); 2].map(|()| self.fresh_path());
        let (from, to) = (input.display(), output.display());
        let flag = if self.client == "unknown" { String::new() } else { format!("--client {}", self.client) };
        let line = format!("mkfifo {from} {to}; osmos mcp {flag} <{from} >{to} &");
        writeln!(self.shell.child.stdin.as_mut().unwrap(), "{line}").unwrap();
        until("the pipes are made", || output.exists());
        Pipe::over(File::options().write(true).open(input).unwrap(), File::open(output).unwrap())
    }

    fn fresh_path(&self) -> PathBuf {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        self.files.join(format!(".job-{}", COUNT.fetch_add(1, Ordering::Relaxed)))
    }
}

impl Job {
    #[track_caller]
    pub(crate) fn wait(self) -> Ran {
        let read = |ending| fs::read_to_string(self.0.with_added_extension(ending)).unwrap_or_default();
        until("the command ends", || read("code").ends_with('\n'));
        Ran { code: read("code").trim().parse().ok(), stdout: read("out"), stderr: read("err") }
    }
}
