//! Task Master's `tasks.json`: `{"tasks": […]}`, or one such object for each tag.

use std::collections::HashMap;

use serde_json::Value;

use super::{description, elements};
use crate::{
    Error, Item,
    error::{FORMATS_HINT, quoted},
    graph::Graph,
    identity::hash,
    priority,
    state::State,
};

const DEFAULT_TAG: &str = "master";
const TEXT_FIELDS: [(&str, &str); 3] =
    [("description", ""), ("details", "Details: "), ("testStrategy", "Tests: ")];

/// Other tools also write `{"tasks": […]}`, but keep a task's state or its links in one of these fields.
const FOREIGN_FIELDS: [&str; 8] =
    ["state", "completed", "done", "passes", "depends_on", "dependsOn", "blocked_by", "blockedBy"];

/// The most bytes in a tag or a task's number. Each subtask's name repeats both.
const MAX_NAME_BYTES: usize = 256;

/// A list of tasks with numbers of its own. Teams often keep one for each branch.
pub(super) struct Tag<'a> {
    name: &'a str,
    tasks: &'a [Value],
}

pub(super) fn tags_in(document: &Value) -> Option<Vec<Tag<'_>>> {
    if let Some(tasks) = document["tasks"].as_array() {
        return document.get("title").is_none().then(|| vec![Tag { name: DEFAULT_TAG, tasks }]);
    }
    let mut tags = Vec::new();
    for (name, tag) in document.as_object()? {
        if let Some(tasks) = tag["tasks"].as_array().filter(|_| name.len() <= MAX_NAME_BYTES) {
            tags.push(Tag { name, tasks });
        }
    }
    Some(tags).filter(|tags| !tags.is_empty() && document.get("title").is_none())
}

pub(super) fn read(tags: &[Tag], graph: &mut Graph) -> Result<(), Error> {
    if tags.iter().filter(|tag| !tag.tasks.is_empty()).count() > 1 {
        graph.warn("the file has several tags, and the tasks of all of them are read".into());
    }
    for tag in tags {
        let mut reader = TagReader { tag: tag.name, indices: HashMap::new(), added: Vec::new() };
        for task in tag.tasks {
            let parent = reader.add(task, None, graph)?;
            for subtask in elements(&task["subtasks"]) {
                reader.add(subtask, Some(&parent), graph)?;
            }
        }
        reader.link(graph)?;
    }
    Ok(())
}

/// A task that has been added to the graph.
#[derive(Clone)]
struct Added<'a> {
    index: usize,
    /// `3` for a task, and `3.1` for its first subtask.
    number: String,
    record: &'a Value,
}

struct TagReader<'a> {
    tag: &'a str,
    indices: HashMap<String, usize>,
    added: Vec<Added<'a>>,
}

impl<'a> TagReader<'a> {
    fn add(
        &mut self,
        record: &'a Value,
        parent: Option<&Added>,
        graph: &mut Graph,
    ) -> Result<Added<'a>, Error> {
        let is_foreign = FOREIGN_FIELDS.iter().any(|field| record.get(field).is_some());
        let (Some(own_number), Some(title), false) =
            (number_in(&record["id"]), record["title"].as_str(), is_foreign)
        else {
            return Err(Error::invalid("these `tasks` are not in Task Master's format", FORMATS_HINT));
        };
        let number = match parent {
            Some(parent) if !own_number.contains('.') => format!("{}.{own_number}", parent.number),
            _ => own_number,
        };

        let mut state = State::from_status(record["status"].as_str().unwrap_or_default());
        let mut priority = priority::from_field(&record["priority"]);
        if let Some(parent) = parent {
            let parent = &graph.entries[parent.index];
            priority = priority.or(parent.item.priority);
            // Task Master never offers the subtasks of a task that has ended.
            if !parent.state.is_unfinished() {
                state.restrict(Some(State::Dropped(format!(
                    "it is part of {}, which has ended",
                    quoted(&parent.item.title)
                ))));
            }
        }
        let item = Item {
            // Every project counts from 1, and so does a list that is generated again.
            id: format!("{}:{number}-{}", self.tag, hash(&[title])),
            title: title.to_owned(),
            text: description(record, &TEXT_FIELDS),
            source: format!("{} task {number}", self.tag),
            priority,
            ..Item::default()
        };
        let index = graph.add(item, state);
        graph.entries[index].parent = parent.map(|parent| parent.index);
        if self.indices.insert(number.clone(), index).is_some() {
            let detail = format!("two tasks have the id {}", quoted(&number));
            return Err(Error::invalid(detail, "give one of them another id; nothing was imported"));
        }
        let added = Added { index, number, record };
        self.added.push(added.clone());
        Ok(added)
    }

    fn link(&self, graph: &mut Graph) -> Result<(), Error> {
        for task in &self.added {
            for number in elements(&task.record["dependencies"]).iter().filter_map(number_in) {
                // In a subtask, a bare number names a sibling if there is one, and otherwise a task.
                let sibling = task.number.rsplit_once('.').map(|(parent, _)| format!("{parent}.{number}"));
                let sibling = sibling.and_then(|sibling| self.indices.get(&sibling));
                let blocker = sibling.filter(|&&sibling| sibling != task.index).or(self.indices.get(&number));
                match blocker {
                    Some(&blocker) if graph.entries[task.index].parent == Some(blocker) => {}
                    Some(&blocker) => graph.wait_for(task.index, &[blocker])?,
                    // The file lists finished tasks too, and Task Master counts a missing one as unmet.
                    None => graph.wait_for_missing(task.index, &number, true),
                }
            }
        }
        Ok(())
    }
}

fn number_in(id: &Value) -> Option<String> {
    match id {
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) if text.len() <= MAX_NAME_BYTES => Some(text.trim().to_owned()),
        _ => None,
    }
}
