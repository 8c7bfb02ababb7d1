//! Reads the open work in a checklist or in an issue tracker's export. It opens no file and reads no clock.
//!
//! Each format's reader fills a `Graph` with all that the file lists, whether it is open, done or held back.
//! The graph then works out what can go on the board, and in which order.

mod checklist;
mod entry;
mod error;
mod format;
mod front_matter;
mod graph;
mod identity;
mod markdown;
mod mentions;
mod order;
mod plan;
mod priority;
mod state;
mod tracker;

use std::time::SystemTime;

pub use error::Error;
pub use identity::Imported;
pub use plan::{Absence, Item, LeftOut, Limits, Plan, Skipped};

use crate::{format::Format, graph::Graph};

/// Reads `text` in whichever format it has.
///
/// `file` is the file's path, which tells its items from those of other files. Standard input has none.
/// Work that is deferred until after `now` is held back.
pub fn read(text: &str, file: Option<&str>, now: SystemTime, limits: Limits) -> Result<Plan, Error> {
    let text = unix_line_endings(text);
    let mut graph = Graph::new(limits);
    match Format::of(&text, file)? {
        Format::Json => tracker::read_json(&text, now, &mut graph)?,
        Format::TaskFile => tracker::backlog::read(&text, file, &mut graph)?,
        Format::Checklist => checklist::read(&text, file, now, &mut graph)?,
    }
    graph.into_plan()
}

fn unix_line_endings(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}
