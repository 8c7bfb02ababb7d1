//! Copies of a data folder, and the ways back from them. These work on files, so they need no token.

use std::{
    fs::File,
    io::{BufRead, BufWriter, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use osmos_model::{
    Seq, SpaceName, limits, suggest,
    text::{counted, quoted},
};
use osmos_node::{Clock, Entropy, Restoration, mark_restored};
use osmos_store::{Database, Export, FORMAT, Postgres, Source, Verified};
use serde_json::json;

use crate::{
    data::{self, Folder},
    failure::{Failure, Result},
    output::Output,
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Copy every space to a new folder. A server may be running
    Backup {
        /// The folder to make
        to: PathBuf,
        #[command(flatten)]
        folder: Folder,
    },
    /// Put a backup's spaces in a data folder that doesn't have them
    Restore {
        /// The folder that `osmos backup` made
        #[arg(required_unless_present = "store")]
        from: Option<PathBuf>,
        /// A database that has been restored, or has lost its newest commits: void what those may have ended. Stop every node first
        #[arg(long, value_name = "URL", conflicts_with = "from")]
        store: Option<String>,
        #[command(flatten)]
        folder: Folder,
    },
    /// Write a space as JSON Lines, which `osmos import` reads
    Export {
        /// The file to make [default: stdout]
        file: Option<PathBuf>,
        /// The space [default: the one that was last made or run]
        #[arg(long, env = "OSMOS_SPACE", hide_env_values = true)]
        space: Option<String>,
        #[command(flatten)]
        folder: Folder,
    },
}

pub(crate) async fn run(command: Command, out: Output) -> Result {
    match command {
        Command::Backup { to, folder } => {
            let spaces = osmos_store::backup(&folder.in_use()?, &to)?;
            report("backed up", Source::backup(&to)?.format()?, &spaces, out)
        }
        Command::Restore { from: Some(from), folder, .. } => restore(&from, &folder.path(), out),
        Command::Restore { store, .. } => restore_database(&store.unwrap_or_default(), out).await,
        Command::Export { file, space, folder } => {
            export(&folder.in_use()?, space.as_deref(), file.as_deref(), out)
        }
    }
}

fn export(data: &Path, typed: Option<&str>, path: Option<&Path>, out: Output) -> Result {
    let source = Source::data(data)?;
    let spaces = source.spaces()?;
    let typed = typed.filter(|typed| !typed.is_empty());
    let space = match typed {
        Some(typed) => spaces.iter().find(|space| typed.eq_ignore_ascii_case(space)),
        None => data::latest_space(data, &spaces),
    };
    let space = space.ok_or_else(|| {
        let typed = typed.unwrap_or_default();
        Failure::invalid(
            format!("no space is called {}", quoted(typed)),
            suggest::hint(typed, "spaces", spaces.iter().map(AsRef::as_ref)),
        )
    })?;
    // It has every room's events, so it is as private as the log, and it replaces no file.
    let create = |path: &Path| {
        File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(path)
            .map_err(|error| Failure::file("make", path, &error))
    };
    let file = path.map(create).transpose()?;
    let writer: Box<dyn Write> = match &file {
        Some(file) => Box::new(file),
        None => Box::new(std::io::stdout().lock()),
    };
    let mut export = Export::begin(BufWriter::new(writer), space)?;
    let exported = source.read(space, |item| Ok::<_, Failure>(export.add(&item)?))?;
    export.end(&exported)?;
    file.map_or(Ok(()), |file| {
        file.sync_all().map_err(Failure::from).and_then(|()| report("exported", FORMAT, &[exported], out))
    })
}

fn restore(backup: &Path, data: &Path, out: Output) -> Result {
    let source = Source::backup(backup)?;
    let entropy = Entropy::from_system()?;
    let mut loader = data::loader(data)?;
    let mut heads = Vec::new();
    for space in source.spaces()? {
        let mut restoration = Restoration::begin(&mut loader, &space)?;
        source.read(&space, |item| restoration.add(item))?;
        heads.push((space, restoration.finish(Clock::System, &entropy)?));
    }
    loader.commit()?;
    conclude(&heads, out)
}

async fn restore_database(url: &str, out: Output) -> Result {
    let database = Database::existing(&url.parse()?).await?;
    let entropy = Entropy::from_system()?;
    let store = Postgres::join(&database, "", 0).await?;
    let mut heads = Vec::new();
    let running = || Failure::invalid("a node is running on this database", "stop every node first");
    // A backup has the leases of its time, which may not have lapsed yet.
    let mut peers = store.peers();
    let lapse = Duration::from_millis(limits::NODE_LEASE_MS + 1_000);
    let alone = async { peers.wait_for(|peers| peers.iter().all(|peer| peer.url.is_empty())).await.is_ok() };
    if tokio::time::timeout(lapse, alone).await != Ok(true) {
        return Err(running());
    }
    for space in database.spaces().await? {
        let head = mark_restored(&store, &space, &entropy).await?.ok_or_else(running)?;
        heads.push((space, head));
    }
    store.leave().await?;
    conclude(&heads, out)
}

pub(crate) fn import(export: impl BufRead, data: &Path, out: Output) -> Result {
    let (space, mut items) = osmos_store::read_export(export)?;
    let mut loader = data::loader(data)?;
    let mut restoration = Restoration::begin(&mut loader, &space)?;
    items.try_for_each(|item| restoration.add(item?))?;
    let head = restoration.finish(Clock::System, &Entropy::from_system()?)?;
    loader.commit()?;
    conclude(&[(space, head)], out)
}

fn conclude(heads: &[(SpaceName, Seq)], out: Output) -> Result {
    let spaces: Vec<_> = heads.iter().map(|(space, seq)| json!({"space": space, "seq": seq})).collect();
    out.print(&json!({"spaces": spaces}), || {
        let lines = heads.iter().map(|(space, seq)| format!("{space}: restored, and now at {seq}\n"));
        lines.collect::<String>()
            + "Tokens, receipts, leases and approvals are void. `osmos token` makes new tokens."
    })
}

pub(crate) fn report(verb: &str, format: u32, spaces: &[Verified], out: Output) -> Result {
    let heads: Vec<_> = spaces
        .iter()
        .map(|it| json!({"space": it.space, "events": it.events, "seq": it.seq, "head": it.head}))
        .collect();
    let line = |Verified { space, events, seq, head }: &Verified| {
        format!("{space}: {} {verb}, head {seq} {head}\n", counted(*events as usize, "event"))
    };
    let text = || {
        if spaces.is_empty() {
            "The log has no spaces.".to_owned()
        } else {
            spaces.iter().map(line).collect()
        }
    };
    out.print(&json!({"format": format, "spaces": heads}), text)
}
