use anstream::eprintln;
use osmos_model::plain;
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
    let (events, dissent) = args
        .connect
        .with(Needs::Space, async |client| Ok((client.inbox().await?, client.dissent().await?)))
        .await?;
    if events.is_empty() {
        eprintln!("Nothing waits for you.");
    }
    // Whole, because a person must see all that they approve.
    out.print(&json!({"events": events, "dissent": dissent}), || {
        events.iter().chain(&dissent).map(|event| plain::in_full(event) + "\n").collect()
    })
}
