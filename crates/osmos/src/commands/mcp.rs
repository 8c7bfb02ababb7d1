use std::path::PathBuf;

use osmos_coding::relay::{self, Options};
use osmos_model::{AgentName, team::CodingClient};

use super::hook::coding_client;
use crate::failure::Result;

#[derive(clap::Args)]
#[command(
    after_help = "With OSMOS_TOKEN it acts as that agent. Without, it joins the repository's space, and starts its daemon."
)]
pub(crate) struct Args {
    /// Join or resume under this name
    #[arg(long)]
    name: Option<AgentName>,
    /// Displace a live process that has the name
    #[arg(long, requires = "name")]
    take_over: bool,
    /// A folder in the repository
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// Be the agent that this client's hooks know, and offer no tools where Osmos is not set up
    #[arg(long, ignore_case = true, value_parser = coding_client())]
    client: Option<CodingClient>,
}

pub(crate) async fn run(Args { name, take_over, dir, client }: Args) -> Result {
    relay::serve(Options { folder: dir, client, name, takes_over: take_over }).await?;
    // The runtime would wait for its reader of stdin, which may never return.
    std::process::exit(0)
}
