use anstream::eprintln;
use osmos_model::{
    Event,
    api::{TaskStatus, word},
    text::{clip, listed, one_line},
};
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::{Output, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let tasks = args.connect.with(Needs::Space, async |client| Ok(client.tasks().await?)).await?;
    if tasks.is_empty() {
        eprintln!("No task is open.");
    }
    let row = |TaskStatus { event, stage, holder, until }: &TaskStatus| {
        let until = until.map(|until| until.clock()).unwrap_or_default();
        [event.seq.to_string(), word(stage), event.from.to_string(), listed(holder), until, title(event)]
    };
    out.print(&json!({"tasks": tasks}), || {
        table(["TASK", "STAGE", "FROM", "HOLDER", "UNTIL", "TITLE"], tasks.iter().map(row))
    })
}

fn title(task: &Event) -> String {
    one_line(&clip(task.text("title").unwrap_or_default(), 100))
}
