//! What reading a file gives.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::Serialize;

use crate::identity::{Identities, Imported, Recognizer};

/// What an import would post, and what it would leave out.
#[derive(Debug, Serialize)]
pub struct Plan {
    /// In posting order: an item follows all that it waits for, and all its subtasks.
    #[serde(rename = "tasks")]
    pub items: Vec<Item>,
    /// In the file's order.
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
    /// How many items are ticked or closed.
    pub done: usize,
    /// Every item that is not imported, since the board may have it from an earlier import.
    #[serde(skip)]
    pub left_out: Vec<LeftOut>,
    #[serde(skip)]
    pub(crate) identities: Identities,
}

/// A task to post.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Item {
    /// What the retry key is hashed from. Call [`Plan::recognize`] before relying on it.
    pub id: String,
    /// The id that earlier versions of Osmos gave this item, if that differs.
    #[serde(skip)]
    pub earlier_id: Option<String>,
    pub title: String,
    pub text: String,
    /// Where it comes from: a tracker's name for it, or a checklist's heading.
    pub source: String,
    /// From 0, which is taken first, to 4.
    pub priority: Option<u8>,
    /// The ids of the items that it waits for, including those that its parent waits for.
    pub after: BTreeSet<String>,
    /// The id of the item that it is a subtask of.
    pub parent: Option<String>,
}

/// Something that looks like open work, and is not imported.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Skipped {
    pub title: String,
    pub reason: String,
}

#[derive(Clone, Debug)]
pub struct LeftOut {
    /// As [`Item::id`].
    pub id: String,
    pub title: String,
    pub why: Absence,
    pub(crate) entry: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    Done,
    Cancelled,
    HeldBack,
}

/// What the board can hold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Items in a plan.
    pub open_items: usize,
    /// Items that one item waits for, and subtasks of one item.
    pub links: usize,
    /// Waits of one item for another, in all.
    pub total_links: usize,
}

impl Plan {
    /// Whether its items are known only by their titles, so that one which is reworded looks new.
    pub fn is_checklist(&self) -> bool {
        !self.identities.checkboxes.is_empty()
    }

    /// Gives each item that the board already has the id under which it was posted, and each new item an id
    /// that is free. `after` and `parent` follow. `find` returns the task that was posted under an id, whether
    /// or not that task has ended.
    pub fn recognize(&mut self, find: impl Fn(&str) -> Option<Imported>) {
        let checkbox_ids = Recognizer::new(&self.identities, &find).into_ids();
        let mut taken_aliases = HashSet::new();
        let aliases = &self.identities.aliases;
        let mut id_on_board = |entry: usize, id: &str, title: &str| {
            if let Some(id) = checkbox_ids.get(entry) {
                return Some(id.clone());
            }
            let aliases = aliases.get(&entry).filter(|_| find(id).is_none())?;
            let alias = aliases.iter().find_map(|alias| alias.on_board(title, &find))?;
            taken_aliases.insert(alias).then(|| alias.clone())
        };
        let mut new_ids = HashMap::new();
        for (item, entry) in self.items.iter().zip(&self.identities.posted) {
            new_ids.extend(id_on_board(*entry, &item.id, &item.title).map(|id| (item.id.clone(), id)));
        }
        for item in &mut self.left_out {
            if let Some(id) = id_on_board(item.entry, &item.id, &item.title) {
                item.id = id;
            }
        }

        let renamed = |id: &String| new_ids.get(id).unwrap_or(id).clone();
        for item in &mut self.items {
            item.id = renamed(&item.id);
            item.after = item.after.iter().map(renamed).collect();
            item.parent = item.parent.as_ref().map(renamed);
        }
    }
}
