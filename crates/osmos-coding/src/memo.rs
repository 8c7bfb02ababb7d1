//! What an agent's hooks and its MCP server remember between calls. Losing it only repeats some news.

use std::path::PathBuf;

use osmos_client::Client;
use osmos_model::{Digest, Seq, limits};
use osmos_repo::{lock, state_home};
use serde::{Deserialize, Serialize};

use crate::{Project, Result, files};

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
    pub(crate) continuations: u32,
    /// Whether its next prompt is one of ours, and not its user's.
    pub(crate) is_continued: bool,
    pub(crate) is_in_turn: bool,
    pub(crate) is_compacted: bool,
    /// The one process that may wake it.
    pub(crate) waker: u32,
}

impl Memo {
    pub(crate) async fn change<T>(
        project: &Project,
        client: &Client,
        change: impl FnOnce(&mut Self) -> T,
    ) -> Result<T> {
        let path = path(project, client);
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

    pub(crate) fn delete(project: &Project, client: &Client) {
        _ = std::fs::remove_file(path(project, client));
    }

    /// The `ack` for the next request.
    pub(crate) fn take_ack(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.receipts).join(" ")).filter(|ack| !ack.is_empty())
    }
}

fn path(project: &Project, client: &Client) -> PathBuf {
    let [.., (_, token)] = client.environment();
    let folder = if project.data.exists() { project.data.clone() } else { state_home() };
    folder.join("memos").join(format!("{}.json", &Digest::of(token.as_bytes()).to_string()[..16]))
}
