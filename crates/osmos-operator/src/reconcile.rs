//! One pass over one Team. It keeps nothing, so it may be cut short anywhere and run again.

use std::sync::Arc;

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
    runtime::{
        controller::Action,
        finalizer::{Event, finalizer},
    },
};
use osmos_client::Client;
use osmos_model::AgentName;
use serde_json::json;

use crate::{
    Team,
    children::Children,
    fault::{Fault, Reason},
    journal::Journal,
    manifests::{self, Manifest, Workload},
    names,
    operator::{Operator, RETRY},
    plan::Plan,
    resource::TeamStatus,
    space::Space,
    status::{self, Seated},
};

const FINALIZER: &str = "osmos.internal/space";

pub(crate) async fn reconcile(cached: Arc<Team>, operator: Arc<Operator>) -> Result<Action, Fault> {
    let teams = Api::<Team>::namespaced(operator.cluster.clone(), &cached.namespace().unwrap_or_default());
    // The cache may lag, and an old copy must not decide what becomes of a log.
    let Some(team) = teams.get_opt(&cached.name_any()).await?.map(Arc::new) else {
        return Ok(Action::await_change());
    };
    let journal = Journal::of(&team, &operator.cluster);
    let space = Space::of(&team, &operator.admin, &journal);
    let pass = Pass { operator: &operator, teams: &teams, team: &team, journal: &journal, space };

    let outcome = async {
        // The finalizer marks the space as this Team's, to change and in the end to close.
        if !team.finalizers().iter().any(|name| name == FINALIZER) {
            pass.space.check_free().await?;
        }
        finalizer(&teams, FINALIZER, team.clone(), |event| pass.act(event)).await.map_err(Fault::from)
    };
    match outcome.await {
        Err(fault) if fault.reason != Reason::Interrupted => {
            if pass.report(&status::failed(&team, &fault)).await? {
                journal.warn(&fault).await;
            }
            Ok(if fault.reason == Reason::MediumUnavailable {
                Action::requeue(RETRY)
            } else {
                operator.resync()
            })
        }
        outcome => outcome,
    }
}

struct Pass<'a> {
    operator: &'a Operator,
    teams: &'a Api<Team>,
    team: &'a Team,
    journal: &'a Journal,
    space: Space<'a>,
}

/// What the agents of a pass share.
struct Shared<'a> {
    plan: &'a Plan,
    files: &'a Manifest,
    secrets: &'a Children<'a>,
    deployments: &'a Children<'a>,
}

impl Pass<'_> {
    async fn act(&self, event: Event<Team>) -> Result<Action, Fault> {
        match event {
            Event::Apply(team) => _ = self.report(&status::synced(&team, &self.sync().await?)).await?,
            // The garbage collector then deletes what the Team owns.
            Event::Cleanup(team) => self.space.end(&team.spec).await?,
        }
        Ok(self.operator.resync())
    }

    async fn sync(&self) -> Result<Vec<Seated>, Fault> {
        let Self { operator: Operator { cluster, .. }, team, journal, .. } = self;
        let plan = Plan::of(&team.spec)?;
        self.space.sync(&plan.file).await?;

        let (config_maps, secrets, deployments) = tokio::try_join!(
            Children::list::<ConfigMap>(cluster, team, journal),
            Children::list::<Secret>(cluster, team, journal),
            Children::list::<Deployment>(cluster, team, journal),
        )?;
        deployments.prune(plan.workers.keys().map(|agent| names::object(team, agent))).await?;
        secrets.prune(plan.file.agents.keys().map(|agent| names::object(team, agent))).await?;
        let files = manifests::files(team);
        config_maps.slot(&manifests::files_name(team)).await?.fill(&files).await?;

        // What is wrong with one agent's objects doesn't keep the others' from being repaired.
        let shared = Shared { plan: &plan, files: &files, secrets: &secrets, deployments: &deployments };
        let mut seated = Vec::new();
        for agent in plan.file.agents.keys() {
            match self.seat(agent, &shared).await {
                Err(fault) if fault.reason == Reason::MediumUnavailable => return Err(fault),
                outcome => seated.push(outcome),
            }
        }
        seated.into_iter().collect()
    }

    async fn seat(&self, agent: &AgentName, shared: &Shared<'_>) -> Result<Seated, Fault> {
        let (secret, client) = self.keep_token(agent, shared.secrets).await?;
        let mut seated = Seated { name: agent.clone(), secret, deployment: None };
        if let Some(worker) = shared.plan.workers.get(agent) {
            let default_image = &self.operator.settings.agent_image;
            let workload = Workload { agent, worker, client: &client, files: shared.files, default_image };
            let name = names::object(self.team, agent);
            let slot = shared.deployments.slot(&name).await?;
            seated.deployment = Some(slot.fill(&workload.deployment(self.team, slot.live.as_ref())).await?);
        }
        Ok(seated)
    }

    /// Returns the agent's Secret, and a client with the token in it.
    async fn keep_token(
        &self,
        agent: &AgentName,
        secrets: &Children<'_>,
    ) -> Result<(DynamicObject, Client), Fault> {
        let name = names::object(self.team, agent);
        let slot = secrets.slot(&name).await?;
        let token = match slot.live.as_ref().and_then(manifests::token_in) {
            Some(token) if self.space.is_token_of(agent, &token).await? => token,
            _ => {
                // Otherwise a quota on Secrets would have every retry add a token to the log.
                slot.rehearse(&manifests::secret(self.team, agent, &self.space.with_token(""))).await?;
                self.space.issue(agent).await?
            }
        };
        let client = self.space.with_token(&token);
        Ok((slot.fill(&manifests::secret(self.team, agent, &client)).await?, client))
    }

    /// Writes the status if it is news, and says whether it was.
    async fn report(&self, status: &TeamStatus) -> Result<bool, Fault> {
        let is_news = self.team.status.as_ref() != Some(status);
        if is_news {
            let patch = Patch::Merge(json!({"metadata": {"uid": self.team.uid()}, "status": status}));
            self.teams.patch_status(&self.team.name_any(), &PatchParams::default(), &patch).await?;
        }
        Ok(is_news)
    }
}
