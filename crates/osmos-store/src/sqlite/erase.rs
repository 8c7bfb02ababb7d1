//! An erasure's rows and files. A marker file lets the next start finish its work after a crash.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use osmos_model::{Digest, SpaceName, limits, record::Record};
use rusqlite::Connection;

use super::{
    blobs, failed,
    folder::{absent_is_fine, create_private},
    log::{self, SpaceId},
};
use crate::{Redaction, Result};

/// A line for each blob that is to go: the id of its erasure, its space and its hash.
const MARKER: &str = "erasing";
const RUNS: &str = "runs";
/// The folder, in a run's, in which models' conversations are kept.
const CONVERSATIONS: &str = "conversations";

/// The part that is in the erasure's own transaction.
pub(super) fn begin(
    db: &Connection,
    folder: &Path,
    space: SpaceId,
    records: &[Record],
    redaction: &Redaction,
) -> Result<()> {
    let erasure = records.last().map(|last| last.id).unwrap_or_default();
    let lines: String =
        redaction.blobs.iter().map(|blob| format!("{erasure} {} {blob}\n", space.0)).collect();
    let mut marker = create_private(&folder.join(MARKER)).map_err(failed)?;
    marker.write_all(lines.as_bytes()).and(marker.sync_all()).map_err(failed)?;
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;

    for rewrite in &redaction.rewrites {
        let mut records = log::fetch_in(db, space, &[rewrite.seq])?;
        records.iter_mut().for_each(|record| record.rewrite(rewrite.clone()));
        log::insert(db, space, &records)?;
    }
    Ok(())
}

/// Whether an erasure has begun whose text may still be in the files.
pub(super) fn is_unfinished(folder: &Path) -> bool {
    folder.join(MARKER).exists()
}

/// Removes the blobs of the erasures that have committed.
pub(super) fn remove_blobs(db: &Connection, folder: &Path) -> Result<()> {
    let Ok(marker) = fs::read_to_string(folder.join(MARKER)) else { return Ok(()) };
    for line in marker.lines() {
        if let [erasure, space, blob] = line.split(' ').collect::<Vec<_>>()[..]
            && let (Ok(erasure), Ok(space), Ok(blob)) =
                (erasure.parse::<Digest>(), space.parse(), blob.parse())
            && log::has_lately(db, SpaceId(space), erasure)?
        {
            absent_is_fine(fs::remove_file(blobs::path(folder, SpaceId(space), blob))).map_err(failed)?;
        }
    }
    // The same bytes may be submitted again, and must then stay.
    File::create(folder.join(MARKER)).and_then(|marker| marker.sync_all()).map_err(failed)
}

pub(super) fn finish(db: &Connection, folder: &Path) -> Result<()> {
    remove_blobs(db, folder)?;
    absent_is_fine(fs::remove_file(folder.join(MARKER))).map_err(failed)
}

/// The blobs and the work folder of a space that has been deleted.
pub(super) fn remove_files(folder: &Path, name: &SpaceName, space: SpaceId) -> Result<()> {
    absent_is_fine(blobs::remove_all(folder, space)).map_err(failed)?;
    absent_is_fine(fs::remove_dir_all(folder.join(RUNS).join(&**name))).map_err(failed)
}

/// It comes before the commit, because after a crash nothing remembers the texts.
pub(super) fn mask_work_folder(folder: &Path, space: &SpaceName, redaction: &Redaction) -> Result<()> {
    let work = folder.join(RUNS).join(&**space);
    let masked = if redaction.reaches_all_files { work.clone() } else { work.join(CONVERSATIONS) };
    let visit = |path: &Path| {
        let is_masked = path.starts_with(&masked);
        if !is_masked && redaction.blobs.is_empty() {
            return Ok(());
        }
        let mut bytes = fs::read(path)?;
        if is_masked && redaction.mask.cover_file(&mut bytes) {
            fs::write(path, bytes)
        } else if redaction.blobs.contains(&Digest::of(&bytes)) {
            fs::remove_file(path)
        } else {
            Ok(())
        }
    };
    each_file(&work, &visit).map_err(failed)
}

/// Links are not followed, since they may lead out of the data folder.
fn each_file(path: &Path, visit: &impl Fn(&Path) -> io::Result<()>) -> io::Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    if metadata.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| absent_is_fine(each_file(&entry?.path(), visit)))
    } else if metadata.is_file() && metadata.len() <= limits::INPUT_BYTES as u64 {
        visit(path)
    } else {
        Ok(())
    }
}
