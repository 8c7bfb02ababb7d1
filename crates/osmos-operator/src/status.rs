//! Turns the outcome of a pass into a Team's status. It does no I/O.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::{ResourceExt, api::DynamicObject};
use osmos_model::{AgentName, text};

use crate::{
    Team,
    fault::Fault,
    names,
    resource::{AgentStatus, TeamStatus},
};

/// A condition's message holds 32,768 bytes, and a character has up to four.
const MESSAGE_CHARS: usize = 8_000;

/// An agent whose objects are as they should be.
pub(crate) struct Seated {
    pub(crate) name: AgentName,
    pub(crate) secret: DynamicObject,
    pub(crate) deployment: Option<DynamicObject>,
}

struct Verdict {
    holds: bool,
    reason: &'static str,
    message: String,
}

pub(crate) fn synced(team: &Team, agents: &[Seated]) -> TeamStatus {
    let listed = agents.iter().map(|agent| AgentStatus {
        name: agent.name.to_string(),
        token_secret_name: agent.secret.name_any(),
        deployment_name: agent.deployment.as_ref().map(ResourceExt::name_any),
    });
    let message = "the space, the tokens and the Deployments are as the spec says".into();
    let synced = Verdict { holds: true, reason: "Synced", message };
    status(team, listed.collect(), &synced, &readiness(team, agents))
}

pub(crate) fn failed(team: &Team, fault: &Fault) -> TeamStatus {
    let agents = team.status.as_ref().map(|status| status.agents.clone()).unwrap_or_default();
    let verdict = Verdict { holds: false, reason: fault.reason.name(), message: fault.to_string() };
    status(team, agents, &verdict, &verdict)
}

fn status(team: &Team, agents: Vec<AgentStatus>, synced: &Verdict, ready: &Verdict) -> TeamStatus {
    TeamStatus {
        observed_generation: team.metadata.generation,
        space: Some(names::space(team)),
        agents,
        conditions: vec![condition(team, "Synced", synced), condition(team, "Ready", ready)],
    }
}

fn condition(team: &Team, type_: &str, verdict: &Verdict) -> Condition {
    let status = if verdict.holds { "True" } else { "False" };
    let mut earlier = team.status.iter().flat_map(|status| &status.conditions);
    let same = earlier.find(|earlier| earlier.type_ == type_ && earlier.status == status);
    Condition {
        type_: type_.into(),
        status: status.into(),
        reason: verdict.reason.into(),
        message: text::clip(&verdict.message, MESSAGE_CHARS),
        observed_generation: team.metadata.generation,
        last_transition_time: same
            .map_or_else(|| Time(Timestamp::now()), |same| same.last_transition_time.clone()),
    }
}

fn readiness(team: &Team, agents: &[Seated]) -> Verdict {
    let deployed = agents.iter().filter_map(|agent| Some((&agent.name, agent.deployment.as_ref()?)));
    let down = deployed.filter(|(_, deployment)| !is_available(deployment));
    let down: Vec<_> = down.map(|(name, deployment)| format!("{name}: {}", obstacle(deployment))).collect();
    if down.is_empty() {
        let message = "every agent's pod is available".into();
        return Verdict { holds: true, reason: "AgentsAvailable", message };
    }
    let namespace = team.namespace().unwrap_or_default();
    let selector = names::selector(team);
    let hint = format!("`kubectl -n {namespace} describe pods -l {selector}` says more");
    let message = format!("{}\n  hint: {hint}", down.join("\n"));
    Verdict { holds: false, reason: "AgentsUnavailable", message }
}

/// Whether its one pod is available, and is of the newest template.
fn is_available(deployment: &DynamicObject) -> bool {
    let status = &deployment.data["status"];
    status["observedGeneration"].as_i64() == deployment.metadata.generation
        && ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|count| status[count] == 1)
}

/// Such as a quota that its pod would pass.
fn obstacle(deployment: &DynamicObject) -> &str {
    let mut conditions = deployment.data["status"]["conditions"].as_array().into_iter().flatten();
    let failure = conditions.find(|condition| condition["type"] == "ReplicaFailure");
    failure.and_then(|failure| failure["message"].as_str()).unwrap_or("its pod is not available")
}
