//! An event that a brief might show, reduced to what ranking and packing need.

use std::cell::{Cell, OnceCell};

use osmos_kernel::{Logged, Seen, core::Fingerprint};
use osmos_model::{AgentName, Kind, Seq, Timestamp, line};
use osmos_text::words;
use osmos_tokens::MOST_TOKEN_BYTES;

use super::{
    age::Age,
    repeats::Sketch,
    worth::{Ties, estimated_tokens},
};
use crate::{passage::Sought, scope::Belonging};

/// Only so much of a text is searched for its best passage.
const SEARCHED_BYTES: usize = 256 << 10;
/// A passage follows this much of the start of its event, which says what sort of text it is.
const OPENING_BYTES: usize = 48;

pub(super) struct Item {
    pub(super) seq: Seq,
    pub(super) from: AgentName,
    pub(super) kind: Kind,
    pub(super) age: Option<Age>,
    head: String,
    /// Only its seq, type and sender.
    short_head: String,
    pub(super) body: String,
    /// Its short fields, such as a file's name, which a cut keeps wherever they stand in the body.
    names: Vec<String>,
    /// Where in `body` a cut takes its text from, once that has been chosen.
    passage: Cell<Option<usize>>,
    pub(super) is_narrowed: bool,
    /// For a claim or an answer to one: what it says to this reader.
    pub(super) print: Option<Fingerprint>,
    pub(super) sketch: Sketch,
    pub(super) belonging: Belonging,
    pub(super) is_addressed: bool,
    pub(super) is_pleasantry: bool,
    /// A notice that is good to know, and asks nothing of its reader.
    pub(super) is_aside: bool,
    pub(super) is_goal: bool,
    /// Whether it only keeps the books of a hold that has ended, or the like.
    pub(super) is_routine: bool,
    /// Whether it waits for this reader's answer, and so matters even if it is no longer live.
    pub(super) is_question: bool,
    /// Whether it is among the reader's news.
    pub(super) is_counted: bool,
    pub(super) ties: Ties,
    tokens: OnceCell<usize>,
}

impl Item {
    /// `seen` is `logged` as the reader may see it.
    pub(super) fn new(seen: &Seen, logged: &Logged, reader: &AgentName, now: Timestamp) -> Self {
        let body = line::body(seen);
        let is_claim = seen.kind() == Kind::Claim || logged.core.answers_claim;
        let is_talk = seen.kind() == Kind::Message && seen.body.len() == 1;
        Self {
            seq: seen.seq,
            from: seen.from.clone(),
            kind: seen.kind(),
            age: Age::of(seen.time, now),
            head: line::terse_head(seen),
            short_head: line::short_head(seen),
            sketch: Sketch::of(seen, &body),
            names: line::names(seen),
            body,
            passage: Cell::new(None),
            is_narrowed: seen.is_narrowed,
            print: is_claim.then(|| Fingerprint::of(seen)),
            belonging: Belonging::of(logged),
            is_addressed: seen.to.contains(reader),
            is_pleasantry: is_talk && seen.text("text").is_some_and(words::is_pleasantry),
            is_aside: seen.kind() == Kind::Notice && seen.text("kind") == Some("held"),
            is_goal: seen.text("class") == Some("goal"),
            is_routine: false,
            is_question: false,
            is_counted: false,
            ties: Ties::default(),
            tokens: OnceCell::new(),
        }
    }

    /// Adds to its head what has become of it.
    pub(super) fn note_standing(&mut self, standing: Option<String>) {
        if let Some(standing) = standing {
            self.head += &format!(" ({standing})");
        }
    }

    /// Adds to a subtask's fields the task that it is `under`.
    pub(super) fn note_parent(&mut self, parent: Seq) {
        if let Some(fields) = self.body.strip_suffix('}').filter(|fields| fields.len() > 1) {
            self.body = format!("{fields},\"under\":{}}}", parent.0);
        }
    }

    /// Whether it is a task, or a step of one.
    pub(super) fn is_of_a_task(&self) -> bool {
        self.kind == Kind::Delegate || self.kind.name().starts_with("task")
    }

    pub(super) fn line(&self) -> String {
        format!("{}: {}\n", self.head, self.body)
    }

    pub(super) fn estimated_tokens(&self) -> usize {
        estimated_tokens(self.body.len() as f64)
    }

    /// The size of its whole line if that is at most `most`, and otherwise any number above `most`.
    pub(super) fn tokens_up_to(&self, most: usize) -> usize {
        if self.body.len() > most.saturating_mul(MOST_TOKEN_BYTES) {
            return most + 1;
        }
        *self.tokens.get_or_init(|| osmos_tokens::count(&self.line()))
    }

    /// Has a cut show the passage that best matches, if the whole is more than `tokens`.
    pub(super) fn aim_at(&self, sought: &Sought<'_>, tokens: usize) {
        if self.passage.get().is_none() && self.tokens_up_to(tokens) > tokens {
            let searched = &self.body[..self.body.floor_char_boundary(SEARCHED_BYTES)];
            self.passage.set(Some(sought.best_start(searched)));
        }
    }

    /// The line with as much of its text as `tokens` hold, and a pointer to the whole.
    pub(super) fn cut(&self, tokens: usize) -> Option<String> {
        // A long head must not take the place of the words.
        let bare = self.seq.to_string();
        let head =
            [&self.head, &self.short_head].into_iter().find(|head| osmos_tokens::count(head) <= tokens / 3);
        let head = head.unwrap_or(&bare);

        let start = self.passage.get().filter(|start| *start > 2 * OPENING_BYTES).unwrap_or(0);
        let opening = match start {
            0 => String::new(),
            _ => format!("{} … ", &self.body[..self.body.floor_char_boundary(OPENING_BYTES)]),
        };
        let text = &self.body[start..];
        let line = |text: &str, names: &[&str]| {
            let names = if names.is_empty() { String::new() } else { format!(" {}", names.join(",")) };
            format!("{head}: {opening}{text}…{names} [cut: open {}]\n", self.seq)
        };
        let mut names = Vec::from_iter(self.names.iter().map(String::as_str));
        if osmos_tokens::count(&names.concat()) > tokens / 4 {
            names.clear();
        }

        // Tokens may join where the text meets its frame, so the text gives way until the whole fits.
        let mut room = tokens.checked_sub(osmos_tokens::count(&line("", &names)))?;
        loop {
            let shown = Some(osmos_tokens::start_within(text, room)).filter(|shown| !shown.is_empty())?;
            let is_lost = |name: &&str| !shown.contains(*name) && !opening.contains(*name);
            let cut = line(shown, &Vec::from_iter(names.iter().copied().filter(is_lost)));
            if osmos_tokens::count(&cut) <= tokens {
                return Some(cut);
            }
            room -= 1;
        }
    }

    /// The tokens that show the head, and at least `chars` characters of the text as it was posted.
    pub(super) fn tokens_for(&self, chars: usize) -> usize {
        /// For the pointer to the whole.
        const FRAME_TOKENS: usize = 16;
        // An escape stands for one character, and takes up to six.
        let mut rest = self.body.chars();
        for _ in 0..chars {
            if rest.next() == Some('\\') && rest.next() == Some('u') {
                rest.nth(3);
            }
        }
        let start = &self.body[..self.body.len() - rest.as_str().len()];
        let parts = [&self.head, start, &self.names.concat()];
        parts.into_iter().map(osmos_tokens::count).sum::<usize>() + FRAME_TOKENS
    }
}
