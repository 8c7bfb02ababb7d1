//! An item of the file, with its links. Entries refer to each other by their index in the graph.

use std::collections::BTreeSet;

use crate::{Item, state::State};

pub(crate) struct Entry {
    pub(crate) item: Item,
    pub(crate) state: State,
    pub(crate) parent: Option<usize>,
    pub(crate) after: BTreeSet<usize>,
}
