//! Checks every hash of a data folder. It only reads, so a server may be running.

use std::path::Path;

use osmos_model::{Digest, Seq, SpaceName};

use super::{Item, Source};
use crate::{Check, Error, Result};

pub struct Verified {
    pub space: SpaceName,
    pub events: u64,
    pub seq: Seq,
    pub head: Digest,
}

/// A result for each space, so that one which is damaged hides nothing of the others.
pub fn verify(folder: &Path, check: Check<'_>) -> Result<Vec<Result<Verified>>> {
    let source = Source::data(folder)?;
    let mut results = Vec::new();
    for space in source.spaces()? {
        results.push(source.read(&space, |item| match item {
            Item::Record(record) => {
                check(&space, &record).map_err(|damage| Error::Damaged { space: space.clone(), damage })
            }
            Item::Blob(_) => Ok(()),
        }));
    }
    if results.iter().all(Result::is_ok) && source.has_strays()? {
        return Err(Error::Failed("the log holds events that belong to no space".into()));
    }
    Ok(results)
}
