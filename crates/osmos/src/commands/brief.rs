use anstream::eprintln;
use osmos_model::api::BriefRequest;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{DIM, Output},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The most tokens in it
    #[arg(long, value_name = "TOKENS")]
    budget: Option<u32>,
    /// A self-contained brief, instead of what is new
    #[arg(long)]
    fresh: bool,
    /// Wait up to this long for something new
    #[arg(long, value_name = "SECONDS")]
    wait_s: Option<f64>,
    /// Acknowledge the last brief first
    #[arg(long, value_name = "RECEIPT")]
    ack: Option<String>,
    /// Acknowledge this brief once it is printed
    #[arg(long)]
    consume: bool,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { budget, fresh, wait_s, ack, consume, connect }: Args, out: Output) -> Result {
    let needs = if wait_s.is_some_and(|seconds| seconds > 0.0) { Needs::Server } else { Needs::Space };
    let work = async |client: &osmos_client::Client| {
        let brief = client
            .brief(&BriefRequest { budget, ack, wait_s, fresh: Some(fresh), ..BriefRequest::default() })
            .await?;
        out.print(&brief, || brief.text.clone())?;
        match () {
            () if consume => {
                _ = client
                    .brief(&BriefRequest { ack: Some(brief.receipt), ..BriefRequest::default() })
                    .await?;
            }
            () if out.json => {}
            () if brief.text.is_empty() => eprintln!("Nothing new."),
            () => eprintln!(
                "{DIM}{} tokens. It comes again until you pass --ack {}{DIM:#}",
                brief.tokens, brief.receipt
            ),
        }
        Ok(())
    };
    connect.with(needs, work).await
}
