//! Brings spaces back from a backup or an export, while no server has them.

use osmos_kernel::{Kernel, Logged};
use osmos_model::{
    Seq, SpaceName,
    record::{Damaged, Record},
};
use osmos_store::{End, Error, Item, Loader, Postgres, Result, Store};

use crate::{Clock, Entropy};

/// Replays logs, one after another, to check that each leads to a state.
#[derive(Default)]
pub struct Replay(Option<(SpaceName, Kernel)>);

impl Replay {
    pub fn follow(&mut self, space: &SpaceName, record: &Record) -> std::result::Result<(), Damaged> {
        self.0.take_if(|(last, _)| last != space);
        let (_, kernel) = self.0.get_or_insert_with(|| (space.clone(), Kernel::new(space.clone())));
        kernel.apply(&Logged::open(record)?)
    }
}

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
            let replayed = Logged::open(record).and_then(|logged| self.kernel.apply(&logged));
            replayed.map_err(|damage| Error::Damaged { space: self.space.clone(), damage })?;
        }
        self.loader.add(item)
    }

    /// Skips ahead, and voids what the lost end of the log may have ended. Returns the new head.
    pub fn finish(self, clock: Clock, entropy: &Entropy) -> Result<Seq> {
        let entries = self.kernel.restored(entropy.draw(), clock.read());
        let head = entries.last().map(|last| last.record.seq).unwrap_or_default();
        entries.into_iter().try_for_each(|entry| self.loader.add(Item::Record(entry.record))).map(|()| head)
    }
}

/// Does the same for a space whose database has lost the end of its log. Returns the new head, or `None` if a node has it.
pub async fn mark_restored(store: &Postgres, space: &SpaceName, entropy: &Entropy) -> Result<Option<Seq>> {
    if !store.claim(space, &store.tenant(space).await?).await? {
        return Ok(None);
    }
    let mut kernel = Kernel::new(space.clone());
    while let records @ [_, ..] =
        &store.read(space, kernel.head().next()..Seq::MAX, End::Oldest, 4_096).await?[..]
    {
        let replayed = records.iter().try_for_each(|record| kernel.apply(&Logged::open(record)?));
        replayed.map_err(|damage| Error::Damaged { space: space.clone(), damage })?;
    }
    let head = kernel.head();
    let reading = Clock::System.read();
    let records =
        Vec::from_iter(kernel.restored(entropy.draw(), reading).into_iter().map(|entry| entry.record));
    let restored = records.last().map(|last| last.seq);
    store.append(space, head, records).await?;
    store.release(space, None, Some(reading.wall)).await.map(|()| restored)
}
