//! Erasing in diffs. No line is added or lost and JSON stays JSON, so every version can still be rebuilt.

use std::collections::BTreeSet;

use osmos_model::{Event, Seq};
use serde_json::Value;

use super::fields::{ERASED, mask, mask_all};

pub(super) fn added(edit: &Event) -> BTreeSet<String> {
    let lines = edit.text("diff").unwrap_or_default().split('\n').filter_map(|line| line.strip_prefix('+'));
    lines.filter(|line| !line.trim().is_empty()).map(str::to_owned).collect()
}

/// `diff` with each of `lines` erased, and `texts` masked in the others.
pub(super) fn rewrite(
    edit: &Event,
    diff: &str,
    lines: Option<&BTreeSet<String>>,
    texts: &[String],
    head: Seq,
) -> String {
    let rewrite_line = |marked: &str| {
        let Some((mark @ ("+" | "-"), line)) = marked.split_at_checked(1) else { return marked.to_owned() };
        let is_erased = lines.is_some_and(|lines| lines.contains(line));
        let change = |value: &mut Value, is_key: bool| match value {
            Value::String(_) | Value::Number(_) if is_erased && !is_key => *value = ERASED.into(),
            // Two masked keys must stay two keys.
            Value::String(key) if is_key => {
                if let Some(index) = texts.iter().position(|text| key.contains(text)) {
                    mask(key, texts);
                    *key += &format!("{}.{index}", head.0);
                }
            }
            _ => _ = mask_all(value, texts),
        };
        if edit.text("format") != Some("json") {
            let mut line = Value::from(line);
            change(&mut line, false);
            return format!("{mark}{}", line.as_str().unwrap_or_default());
        }
        // A line of pretty JSON is an indent, perhaps a key, and a value or a bracket.
        let (mut rest, mut rewritten) =
            (line.trim_start(), format!("{mark}{}", &line[..line.len() - line.trim_start().len()]));
        while !rest.starts_with(['{', '[']) {
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
            let Some(Ok(mut value)) = values.next() else { break };
            let after = rest[values.byte_offset()..].strip_prefix(": ");
            change(&mut value, after.is_some());
            rewritten += &format!("{value}{}", if after.is_some() { ": " } else { "" });
            rest = after.unwrap_or_default();
        }
        rewritten + rest
    };
    diff.split('\n').map(rewrite_line).collect::<Vec<_>>().join("\n")
}
