use std::{
    io::{IsTerminal, Write},
    path::{Path, PathBuf},
};

use anstream::eprintln;
use osmos_client::Client;
use osmos_model::{
    Digest, Seq,
    api::word,
    artifact::{ArtifactQuery, ArtifactStage, ArtifactStatus},
    text::{counted, grouped, one_line, printable},
};
use osmos_runner::Folder;
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::{Failure, Result},
    output::{Output, table},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The artifact to print. With none, they are listed
    artifact: Option<String>,
    /// Print an earlier version
    #[arg(long, value_name = "VERSION", requires = "artifact")]
    at: Option<Seq>,
    /// Write those that are approved to this folder
    #[arg(long, value_name = "DIR", conflicts_with = "artifact")]
    out: Option<PathBuf>,
    /// Write those that are not approved too
    #[arg(long, requires = "out")]
    all: bool,
    /// Their room [default: main]
    #[arg(long)]
    room: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let work = async |client: &Client| {
        if let Some(name) = &args.artifact {
            return print(
                &client.artifact(name, &ArtifactQuery { version: args.at, room: args.room.clone() }).await?,
                out,
            );
        }
        let mut found = client.artifacts().await?;
        let room = args.room.as_deref().or(args.out.is_some().then_some("main"));
        found.artifacts.retain(|it| room.is_none_or(|room| it.room.eq_ignore_ascii_case(room)));
        if let Some(folder) = &args.out {
            found.artifacts = export(client, found.artifacts, folder, args.all).await?;
        } else if found.artifacts.is_empty() {
            eprintln!("There are no artifacts.");
        }
        let row = |it: &ArtifactStatus| {
            [
                it.artifact.to_string(),
                it.room.to_string(),
                it.version.0.to_string(),
                word(&it.stage),
                it.author.to_string(),
                it.repairs.to_string(),
                grouped(it.bytes),
            ]
        };
        out.print(&found, || {
            table(
                ["ARTIFACT", "ROOM", "VERSION", "STAGE", "AUTHOR", "REPAIRS", "BYTES"],
                found.artifacts.iter().map(row),
            )
        })
    };
    args.connect.with(Needs::Space, work).await
}

/// A pipe gets the exact bytes, and a terminal nothing that could steer it.
fn print(bytes: &[u8], out: Output) -> Result {
    if !out.json && !std::io::stdout().is_terminal() {
        return Ok(std::io::stdout().write_all(bytes)?);
    }
    let text = str::from_utf8(bytes)
        .map_err(|_| Failure::invalid("this artifact is not text", "send it to a file, without --json"))?;
    out.print(&json!({"text": text, "hash": Digest::of(bytes)}), || printable(text))
}

/// Returns those that it wrote. Agents chose the names, so a file that is in the way is kept under another.
pub(crate) async fn export(
    client: &Client,
    mut artifacts: Vec<ArtifactStatus>,
    path: &Path,
    all: bool,
) -> Result<Vec<ArtifactStatus>> {
    let folder = Folder(path.to_owned());
    let count = artifacts.len();
    artifacts.retain(|it| all || it.stage == ArtifactStage::Approved);
    for artifact in artifacts.iter().filter(|it| !folder.has(it)) {
        let old = folder.path(&artifact.artifact)?;
        let kept = (1..)
            .map(|number| old.with_added_extension(format!("~{number}~")))
            .find(|kept| kept.symlink_metadata().is_err());
        if let Some(kept) = kept.filter(|_| old.is_file()) {
            std::fs::copy(&old, &kept).map_err(|error| Failure::file("keep", &old, &error))?;
            eprintln!("What was there is kept as {}.", one_line(&kept.to_string_lossy()));
        }
        folder.fetch(client, artifact).await?;
    }
    let left = if count > artifacts.len() {
        format!(" Not approved, and left out: {}.", count - artifacts.len())
    } else {
        String::new()
    };
    eprintln!("Wrote {} to {}.{left}", counted(artifacts.len(), "artifact"), path.display());
    Ok(artifacts)
}
