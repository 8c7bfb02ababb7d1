//! Whole spaces, out of a data folder or a backup and into a data folder.

use std::{
    collections::HashSet,
    fs::{self, File},
    path::{Path, PathBuf},
};

use osmos_model::{
    Digest, Seq, SpaceName,
    record::{Chain, Damaged, Record},
};
use rusqlite::Connection;

use super::{
    Verified, blobs, failed, folder,
    log::{self, SpaceId},
    pool,
};
use crate::{End, Error, Result};

/// Not named as a log is, so that no server starts on a backup that has not been restored.
const BACKUP: &str = "backup.db";

/// A part of a space. A blob comes before the first record that names it.
pub enum Item {
    Record(Record),
    Blob(Vec<u8>),
}

/// A log that a server may be writing. It is read in short steps, so that a slow reader holds up no erasure.
pub struct Source {
    db: Connection,
    folder: PathBuf,
}

impl Source {
    pub fn data(folder: &Path) -> Result<Self> {
        Self::open(folder, folder::LOG)
    }

    pub fn backup(folder: &Path) -> Result<Self> {
        Self::open(folder, BACKUP)
    }

    fn open(folder: &Path, file: &str) -> Result<Self> {
        let path = folder.join(file);
        if !path.is_file() {
            return Err(Error::Missing(folder.to_owned()));
        }
        folder::check_header(&path)?;
        let db = pool::open_to_read(&path)?;
        folder::check_format(&db, &path)?;
        Ok(Self { db, folder: folder.to_owned() })
    }

    pub fn format(&self) -> Result<u32> {
        folder::check_format(&self.db, &self.folder)
    }

    /// Oldest first.
    pub fn spaces(&self) -> Result<Vec<SpaceName>> {
        Ok(log::spaces(&self.db)?.into_iter().map(|(space, _)| space).collect())
    }

    pub(super) fn has_strays(&self) -> Result<bool> {
        log::has_strays(&self.db)
    }

    /// Shows `visit` a space up to the head that it has now, and checks its hashes on the way.
    pub fn read<E: From<Error>>(
        &self,
        space: &SpaceName,
        mut visit: impl FnMut(Item) -> std::result::Result<(), E>,
    ) -> std::result::Result<Verified, E> {
        let mut chain = Chain::default();
        let mut blobs = HashSet::new();
        let id = self.id(space)?;
        let end = log::head(&self.db, id).map_or(Seq::MAX, Seq::next);
        let damaged = |damage| match self.has_erasure_from(id, end) {
            true => Error::Overtaken(space.clone()),
            false => Error::Damaged { space: space.clone(), damage },
        };
        let mut limit = 4_096;
        loop {
            let next = chain.seq.next();
            let records = match log::read(&self.db, id, next..end, End::Oldest, limit) {
                // Singly from here, to find the last event that can be read.
                Err(Error::Malformed) if limit > 1 => {
                    limit = 1;
                    continue;
                }
                Err(Error::Malformed) => {
                    Err(damaged(Damaged { seq: next, cause: "its page of the file can't be read".into() }))?
                }
                records => records?,
            };
            if records.is_empty() {
                chain.finish().map_err(damaged)?;
                return Ok(Verified {
                    space: space.clone(),
                    events: chain.events,
                    seq: chain.seq,
                    head: chain.head,
                });
            }
            for record in records {
                chain.follow(&record).map_err(damaged)?;
                if let Some(hash) = record.blob().filter(|hash| blobs.insert(*hash)) {
                    let lost = || {
                        damaged(Damaged {
                            seq: record.seq,
                            cause: "its file in `blobs` is missing or changed".into(),
                        })
                    };
                    visit(Item::Blob(blobs::read(&self.folder, id, hash)?.ok_or_else(lost)?))?;
                }
                visit(Item::Record(record))?;
            }
        }
    }

    fn has_erasure_from(&self, space: SpaceId, mut first: Seq) -> bool {
        let is_erasure =
            |record: &Record| record.envelope().is_ok_and(|envelope| !envelope.core.erases.is_empty());
        while let Ok(records) = log::read(&self.db, space, first..Seq::MAX, End::Oldest, usize::MAX)
            && let Some(last) = records.last()
        {
            if records.iter().any(is_erasure) {
                return true;
            }
            first = last.seq.next();
        }
        false
    }

    fn id(&self, space: &SpaceName) -> Result<SpaceId> {
        let found = log::spaces(&self.db)?.into_iter().find(|(name, _)| name == space);
        found.map(|(_, id)| id).ok_or_else(|| Error::Missing(self.folder.clone()))
    }
}

/// Copies a data folder's log and blobs to a new folder, and checks the copy. A server may be running.
pub fn backup(data: &Path, to: &Path) -> Result<Vec<Verified>> {
    let Source { db, .. } = Source::data(data)?;
    if to.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::Occupied { path: to.to_owned(), what: "files in it".into() });
    }
    let partial = format!("{BACKUP}.partial");
    let unusable = |cause| Error::Folder { path: to.to_owned(), cause };
    folder::create(to).map_err(unusable)?;
    let file = folder::create_private(&to.join(&partial)).map_err(unusable)?;
    db.execute("VACUUM INTO ?", [to.join(&partial).to_string_lossy()])?;
    file.sync_all().map_err(unusable)?;

    let copy = Source { folder: data.to_owned(), ..Source::open(to, &partial)? };
    let check = |space: &SpaceName| {
        let id = copy.id(space)?;
        copy.read(space, |item| {
            if let Item::Blob(bytes) = item {
                blobs::save(to, id, Digest::of(&bytes), &bytes)
            } else {
                Ok(())
            }
        })
    };
    let spaces = copy.spaces()?.iter().map(check).collect::<Result<_>>()?;
    fs::rename(to.join(&partial), to.join(BACKUP))
        .and_then(|()| File::open(to)?.sync_all())
        .map_err(unusable)?;
    Ok(spaces)
}

/// Adds spaces to a data folder that no server has: all of them, or if it is dropped, none.
pub struct Loader {
    db: Connection,
    folder: PathBuf,
    space: SpaceId,
    _lock: File,
}

impl Loader {
    pub fn open(folder: &Path) -> Result<Self> {
        let (lock, db) = folder::open(folder)?;
        db.execute_batch("BEGIN IMMEDIATE")?;
        Ok(Self { db, folder: folder.to_owned(), space: SpaceId(0), _lock: lock })
    }

    pub fn begin(&mut self, space: &SpaceName) -> Result<()> {
        if log::spaces(&self.db)?.iter().any(|(name, _)| name == space) {
            return Err(Error::Occupied {
                path: self.folder.clone(),
                what: format!("a space called {space}"),
            });
        }
        self.space = log::space_or_new(&self.db, space)?;
        Ok(())
    }

    pub fn add(&mut self, item: Item) -> Result<()> {
        match item {
            Item::Record(record) => log::insert(&self.db, self.space, &[record]),
            Item::Blob(bytes) => blobs::save(&self.folder, self.space, Digest::of(&bytes), &bytes),
        }
    }

    pub fn commit(self) -> Result<()> {
        self.db.execute_batch("COMMIT").map_err(failed)
    }
}
