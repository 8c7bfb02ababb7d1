use osmos_model::text::counted;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent. One that is in the team file returns when that is next applied
    agent: String,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { agent, connect }: Args, out: Output) -> Result {
    let revoked = connect.with(Needs::OneSpace, async |client| Ok(client.remove(&agent).await?)).await?;
    out.print(&revoked, || format!("Removed it, and revoked {}.", counted(revoked.revoked, "token")))
}
