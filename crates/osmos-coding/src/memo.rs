//! What an agent's hooks and its MCP server remember between calls. Losing it only repeats some news.

use std::{collections::BTreeMap, path::PathBuf, time::SystemTime};

use osmos_client::Client;
use osmos_model::{Digest, Seq, limits};
use osmos_repo::{lock, state_home};
use serde::{Deserialize, Serialize};

use crate::{Project, Result, files, meter::Meter};

/// Entries that each of its short lists keeps.
const KEPT: usize = 32;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memo {
    /// For what the agent was last shown. They are sent when it is next heard from, since that shows
    /// that its client lived to pass them on.
    pub(crate) receipts: Vec<String>,
    /// For claims that stopped an edit of these resources. It goes only with the next attempt on them.
    pub(crate) claims: Option<(Vec<String>, String)>,
    /// Files that it was refused.
    pub(crate) refused: Vec<String>,
    /// What to say after the tool that is about to run.
    pub(crate) remarks: Vec<String>,
    /// The newest request that it was reminded to answer.
    pub(crate) reminded: Seq,
    /// How often hooks have made the agent go on, or woken it, since its user's last prompt.
    pub(crate) continuations: u32,
    /// Whether its next prompt is one of ours, and not its user's.
    pub(crate) is_continued: bool,
    pub(crate) is_in_turn: bool,
    pub(crate) is_compacted: bool,
    /// The one process that may wake it.
    pub(crate) waker: u32,
    /// Whether a halt has refused it a tool, so that it has work to go on with afterwards.
    pub(crate) was_halted: bool,
    /// Hashes of the conflicts that it has been stopped for, and may go ahead with.
    pub(crate) warned: Vec<String>,
    /// Those that it was shown and told to wait for. It may go ahead with them once it hears that the wait is over.
    pub(crate) waited_on: Vec<String>,
    /// The worktrees that it has been in since it last took a task. It is in the last.
    pub(crate) worktrees: Vec<PathBuf>,
    /// The worktree from which each recent call of our tools was made, by the client's id for the call.
    pub(crate) callers: Vec<(String, PathBuf)>,
    pub(crate) last_action: Option<(String, SystemTime)>,
    /// Its subagents that are running and have edited, by the client's id for each.
    pub(crate) subagents: BTreeMap<String, Subagent>,
    /// The names that its subagents have given themselves, by the client's id for each.
    pub(crate) subagent_names: Vec<(String, String)>,
    pub(crate) meter: Meter,
    pub(crate) turn: TurnNotes,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subagent {
    /// Whole paths. While it runs, neither its parent nor a sibling edits them.
    pub(crate) files: Vec<PathBuf>,
    pub(crate) active: SystemTime,
}

/// What a run learns from the hooks and tools of its agent's turn, and can't read in the client's output.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnNotes {
    /// The result with which it said that the task is done.
    pub declared: Option<String>,
    /// Its last message before a hook made it go on.
    pub first_result: Option<String>,
    /// The client's ids of the calls that our own hook refused.
    pub refused_calls: Vec<String>,
}

/// Puts `entry` last, and drops the oldest entries.
pub(crate) fn push_last<T: PartialEq>(list: &mut Vec<T>, entry: T) {
    list.retain(|other| *other != entry);
    list.push(entry);
    list.drain(..list.len().saturating_sub(KEPT));
}

impl Memo {
    pub(crate) async fn change<T>(
        project: &Project,
        client: &Client,
        change: impl FnOnce(&mut Self) -> T,
    ) -> Result<T> {
        let path = path(project, client.token());
        let _held = lock(&path.with_file_name("lock")).await?;
        let before: Self = files::load(&path).unwrap_or_default();
        let mut memo = before.clone();
        let result = change(&mut memo);
        memo.receipts.drain(..memo.receipts.len().saturating_sub(limits::RECEIPTS - 1));
        if memo != before {
            files::save(&path, &memo)?;
        }
        Ok(result)
    }

    /// A glance that waits for no lock.
    pub(crate) fn peek(project: &Project, token: &str) -> Self {
        files::load(&path(project, token)).unwrap_or_default()
    }

    /// For a new context, which has seen nothing.
    pub(crate) fn start_afresh(&mut self) {
        *self = Self { waker: self.waker, meter: std::mem::take(&mut self.meter), ..Self::default() };
    }

    /// The files of subagents that are still at work. One that was killed runs no hook at its end.
    pub(crate) fn subagents_files(&mut self) -> impl Iterator<Item = (&String, &PathBuf)> {
        let is_active = |subagent: &Subagent| {
            subagent.active.elapsed().unwrap_or_default().as_secs() < limits::TURN_HOLD_S
        };
        self.subagents.retain(|_, subagent| is_active(subagent));
        self.subagents.iter().flat_map(|(id, subagent)| subagent.files.iter().map(move |file| (id, file)))
    }

    pub(crate) fn delete(project: &Project, client: &Client) {
        _ = std::fs::remove_file(path(project, client.token()));
    }

    /// The `ack` for the next request.
    pub(crate) fn take_ack(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.receipts).join(" ")).filter(|ack| !ack.is_empty())
    }
}

fn path(project: &Project, token: &str) -> PathBuf {
    let folder = if project.data.exists() { project.data.clone() } else { state_home() };
    folder.join("memos").join(format!("{}.json", &Digest::of(token.as_bytes()).to_string()[..16]))
}
