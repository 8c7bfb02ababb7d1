use anstream::eprintln;
use osmos_model::{Seq, Thread, api::BriefRequest};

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
    /// The task that it is for. What is private to others stays out
    #[arg(long, value_name = "SEQ")]
    task: Option<Seq>,
    /// The thread that it is for
    #[arg(long, value_name = "NAME")]
    thread: Option<Thread>,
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

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let Args { budget, fresh, task, thread, wait_s, ack, consume, connect } = args;
    let needs = if wait_s.is_some_and(|seconds| seconds > 0.0) { Needs::Server } else { Needs::Space };
    let work = async |client: &osmos_client::Client| {
        let brief = client
            .brief(&BriefRequest {
                budget,
                ack,
                wait_s,
                task,
                thread,
                fresh: Some(fresh),
                ..BriefRequest::default()
            })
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
