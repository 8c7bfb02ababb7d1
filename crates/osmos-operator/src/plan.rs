//! Checks a Team, and works out which agents run and what each may have. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{
    AgentName, suggest,
    team::{Agent, Team as TeamFile},
    text::quoted,
};

use crate::{
    fault::{Fault, Reason},
    resource::{PodSettings, TeamSpec},
};

pub(crate) const TEAM_FILE: &str = "team.toml";

/// The most agents in a Team. Every pass checks the token of each, by a reply that lists them all.
const AGENTS: usize = 256;

pub(crate) struct Plan {
    pub(crate) file: TeamFile,
    /// The agents that get a pod.
    pub(crate) workers: BTreeMap<AgentName, Worker>,
}

pub(crate) struct Worker {
    pub(crate) pod: PodSettings,
    /// The variables that it gets from the Secret in `pod`.
    pub(crate) secrets: BTreeSet<String>,
}

impl Plan {
    pub(crate) fn of(spec: &TeamSpec) -> Result<Self, Fault> {
        let file = osmos_team::parse(spec.team_file.as_bytes()).map_err(Fault::in_team_file)?;
        if file.agents.len() > AGENTS {
            let detail = format!("a Team has at most {AGENTS} agents");
            return Err(Fault::new(Reason::InvalidTeamFile, detail, "let the others `join` at run time"));
        }
        if spec.files.contains_key(TEAM_FILE) {
            return Err(invalid(format!("spec.files has a {TEAM_FILE}"), "put its text in spec.teamFile"));
        }
        spec.agents.keys().try_for_each(|name| check_runs(&file, name))?;

        let mut workers = BTreeMap::new();
        for (name, agent) in file.agents.iter().filter(|(_, agent)| runs(agent)) {
            let own = spec.agents.get(&**name).cloned().unwrap_or_default();
            let pod = own.over(spec.defaults.clone().unwrap_or_default());
            let worker = Worker { pod, secrets: secrets_of(agent, &file) };
            worker.check(name)?;
            workers.insert(name.clone(), worker);
        }
        if workers.values().any(|worker| worker.pod.secret_name.is_some())
            && workers.values().all(|worker| worker.secrets.is_empty())
        {
            return Err(invalid(
                "there is a secretName, but the team file names no secret for any agent",
                r#"name each agent's there, as in secrets = ["ANTHROPIC_API_KEY"]"#,
            ));
        }
        Ok(Self { file, workers })
    }
}

impl Worker {
    fn check(&self, agent: &AgentName) -> Result<(), Fault> {
        // The name is not shown, since people paste the key itself into `key_env`.
        if !self.secrets.iter().all(|name| is_variable(name)) {
            return Err(Fault::new(
                Reason::InvalidTeamFile,
                format!("a secret of {agent} is not the name of a variable"),
                "`secrets` and `key_env` take names such as MY_KEY, and the values go in a Secret",
            ));
        }
        let plain = || self.pod.env.iter().flat_map(BTreeMap::keys);
        if let Some(name) = plain().find(|name| !is_variable(name)) {
            let detail = format!("{} in the env of {agent} is not the name of a variable", quoted(name));
            return Err(invalid(detail, "use ASCII letters, digits and _"));
        }
        // A secret's name is its key, so this also keeps a pod from the token in another agent's Secret.
        if let Some(name) = plain().chain(&self.secrets).find(|name| is_reserved(name)) {
            let detail = format!("{agent} can't be given {name}");
            return Err(invalid(detail, "HOME, and names that start with OSMOS_, are the operator's to set"));
        }
        if let Some(name) = plain().find(|name| self.secrets.contains(*name)) {
            let detail = format!("{name} is both a secret of {agent} and in its env");
            return Err(invalid(detail, "remove it from env, and keep its value in the Secret"));
        }
        match (self.secrets.first(), &self.pod.secret_name) {
            (Some(name), None) => Err(invalid(
                format!("{agent} needs the secret {name}, and has no secretName"),
                format!("set spec.defaults.secretName, or spec.agents.{agent}.secretName"),
            )),
            _ => Ok(()),
        }
    }
}

/// A human's `command` is a stand-in for demonstrations, and must not approve anything in a cluster.
fn runs(agent: &Agent) -> bool {
    !agent.human && agent.is_run()
}

