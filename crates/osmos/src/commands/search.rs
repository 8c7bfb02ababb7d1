use anstream::eprintln;
use osmos_model::{api::SearchQuery, line};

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
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { words, limit, connect }: Args, out: Output) -> Result {
    let query = SearchQuery { q: words.join(" "), limit };
    let found = connect.with(Needs::Space, async |client| Ok(client.search(&query).await?)).await?;
    if found.hits.is_empty() {
        eprintln!("Nothing matches.");
    }
    out.print(&found, || found.hits.iter().map(|hit| line::hit(hit) + "\n").collect())
}
