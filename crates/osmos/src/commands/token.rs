use osmos_client::Holder;
use osmos_model::text::counted;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The agent, or with --role the role
    name: String,
    /// Make an invitation, with which new agents can `osmos join` under this role
    #[arg(long)]
    role: bool,
    /// Revoke the earlier ones, which fences any process that still uses one
    #[arg(long, conflicts_with = "revoke")]
    replace: bool,
    /// Make none, and revoke them all, or the one with this id
    #[arg(long, value_name = "ID", num_args = 0..=1, require_equals = true)]
    revoke: Option<Option<String>>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let holder = if args.role { Holder::Role(&args.name) } else { Holder::Agent(&args.name) };
    let work = async |client: &osmos_client::Client| match &args.revoke {
        Some(id) => {
            let revoked = client.revoke(holder, id.as_deref()).await?;
            out.print(&revoked, || format!("Revoked {}.", counted(revoked.revoked, "token")))
        }
        None => {
            let token = client.issue(holder, args.replace).await?;
            out.print(&token, || token.token.clone())
        }
    };
    args.connect.with(Needs::Space, work).await
}
