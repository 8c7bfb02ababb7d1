//! One checkbox: its mark, its title, and what those say about the work.

use std::time::SystemTime;

use super::labels::Dialect;
use crate::{error::quoted, priority, state::State};

/// Obsidian's Tasks plugin writes this before the date on which work may start.
const START_DATE_SIGN: char = '🛫';

pub(super) struct Checkbox<'a> {
    /// What is between the brackets, without spaces.
    mark: &'a str,
    pub(super) title: &'a str,
    pub(super) priority: Option<u8>,
    /// Whether it has Kiro's star, as in `[ ]* Write tests`.
    pub(super) is_optional: bool,
}

impl<'a> Checkbox<'a> {
    /// Reads the content of a line. Outside a list only `[ ]`, `[x]` and ballot boxes count.
    pub(super) fn read(content: &'a str, is_in_list: bool) -> Option<Self> {
        let (mark, rest) = split_mark(content)?;
        let is_set_apart = rest.starts_with(char::is_whitespace);
        let is_checkbox = match mark {
            // `[x](…)` is a link, and `[x]: …` defines one.
            _ if rest.starts_with('(') || rest.starts_with(':') && !is_in_list => false,
            "" | "x" | "X" => true,
            "~" | "/" | "-" => is_in_list,
            _ => is_in_list && is_set_apart && is_other_mark(mark),
        };
        if !is_checkbox {
            return None;
        }

        let after_star = rest.strip_prefix('*').or_else(|| rest.strip_prefix("\\*"));
        let after_star = after_star.filter(|title| title.starts_with(char::is_whitespace));
        let title = without_trailing_comment(after_star.unwrap_or(rest).trim());
        let (title, priority) = priority::split_from_title(title);
        Some(Self { mark, title, priority, is_optional: after_star.is_some() })
    }

    pub(super) fn is_empty_box(&self) -> bool {
        self.mark.is_empty()
    }

    pub(super) fn is_ticked(&self) -> bool {
        matches!(self.mark, "x" | "X" | "✓" | "✔" | "✅" | "☑" | "√" | "×")
    }

    pub(super) fn state(&self, dialect: Dialect, now: SystemTime) -> State {
        let mut state = self.state_of_mark(dialect);
        state.restrict(self.state_of_title(now));
        state
    }

    fn state_of_mark(&self, dialect: Dialect) -> State {
        match self.mark {
            _ if self.is_ticked() => State::Done,
            // In progress, queued, important or starred.
            "" | "/" | "~" | "!" | "*" => State::Open,
            // Kiro's mark for work in progress is Obsidian's for cancelled work.
            "-" if dialect == Dialect::Kiro => State::Open,
            "-" => State::Dropped("its mark, [-], means cancelled".into()),
            ">" | "<" => State::Held(format!("its mark, [{}], means put off until later", self.mark)),
            "?" => State::Held("its mark, [?], means in question".into()),
            mark => match State::from_known_status(mark) {
                Some(state) if is_word(mark) => state,
                _ => State::Held(format!("its mark, {}, is unknown", quoted(&format!("[{mark}]")))),
            },
        }
    }

    fn state_of_title(&self, now: SystemTime) -> Option<State> {
        let title = self.title;
        if title.is_empty() {
            return Some(State::Dropped("it has no title".into()));
        }
        let struck = title.strip_prefix("~~").and_then(|rest| rest.split_once("~~"));
        if struck.is_some_and(|(_, rest)| rest.is_empty() || rest.trim_start().starts_with(['(', '-', '—']))
        {
            return Some(State::Dropped("it is struck through".into()));
        }
        let start_date =
            title.split_once(START_DATE_SIGN).and_then(|(_, rest)| rest.split_whitespace().next());
        let deferral = start_date.and_then(|date| State::deferred_until(date, now));
        deferral.or_else(|| tags(title).find_map(State::from_label))
    }
}

fn split_mark(content: &str) -> Option<(&str, &str)> {
    if let Some(rest) = content.strip_prefix('☐') {
        return Some(("", rest));
    }
    if let Some(rest) = content.strip_prefix(['☑', '☒']) {
        return Some(("x", rest));
    }
    let (mark, rest) = content.strip_prefix('[').or_else(|| content.strip_prefix("\\["))?.split_once(']')?;
    // An emoji may be followed by a variation selector.
    Some((mark.trim_end_matches(['\\', '\u{fe0f}']).trim(), rest))
}

/// Whether `mark` is one character or a status. `[1]` is a citation, and `[api]` is a tag.
fn is_other_mark(mark: &str) -> bool {
    if is_word(mark) {
        State::from_known_status(mark).is_some() && !mark.eq_ignore_ascii_case("new")
    } else {
        mark.chars().count() == 1 && !mark.starts_with(|c: char| c.is_ascii_digit())
    }
}

fn is_word(mark: &str) -> bool {
    mark.chars().filter(char::is_ascii_alphabetic).count() > 1
}

fn without_trailing_comment(title: &str) -> &str {
    let before = title.strip_suffix("-->").and_then(|rest| rest.rsplit_once("<!--"));
    before.map_or(title, |(before, _)| before.trim_end())
}

/// The parts of a title that may be a status: `BLOCKED: …`, `[on hold] …`, `… (deferred)` and `#someday`.
fn tags(title: &str) -> impl Iterator<Item = &str> {
    let title = title.trim_matches(['*', '_']);
    let before_colon = title.split_once(':').map(|(tag, _)| tag);
    let first =
        title.strip_prefix(['[', '(']).and_then(|rest| rest.split_once([']', ')'])).map(|(tag, _)| tag);
    let last =
        title.strip_suffix([']', ')']).and_then(|rest| rest.rsplit_once(['[', '('])).map(|(_, tag)| tag);
    let statuses = [before_colon, first, last].into_iter().flatten();
    let statuses = statuses.map(|tag| tag.split_once(':').map_or(tag, |(status, _why)| status));
    let hashtags = title.split_whitespace().filter_map(|word| word.strip_prefix('#'));
    // In a title, these words more often describe an input than the work.
    let describes_input =
        |tag: &&str| ["invalid", "duplicate"].iter().any(|word| tag.eq_ignore_ascii_case(word));
    statuses.chain(hashtags).filter(move |tag| !describes_input(tag))
}
