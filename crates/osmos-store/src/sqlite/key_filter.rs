//! A Bloom filter in front of the index of keys. Nearly every key is new, and this says so with no read of the file.

use fastbloom::BloomFilter;
use osmos_model::record::Key;
use rusqlite::Connection;

use super::log::SpaceId;
use crate::Result;

/// How often a new key has to be looked up all the same. It costs 19 bits a key.
const FALSE_POSITIVES: f64 = 0.0001;
/// A new filter has room for so many times the keys that there are, so that it is seldom made anew.
const HEADROOM: usize = 4;
/// No filter is larger than this many keys need, which is 10 MB. With more keys, more lookups reach the file.
const MOST_KEYS: usize = 1 << 22;

/// What is known in memory of the keys that the file has for one space.
#[derive(Default)]
pub(super) enum InFile {
    #[default]
    Nothing,
    /// After a start, until keys are next moved to the file. So a quiet space takes no memory for its old keys.
    Unknown,
    Filtered {
        filter: BloomFilter,
        keys: usize,
        room: usize,
    },
}

impl InFile {
    pub(super) fn read(db: &Connection, space: SpaceId) -> Result<Self> {
        let count = "SELECT count(*) FROM keys WHERE space = ?";
        let keys = db.query_row(count, [space.0], |row| row.get::<_, i64>(0))? as usize;
        let room = (HEADROOM * keys).clamp(1, MOST_KEYS);
        let mut filter = BloomFilter::with_false_pos(FALSE_POSITIVES).expected_items(room);
        let mut select = db.prepare("SELECT key FROM keys WHERE space = ?")?;
        for key in select.query_map([space.0], |row| row.get(0).map(Key))? {
            filter.insert(&key?);
        }
        Ok(Self::Filtered { filter, keys, room })
    }

    pub(super) fn may_have(&self, key: &Key) -> bool {
        match self {
            Self::Nothing => false,
            Self::Unknown => true,
            Self::Filtered { filter, .. } => filter.contains(key),
        }
    }

    pub(super) fn add<'a>(&mut self, added: impl Iterator<Item = &'a Key>) {
        for key in added {
            match self {
                Self::Nothing | Self::Unknown => *self = Self::Unknown,
                Self::Filtered { filter, keys, .. } => {
                    filter.insert(key);
                    *keys += 1;
                }
            }
        }
    }

    /// Whether [`Self::read`] would give a better one.
    pub(super) fn needs_filter(&self) -> bool {
        match self {
            Self::Nothing => false,
            Self::Unknown => true,
            Self::Filtered { keys, room, .. } => keys > room && *room < MOST_KEYS,
        }
    }
}

#[cfg(test)]
mod tests {
    use osmos_model::Seq;

    use super::*;

    fn keys(numbers: std::ops::Range<u64>) -> Vec<Key> {
        numbers.map(|number| Key::outcome(Seq(number))).collect()
    }

    #[test]
    fn no_key_of_the_file_looks_new_and_few_new_ones_look_used() {
        let db = Connection::open_in_memory().unwrap();
        db.execute("CREATE TABLE keys (space, key)", []).unwrap();
        for key in keys(0..1_000) {
            db.execute("INSERT INTO keys VALUES (1, ?)", [key.0]).unwrap();
        }
        let mut in_file = InFile::read(&db, SpaceId(1)).unwrap();
        in_file.add(keys(1_000..4_000).iter());
        assert!(keys(0..4_000).iter().all(|key| in_file.may_have(key)));
        assert!(keys(4_000..8_000).iter().filter(|key| in_file.may_have(key)).count() < 40);

        assert!(!in_file.needs_filter());
        in_file.add(keys(4_000..4_001).iter());
        assert!(in_file.needs_filter());
    }
}
