//! One agent that the runner runs, and what all of them share.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    time::Duration,
};

use osmos_client::{Client, Holder, Result, keep_leases};
use osmos_guard::calls::Secrets;
use osmos_model::{
    AgentName, Code, Draft, Event, Kind, Seq,
    api::{Brief, BriefRequest, Lease, Presence, TaskStage, TaskStatus},
    artifact::ArtifactName,
    limits,
    team::Agent,
};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc::UnboundedSender},
    time::{sleep, timeout},
};

use crate::{Endpoint, Ledger, Plan, Progress, desk::Desk, fork::Recording, owed::Owed};

const BRIEFS_IN_A_CONTEXT: u32 = 8;

/// What all the agents of one run, or of one worker, share.
pub(crate) struct Run {
    /// A worker that has only its agent's token has none.
    pub(crate) admin: Option<Client>,
    pub(crate) plan: Plan,
    pub(crate) progress: UnboundedSender<Progress>,
    pub(crate) ledger: Mutex<Ledger>,
    /// A message that announces the goal's input files, if it has any.
    pub(crate) inputs: OnceLock<Seq>,
    /// If the run is a fork.
    pub(crate) recording: Option<Recording>,
}

pub(crate) struct Member {
    pub(crate) run: Arc<Run>,
    pub(crate) name: AgentName,
    pub(crate) agent: Agent,
    pub(crate) client: Client,
    /// Told when the agent has taken a lease.
    pub(crate) leased: Notify,
    /// For a coding agent: its worktree.
    pub(crate) desk: Option<Desk>,
    /// The version of each artifact that its folder has been given. `None` until the folder is first filled.
    pub(crate) synced: tokio::sync::Mutex<Option<BTreeMap<ArtifactName, Seq>>>,
}

/// The new token revokes the old ones, which fences whatever an earlier run left running.
pub(crate) async fn client_of(admin: &Client, agent: &AgentName) -> Result<Client> {
    Ok(admin.with_token(&admin.issue(Holder::Agent(agent), true).await?.token))
}

impl Run {
    /// A copy, so that no caller ever holds the lock.
    pub(crate) fn ledger(&self) -> Ledger {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn charge(&self, event: &Event) {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner).add(event);
    }

    pub(crate) fn tell(&self, progress: Progress) {
        _ = self.progress.send(progress);
    }
}

impl Member {
    pub(crate) async fn new(run: Arc<Run>, name: AgentName, agent: Agent, client: Client) -> Result<Self> {
        client.report(Presence::Starting).await?;
        let desk =
            if agent.is_coder() { Some(Desk::new(&run.plan.workshop, &name, &client).await?) } else { None };
        let member =
            Self { run, name, agent, client, leased: Notify::new(), desk, synced: Default::default() };
        member.end_orphans();
        if let Some(desk) = &member.desk
            && let Some(commit) = desk.worktree.save_interrupted().await?
        {
            member
                .note(format!("was interrupted in a task. Its work so far is saved as the commit {commit}"));
        }
        Ok(member)
    }

    /// Renews its leases and its presence, until it is dropped.
    pub(crate) async fn keep(&self) {
        loop {
            keep_leases(&self.client, None, &self.leased).await;
            // Renewing nothing still shows that the agent is there.
            _ = timeout(Duration::from_secs(limits::PRESENCE_S / 3), self.leased.notified()).await;
        }
    }

    /// For a call that is safe to repeat, and whose loss would lose a turn's work.
    pub(crate) async fn patiently<T, F: Future<Output = Result<T>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<T> {
        loop {
            match call().await {
                Err(error) if self.run.plan.is_remote && error.code() == Code::Unavailable => {
                    sleep(Duration::from_secs(1)).await;
                }
                settled => return settled,
            }
        }
    }

    pub(crate) async fn report(&self, presence: Presence) -> Result<()> {
        self.client.report(presence).await.map(drop)
    }

    pub(crate) async fn is_stopped(&self) -> Result<bool> {
        Ok(self.client.status().await?.is_stopped())
    }

    pub(crate) async fn check_not_stopped(&self) -> Result<()> {
        Ok(self.client.status().await?.check_not_stopped()?)
    }

    /// An event, or a task with its edits.
    pub(crate) async fn as_it_stands(&self, seq: Seq) -> Result<Event> {
        let event = self.client.event(seq).await?;
        if matches!(event.kind(), Kind::Task | Kind::Delegate) {
            return Ok(self.client.task(seq).await?.event);
        }
        Ok(event)
    }

    pub(crate) fn model(&self) -> Option<&Endpoint> {
        self.run.plan.models.agents.get(&self.name)
    }

    /// Whether its next brief would wake it.
    pub(crate) async fn has_news(&self) -> Result<bool> {
        // A model that holds a task is not offered others in its briefs, so it would be woken for them without end.
        let quiet = Some(self.model().is_some());
        // Nor must a program be woken for mail that its fresh briefs keep for other work.
        let fresh = Some(self.model().is_none() && self.reads_fresh_briefs());
        let request = BriefRequest { quiet, fresh, ..BriefRequest::default() };
        Ok(self.client.brief(&request).await?.wakes)
    }

    pub(crate) async fn brief(&self) -> Result<Brief> {
        let fresh = Some(self.reads_fresh_briefs());
        self.client
            .brief(&BriefRequest { budget: Some(self.budget()), fresh, ..BriefRequest::default() })
            .await
    }

    fn reads_fresh_briefs(&self) -> bool {
        self.agent.a2a.is_some() || self.agent.fresh != Some(false)
    }

