//! The run's one loop: follow the log, give a turn to whoever is woken, and decide when it is over.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use futures_util::future::OptionFuture;
use osmos_client::{Client, Follow, Result};
use osmos_model::{
    AgentName, Code, Event, Kind, Seq, api::Presence, governance::HaltStatus, limits, text::listed,
};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::UnboundedSender,
    task::JoinSet,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Aim, Cap, Ledger, Plan, Progress, Status, Summary,
    check_folder::CheckFolder,
    driver::Driver,
    fork::Recording,
    goal,
    idle::{Lull, PATIENCE},
    member::{Member, Run, client_of},
    turn::Ending,
};

/// Crashes in a row after which an agent gets no more turns.
const CRASHES: u32 = 3;
/// A turn starts this much later for each crash in a row before it.
const PAUSE_PER_CRASH: Duration = Duration::from_millis(200);

/// How long other turns may go on once the goal has ended.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Scheduler {
    admin: Client,
    run: Arc<Run>,
    players: BTreeMap<AgentName, Player>,
    turns: JoinSet<(AgentName, Result<Ending>)>,
    /// Dropping this stops the renewals.
    renewals: JoinSet<()>,
    log: Follow,
    goal: Option<Seq>,
    /// How the goal ended, with its result or the reason.
    outcome: Option<(Status, Value)>,
    /// The tasks that have failed in this run.
    undone: BTreeSet<Seq>,
    requests_to_humans: BTreeSet<Seq>,
    /// The result of the task that was done last, which is that of a goal in phases.
    last_result: Option<Value>,
    last_artifact: Option<Event>,
    /// Versions of artifacts that agents from outside have handed in, and that are yet to be checked.
    unchecked: Vec<Event>,
    /// The cap that is reached, and the agent that it kept from a turn, if any.
    cut_off: Option<(Cap, Option<AgentName>)>,
    has_unfit_agent: bool,
}

/// One agent, and what the scheduler knows of its turns.
struct Player {
    member: Arc<Driver>,
    is_busy: bool,
    /// Its next turn goes ahead though nothing new is there.
    is_prompted: bool,
    crashes: u32,
    /// Why it gets no more turns.
    disabled: Option<String>,
}

impl Scheduler {
    pub(crate) async fn start(
        admin: Client,
        plan: Plan,
        progress: UnboundedSender<Progress>,
    ) -> Result<Self> {
        let since = plan.since;
        let goal = if let Aim::Resumed(goal) = plan.aim { Some(goal) } else { None };
        let run = Arc::new(Run {
            admin: Some(admin.clone()),
            recording: Recording::load(&plan.work)?,
            plan,
            progress,
            ledger: Mutex::new(Ledger::default()),
            inputs: OnceLock::new(),
        });
        let mut scheduler = Self {
            admin: admin.clone(),
            players: BTreeMap::new(),
            turns: JoinSet::new(),
            renewals: JoinSet::new(),
            log: admin.follow(since),
            goal,
            undone: BTreeSet::new(),
            outcome: None,
            requests_to_humans: BTreeSet::new(),
            last_result: None,
            last_artifact: None,
            unchecked: Vec::new(),
            cut_off: None,
            has_unfit_agent: false,
            run: run.clone(),
        };
        let status = admin.status().await?;
        for HaltStatus { halt, scope, .. } in &status.halts {
            run.tell(Progress::Noted(
                AgentName::OSMOS,
                format!("has {scope} halted, by {halt}. `osmos resume` ends that."),
            ));
        }
        let head = status.head;
        while scheduler.log.cursor() < head {
            let event = scheduler.log.next().await?;
            run.charge(&event);
            scheduler.track(&event);
        }

        let plan = &run.plan;
        if plan.team.agents.values().any(osmos_model::team::Agent::is_coder)
            && plan.workshop.open_branch().await?
        {
            let text = format!(
                "works on {}, which lacks your newest commits. Merge it into your branch to pass them on.",
                plan.workshop.branch()?
            );
            run.tell(Progress::Noted(AgentName::OSMOS, text));
        }
        let is_run = |agent: &osmos_model::team::Agent| agent.is_run() && !(agent.human && plan.is_attended);
        for (name, agent) in plan.team.agents.iter().filter(|(_, agent)| is_run(agent)) {
            let member =
                Member::new(run.clone(), name.clone(), agent.clone(), client_of(&admin, name).await?);
            scheduler.add(Arc::new(Driver::of(member.await?).await?)).await?;
        }
        if let Aim::New(goal) = &plan.aim {
            scheduler.goal = Some(goal.post(&admin, plan.team.run.lead.as_ref()).await?);
        }
        if let Some(goal) = scheduler.goal
            && let Some(announcement) = goal::first_input(&admin, goal).await?
        {
            _ = run.inputs.set(announcement);
        }
        Ok(scheduler)
    }

