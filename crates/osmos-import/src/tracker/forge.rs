//! Issues from GitHub and GitLab, as their APIs and their command-line tools print them.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    description, elements, keep_last,
    reference::{Reference, url_of},
};
use crate::{
    Error, Item,
    error::quoted,
    graph::Graph,
    identity::{Alias, hash},
    markdown,
    mentions::{self, Relation},
    priority,
    state::State,
};

/// How many issues `gh`, `glab` and GitHub's API give unless they are asked for more.
const DEFAULT_PAGE: usize = 30;
const GITLAB_API_DEFAULT_PAGE: usize = 20;

/// Fields that only a pull request or a merge request has.
const PULL_REQUEST_FIELDS: [&str; 6] =
    ["pull_request", "head", "headRefName", "baseRefName", "isDraft", "source_branch"];

pub(super) struct Issue<'a> {
    record: &'a Value,
    reference: Reference,
    title: &'a str,
}

impl<'a> Issue<'a> {
    pub(super) fn read(record: &'a Value) -> Option<Self> {
        let number = record["number"].as_u64().or(record["iid"].as_u64())?;
        let repository = url_of(record).and_then(Reference::from_url).map(|reference| reference.repository);
        let reference = Reference { repository: repository.unwrap_or_default(), number };
        Some(Self { record, reference, title: record["title"].as_str()? })
    }

    fn id(&self) -> String {
        if self.reference.repository.is_empty() { self.id_without_url() } else { self.reference.to_string() }
    }

    /// Every repository has an issue 1, so the title has to tell them apart.
    fn id_without_url(&self) -> String {
        format!("#{}-{}", self.reference.number, hash(&[self.title]))
    }

    /// Earlier versions of Osmos took the address as it was, and used the bare number if there was none.
    fn earlier_id(&self) -> Option<String> {
        let number = self.record["number"].as_u64()?;
        let url = self.record["html_url"].as_str().or(self.record["url"].as_str());
        let repository =
            url.and_then(|url| url.rsplit_once("/issues/")).map_or("", |(repository, _)| repository);
        Some(format!("{repository}#{number}")).filter(|id| *id != self.id())
    }

    /// Its earlier id, and the ids that it had if it was imported without its `url`.
    fn aliases(&self) -> Vec<Alias> {
        let with_url = self.earlier_id().filter(|id| !id.starts_with('#')).map(Alias::Unique);
        let without_url = [self.id_without_url(), format!("#{}", self.reference.number)].map(Alias::Shared);
        with_url.into_iter().chain(without_url).collect()
    }

    fn item(&self) -> Item {
        let source = url_of(self.record).map_or(format!("issue {}", self.reference.number), str::to_owned);
        Item {
            id: self.id(),
            earlier_id: self.earlier_id(),
            title: self.title.to_owned(),
            text: description(self.record, &[("body", ""), ("description", "")]),
            source,
            priority: priority::from_labels(&self.labels()),
            ..Item::default()
        }
    }

    fn labels(&self) -> Vec<&'a str> {
        let name = |label: &'a Value| label.as_str().or(label["name"].as_str()).or(label["title"].as_str());
        elements(&self.record["labels"]).iter().filter_map(name).collect()
    }

    fn state(&self) -> State {
        let mut state = stated_state(self.record).unwrap_or(State::Open);
        if self.is_pull_request() {
            state.restrict(Some(State::Held("it is a pull request".into())));
        }
        for label in self.labels() {
            state.restrict(State::from_label(label));
        }
        state
    }

    fn is_pull_request(&self) -> bool {
        let kind_in_url = url_of(self.record).and_then(|url| url.rsplit('/').nth(1));
        matches!(kind_in_url, Some("pull" | "pulls" | "merge_requests"))
            || self.record["isPullRequest"] == true
            || PULL_REQUEST_FIELDS.iter().any(|field| !self.record[field].is_null())
    }
}

/// The state of an issue or of a link to one, if the file gives it.
fn stated_state(record: &Value) -> Option<State> {
    if let Some(state) = record["state"].as_str().or(record["status"].as_str()) {
        return Some(State::from_status(state));
    }
    // Go prints the year 1 for a time that is not set.
    let is_set = |field: &&str| record[field].as_str().is_some_and(|time| !time.starts_with("0001-"));
    let has_closing_time = ["closedAt", "closed_at"].iter().any(is_set);
    let is_closed = record["closed"].as_bool().or(has_closing_time.then_some(true))?;
    Some(if is_closed { State::Done } else { State::Open })
}

