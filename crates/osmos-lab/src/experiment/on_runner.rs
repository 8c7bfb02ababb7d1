//! A trial that is a run of its arm's team, as `osmos run` would make it, with the task as its goal.

use std::{
    path::{Path, PathBuf},
    pin::Pin,
    time::Instant,
};

use osmos_model::{
    AgentName, Code, Refusal,
    body::text_of,
    team::{Agent, Team},
};
use osmos_runner::{Cap, Spend, Status, Summary};

use super::{Lab, Outcome, Trial, arm::is_worker, record::TrialRecord};

/// One run, which nobody watches.
pub struct Job {
    pub team: Team,
    /// The team file's, in which its commands run.
    pub folder: PathBuf,
    pub goal: String,
    pub inputs: Vec<PathBuf>,
    /// A new data folder.
    pub data: PathBuf,
    /// A folder for its artifacts.
    pub out: PathBuf,
    pub max_tokens: u64,
}

/// Starts a medium and runs a job on it. The lab has no server of its own.
pub type Runner = fn(Job) -> Pin<Box<dyn Future<Output = Result<Summary, Refusal>> + Send>>;

impl Trial {
    pub(super) async fn run_on_runner(
        &self,
        lab: &Lab,
        team: &Team,
        folder: &Path,
    ) -> Result<TrialRecord, Refusal> {
        lab.calls.check_cap(1)?;
        let team = self.team_with_facts(team)?;
        let has_models = team.agents.values().any(Agent::is_model);
        let own_cap = team.run.max_tokens;
        let max_tokens = own_cap.min(lab.calls.tokens_left());
        // A trial that was broken off starts afresh, so that its time is that of one whole run.
        _ = std::fs::remove_dir_all(folder);
        let job = Job {
            team,
            folder: self.arm.folder.clone(),
            goal: self.task.goal.clone(),
            inputs: lab.experiment.paths_of(&self.task),
            out: folder.join(TrialRecord::ARTIFACTS),
            data: folder.join(TrialRecord::DATA),
            max_tokens,
        };
        let start = Instant::now();
        let summary = (lab.runner)(job).await?;

        let sum = |count: fn(&Spend) -> u64| summary.agents.values().map(count).sum::<u64>();
        let generated = sum(|spend| spend.output_tokens);
        let read = summary.tokens.saturating_sub(generated);
        lab.calls.charge(read, generated);
        let reason = summary.reason.clone().unwrap_or_default();
        let is_unanswered = summary.status != Status::Done && has_models && summary.calls == 0;
        if max_tokens < own_cap && matches!(summary.cap, Some(Cap::Tokens(_))) {
            return Err(Refusal::new(Code::Throttled, "the cap on spend is reached", "raise `max_tokens`"));
        }
        if summary.status != Status::Done && (summary.has_unfit_agent || is_unanswered) {
            return Err(Refusal::invalid(
                format!("its team could not run: {reason}"),
                "try it with `osmos run`",
            ));
        }
        let outcome = Outcome {
            read,
            cached: sum(|spend| spend.cached_tokens),
            generated,
            calls: summary.calls,
            seconds: Some(start.elapsed().as_secs_f64()),
            unfinished: summary.cap.map(Cap::cause).or(summary.reason),
            ..Outcome::default()
        };
        Ok(TrialRecord {
            answers: Vec::from_iter(summary.result.as_ref().map(text_of)),
            outcome,
            ..TrialRecord::default()
        })
    }

    /// The facts are dealt in turn to the models that have the role `worker`, or to all the models if none has it.
    fn team_with_facts(&self, team: &Team) -> Result<Team, Refusal> {
        let mut team = match self.task.size.filter(|_| !self.arm.is_single) {
            Some(size) => self.arm.at_size(team, size)?.0,
            None => team.clone(),
        };
        let models = || team.agents.iter().filter(|(_, agent)| agent.is_model());
        let has_workers = models().any(|(_, agent)| is_worker(agent));
        let knowers = models().filter(|(_, agent)| !has_workers || is_worker(agent));
        let mut knowers: Vec<AgentName> = knowers.map(|(name, _)| name.clone()).collect();
        knowers.sort_by_key(|name| name.len());
        if knowers.is_empty() && !self.task.facts.is_empty() {
            return Err(Refusal::invalid(
                "its team has no model to tell the task's `parts`",
                "give them as files, with `in`",
            ));
        }
        for (place, name) in knowers.iter().enumerate() {
            let own = self.task.facts.iter().skip(place).step_by(knowers.len());
            let own: String = own.map(|fact| format!("\n- {fact}")).collect();
            if let Some(agent) = team.agents.get_mut(name).filter(|_| !own.is_empty()) {
                agent.prompt.get_or_insert_default().push_str(&format!("\n\nYou know:{own}"));
            }
        }
        Ok(team)
    }
}
