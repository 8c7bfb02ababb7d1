//! Recognises the items that the board already has, so that importing again adds only new ones.
//!
//! An issue has an id of its own. A checkbox has none, so it is known by its file, the checkboxes above it and
//! its title. Its heading is left out, so that renaming a heading or moving an item adds no task.
//!
//! Checkboxes that agree in all of that are *namesakes*. Their ids are numbered slots: `NAME-1`, `NAME-2`. The
//! file alone can't say which namesake has which slot, since a new one may be written above an old one. The
//! board can, because each task's `source` is the heading that it was under:
//!
//! ```text
//! The board has                 The file now has             Result
//! NAME-1, source "Backend"      # Frontend  - [ ] Test       new, in a free slot
//!                               # Backend   - [ ] Test       NAME-1, by its heading
//!
//! NAME-1, source "Backend"      # Server    - [ ] Test       NAME-1, which no heading claims
//! ```

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

/// Hex digits of a hash that an id keeps.
const NAME_DIGITS: usize = 16;

/// A ticked namesake leaves its slot empty. The search for slots ends after this many empty ones in a row.
const MAX_EMPTY_SLOTS: usize = 8;

/// A task that an earlier import posted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imported {
    pub title: String,
    /// Empty if the task has none.
    pub source: String,
}

/// What is needed to recognise a file's entries. All indices are those of the graph's entries.
#[derive(Debug, Default)]
pub(crate) struct Identities {
    /// The entry of each item of the plan.
    pub(crate) posted: Vec<usize>,
    pub(crate) checkboxes: Vec<Checkbox>,
    pub(crate) aliases: HashMap<usize, Vec<Alias>>,
}

/// Another id under which an issue may have been imported.
#[derive(Debug)]
pub(crate) enum Alias {
    /// Only this issue can have had the id.
    Unique(String),
    /// Issues of other repositories may have had the id, so the title must match too.
    Shared(String),
}

#[derive(Debug)]
pub(crate) struct Checkbox {
    pub(crate) scope: Scope,
    pub(crate) title: String,
    pub(crate) heading: String,
    /// How earlier versions of Osmos read its line, if they took it for a checkbox.
    pub(crate) earlier: Option<Earlier>,
}

/// That within which a checkbox's title names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scope {
    /// The file's path or, for standard input, the heading.
    Root(String),
    /// The checkbox that it is nested in.
    Under(usize),
}

#[derive(Debug)]
pub(crate) struct Earlier {
    pub(crate) id: String,
    pub(crate) heading: String,
}

impl Alias {
    pub(crate) fn on_board(&self, title: &str, find: impl Fn(&str) -> Option<Imported>) -> Option<&String> {
        match self {
            Self::Unique(id) => find(id).map(|_| id),
            Self::Shared(id) => find(id).filter(|task| task.title.trim() == title.trim()).map(|_| id),
        }
    }
}

impl Checkbox {
    /// The start of its id, given the ids of the checkboxes before it.
    fn name(&self, ids: &[String]) -> String {
        match &self.scope {
            Scope::Root(root) => hash(&[root, &self.title]),
            Scope::Under(parent) => hash(&[&ids[*parent], &self.title]),
        }
    }

    pub(crate) fn earlier_id(&self) -> Option<&str> {
        self.earlier.as_ref().map(|earlier| earlier.id.as_str())
    }

    fn is_under(&self, heading: &str) -> bool {
        self.heading == heading || self.earlier.as_ref().is_some_and(|earlier| earlier.heading == heading)
    }
}

/// A short hash of `parts`. Ids that are on users' boards depend on every detail of it.
pub(crate) fn hash(parts: &[&str]) -> String {
    let mut hasher = blake3::Hasher::new_keyed(&[0; blake3::KEY_LEN]);
    for part in parts {
        hasher.update(&(part.len() as u64).to_le_bytes());
        hasher.update(part.as_bytes());
    }
    hasher.finalize().to_hex()[..NAME_DIGITS].to_owned()
}

/// The ids as far as the file alone can tell them. Namesakes under several headings are told apart by those.
pub(crate) fn ids_from_file(checkboxes: &[Checkbox]) -> Vec<String> {
    let mut ids = vec![String::new(); checkboxes.len()];
    for group in namesakes(checkboxes) {
        let first = &checkboxes[group[0]];
        let name = first.name(&ids);
        let spans_headings = group.iter().any(|&index| checkboxes[index].heading != first.heading);
        let mut counts = HashMap::new();
        for index in group {
            let heading = &checkboxes[index].heading;
            let count = counts.entry(heading).or_insert(0);
            *count += 1;
            let name = if spans_headings { hash(&[&name, heading]) } else { name.clone() };
            ids[index] = slot_id(&name, *count);
        }
    }
    ids
}

/// The groups of namesakes, by their first member. So a checkbox's group comes after its parent's.
fn namesakes(checkboxes: &[Checkbox]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut places = HashMap::new();
    for (index, checkbox) in checkboxes.iter().enumerate() {
        let place = *places.entry((&checkbox.scope, &checkbox.title)).or_insert(groups.len());
        if place == groups.len() {
            groups.push(Vec::new());
        }
        groups[place].push(index);
    }
    groups
}

/// Works out the id of every checkbox, including those that are not posted, since their subtasks may be.
pub(crate) struct Recognizer<'a, F> {
    checkboxes: &'a [Checkbox],
    find: F,
    is_posted: Vec<bool>,
    /// Empty for a checkbox that has no id yet.
    ids: Vec<String>,
    used_ids: HashSet<String>,
    earlier_ids: HashSet<&'a str>,
}

