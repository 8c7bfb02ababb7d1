//! Erasing in diffs. No line is added or lost and JSON stays JSON, so every version can still be rebuilt.

use std::{collections::BTreeMap, sync::Arc};

use osmos_model::{Event, Refusal, Seq};
use osmos_text::mask::Mask;
use serde_json::Value;

use super::{
    Document, Documents,
    diff::{self, Hunk},
};
use crate::core::cover::{ERASED, cover_all};

/// What becomes of the lines that an edit adds.
pub(crate) enum Added<'a> {
    Kept,
    Erased,
    /// `tag` goes on a masked key, so that two such keys stay two.
    Masked {
        mask: &'a Mask,
        tag: Seq,
    },
}

impl Documents {
    /// The diff of `edit`, which is next to be applied to documents whose earlier edits have been erased in.
    pub(crate) fn erased_diff(&self, edit: &Event, added: &Added<'_>) -> Result<String, Refusal> {
        let doc = self.get(&edit.text("doc").unwrap_or_default().parse()?, &edit.room);
        let is_json = edit.text("format") == Some("json");
        let hunks = diff::read(edit)?;

        // A diff quotes the lines that it removes, so those become what the document has now. A line that the
        // edit only moves, indents or gives a comma is the same copy.
        let mut erased = BTreeMap::new();
        let mut olds = Vec::new();
        for hunk in &hunks {
            let now = |(index, old): (usize, &&str)| {
                let line = doc.and_then(|doc| doc.lines.get(hunk.at + index));
                line.map_or_else(|| (*old).to_owned(), |line| line.text.to_string())
            };
            let old: Vec<_> = hunk.old.iter().enumerate().map(now).collect();
            for (before, after) in hunk.old.iter().zip(&old).filter(|(before, after)| *before != after) {
                erased.insert(core_of(before), core_of(after).to_owned());
            }
            olds.push(old);
        }
        let rewrite = |line: &&str| match erased.get(core_of(line)) {
            Some(core) => line.replacen(core_of(line), core, 1),
            None if is_json => added.in_json(line),
            None => added.in_text(line),
        };
        let news: Vec<Vec<_>> = hunks.iter().map(|hunk| hunk.new.iter().map(rewrite).collect()).collect();

        let rewritten = hunks.iter().zip(&olds).zip(&news).map(|((hunk, old), new)| Hunk {
            at: hunk.at,
            old: old.iter().map(String::as_str).collect(),
            new: new.iter().map(String::as_str).collect(),
        });
        Ok(diff::write(&rewritten.collect::<Vec<_>>()))
    }

    /// Keeps of each document only its version, and who wrote each line when.
    pub(super) fn forget_texts(&mut self) {
        self.bytes = 0;
        for (key, doc) in std::mem::take(&mut self.all) {
            let mut doc =
                Document { oldest: doc.version(), edits: Default::default(), ..Document::clone(&doc) };
            for line in &mut doc.lines {
                line.text = Arc::default();
            }
            self.all.insert(key, Arc::new(doc));
        }
    }
}

impl Added<'_> {
    fn in_text(&self, line: &str) -> String {
        let mut line = line.to_owned();
        match self {
            Self::Erased if !line.trim().is_empty() => line = ERASED.into(),
            Self::Masked { mask, .. } => _ = mask.cover(&mut line),
            Self::Kept | Self::Erased => {}
        }
        line
    }

    /// A line of pretty JSON is an indent, perhaps a key, and then a value or a bracket.
    fn in_json(&self, line: &str) -> String {
        if let Self::Kept = self {
            return line.to_owned();
        }
        let mut rest = line.trim_start();
        let mut rewritten = line[..line.len() - rest.len()].to_owned();
        while !rest.starts_with(['{', '[']) {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let Some(Ok(mut value)) = values.next() else { break };
            rest = &rest[values.byte_offset()..];
            match rest.strip_prefix(": ") {
                Some(after_key) => {
                    self.in_key(&mut value);
                    rewritten += &format!("{value}: ");
                    rest = after_key;
                }
                None => {
                    self.in_value(&mut value);
                    rewritten += &value.to_string();
                    break;
                }
            }
        }
        rewritten + rest
    }

    fn in_key(&self, key: &mut Value) {
        if let (Self::Masked { mask, tag }, Value::String(key)) = (self, key)
            && let Some(which) = mask.find(key)
        {
            mask.cover(key);
            *key += &format!("{}.{which}", tag.0);
        }
    }

    fn in_value(&self, value: &mut Value) {
        match self {
            Self::Erased if value.is_string() || value.is_number() => *value = ERASED.into(),
            Self::Masked { mask, .. } => _ = cover_all(value, mask),
            Self::Kept | Self::Erased => {}
        }
    }
}

/// A line without its indent and its final comma.
fn core_of(line: &str) -> &str {
    line.trim().trim_end_matches(',')
}