pub(super) fn warn_if_cut_short(documents: &[Value], issues: &[Issue], graph: &mut Graph) {
    let count = issues.len();
    let is_gitlab = issues.iter().any(|issue| issue.record.get("iid").is_some());
    let total = documents.iter().filter_map(|page| page["total_count"].as_u64()).max();
    if let Some(total) = total {
        if total > count as u64 {
            graph.warn(format!("the file has {count} of {total} issues; give `gh api` the flag --paginate"));
        }
    } else if is_gitlab && [DEFAULT_PAGE, GITLAB_API_DEFAULT_PAGE].contains(&count) {
        graph.warn(format!(
            "the file has exactly {count} issues, which is one page; use `glab api --paginate`"
        ));
    } else if count == DEFAULT_PAGE {
        graph.warn(format!(
            "the file has exactly {count} issues, which is all that `gh` fetches by default; \
             give `gh issue list` a --limit, or `gh api` the flag --paginate"
        ));
    }
}

pub(super) fn read(issues: Vec<Issue>, graph: &mut Graph) -> Result<(), Error> {
    let issues = keep_last(issues, Issue::id);
    if issues.iter().any(|issue| issue.reference.repository.is_empty()) {
        graph.warn(
            "an issue with no `url` is imported again if its title changes; add `url` to --json".into(),
        );
    }

    let first_index = graph.entries.len();
    let mut file = File::default();
    for issue in &issues {
        let index = graph.add(issue.item(), issue.state());
        graph.identities.aliases.insert(index, issue.aliases());
        file.indices.insert(issue.reference.key(), index);
    }
    for (index, issue) in (first_index..).zip(&issues) {
        if graph.is_unfinished(index) {
            file.link_fields(index, issue, graph)?;
            file.link_mentions(index, issue, graph)?;
        }
    }
    for (index, issue) in (first_index..).zip(&issues) {
        // GitHub's API only counts an issue's open blockers.
        let counted = issue.record["issue_dependencies_summary"]["blocked_by"].as_u64().unwrap_or_default();
        if counted > graph.entries[index].after.len() as u64 {
            graph.hold(index, "it is blocked by an issue that the file doesn't name".into());
        }
    }
    Ok(())
}

#[derive(Default)]
struct File {
    indices: HashMap<(String, u64), usize>,
}

impl File {
    fn find(&self, reference: &Reference) -> Option<usize> {
        self.indices.get(&reference.key()).copied()
    }

    /// Finds a linked issue. A link has its address even if the issues have none, and then its title must match.
    fn find_link(&self, issue: &Issue, link: &Value, graph: &Graph) -> Option<usize> {
        let reference = issue.reference.read_link(link)?;
        self.find(&reference).or_else(|| {
            let index = self.find(&Reference { repository: String::new(), ..reference })?;
            link["title"]
                .as_str()
                .is_none_or(|title| title == graph.entries[index].item.title)
                .then_some(index)
        })
    }

    fn link_fields(&self, index: usize, issue: &Issue, graph: &mut Graph) -> Result<(), Error> {
        let record = issue.record;
        for link in elements(&record["blockedBy"]) {
            let state = stated_state(link);
            if let Some(blocker) = self.find_link(issue, link, graph) {
                graph.wait_for(index, &[blocker])?;
            } else if let Some(reference) = issue.reference.read_link(link)
                && state.as_ref().is_none_or(State::is_unfinished)
            {
                graph.wait_for_missing(index, &reference.to_string(), state.is_some());
            }
        }
        for link in elements(&record["blocking"]) {
            if let Some(waiter) = self.find_link(issue, link, graph) {
                graph.wait_for(waiter, &[index])?;
            }
        }
        for link in elements(&record["subIssues"]) {
            if let Some(child) = self.find_link(issue, link, graph) {
                graph.entries[child].parent.get_or_insert(index);
            } else if let Some(reference) = issue.reference.read_link(link)
                && stated_state(link).is_some_and(|state| state.is_unfinished())
            {
                graph.warn(format!(
                    "the open sub-issue {} is not in the file",
                    quoted(&reference.to_string())
                ));
            }
        }

        let parent_by_url = record["parent_issue_url"].as_str().and_then(Reference::from_url);
        let parent = self.find_link(issue, &record["parent"], graph).or_else(|| self.find(&parent_by_url?));
        if parent.is_some() {
            graph.entries[index].parent = parent;
        }
        Ok(())
    }

    fn link_mentions(&self, index: usize, issue: &Issue, graph: &mut Graph) -> Result<(), Error> {
        let prose = markdown::prose(&graph.entries[index].item.text)?;
        for (relation, reference) in mentions::find(&prose, |word| issue.reference.read_word(word)) {
            match (relation, self.find(&reference)) {
                (Relation::BlockedBy, Some(blocker)) => graph.wait_for(index, &[blocker])?,
                (Relation::BlockedBy, None) => graph.wait_for_missing(index, &reference.to_string(), false),
                // A parent waits for its sub-issues as it is.
                (Relation::Blocks, Some(waiter)) if graph.entries[index].parent != Some(waiter) => {
                    graph.wait_for(waiter, &[index])?;
                }
                (Relation::Blocks, _) => {}
            }
        }
        Ok(())
    }
}
