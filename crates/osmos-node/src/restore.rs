//! Brings spaces back from a backup or an export, while no server has them.

use osmos_kernel::{Kernel, Logged};
use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Damaged, Record},
};
use osmos_store::{End, Error, Item, Postgres, Result, Store};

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

/// One space on its way back.
pub struct Restoration {
    space: SpaceName,
    kernel: Kernel,
}

impl Restoration {
    pub fn begin(space: &SpaceName) -> Self {
        Self { space: space.clone(), kernel: Kernel::new(space.clone()) }
    }

    /// Checks that the next item leads to a state, and gives it back.
    pub fn follow(&mut self, item: Item) -> Result<Item> {
        if let Item::Record(record) = &item {
            let replayed = Logged::open(record).and_then(|logged| self.kernel.apply(&logged));
            replayed.map_err(|damage| Error::Damaged { space: self.space.clone(), damage })?;
        }
        Ok(item)
    }

    /// Gives `add` the records that skip ahead, and void what the lost end of the log may have ended. Returns the new head and its id.
    pub fn finish(self, entropy: &Entropy, mut add: impl FnMut(Item) -> Result<()>) -> Result<(Seq, Digest)> {
        let mut head = Default::default();
        for entry in self.kernel.restored(entropy.draw(), Clock::System.read()) {
            head = (entry.record.seq, entry.record.id);
            add(Item::Record(entry.record))?;
        }
        Ok(head)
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
