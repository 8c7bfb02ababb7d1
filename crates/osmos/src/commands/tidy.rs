//! Stopping a repository's agents, and removing what they leave. Neither loses work that is not merged.

use osmos_coding::{Loan, Project, daemon::Daemon, has_sessions};
use osmos_model::{
    Code, Draft, Kind, Refusal,
    governance::Scope,
    text::{counted, listed},
};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    connect::{self, Connect, Needs},
    failure::{Failure, Result},
    output::Output,
    repository,
};

#[derive(clap::Args)]
pub(crate) struct StopArgs {
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
pub(crate) struct CleanArgs {
    /// Print what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn stop(StopArgs { connect }: StopArgs, out: Output) -> Result {
    let project = Project::here();
    if connect::own_token(&project, connect.is_for_admin())?.is_some() {
        return Err(
            Refusal::new(Code::Denied, "an agent can't stop the team", "ask your user to run this").into()
        );
    }
    let mut told = Vec::new();
    let runs = Loan::runs(&project);
    for run in &runs {
        if !run.end(Signal::TERM).await {
            return Err(Failure::invalid(
                format!("the run in the process {} has not ended", run.id),
                "end it yourself",
            ));
        }
    }
    if !runs.is_empty() {
        told.push(format!("Stopped {}. The same `osmos run` resumes.", counted(runs.len(), "run")));
    }

    // A session is its user's to close, and would start the daemon again.
    let is_halted = has_sessions(&project);
    if is_halted {
        let halt = async |client: &osmos_client::Client| {
            if client.status().await?.halts.iter().all(|halt| halt.scope != Scope::Space) {
                client.post_one(Draft::new(Kind::Halt, json!({"reason": "osmos stop"}))).await?;
            }
            Ok(())
        };
        connect.with(Needs::Space, halt).await?;
        told.push(
            "Halted the agents in your terminals. They, and any new ones, wait for `osmos resume`.".into(),
        );
    } else if let Some(daemon) = Daemon::find(&project) {
        daemon.stop().await;
        told.push("Stopped the daemon. The next agent or command starts it.".into());
    }
    if told.is_empty() {
        told.push("Nothing was running.".into());
    }

    let workshop = repository::workshop()?;
    workshop.save_worktrees().await?;
    let unmerged = workshop.unmerged_work().await?;
    told.extend(kept(&unmerged));
    out.print(&json!({"runs": runs.len(), "halted": is_halted, "unmerged": unmerged}), || told.join("\n"))
}

pub(crate) async fn clean(CleanArgs { dry_run }: CleanArgs, out: Output) -> Result {
    let cleaned = repository::workshop()?.clean(dry_run).await?;
    out.print(&cleaned, || {
        let verb = if dry_run { "Would remove" } else { "Removed" };
        let mut told = vec![format!(
            "{verb} {}, and the merged branches of {}.",
            counted(cleaned.worktrees.len(), "worktree"),
            counted(cleaned.branches.len(), "task")
        )];
        told.extend(
            cleaned.in_use.iter().map(|path| format!("Left {}, which a run is using.", path.display())),
        );
        told.extend(kept(&cleaned.unmerged));
        told.join("\n")
    })
}

fn kept(unmerged: &[String]) -> Option<String> {
    (!unmerged.is_empty()).then(|| format!("Work that is not merged is kept as {}.", listed(unmerged)))
}
