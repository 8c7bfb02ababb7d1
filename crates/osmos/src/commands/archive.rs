use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Open it again
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { undo, connect }: Args, out: Output) -> Result {
    let status = connect.with(Needs::OneSpace, async |client| Ok(client.archive(!undo).await?)).await?;
    out.print(&status, || {
        format!("{} is {}.", status.space, if undo { "open" } else { "archived, and can only be read" })
    })
}
