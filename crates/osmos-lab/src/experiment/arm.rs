//! What is compared: a team file with a way of reading, or an outside program.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

use osmos_model::{
    AgentName, Refusal, limits,
    team::{Agent, Allow, DeclaredRoom, ImmuneMode, Patterns, Team, Who},
    text::listed,
};
use osmos_runner::Endpoint;
use serde::Serialize;

use super::{
    Experiment,
    file::{ArmFile, read},
};

const WORKER: &str = "worker";
const ALONE: &str = r#"
agents.worker-1 = { roles = ["worker"], prompt = "Do the task yourself." }
allow = [{ who = "*", post = ["task.take", "task.done", "task.fail"], read = ["task*"] }]
"#;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Arm {
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) team: Option<Team>,
    /// That of its team's file.
    #[serde(skip)]
    pub(crate) folder: PathBuf,
    pub(crate) command: Option<Vec<String>>,
    /// The deltas that an agent keeps. With none it gets fresh briefs.
    pub(crate) window: Option<usize>,
    /// The workers in each of the rooms that they are given.
    pub(crate) rooms: Option<usize>,
    /// One agent is given every worker's part.
    pub(crate) is_single: bool,
}

impl Experiment {
    pub(crate) fn arms(&self) -> Result<Vec<Arc<Arm>>, Refusal> {
        let mut arms = Vec::new();
        for (name, file) in &self.arms {
            let arm = self.arm(name, file).map_err(|refusal| Refusal {
                detail: format!("the arm {name}: {}", refusal.detail),
                ..refusal
            })?;
            let ablations = if file.ablate { arm.ablations() } else { Vec::new() };
            arms.extend([arm].into_iter().chain(ablations));
        }
        let is_reference =
            |arm: &&Arm| self.reference.as_ref().is_some_and(|name| arm.name.eq_ignore_ascii_case(name));
        let teams = || arms.iter().filter(|arm| arm.team.is_some());
        if let Some(like) = teams().find(is_reference).or(teams().next()).filter(|_| self.single) {
            arms.push(self.single_agent(like)?);
        }
        Ok(arms.into_iter().map(Arc::new).collect())
    }

    /// On the runner it has the model of `like`, and all the tools of that team.
    fn single_agent(&self, like: &Arm) -> Result<Arm, Refusal> {
        let mut alone = osmos_team::parse(b"agents.worker-1.roles = ['worker']")?;
        if let Some(team) = like.team.as_ref().filter(|_| self.is_on_runner) {
            alone = Team {
                tools: team.tools.clone(),
                run: team.run.clone(),
                ..osmos_team::parse(ALONE.as_bytes())?
            };
            alone.run.lead = None;
            let models = || team.agents.values().filter(|agent| agent.is_model());
            let tools = BTreeSet::from_iter(models().flat_map(|agent| agent.tools.iter().cloned()));
            for agent in alone.agents.values_mut() {
                let Agent { roles, prompt, .. } = agent.clone();
                let model = models().next().cloned().unwrap_or_default();
                *agent =
                    Agent { roles, prompt, tools: Vec::from_iter(tools.clone()), description: None, ..model };
            }
        }
        Ok(Arm {
            name: "a single agent".into(),
            team: Some(alone),
            folder: like.folder.clone(),
            window: Some(1),
            is_single: true,
            ..Arm::default()
        })
    }

    fn arm(&self, name: &str, own: &ArmFile) -> Result<Arm, Refusal> {
        let ArmFile { preset, team, command, window, rooms, .. } = own;
        let path = team.as_ref().and_then(toml::Value::as_str).map(|path| self.folder.join(path));
        let folder = path.as_ref().and_then(|path| path.parent()).unwrap_or(&self.folder).to_owned();
        let table = |table: &toml::Table| table.to_string().into_bytes();
        let file = match (preset, team, command) {
            (Some(preset), None, None) => {
                Some(table(&toml::Table::from_iter([("preset".into(), preset.as_str().into())])))
            }
            (None, Some(toml::Value::String(path)), None) => {
                Some(read(&self.folder.join(path), limits::TEAM_BYTES)?)
            }
            (None, Some(toml::Value::Table(own)), None) => Some(table(own)),
            (None, None, Some(_)) => None,
            _ => {
                return Err(Refusal::invalid(
                    "it is no one thing",
                    "give it one of `preset`, `team` and `command`",
                ));
            }
        };
        if [window, rooms].contains(&&Some(0)) {
            return Err(Refusal::invalid("`window` or `rooms` is 0", "use 1 or more, or leave it out"));
        }
        if rooms.is_some() && self.sizes.is_empty() {
            return Err(Refusal::invalid(
                "`rooms` are for workers whose number the lab sets",
                "give `sizes`",
            ));
        }
        let mut team = file.map(|file| osmos_team::parse(&file)).transpose()?;
        if let Some(team) = &mut team {
            osmos_kernel::check_team(team)?;
            if self.is_on_runner { self.set_models(team, own)? } else { check_fits_rounds(team, own)? }
        }
        Ok(Arm {
            name: name.to_owned(),
            team,
            folder,
            command: command.clone(),
            window: *window,
            rooms: *rooms,
            is_single: false,
        })
    }

