use anstream::eprintln;
use osmos_client::Client;
use osmos_model::{Code, Event, Kind, api::Stakes, line, plain, text::counted};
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
    let work = async |client: &Client| {
        let events = client.inbox().await?;
        let mut shown = String::new();
        for question in events.iter().filter(|_| !out.json) {
            let stakes = match client.stakes(question.seq).await {
                // Somebody has just answered it.
                Err(error) if error.code() == Code::NotFound => Stakes::default(),
                stakes => stakes?,
            };
            shown += &with_context(question, &stakes);
        }
        Ok((events, shown, client.dissent().await?))
    };
    let (events, shown, dissent) = args.connect.with(Needs::Space, work).await?;
    if events.is_empty() {
        eprintln!("Nothing waits for you.");
    }
    out.print(&json!({"events": events, "dissent": dissent}), || {
        dissent.iter().fold(shown, |text, event| text + &line::whole(event) + "\n")
    })
}

/// A question, and beneath it what else a person should see before they answer.
fn with_context(question: &Event, stakes: &Stakes) -> String {
    // Whole, because a person must see all that they approve.
    let mut text = plain::in_full(question) + "\n";
    let others = [
        ("A yes would end", &stakes.rivals),
        ("On the same resource", &stakes.neighbours),
        ("Also waits for approval", &stakes.also_asked),
    ];
    for (label, events) in others {
        for other in events {
            text += &format!("  {label}: {}: {}\n", line::head(other), plain::gist(other));
        }
    }
    if stakes.neighbours.len().max(stakes.also_asked.len()) == Stakes::LISTED {
        text += &format!(
            "  These are the first {} of each kind. `osmos status` has every hold.\n",
            Stakes::LISTED
        );
    }
    if stakes.unseen > 0 {
        text += &format!("  A yes would end {} not shown here.\n", counted(stakes.unseen, "intent"));
    }
    if let Some(task) = question.cites("task").filter(|_| question.kind() == Kind::TaskSubmit) {
        text += &format!("  `osmos review {}` shows the work.\n", task.0);
    }
    text
}
