//! Markdown as lines, each with the kind of block that a CommonMark parser puts it in.
//!
//! The parser decides what is code, a comment or a heading. We keep the lines because people write lists that
//! CommonMark doesn't accept, such as `-[ ] this` or a sublist that is indented too far, and mean them as lists.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use crate::Error;

const TAB_COLUMNS: usize = 4;

/// The parser visits every open list for every line, so it is not shown lists that are nested beyond this column.
const MAX_LIST_COLUMN: usize = 256;

/// Lines, list markers and quote markers in one text. Each costs a few hundred bytes of memory.
const MAX_BLOCKS: usize = 2_000_000;

/// HTML whose content is not Markdown.
const LITERAL_HTML: [&str; 5] = ["!--", "pre", "script", "style", "textarea"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    /// The first line of a heading of this level.
    Heading(usize),
    /// Fenced code, or HTML such as `<pre>`.
    Code,
    IndentedCode,
    Comment,
    /// A code fence or a comment that is never closed, and so may swallow lines by mistake.
    Unclosed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marker {
    Bullet,
    Number(u32),
}

pub(crate) struct Line<'a> {
    pub(crate) raw: &'a str,
    pub(crate) kind: Kind,
    /// The column of the first character that is not a space.
    pub(crate) indent: usize,
    /// How many `>` come before its marker or its content.
    pub(crate) quotes: usize,
    /// The column of its marker or, without one, of its content.
    pub(crate) column: usize,
    pub(crate) marker: Option<Marker>,
    /// What follows all quote markers and list markers.
    pub(crate) content: &'a str,
    content_column: usize,
    marker_count: usize,
}

impl<'a> Line<'a> {
    pub(crate) fn new(raw: &'a str) -> Self {
        let mut rest = raw;
        let mut column = 0;
        let mut indent = None;
        let mut quotes = 0;
        let mut first_marker = None;
        let mut marker_count = 0;
        loop {
            let trimmed = rest.trim_start();
            for space in rest[..rest.len() - trimmed.len()].chars() {
                column += if space == '\t' { TAB_COLUMNS - column % TAB_COLUMNS } else { 1 };
            }
            rest = trimmed;
            indent.get_or_insert(column);

            let after = if let Some(after) = rest.strip_prefix('>') {
                quotes += usize::from(first_marker.is_none());
                after
            } else if let Some((marker, after)) = split_marker(rest) {
                first_marker.get_or_insert((marker, column));
                after
            } else {
                break;
            };
            column += rest[..rest.len() - after.len()].chars().count();
            marker_count += 1;
            rest = after;
        }
        Self {
            raw,
            kind: Kind::Text,
            indent: indent.unwrap_or_default(),
            quotes,
            column: first_marker.map_or(column, |(_, column)| column),
            marker: first_marker.map(|(marker, _)| marker),
            content: rest,
            content_column: column,
            marker_count,
        }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.marker.is_none() && self.content.is_empty()
    }
}

fn split_marker(text: &str) -> Option<(Marker, &str)> {
    let (marker, rest) = match text.strip_prefix(['-', '*', '+', '•', '◦', '–', '—']) {
        Some(rest) => (Marker::Bullet, rest),
        None => {
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            let number = text[..text.len() - rest.len()].parse().ok()?;
            (Marker::Number(number), rest.strip_prefix(['.', ')'])?)
        }
    };
    let is_set_apart = rest.chars().next().is_none_or(|next| next.is_whitespace() || next == '[');
    is_set_apart.then_some((marker, rest))
}

/// One `Line` for each line of `text`, which has Unix line endings.
pub(crate) fn lines(text: &str) -> Result<Vec<Line<'_>>, Error> {
    let outline = outline(&plain_spaces(text))?;
    let mut lines: Vec<Line> = text.split('\n').map(Line::new).collect();
    let line_ends: Vec<usize> = outline.match_indices('\n').map(|(offset, _)| offset).collect();
    let line_at = |offset: usize| line_ends.partition_point(|&end| end < offset);

    for (event, range) in Parser::new(&outline).into_offset_iter() {
        let Event::Start(tag) = event else { continue };
        let kind = match tag {
            Tag::Heading { level, .. } => Kind::Heading(level as usize),
            Tag::CodeBlock(CodeBlockKind::Indented) => Kind::IndentedCode,
            Tag::CodeBlock(CodeBlockKind::Fenced(_)) => fence_kind(&outline[range.clone()]),
            Tag::HtmlBlock => html_kind(&outline[range.clone()]),
            _ => continue,
        };
        let first = line_at(range.start);
        let last = match kind {
            Kind::Heading(_) => first,
            _ => line_at(range.start + outline[range].trim_end().len()),
        };
        for line in lines.get_mut(first..=last).unwrap_or_default() {
            line.kind = kind;
        }
    }
    Ok(lines)
}

