//! The order in which items are posted: a topological sort, by Kahn's algorithm.

use std::collections::BTreeSet;

use crate::{Error, entry::Entry, error::quoted, state::State};

/// How many items the error about a cycle names.
const NAMED_IN_CYCLE: usize = 6;

/// The open entries, each after its blockers and its subtasks, and otherwise as in the file.
///
/// A task names its blockers and its parts when it is posted, so those must be on the board by then.
pub(crate) fn posting_order(entries: &[Entry]) -> Result<Vec<usize>, Error> {
    let open = || entries.iter().enumerate().filter(|(_, entry)| entry.state == State::Open);
    let mut followers = vec![Vec::new(); entries.len()];
    let mut waits = vec![0_usize; entries.len()];
    for (index, entry) in open() {
        for &blocker in &entry.after {
            followers[blocker].push(index);
            waits[index] += 1;
        }
        if let Some(parent) = entry.parent {
            followers[index].push(parent);
            waits[parent] += 1;
        }
    }

    let mut ready: BTreeSet<usize> =
        open().map(|(index, _)| index).filter(|&index| waits[index] == 0).collect();
    let mut order = Vec::new();
    while let Some(index) = ready.pop_first() {
        order.push(index);
        for &follower in &followers[index] {
            waits[follower] -= 1;
            if waits[follower] == 0 {
                ready.insert(follower);
            }
        }
    }

    let stuck = open().filter(|(index, _)| waits[*index] > 0);
    let titles: Vec<String> =
        stuck.take(NAMED_IN_CYCLE).map(|(_, entry)| quoted(&entry.item.title)).collect();
    if titles.is_empty() {
        return Ok(order);
    }
    Err(Error::invalid(
        format!("these wait for each other, or for one that does: {}", titles.join(", ")),
        "break the cycle; nothing was imported",
    ))
}