    async fn add(&mut self, member: Arc<Driver>) -> Result<()> {
        if member.agent.human {
            member.note("is a scripted stand-in, because there is no terminal to ask a person at");
        }
        member.lapse_unsafe_holds().await?;
        // Only a turn shows whether a model has a conversation to go on with, and one that finds none costs nothing.
        let is_resumed = !matches!(self.run.plan.aim, Aim::New(_) | Aim::None);
        let is_prompted = match member.model() {
            Some(_) => !matches!(self.run.plan.aim, Aim::New(_)),
            None => is_resumed && member.has_unfinished_work().await?,
        };
        let renewing = member.clone();
        self.renewals.spawn(async move { renewing.keep().await });
        self.players.insert(
            member.name.clone(),
            Player { member, is_busy: false, is_prompted, crashes: 0, disabled: None },
        );
        Ok(())
    }

    /// Gives turns until the run ends, its time is up or `stop`. It then stops the agents, and sums up.
    pub(crate) async fn run_to_end(mut self, stop: CancellationToken) -> Result<Summary> {
        let seconds = self.run.plan.caps.seconds.unwrap_or(u64::MAX).min(limits::DURATION_S);
        let deadline = Instant::now() + Duration::from_secs(seconds);
        let (status, reason) = tokio::select! {
            ended = self.give_turns() => ended?,
            () = sleep_until(deadline) => {
                let cap = Cap::Seconds(seconds);
                let busy = self.players.values().find(|player| player.is_busy);
                self.cut_off = Some((cap, busy.map(|player| player.member.name.clone())));
                (Status::CutOff, cap.reason())
            }
            () = stop.cancelled() => (Status::Interrupted, "run the same command to resume".to_owned()),
        };
        self.turns.shutdown().await;
        self.renewals.shutdown().await;
        for player in self.players.values() {
            _ = player.member.wind_up().await;
            _ = player.member.report(Presence::Gone).await;
        }
        let cut_off = self.cut_off.take().filter(|_| status == Status::CutOff);
        if let Some((cap, Some(agent))) = &cut_off {
            self.players[agent].member.record(json!({"cut_off": cap.reason()})).await?;
        }
        self.catch_up().await?;

        // A goal that ended has the last word, unless a cap or an archive stopped a team that was watching on.
        let (status, reason, result) = match self.outcome.take() {
            Some((Status::Done, result))
                if matches!(status, Status::CutOff | Status::Stuck) && self.run.plan.watch =>
            {
                (status, Some(reason), Some(result))
            }
            Some((Status::Done, result)) => (Status::Done, None, Some(result)),
            Some((status, reason)) => (status, reason.as_str().map(str::to_owned), None),
            None => (status, Some(reason).filter(|_| status != Status::Done), None),
        };
        let ledger = self.run.ledger();
        let ends_in_artifact =
            result.is_some() && self.last_result.is_none() && !self.run.plan.team.phases.is_empty();
        Ok(Summary {
            artifact: self.last_artifact.filter(|_| ends_in_artifact),
            has_unfit_agent: self.has_unfit_agent,
            cap: cut_off.filter(|_| status == Status::CutOff).map(|(cap, _)| cap),
            status,
            reason,
            result,
            turns: ledger.turns(),
            calls: ledger.calls(),
            recorded_calls: ledger.recorded_calls(),
            tokens: ledger.tokens(),
            agents: ledger.agents,
        })
    }

