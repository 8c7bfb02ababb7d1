//! Checks every hash of a data folder. It only reads, so a server may be running.

use std::path::Path;

use osmos_model::{
    Digest, Kind, Seq, SpaceName,
    record::{Damaged, Record},
};

use super::{blobs, folder, log, pool};
use crate::{End, Error, Result};

pub struct Verified {
    pub space: SpaceName,
    pub events: u64,
    pub seq: Seq,
    pub head: Digest,
}

/// `progress` is told of each batch of events that has been checked.
pub fn verify(folder: &Path, mut progress: impl FnMut(usize)) -> Result<Vec<Verified>> {
    let path = folder.join(folder::LOG);
    if !path.is_file() {
        return Err(Error::Missing(folder.to_owned()));
    }
    folder::check_header(&path)?;
    let db = pool::open_to_read(&path)?;
    let db = db.unchecked_transaction()?;
    folder::check_format(&db, &path)?;

    let mut spaces = Vec::new();
    for (space, id) in log::spaces(&db)? {
        let mut verified = Verified { space: space.clone(), events: 0, seq: Seq(0), head: Digest::default() };
        let damaged = |damage| Error::Damaged { space: space.clone(), damage };
        loop {
            let records = log::read(&db, id, verified.seq.next()..Seq::MAX, End::Oldest, 4_096)?;
            if records.is_empty() {
                break;
            }
            for record in &records {
                record.verify(&verified.head).map_err(damaged)?;
                if let Some(hash) = blob_of(record)
                    && blobs::read(folder, id, hash)?.is_none()
                {
                    return Err(damaged(Damaged {
                        seq: record.seq,
                        cause: "its file in `blobs` is missing or changed".into(),
                    }));
                }
                (verified.events, verified.seq, verified.head) = (verified.events + 1, record.seq, record.id);
            }
            progress(records.len());
        }
        if verified.events == 0 {
            return Err(damaged(Damaged { seq: Seq(1), cause: "it is missing".into() }));
        }
        spaces.push(verified);
    }
    let rows: i64 = db.query_row("SELECT count(*) FROM events", [], |row| row.get(0))?;
    if rows as u64 != spaces.iter().map(|space| space.events).sum::<u64>() {
        return Err(Error::Failed("the log holds events that belong to no space".into()));
    }
    Ok(spaces)
}

/// The hash of a submission whose content is not in the log.
fn blob_of(record: &Record) -> Option<Digest> {
    let is_submission = record.envelope().ok()?.r#type.kind() == Kind::ArtifactSubmitted;
    let event = is_submission.then(|| record.open().ok())??.event;
    event.text("hash").filter(|_| event.text("text").is_none())?.parse().ok()
}
