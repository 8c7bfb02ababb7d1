//! What `bd export` prints. Work that `bd ready` would not offer is not ready here either.

use std::{collections::HashMap, time::SystemTime};

use serde_json::Value;

use super::{description, elements, keep_last};
use crate::{Error, Item, error::quoted, graph::Graph, priority, state::State};

const TEXT_FIELDS: [(&str, &str); 4] = [
    ("description", ""),
    ("design", "Design: "),
    ("acceptance_criteria", "Done when: "),
    ("notes", "Notes: "),
];

/// Other tools also give an `id` and a `title`, but keep an item's state or its links in one of these fields.
const FOREIGN_FIELDS: [&str; 16] = [
    "state",
    "completed",
    "is_completed",
    "done",
    "checked",
    "closed",
    "passes",
    "identifier",
    "content",
    "subtasks",
    "children",
    "depends_on",
    "depends",
    "deps",
    "blockers",
    "fields",
];

/// Types that Beads uses for its own bookkeeping.
const NON_WORK_TYPES: [&str; 7] = ["message", "event", "agent", "role", "rig", "molecule", "convoy"];

/// Words in a `close_reason` which say that the work failed.
const FAILURE_WORDS: [&str; 6] = ["failed", "rejected", "aborted", "abandoned", "cancelled", "canceled"];

pub(super) fn is_issue(record: &Value) -> bool {
    let Some(fields) = record.as_object() else { return false };
    // Beads names no field in camel case.
    let is_foreign =
        |name: &String| FOREIGN_FIELDS.contains(&name.as_str()) || name.contains(char::is_uppercase);
    record["id"].is_string()
        && record["title"].is_string()
        && (record["status"].is_string() || record["status"].is_null())
        && elements(&record["dependencies"]).iter().all(|link| target_of(link).is_some())
        && !fields.keys().any(is_foreign)
}

pub(super) fn read(issues: Vec<&Value>, now: SystemTime, graph: &mut Graph) -> Result<(), Error> {
    let mut file = File::default();
    let mut added = Vec::new();
    for issue in keep_last(issues, |issue| text(issue, "id")) {
        let id = text(issue, "id");
        let item = Item {
            id: id.to_owned(),
            title: text(issue, "title").to_owned(),
            text: description(issue, &TEXT_FIELDS),
            source: id.to_owned(),
            priority: priority::from_field(&issue["priority"]),
            ..Item::default()
        };
        let index = graph.add(item, state_of(issue, now));
        file.issues.insert(id, Known { index, has_failed: has_failed(issue) });
        added.push((index, issue));
    }

    for &(index, issue) in &added {
        let links = elements(&issue["dependencies"]).iter().filter(|link| type_of(link) == "parent-child");
        for parent in links.filter_map(target_of).chain(issue["parent"].as_str()) {
            let Some(parent) = file.issues.get(parent) else { continue };
            let children = file.unfinished_children.entry(parent.index).or_default();
            if graph.is_unfinished(index) && children.last() != Some(&index) {
                children.push(index);
            }
            if graph.is_unfinished(parent.index) {
                graph.entries[index].parent.get_or_insert(parent.index);
            }
        }
    }
    for &(index, issue) in &added {
        for link in elements(&issue["dependencies"]) {
            file.follow(index, link, graph)?;
        }
    }
    Ok(())
}

#[derive(Default)]
struct File<'a> {
    issues: HashMap<&'a str, Known>,
    /// Has a key for each issue with children, even if they are all closed.
    unfinished_children: HashMap<usize, Vec<usize>>,
}

struct Known {
    index: usize,
    has_failed: bool,
}

impl File<'_> {
    /// Applies one dependency of the issue at `index`. Only three types of dependency block.
    fn follow(&self, index: usize, link: &Value, graph: &mut Graph) -> Result<(), Error> {
        let target_id = target_of(link).unwrap_or_default();
        match (type_of(link).as_str(), self.issues.get(target_id)) {
            // A task on the board starts when its blocker succeeds, which is just when this one must not.
            ("conditional-blocks", target) if !target.is_some_and(|target| target.has_failed) => {
                let name = target.map_or(target_id, |target| &graph.entries[target.index].item.title);
                graph.hold(index, format!("it runs only if {} fails", quoted(name)));
            }
            ("blocks", Some(target)) => graph.wait_for(index, &[target.index])?,
            ("waits-for", Some(target)) => match self.unfinished_children.get(&target.index) {
                Some(children) => graph.wait_for(index, children)?,
                None => graph.wait_for(index, &[target.index])?,
            },
            // `bd show` gives each blocker's status. An `external:` blocker is in another project.
            ("blocks" | "waits-for", None) => match link["status"].as_str().map(State::from_status) {
                Some(state) if !state.is_unfinished() => {}
                Some(_) => graph.wait_for_missing(index, target_id, true),
                None => graph.wait_for_missing(index, target_id, target_id.starts_with("external:")),
            },
            _ => {}
        }
        Ok(())
    }
}

fn state_of(issue: &Value, now: SystemTime) -> State {
    let status = text(issue, "status");
    let is_pinned = status.eq_ignore_ascii_case("pinned");
    let mut state = if is_pinned { State::Open } else { State::from_status(status) };

    let kind = text(issue, "issue_type").to_lowercase();
    let is_set = |flag: &str| issue[flag] == true || issue[flag] == 1;
    state.restrict(if is_pinned || is_set("pinned") {
        Some(State::Dropped("it is pinned as context, and is not work".into()))
    } else if is_set("is_template") {
        Some(State::Held("it is a template".into()))
    } else if is_set("ephemeral") || is_set("wisp") {
        Some(State::Held("it is ephemeral".into()))
    } else if kind == "gate" {
        Some(State::Held("it is a gate, which only Beads can open".into()))
    } else if kind == "merge-request" {
        Some(State::Held("it is a merge request".into()))
    } else if NON_WORK_TYPES.contains(&kind.as_str()) {
        Some(State::Dropped(format!("its type is {kind}, which is not work")))
    } else {
        None
    });

    let deferral = issue["defer_until"].as_str().filter(|date| !date.is_empty());
    state.restrict(deferral.and_then(|date| State::deferred_until(date, now)));
    state
}

fn has_failed(issue: &Value) -> bool {
    let reason = text(issue, "close_reason").to_lowercase();
    let first_word = reason.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    text(issue, "status").eq_ignore_ascii_case("closed") && FAILURE_WORDS.contains(&first_word)
}

fn type_of(link: &Value) -> String {
    let kind = link["type"].as_str().or(link["dependency_type"].as_str()).filter(|kind| !kind.is_empty());
    kind.unwrap_or("blocks").to_lowercase().replace('_', "-")
}

fn target_of(link: &Value) -> Option<&str> {
    link["depends_on_id"].as_str().or(link["id"].as_str())
}

fn text<'a>(issue: &'a Value, field: &str) -> &'a str {
    issue[field].as_str().unwrap_or_default()
}
