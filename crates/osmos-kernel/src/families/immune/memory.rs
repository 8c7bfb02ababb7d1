//! The wordings that have been proved to loop. One is known again under any name, and after a restart.

use std::{collections::BTreeMap, sync::Arc};

use osmos_model::{AgentName, Seq, Timestamp, limits};
use serde::{Deserialize, Serialize};

use crate::core::{Table, wording::ByPhrase};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Table<Cell>", into = "Table<Cell>")]
pub(super) struct Memory {
    cells: Table<Cell>,
    /// Every post looks in it, and it rarely changes, so a change makes it anew.
    by_phrase: Arc<ByPhrase<Vec<Seq>>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Cell {
    pub(super) phrases: Vec<u64>,
    /// Whose loop it was, so that a human who clears that agent clears this too.
    pub(super) agent: AgentName,
    pub(super) until: Timestamp,
}

impl Memory {
    /// Whether a text has at least a third of the phrases of a remembered one.
    pub(super) fn knows(&self, phrases: impl Iterator<Item = u64>, now: Timestamp) -> bool {
        if self.by_phrase.is_empty() {
            return false;
        }
        let mut shared = BTreeMap::<Seq, usize>::new();
        for cell in phrases.filter_map(|phrase| self.by_phrase.get(&phrase)).flatten() {
            *shared.entry(*cell).or_default() += 1;
        }
        let mut cells = self.cells.rows(shared.keys().copied());
        cells.any(|(seq, cell)| cell.until > now && 3 * shared[&seq] >= cell.phrases.len().max(3))
    }

    pub(super) fn of(&self, agent: &AgentName) -> impl Iterator<Item = Seq> {
        self.cells.iter().filter(move |(_, cell)| cell.agent == *agent).map(|(seq, _)| seq)
    }

    pub(super) fn remember(&mut self, seq: Seq, cell: Cell) {
        self.cells.insert(seq, cell);
        self.cells.trim(limits::MEMORIES);
        *self = self.cells.clone().into();
    }

    pub(super) fn forget(&mut self, seqs: &[Seq]) {
        for seq in seqs.iter() {
            self.cells.remove(*seq);
        }
        *self = self.cells.clone().into();
    }
}

impl From<Table<Cell>> for Memory {
    fn from(cells: Table<Cell>) -> Self {
        let mut by_phrase = ByPhrase::<Vec<_>>::default();
        for (seq, cell) in cells.iter() {
            for phrase in &cell.phrases {
                by_phrase.entry(*phrase).or_default().push(seq);
            }
        }
        // Nearly every lookup misses, and a table that is half empty says so at once.
        by_phrase.reserve(by_phrase.len());
        Self { cells, by_phrase: by_phrase.into() }
    }
}

impl From<Memory> for Table<Cell> {
    fn from(memory: Memory) -> Self {
        memory.cells
    }
}
