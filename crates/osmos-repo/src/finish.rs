//! From work in a checkout to a task that is done: check it, merge it, and only then say so.

use osmos_client::Client;
use osmos_model::{
    Code, Draft, Event, Kind, Refusal, Seq,
    api::{Lease, Status},
    text::{listed, quoted},
};
use serde_json::{Value, json};

use crate::{
    Result, Workshop,
    flaw::Flaw,
    git,
    git::{is_ancestor, paths},
    merge::{Work, subject, trailer},
    worktree::prepared,
};

pub enum Finished {
    Done(Box<Event>),
    /// The task is still held.
    Flawed(Flaw),
}

impl Workshop {
    /// Finishes the task that `lease` is on. With a branch, the work is what this checkout has committed.
    pub async fn finish(&self, client: &Client, lease: &Lease, result: Value) -> Result<Finished> {
        let task = client.event(lease.task.unwrap_or_default()).await?;
        let mut done = json!({"task": task.seq, "lease": lease.lease, "result": result});
        let verdict = match &self.rules.branch {
            None => self.check().await?.map(Flaw::Check).map_or(Ok(None), Err),
            Some(_) => match self.merge_of(&task).await? {
                Some(earlier) => Ok(Some(earlier)),
                None => self.submit(client, Some((&task, lease))).await?.map(Some),
            },
        };
        match verdict {
            Ok(commit) => {
                done["commit"] = json!(commit);
                done["checked"] = json!(self.rules.check.as_ref().map(|_| true));
            }
            Err(flaw) => return Ok(Finished::Flawed(flaw)),
        }
        Ok(Finished::Done(Box::new(client.post_one(under(lease, Kind::TaskDone, done)).await?)))
    }

    /// Checks this checkout's commit and merges it, as the work of a task or of none.
    pub async fn submit(
        &self,
        client: &Client,
        of: Option<(&Event, &Lease)>,
    ) -> Result<std::result::Result<String, Flaw>> {
        let root = &self.checkout.root;
        let status = client.status().await?;
        self.branch()?;
        let is_clean = self.check_committed(&status).await?;
        let commit = git(root, &["rev-parse", "--verify", "HEAD"]).await?;
        let repair = of.map(|(task, _)| task).filter(|task| task.cites("repairs").is_some());
        if let Some(repair) = repair {
            self.check_repairs(repair, &status).await?;
        }
        // Other work may well quote a marker, so there only the kind that our own merges leave counts.
        let marker = if repair.is_some() { "-G^<<<<<<< " } else { "-G^>>>>>>> [0-9a-f]{40}" };
        let own_work = format!("{}...{commit}", self.tip().await?);
        let marked = git(root, &["diff", "--name-only", "-z", marker, &own_work]).await?;
        if !marked.is_empty() {
            return Ok(Err(Flaw::Conflict(paths(&marked))));
        }
        if let Some(output) = self.check().await? {
            return Ok(Err(Flaw::Check(output)));
        }

        let message = match of {
            Some((task, _)) => {
                format!("{}\n\nOsmos-Agent: {}\n{}\n", subject(task), status.you, trailer(task))
            }
            None => format!("Merge the work of {}\n", status.you),
        };
        let is_still_held = async {
            // A halt keeps leases standing, and may have come during the check.
            client.status().await?.check_not_stopped()?;
            let Some((task, lease)) = of else { return Ok(()) };
            let held = client.renew(Some(vec![lease.lease])).await?.leases;
            let lost = || {
                Refusal::new(
                    Code::NotHolder,
                    format!("you no longer hold {}, so nothing was merged", task.seq),
                    "stop working on it",
                )
            };
            if held.is_empty() { Err(lost()) } else { Ok(()) }
        };
        self.enqueue(Work { commit: &commit, is_checked: is_clean, message }, is_still_held).await
    }

