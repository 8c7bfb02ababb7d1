//! Real logs in which people marked the events that each question needs. The benchmark of evidence includes this too.

pub(crate) mod baselines;
pub(crate) mod veteran;

use std::path::Path;

use serde::Deserialize;

pub(crate) const SETS: [&str; 3] = ["bugs", "chat", "meetings"];

#[derive(Deserialize)]
pub(crate) struct Log {
    pub(crate) events: Vec<Said>,
    pub(crate) questions: Vec<Question>,
}

#[derive(Deserialize)]
pub(crate) struct Said {
    pub(crate) from: String,
    pub(crate) text: String,
}

#[derive(Deserialize)]
pub(crate) struct Question {
    pub(crate) text: String,
    /// How many events precede it.
    pub(crate) after: usize,
    needs: Vec<usize>,
    /// Whether it is in the half that the weights were not tuned on.
    #[serde(skip)]
    pub(crate) is_held_out: bool,
}

/// What one way of reading gave for one question.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    /// The share of the needed events that it showed whole.
    pub(crate) kept: f64,
    pub(crate) tokens: f64,
    pub(crate) is_held_out: bool,
}

/// Every second log is held out, or in a set of one log every second question.
pub(crate) fn logs(traces: &Path, set: &str) -> Vec<Log> {
    let lines = std::fs::read_to_string(traces.join(format!("evidence/{set}.jsonl")));
    let lines = lines.expect("set OSMOS_TRACES to the folder of traces");
    let mut logs: Vec<Log> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_one_log = logs.len() == 1;
    for (log_number, log) in logs.iter_mut().enumerate() {
        for (number, question) in log.questions.iter_mut().enumerate() {
            question.is_held_out = if is_one_log { number } else { log_number } % 2 == 1;
        }
        log.questions.sort_by_key(|question| question.after);
    }
    logs
}

impl Question {
    pub(crate) fn outcome(&self, shows: impl Fn(usize) -> bool, tokens: usize) -> Outcome {
        let shown = self.needs.iter().filter(|need| shows(**need)).count();
        Outcome {
            kept: shown as f64 / self.needs.len() as f64,
            tokens: tokens as f64,
            is_held_out: self.is_held_out,
        }
    }
}

/// The mean over the questions of one half.
pub(crate) fn mean(outcomes: &[Outcome], is_held_out: bool) -> Outcome {
    let half = Vec::from_iter(outcomes.iter().filter(|outcome| outcome.is_held_out == is_held_out));
    let of = |part: fn(&Outcome) -> f64| half.iter().copied().map(part).sum::<f64>() / half.len() as f64;
    Outcome { kept: of(|it| it.kept), tokens: of(|it| it.tokens), is_held_out }
}
