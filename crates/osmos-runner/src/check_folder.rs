//! Runs a review rule's `check`, in a folder that has only the artifacts. So no file that was never handed in can
//! make the check pass.

use std::{collections::BTreeMap, fs};

use osmos_client::{Client, Result};
use osmos_model::{
    AgentName, Code, Draft, Event, Kind, Room,
    artifact::{ArtifactName, ArtifactQuery, ArtifactStatus},
    limits,
};
use osmos_repo::Job;
use serde_json::json;

use crate::{Folder, Plan};

pub(crate) struct CheckFolder<'a> {
    plan: &'a Plan,
    folder: Folder,
    /// The folder gets the artifacts that this client may read.
    client: &'a Client,
}

/// With the end of what the check printed.
pub(crate) enum Checked {
    NoCheck,
    Passed(String),
    Failed(String),
}

impl<'a> CheckFolder<'a> {
    pub(crate) fn of(plan: &'a Plan, agent: &AgentName, client: &'a Client) -> Self {
        Self { plan, folder: Folder(plan.work.join("checks").join(&**agent)), client }
    }

    /// Checks the artifacts as they would be with `content` as `name`.
    pub(crate) async fn check(&self, name: &ArtifactName, content: &[u8]) -> Result<Checked> {
        let Some(words) = self.command_for(name) else { return Ok(Checked::NoCheck) };
        _ = fs::remove_dir_all(&self.folder.0);
        for artifact in newest(self.client).await?.values() {
            self.folder.fetch(self.client, artifact).await?;
        }
        self.folder.write(name, content)?;
        let job = Job {
            words,
            home: &self.plan.folder,
            folder: &self.folder.0,
            limit_s: limits::TOOL_S,
            secrets: &self.plan.workshop.secrets,
            given: &[],
            variables: &[],
        };
        let ran = job.run().await?;
        Ok(if ran.passed == Some(true) { Checked::Passed(ran.output) } else { Checked::Failed(ran.output) })
    }

    /// For a version that did not come through the runner: rejects it if it fails its check.
    pub(crate) async fn reject_if_failing(&self, version: &Event) -> Result<()> {
        let name: ArtifactName = version.text("artifact").unwrap_or_default().parse()?;
        if self.command_for(&name).is_none() {
            return Ok(());
        }
        let query = ArtifactQuery { version: Some(version.seq), room: Some(version.room.to_string()) };
        let content = self.client.artifact(&name, &query).await?;
        let Checked::Failed(output) = self.check(&name, &content).await? else { return Ok(()) };
        let verdict = json!({"version": version.seq, "reason": format!("Its check fails: {output}")});
        match self.client.post_one(Draft::new(Kind::ArtifactRejected, verdict)).await {
            // It has been replaced or rejected meanwhile.
            Err(error) if matches!(error.code(), Code::Conflict | Code::Invalid) => Ok(()),
            posted => posted.map(drop),
        }
    }

    fn command_for(&self, name: &ArtifactName) -> Option<&[String]> {
        self.plan.team.review_of(name).and_then(|(_, rule)| rule.check.as_deref())
    }
}

/// The artifacts that `client` may read, by name. Where several rooms have one name, that of `main` gives way.
pub(crate) async fn newest(client: &Client) -> Result<BTreeMap<ArtifactName, ArtifactStatus>> {
    let mut all = client.artifacts().await?.artifacts;
    all.sort_by_key(|it| it.room != Room::MAIN);
    Ok(all.into_iter().map(|it| (it.artifact.clone(), it)).collect())
}