    /// Returns how the run has ended, and why.
    async fn give_turns(&mut self) -> Result<(Status, String)> {
        let run = self.run.clone();
        loop {
            // In a fork, the turns that wait for a recorded reply. They are counted before the log is read,
            // so that all which they have posted is seen below.
            let waiting = run.recording.as_ref().map_or(0, Recording::waiting);
            let status = self.admin.status().await?;
            self.read_up_to(status.head).await?;
            if status.archived {
                return Ok((
                    Status::Stuck,
                    "the space is archived; open it again with `osmos archive --undo`".into(),
                ));
            }
            // No reviewer gets a turn before this is done.
            if let Some(version) = self.unchecked.pop() {
                let folder = CheckFolder::of(&self.run.plan, &AgentName::ADMIN, &self.admin);
                folder.reject_if_failing(&version).await?;
                continue;
            }
            if let (Some((status, _)), false) = (&self.outcome, self.run.plan.watch) {
                _ = timeout(GRACE, async { while self.turns.join_next().await.is_some() {} }).await;
                return Ok((*status, String::new()));
            }
            if matches!(self.run.plan.aim, Aim::Board) && self.admin.tasks().await?.is_empty() {
                self.catch_up().await?;
                let status = if self.undone.is_empty() { Status::Done } else { Status::Failed };
                return Ok((
                    status,
                    format!("no task is left, but these failed: {}", listed(self.undone.iter().take(20))),
                ));
            }
            self.launch().await?;
            if let Some(recording) = run.recording.as_ref().filter(|_| waiting == self.turns.len()) {
                recording.give_next();
            }
            if self.turns.is_empty() {
                if let Some((cap, _)) = &self.cut_off {
                    return Ok((Status::CutOff, cap.reason()));
                }
                let lull = Lull::observe(&self.admin, self.requests_to_humans.iter().copied()).await?;
                if lull.head > self.log.cursor()
                    || (!lull.outsider_works(|agent| self.players.contains_key(agent))
                        && self.nudge(&lull).await?)
                {
                    continue;
                }
                let plan = &self.run.plan;
                if !plan.watch && !lull.will_pass(plan.is_attended, |agent| self.players.contains_key(agent))
                {
                    let disabled = self
                        .players
                        .iter()
                        .filter_map(|(name, player)| Some(format!("{name} {}; ", player.disabled.as_ref()?)));
                    return Ok((Status::Stuck, disabled.collect::<String>() + &lull.describe()));
                }
            }
            let queued = run.recording.as_ref().map(|recording| recording.queued.notified());
            tokio::select! {
                event = self.log.next() => self.show(event?),
                Some(()) = OptionFuture::from(queued) => {}
                () = sleep(PATIENCE), if self.run.plan.watch => {}
                Some(turn) = self.turns.join_next() => {
                    let (agent, ending) = turn.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                    self.end_turn(&agent, ending).await?;
                }
            }
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        let head = self.admin.status().await?.head;
        self.read_up_to(head).await
    }

    async fn read_up_to(&mut self, head: Seq) -> Result<()> {
        while self.log.cursor() < head {
            let event = self.log.next().await?;
            self.show(event);
        }
        Ok(())
    }

    fn show(&mut self, event: Event) {
        // The runner's own records went into the ledger as it made them.
        if event.from != AgentName::ADMIN {
            self.run.charge(&event);
        }
        self.track(&event);
        goal::keep_last_result(&mut self.last_result, &event);
        let outcome = self
            .goal
            .filter(|_| self.outcome.is_none())
            .and_then(|goal| goal::outcome(goal, &event, self.last_result.as_ref()));
        self.run.tell(Progress::Event(Box::new(event)));
        if let Some((Status::Done, result)) = &outcome {
            self.run.tell(Progress::Result(result.clone()));
        }
        self.outcome = self.outcome.take().or(outcome);
    }

    fn track(&mut self, event: &Event) {
        let is_human =
            |name: &AgentName| self.run.plan.team.agents.get(name).is_some_and(|agent| agent.human);
        match event.kind() {
            Kind::Request if event.to.iter().any(is_human) => _ = self.requests_to_humans.insert(event.seq),
            Kind::Reply | Kind::Answer | Kind::Notice
                if event.from == AgentName::OSMOS
                    || event.from == AgentName::ADMIN
                    || is_human(&event.from) =>
            {
                event.cites("event").inspect(|request| _ = self.requests_to_humans.remove(request));
            }
            Kind::TaskDone | Kind::TaskFail | Kind::TaskClosed => {
                let outcome = event.text("outcome").filter(|_| event.kind() == Kind::TaskClosed);
                let has_failed =
                    event.kind() == Kind::TaskFail || matches!(outcome, Some("failed" | "cut_off"));
                let task = event.cites("task").unwrap_or_default();
                _ = if has_failed { self.undone.insert(task) } else { self.undone.remove(&task) };
            }
            Kind::ArtifactSubmitted => {
                self.last_artifact = Some(event.clone());
                let is_outsider = !self.run.plan.team.agents.get(&event.from).is_some_and(|it| it.is_run());
                if is_outsider && !is_human(&event.from) && event.from != AgentName::ADMIN {
                    self.unchecked.retain(|older| older.about != event.about || older.room != event.room);
                    self.unchecked.push(event.clone());
                }
            }
            Kind::ArtifactApproved | Kind::ArtifactRejected
                if is_human(&event.from) || event.from == AgentName::ADMIN =>
            {
                self.unchecked.retain(|version| Some(version.seq) != event.cites("version"));
            }
            Kind::TaskTake | Kind::Intent | Kind::IntentBegin => {
                self.players.get(&event.from).inspect(|player| player.member.leased.notify_one());
            }
            _ => {}
        }
    }

    /// Starts a turn for each agent that is free and has something to do, unless a cap is reached.
    async fn launch(&mut self) -> Result<()> {
        let caps = self.run.plan.caps;
        for (name, player) in
            self.players.iter_mut().filter(|(_, player)| !player.is_busy && player.disabled.is_none())
        {
            if self.cut_off.is_some()
                || !(player.is_prompted || player.member.is_woken().await.or_else(false_if_revoked)?)
                || player.member.is_stopped().await.or_else(false_if_revoked)?
            {
                continue;
            }
            let ledger = self.run.ledger();
            // A running turn may not be in the ledger yet, so it is counted again until it ends.
            let turns = ledger.turns().saturating_add(self.turns.len() as u64);
            if ledger.tokens() >= caps.tokens {
                self.cut_off = Some((Cap::Tokens(caps.tokens), Some(name.clone())));
            } else if turns < u64::from(caps.turns) {
                let member = player.member.clone();
                let crashes = player.crashes;
                player.is_prompted = false;
                player.is_busy = true;
                self.turns.spawn(async move {
                    sleep(PAUSE_PER_CRASH * crashes).await;
                    (member.name.clone(), member.take_turn().await)
                });
            } else if self.turns.is_empty() {
                self.cut_off = Some((Cap::Turns(caps.turns), Some(name.clone())));
            }
        }
        let busy = self.players.iter().filter(|(_, player)| player.is_busy).map(|(name, _)| name.clone());
        self.run.tell(Progress::Busy(busy.collect(), self.run.ledger().tokens()));
        Ok(())
    }

    async fn end_turn(&mut self, agent: &AgentName, ending: Result<Ending>) -> Result<()> {
        let Some(player) = self.players.get_mut(agent) else { return Ok(()) };
        player.is_busy = false;
        _ = player.member.report(Presence::Idle).await;
        let ending = match ending {
            Ok(ending) => ending,
            // Its brief is not acknowledged, so the turn comes again after the halt, and no attempt is used.
            Err(error) if error.code() == Code::Halted => Ending::Over,
            Err(error) if error.code() == Code::Unauthenticated => Ending::Unfit("has lost its token".into()),
            Err(error) => return Err(error),
        };
        match ending {
            Ending::Over => player.crashes = 0,
            Ending::Paused(..) => {}
            Ending::CutOff => {
                self.cut_off = Some((Cap::Tokens(self.run.plan.caps.tokens), Some(agent.clone())));
            }
            Ending::Crashed(cause) => {
                player.member.note(&cause);
                player.crashes += 1;
                player.disabled =
                    (player.crashes >= CRASHES).then(|| format!("{cause}, {CRASHES} times in a row"));
                player.member.record(json!({"failure": cause})).await?;
                player.member.client.lapse(None).await?;
            }
            Ending::Unfit(cause) => {
                player.member.note(&cause);
                player.disabled = Some(cause);
                self.has_unfit_agent = true;
            }
        }
        Ok(())
    }

    /// Gets one agent that waits for what will never come moving again. Returns whether there was one.
    async fn nudge(&self, lull: &Lull) -> Result<bool> {
        let patience = self.run.plan.watch.then_some(PATIENCE);
        for (name, player) in self.players.iter().filter(|(_, player)| player.disabled.is_none()) {
            if lull.has_nothing_coming(name) && player.member.nudge(patience).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The admin may revoke an agent's token in the middle of a run. The others go on.
fn false_if_revoked(error: osmos_client::Error) -> Result<bool> {
    if error.code() == Code::Unauthenticated { Ok(false) } else { Err(error) }
}
