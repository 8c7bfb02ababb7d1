//! Everything that a file lists, and the rules that decide what of it is imported.
//!
//! 1. What is done or dropped blocks nothing.
//! 2. What blocks an item blocks its subtasks, and an item that is held back holds back its subtasks.
//! 3. What waits for held-back work is held back. So is the parent of held-back work, since a parent waits for
//!    its subtasks. The parent's other subtasks can start, so they are imported without it.

use std::collections::{BTreeSet, VecDeque};

use crate::{
    Absence, Error, Item, LeftOut, Limits, Plan, Skipped, entry::Entry, error::quoted, identity::Identities,
    order::posting_order, state::State,
};

/// More warnings than this are only counted.
const MAX_WARNINGS: usize = 100;

/// Every link copies an id, so a very long id would multiply the size of the file.
const MAX_ID_BYTES: usize = 1_024;

pub(crate) struct Graph {
    pub(crate) entries: Vec<Entry>,
    pub(crate) identities: Identities,
    warnings: Vec<String>,
    warning_count: usize,
    limits: Limits,
    link_count: usize,
}

impl Graph {
    pub(crate) fn new(limits: Limits) -> Self {
        Self {
            entries: Vec::new(),
            identities: Identities::default(),
            warnings: Vec::new(),
            warning_count: 0,
            limits,
            link_count: 0,
        }
    }

    /// Returns the new entry's index.
    pub(crate) fn add(&mut self, item: Item, state: State) -> usize {
        self.entries.push(Entry { item, state, parent: None, after: BTreeSet::new() });
        self.entries.len() - 1
    }

    pub(crate) fn warn(&mut self, warning: String) {
        self.warning_count += 1;
        if self.warning_count <= MAX_WARNINGS {
            self.warnings.push(warning);
        }
    }

    pub(crate) fn is_unfinished(&self, index: usize) -> bool {
        self.entries[index].state.is_unfinished()
    }

    pub(crate) fn hold(&mut self, index: usize, reason: String) {
        self.entries[index].state.restrict(Some(State::Held(reason)));
    }

    /// Makes `waiter` wait for each of `blockers` that is unfinished.
    pub(crate) fn wait_for(&mut self, waiter: usize, blockers: &[usize]) -> Result<(), Error> {
        if !self.is_unfinished(waiter) {
            return Ok(());
        }
        for &blocker in blockers {
            if blocker == waiter || !self.is_unfinished(blocker) {
                continue;
            }
            let entry = &mut self.entries[waiter];
            entry.after.insert(blocker);
            // A repeated link counts too, so that the limit also bounds the time that linking takes.
            self.link_count += 1;
            let Limits { links, total_links, .. } = self.limits;
            if entry.after.len() > links || self.link_count > total_links {
                return Err(Error::too_large(
                    format!("{} and those before it wait for too many others", quoted(&entry.item.title)),
                    format!("keep it to {links} for one item, and {total_links} in all"),
                ));
            }
        }
        Ok(())
    }

    /// Notes a blocker that the file lacks. Many exports leave closed work out, so the blocker holds `waiter`
    /// back only if it is known to be open.
    pub(crate) fn wait_for_missing(&mut self, waiter: usize, blocker: &str, is_known_open: bool) {
        let blocker = quoted(blocker);
        if is_known_open {
            self.hold(waiter, format!("it is blocked by {blocker}, which is not in the file"));
        } else if self.entries[waiter].state == State::Open {
            let title = quoted(&self.entries[waiter].item.title);
            self.warn(format!("{title} depends on {blocker}, which is not in the file and is taken as done"));
        }
    }

    pub(crate) fn into_plan(mut self) -> Result<Plan, Error> {
        self.detach_finished();
        self.hold_unexplained_blocks();
        self.pass_down_to_subtasks()?;
        self.hold_dependents();
        self.check_sizes()?;

        let order = posting_order(&self.entries)?;
        let items = order.iter().map(|&index| self.linked_item(index)).collect();
        self.identities.posted = order;

        let mut skipped = Vec::new();
        let mut done = 0;
        let mut left_out = Vec::new();
        for (index, Entry { item, state, .. }) in self.entries.into_iter().enumerate() {
            let (why, reason) = match state {
                State::Open | State::Blocked => continue,
                State::Done => (Absence::Done, None),
                State::Held(reason) => (Absence::HeldBack, Some(reason)),
                State::Dropped(reason) => (Absence::Cancelled, Some(reason)),
            };
            done += usize::from(why == Absence::Done);
            skipped.extend(reason.map(|reason| Skipped { title: item.title.clone(), reason }));
            left_out.push(LeftOut { id: item.id, title: item.title, why, entry: index });
        }
        if self.warning_count > MAX_WARNINGS {
            self.warnings.push(format!("{} more warnings are not shown", self.warning_count - MAX_WARNINGS));
        }
        Ok(Plan { items, skipped, warnings: self.warnings, done, left_out, identities: self.identities })
    }

