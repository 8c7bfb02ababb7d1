//! Experiments: protocols, team sizes, tasks and seeds, crossed, and scored only by outcome and cost.

mod arm;
mod calls;
mod family;
mod file;
mod html;
mod journal;
mod plot;
mod process;
mod report;
mod script;
mod stats;
mod task;
mod trial;
mod view;

use std::{path::Path, sync::Arc};

use osmos_model::{Code, Digest, Refusal, text::grouped};
use serde::Serialize;
use serde_json::json;
use tokio::task::JoinSet;

pub(crate) use self::{
    arm::{Arm, seat_workers},
    script::prose,
    stats::ratio,
    task::Task,
};
use self::{calls::Calls, journal::Journal};

/// What a provider charges for a cached token, as a share of its price.
pub const CACHED_SHARE: f64 = 0.1;
pub use self::{
    file::Experiment,
    report::{Report, Row},
    stats::Interval,
    trial::Outcome,
};

/// An experiment, and the folder in which it records its trials and its model's calls.
pub struct Lab {
    pub(crate) experiment: Experiment,
    pub(crate) calls: Calls,
    trials: Journal<Outcome>,
    is_replay: bool,
}

#[derive(Clone)]
pub(crate) struct Trial {
    pub(crate) arm: Arc<Arm>,
    pub(crate) task: Arc<Task>,
}

/// What the trials which are still to run may spend if no call is repeated. Outside programs are not in it.
#[derive(Serialize)]
pub struct Estimate {
    pub trials: usize,
    pub done: usize,
    pub tokens: u64,
    pub cost: Option<f64>,
}

/// Told how many trials have ended, of how many.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

impl Lab {
    /// A replay runs every trial again, on the recorded calls alone.
    pub fn open(experiment: Experiment, folder: &Path, is_replay: bool) -> Result<Arc<Self>, Refusal> {
        std::fs::create_dir_all(folder).map_err(|error| Refusal::file("make", folder, &error))?;
        let trials = Journal::open(&folder.join("trials.jsonl"))?;
        let calls = Calls::open(&experiment, folder, is_replay)?;
        Ok(Arc::new(Self { experiment, calls, trials, is_replay }))
    }

    pub fn estimate(&self) -> Result<Estimate, Refusal> {
        let plan = self.plan()?;
        let left = self.left(&plan);
        let (input, output) = self.most_tokens(&left);
        let cost = self.experiment.price.map(|price| price.of(input as f64, output as f64));
        Ok(Estimate { trials: plan.len(), done: plan.len() - left.len(), tokens: input + output, cost })
    }

    pub async fn run(self: &Arc<Self>, progress: Progress<'_>) -> Result<Report, Refusal> {
        let plan = self.plan()?;
        self.check_spend(self.most_tokens(&self.left(&plan)))?;
        let outcomes = self.run_trials(&plan, progress).await?;
        Ok(Report::of(&self.experiment, &plan, outcomes))
    }

    fn left(&self, plan: &[Trial]) -> Vec<Trial> {
        plan.iter().filter(|trial| self.recorded(trial).is_none()).cloned().collect()
    }

    /// The input and output tokens that would be paid for.
    pub(crate) fn most_tokens(&self, plan: &[Trial]) -> (u64, u64) {
        let paid = plan.iter().filter(|_| self.experiment.workers.model.is_some() && !self.is_replay);
        paid.map(|trial| trial.most_tokens(&self.experiment))
            .fold((0, 0), |all, more| (all.0 + more.0, all.1 + more.1))
    }

    pub(crate) fn check_spend(&self, (input, output): (u64, u64)) -> Result<(), Refusal> {
        if self.calls.is_past_cap(input, output) {
            let detail = format!(
                "this may spend {} tokens, which is past its cap; nothing was run",
                grouped(input + output)
            );
            return Err(Refusal::new(
                Code::Throttled,
                detail,
                "raise `max_tokens` or `max_cost`, or ask for fewer trials",
            ));
        }
        Ok(())
    }

    /// Seed by seed, so that a run which is stopped has pairs to compare.
    fn plan(&self) -> Result<Vec<Trial>, Refusal> {
        let arms = self.experiment.arms()?;
        let tasks = self.experiment.tasks(0)?;
        Ok(tasks
            .iter()
            .flat_map(|task| arms.iter().map(|arm| Trial { arm: arm.clone(), task: task.clone() }))
            .collect())
    }

    pub(crate) async fn run_trials(
        self: &Arc<Self>,
        plan: &[Trial],
        progress: Progress<'_>,
    ) -> Result<Vec<Outcome>, Refusal> {
        let mut outcomes: Vec<_> = plan.iter().map(|trial| self.recorded(trial)).collect();
        let mut left = Vec::from_iter((0..plan.len()).rev().filter(|index| outcomes[*index].is_none()));
        let mut running = JoinSet::new();
        let jobs = self.experiment.jobs();
        loop {
            progress(plan.len() - left.len() - running.len(), plan.len());
            for index in std::iter::from_fn(|| left.pop()).take(jobs - running.len()) {
                let lab = self.clone();
                let trial = plan[index].clone();
                running.spawn(async move { (index, trial.run(&lab).await) });
            }
            let Some(ended) = running.join_next().await else {
                return Ok(outcomes.into_iter().flatten().collect());
            };
            let (index, outcome) = ended.map_err(|error| Refusal::unavailable(&error))?;
            // An error is no result, so the next run tries it again.
            if outcome.error.is_none() && !self.is_replay {
                self.trials.add(self.key(&plan[index]), outcome.clone())?;
            }
            outcomes[index] = Some(outcome);
        }
    }

    fn recorded(&self, trial: &Trial) -> Option<Outcome> {
        self.trials.get(&self.key(trial)).filter(|_| !self.is_replay)
    }

    /// A trial is known by all that decides it, so an edit to the file reruns only what it changes.
    fn key(&self, Trial { arm, task }: &Trial) -> Digest {
        let Experiment { workers, scorer, .. } = &self.experiment;
        let prompts =
            arm.team.as_ref().map(|team| Vec::from_iter(team.agents.values().map(|agent| &agent.prompt)));
        let mut parts = vec![json!(env!("CARGO_PKG_VERSION")), json!(**arm), json!(prompts), json!(**task)];
        parts.extend([json!(workers), json!(scorer)]);
        let commands = [&arm.command, &workers.command, scorer].into_iter().flatten();
        parts.extend(self.experiment.program_hashes(commands).iter().map(|hash| json!(hash)));
        Digest::of(json!(parts).to_string().as_bytes())
    }
}
