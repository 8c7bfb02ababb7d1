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
    let row = |TaskStatus { event, stage, holder, priority, under, waits_for, assignee, phase, .. }: &TaskStatus| {
        let by = if waits_for.is_empty() { listed(holder.as_ref().or(assignee.as_ref())) } else { listed(waits_for.iter().take(3)) };
        [
            event.seq.to_string(),
            format!("P{priority}"),
            phase.as_ref().map_or_else(|| word(stage), |phase| format!("phase {phase}")),
            by,
            listed(under),
            event.from.to_string(),
            title(event),
        ]
    };
    out.print(&json!({"tasks": tasks}), || {
        let mut board: Vec<_> = tasks.iter().collect();
        board.sort_by_key(|task| task.rank());
        table(["TASK", "PRIORITY", "STAGE", "BY", "UNDER", "FROM", "TITLE"], board.into_iter().map(row))
    })
}

fn title(task: &Event) -> String {
    one_line(&clip(task.text("title").unwrap_or_default(), 100))
}
