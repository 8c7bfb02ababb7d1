use anstream::eprintln;
use osmos_model::{AgentName, Role, api::JoinRequest};

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The new agent's name [default: its role and a number]
    name: Option<AgentName>,
    /// Its role [default: that of the invitation in OSMOS_TOKEN, or the only one on offer]
    #[arg(long)]
    role: Option<Role>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { name, role, connect }: Args, out: Output) -> Result {
    let token = connect
        .with(Needs::Space, async |client| Ok(client.join(&JoinRequest { name, role }).await?))
        .await?;
    if let Some(agent) = &token.agent {
        eprintln!("Joined as {agent}.");
    }
    out.print(&token, || token.token.clone())
}
