//! Three plain ways to fill a budget, with lines of the form `#12 name: text`.

use std::collections::{BTreeMap, BTreeSet};

use osmos_text::words;

use super::{Log, Outcome, Question};

/// What is left of a budget once a prompt has said who the reader is and what it was asked.
const USABLE_SHARE: f64 = 0.96;
const K1: f64 = 1.2;
const B: f64 = 0.75;
/// An event lends this to the power of the distance, to those within reach.
const LENT: f64 = 0.6;
const REACH: usize = 4;

#[derive(Clone, Copy)]
pub(crate) enum Baseline {
    NewestFirst,
    Bm25,
    Bm25WithNeighbours,
}

pub(crate) const BASELINES: [(&str, Baseline); 3] = [
    ("Newest first", Baseline::NewestFirst),
    ("BM25", Baseline::Bm25),
    ("BM25, with neighbours", Baseline::Bm25WithNeighbours),
];

pub(crate) struct Lines {
    pub(crate) tokens: Vec<usize>,
    /// How often each line has each English stem. Its speaker's name counts.
    stems: Vec<BTreeMap<String, f64>>,
}

impl Lines {
    pub(crate) fn of(log: &Log) -> Self {
        let mut lines = Self { tokens: Vec::new(), stems: Vec::new() };
        for (number, said) in log.events.iter().enumerate() {
            lines.tokens.push(osmos_tokens::count(&format!("#{number} {}: {}\n", said.from, said.text)));
            let mut counts = BTreeMap::new();
            for word in words::split(&said.from).chain(words::split(&said.text)) {
                for stem in words::stems_of([word.as_str()]) {
                    *counts.entry(stem).or_default() += 1.0;
                }
            }
            lines.stems.push(counts);
        }
        lines
    }

    pub(crate) fn read(&self, baseline: Baseline, question: &Question, budget: u32) -> Outcome {
        let scores = match baseline {
            Baseline::NewestFirst => vec![0.0; question.after],
            Baseline::Bm25 => self.bm25(question),
            Baseline::Bm25WithNeighbours => with_neighbours(&self.bm25(question)),
        };
        let mut ranked = Vec::from_iter((0..question.after).rev());
        ranked.sort_by(|one, other| scores[*other].total_cmp(&scores[*one]));
        let most = (f64::from(budget) * USABLE_SHARE) as usize;
        let mut tokens = 0;
        let mut shown = BTreeSet::new();
        for line in ranked {
            if tokens + self.tokens[line] <= most {
                tokens += self.tokens[line];
                shown.insert(line);
            }
        }
        question.outcome(|line| shown.contains(&line), tokens)
    }

    fn bm25(&self, question: &Question) -> Vec<f64> {
        let lines = &self.stems[..question.after];
        let lengths = Vec::from_iter(lines.iter().map(|counts| counts.values().sum::<f64>()));
        let average = lengths.iter().sum::<f64>() / lines.len() as f64;
        let mut scores = vec![0.0; lines.len()];
        for stem in words::stems_of([question.text.as_str()]) {
            let having = lines.iter().filter(|counts| counts.contains_key(&stem)).count() as f64;
            let weight = (1.0 + (lines.len() as f64 - having + 0.5) / (having + 0.5)).ln();
            for (line, counts) in lines.iter().enumerate() {
                let count = counts.get(&stem).copied().unwrap_or(0.0);
                scores[line] +=
                    weight * count * (K1 + 1.0) / (count + K1 * (1.0 - B + B * lengths[line] / average));
            }
        }
        scores
    }
}

fn with_neighbours(scores: &[f64]) -> Vec<f64> {
    let borrowed = |line: usize| {
        let near = line.saturating_sub(REACH)..scores.len().min(line + REACH + 1);
        near.map(|other| scores[other] * LENT.powi(line.abs_diff(other) as i32)).sum()
    };
    (0..scores.len()).map(borrowed).collect()
}