    /// `workers` fills in what an agent leaves open, the arm's own keys win over both, and `--model` over all.
    fn set_models(&self, team: &mut Team, arm: &ArmFile) -> Result<(), Refusal> {
        if team.agents.values().any(Agent::is_coder) {
            let hint = "give an arm a `command` that makes a repository and runs the team there";
            return Err(Refusal::invalid(
                "it has coding agents, and its trials would share one repository",
                hint,
            ));
        }
        if arm.temperature.is_some_and(|it| !(0.0..=2.0).contains(&it))
            || arm.context_tokens.is_some_and(|it| it < limits::CONTEXT_MIN)
            || arm.max_output_tokens == Some(0)
        {
            let hint = format!(
                "use a `temperature` of 0 to 2, and `context_tokens` of {} or more",
                limits::CONTEXT_MIN
            );
            return Err(Refusal::invalid("a setting of its model is out of range", hint));
        }
        let workers = &self.workers;
        for agent in team.agents.values_mut().filter(|agent| agent.is_model()) {
            let usual = (&workers.model, &workers.base_url, &workers.key_env);
            let own = (&arm.model, &arm.base_url, &arm.key_env);
            let choices = [(agent.model.is_none(), usual), (true, own), (workers.replaces_models, usual)];
            for (_, (model, base_url, key_env)) in choices.into_iter().filter(|(applies, _)| *applies) {
                // An address and a key belong to one provider, and must not go to another.
                if base_url.is_some()
                    || model.as_ref().is_some_and(|model| Endpoint::is_elsewhere(model, agent))
                {
                    *agent = Agent {
                        base_url: None,
                        key_env: None,
                        dialect: None,
                        headers: Default::default(),
                        ..agent.clone()
                    };
                }
                agent.model = model.clone().or(agent.model.take());
                agent.base_url = base_url.clone().or(agent.base_url.take());
                agent.key_env = key_env.clone().or(agent.key_env.take());
            }
            agent.temperature = arm.temperature.or(agent.temperature);
            agent.reasoning_effort = arm.reasoning_effort.clone().or(agent.reasoning_effort.take());
            agent.context_tokens = arm.context_tokens.or(agent.context_tokens);
            agent.max_output_tokens =
                arm.max_output_tokens.or(agent.max_output_tokens).or(workers.max_output_tokens);
        }
        Ok(())
    }

    pub(super) fn models_of_arms(&self) -> String {
        let arms = self.arms().unwrap_or_default();
        let agents = arms.iter().flat_map(|arm| &arm.team).flat_map(|team| team.agents.values());
        let names = agents
            .filter(|agent| agent.is_model())
            .map(|agent| agent.model.as_deref().unwrap_or("the one that is found"));
        match BTreeSet::from_iter(names) {
            none if none.is_empty() => "Each trial is a run of its team, which has no model.".into(),
            models => format!(
                "Each trial is a run of its team. The models: {}. Tokens are as their servers count them.",
                listed(models)
            ),
        }
    }
}

/// In rounds the lab plays every agent itself. A team that this would change must not pass for having been tried.
fn check_fits_rounds(team: &Team, arm: &ArmFile) -> Result<(), Refusal> {
    let agents = || team.agents.values().filter(|agent| !agent.human);
    let has_settings =
        [&arm.model, &arm.base_url, &arm.key_env, &arm.reasoning_effort].iter().any(|it| it.is_some())
            || arm.temperature.is_some()
            || arm.max_output_tokens.or(arm.context_tokens).is_some();
    let lost = [
        (!team.phases.is_empty(), "phases"),
        (agents().flat_map(|agent| &agent.tools).any(|tool| team.tools.contains_key(tool)), "tools"),
        (has_settings || agents().any(|agent| agent.model.is_some()), "a model or settings of its own"),
    ];
    match lost.into_iter().find(|(is_there, _)| *is_there) {
        None => Ok(()),
        Some((_, what)) => Err(Refusal::invalid(
            format!("it has {what}, which a trial in rounds would leave out"),
            "to run it as `osmos run` does, give `tasks`, and no `families`, `rounds`, `window` or `workers.command`",
        )),
    }
}