fn check_runs(file: &TeamFile, name: &str) -> Result<(), Fault> {
    match file.agents.get(name) {
        None => Err(invalid(
            format!("spec.agents: the team file has no agent called {}", quoted(name)),
            suggest::hint(name, "agents", file.agents.keys().map(AsRef::as_ref)),
        )),
        Some(agent) if !runs(agent) => Err(invalid(
            format!("spec.agents: {name} has no pod to set up"),
            "a human gets none, nor does an agent that the team file gives nothing to run",
        )),
        Some(_) => Ok(()),
    }
}

fn secrets_of(agent: &Agent, file: &TeamFile) -> BTreeSet<String> {
    let tools = agent.tools.iter().filter_map(|name| file.tools.get(name));
    let of_tools = tools.flat_map(|tool| tool.secrets.iter().chain(&tool.key_env));
    agent.secrets.iter().chain(&agent.key_env).chain(of_tools).cloned().collect()
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn is_reserved(name: &str) -> bool {
    name == "HOME" || name.starts_with("OSMOS_")
}

fn invalid(detail: impl Into<String>, hint: impl Into<String>) -> Fault {
    Fault::new(Reason::InvalidSpec, detail, hint)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn plan(file: &str, mut spec: Value) -> Result<Plan, Fault> {
        spec["teamFile"] = file.into();
        Plan::of(&serde_json::from_value(spec).unwrap())
    }

    fn refusal(file: &str, spec: Value) -> String {
        plan(file, spec).err().unwrap().to_string()
    }

    #[test]
    fn an_agent_gets_the_secrets_that_it_and_its_tools_name() {
        let file = r#"
            agents.ana = { prompt = "Page.", key_env = "MODEL_KEY", tools = ["pager"] }
            agents.bo = { command = ["true"], secrets = ["GIT_TOKEN"] }
            tools.pager = { command = ["true"], secrets = ["PAGER_KEY"] }
        "#;
        let plan = plan(file, json!({"defaults": {"secretName": "keys"}})).unwrap();
        assert_eq!(Vec::from_iter(&plan.workers["ana"].secrets), ["MODEL_KEY", "PAGER_KEY"]);
        assert_eq!(Vec::from_iter(&plan.workers["bo"].secrets), ["GIT_TOKEN"]);
    }

    #[test]
    fn a_mistake_in_the_spec_is_refused_with_a_hint() {
        let plain = "agents.writer.prompt = 'Write.'\nagents.guest = {}";
        let needing = |name: &str| format!("agents.ana = {{ command = ['true'], secrets = ['{name}'] }}");
        let keys = json!({"defaults": {"secretName": "keys"}});
        let crowd = (0..=AGENTS).map(|number| format!("agents.a{number} = {{}}\n")).collect();
        for (file, spec, expected) in [
            (plain.into(), json!({"agents": {"writter": {}}}), r#"did you mean "writer"?"#),
            (plain.into(), json!({"agents": {"guest": {}}}), "guest has no pod"),
            (plain.into(), json!({"files": {"team.toml": ""}}), "put its text in spec.teamFile"),
            (plain.into(), json!({"defaults": {"env": {"OSMOS_URL": ""}}}), "can't be given OSMOS_URL"),
            (plain.into(), json!({"defaults": {"env": {"": ""}}}), "not the name of a variable"),
            (plain.into(), keys.clone(), "names no secret for any agent"),
            (needing("KEY"), json!({}), "set spec.defaults.secretName"),
            (needing("KEY"), json!({"defaults": {"env": {"KEY": "1"}}}), "remove it from env"),
            (needing("OSMOS_TOKEN"), keys.clone(), "can't be given OSMOS_TOKEN"),
            (crowd, json!({}), "at most 256 agents"),
        ] {
            let refusal = refusal(&file, spec);
            assert!(refusal.contains(expected), "{refusal}");
        }
    }

    #[test]
    fn a_key_that_is_pasted_for_a_name_is_not_shown() {
        let refusal = refusal("agents.ana = { prompt = 'Write.', key_env = 'sk-123' }", json!({}));
        assert!(refusal.contains("a secret of ana") && !refusal.contains("sk-123"), "{refusal}");
    }
}
