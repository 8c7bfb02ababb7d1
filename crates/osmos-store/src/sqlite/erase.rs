//! Leaves no copy of an erased text in the data folder. A marker file lets the next start finish that after a crash.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use osmos_model::{Digest, SpaceName, limits, record::Record};
use rusqlite::Connection;

use super::{
    blobs,
    cache::Cache,
    failed,
    folder::create_private,
    log::{self, SpaceId},
};
use crate::{Redaction, Result};

/// A line for each blob that is to go: the id of its erasure, its space and its hash.
const MARKER: &str = "erasing";
/// Each waits five seconds for readers to leave the write-ahead file.
const CHECKPOINTS: usize = 6;

/// The part that is in the erasure's own transaction.
pub(super) fn begin(
    db: &Connection,
    folder: &Path,
    (name, space): (&SpaceName, SpaceId),
    records: &[Record],
    redaction: &Redaction,
) -> Result<()> {
    let line =
        records.last().zip(redaction.blob).map(|(last, blob)| format!("{} {} {blob}\n", last.id, space.0));
    let mut marker = create_private(&folder.join(MARKER)).map_err(failed)?;
    marker.write_all(line.unwrap_or_default().as_bytes()).and(marker.sync_all()).map_err(failed)?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
    // Before the commit, because after a crash nothing remembers the texts.
    mask_files(&folder.join("runs").join(&**name), redaction).map_err(failed)?;

    for rewrite in &redaction.rewrites {
        let mut records = log::fetch_in(db, space, &[rewrite.seq])?;
        records.iter_mut().for_each(|record| record.rewrite(rewrite.clone()));
        log::insert(db, space, &records)?;
    }
    Ok(())
}

/// At a start. The files can't be written anew on a full disk, which must not keep them from being read.
pub(super) fn resume(db: &Connection, folder: &Path, cache: &Cache) -> Result<()> {
    if folder.join(MARKER).exists() {
        cache.empty_if_damaged(db)?;
        cache.drop_derived()?;
    }
    if let Err(error) = finish(db, folder, cache) {
        tracing::error!(
            "erased text may remain in the files, until a start finds room for two more copies of the log: {error}"
        );
    }
    Ok(())
}

/// Does nothing unless an erasure has begun.
pub(super) fn finish(db: &Connection, folder: &Path, cache: &Cache) -> Result<()> {
    let Ok(marker) = fs::read_to_string(folder.join(MARKER)) else { return Ok(()) };
    for line in marker.lines() {
        if let [erasure, space, blob] = line.split(' ').collect::<Vec<_>>()[..]
            && let (Ok(erasure), Ok(space), Ok(blob)) =
                (erasure.parse::<Digest>(), space.parse(), blob.parse())
            && db.prepare("SELECT 1 FROM events WHERE id = ?")?.exists([erasure.0])?
        {
            absent_is_fine(fs::remove_file(blobs::path(folder, SpaceId(space), blob))).map_err(failed)?;
        }
    }
    cache.empty_if_damaged(db)?;
    cache.scrub()?;
    scrub(db)?;
    fs::remove_file(folder.join(MARKER)).map_err(failed)
}

/// A page that was split or freed keeps its old bytes, so the whole file is written anew.
pub(super) fn scrub(db: &Connection) -> Result<()> {
    db.execute_batch("VACUUM")?;
    for _ in 0..CHECKPOINTS {
        if !db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0))? {
            return Ok(());
        }
    }
    Err(failed("a long read keeps erased text in the write-ahead file until the next start"))
}

/// The blobs and the work folder of a space that has been deleted.
pub(super) fn remove_files(folder: &Path, name: &SpaceName, space: SpaceId) -> Result<()> {
    absent_is_fine(blobs::remove_all(folder, space)).map_err(failed)?;
    absent_is_fine(fs::remove_dir_all(folder.join("runs").join(&**name))).map_err(failed)
}

/// Links are not followed, since they may lead out of the data folder.
fn mask_files(path: &Path, redaction: &Redaction) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if metadata.is_dir() {
        return fs::read_dir(path)?
            .try_for_each(|entry| absent_is_fine(mask_files(&entry?.path(), redaction)));
    }
    if !metadata.is_file() || metadata.len() > limits::INPUT_BYTES as u64 {
        return Ok(());
    }
    let (mut bytes, mut has_changed) = (fs::read(path)?, false);
    if redaction.blob == Some(Digest::of(&bytes)) {
        return fs::remove_file(path);
    }
    // A model's conversation holds the text as JSON, and the arguments of its calls as JSON within JSON.
    let spellings = redaction.texts.iter().flat_map(|text| {
        let once = json_escaped(text);
        [json_escaped(&once), once, text.clone()]
    });
    for text in spellings.collect::<Vec<_>>().iter().map(String::as_bytes).filter(|text| !text.is_empty()) {
        let mut from = 0;
        while let Some(at) = bytes[from..].windows(text.len()).position(|window| window == text) {
            (from, has_changed) = (from + at + text.len(), true);
            bytes[from - text.len()..from].fill(b'*');
        }
    }
    if has_changed { fs::write(path, bytes) } else { Ok(()) }
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn absent_is_fine(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
