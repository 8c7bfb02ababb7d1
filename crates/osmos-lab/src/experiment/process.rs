//! Runs a user's program in a trial's own folder.

use std::{path::Path, process::Stdio, time::Duration};

use osmos_model::{
    Digest, Refusal, limits,
    text::{self, clip, one_line, quoted},
};
use osmos_repo::{ProcessGroup, Secrets};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
};

use super::Experiment;

impl Experiment {
    /// What it printed. An argument that names a file beside the experiment stands for that file.
    pub(super) async fn execute(
        &self,
        words: &[String],
        folder: &Path,
        agent: &str,
        input: &str,
    ) -> Result<String, Refusal> {
        let failed = |cause: String| {
            Refusal::invalid(format!("{} {cause}", quoted(&words.join(" "))), "run it by hand")
        };
        let mut words = words
            .iter()
            .map(|word| Some(self.folder.join(word)).filter(|path| path.is_file()).unwrap_or(word.into()));
        let mut command = Command::new(words.next().unwrap_or_default());
        command.args(words).current_dir(folder).process_group(0).kill_on_drop(true);
        let given: Vec<_> = self.secrets.iter().chain(&self.workers.key_env).cloned().collect();
        let secrets = Secrets::with(&given);
        for name in secrets.withheld_from(&given) {
            command.env_remove(name);
        }
        command.env_remove("OLDPWD");
        command
            .env("OSMOS_AGENT", agent)
            .env("PWD", folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| failed(format!("can't start: {error}")))?;
        let group = ProcessGroup::of(&child);
        let (Some(mut stdin), Some(stdout), Some(stderr)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            unreachable!("all three are piped")
        };
        let feed = async move { _ = stdin.write_all(input.as_bytes()).await };
        let exit = async { (child.wait().await, drop(group)).0 };
        let all = async { tokio::join!(feed, collect(stdout), collect(stderr), exit) };
        let ended = tokio::time::timeout(Duration::from_secs(self.timeout_s), all).await;
        let ((), output, errors, status) =
            ended.map_err(|_| failed(format!("passed its `timeout_s` of {}", self.timeout_s)))?;
        let [output, errors] = [output, errors].map(|text| secrets.redact(text));
        match status.map_err(|error| failed(error.to_string()))? {
            status if status.success() => Ok(output),
            status => Err(failed(format!(
                "ended with {status}: {}",
                one_line(&clip(errors.lines().last().unwrap_or_default(), 200))
            ))),
        }
    }
}

/// Hashes of the files in `folder` that the words of `commands` name, so that a trial runs again once a program has changed.
pub(super) fn program_hashes<'a>(
    folder: &Path,
    commands: impl Iterator<Item = &'a Vec<String>>,
) -> Vec<Digest> {
    let beside = commands.flatten().filter(|word| Path::new(word).is_relative());
    beside.filter_map(|word| std::fs::read(folder.join(word)).ok()).map(|bytes| Digest::of(&bytes)).collect()
}

async fn collect(pipe: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    _ = pipe.take(limits::REQUEST_BYTES as u64).read_to_end(&mut bytes).await;
    text::decode(&bytes).unwrap_or_else(|| String::from_utf8_lossy(&bytes).into_owned())
}
