//! Brings spaces back from a backup or an export, into a data folder that no server has.

use osmos_kernel::Kernel;
use osmos_model::{Seq, SpaceName};
use osmos_store::{Error, Item, Loader, Result};

use crate::{Clock, Entropy};

/// One space on its way into a [`Loader`].
pub struct Restoration<'a> {
    loader: &'a mut Loader,
    space: SpaceName,
    kernel: Kernel,
}

impl<'a> Restoration<'a> {
    pub fn begin(loader: &'a mut Loader, space: &SpaceName) -> Result<Self> {
        loader.begin(space)?;
        Ok(Self { loader, space: space.clone(), kernel: Kernel::new(space.clone()) })
    }

    pub fn add(&mut self, item: Item) -> Result<()> {
        if let Item::Record(record) = &item {
            let replayed = record.open().and_then(|logged| self.kernel.apply(&logged));
            replayed.map_err(|damage| Error::Damaged { space: self.space.clone(), damage })?;
        }
        self.loader.add(item)
    }

    /// Skips ahead, and voids what the lost end of the log may have ended. Returns the new head.
    pub fn finish(mut self, clock: Clock, entropy: &Entropy) -> Result<Seq> {
        self.kernel.start(entropy.draw(), clock.now());
        let entries = self.kernel.restored(clock.now());
        let head = entries.last().map(|last| last.record.seq).unwrap_or_default();
        entries.into_iter().try_for_each(|entry| self.loader.add(Item::Record(entry.record))).map(|()| head)
    }
}
