//! What reading a file gives.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::identity::Identities;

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
