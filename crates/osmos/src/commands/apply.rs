use std::path::PathBuf;

use osmos_client::Client;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
    team_file::{self, TeamFile},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A team file, or its folder. The space is the team's name, unless --space gives another
    #[arg(default_value = team_file::NAME)]
    team: PathBuf,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let file = TeamFile::load(&args.team)?;
    // In a repository that is set up, the client already names that repository's space.
    let space = |client: &Client| {
        if client.space().is_empty() { client.in_space(&file.name) } else { client.clone() }
    };
    let applied = args
        .connect
        .with(Needs::Nothing, async |client| Ok(space(client).set_team(file.team.to_toml()).await?))
        .await?;
    let verb = match (applied.created, applied.changed) {
        (true, _) => "is created",
        (_, true) => "is updated",
        _ => "is unchanged",
    };
    out.print(&applied, || format!("The space {} {verb}.", applied.space))
}
