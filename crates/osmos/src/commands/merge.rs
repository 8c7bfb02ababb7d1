use osmos_coding::Project;
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
    repository::merge_accepted,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Merge the tasks that reviewers have accepted, in place of your own work
    #[arg(long)]
    accepted: bool,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let workshop = Project::here().workshop()?;
    let branch = workshop.branch()?;
    if args.accepted {
        let told = args.connect.with(Needs::Space, async |client| merge_accepted(client).await).await?;
        let text = || if told.is_empty() { "No accepted task waits.".into() } else { told.join("\n") };
        return out.print(&json!({"tasks": told}), text);
    }
    let commit = args
        .connect
        .with(Needs::Space, async |client| Ok(osmos_coding::merge(&workshop, client).await?))
        .await?;
    out.print(&json!({"branch": branch, "commit": commit}), || {
        format!("It is merged: {branch} is at {commit}.")
    })
}
