//! Several copies of one agent. `worker` with three copies becomes `worker`, `worker-2` and `worker-3`.

use osmos_model::{
    AgentName, limits, suggest,
    team::{Agent, Team},
};

use crate::fault::{Fault, fault};

pub(crate) fn expand(team: &mut Team) -> Result<(), Fault> {
    let originals: Vec<(AgentName, Agent)> =
        team.agents.clone().into_iter().filter(|(_, agent)| agent.copies.is_some()).collect();
    for (name, agent) in originals {
        let refuse = |detail: String, hint: String| fault(&[&"agents", &name, &"copies"], detail, hint);
        let count = agent.copies.unwrap_or(1);
        if !(1..=limits::COPIES).contains(&count) || team.agents.len() + count > limits::AGENTS {
            return Err(refuse("`copies` is out of range".into(), format!("use 1 to {}", limits::COPIES)));
        }
        if agent.human {
            return Err(refuse("a human has no copies".into(), "declare each human by name".into()));
        }
        for number in 2..=count {
            let copy: AgentName = format!("{name}-{number}")
                .parse()
                .map_err(|_| refuse("this name has no room for a number".into(), "shorten it".into()))?;
            if let Some(taken) = suggest::only_match(&copy, team.agents.keys()) {
                let detail = format!("a copy would be called {copy}, and there is an agent {taken}");
                return Err(refuse(detail, "rename one of the two".into()));
            }
            team.agents.insert(copy, Agent { copies: None, copy_of: Some(name.clone()), ..agent.clone() });
        }
    }
    Ok(())
}
