//! From work in a checkout to a task that is done.
//!
//! A task is done only if the commit that was checked is on the branch, whole, with every approval given first. So:
//!
//! 1. The commit is merged in the queue's worktree, and checked there.
//! 2. If anyone must accept it, it is submitted, and this ends. Once it is accepted, all this runs again.
//! 3. The medium is asked whether it would let the task be done.
//! 4. Only then is it published, the branch moved, and the task reported.

use osmos_client::Client;
use osmos_model::{
    Code, Draft, Event, Kind, Refusal,
    api::{Lease, Outcome, Status, TaskReport},
    limits,
    text::clip,
};
use serde_json::{Value, json};

use crate::{
    Flaw, Result, TaskName, Workshop,
    merge::Merge,
    message::{subject, trailer},
    work::{Work, is_human, named_commit},
};

/// Of a diff in the log. The task's branch has it whole.
const DIFF_CHARS: usize = limits::BODY_BYTES / 8;

pub enum Finished {
    /// Its event has a `commit` if anything was merged. The notes say what else its author should know.
    Done { event: Box<Event>, notes: Vec<String> },
    /// It waits for a review, and is no longer held.
    Submitted(Box<Event>),
    /// The task is still held. With a branch, `commit` is the flawed work.
    Flawed { flaw: Flaw, commit: Option<String> },
}

/// What becomes of work that passes the check.
#[derive(PartialEq)]
enum Next {
    Submit,
    Land,
}

/// One attempt to finish one task.
struct Finish<'a> {
    workshop: &'a Workshop,
    client: &'a Client,
    lease: &'a Lease,
    task: Event,
    result: Value,
    commit: Option<String>,
    notes: Vec<String>,
}

impl Workshop {
    /// Finishes the task that `lease` is on. With a branch, the work is what this checkout has committed, unless
    /// a reviewer has accepted a commit already.
    pub async fn finish(&self, client: &Client, lease: &Lease, result: Value) -> Result<Finished> {
        let TaskReport { event: task, open, .. } = client.task(lease.task.unwrap_or_default()).await?;
        let mut finish =
            Finish { workshop: self, client, lease, task, result, commit: None, notes: Vec::new() };
        if self.rules.branch.is_none() {
            return match self.check().await? {
                Some(output) => Ok(finish.flawed(Flaw::Check(output))),
                None => finish.report().await,
            };
        }
        if let Some(review) = open.and_then(|open| open.review).filter(|review| review.accepted == Some(true))
        {
            let submission = client.event(review.submission).await?;
            finish.commit = named_commit(&submission).map(str::to_owned);
            finish.result = submission.body.get("result").cloned().unwrap_or_default();
            return finish.merge(Next::Land).await;
        }
        // A holder died between its merge and its report.
        if let Some(earlier) = self.merges_of(&finish.task).await?.pop() {
            finish.commit = Some(earlier);
            return finish.report().await;
        }

        let status = client.status().await?;
        status.check_not_stopped()?;
        if let Some(flaw) = finish.find_work(&status).await? {
            return Ok(finish.flawed(flaw));
        }
        let is_reviewed = self.is_done_approved || (self.is_reviewed && finish.commit.is_some());
        finish.merge(if is_reviewed && !is_human(&status) { Next::Submit } else { Next::Land }).await
    }

    /// Checks and merges what this checkout has committed, as the work of no task. Returns the branch's commit.
    pub async fn merge_loose(&self, client: &Client) -> Result<std::result::Result<String, Flaw>> {
        let status = client.status().await?;
        status.check_not_stopped()?;
        self.branch()?;
        if self.needs_acceptance() && !is_human(&status) {
            let hint = "add a task for this work, take it and finish it";
            return Err(Refusal::new(
                Code::Denied,
                "this team merges only work that has been accepted",
                hint,
            ));
        }
        let mut work = Work::new(self, &status, None);
        let commit = work.commit().await?;
        work.raise_doubts()?;
        let Some(commit) = commit else { return Ok(Ok(self.tip().await?)) };
        if let Some(flaw) = self.hidden_flaw(&commit, false).await? {
            return Ok(Err(flaw));
        }
        let merge =
            match self.try_merge(Some(&commit), &format!("Merge the work of {}\n", status.you)).await? {
                Ok(merge) => merge,
                Err(flaw) => return Ok(Err(flaw)),
            };
        client.status().await?.check_not_stopped()?;
        self.move_branch(&merge.from, &merge.to).await?;
        Ok(Ok(merge.to.clone()))
    }

    /// The `task.change` that puts a commit's diff in the log, where the console finds it.
    pub fn change_of(&self, task: &Event, commit: &str, diff: String) -> Draft {
        let diff = clip(&self.secrets.redact(diff), DIFF_CHARS);
        let branch = TaskName::of(task).branch();
        Draft::new(
            Kind::TaskChange,
            json!({"task": task.seq, "commit": commit, "branch": branch, "diff": diff}),
        )
    }
}

