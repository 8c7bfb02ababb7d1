//! The ways to name an issue on GitHub or GitLab: `#1`, `owner/name#1` and addresses.

use std::fmt;

use serde_json::Value;

/// Longer text is no address. Every `#1` in an issue gets a copy of the repository.
const MAX_ADDRESS_BYTES: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reference {
    /// The repository's web address, or nothing if the file doesn't give it.
    pub(super) repository: String,
    pub(super) number: u64,
}

impl Reference {
    /// Reads the address of an issue or a pull request, on the web or in GitHub's API.
    pub(super) fn from_url(url: &str) -> Option<Self> {
        if url.len() > MAX_ADDRESS_BYTES || !url.contains("://") {
            return None;
        }
        let url = url.split(['#', '?']).next()?;
        let kinds = ["/issues/", "/work_items/", "/pull/", "/pulls/", "/merge_requests/"];
        let (repository, number) = kinds.iter().find_map(|kind| {
            let (repository, rest) = url.rsplit_once(kind)?;
            Some((repository, rest.split('/').next()?.parse().ok()?))
        })?;
        let repository = repository
            .trim_end_matches("/-")
            .replace("://api.github.com/repos/", "://github.com/")
            .replace("/api/v3/repos/", "/");
        Some(Self { repository, number })
    }

    /// Reads a word in the description of this issue.
    pub(super) fn read_word(&self, word: &str) -> Option<Self> {
        if let Some(reference) = Self::from_url(word) {
            return Some(reference);
        }
        let (path, number) = word.split_once('#').or_else(|| Some(("", word.strip_prefix("GH-")?)))?;
        let number = number.parse().ok()?;
        if path.is_empty() || path.eq_ignore_ascii_case("issue") || path.eq_ignore_ascii_case("pr") {
            return Some(self.sibling(number));
        }
        Some(self.in_repository(path, number))
    }

    /// Reads a linked issue, such as an element of this issue's `blockedBy`.
    pub(super) fn read_link(&self, link: &Value) -> Option<Self> {
        if let Some(reference) = url_of(link).and_then(Self::from_url) {
            return Some(reference);
        }
        let number = link["number"].as_u64().or(link.as_u64())?;
        let repository = &link["repository"];
        Some(match repository["nameWithOwner"].as_str().or(repository["full_name"].as_str()) {
            Some(path) => self.in_repository(path, number),
            None => self.sibling(number),
        })
    }

    /// Repository names ignore letter case.
    pub(super) fn key(&self) -> (String, u64) {
        (self.repository.to_lowercase(), self.number)
    }

    fn sibling(&self, number: u64) -> Self {
        Self { repository: self.repository.clone(), number }
    }

    /// `path` is `owner/name` or, on GitLab, the name of a project beside this one.
    fn in_repository(&self, path: &str, number: u64) -> Self {
        let base = if path.contains('/') {
            // The slash after the host is the third in an address.
            self.repository.match_indices('/').nth(2).map(|(offset, _)| offset)
        } else {
            self.repository.rfind('/')
        };
        let base = base.map_or("", |offset| &self.repository[..=offset]);
        Self { repository: format!("{base}{path}"), number }
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}#{}", self.repository, self.number)
    }
}

pub(super) fn url_of(record: &Value) -> Option<&str> {
    ["html_url", "web_url", "url"].iter().find_map(|field| record[field].as_str())
}
