//! Agents' texts, laid out for reading: Markdown, and the difference between two versions.

use std::ops::Range;

use maud::{Markup, PreEscaped, html};
use osmos_model::text::{changes, printable};
use pulldown_cmark::{Alignment, Event, HeadingLevel, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::Value;

use super::{parts::linked, visit::Visit};

/// Unchanged lines on each side of a change.
const CONTEXT: usize = 3;

pub(super) fn markdown(visit: &Visit, text: &str) -> Markup {
    render(text, |words| linked(visit, words))
}

/// HTML stays text, and an image is not loaded. A link shows its address, so that its words can't disguise it.
/// `words` draws the text that is outside links and code.
fn render(text: &str, words: impl Fn(&str) -> Markup) -> Markup {
    let text = printable(text);
    let mut events = Vec::new();
    let mut open_links = Vec::new();
    let mut is_in_code = false;
    for event in
        TextMergeStream::new(Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH))
    {
        if let Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) = event {
            is_in_code = !is_in_code;
        }
        match event {
            Event::Text(text) if !is_in_code && open_links.is_empty() => {
                events.push(Event::InlineHtml(words(&text).into_string().into()));
            }
            Event::Html(tags) | Event::InlineHtml(tags) => events.push(Event::Text(tags)),
            Event::Start(Tag::HtmlBlock) => events.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => events.push(Event::End(TagEnd::Paragraph)),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                open_links.push(dest_url);
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let address = open_links.pop().unwrap_or("".into());
                let is_bare = events.pop_if(|last| *last == Event::Text(address.clone())).is_some();
                let shown = if is_bare {
                    web_link(&address)
                } else {
                    html! { " (" (web_link(&address)) ")" }
                };
                events.push(Event::InlineHtml(shown.into_string().into()));
            }
            Event::Start(Tag::Heading { level, .. }) => {
                let heading =
                    Tag::Heading { level: lower(level), id: None, classes: Vec::new(), attrs: Vec::new() };
                events.push(Event::Start(heading));
            }
            Event::End(TagEnd::Heading(level)) => events.push(Event::End(TagEnd::Heading(lower(level)))),
            // An alignment would be a style, which the pages' policy forbids.
            Event::Start(Tag::Table(columns)) => {
                events.push(Event::Start(Tag::Table(vec![Alignment::None; columns.len()])));
            }
            Event::SoftBreak => events.push(Event::HardBreak),
            plain => events.push(plain),
        }
    }
    let mut page = String::new();
    pulldown_cmark::html::push_html(&mut page, events.into_iter());
    html! { div.prose { (PreEscaped(page)) } }
}

/// A task's result, which is text or any JSON.
pub(super) fn result(visit: &Visit, result: &Value) -> Markup {
    match result {
        Value::String(text) => markdown(visit, text),
        other => html! { pre.words { (printable(&format!("{other:#}"))) } },
    }
}

/// Any other kind of address stays text.
pub(super) fn web_link(address: &str) -> Markup {
    let is_web = address.starts_with("https://") || address.starts_with("http://");
    html! { @if is_web { a href=(address) rel="noreferrer" { (printable(address)) } } @else { (printable(address)) } }
}

/// The page has the first two levels.
fn lower(level: HeadingLevel) -> HeadingLevel {
    HeadingLevel::try_from(level as usize + 2).unwrap_or(HeadingLevel::H6)
}

/// A unified diff, whole.
pub(super) fn diff(diff: &str) -> Markup {
    let diff = printable(diff);
    // The lines that name a file begin as changed ones do.
    let mut is_in_header = false;
    let lines = diff.lines().map(|line| {
        is_in_header = line.starts_with("diff --git ") || (is_in_header && !line.starts_with("@@"));
        (line, line.chars().next().filter(|_| !is_in_header))
    });
    html! {
        pre.diff {
            @for (line, mark) in lines {
                @match mark {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    _ => span.quiet { (line) },
                }
            }
        }
    }
}

pub(super) fn difference(before: &str, after: &str) -> Markup {
    match unified(before, after) {
        none if none.is_empty() => html! { p.empty { "They have the same lines." } },
        some => diff(&some),
    }
}

fn unified(before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| Vec::from_iter(text.lines()));
    let marked = |mark: char, lines: &[&str], range: Range<usize>| {
        String::from_iter(lines[range].iter().map(|line| format!("{mark}{line}\n")))
    };
    let hunks = changes(&old, &new);
    let mut diff = String::new();
    let mut shown_to = 0;
    for (index, (gone, come)) in hunks.iter().enumerate() {
        let start = gone.start.saturating_sub(CONTEXT).max(shown_to);
        if index == 0 || start > shown_to {
            diff += &format!("@@ line {}\n", start + 1);
        }
        let next = hunks.get(index + 1).map_or(old.len(), |(gone, _)| gone.start);
        shown_to = next.min(gone.end + CONTEXT);
        diff += &marked(' ', &old, start..gone.start);
        diff += &marked('-', &old, gone.clone());
        diff += &marked('+', &new, come.clone());
        diff += &marked(' ', &old, gone.end..shown_to);
    }
    diff
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_loads_and_runs_nothing_and_a_link_shows_its_address() {
        let text =
            "# Hi\n<script>x</script>\n\n![a](https://a.example/i.png) [bank](javascript:alert(1)) <b>c</b>";
        let page = render(text, |words| html! { (words) }).into_string();
        assert!(page.contains("<h3>Hi</h3>"), "{page}");
        assert!(page.contains("bank (javascript:alert(1))"), "{page}");
        assert!(page.contains(r#"rel="noreferrer">https://a.example/i.png</a>"#), "{page}");
        assert!(["<script", "<img", "<b>", "href=\"java"].iter().all(|tag| !page.contains(tag)), "{page}");
    }

    #[test]
    fn near_changes_share_their_context_and_far_ones_have_their_own() {
        let before = "a b c d e f g h i j k l m".replace(' ', "\n");
        let after = before.replace('a', "A").replace('c', "C").replace('m', "M");
        let expected = "@@ line 1|-a|+A| b|-c|+C| d| e| f|@@ line 10| j| k| l|-m|+M|";
        assert_eq!(unified(&before, &after).replace('\n', "|"), expected);
    }
}