impl Finish<'_> {
    async fn find_work(&mut self, status: &Status) -> Result<Option<Flaw>> {
        let workshop = self.workshop;
        let taken = self.client.event(self.lease.lease).await?.time;
        let mut work = Work::new(workshop, status, Some((&self.task, taken)));
        self.commit = work.commit().await?;
        work.raise_doubts()?;
        self.notes = work.doubts;
        let Some(commit) = &self.commit else { return Ok(None) };
        workshop.keep(&TaskName::of(&self.task), commit).await?;
        workshop.hidden_flaw(commit, self.task.cites("repairs").is_some()).await
    }

    async fn merge(mut self, next: Next) -> Result<Finished> {
        let workshop = self.workshop;
        let merge = match workshop.try_merge(self.commit.as_deref(), &self.message().await?).await? {
            Ok(merge) => merge,
            Err(flaw) => return Ok(self.flawed(flaw)),
        };
        if next == Next::Submit {
            self.record_change(&merge).await?;
            let submit = Draft { needs_human: workshop.is_done_approved, ..self.draft(Kind::TaskSubmit) };
            return Ok(Finished::Submitted(Box::new(self.client.post_one(submit).await?)));
        }

        // A halt lets results through, and must still stop a merge.
        self.client.status().await?.check_not_stopped()?;
        let unmerged = |refusal: Refusal| Refusal {
            detail: format!("{}, so nothing was merged", refusal.detail),
            ..refusal
        };
        self.client.dry_run(self.done()).await.map_err(|error| unmerged(error.into()))?;
        if merge.to == merge.from {
            return self.report().await;
        }
        if let Some(output) = self.publish(&merge).await? {
            return Ok(self.flawed(Flaw::Unpublished(output)));
        }
        self.record_change(&merge).await?;
        workshop.move_branch(&merge.from, &merge.to).await?;
        let refusal = match self.client.post_one(self.done()).await {
            Ok(event) => return Ok(Finished::Done { event: Box::new(event), notes: self.notes }),
            Err(error) => error.into(),
        };
        // While the task is open the merge stands, and its next holder only reports it.
        let outcome = self.client.task(self.task.seq).await?.outcome;
        if outcome.is_none_or(|outcome| outcome == Outcome::Done) {
            return Err(refusal);
        }
        workshop.move_branch(&merge.to, &merge.from).await?;
        Err(unmerged(refusal))
    }

    /// A repair's merge is also that of the tasks which it repairs.
    async fn message(&self) -> Result<String> {
        let mut task = self.task.clone();
        let author = self.client.status().await?.you;
        let mut message = format!("{}\n\nOsmos-Agent: {author}\n{}\n", subject(&task), trailer(&task));
        while let Some(repaired) = task.cites("repairs").filter(|repaired| *repaired < task.seq) {
            task = self.client.event(repaired).await?;
            message += &format!("{}\n", trailer(&task));
        }
        Ok(message)
    }

    /// Runs `publish` on the task's branch, once for each commit. Returns its output if it fails.
    async fn publish(&mut self, merge: &Merge) -> Result<Option<String>> {
        let Some((words, commit)) = self.workshop.rules.publish.as_deref().zip(self.commit.as_deref()) else {
            return Ok(None);
        };
        let marker = self.workshop.checkout.data().join("published");
        if std::fs::read_to_string(&marker).is_ok_and(|last| last == commit) {
            return Ok(None);
        }
        let branch = TaskName::of(&self.task).branch();
        let variables = [
            ("OSMOS_TASK", self.task.seq.0.to_string()),
            ("OSMOS_BRANCH", branch.clone()),
            ("OSMOS_TITLE", subject(&self.task)),
        ];
        let ran = merge.bench.run_on_branch(&branch, commit, words, &variables).await?;
        if ran.passed != Some(true) {
            return Ok(Some(ran.output));
        }
        _ = std::fs::write(marker, commit);

        // The last line is ours, and says how the command ended.
        let said = ran.output.lines().nth_back(1).unwrap_or_default();
        let text = format!("It is published: {}", json!(said));
        self.client
            .post_one(Draft::new(Kind::TaskNote, json!({"task": self.task.seq, "text": text})))
            .await?;
        self.notes.push(text);
        Ok(None)
    }

    async fn record_change(&self, merge: &Merge) -> Result {
        let Some(commit) = &self.commit else { return Ok(()) };
        match self.client.post_one(self.workshop.change_of(&self.task, commit, merge.diff().await?)).await {
            // A team's gates need not let diffs into the log.
            Err(error) if error.code() != Code::Denied => Err(error.into()),
            Ok(_) | Err(_) => Ok(()),
        }
    }

    async fn report(self) -> Result<Finished> {
        let event = Box::new(self.client.post_one(self.done()).await?);
        Ok(Finished::Done { event, notes: self.notes })
    }

    fn flawed(self, flaw: Flaw) -> Finished {
        Finished::Flawed { flaw, commit: self.commit }
    }

    fn done(&self) -> Draft {
        let mut done = self.draft(Kind::TaskDone);
        if self.workshop.rules.check.is_some() {
            done.body.insert("checked".into(), true.into());
        }
        done
    }

    fn draft(&self, kind: Kind) -> Draft {
        let lease = self.lease;
        under(
            lease,
            kind,
            json!({"task": lease.task, "lease": lease.lease, "result": self.result, "commit": self.commit}),
        )
    }
}

/// A draft that can be sent again safely: one lease ends in one such event.
pub(crate) fn under(lease: &Lease, kind: Kind, body: Value) -> Draft {
    let mut draft =
        Draft { key: Some(format!("{}-{}", kind.name(), lease.lease.0)), ..Draft::new(kind, body) };
    draft.drop_nulls();
    draft
}
