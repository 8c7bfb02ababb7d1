use anstream::eprintln;
use osmos_model::{Room, Thread, api::SearchQuery, line};

use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Words, in any order and any form
    #[arg(value_name = "WORD", required = true)]
    words: Vec<String>,
    /// The most results
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// Pass over this many results, to get the next page
    #[arg(long, value_name = "N")]
    offset: Option<usize>,
    /// Only events of this type, such as claim or 'task*'
    #[arg(long)]
    r#type: Option<String>,
    /// Only events from this agent
    #[arg(long, value_name = "AGENT")]
    from: Option<String>,
    /// Only events in this room
    #[arg(long)]
    room: Option<Room>,
    /// Only events about this resource
    #[arg(long, value_name = "RESOURCE")]
    about: Option<String>,
    /// Only this thread, and what the whole team shares
    #[arg(long, value_name = "NAME")]
    thread: Option<Thread>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let Args { words, limit, offset, r#type, from, room, about, thread, connect } = args;
    let query =
        SearchQuery { q: words.join(" "), limit, offset, r#type, from, room, about, thread, task: None };
    let found = connect.with(Needs::Space, async |client| Ok(client.search(&query).await?)).await?;
    out.print(&found, || found.hits.iter().map(|hit| line::hit(hit) + "\n").collect())?;
    match found.next {
        Some(next) if !out.json => eprintln!("{} match in all. For more, pass --offset {next}", found.total),
        None if found.hits.is_empty() => eprintln!("Nothing matches."),
        Some(_) | None => {}
    }
    Ok(())
}
