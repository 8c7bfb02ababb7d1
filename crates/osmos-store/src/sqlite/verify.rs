//! Checks every hash of a data folder. It only reads, so a server may be running.

use osmos_model::{Digest, Seq, SpaceName};

use super::{Item, Source};
use crate::{Error, Result};

pub struct Verified {
    pub space: SpaceName,
    pub events: u64,
    pub seq: Seq,
    pub head: Digest,
}

/// `progress` is told of the events that have been checked.
pub fn verify(folder: &std::path::Path, mut progress: impl FnMut(usize)) -> Result<Vec<Verified>> {
    let source = Source::data(folder)?;
    let mut count = |item| {
        progress(usize::from(matches!(item, Item::Record(_))));
        Ok::<_, Error>(())
    };
    let spaces: Vec<_> =
        source.spaces()?.iter().map(|space| source.read(space, &mut count)).collect::<Result<_>>()?;
    if source.events()? != spaces.iter().map(|space| space.events).sum::<u64>() {
        return Err(Error::Failed("the log holds events that belong to no space".into()));
    }
    Ok(spaces)
}
