//! What is compared: a team file with a way of reading, or an outside program.

use std::sync::Arc;

use osmos_model::{
    AgentName, Refusal, limits,
    team::{Agent, Allow, DeclaredRoom, ImmuneMode, Patterns, Team, Who},
};
use serde::Serialize;

use super::{
    Experiment,
    file::{ArmFile, read},
};

const WORKER: &str = "worker";

#[derive(Clone, Default, Serialize)]
pub(crate) struct Arm {
    #[serde(skip)]
    pub(crate) name: String,
    pub(crate) team: Option<Team>,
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
        if self.single && arms.iter().any(|arm| arm.team.is_some()) {
            let team = Some(osmos_team::parse(b"agents.worker-1.roles = ['worker']")?);
            arms.push(Arm {
                name: "a single agent".into(),
                team,
                window: Some(1),
                is_single: true,
                ..Arm::default()
            });
        }
        Ok(arms.into_iter().map(Arc::new).collect())
    }

    fn arm(
        &self,
        name: &str,
        ArmFile { preset, team, command, window, rooms, .. }: &ArmFile,
    ) -> Result<Arm, Refusal> {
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
        let team = file.map(|file| osmos_team::parse(&file)).transpose()?;
        team.iter().try_for_each(osmos_kernel::check_team)?;
        Ok(Arm {
            name: name.to_owned(),
            team,
            command: command.clone(),
            window: *window,
            rooms: *rooms,
            is_single: false,
        })
    }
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

    /// Its team at a size, and the workers in order. They may take the tasks that the lab gives them.
    pub(super) fn seat(&self, team: &Team, size: usize) -> Result<(Team, Vec<AgentName>), Refusal> {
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
    let is_worker = |agent: &Agent| agent.roles.iter().any(|role| **role == *WORKER);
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
