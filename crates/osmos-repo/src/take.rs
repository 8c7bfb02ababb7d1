//! A task's time in a checkout: what was there when it was taken, and what is kept if it is given up.

use std::{fs, path::PathBuf};

use osmos_client::Client;
use osmos_model::{Draft, Event, Kind, Refusal, api::Status};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Result, TaskName, Workshop,
    flaw::named,
    git::{changed, is_ancestor},
    lock,
    work::Work,
};

/// The takes that a checkout remembers.
const REMEMBERED: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Take {
    task: TaskName,
    /// The checkout's commit when the work began. Nothing in it is this task's.
    pub(crate) base: String,
    /// In the main checkout, the files that the task's earlier holders changed.
    pub(crate) files: Vec<String>,
}

impl Workshop {
    /// Notes that `task` begins in this checkout. Returns what its agent should know.
    pub async fn begin_task(&self, task: &Event) -> Result<Vec<String>> {
        let root = &self.checkout.root;
        let branch = self.branch()?;
        self.refresh_branch().await?;
        let head = self.head().await?;
        self.note_take(task, &head).await?;

        let mut advice = Vec::from_iter(self.advice_on_other_work(task, &head).await?);
        if advice.is_empty() && !self.outdated_files().await?.is_empty() {
            let when = if self.checkout.is_linked() { "First" } else { "If you need it," };
            advice.push(format!(
                "{branch} has work that this checkout lacks. {when} {}.",
                self.how_to_get(branch)
            ));
        }
        if let Some(earlier) = self.earlier_work(task).await.pop()
            && !is_ancestor(root, &earlier, &head).await
            && !is_ancestor(root, &earlier, &self.tip().await?).await
        {
            let earlier = self.how_to_get(&earlier);
            advice.push(format!("There is earlier work on this task. To go on from it, {earlier}."));
        }
        advice.push("Commit your changes before you finish: only commits are merged.".into());
        Ok(advice)
    }

    async fn advice_on_other_work(&self, task: &Event, head: &str) -> Result<Option<String>> {
        if !self.checkout.is_linked() {
            return Ok(None);
        }
        let leave = format!("`git switch --detach {}`", self.branch()?);
        if self.other_tasks_work(Some(task), head).await?.is_some() {
            return Ok(Some(format!("This checkout has another task's work. First run {leave}.")));
        }
        let foreign = self.foreign_commits(task, task.time, head).await?;
        Ok((!foreign.is_empty()).then(|| {
            format!(
                "This checkout has commits that are not this task's: {}. Unless it needs them, first run {leave}.",
                named(&foreign)
            )
        }))
    }

    /// Keeps what this checkout has of a task whose holder gives it up, or has ended, for its next holder.
    pub async fn keep_unfinished(&self, client: &Client, status: &Status, task: &Event) -> Result {
        let Some(lease) = status.task_lease(Some(task.seq)) else { return Ok(()) };
        let taken = client.event(lease.lease).await?.time;
        let root = &self.checkout.root;
        let head = self.head().await?;
        let work = Work::new(self, status, Some((task, taken)));
        if !self.checkout.is_linked() {
            let Some(take) = work.take.clone() else { return Ok(()) };
            let mut files = [changed(root, &take.base, &head).await?, self.uncommitted().await?].concat();
            files.retain(|file| work.holds(file));
            return self.change_takes(|takes| replace(takes, Take { files, ..take })).await;
        }

        // It may only have looked into this worktree.
        let name = self.checkout.name();
        let has_edited = status.own_intents().any(|intent| intent.text("checkout") == Some(&name));
        if !(has_edited || work.take.is_some())
            || is_ancestor(root, &head, &self.tip().await?).await
            || self.other_tasks_work(Some(task), &head).await?.is_some()
        {
            return Ok(());
        }
        // Whatever is kept counts as the task's own from then on.
        if self.foreign_commits(task, taken, &head).await?.is_empty() {
            return self.keep(&TaskName::of(task), &head).await;
        }
        let text = format!(
            "Its unfinished work is in the commit {head}, on top of commits that are not this task's."
        );
        client.post_one(Draft::new(Kind::TaskNote, json!({"task": task.seq, "text": text}))).await?;
        Ok(())
    }

    /// A task that is taken again goes on from where it first began, unless its worktree has served another since.
    pub(crate) async fn note_take(&self, task: &Event, base: &str) -> Result {
        let task = TaskName::of(task);
        let note = |takes: &mut Vec<Take>| {
            let place = takes.iter().position(|take| take.task == task);
            let goes_on = place.is_some_and(|place| place + 1 == takes.len() || !self.checkout.is_linked());
            if !goes_on {
                replace(takes, Take { task, base: base.to_owned(), files: Vec::new() });
            }
        };
        self.change_takes(note).await
    }

    pub(crate) fn take_of(&self, task: &Event) -> Option<Take> {
        let task = TaskName::of(task);
        self.takes().into_iter().find(|take| take.task == task)
    }

    /// The take that followed this task's in the checkout, if any has.
    pub(crate) fn take_after(&self, task: &Event) -> Option<Take> {
        let task = TaskName::of(task);
        self.takes().into_iter().skip_while(|take| take.task != task).nth(1)
    }

    /// The oldest first.
    fn takes(&self) -> Vec<Take> {
        serde_json::from_slice(&fs::read(self.takes_file()).unwrap_or_default()).unwrap_or_default()
    }

    async fn change_takes(&self, change: impl FnOnce(&mut Vec<Take>)) -> Result {
        let path = self.takes_file();
        let _held = lock(&self.checkout.data().join("takes.lock")).await?;
        let mut takes = self.takes();
        change(&mut takes);
        takes.drain(..takes.len().saturating_sub(REMEMBERED));

        // Readers take no lock, so the file is replaced whole.
        let next = path.with_extension("next");
        let written = fs::write(&next, json!(takes).to_string()).and_then(|()| fs::rename(&next, &path));
        written.map_err(|error| Refusal::file("write", &path, &error))
    }

    fn takes_file(&self) -> PathBuf {
        self.checkout.git_dir.as_ref().unwrap_or(&self.checkout.root).join("osmos-takes")
    }
}

fn replace(takes: &mut Vec<Take>, new: Take) {
    takes.retain(|take| take.task != new.task);
    takes.push(new);
}