    /// Leaves only links between unfinished entries, and holds back what can't be posted for lack of a title.
    fn detach_finished(&mut self) {
        let is_unfinished: Vec<bool> = self.entries.iter().map(|entry| entry.state.is_unfinished()).collect();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            entry
                .parent
                .take_if(|parent| !is_unfinished[*parent] || !is_unfinished[index] || *parent == index);
            entry.after.retain(|&blocker| is_unfinished[blocker] && is_unfinished[index]);
            if entry.item.title.trim().is_empty() {
                entry.item.title = entry.item.source.clone();
                entry.state.restrict(Some(State::Held("it has no title".into())));
            }
        }
    }

    /// Holds back what is marked as blocked and has no blocker so far.
    pub(crate) fn hold_unexplained_blocks(&mut self) {
        for entry in &mut self.entries {
            if entry.state == State::Blocked {
                entry.state = if entry.after.is_empty() {
                    State::Held("it is blocked by something that is not in the file".into())
                } else {
                    State::Open
                };
            }
        }
    }

    fn pass_down_to_subtasks(&mut self) -> Result<(), Error> {
        let tree = Tree::of(&self.entries);
        for &index in &tree.preorder {
            let Some(parent) = self.entries[index].parent else { continue };
            if matches!(self.entries[parent].state, State::Held(_)) {
                let title = quoted(&self.entries[parent].item.title);
                self.hold(index, format!("it is part of {title}, which is held back"));
            }
            // An epic often lists its own subtasks as blockers. Those must not wait for each other.
            let blockers = self.entries[parent].after.iter().copied();
            let inherited: Vec<usize> = blockers.filter(|&blocker| !tree.contains(parent, blocker)).collect();
            self.wait_for(index, &inherited)?;
        }
        Ok(())
    }

    fn hold_dependents(&mut self) {
        let mut dependents = vec![Vec::new(); self.entries.len()];
        let mut held = VecDeque::new();
        for (index, entry) in self.entries.iter().enumerate() {
            for &blocker in &entry.after {
                dependents[blocker].push(index);
            }
            dependents[index].extend(entry.parent);
            if matches!(entry.state, State::Held(_)) {
                held.push_back(index);
            }
        }
        while let Some(blocker) = held.pop_front() {
            for &dependent in &dependents[blocker] {
                if self.entries[dependent].state == State::Open {
                    let title = quoted(&self.entries[blocker].item.title);
                    self.hold(dependent, format!("it waits for {title}, which is held back"));
                    held.push_back(dependent);
                }
            }
        }
        for index in 0..self.entries.len() {
            if self.entries[index].parent.is_some_and(|parent| self.entries[parent].state != State::Open) {
                self.entries[index].parent = None;
            }
        }
    }

    fn check_sizes(&self) -> Result<(), Error> {
        let open = || self.entries.iter().filter(|entry| entry.state == State::Open);
        if open().count() > self.limits.open_items {
            return Err(Error::too_large(
                format!("the file has {} open items", open().count()),
                format!("a space holds {} open tasks", self.limits.open_items),
            ));
        }
        if let Some(entry) = open().find(|entry| entry.item.id.len() > MAX_ID_BYTES) {
            return Err(Error::too_large(
                format!("the id of {} is too long", quoted(&entry.item.title)),
                format!("keep an id to {MAX_ID_BYTES} bytes"),
            ));
        }
        let mut subtask_counts = vec![0; self.entries.len()];
        for parent in open().filter_map(|entry| entry.parent) {
            subtask_counts[parent] += 1;
            if subtask_counts[parent] > self.limits.links {
                return Err(Error::too_large(
                    format!("{} has too many subtasks", quoted(&self.entries[parent].item.title)),
                    format!("keep it to {} for one item", self.limits.links),
                ));
            }
        }
        Ok(())
    }

    fn linked_item(&self, index: usize) -> Item {
        let entry = &self.entries[index];
        let id = |&other: &usize| self.entries[other].item.id.clone();
        Item {
            after: entry.after.iter().map(id).collect(),
            parent: entry.parent.as_ref().map(id),
            ..entry.item.clone()
        }
    }
}

/// The entries in depth-first order, in which an entry's descendants directly follow it.
///
/// Entries whose parents form a cycle are left out. Ordering reports them.
struct Tree {
    preorder: Vec<usize>,
    positions: Vec<Option<usize>>,
    descendant_counts: Vec<usize>,
}

impl Tree {
    fn of(entries: &[Entry]) -> Self {
        let mut children = vec![Vec::new(); entries.len()];
        let mut stack = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            match entry.parent {
                Some(parent) => children[parent].push(index),
                None => stack.push(index),
            }
        }
        let mut preorder = Vec::new();
        let mut positions = vec![None; entries.len()];
        while let Some(index) = stack.pop() {
            positions[index] = Some(preorder.len());
            preorder.push(index);
            stack.extend(&children[index]);
        }
        let mut descendant_counts = vec![0; entries.len()];
        for &index in preorder.iter().rev() {
            if let Some(parent) = entries[index].parent {
                descendant_counts[parent] += descendant_counts[index] + 1;
            }
        }
        Self { preorder, positions, descendant_counts }
    }

    fn contains(&self, ancestor: usize, index: usize) -> bool {
        let positions = self.positions[ancestor].zip(self.positions[index]);
        positions.is_some_and(|(start, at)| (start..=start + self.descendant_counts[ancestor]).contains(&at))
    }
}
