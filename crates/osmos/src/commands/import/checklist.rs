//! A Markdown checklist. A nested item is a subtask, and a numbered one comes after the one before it.

use std::collections::BTreeMap;

use osmos_model::{Digest, priority::Priority};

use super::Item;
use crate::failure::{Failure, Result};

/// An item whose nested lines are being read.
struct Open {
    indent: usize,
    id: String,
    /// Its place among the items, unless it is ticked.
    place: Option<usize>,
    /// For a numbered one: the last open item of its list, up to and including itself.
    last_step: Option<String>,
}

/// `file` tells its items from those of other checklists.
pub(super) fn read(text: &str, file: Option<&str>) -> Result<Vec<Item>> {
    let (mut items, mut open, mut counts) = (Vec::<Item>::new(), Vec::<Open>::new(), BTreeMap::new());
    let (mut heading, mut closer) = ("", None::<&str>);
    for line in text.lines() {
        let bare = line.trim();
        let indent: usize =
            line.chars().take_while(|c| c.is_whitespace()).map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let is_literal = closer.is_some();
        closer = match closer {
            Some(end) => {
                Some(end).filter(|end| !(bare.starts_with(end) || (*end == "-->" && bare.contains(end))))
            }
            None if bare.starts_with("<!--") && !bare.contains("-->") => Some("-->"),
            None => ["```", "~~~"]
                .into_iter()
                .find(|fence| bare.strip_prefix(fence).is_some_and(|rest| !rest.contains(fence))),
        };

        let mut previous = None;
        while !bare.is_empty()
            && let Some(closed) = open.pop_if(|item| item.indent >= indent)
        {
            previous = closed.last_step;
        }
        let Some((is_numbered, is_ticked, title)) = entry(bare).filter(|_| !is_literal) else {
            match open.last() {
                Some(above) => {
                    above.place.into_iter().for_each(|place| items[place].text.extend([bare, "\n"]));
                }
                None if bare.starts_with('#') && !is_literal => heading = bare.trim_matches('#').trim(),
                None => {}
            }
            continue;
        };

        // Its place in the file and its priority may change between imports, so neither is in its id.
        let (title, priority) = without_priority(title);
        let above = open.last().map_or(file.unwrap_or(heading), |above| &above.id);
        let name = Digest::default().keyed(&[above.as_bytes(), title.as_bytes()]).to_string();
        let id = format!(
            "{}-{}",
            &name[..16],
            counts.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1)
        );
        let (previous, parent) =
            (previous.filter(|_| is_numbered), open.iter().rev().find_map(|above| above.place));
        let last_step = if is_ticked { previous.clone() } else { is_numbered.then(|| id.clone()) };
        open.push(Open { indent, id: id.clone(), place: (!is_ticked).then_some(items.len()), last_step });
        if !is_ticked {
            let (priority, parent) = (
                priority.or(parent.and_then(|place| items[place].priority)),
                parent.map(|place| items[place].id.clone()),
            );
            let (after, source) = (previous.into_iter().collect(), heading.to_owned());
            items.push(Item {
                id,
                title: title.to_owned(),
                text: String::new(),
                source,
                priority,
                after,
                parent,
            });
        }
    }
    if counts.is_empty() {
        return Err(Failure::invalid(
            "the file has no checklist",
            "write each task on a line, as `- [ ] Fix the login test`",
        ));
    }
    Ok(items)
}

/// Whether a checklist's line is numbered, whether it is ticked, and its title.
fn entry(line: &str) -> Option<(bool, bool, &str)> {
    let numbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_numbered = numbered.len() < line.len();
    let rest = if is_numbered {
        numbered.strip_prefix(['.', ')'])
    } else {
        line.strip_prefix(['-', '*', '+', '•', '–'])
    };
    let (mark, title) = rest?.trim_start().strip_prefix('[')?.split_once(']')?;
    let is_ticked = match mark.trim() {
        "" | "~" | "/" => false,
        "x" | "X" | "-" => true,
        _ => return None,
    };
    // `[x](…)` is a link.
    Some((is_numbered, is_ticked, title.trim()))
        .filter(|_| !title.trim().is_empty() && !title.starts_with('('))
}

/// Takes `[P1]` or `(P1)` off the start or the end of a title.
fn without_priority(title: &str) -> (&str, Option<Priority>) {
    let read = |word: &str| {
        let inner = word
            .trim_matches(['*', '_', '`'])
            .strip_prefix(['[', '('])?
            .strip_suffix([']', ')'])
            .filter(|inner| inner.starts_with(['p', 'P']))?;
        Priority::read(&inner.into()).ok()
    };
    let (first, last) = (title.split_once(' '), title.rsplit_once(' ').map(|(rest, word)| (word, rest)));
    first
        .into_iter()
        .chain(last)
        .find_map(|(word, rest)| Some((rest.trim(), Some(read(word)?))))
        .unwrap_or((title, None))
}
