//! The ids that earlier versions of Osmos gave a checklist's items.
//!
//! Those versions read a file line by line. Users' boards hold tasks under their ids, so this module repeats
//! their reading, mistakes included. Don't improve it.

use std::collections::HashMap;

use super::outline::clipped_heading;
use crate::{
    identity::{Earlier, hash},
    priority,
};

/// How each line that was taken for a checkbox was read, by the line's index.
pub(super) fn read(text: &str, file: Option<&str>) -> HashMap<usize, Earlier> {
    let mut reads = HashMap::new();
    let mut counts = HashMap::new();
    // The indent and the id of each item that the current line may be nested in.
    let mut enclosing: Vec<(usize, String)> = Vec::new();
    let mut heading = "";
    let mut closer = None;
    for (index, line) in text.lines().enumerate() {
        let bare = line.trim();
        let spaces = line.chars().take_while(|c| c.is_whitespace());
        let indent: usize = spaces.map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let is_literal = closer.is_some();
        closer = closer_after(bare, closer);

        while !bare.is_empty() && enclosing.last().is_some_and(|(above, _)| *above >= indent) {
            enclosing.pop();
        }
        if is_literal {
            continue;
        }
        if let Some(title) = title_of(bare) {
            let scope = enclosing.last().map_or(file.unwrap_or(heading), |(_, id)| id);
            let name = hash(&[scope, title]);
            let count = counts.entry(name.clone()).or_insert(0);
            *count += 1;
            let id = format!("{name}-{count}");
            enclosing.push((indent, id.clone()));
            reads.insert(index, Earlier { id, heading: heading.to_owned() });
        } else if enclosing.is_empty() && bare.starts_with('#') {
            heading = clipped_heading(bare.trim_matches('#').trim());
        }
    }
    reads
}

/// What would end the code fence or the comment that is open after this line.
fn closer_after(line: &str, closer: Option<&'static str>) -> Option<&'static str> {
    match closer {
        Some("-->") => closer.filter(|end| !line.contains(end)),
        Some(_) => closer.filter(|fence| !line.starts_with(fence)),
        None if line.starts_with("<!--") && !line.contains("-->") => Some("-->"),
        None => ["```", "~~~"]
            .into_iter()
            .find(|fence| line.strip_prefix(fence).is_some_and(|rest| !rest.contains(fence))),
    }
}

fn title_of(line: &str) -> Option<&str> {
    let after_digits = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let rest = if after_digits.len() < line.len() {
        after_digits.strip_prefix(['.', ')'])?
    } else {
        line.strip_prefix(['-', '*', '+', '•', '–'])?
    };
    let (mark, title) = rest.trim_start().strip_prefix('[')?.split_once(']')?;
    let is_known_mark = matches!(mark.trim(), "" | "~" | "/" | "x" | "X" | "-");
    let is_item = is_known_mark && !title.trim().is_empty() && !title.starts_with('(');
    is_item.then(|| priority::split_from_title(title.trim()).0)
}
