//! An agent that is a program: the brief on its stdin, and drafts on its stdout.

use std::{
    ffi::OsString,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use osmos_client::Result;
use osmos_model::{Code, limits, team::Team, text};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Command,
    sync::Notify,
    time::{sleep, timeout},
};

use crate::{
    Progress, decode,
    turn::{ATTEMPTS, Ending, Turn},
};

/// A variable whose name has one of these words is passed only to agents that list it in `secrets`.
const SECRET_WORDS: [&str; 8] =
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "CREDENTIAL", "CREDENTIALS"];
/// Lines of a command's own talk that one run of it may show.
const SAID_LINES: usize = 1_000;

/// Ends a command and all that it started, however its turn ends.
struct Group(Option<Pid>);

impl Turn<'_> {
    pub(crate) async fn run_command(mut self) -> Result<Ending> {
        let mut input = self.brief.text.clone();
        for _ in 0..ATTEMPTS {
            let output = match self.spawn(&input).await {
                Ok(output) => self.redact(output),
                Err(ending) => return Ok(ending),
            };
            let (drafts, talk) = decode::command_output(&output);
            talk.into_iter().take(SAID_LINES).for_each(|line| self.say(line));
            let refusal = match drafts {
                Ok(drafts) => self.commit(drafts).await?,
                Err(refusal) => {
                    self.seat.note(format!("printed what is not a draft: {}", refusal.detail));
                    Some(refusal)
                }
            };
            let Some(refusal) = refusal else { return Ok(Ending::Over) };
            // It lost a race for the one task that it was woken for.
            if matches!(refusal.code, Code::Taken | Code::NothingReady) && !self.seat.is_woken().await? {
                return Ok(Ending::Over);
            }
            input += &refusal.to_text();
        }
        self.give_up(Vec::new()).await
    }

    async fn spawn(&self, input: &str) -> std::result::Result<String, Ending> {
        let mut child = self.command().spawn().map_err(|error| {
            let program = self.seat.agent.command.iter().flatten().next().map_or("", String::as_str);
            Ending::Unfit(format!("can't start {}: {error}; check its `command`", text::quoted(program)))
        })?;
        let group = Group(child.id().and_then(|id| Pid::from_raw(id as i32)));
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(stderr)) = (stdin, stdout, stderr) else {
            unreachable!("all three are piped")
        };

        let mut output = Vec::new();
        // A command may exit without reading its brief.
        let feed = async move { _ = stdin.write_all(input.as_bytes()).await };
        let collect =
            async { _ = stdout.take(limits::REQUEST_BYTES as u64 + 1).read_to_end(&mut output).await };
        let (limit_s, ended) = (self.seat.agent.timeout_s.unwrap_or(limits::DURATION_S), Notify::new());
        let exit = async {
            let status = timeout(Duration::from_secs(limit_s), child.wait()).await;
            drop(group);
            ended.notify_one();
            status
        };
        let pipes = async {
            tokio::select! {
                _ = async { tokio::join!(feed, collect, self.relay(stderr)) } => {}
                // Something that has left the group may still hold them open.
                () = async { ended.notified().await; sleep(Duration::from_secs(2)).await } => {}
            }
        };
        let status = tokio::join!(exit, pipes).0;
        let status =
            status.map_err(|_| Ending::Crashed(format!("was cut off by its `timeout_s` of {limit_s}")))?;
        match status {
            _ if output.len() > limits::REQUEST_BYTES => {
                Err(Ending::Crashed("printed more than a request can hold".into()))
            }
            Ok(status) if status.success() => {
                text::decode(&output).ok_or(Ending::Crashed("printed what is not UTF-8".into()))
            }
            status => Err(Ending::Crashed(format!(
                "ended with {}",
                status.as_ref().map_or_else(ToString::to_string, ExitStatus::to_string)
            ))),
        }
    }

    fn command(&self) -> Command {
        let (seat, plan) = (self.seat, &self.seat.stage.plan);
        let mut words = seat.agent.command.iter().flatten();
        let program = words.next().map_or("", String::as_str);
        let mut command =
            Command::new(if program.contains('/') { plan.folder.join(program) } else { program.into() });
        command.args(words).current_dir(&plan.folder).process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let is_passed = |name: &str| {
            !name.starts_with("OSMOS_")
                && (seat.agent.secrets.iter().any(|own| own == name) || !is_secret(name, &plan.team))
        };
        command.env_clear().envs(std::env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())));
        command.envs(seat.client.environment()).env("PATH", path_with_osmos());
        command
            .env("OSMOS_AGENT", &*seat.name)
            .env("OSMOS_RECEIPT", &self.brief.receipt)
            .env("OSMOS_WORK", &plan.work);
        command
    }

    async fn relay(&self, stderr: impl AsyncRead + Unpin) {
        let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
        for count in 0.. {
            line.clear();
            match (&mut stderr).take(64 << 10).read_until(b'\n', &mut line).await {
                Ok(1..) if count < SAID_LINES => {
                    self.say(&self.redact(String::from_utf8_lossy(&line).into_owned()));
                }
                Ok(1..) => {}
                _ => return,
            }
        }
    }

    fn say(&self, line: &str) {
        if !line.trim().is_empty() {
            self.seat.stage.tell(Progress::Said(self.seat.name.clone(), text::clip(line.trim_end(), 500)));
        }
    }

    /// Keeps the agent's token and secrets out of the log and off the screen, if it prints them.
    fn redact(&self, text: String) -> String {
        let [.., (_, token)] = self.seat.client.environment();
        let secrets = self.seat.agent.secrets.iter().filter_map(|name| std::env::var(name).ok());
        secrets.chain([token.to_owned()]).fold(text, |text, secret| decode::redact(text, &secret))
    }
}

fn is_secret(name: &str, team: &Team) -> bool {
    let mut named = team.agents.values().flat_map(|agent| agent.secrets.iter().chain(&agent.key_env));
    name.to_ascii_uppercase().split('_').any(|word| SECRET_WORDS.contains(&word))
        || named.any(|secret| secret == name)
}

/// So that a script's `osmos` is the one that runs it, installed or not.
fn path_with_osmos() -> OsString {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let own = std::env::current_exe().ok().and_then(|exe| Some(exe.parent()?.to_owned()));
    std::env::join_paths(own.into_iter().chain(std::env::split_paths(&path))).unwrap_or(path)
}

impl Drop for Group {
    fn drop(&mut self) {
        self.0.inspect(|leader| _ = kill_process_group(*leader, Signal::KILL));
    }
}