fn fence_kind(block: &str) -> Kind {
    let block = block.trim();
    let fence = block.chars().next().unwrap_or('`');
    let fence_length = block.len() - block.trim_start_matches(fence).len();
    let last_line = block.rsplit_once('\n').map_or("", |(_, last)| Line::new(last).content);
    let is_closed = last_line.len() >= fence_length && last_line.chars().all(|c| c == fence);
    if is_closed { Kind::Code } else { Kind::Unclosed }
}

fn html_kind(block: &str) -> Kind {
    if !block.trim_start().starts_with("<!--") {
        Kind::Code
    } else if block.contains("-->") {
        Kind::Comment
    } else {
        Kind::Unclosed
    }
}

/// What `text` says in its own voice: all but its code and its comments.
pub(crate) fn prose(text: &str) -> Result<String, Error> {
    let text = plain_spaces(text);
    let outline = outline(&text)?;
    let mut prose = String::new();
    let mut copied = 0;
    for (event, range) in Parser::new(&outline).into_offset_iter() {
        let (hidden, stand_in) = match event {
            // A word stands in for code, so that "requires `x` #1" doesn't become "requires #1".
            Event::Code(_) => (range, "code"),
            Event::Start(Tag::CodeBlock(_)) => (range, "code\n"),
            Event::InlineHtml(_) => (range, ""),
            Event::Start(Tag::HtmlBlock) => (without_trailing_text(&outline, range), ""),
            _ => continue,
        };
        if let Some(visible) = text.get(copied..hidden.start) {
            prose.push_str(visible);
            prose.push_str(stand_in);
            copied = hidden.end;
        }
    }
    prose.push_str(text.get(copied..).unwrap_or_default());
    Ok(prose)
}

/// A comment's block runs to the end of its last line, but what follows `-->` there is visible.
fn without_trailing_text(text: &str, block: Range<usize>) -> Range<usize> {
    match text[block.clone()].rfind("-->") {
        Some(offset) => block.start..block.start + offset + "-->".len(),
        None => block,
    }
}

/// Editors and web pages leave non-breaking spaces where CommonMark needs plain ones.
fn plain_spaces(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() && !matches!(c, '\n' | '\t' | ' '), " ")
}

/// A copy of `text` for the parser, with the same offsets, in which letters replace the syntax that we don't
/// need. Emphasis and links can take quadratic time to parse, and a tag such as `<details>` would turn the
/// list below it into HTML.
fn outline(text: &str) -> Result<String, Error> {
    let mut outline = String::with_capacity(text.len());
    let mut block_count = 0;
    for raw in text.split_inclusive('\n') {
        let line = Line::new(raw.strip_suffix('\n').unwrap_or(raw));
        let (prefix, content) = raw.split_at(line.raw.len() - line.content.len());
        let is_too_deep = line.content_column > MAX_LIST_COLUMN;
        block_count += 1 + if is_too_deep { 0 } else { line.marker_count };
        if block_count > MAX_BLOCKS {
            return Err(Error::too_large("the file has too many lines", "split it, or remove what is done"));
        }

        for c in prefix.chars() {
            outline.push(if is_too_deep && c.is_ascii_graphic() { 'x' } else { c });
        }
        let is_rule = ['*', '_'].iter().any(|&mark| content.trim_end().chars().all(|c| c == mark));
        for (offset, c) in content.char_indices() {
            let is_masked = match c {
                '*' | '_' => !is_rule,
                '[' | ']' => true,
                '<' => !starts_literal_html(&content[offset + 1..]),
                _ => false,
            };
            outline.push(if is_masked { 'x' } else { c });
        }
    }
    Ok(outline)
}

fn starts_literal_html(tag: &str) -> bool {
    let tag = tag.strip_prefix('/').unwrap_or(tag);
    LITERAL_HTML
        .iter()
        .any(|name| tag.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name)))
}
