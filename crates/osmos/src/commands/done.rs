use osmos_coding::{Loan, Project};
use osmos_model::Seq;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
    repository::keeping_leases,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The result
    result: Option<String>,
    /// The task [default: the one that you took last]
    #[arg(long, value_name = "SEQ")]
    task: Option<Seq>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { result, task, connect }: Args, out: Output) -> Result {
    let workshop = Project::here().workshop()?;
    if Loan::declare_done(&workshop.checkout, result.as_deref()).await? {
        anstream::eprintln!("{}", Loan::HOW_TO_FINISH);
        return out.print(&serde_json::json!({"text": result}), || result.clone().unwrap_or_default());
    }
    let work = async |client: &osmos_client::Client| {
        keeping_leases(client, osmos_coding::done(&workshop, client, task, result.as_deref())).await
    };
    let outcome = connect.with(Needs::Space, work).await?;
    out.print(&outcome, || outcome.text.clone())
}
