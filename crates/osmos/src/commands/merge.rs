use osmos_coding::Project;
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let workshop = Project::here().workshop()?;
    let branch = workshop.branch()?;
    let commit = args
        .connect
        .with(Needs::Space, async |client| Ok(osmos_coding::merge(&workshop, client).await?))
        .await?;
    out.print(&json!({"branch": branch, "commit": commit}), || {
        format!("It is merged: {branch} is at {commit}.")
    })
}
