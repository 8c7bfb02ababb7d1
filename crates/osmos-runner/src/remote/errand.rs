//! Which remote task stands for which of ours. It is kept in the work folder, so a resumed run sends nothing twice.

use std::{fs, path::PathBuf};

use osmos_a2a::Task;
use osmos_client::Result;
use osmos_model::{Event, Refusal, Seq};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Peer;
use crate::member::Member;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Errand {
    /// The seq of the take, or of the request.
    pub(super) lease: Seq,
    is_request: bool,
    pub(super) remote: Option<Remote>,
    /// What we have asked the humans for it.
    pub(super) question: Option<Seq>,
    /// The remote status that asked it.
    pub(super) asked: Value,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Remote {
    pub(super) task: String,
    pub(super) context: String,
}

impl Errand {
    pub(super) fn open(member: &Member, subject: &Event, lease: Seq) -> Self {
        let path = folder(member).join(format!("{}-{}", lease.0, &subject.id.to_string()[..12]));
        Self::read(path.clone()).unwrap_or(Self {
            lease,
            is_request: subject.seq == lease,
            path,
            ..Self::default()
        })
    }

    /// Cancels the remote tasks whose own were cancelled or lost between turns.
    pub(super) async fn cancel_others(member: &Member, peer: &Peer) -> Result<()> {
        let files = fs::read_dir(folder(member)).into_iter().flatten().flatten();
        for errand in files.filter_map(|file| Self::read(file.path())) {
            if !errand.stands(member).await? {
                errand.cancel(peer).await;
                errand.end();
            }
        }
        Ok(())
    }

    pub(super) async fn stands(&self, member: &Member) -> Result<bool> {
        Ok(match self.is_request {
            true => member.client.inbox().await?.iter().any(|request| request.seq == self.lease),
            false => member.client.status().await?.leases.iter().any(|held| held.lease == self.lease),
        })
    }

    pub(super) fn follow(&mut self, task: &Task) -> Result<()> {
        if self.remote.is_some() && self.question.is_none() {
            return Ok(());
        }
        self.remote = Some(Remote { task: task.id.clone(), context: task.context_id.clone() });
        self.question = None;
        self.save()
    }

    pub(super) fn save(&self) -> Result<()> {
        let saved = self
            .path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&self.path, serde_json::to_vec(self)?));
        Ok(saved.map_err(|error| Refusal::file("write", &self.path, &error))?)
    }

    pub(super) async fn cancel(&self, peer: &Peer) {
        if let Some(remote) = &self.remote {
            peer.cancel(&remote.task).await;
        }
    }

    pub(super) fn end(&self) {
        _ = fs::remove_file(&self.path);
    }

    fn read(path: PathBuf) -> Option<Self> {
        serde_json::from_slice(&fs::read(&path).ok()?).ok().map(|errand| Self { path, ..errand })
    }
}

fn folder(member: &Member) -> PathBuf {
    member.run.plan.work.join("a2a").join(&*member.name)
}