impl<'a, F: Fn(&str) -> Option<Imported>> Recognizer<'a, F> {
    pub(crate) fn new(identities: &'a Identities, find: F) -> Self {
        let checkboxes = &identities.checkboxes;
        let posted: HashSet<&usize> = identities.posted.iter().collect();
        Self {
            checkboxes,
            find,
            is_posted: (0..checkboxes.len()).map(|index| posted.contains(&index)).collect(),
            ids: vec![String::new(); checkboxes.len()],
            used_ids: HashSet::new(),
            earlier_ids: checkboxes.iter().filter_map(Checkbox::earlier_id).collect(),
        }
    }

    pub(crate) fn into_ids(mut self) -> Vec<String> {
        for (index, checkbox) in self.checkboxes.iter().enumerate() {
            if let Some(id) = checkbox.earlier_id()
                && (self.find)(id).is_some_and(|task| checkbox.is_under(&task.source))
            {
                self.assign(index, id.to_owned());
            }
        }

        // Whether a checkbox, or one above it, has a namesake.
        let mut is_ambiguous = vec![false; self.checkboxes.len()];
        for group in namesakes(self.checkboxes) {
            let first = &self.checkboxes[group[0]];
            let name = first.name(&self.ids);
            self.assign_filled_slots(&group, &name);
            if group.len() > 1 || matches!(first.scope, Scope::Under(parent) if is_ambiguous[parent]) {
                for &index in &group {
                    is_ambiguous[index] = true;
                }
            } else if self.ids[group[0]].is_empty()
                && let Some(id) = first.earlier_id()
                && !self.used_ids.contains(id)
                && (self.find)(id).is_some()
            {
                self.assign(group[0], id.to_owned());
            }
            self.assign_free_slots(&group, &name);
        }
        self.ids
    }

    fn assign(&mut self, index: usize, id: String) {
        self.used_ids.insert(id.clone());
        self.ids[index] = id;
    }

    /// The members of `group` that have no id yet, each after the slot that its position suggests.
    fn unassigned(&self, group: &[usize]) -> Vec<(usize, usize)> {
        (1..).zip(group.iter().copied()).filter(|(_, index)| self.ids[*index].is_empty()).collect()
    }

    /// Gives the tasks on the board to the namesakes, on the best evidence first.
    fn assign_filled_slots(&mut self, group: &[usize], name: &str) {
        let mut members = self.unassigned(group);
        if members.is_empty() {
            return;
        }
        // In doubt a task goes to an open item, which would otherwise be imported twice.
        members.sort_by_key(|(_, index)| !self.is_posted[*index]);
        let mut filled = self.filled_slots(group.len(), name);
        let checkboxes = self.checkboxes;
        let mut matches = Vec::new();
        let mut match_by = |choose: &mut dyn FnMut(usize, &Checkbox) -> Option<usize>| {
            members.retain(|&(position, index)| {
                let slot = choose(position, &checkboxes[index]);
                matches.extend(slot.map(|slot| (index, slot)));
                slot.is_none()
            });
        };

        // The same heading and the same position: nothing has changed.
        match_by(&mut |position, checkbox| {
            filled.get(&position).filter(|heading| checkbox.is_under(heading))?;
            filled.remove(&position).map(|_| position)
        });
        // The same heading: a namesake was added or removed above it.
        let mut by_heading: HashMap<String, VecDeque<usize>> = HashMap::new();
        for (slot, heading) in &filled {
            by_heading.entry(heading.clone()).or_default().push_back(*slot);
        }
        match_by(&mut |_, checkbox| {
            let slot = by_heading.get_mut(&checkbox.heading)?.pop_front()?;
            filled.remove(&slot).map(|_| slot)
        });
        // The same position: the heading was renamed.
        match_by(&mut |position, _| filled.remove(&position).map(|_| position));
        // Any slot that is left: the item was moved.
        match_by(&mut |_, _| filled.pop_first().map(|(slot, _)| slot));

        for (index, slot) in matches {
            self.assign(index, slot_id(name, slot));
        }
    }

    /// The heading of the task in each slot that has one, unless a checkbox has been given that task.
    fn filled_slots(&self, member_count: usize, name: &str) -> BTreeMap<usize, String> {
        let mut filled = BTreeMap::new();
        let mut last_slot = member_count + MAX_EMPTY_SLOTS;
        let mut slot = 1;
        while slot <= last_slot {
            let id = slot_id(name, slot);
            if let Some(task) = (self.find)(&id) {
                last_slot = last_slot.max(slot + MAX_EMPTY_SLOTS);
                if !self.used_ids.contains(&id) {
                    filled.insert(slot, task.source);
                }
            }
            slot += 1;
        }
        filled
    }

    /// A new item gets the slot of its position. If that is taken, it gets one that is nobody's position, so
    /// that the next import doesn't give its task to a namesake.
    fn assign_free_slots(&mut self, group: &[usize], name: &str) {
        let mut spare_slots = group.len() + 1..;
        for (position, index) in self.unassigned(group) {
            let is_free = |id: &String| {
                let is_anothers =
                    self.earlier_ids.contains(id.as_str()) && self.checkboxes[index].earlier_id() != Some(id);
                !is_anothers && !self.used_ids.contains(id) && (self.find)(id).is_none()
            };
            let slots = std::iter::once(position).chain(&mut spare_slots);
            if let Some(id) = slots.map(|slot| slot_id(name, slot)).find(is_free) {
                self.assign(index, id);
            }
        }
    }
}

fn slot_id(name: &str, slot: usize) -> String {
    format!("{name}-{slot}")
}
