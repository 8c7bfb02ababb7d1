use osmos_coding::{Loan, Project};
use osmos_model::Seq;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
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
    if Loan::covers(&workshop.checkout) {
        anstream::eprintln!("{}", Loan::HOW_TO_FINISH);
        return out.print(&serde_json::json!({"text": result}), || result.clone().unwrap_or_default());
    }
    let work = async |client: &osmos_client::Client| {
        let renewing = async {
            osmos_runner::keep_leases(client, None, &tokio::sync::Notify::new()).await;
            std::future::pending().await
        };
        tokio::select! {
            done = osmos_coding::done(&workshop, client, task, result.as_deref()) => Ok(done?),
            never = renewing => never,
        }
    };
    let outcome = connect.with(Needs::Space, work).await?;
    out.print(&outcome, || outcome.text.clone())
}
