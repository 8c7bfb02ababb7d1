//! Backlog.md's task files: one task in each, with its fields as front matter.
//!
//! `cat` may join several files, which lets their tasks wait for each other.

use std::collections::HashMap;

use super::keep_last;
use crate::{Error, Item, front_matter::FrontMatter, graph::Graph, identity::hash, priority, state::State};

/// How Backlog.md starts every task file.
const FILE_START: &str = "---\nid:";

/// A note or a plan may have a title and a status too, but then its checkboxes are the tasks.
pub(crate) fn is_task_file(text: &str) -> bool {
    let Some(fields) = FrontMatter::read(text) else { return false };
    let has_task_id = fields.text("id").is_some_and(|id| id.to_lowercase().starts_with("task-"));
    let has_status = fields.text("status").is_some();
    let has_criteria =
        || fields.body.to_lowercase().contains("# acceptance criteria") || fields.body.contains("AC:BEGIN");
    let is_bare_task = fields.text("id").is_some() && !fields.body.contains("[ ]");
    fields.text("title").is_some() && (has_task_id || has_status && (is_bare_task || has_criteria()))
}

struct Task<'a> {
    fields: FrontMatter<'a>,
    /// Its `id`, such as `task-7`.
    name: String,
}

pub(crate) fn read(text: &str, file: Option<&str>, graph: &mut Graph) -> Result<(), Error> {
    let mut tasks = Vec::new();
    for fields in split_files(text).into_iter().filter_map(FrontMatter::read) {
        let name = fields.text("id").unwrap_or_else(|| file.unwrap_or_default().to_owned());
        tasks.push(Task { fields, name });
    }
    let tasks = keep_last(tasks, |task| task.name.to_lowercase());

    let mut indices = HashMap::new();
    for task in &tasks {
        indices.insert(task.name.to_lowercase(), graph.add(task.item(), task.state(file)));
    }
    let find = |name: &str| indices.get(&name.to_lowercase()).copied();
    for (index, task) in tasks.iter().enumerate() {
        let parent = task.fields.text("parent_task_id").or_else(|| task.fields.text("parent"));
        graph.entries[index].parent = parent.and_then(|parent| find(&parent));
        for name in ["dependencies", "depends_on"].iter().flat_map(|key| task.fields.list(key)) {
            match find(&name) {
                Some(blocker) => graph.wait_for(index, &[blocker])?,
                None => graph.wait_for_missing(index, &name, false),
            }
        }
    }
    Ok(())
}

fn split_files(text: &str) -> Vec<&str> {
    let mut starts: Vec<usize> = text.match_indices(FILE_START).map(|(offset, _)| offset).collect();
    starts.push(text.len());

    let mut files = Vec::new();
    let mut file_start = 0;
    for piece in starts.windows(2) {
        let before = &text[file_start..piece[0]];
        // A description may show front matter as an example, directly below a code fence.
        let is_example =
            before.lines().next_back().is_some_and(|line| line.starts_with("```") && line.len() > 3);
        if !is_example && is_task_file(&text[piece[0]..piece[1]]) {
            files.push(before);
            file_start = piece[0];
        }
    }
    files.push(&text[file_start..]);
    files
}

impl Task<'_> {
    fn item(&self) -> Item {
        let title = self.fields.text("title").unwrap_or_default();
        // Backlog.md marks its sections with comments.
        let is_marker = |line: &&str| line.starts_with("<!--") && line.trim_end().ends_with("-->");
        let lines: Vec<&str> = self.fields.body.lines().filter(|line| !is_marker(line)).collect();
        Item {
            // Every project has a `task-1`.
            id: format!("{}-{}", self.name.to_lowercase(), hash(&[&title])),
            title,
            text: lines.join("\n").trim().to_owned(),
            source: self.name.clone(),
            priority: self.fields.text("priority").and_then(|text| priority::from_text(&text)),
            ..Item::default()
        }
    }

    fn state(&self, file: Option<&str>) -> State {
        let mut state = State::from_status(&self.fields.text("status").unwrap_or_default());
        // A draft or an archived task keeps its status, and is told by its folder.
        let folders: Vec<&str> = file.unwrap_or_default().rsplit(['/', '\\']).skip(1).take(2).collect();
        if folders.first() == Some(&"drafts") || self.name.to_lowercase().starts_with("draft-") {
            state.restrict(Some(State::Held("it is a draft".into())));
        } else if folders == ["tasks", "archive"] {
            state.restrict(Some(State::Dropped("it is archived".into())));
        }
        for label in self.fields.list("labels") {
            state.restrict(State::from_label(&label));
        }
        state
    }
}