    /// The tokens in one of its briefs. For a model, that is a small part of its context at most.
    pub(crate) fn budget(&self) -> u32 {
        let budget = self.agent.budget.or(self.run.plan.team.budget).unwrap_or(limits::BUDGET_DEFAULT);
        self.model().map_or(budget, |model| budget.min(model.context() / BRIEFS_IN_A_CONTEXT))
    }

    /// The tokens up to which an outcome or a reply is shown whole to the model that asked for it.
    pub(crate) fn conclusion_tokens(&self) -> usize {
        self.model().map_or(0, |model| model.context() as usize / 3)
    }

    /// Its token, and every secret in the runner's environment.
    pub(crate) fn secrets(&self) -> Secrets {
        let values = self.run.plan.workshop.secrets.values().iter().cloned();
        Secrets(values.chain([self.client.token().to_owned()]).collect())
    }

    /// Takes a task for a model or an A2A agent, so that no call is spent on a race.
    pub(crate) async fn take_work(&self) -> Result<bool> {
        for task in self.takeable().await?.into_iter().take(8) {
            if self.client.post_one(Draft::new(Kind::TaskTake, json!({"task": task}))).await.is_ok() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What was delegated to the agent, or if it is free any task, the most urgent first.
    pub(crate) async fn takeable(&self) -> Result<Vec<Seq>> {
        let mut tasks = self.client.tasks().await?;
        tasks.sort_by_key(|task| task.priority);
        let held = || tasks.iter().filter(|task| task.holder.as_ref() == Some(&self.name));
        // Its own task may be waiting for the very work that it is to review.
        let is_review = |task: &TaskStatus| matches!(Owed::of(&task.event), Owed::Verdict(_));
        let has_room = |task: &TaskStatus| {
            held().next().is_none()
                || task.event.kind() == Kind::Delegate
                || (is_review(task) && !held().any(is_review))
                // If every model waited for its subtasks, nobody would take them.
                || (self.model().is_some() && task.under.is_some() && task.event.from != AgentName::OSMOS)
        };
        Ok(tasks
            .iter()
            .filter(|task| self.is_offered(task) && has_room(task))
            .map(|task| task.event.seq)
            .collect())
    }

    /// On a resume: whether it holds something, or has left a task untaken.
    pub(crate) async fn has_unfinished_work(&self) -> Result<bool> {
        let has_offer = self.client.tasks().await?.iter().any(|task| self.is_offered(task));
        Ok(has_offer || !self.client.status().await?.leases.is_empty())
    }

    fn is_offered(&self, TaskStatus { event, stage, assignee, may_take, .. }: &TaskStatus) -> bool {
        *stage == TaskStage::Ready && *may_take && (assignee.is_some() || event.from != self.name)
    }

    /// Whether one of its tools runs under an intent.
    pub(crate) fn has_tied_tool(&self) -> bool {
        let is_tied = |name| self.run.plan.team.tools.get(name).is_some_and(|tool| tool.about.holds_any());
        self.agent.tools.iter().any(is_tied)
    }

    /// Ends the holds that a command or a tool may have left half done, so that nobody repeats them unawares.
    /// A model keeps its tasks, since its conversations say how far it had got.
    pub(crate) async fn lapse_unsafe_holds(&self) -> Result<()> {
        if self.agent.a2a.is_some() {
            return Ok(());
        }
        if self.model().is_some() {
            let status = self.client.status().await?;
            let of_calls = status.own_intents().filter(|intent| intent.body.contains_key("args"));
            return self.client.lapse(Some(of_calls.map(|intent| intent.seq).collect())).await.map(drop);
        }
        let tasks = self.client.tasks().await?;
        let is_repeatable = |seq| {
            tasks
                .iter()
                .any(|task| task.event.seq == seq && task.event.body.get("repeatable") != Some(&false.into()))
        };
        let leases = self.client.status().await?.leases.into_iter();
        let unsafe_ones =
            leases.filter(|lease| !lease.task.is_some_and(is_repeatable)).map(|Lease { lease, .. }| lease);
        self.client.lapse(Some(unsafe_ones.collect())).await.map(drop)
    }

    /// Posts a `usage` event. The admin does so if it can, so that no agent needs permission or can omit it.
    /// Returns a seq that is later than all that the agent has posted.
    pub(crate) async fn record(&self, mut usage: Value) -> Result<Seq> {
        usage["agent"] = self.name.as_ref().into();
        let mut draft = Draft::new(Kind::Usage, usage);
        draft.drop_nulls();
        let Some(event) = self.attest(draft).await? else {
            return Ok(self.client.status().await?.head);
        };
        self.run.charge(&event);
        Ok(event.seq)
    }

    /// Posts a record of the runner's own, as the admin. A worker with no admin token posts it as the agent,
    /// and gets `None` if the agent lacks permission or is throttled.
    pub(crate) async fn attest(&self, draft: Draft) -> Result<Option<Event>> {
        match self.run.admin.as_ref().unwrap_or(&self.client).post_one(draft).await {
            Err(error)
                if self.run.admin.is_none() && matches!(error.code(), Code::Denied | Code::Throttled) =>
            {
                Ok(None)
            }
            posted => posted.map(Some),
        }
    }

    pub(crate) fn note_pause(&self, pause: Duration, cause: &str) {
        let text = format!("is paused for {} s: {cause}", pause.as_secs());
        self.run.tell(Progress::Paused(self.name.clone(), text));
    }

    /// Tells the user about the agent. `text` follows the agent's name.
    pub(crate) fn note(&self, text: impl Into<String>) {
        self.run.tell(Progress::Noted(self.name.clone(), text.into()));
    }
}
