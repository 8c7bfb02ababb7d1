//! The labels that start a task's title in a generated plan: Kiro's `1.2` and Spec Kit's `T012`.

use std::collections::{BTreeMap, HashMap};

use super::outline::Outline;
use crate::{
    Error,
    graph::Graph,
    mentions::{self, Relation},
};

/// A label's numbers: `[1, 2]` for `1.2`, and `[12]` for `T012`.
pub(super) type Label = Vec<u32>;

/// The most numbers in a label.
const MAX_LABEL_DEPTH: usize = 8;

/// The most tasks that a range such as `T004-T009` names.
const MAX_RANGE: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Plain,
    Kiro,
    SpecKit,
}

impl Dialect {
    /// A dialect's labels must start at least half of the outermost tasks.
    pub(super) fn of(outline: &Outline, file: Option<&str>, text: &str) -> Self {
        let outermost = || outline.tasks.iter().filter(|task| task.nested_in.is_none());
        let labels = |dialect: Self| -> Vec<Label> {
            outermost().filter_map(|task| dialect.label_of(task.checkbox.title)).collect()
        };
        let is_common = |labels: &[Label]| !labels.is_empty() && labels.len() * 2 >= outermost().count();
        if is_common(&labels(Self::SpecKit)) {
            return Self::SpecKit;
        }

        // Titles may also start with versions or amounts, as in "2.0 release". Those don't count from one.
        let numbers = labels(Self::Kiro);
        let counts_steps =
            numbers.iter().any(|label| label.len() == 1) || numbers.first() == Some(&vec![1, 1]);
        let is_in_kiro_folder = file.is_some_and(|file| file.split(['/', '\\']).any(|part| part == ".kiro"));
        if is_in_kiro_folder || is_common(&numbers) && (counts_steps || text.contains("_Requirements")) {
            Self::Kiro
        } else {
            Self::Plain
        }
    }

    pub(super) fn label_of(self, title: &str) -> Option<Label> {
        let word = title.split_whitespace().next()?.trim_matches(['*', '_', '`', '[', ']', ':']);
        // A bare number, as in "3 bugs to fix", is no label.
        self.read(word).filter(|_| self != Self::Kiro || word.contains('.'))
    }

    pub(super) fn read(self, word: &str) -> Option<Label> {
        let word = word.strip_suffix('.').unwrap_or(word);
        match self {
            Self::Plain => None,
            Self::Kiro => numbers(word),
            Self::SpecKit => {
                // A task that is added later gets a letter, as in `T012a`.
                let digits = word.strip_prefix(['T', 't'])?.trim_start_matches('-');
                let letter = digits.chars().next_back().filter(char::is_ascii_lowercase);
                let mut label =
                    numbers(letter.and_then(|letter| digits.strip_suffix(letter)).unwrap_or(digits))?;
                label.extend(letter.map(u32::from));
                Some(label)
            }
        }
    }

    /// Reads a label, or a range of labels, as its first and its last.
    fn read_range(self, word: &str) -> Option<(Label, Label)> {
        if let Some(label) = self.read(word) {
            return Some((label.clone(), label));
        }
        let (first, last) = word.split_once(['-', '–']).or_else(|| word.split_once(".."))?;
        Some((self.read(first)?, self.read(last)?)).filter(|(first, last)| first <= last)
    }
}

/// Reads `1.2.3`.
pub(super) fn numbers(word: &str) -> Option<Label> {
    word.splitn(MAX_LABEL_DEPTH, '.').map(|number| number.parse().ok()).collect()
}

/// Each task's parent: the task that it is nested in or, for Kiro's `1.2`, the task `1.` above it.
pub(super) fn parents(outline: &Outline, dialect: Dialect) -> Vec<Option<usize>> {
    let mut parents = Vec::new();
    let mut latest: HashMap<Label, usize> = HashMap::new();
    for (index, task) in outline.tasks.iter().enumerate() {
        let mut parent = task.nested_in;
        if dialect == Dialect::Kiro
            && let Some(label) = dialect.label_of(task.checkbox.title)
        {
            let by_number = (1..label.len()).rev().find_map(|length| latest.get(&label[..length]).copied());
            // The nearer one wins: `1.2.1` belongs to `1.2`, even if both are nested directly in `1.`.
            parent = parent.max(by_number);
            latest.insert(label, index);
        }
        parents.push(parent);
    }
    parents
}

/// Links the tasks that say "depends on T002". Returns whether each task waits for one further down the file.
pub(super) fn link_mentions(
    outline: &Outline,
    dialect: Dialect,
    graph: &mut Graph,
) -> Result<Vec<bool>, Error> {
    let mut waits_for_later = vec![false; outline.tasks.len()];
    let mut tasks_by_label = BTreeMap::new();
    for (index, task) in outline.tasks.iter().enumerate() {
        if let Some(label) = dialect.label_of(task.checkbox.title) {
            tasks_by_label.entry(label).or_insert(index);
        }
    }
    if tasks_by_label.is_empty() {
        return Ok(waits_for_later);
    }

    for index in 0..outline.tasks.len() {
        let item = &graph.entries[index].item;
        let text = format!("{}\n{}", item.title, item.text);
        // Kiro's bare `2` may be an amount, as in "requires 2 retries".
        let lower_case = text.to_lowercase();
        let speaks_of_tasks = ["depends", "blocked", "task"].iter().any(|word| lower_case.contains(word));
        let read = |word: &str| {
            let is_amount = !speaks_of_tasks && word.chars().all(|c| c.is_ascii_digit());
            Some((word.to_owned(), dialect.read_range(word).filter(|_| !is_amount)?))
        };
        for (relation, (word, (first, last))) in mentions::find(&text, read) {
            let named: Vec<usize> =
                tasks_by_label.range(first..=last).map(|(_, task)| *task).take(MAX_RANGE).collect();
            if named.is_empty() && relation == Relation::BlockedBy && dialect == Dialect::SpecKit {
                graph.wait_for_missing(index, &word, false);
            }
            for other in named {
                let (waiter, blocker) = match relation {
                    Relation::BlockedBy => (index, other),
                    Relation::Blocks => (other, index),
                };
                // A parent waits for its subtasks, so a subtask can't wait for it.
                if graph.entries[waiter].parent != Some(blocker) {
                    graph.wait_for(waiter, &[blocker])?;
                    waits_for_later[waiter] |= blocker > waiter && graph.is_unfinished(blocker);
                }
            }
        }
    }
    Ok(waits_for_later)
}
