//! Takes an intent on a file before the agent edits it.

use osmos_client::{Client, Error};
use osmos_model::{
    Code, Draft, Drafts, Event, Kind, Refusal, Resource, Seq,
    api::{PostQuery, Status},
    limits, line,
    text::{listed, quoted},
};
use serde_json::json;

use super::{BRIEF_BYTES, Hook, Verdict};
use crate::{Result, presence::is_for_turn};

/// Files of one edit that are compared with the other worktrees, and that are remembered as refused.
const FILES: usize = 4;

impl Hook {
    pub(super) async fn before_tool(&self) -> Result<Verdict> {
        let client = &self.link.client;
        let checkout = &self.link.project.checkout;
        let files = self.input.edited().into_iter().filter_map(|path| checkout.relative(&path));
        let mut wanted: Vec<Resource> = files
            .filter(|file| !file.is_empty())
            .filter_map(|file| format!("file/{file}").parse().ok())
            .collect();
        if wanted.is_empty() {
            return Ok(Verdict::Nothing);
        }
        let status = client.status().await?;
        if let Err(refusal) = status.check_not_stopped() {
            return Ok(Verdict::Deny(refusal.to_text()));
        }
        let task = status.task_lease(None).and_then(|lease| lease.task);
        wanted.retain(|file| {
            !holds(&status, task).flat_map(|intent| &intent.about).any(|held| held.covers(file))
        });
        if wanted.is_empty() {
            return Ok(Verdict::Nothing);
        }

        let about: Vec<_> = wanted.iter().map(ToString::to_string).collect();
        let ack = self.link.memo(|memo| memo.claims.take_if(|(resources, _)| *resources == about)).await?;
        let intent = |about: &[String]| {
            let mut draft = Draft::new(Kind::Intent, json!({"action": "edit", "auto": true}));
            draft.body.extend(task.map(|task| ("during".into(), task.into())));
            Draft { about: about.to_vec(), ack: ack.clone().map(|(_, receipt)| receipt), ..draft }
        };
        let drafts = Drafts::Many(about.chunks(limits::ABOUT).map(intent).collect());
        let files: Vec<_> = wanted.iter().take(FILES).map(|file| file["file/".len()..].to_owned()).collect();
        let refusal = match client.post_with(&drafts, &PostQuery { page_bytes: Some(BRIEF_BYTES) }).await {
            Ok(_) => {
                let remarks = self.unmerged(&files).await?;
                self.link
                    .memo(|memo| {
                        memo.remarks.extend(remarks.into_iter().filter(|_| self.input.agent_id.is_none()));
                    })
                    .await?;
                return Ok(Verdict::Nothing);
            }
            Err(Error::Refused(refusal))
                if refusal.code.http_status() == 409 && refusal.code != Code::NotHolder =>
            {
                refusal
            }
            Err(error) => return Err(Refusal { code: Code::Unavailable, ..error.into() }),
        };

        let receipt = refusal.facts.receipt.clone();
        self.link
            .memo(|memo| match receipt {
                Some(receipt) => memo.claims = Some((about, receipt)),
                None => memo.refused = files,
            })
            .await?;
        Ok(Verdict::Deny(reason(&refusal, &wanted, &status)))
    }

    /// Once the files that the agent was refused are free: what their holders have left unmerged.
    pub(super) async fn on_freed_files(&self) -> Result<Vec<String>> {
        if self.link.memo(|memo| memo.refused.is_empty()).await?
            || !self.link.client.status().await?.waits_for.is_empty()
        {
            return Ok(Vec::new());
        }
        let files = self.link.memo(|memo| std::mem::take(&mut memo.refused)).await?;
        let free = format!(
            "You may now edit {}. Read it again first.",
            listed(files.iter().map(|file| quoted(file)))
        );
        Ok([free].into_iter().chain(self.unmerged(&files).await?).collect())
    }

    async fn unmerged(&self, files: &[String]) -> Result<Vec<String>> {
        let workshop = self.link.project.workshop()?;
        let mut remarks = Vec::new();
        for file in files.iter().filter(|_| workshop.checkout.git_dir.is_some()) {
            remarks.extend(workshop.unmerged(file).await);
        }
        Ok(remarks)
    }
}

/// The holds under which the agent may edit now. A subagent's edits come through its parent's hooks.
fn holds(status: &Status, task: Option<Seq>) -> impl Iterator<Item = &Event> {
    let is_subagent = |intent: &Event| {
        status
            .agents
            .iter()
            .any(|agent| agent.name == intent.from && agent.parent.as_ref() == Some(&status.you))
    };
    let held = status.intents.iter().filter(|intent| intent.stage == osmos_model::api::IntentStage::Held);
    let exclusive = held.map(|intent| &intent.event).filter(|intent| intent.text("mode") != Some("shared"));
    // One that ends with the turn won't do for a task's edit, which must outlast the turn.
    exclusive.filter(move |intent| {
        is_subagent(intent) || (intent.from == status.you && !(task.is_some() && is_for_turn(intent)))
    })
}

pub(super) async fn release_turn_holds(client: &Client, status: &Status) -> Result {
    for intent in status.own_intents().filter(|intent| is_for_turn(intent)) {
        match client.post_one(Draft::new(Kind::IntentRelease, json!({"intent": intent.seq}))).await {
            Err(error) if error.code() != Code::NotHolder => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

fn reason(refusal: &Refusal, wanted: &[Resource], status: &Status) -> String {
    let Some(holder) = &refusal.facts.holder else {
        let hint = if refusal.code == Code::StaleView {
            "read them; if you still mean to make this edit, make it again"
        } else {
            &refusal.hint
        };
        return format!(
            "Osmos stopped this edit. {}",
            Refusal { hint: hint.into(), ..refusal.clone() }.to_text()
        );
    };
    let theirs = || {
        status
            .intents
            .iter()
            .filter(|intent| intent.event.from == *holder)
            .flat_map(|intent| &intent.event.about)
    };
    let contested: Vec<_> =
        wanted.iter().filter(|file| theirs().any(|held| held.overlaps(file))).cloned().collect();
    format!(
        "Osmos stopped this edit: {holder} holds {}, and is told that you wait. Don't change it by other means. \
         Do other work, or end your turn: you are told when it is free.",
        line::resources(if contested.is_empty() { wanted } else { &contested })
    )
}
