//! Dependencies that are stated in words: "Blocked by #1 (the schema) and #2", or a list under "Depends on:".
//!
//! A reference counts only if it directly follows such a phrase, or continues a run of references that does.
//! So "Depends on how we solve #1" and "Blocked by #1. See also #2" name no blocker and one blocker.

use std::sync::LazyLock;

use regex::Regex;

use crate::markdown::Line;

/// Phrases that count anywhere in a line, then words that count only at its start or in parentheses.
const PHRASE_PATTERN: &str = r"(?xi-u)
    (?: \b | _ )
    (?: blocked [\s_-]* (?: by | on ) | depend (?: s | ent | ing )? [\s_-]* (?: on | upon )
      | requires | wait (?: s | ing ) \s+ (?: on | for ) )
    (?: \b | _ )
  | (?: ^ [\s\#*_]* | \( )
    (?: depends (?: [\s_-]* (?: on | upon ) )? | dependency | dependencies | deps | prerequisites?
      | needs | blockers? | blocking (?: \s+ issues? )? | blocks )
    (?: \b | _ )
  | \( after \b | ^ [*_]* after [*_]* :";

static PHRASE: LazyLock<Regex> = LazyLock::new(|| pattern(PHRASE_PATTERN));
static LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[([^\[\]]*)\]\((https?://[^()\s]*)\)"));

/// Words that may stand between the references of a run.
const JOINING_WORDS: [&str; 12] =
    ["", "and", "or", "also", "both", "the", "issue", "issues", "pr", "task", "tasks", "x"];

/// Words that reverse a phrase, if they are among the few words before it.
const NEGATIONS: [&str; 9] = ["not", "no", "never", "nothing", "none", "was", "previously", "formerly", "if"];
const NEGATION_WORDS: usize = 2;

/// An item of a list of blockers that starts with one of these words is a remark.
const REMARK_WORDS: [&str; 7] = ["none", "no", "not", "n/a", "see", "related", "relates"];

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is a valid constant")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Relation {
    BlockedBy,
    Blocks,
}

/// The references in `text` that are stated to be dependencies. `read` tells a reference from another word.
pub(crate) fn find<R>(text: &str, read: impl Fn(&str) -> Option<R>) -> Vec<(Relation, R)> {
    let mut found = Vec::new();
    // The phrase above the list that is being read, and the least column of that list's items.
    let mut open_list: Option<(Relation, usize)> = None;
    for raw in text.lines() {
        let line = Line::new(raw);
        let content = plain(line.content);
        if content.trim().is_empty() {
            continue;
        }

        let phrases: Vec<_> = PHRASE.find_iter(&content).collect();
        if phrases.is_empty() {
            if let Some((relation, column)) = open_list.take()
                && line.column >= column
            {
                let references = list_item(&content, line.marker.is_some(), &read);
                if line.marker.is_some() || !references.is_empty() {
                    open_list = Some((relation, column));
                }
                found.extend(references.into_iter().map(|reference| (relation, reference)));
            }
            continue;
        }

        open_list.take_if(|(_, column)| line.marker.is_none() || line.column < *column);
        let mut previous_end = 0;
        for (index, phrase) in phrases.iter().enumerate() {
            let before = &content[previous_end..phrase.start()];
            let end = phrases.get(index + 1).map_or(content.len(), |next| next.start());
            let after = &content[phrase.end()..end];
            previous_end = phrase.end();
            if is_negated(before) {
                continue;
            }
            let relation = relation_of(phrase.as_str());
            found.extend(leading_run(after, &read).into_iter().map(|reference| (relation, reference)));
            if end == content.len() && introduces_list(after) {
                open_list = Some((relation, if line.marker.is_some() { line.column + 1 } else { 0 }));
            }
        }
    }
    found
}

/// Drops what is struck through, and replaces each link by its address.
fn plain(content: &str) -> String {
    let standing: String = content.split("~~").step_by(2).collect();
    LINK.replace_all(&standing, " $2 ").into_owned()
}

fn relation_of(phrase: &str) -> Relation {
    match phrase.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase().as_str() {
        "blocks" | "blocking" => Relation::Blocks,
        _ => Relation::BlockedBy,
    }
}

fn is_negated(before: &str) -> bool {
    let clause = before.rsplit(['.', ',', ';', ':', '(']).next().unwrap_or_default();
    clause.split_whitespace().rev().take(NEGATION_WORDS).any(|word| {
        let word = bare(word).to_lowercase();
        NEGATIONS.contains(&word.as_str()) || word.ends_with("n't") || word.ends_with("n’t")
    })
}

fn introduces_list(after: &str) -> bool {
    let is_filler = |word: &str| is_among(word, &JOINING_WORDS) || is_among(word, &["following", "these"]);
    after.split_whitespace().map(bare).all(is_filler)
}

/// An item's references are those that it starts with or, as in "- The schema (#1)", all that it has.
fn list_item<R>(content: &str, has_marker: bool, read: impl Fn(&str) -> Option<R>) -> Vec<R> {
    let leading = leading_run(content, &read);
    let mut words = content.split([' ', '(', ')', ',']).map(bare).filter(|word| !word.is_empty()).peekable();
    if !leading.is_empty() || !has_marker || words.peek().is_some_and(|word| is_among(word, &REMARK_WORDS)) {
        return leading;
    }
    words.filter_map(read).collect()
}

/// The references that `text` starts with. Each may have a remark, in parentheses or up to the next comma.
fn leading_run<R>(text: &str, read: impl Fn(&str) -> Option<R>) -> Vec<R> {
    let mut references = Vec::new();
    let mut depth = 0_usize;
    let mut is_in_remark = false;
    let mut follows_reference = false;
    for piece in text.split_inclusive([' ', '\t', ',', ';', '(', ')']) {
        let word = bare(piece);
        if depth == 0 {
            if is_in_remark {
                is_in_remark = !word.eq_ignore_ascii_case("and");
                follows_reference = false;
            } else if let Some(reference) = read(word) {
                references.push(reference);
                follows_reference = true;
            } else if !is_among(word, &JOINING_WORDS) {
                if !follows_reference {
                    break;
                }
                is_in_remark = true;
            }
            if !references.is_empty()
                && piece.trim_end().trim_end_matches(['*', '_']).ends_with(['.', '!', '?'])
            {
                break;
            }
        }
        match piece.chars().next_back() {
            Some('(') => depth += 1,
            Some(')') if depth == 0 => break,
            Some(')') => depth -= 1,
            Some(',' | ';') if depth == 0 => {
                is_in_remark = false;
                follows_reference = false;
            }
            _ => {}
        }
    }
    references
}

/// A word without the punctuation and emphasis around it.
fn bare(word: &str) -> &str {
    word.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '#')
        .trim_end_matches(|c: char| !c.is_alphanumeric())
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}