    /// The files that differ from the last commit.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let args = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"];
        let changes = git(&self.checkout.root, &args).await?;
        let prepared = prepared(&self.checkout);
        let files = changes.split_terminator('\0').map(|change| &change[3..]);
        Ok(files.filter(|file| !prepared.contains(*file)).map(str::to_owned).collect())
    }

    /// Whether the checkout is clean. In the main one, others may have uncommitted work of their own.
    async fn check_committed(&self, status: &Status) -> Result<bool> {
        let changes = self.uncommitted().await?;
        let is_own = |file: &&String| {
            let mut held = status.own_intents().flat_map(|intent| &intent.about);
            self.checkout.is_linked() || held.any(|held| held.covers(&format!("file/{file}")))
        };
        match listed(changes.iter().filter(is_own).take(8).map(|file| quoted(file))) {
            files if files.is_empty() => Ok(changes.is_empty()),
            files => Err(Refusal::invalid(
                format!("only what is committed can be merged, and this is not: {files}"),
                "commit it or have git ignore it, and try again",
            )),
        }
    }

    /// A repair ends the task that it repairs, so it must bring that task's work. Its author may have rebased.
    async fn check_repairs(&self, repair: &Event, status: &Status) -> Result {
        let root = &self.checkout.root;
        let tip = self.tip().await?;
        let Some(work) = repaired_commit(repair) else { return Ok(()) };
        let is_brought = is_ancestor(root, work, "HEAD").await
            || is_ancestor(root, work, &tip).await
            || (repair.from == status.you && !is_ancestor(root, "HEAD", &tip).await)
            || git(root, &["cat-file", "-e", work]).await.is_err();
        if is_brought {
            return Ok(());
        }
        Err(Refusal::invalid(
            format!("this checkout lacks the work that {} repairs", repair.seq),
            format!("run `git merge {work}`, mend it, commit, and finish again"),
        ))
    }

    /// Makes a repair task, which the flawed task then waits for. Past the team's caps it fails the task
    /// instead and asks a human, and there is no repair.
    pub async fn request_repair(&self, client: &Client, lease: &Lease, flaw: &Flaw) -> Result<Option<Seq>> {
        let task = lease.task.unwrap_or_default();
        let commit = git(&self.checkout.root, &["rev-parse", "HEAD"]).await?;
        git(&self.checkout.root, &["update-ref", &format!("refs/osmos/repairs/{commit}"), &commit]).await?;
        let title = format!("Repair {task}: {}", flaw.headline(self.branch()?));
        let text = format!("Its work so far is `commit`. Merge that with {}, and mend it.", self.branch()?);
        let mut repair =
            json!({"title": title, "class": "repair", "repairs": task, "commit": commit, "text": text});
        if let Flaw::Check(output) | Flaw::CheckAfterMerge(output) = flaw {
            repair["output"] = output.as_str().into();
        }
        match client.post_one(under(lease, Kind::Task, repair)).await {
            Ok(repair) => Ok(Some(repair.seq)),
            Err(error) if matches!(error.code(), Code::Throttled | Code::Denied) => {
                let reason = format!(
                    "{}, and no further repair can be made. Its work is the commit {commit}",
                    flaw.headline(self.branch()?)
                );
                let fail = under(
                    lease,
                    Kind::TaskFail,
                    json!({"task": task, "lease": lease.lease, "reason": reason}),
                );
                client.post_one(Draft { needs_human: true, ..fail }).await?;
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}

/// The work that `task` repairs. Only a bare hash is let onto a command line.
pub fn repaired_commit(task: &Event) -> Option<&str> {
    let is_hash =
        |text: &&str| matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    task.cites("repairs").and(task.text("commit")).filter(is_hash)
}

/// A draft that can be sent again safely: one lease ends in one such event.
fn under(lease: &Lease, kind: Kind, body: Value) -> Draft {
    let mut draft =
        Draft { key: Some(format!("{}-{}", kind.name(), lease.lease.0)), ..Draft::new(kind, body) };
    draft.drop_nulls();
    draft
}
