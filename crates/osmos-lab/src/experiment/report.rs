//! What came of an experiment. Arms are compared on the same tasks, pair by pair.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{
    CACHED_SHARE, Experiment, Outcome, Trial,
    stats::{self, Interval},
};
use crate::analyze::mean;

#[derive(Serialize)]
pub struct Report {
    pub agents: String,
    pub reference: String,
    /// Null for trials on the runner.
    pub rounds: Option<usize>,
    /// Whether a scorer gave any trial a part of the score. The score then says more than the successes do.
    pub is_graded: bool,
    pub rows: Vec<Row>,
    pub growth: Vec<Growth>,
    /// Trials with no result, which are in no row.
    pub errors: usize,
    pub trials: Vec<Record>,
}

/// Tokens are means over its trials.
#[derive(Serialize)]
pub struct Row {
    pub family: String,
    pub size: Option<usize>,
    pub arm: String,
    pub trials: usize,
    pub success: Interval,
    pub score: f64,
    pub read: f64,
    /// With each cached token as a tenth of one.
    pub read_with_caching: f64,
    pub generated: f64,
    pub seconds: Option<f64>,
    pub cost: Option<f64>,
    pub against_reference: Option<Comparison>,
}

/// Differences in success and in score, and ratios of tokens and of time.
#[derive(Serialize)]
pub struct Comparison {
    pub pairs: usize,
    pub success: Interval,
    pub score: Interval,
    pub read: Interval,
    pub read_with_caching: Interval,
    pub generated: Interval,
    pub seconds: Option<Interval>,
}

/// The power of the team's size by which the tokens read grow.
#[derive(Serialize)]
pub struct Growth {
    pub family: String,
    pub arm: String,
    pub exponent: f64,
}

#[derive(Serialize)]
pub struct Record {
    /// For `osmos lab show`.
    pub trial: usize,
    pub family: String,
    pub size: Option<usize>,
    pub arm: String,
    pub case: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl Report {
    pub(super) fn of(experiment: &Experiment, plan: &[Trial], outcomes: Vec<Outcome>) -> Self {
        let record = |((Trial { arm, task }, outcome), trial): ((&Trial, Outcome), usize)| Record {
            trial,
            family: task.family.clone(),
            size: task.size,
            arm: arm.name.clone(),
            case: task.case.clone(),
            outcome,
        };
        let trials = Vec::from_iter(plan.iter().zip(outcomes).zip(1..).map(record));
        let reference = experiment.reference.clone().unwrap_or_default();
        let mut cells = BTreeMap::<_, BTreeMap<_, _>>::new();
        for it in trials.iter().filter(|it| it.outcome.error.is_none()) {
            cells.entry((&it.family, it.size, &it.arm)).or_default().insert(&it.case, &it.outcome);
        }
        let row = |(&(family, size, arm), own): (
            &(&String, Option<usize>, &String),
            &BTreeMap<&String, &Outcome>,
        )| {
            let theirs = cells.get(&(family, size, &reference)).filter(|_| *arm != reference);
            let pairs: Vec<_> =
                own.iter().filter_map(|(case, own)| Some((*own, *theirs?.get(case)?))).collect();
            let [score, read, read_with_caching, generated] =
                MEASURES.map(|measure| mean(own.values().map(|it| measure(it))));
            Row {
                family: family.clone(),
                size,
                arm: arm.clone(),
                trials: own.len(),
                success: stats::share(own.values().filter(|it| it.is_success()).count(), own.len()),
                score,
                read,
                read_with_caching,
                generated,
                seconds: own
                    .values()
                    .map(|it| it.seconds)
                    .sum::<Option<f64>>()
                    .map(|sum| sum / own.len() as f64),
                cost: experiment.price.map(|price| price.of(read_with_caching, generated)),
                against_reference: (!pairs.is_empty()).then(|| Comparison::of(&pairs)),
            }
        };
        let rows: Vec<_> = cells.iter().map(row).collect();
        let mut series = BTreeMap::<_, Vec<_>>::new();
        for row in rows.iter() {
            series
                .entry((row.family.clone(), row.arm.clone()))
                .or_default()
                .extend(row.size.map(|size| (size as f64, row.read)));
        }
        let growth = series
            .into_iter()
            .filter_map(|((family, arm), points)| {
                Some(Growth { family, arm, exponent: stats::exponent(&points)? })
            })
            .collect();
        let errors = trials.iter().filter(|it| it.outcome.error.is_some()).count();
        Self {
            agents: experiment.caveat(),
            reference,
            rounds: (!experiment.is_on_runner).then(|| experiment.rounds()),
            is_graded: experiment.scorer.is_some() && trials.iter().any(|it| it.outcome.score.fract() > 0.0),
            rows,
            growth,
            errors,
            trials,
        }
    }
}

const MEASURES: [fn(&Outcome) -> f64; 4] = [
    |it| it.score,
    |it| it.read as f64,
    |it| it.read as f64 - it.cached as f64 * (1.0 - CACHED_SHARE),
    |it| it.generated as f64,
];

impl Comparison {
    fn of(pairs: &[(&Outcome, &Outcome)]) -> Self {
        let [_, read, read_with_caching, generated] = MEASURES
            .map(|measure| stats::ratio(pairs.iter().map(|(own, other)| (measure(own), measure(other)))));
        let successes: Vec<_> =
            pairs.iter().map(|(own, other)| (own.is_success(), other.is_success())).collect();
        // The ratio takes anything under 1 for 1, so the times are in milliseconds.
        let times = pairs.iter().map(|(own, other)| Some((own.seconds? * 1e3, other.seconds? * 1e3)));
        Self {
            pairs: pairs.len(),
            score: stats::of_mean(&Vec::from_iter(pairs.iter().map(|(own, other)| own.score - other.score))),
            seconds: times.collect::<Option<Vec<_>>>().map(|times| stats::ratio(times.into_iter())),
            success: stats::difference(&successes),
            read,
            read_with_caching,
            generated,
        }
    }
}

impl Interval {
    pub fn as_ratio(self) -> String {
        self.written(|ratio| format!("{ratio:.2}×"))
    }

    pub fn as_score(self) -> String {
        self.written(|score| format!("{score:+.2}"))
    }

    pub fn as_percent(self) -> String {
        self.written(|share| format!("{:.0}%", 100.0 * share))
    }

    fn written(self, number: impl Fn(f64) -> String) -> String {
        let bounds = self.bounds.map(|[low, high]| format!(" ({} to {})", number(low), number(high)));
        number(self.mean) + &bounds.unwrap_or_default()
    }
}
