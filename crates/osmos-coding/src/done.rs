//! Finishing and merging for an agent that is still there to mend its work.

use osmos_client::Client;
use osmos_model::{
    Code, Draft, Kind, Refusal, Seq,
    mcp::Outcome,
    text::{listed, printable, quoted},
};
use osmos_repo::{Finished, Flaw, Workshop};
use serde_json::{Value, json};

use crate::Result;

/// Checks, merges and finishes the task that is named, or else the newest that the agent holds.
pub async fn done(
    workshop: &Workshop,
    client: &Client,
    task: Option<Seq>,
    result: Option<&str>,
) -> Result<Outcome> {
    let status = client.status().await?;
    let not_holder = || {
        Refusal::new(
            Code::NotHolder,
            "you hold no such task",
            "take one first; if it was yours, stop working on it",
        )
    };
    let lease = status.task_lease(task).ok_or_else(not_holder)?;
    let task = lease.task.unwrap_or_default();
    let branch = workshop.rules.branch.as_deref().unwrap_or_default();
    let flaw = match workshop.finish(client, lease, result.map_or(Value::Null, Value::from)).await? {
        Finished::Done(done) => {
            let mut text = format!("The task {task} is done.");
            if !branch.is_empty() {
                text += &format!(" Its commits are merged into {branch}.");
                let left = workshop.uncommitted().await.unwrap_or_default();
                if !left.is_empty() {
                    let left = listed(left.iter().take(8).map(|file| quoted(file)));
                    text += &format!(
                        " These changes are in no commit: {left}. If they are yours, commit them and run `osmos merge`."
                    );
                }
            }
            return Ok(Outcome { seq: Some(done.seq), task: Some(task), ..Outcome::saying(text) });
        }
        Finished::Flawed(flaw @ Flaw::Check(_)) => {
            return Err(refusal(&flaw, branch, "you still hold it: mend that, and finish it again".into()));
        }
        Finished::Flawed(flaw) => flaw,
    };
    let hint = match workshop.request_repair(client, lease, &flaw).await? {
        None => format!("{task} has failed, and a human is told"),
        // Its author knows the work best, so it gets the first chance.
        Some(repair) => match client.post_one(Draft::new(Kind::TaskTake, json!({"task": repair}))).await {
            Ok(_) => format!(
                "you now hold its repair, {repair}: run `git merge {branch}`, mend it, commit, and finish again"
            ),
            Err(_) => format!("another agent has taken its repair, {repair}"),
        },
    };
    Err(refusal(&flaw, branch, hint))
}

/// Checks and merges committed work that belongs to no task.
pub async fn merge(workshop: &Workshop, client: &Client) -> Result<String> {
    let branch = workshop.branch()?;
    client.status().await?.check_not_stopped()?;
    workshop.submit(client, None).await?.map_err(|flaw| {
        let first = if matches!(flaw, Flaw::Check(_)) {
            String::new()
        } else {
            format!("run `git merge {branch}`, ")
        };
        refusal(&flaw, branch, format!("{first}mend it, commit, and try again"))
    })
}

fn refusal(flaw: &Flaw, branch: &str, hint: String) -> Refusal {
    let output = match flaw {
        // The margin keeps what a test prints from passing for our words.
        Flaw::Check(output) | Flaw::CheckAfterMerge(output) => {
            printable(output).lines().map(|line| format!("\n| {line}")).collect()
        }
        Flaw::Conflict(_) => String::new(),
    };
    Refusal::new(Code::Conflict, format!("this work is not done: {}{output}", flaw.headline(branch)), hint)
}
