//! The page that a brief is written on. It never holds more than its budget.
//!
//! Every line ends in a line break and starts with `#` or a letter, where `o200k_base` always starts a
//! new token. So the lines' counts add up to the count of the whole.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::Seq;

use super::item::Item;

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

pub(super) struct Sheet {
    size: usize,
    room: usize,
    lines: BTreeMap<(Section, Seq), String>,
    opened: BTreeSet<Section>,
    /// Each event on the sheet, and whether it is whole.
    shown: BTreeMap<Seq, bool>,
}

impl Section {
    fn heading(self) -> &'static str {
        match self {
            Self::You | Self::Team | Self::Mandates | Self::Documents | Self::Artifacts | Self::Groups => "",
            Self::Plans => "In your groups:\n",
            Self::Goal => "Goal:\n",
            Self::Summary => "Summary:\n",
            Self::Notes => "Your notes:\n",
            Self::Holds => "You hold:\n",
            Self::TaskNotes => "On your tasks:\n",
            Self::Owed => "You owe a reply:\n",
            Self::Votes => "You owe a vote:\n",
            Self::Urgent => "Urgent:\n",
            Self::Mail => "For you:\n",
            Self::News => "About what you hold:\n",
            Self::Ready => "Ready to take:\n",
            Self::Rest => "Also:\n",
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
            self.lines.insert((section, Seq(0)), line);
        }
        fits
    }

    /// Adds an event in at most `most` tokens: whole, or else cut to no fewer than `least`.
    pub(super) fn put(&mut self, section: Section, item: &Item, most: usize, least: usize) -> bool {
        if self.shown.contains_key(&item.seq) {
            return true;
        }
        let heading = if self.opened.contains(&section) { 0 } else { osmos_tokens::count(section.heading()) };
        let most = most.min(self.room.saturating_sub(heading));
        let is_whole = most > 0 && item.tokens() <= most;
        let line =
            if is_whole { Some(item.line()) } else { (most >= least).then(|| item.cut(most)).flatten() };
        let Some(line) = line else { return false };
        self.room -= heading + if is_whole { item.tokens() } else { osmos_tokens::count(&line) };
        self.opened.insert(section);
        self.shown.insert(item.seq, is_whole);
        self.lines.insert((section, item.seq), line);
        true
    }

    /// The text, and the events in the order in which it shows them.
    pub(super) fn render(&self) -> (String, Vec<Seq>) {
        let mut text = String::new();
        let mut current = None;
        for ((section, _), line) in &self.lines {
            if current.replace(section) != Some(section) {
                text += section.heading();
            }
            text += line;
        }
        (text, self.lines.keys().map(|(_, seq)| *seq).filter(|seq| seq.0 > 0).collect())
    }
}