pub(super) fn is_worker(agent: &Agent) -> bool {
    agent.roles.iter().any(|role| **role == *WORKER)
}

impl Arm {
    pub(crate) fn is_by_hand(&self) -> bool {
        self.team.is_some() && !self.is_single
    }

    /// The same arm less one thing at a time, where it has that thing.
    fn ablations(&self) -> Vec<Self> {
        let untyped = |patterns: &mut Patterns| {
            for it in patterns.0.iter_mut().filter(|it| *it == "claim") {
                *it = "message".into();
            }
        };
        let less = |what: &str, change: &dyn Fn(&mut Team)| {
            let mut arm = Self {
                name: format!("{}, no {what}", self.name),
                rooms: self.rooms.filter(|_| what != "rooms"),
                ..self.clone()
            };
            arm.team.iter_mut().for_each(change);
            (arm.team != self.team || arm.rooms != self.rooms).then_some(arm)
        };
        let all = [
            less("types", &|team| {
                team.allow.iter_mut().flat_map(|rule| [&mut rule.post, &mut rule.read]).for_each(untyped);
                for rule in &mut team.subscribe {
                    (_, rule.held, rule.fields) = (untyped(&mut rule.types), false, None);
                }
            }),
            less("fields", &|team| team.subscribe.iter_mut().for_each(|rule| rule.fields = None)),
            less("rooms", &|_| {}),
            less("budgets", &|team| {
                team.budget = Some(limits::BUDGET_MAX);
                for agent in team.agents.values_mut() {
                    agent.budget = None;
                }
            }),
        ];
        all.into_iter().flatten().collect()
    }

    /// Its team at a size, and the workers in order.
    pub(super) fn at_size(&self, team: &Team, size: usize) -> Result<(Team, Vec<AgentName>), Refusal> {
        let mut team = team.clone();
        let workers = seat_workers(&mut team, size)?;
        let helpers = || team.agents.keys().filter(|name| !workers.contains(name));
        for (crew, number) in self.rooms.into_iter().flat_map(|size| workers.chunks(size)).zip(1..) {
            let members = Who(crew.iter().chain(helpers()).map(ToString::to_string).collect());
            team.rooms.insert(
                format!("crew-{number}").parse()?,
                DeclaredRoom { members, channel: None, is_evolved: false },
            );
        }
        Ok((team, workers))
    }

    /// The same for rounds, in which the workers take the tasks that the lab gives them.
    pub(super) fn seat(&self, team: &Team, size: usize) -> Result<(Team, Vec<AgentName>), Refusal> {
        let (mut team, workers) = self.at_size(team, size)?;
        let post = Patterns(vec!["task.take".into()]);
        let read = Patterns(vec!["delegate".into()]);
        team.allow.push(Allow {
            who: Who(vec![format!("role:{WORKER}")]),
            post,
            read,
            only_previous: false,
            fields: None,
        });
        team.immune.mode = ImmuneMode::Observe;
        Ok((team, workers))
    }
}

/// Makes the agents with the role `worker` so many. New ones are like the first.
pub(crate) fn seat_workers(team: &mut Team, size: usize) -> Result<Vec<AgentName>, Refusal> {
    let mut workers: Vec<_> =
        team.agents.iter().filter(|(_, agent)| is_worker(agent)).map(|(name, _)| name.clone()).collect();
    workers.sort_by_key(|name| name.len());
    let usual = Agent { roles: vec![WORKER.parse()?], ..Agent::default() };
    let first = workers.first().map_or(usual, |name| team.agents[name].clone());
    for name in workers.drain(size.min(workers.len())..) {
        team.agents.remove(&name);
    }
    for number in 1.. {
        let name: AgentName = format!("{WORKER}-{number}").parse()?;
        if workers.len() == size {
            break;
        } else if !team.agents.contains_key(&name) {
            team.agents.insert(name.clone(), first.clone());
            workers.push(name);
        }
    }
    workers.sort_by_key(|name| (name.len(), name.clone()));
    Ok(workers)
}
