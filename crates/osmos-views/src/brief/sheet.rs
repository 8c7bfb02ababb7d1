//! The page that a brief is written on. It never holds more than its budget.
//!
//! Every line ends in a line break and starts with `#` or a letter, where `o200k_base` always starts a
//! new token. So the lines' counts add up to the count of the whole.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use osmos_model::Seq;

use super::{age::Age, item::Item};

/// In the order of the text: what changes least comes first, so that prompt caches hit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Section {
    You,
    Team,
    Mandates,
    Documents,
    Artifacts,
    Groups,
    Goal,
    Plans,
    Summary,
    Notes,
    Above,
    Holds,
    TaskNotes,
    Owed,
    Votes,
    Urgent,
    Mail,
    News,
    Ready,
    Rest,
}

/// The lines under one heading: a section's, and of those the ones of one age. The oldest come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Block(Section, Reverse<Option<Age>>);

pub(super) struct Sheet {
    size: usize,
    room: usize,
    lines: BTreeMap<(Block, Seq), String>,
    opened: BTreeSet<Block>,
    /// Each event on the sheet, and whether it is whole.
    shown: BTreeMap<Seq, bool>,
}

impl Section {
    fn title(self) -> Option<&'static str> {
        Some(match self {
            Self::You | Self::Team | Self::Mandates | Self::Documents | Self::Artifacts | Self::Groups => {
                return None;
            }
            Self::Plans => "In your groups",
            Self::Goal => "Goal",
            Self::Summary => "Summary",
            Self::Notes => "Your notes",
            Self::Above => "The larger task",
            Self::Holds => "You hold",
            Self::TaskNotes => "On your tasks",
            Self::Owed => "You owe a reply",
            Self::Votes => "You owe a vote",
            Self::Urgent => "Urgent",
            Self::Mail => "For you",
            Self::News => "About what you hold",
            Self::Ready => "Ready to take",
            Self::Rest => "Also",
        })
    }

    /// The sections before these stand for long, and stay the same to the letter so that a prompt cache keeps them.
    fn tells_ages(self) -> bool {
        self >= Self::TaskNotes && self != Self::Ready
    }
}

impl Block {
    fn of(section: Section, item: &Item) -> Self {
        Self(section, Reverse(item.age.filter(|_| section.tells_ages())))
    }

    fn heading(self) -> String {
        match (self.0.title(), self.1.0) {
            (None, _) => String::new(),
            (Some(title), None) => format!("{title}:\n"),
            (Some(title), Some(age)) => format!("{title}, {age}:\n"),
        }
    }
}

impl Sheet {
    pub(super) fn new(room: usize) -> Self {
        Self { size: room, room, lines: BTreeMap::new(), opened: BTreeSet::new(), shown: BTreeMap::new() }
    }

    pub(super) fn room(&self) -> usize {
        self.room
    }

    pub(super) fn tokens(&self) -> usize {
        self.size - self.room
    }

    pub(super) fn shown(&self) -> &BTreeMap<Seq, bool> {
        &self.shown
    }

    /// Adds a line of the medium's own, if it fits in `most` tokens.
    pub(super) fn say(&mut self, section: Section, line: String, most: usize) -> bool {
        let tokens = osmos_tokens::count(&line);
        let fits = tokens <= most.min(self.room);
        if fits {
            self.room -= tokens;
            self.lines.insert((Block(section, Reverse(None)), Seq(0)), line);
        }
        fits
    }

    /// Adds an event in at most `most` tokens: whole, or else cut to no fewer than `least`.
    pub(super) fn put(&mut self, section: Section, item: &Item, most: usize, least: usize) -> bool {
        if self.shown.contains_key(&item.seq) {
            return true;
        }
        let block = Block::of(section, item);
        let heading = if self.opened.contains(&block) { 0 } else { osmos_tokens::count(&block.heading()) };
        let most = most.min(self.room.saturating_sub(heading));
        let whole = item.tokens_up_to(most);
        let is_whole = whole <= most;
        let line =
            if is_whole { Some(item.line()) } else { (most >= least).then(|| item.cut(most)).flatten() };
        let Some(line) = line else { return false };
        self.room -= heading + if is_whole { whole } else { osmos_tokens::count(&line) };
        self.opened.insert(block);
        self.shown.insert(item.seq, is_whole);
        self.lines.insert((block, item.seq), line);
        true
    }

    /// Gives an event that was cut in `section` up to `more` further tokens.
    pub(super) fn widen(&mut self, section: Section, item: &Item, more: usize) {
        let place = (Block::of(section, item), item.seq);
        let Some(line) = self.lines.get(&place).filter(|_| self.shown.get(&item.seq) == Some(&false)) else {
            return;
        };
        let taken = osmos_tokens::count(line);
        self.room += taken;
        self.shown.remove(&item.seq);
        if !self.put(section, item, taken + more, 0) {
            self.room -= taken;
            self.shown.insert(item.seq, false);
        }
    }

    /// The text, and the events in the order in which it shows them.
    pub(super) fn render(&self) -> (String, Vec<Seq>) {
        let mut text = String::new();
        let mut current = None;
        for ((block, _), line) in &self.lines {
            if current.replace(block) != Some(block) {
                text += &block.heading();
            }
            text += line;
        }
        (text, self.lines.keys().map(|(_, seq)| *seq).filter(|seq| seq.0 > 0).collect())
    }
}
