use anstream::eprintln;
use osmos_client::{Client, Holder};
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// For the admin: sign in as this agent, with a new token of its
    #[arg(long = "as", value_name = "AGENT")]
    agent: Option<String>,
    /// Whoever uses the link can change nothing
    #[arg(long)]
    read_only: bool,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { agent, read_only, connect }: Args, out: Output) -> Result {
    let link = async |client: &Client| {
        let own = match &agent {
            Some(agent) => client.with_token(&client.issue(Holder::Agent(agent), false).await?.token),
            None => client.clone(),
        };
        Ok(own.console_link(read_only).await?)
    };
    let url = connect.with(Needs::Server, link).await?;
    eprintln!("This link signs in once, within {} minutes.", osmos_model::limits::LINK_S / 60);
    out.print(&json!({"url": url}), || url.clone())
}
