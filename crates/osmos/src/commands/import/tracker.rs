//! Issues as JSON: Beads' export, and what GitHub's API and `gh` print.

use std::collections::BTreeMap;

use osmos_model::priority::Priority;
use serde_json::Value;

use super::Item;
use crate::failure::{Failure, Result};

/// A Markdown file may start with a link or a badge.
pub(super) fn is_json(text: &str) -> bool {
    let mut marks = text.chars().filter(|c| !c.is_whitespace());
    matches!((marks.next(), marks.next()), (Some('{'), _) | (Some('['), Some('{' | ']')))
}

pub(super) fn read(text: &str) -> Result<Vec<Item>> {
    let mut issues = Vec::new();
    // Any run of objects and arrays, which covers JSON Lines and pages that were printed one after another.
    for value in serde_json::Deserializer::from_str(text).into_iter() {
        match value.map_err(|error| {
            Failure::invalid(format!("this is not JSON: {error}"), "export it again; nothing was imported")
        })? {
            Value::Array(page) => issues.extend(page),
            mut found if found["items"].is_array() => {
                issues.extend(found["items"].as_array_mut().map(std::mem::take).unwrap_or_default());
            }
            issue => issues.push(issue),
        }
    }

    // An issue that is there twice counts as it is last.
    let (mut items, mut places) = (Vec::new(), BTreeMap::new());
    let is_issue = |issue: &Value| {
        issue.get("pull_request").is_none() && issue["_type"].as_str().is_none_or(|kind| kind == "issue")
    };
    for (index, issue) in issues.iter().enumerate().filter(|(_, issue)| is_issue(issue)) {
        let hint = "each needs a `title`, and Beads' `id` or GitHub's `number`; nothing was imported";
        let item = if issue["number"].is_u64() { github(issue) } else { beads(issue) };
        let item =
            item.ok_or_else(|| Failure::invalid(format!("entry {} is not an issue", index + 1), hint))?;
        let state = issue["status"].as_str().or(issue["state"].as_str()).unwrap_or_default().to_lowercase();
        places
            .insert(item.id.clone(), items.len())
            .into_iter()
            .for_each(|earlier: usize| items[earlier] = None);
        items.push(
            Some(item)
                .filter(|_| !["closed", "merged", "tombstone", "deferred", "pinned"].contains(&&*state)),
        );
    }
    Ok(items.into_iter().flatten().collect())
}

fn beads(issue: &Value) -> Option<Item> {
    let id = issue["id"].as_str()?;
    let links = |kind: &'static str| {
        let links = issue["dependencies"].as_array().into_iter().flatten();
        let links = links.filter(move |link| {
            link["type"].as_str().or(link["dependency_type"].as_str()).unwrap_or("blocks") == kind
        });
        links.filter_map(|link| Some(link["depends_on_id"].as_str().or(link["id"].as_str())?.to_owned()))
    };
    let sections = [
        ("description", ""),
        ("design", "Design: "),
        ("acceptance_criteria", "Done when: "),
        ("notes", "Notes: "),
    ];
    let section = |(field, label): (&str, &str)| {
        issue[field].as_str().filter(|text| !text.is_empty()).map(|text| format!("{label}{text}\n\n"))
    };
    Some(Item {
        id: id.to_owned(),
        title: issue["title"].as_str()?.to_owned(),
        text: sections.into_iter().filter_map(section).collect(),
        source: id.to_owned(),
        priority: Priority::read(&issue["priority"]).ok(),
        after: links("blocks").collect(),
        parent: links("parent-child").next().or(issue["parent"].as_str().map(str::to_owned)),
    })
}

fn github(issue: &Value) -> Option<Item> {
    // A number names an issue only within its repository.
    let url = issue["html_url"].as_str().or(issue["url"].as_str());
    let repository = url.and_then(|url| url.rsplit_once("/issues/")).map_or("", |(repository, _)| repository);
    let (id, text) =
        (|number: u64| format!("{repository}#{number}"), issue["body"].as_str().unwrap_or_default());

    let labels = issue["labels"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|label| label["name"].as_str().or(label.as_str()));
    let priority = |label: &str| {
        let label = label.to_lowercase().replace("priority", "");
        label
            .split(|c: char| !c.is_alphanumeric())
            .find(|word| !word.is_empty())
            .and_then(|word| Priority::read(&word.into()).ok())
    };
    let is_priority = |label: &&str| {
        label.to_lowercase().contains("priority")
            || label.starts_with(['p', 'P'])
            || !label.contains([' ', '-', ':'])
    };
    let blockers =
        issue["blockedBy"]["nodes"].as_array().or(issue["blockedBy"].as_array()).into_iter().flatten();
    let parent = issue["parent_issue_url"].as_str().and_then(|url| url.rsplit('/').next()?.parse().ok());
    Some(Item {
        id: id(issue["number"].as_u64()?),
        title: issue["title"].as_str()?.to_owned(),
        text: text.replace("\r\n", "\n"),
        source: url.map_or(format!("issue {}", issue["number"]), str::to_owned),
        priority: labels.filter(is_priority).find_map(priority),
        after: blockers
            .filter_map(|blocker| blocker["number"].as_u64())
            .chain(mentioned_blockers(text))
            .map(id)
            .collect(),
        parent: issue["parent"]["number"].as_u64().or(parent).map(id),
    })
}

/// The numbers in "Blocked by #1, #2 and #3" and "Depends on: #4".
fn mentioned_blockers(text: &str) -> Vec<u64> {
    let text = text.to_lowercase();
    let rests = ["blocked by", "depends on"].into_iter().flat_map(|words| text.split(words).skip(1));
    let numbers = |rest: &str| {
        let words = rest
            .lines()
            .next()
            .unwrap_or_default()
            .split([' ', ',', ':', '*'])
            .filter(|word| !matches!(*word, "" | "and"));
        words
            .map_while(|word| word.strip_prefix('#')?.trim_end_matches(['.', ')', ';']).parse().ok())
            .collect::<Vec<u64>>()
    };
    rests.flat_map(numbers).collect()
}
