//! The exports of issue trackers.

pub(crate) mod backlog;
mod beads;
mod forge;
mod reference;
mod task_master;

use std::{collections::HashMap, hash::Hash, time::SystemTime};

use serde_json::Value;

use crate::{Error, error::FORMATS_HINT, graph::Graph};

/// Reads any run of objects and arrays, which covers JSON Lines and pages that were printed one after another.
pub(crate) fn read_json(text: &str, now: SystemTime, graph: &mut Graph) -> Result<(), Error> {
    let documents: Vec<Value> =
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map_err(|error| {
            Error::invalid(format!("this is not JSON: {error}"), "export it again; nothing was imported")
        })?;
    if let [document] = documents.as_slice()
        && let Some(tags) = task_master::tags_in(document)
    {
        return task_master::read(&tags, graph);
    }

    let mut forge_issues = Vec::new();
    let mut beads_issues = Vec::new();
    for (index, record) in documents.iter().flat_map(records_in).enumerate() {
        if record["_type"].as_str().is_some_and(|kind| kind != "issue") || record.get("_schema").is_some() {
            // Beads also exports memories and a header.
            continue;
        }
        if let Some(issue) = forge::Issue::read(record) {
            forge_issues.push(issue);
        } else if beads::is_issue(record) {
            beads_issues.push(record);
        } else {
            let detail = format!("entry {} is not an issue in a format that can be imported", index + 1);
            let hint = format!("each needs a `title`, and Beads' `id` or GitHub's `number`. {FORMATS_HINT}");
            return Err(Error::invalid(detail, hint));
        }
    }
    forge::warn_if_cut_short(&documents, &forge_issues, graph);
    forge::read(forge_issues, graph)?;
    beads::read(beads_issues, now, graph)
}

/// The records of a page. A search wraps them in an object, and `gh api --slurp` in another array.
fn records_in(document: &Value) -> Vec<&Value> {
    let wrapped = ["items", "issues"].iter().find_map(|key| document[key].as_array());
    match document.as_array().or(wrapped.filter(|_| document.get("title").is_none())) {
        // The parser limits nesting, and with it this recursion.
        Some(page) => page.iter().flat_map(records_in).collect(),
        None => vec![document],
    }
}

/// An issue that is in the file twice counts as it is last.
fn keep_last<T, K: Eq + Hash>(issues: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    let last: HashMap<K, usize> =
        issues.iter().enumerate().map(|(place, issue)| (key(issue), place)).collect();
    let issues = issues.into_iter().enumerate();
    issues.filter(|(place, issue)| last[&key(issue)] == *place).map(|(_, issue)| issue).collect()
}

/// The elements of an array, or of a GraphQL connection.
fn elements(value: &Value) -> &[Value] {
    value.as_array().or(value["nodes"].as_array()).map_or(&[], Vec::as_slice)
}

/// Joins the text fields that `record` has, each after its label.
fn description(record: &Value, fields: &[(&str, &str)]) -> String {
    let mut paragraphs = Vec::new();
    for (field, label) in fields {
        if let Some(text) = record[field].as_str().filter(|text| !text.trim().is_empty()) {
            paragraphs.push(format!("{label}{text}"));
        }
    }
    crate::unix_line_endings(&paragraphs.join("\n\n"))
}
