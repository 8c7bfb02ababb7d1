//! Shared documents: their names, the edits that agents post, and the replies about them.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use smol_str::SmolStr;

use crate::{AgentName, Malformed, Room, Seq, limits, name::checked_string, text::quoted};

checked_string!(
    /// Such as `plan` or `specs/api.md`, in lower case.
    DocName,
    check
);

/// Write a shared document. Give its whole `text`, or for a JSON document `ops`.
#[derive(Deserialize, JsonSchema)]
pub struct Edit {
    pub doc: DocName,
    pub text: Option<String>,
    /// The version that you edited. What others changed since is kept.
    pub base: Option<Seq>,
    pub ops: Option<Vec<Operation>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub op: Op,
    /// A JSON Pointer, such as `/steps/0/done`. A final `-` is the end of an array.
    pub path: String,
    #[serde(default, deserialize_with = "given")]
    pub value: Option<Value>,
}

/// Tells a null from a field that is absent.
fn given<'de, D: serde::Deserializer<'de>>(value: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(value).map(Some)
}

/// As in JSON Patch, but what is missing on the way to `path` is made.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    Add,
    #[serde(alias = "set")]
    Replace,
    Remove,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DocQuery {
    /// Needed only if you read documents of this name in several rooms, and none is in `main`.
    pub room: Option<String>,
    /// An earlier version.
    pub version: Option<Seq>,
    /// Say who wrote each line of the newest version.
    pub authors: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HistoryQuery {
    pub room: Option<String>,
    /// Start after this version.
    pub after: Option<Seq>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Document {
    pub doc: DocName,
    pub room: Room,
    /// The seq of its last edit.
    pub version: Seq,
    pub text: String,
    /// For a JSON document: `text`, parsed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<Passage>,
}

/// Consecutive lines that one edit wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Passage {
    pub lines: usize,
    pub from: AgentName,
    pub version: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Documents {
    pub docs: Vec<Listing>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    pub doc: DocName,
    pub room: Room,
    pub format: Format,
    pub version: Seq,
    pub bytes: usize,
}

impl Document {
    /// Each line, after the version and the agent that wrote it.
    pub fn annotated(&self) -> String {
        let passages = self.authors.iter().flat_map(|passage| std::iter::repeat_n(passage, passage.lines));
        let line = |(by, line): (&Passage, &str)| format!("{} {}: {line}\n", by.version, by.from);
        passages.zip(self.text.lines()).map(line).collect()
    }
}

fn check(text: &str) -> Result<SmolStr, Malformed> {
    let is_name = text.chars().count() <= limits::NAME_CHARS
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c));
    if !is_name {
        return Err(Malformed::new(
            format!("{} is not the name of a document", quoted(text)),
            format!("use up to {} letters, digits, dots, /, - and _, such as plan", limits::NAME_CHARS),
        ));
    }
    Ok(text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect())
}
