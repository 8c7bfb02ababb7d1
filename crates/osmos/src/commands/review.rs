//! Reading a task's diff, judging it, and taking it out again.

use anstream::eprintln;
use osmos_client::Client;
use osmos_model::{
    Code, Draft, Event, Kind, Refusal, Seq,
    api::{TaskReport, TaskStatus, word},
    body::text_of,
    text::printable,
};
use osmos_repo::{Flaw, TaskName, Workshop, named};
use serde_json::json;

use super::tasks::title;
use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{Output, table},
    repository::{self, merge_accepted},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The task, open or ended
    task: Option<Seq>,
    /// Accept it, and merge it
    #[arg(long, requires = "task", conflicts_with = "send_back")]
    accept: bool,
    /// Send it back to its author, with these remarks
    #[arg(long, requires = "task", value_name = "REMARKS")]
    send_back: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
pub(crate) struct RevertArgs {
    /// A task that was merged
    task: Seq,
    /// Why, for whoever tries it again
    reason: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { task, accept, send_back, connect }: Args, out: Output) -> Result {
    match task {
        None => connect.with(Needs::Space, async |client| list(client, out).await).await,
        Some(task) if accept || send_back.is_some() => {
            connect.with(Needs::OneSpace, async |client| judge(client, task, send_back, out).await).await
        }
        Some(task) => connect.with(Needs::Space, async |client| show(client, task, out).await).await,
    }
}

async fn list(client: &Client, out: Output) -> Result {
    let mut rows = Vec::new();
    let mut tasks = client.tasks().await?;
    tasks.retain(|task| task.review.is_some_and(|review| review.accepted != Some(false)));
    for TaskStatus { event, stage, review, .. } in &tasks {
        let author = client.event(review.map_or(event.seq, |review| review.submission)).await?.from;
        rows.push([
            event.seq.to_string(),
            word(stage),
            author.to_string(),
            TaskName::of(event).branch(),
            title(event),
        ]);
    }
    if tasks.is_empty() {
        eprintln!("No work waits for a review.");
    }
    out.print(&json!({"tasks": tasks}), || table(["TASK", "STAGE", "AUTHOR", "BRANCH", "TITLE"], rows))
}

async fn show(client: &Client, task: Seq, out: Output) -> Result {
    let TaskReport { event, open, outcome, end } = client.task(task).await?;
    let workshop = repository::workshop()?;
    let name = TaskName::of(&event);
    let branch = workshop.kept(&name).await.map(|_| name.branch());
    let diff = workshop.diff_of(&event).await?;
    let is_unmerged =
        workshop.unmerged(&name).await.is_some() && workshop.merges_of(&event).await?.is_empty();
    let said = match open.as_ref().and_then(|open| open.review) {
        Some(review) => Some(client.event(review.submission).await?),
        None => end,
    };
    let result = said.and_then(|said| said.body.get("result").cloned());
    let stage = match open {
        Some(open) => word(&open.stage),
        None if client.history().await?.0.get(&task).is_some_and(|record| record.reverted) => {
            "reverted".into()
        }
        None => word(&outcome),
    };

    // The diff alone goes to stdout, so that it can be piped.
    if !out.json {
        eprintln!("{task} ({stage}): {}", title(&event));
        if let Some(result) = &result {
            eprintln!("Result: {}", printable(&text_of(result)));
        }
        match (&branch, &diff) {
            (Some(branch), Some(_)) if is_unmerged => eprintln!("Branch: {branch}, which is not merged"),
            (Some(branch), Some(_)) => eprintln!("Branch: {branch}"),
            (None, Some(_)) => {}
            (_, None) => eprintln!("It has no commit."),
        }
    }
    let data = json!({"task": task, "stage": stage, "result": result, "branch": branch, "diff": diff});
    out.print_text(&data, &diff.map(|diff| diff + "\n").unwrap_or_default())
}

/// With no `remarks`, it accepts.
async fn judge(client: &Client, task: Seq, remarks: Option<String>, out: Output) -> Result {
    let mut draft =
        Draft::new(Kind::TaskReview, json!({"task": task, "accept": remarks.is_none(), "text": remarks}));
    draft.drop_nulls();
    let verdict = client.post_one(draft).await?;
    let mut told = vec![format!("{task} is sent back.")];
    if remarks.is_none() {
        told = merge_accepted(client).await?;
    }
    if told.is_empty() {
        told.push(format!(
            "{task} is accepted. An agent that is running merges it, or else the next to start."
        ));
    }
    out.print(&verdict, || told.join("\n"))
}

pub(crate) async fn revert(RevertArgs { task, reason, connect }: RevertArgs, out: Output) -> Result {
    let workshop = repository::workshop()?;
    let branch = workshop.branch()?;
    let work = async |client: &Client| {
        let event = client.task(task).await?.event;
        let record = |commit: &str, diff: String| {
            let mut change = workshop.change_of(&event, commit, diff);
            change.body.insert("branch".into(), branch.into());
            change.body.insert("reverts".into(), true.into());
            change.body.extend(reason.clone().map(|reason| ("reason".to_owned(), reason.into())));
            change
        };
        // Only a human may record that, so the medium is asked before anything moves.
        client.dry_run(record("", String::new())).await?;
        let (commit, diff) = match workshop.revert(&event).await? {
            Ok(reverted) => reverted,
            Err(flaw) => return Err(unrevertable(&workshop, &event, &flaw).await?.into()),
        };
        client.post_one(record(&commit, diff)).await?;
        Ok(commit)
    };
    let commit = connect.with(Needs::OneSpace, work).await?;
    out.print(&json!({"branch": branch, "commit": commit}), || {
        format!("{task} is reverted: {branch} is at {commit}. `osmos task retry {}` tries it again.", task.0)
    })
}

/// Says why, and names the later work that may be in the way.
async fn unrevertable(workshop: &Workshop, task: &Event, flaw: &Flaw) -> Result<Refusal> {
    let detail = format!("{} is not reverted, since {}", task.seq, flaw.describe(workshop.branch()?));
    let files = if let Flaw::Conflict(files) = flaw { files.as_slice() } else { &[] };
    let later = workshop.merged_since(task, files).await?;
    let hint = if later.is_empty() {
        "add a task to undo it".to_owned()
    } else {
        format!("add a task to undo it, or first revert what builds on it, among {}", named(&later))
    };
    Ok(Refusal::new(Code::Conflict, detail, hint))
}
