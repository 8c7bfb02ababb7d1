use osmos_store::{Database, Error, Source};
use tokio::sync::{mpsc, oneshot};

use super::{
    transfer::{AHEAD, report},
    verify::spinner,
};
use crate::{
    data::{self, Folder},
    failure::{Failure, Result},
    output::Output,
};

#[derive(clap::Args)]
#[command(
    after_help = "Stop the folder's server first. Every hash and token stays the same, and the folder can then only be read."
)]
pub(crate) struct Args {
    /// The database: postgres://USER@HOST/DATABASE
    #[arg(long, env = "OSMOS_STORE", hide_env_values = true, value_name = "URL")]
    store: String,
    #[command(flatten)]
    folder: Folder,
}

/// Each space commits by itself, and one that is there already is passed over. So it can be run again.
pub(crate) async fn run(args: Args, out: Output) -> Result {
    let address = args.store.parse()?;
    let data = args.folder.path();
    Source::data(&data)?;
    // An event that was posted after the copy would be lost.
    let _alone = data::lock(&data).await?;
    let database = Database::open(&address).await?;
    let progress = spinner();
    let results = osmos_store::verify(&data, &mut |_, _| {
        progress.inc(1);
        Ok(())
    })?;
    let spaces = results.into_iter().collect::<osmos_store::Result<Vec<_>>>()?;
    let mut missing = Vec::new();
    for space in &spaces {
        match (
            database.id_at(&space.space, space.seq).await?,
            database.id_at(&space.space, osmos_model::Seq(1)).await?,
        ) {
            (Some(head), _) if head == space.head => {}
            (_, None) => missing.push(space),
            _ => return Err(Error::Taken(space.space.clone()).into()),
        }
    }

    progress.reset();
    for space in missing {
        let (items, arriving) = mpsc::channel(AHEAD);
        let name = space.space.clone();
        let data = data.clone();
        let progress = progress.clone();
        let reading = tokio::task::spawn_blocking(move || {
            Source::data(&data)?.read(&name, |item| {
                progress.inc(1);
                items.blocking_send(item).map_err(|_| Failure::Reported)
            })
        });
        let (head, expected) = oneshot::channel();
        _ = head.send(space.head);
        database.load(&space.space, arriving, expected).await?;
        reading.await.map_err(std::io::Error::other)??;
    }
    progress.finish_and_clear();
    data::note_migrated(&data)?;
    report("migrated", osmos_store::FORMAT, &spaces, out)
}
