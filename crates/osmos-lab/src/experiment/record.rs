//! What is kept of a trial, in a folder of its own, so that it can be opened and scored again.

use std::path::{Path, PathBuf};

use osmos_model::{Event, Refusal};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Lab, Outcome, Trial};

const FILE: &str = "trial.json";

#[derive(Default, Serialize, Deserialize)]
pub struct TrialRecord {
    /// The team's answer, or in rounds each worker's last.
    pub answers: Vec<String>,
    /// Its score is not kept, since the scorer may change.
    pub outcome: Outcome,
    /// For a trial in rounds, whose space was in memory. A run has both in its data folder.
    pub turns: Vec<Turn>,
    pub events: Vec<Event>,
}

#[derive(Serialize, Deserialize)]
pub struct Turn {
    pub agent: String,
    pub prompt: String,
    pub reply: String,
}

/// A trial, as one looks into it.
#[derive(Serialize)]
pub struct OpenedTrial {
    pub arm: String,
    pub goal: String,
    pub facts: Vec<String>,
    pub expected: Value,
    /// Null unless it has a result.
    pub score: Option<f64>,
    pub record: TrialRecord,
    /// Of a trial on the runner.
    pub data: Option<PathBuf>,
}

impl TrialRecord {
    /// The data folder of a trial on the runner, in the trial's own.
    pub(super) const DATA: &str = "data";
    /// The folder there for its approved artifacts.
    pub(super) const ARTIFACTS: &str = "artifacts";

    /// `None` if the trial has not ended, or its file was cut short.
    pub(super) fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(folder.join(FILE)).ok()?).ok()
    }

    pub(super) fn write(&self, folder: &Path) -> Result<(), Refusal> {
        osmos_repo::private_folder(folder)?;
        let path = folder.join(FILE);
        let json = serde_json::to_vec(self).expect("it is plain data");
        std::fs::write(&path, json).map_err(|error| Refusal::file("write", &path, &error))
    }
}

impl Lab {
    /// `number` is the trial's in the report, from 1.
    pub async fn open_trial(&self, number: usize) -> Result<OpenedTrial, Refusal> {
        let plan = self.plan()?;
        let trial @ Trial { arm, task } =
            number.checked_sub(1).and_then(|place| plan.get(place)).ok_or_else(|| {
                Refusal::invalid(
                    format!("there is no trial {number}"),
                    format!("this experiment has 1 to {}", plan.len()),
                )
            })?;
        let folder = self.folder_of(trial);
        let data = Some(folder.join(TrialRecord::DATA)).filter(|data| data.is_dir());
        let not_run = || {
            let hint = "run the experiment, or give the --model and --out that it was run with";
            Refusal::invalid(format!("the trial {number} has not been run"), hint)
        };
        // One that is running, or that had an error, has its calls and its space all the same.
        let unended = || data.as_ref().map(|_| TrialRecord::default());
        let record = match &arm.team {
            // It comes out the same each time, so it is played again, and not kept.
            Some(team) if trial.is_scripted(&self.experiment) => trial.play(self, team, &folder).await?,
            _ => TrialRecord::read(&folder).or_else(unended).ok_or_else(not_run)?,
        };
        Ok(OpenedTrial {
            arm: arm.name.clone(),
            goal: task.goal.clone(),
            facts: task.facts.clone(),
            expected: task.expected.clone(),
            score: self.trials.get(&self.key(trial)).map(|outcome| outcome.score),
            record,
            data,
        })
    }
}
