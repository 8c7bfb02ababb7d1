//! Keeping the board: each command changes one task.

use clap::Subcommand;
use osmos_client::Client;
use osmos_model::{Draft, Kind, Seq};
use osmos_repo::TaskName;
use serde_json::{Value, json};

use super::tasks::title;
use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{Output, table},
    repository,
};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Change an open task's text, priority or dependencies
    Edit(Edit),
    /// Try a failed, cancelled or reverted task again, with all that ended because of it
    Retry(Named),
    /// End a task as done, because its work was done elsewhere
    Close(Reasoned),
    /// Cancel a task. Those that come after it fail
    Cancel(Reasoned),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The task's number
    task: Seq,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
pub(crate) struct Reasoned {
    /// The task's number
    task: Seq,
    /// Why
    reason: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
pub(crate) struct Edit {
    /// Its new title
    #[arg(long)]
    title: Option<String>,
    /// Its new text
    #[arg(long)]
    text: Option<String>,
    /// From 0, which is taken first, to 4, or a word such as `high`
    #[arg(long)]
    priority: Option<String>,
    /// The tasks that it comes after, in place of those that it has. With none, it waits for none
    #[arg(long, value_name = "SEQ", value_delimiter = ',', num_args = 0..)]
    after: Option<Vec<Seq>>,
    #[command(flatten)]
    named: Named,
}

pub(crate) async fn run(command: Command, out: Output) -> Result {
    match command {
        Command::Edit(Edit { title, text, priority, after, named: Named { task, connect } }) => {
            let edit =
                json!({"task": task, "title": title, "text": text, "priority": priority, "after": after});
            post(&connect, Kind::TaskEdit, edit, format!("Edited {task}."), out).await
        }
        Command::Close(Reasoned { task, reason, connect }) => {
            post(
                &connect,
                Kind::TaskClose,
                json!({"task": task, "reason": reason}),
                format!("{task} is done."),
                out,
            )
            .await
        }
        Command::Cancel(Reasoned { task, reason, connect }) => {
            let told = format!("{task} is cancelled.");
            post(&connect, Kind::TaskCancel, json!({"task": task, "reason": reason}), told, out).await
        }
        Command::Retry(Named { task, connect }) => {
            let retries = connect.with(Needs::OneSpace, async |client| retry(client, task).await).await?;
            let row =
                |(old, new): &(Seq, osmos_model::Event)| [old.to_string(), new.seq.to_string(), title(new)];
            let data = Vec::from_iter(retries.iter().map(|(old, new)| json!({"was": old, "task": new.seq})));
            out.print(&json!({"tasks": data}), || table(["WAS", "IS NOW", "TITLE"], retries.iter().map(row)))
        }
    }
}

async fn post(connect: &Connect, kind: Kind, body: Value, told: String, out: Output) -> Result {
    let mut draft = Draft::new(kind, body);
    draft.drop_nulls();
    let event = connect.with(Needs::OneSpace, async |client| Ok(client.post_one(draft).await?)).await?;
    out.print(&event, || told)
}

/// A task ends only once, so each comes back under a new number. Work that was not merged goes with it.
async fn retry(client: &Client, task: Seq) -> Result<Vec<(Seq, osmos_model::Event)>> {
    let workshop = repository::workshop()?;
    let mut history = client.history().await?;
    let mut retries = Vec::new();
    for old in history.to_retry(task)? {
        let Some(draft) = history.retry_draft(old) else { continue };
        let earlier = workshop.unmerged(&TaskName::of(&history.0[&old].event)).await;
        let new = client.post_one(draft).await?;
        if let Some(commit) = earlier {
            workshop.keep(&TaskName::of(&new), &commit).await?;
        }
        history.note_retry(new.clone());
        retries.push((old, new));
    }
    Ok(retries)
}
