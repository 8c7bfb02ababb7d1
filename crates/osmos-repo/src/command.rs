//! Runs the team's `check` and `prepare`.

use std::{
    io::Read,
    path::Path,
    process::Stdio,
    sync::{Arc, Mutex},
    time::Duration,
};

use osmos_model::{Refusal, limits, text::quoted};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    process::{Child, Command},
    sync::oneshot,
    time::timeout,
};

use crate::{Result, Workshop};

/// How much of the end of a failed command's output is kept.
const TAIL_BYTES: usize = 3_000;
const TAIL_LINES: usize = 80;

/// Ends a command and all that it started, when it is dropped.
pub struct Group(Option<Pid>);

impl Group {
    /// The group that the process `leader` leads.
    pub fn led_by(leader: u32) -> Self {
        Self(Pid::from_raw(leader as i32))
    }

    /// `leader` must have been started in a process group of its own.
    pub fn of(leader: &Child) -> Self {
        Self(leader.id().and_then(|id| Pid::from_raw(id as i32)))
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.0.inspect(|leader| _ = kill_process_group(*leader, Signal::KILL));
    }
}

impl Workshop {
    /// The end of the check's output, if it fails. A team with no check always passes.
    pub async fn check(&self) -> Result<Option<String>> {
        self.run(self.rules.check.as_deref(), &self.checkout.root).await
    }

    pub(crate) async fn run(&self, words: Option<&[String]>, folder: &Path) -> Result<Option<String>> {
        let Some([program, args @ ..]) = words else { return Ok(None) };
        let unstartable = |error| {
            Refusal::invalid(
                format!("can't start {}: {error}", quoted(program)),
                "correct [repo] in the team file",
            )
        };
        // One pipe for both streams keeps their lines in order.
        let (mut output, input) = std::io::pipe().map_err(unstartable)?;
        let mut command =
            Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
        command.args(args).current_dir(folder).process_group(0).stdin(Stdio::null());
        command.stdout(input.try_clone().map_err(unstartable)?).stderr(input);
        let own = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| name.to_string_lossy().starts_with("OSMOS_"));
        own.chain(self.withheld.iter().cloned()).for_each(|name| _ = command.env_remove(name));
        let mut child = command.spawn().map_err(unstartable)?;
        let group = Group::of(&child);
        drop(command);

        let (tail, (closed, on_close)) = (Arc::new(Mutex::new(Vec::new())), oneshot::channel::<()>());
        let (kept, mut chunk) = (tail.clone(), [0; 8_192]);
        std::thread::spawn(move || {
            while let (Ok(count @ 1..), Ok(mut tail)) = (output.read(&mut chunk), kept.lock()) {
                tail.extend_from_slice(&chunk[..count]);
                let excess = tail.len().saturating_sub(TAIL_BYTES);
                tail.drain(..excess);
            }
            drop(closed);
        });
        let limit_s = self.rules.timeout_s.unwrap_or(limits::CHECK_S);
        let ending = match timeout(Duration::from_secs(limit_s), child.wait()).await {
            Ok(Ok(status)) if status.success() => return Ok(None),
            Ok(status) => format!("It ended with {}.", status.map_err(unstartable)?),
            Err(_) => format!("It was cut off after {limit_s} s."),
        };
        drop(group);
        // Something that has left the group may keep the pipe open.
        _ = timeout(Duration::from_secs(2), on_close).await;
        let tail = tail.lock().map(|tail| String::from_utf8_lossy(&tail).into_owned()).unwrap_or_default();
        let lines: Vec<_> = tail.lines().chain([&*ending]).collect();
        Ok(Some(lines[lines.len().saturating_sub(TAIL_LINES)..].join("\n")))
    }
}
