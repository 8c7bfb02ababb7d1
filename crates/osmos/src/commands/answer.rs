use osmos_model::{Draft, Kind, Seq};
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The seq of the event that waits for a human
    event: Seq,
    /// What you have to say. Words alone approve nothing
    text: Option<String>,
    /// Approve it
    #[arg(long, visible_alias = "approve", conflicts_with = "no")]
    yes: bool,
    /// Refuse it
    #[arg(long, visible_alias = "deny")]
    no: bool,
    /// One of the options that it offers
    #[arg(long)]
    option: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { event, text, yes, no, option, connect }: Args, out: Output) -> Result {
    let draft = draft(event, (yes || no).then_some(yes), text.as_deref(), option.as_deref());
    let answer = connect.with(Needs::OneSpace, async |client| Ok(client.post_one(draft).await?)).await?;
    out.print(&answer, || format!("Answered {event}, in {}.", answer.seq))
}

pub(crate) fn draft(event: Seq, approve: Option<bool>, text: Option<&str>, option: Option<&str>) -> Draft {
    let mut draft =
        Draft::new(Kind::Answer, json!({"event": event, "approve": approve, "text": text, "option": option}));
    draft.drop_nulls();
    draft
}
