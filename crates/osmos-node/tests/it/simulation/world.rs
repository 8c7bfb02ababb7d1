//! One run: a node that crashes, a clock that jumps, and a network that loses and repeats.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    sync::Arc,
    time::Duration,
};

use futures_util::future::join_all;
use osmos_kernel::{Kernel, Logged, Reading};
use osmos_lab::Dice;
use osmos_model::{
    Digest, Drafts, Refusal, Timestamp,
    api::{BriefRequest, PageQuery, RenewRequest, TaskStatus, TokenRequest},
    record::Chain,
};
use osmos_node::{Clock, Entropy, Holder, Node};
use osmos_store::{Memory, Store};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{
    Plant,
    actors::{self, Actor},
    disk::{Disk, Mounted, Weather},
    every_type,
    history::{Call, History, Route, list},
};
use crate::team::{ADMIN, SPACE};

pub(super) const AGENTS: [&str; 4] = ["ana", "bo", "cy", NARROW];
/// It reads no claim's `conclusion`.
pub(super) const NARROW: &str = "dee";
pub(super) const HUMAN: &str = "oncall";
const WORK: Duration = Duration::from_secs(60);
const TEAM: &str = "
    immune.mode = 'observe'
    agents = { ana = {}, bo = {}, cy = {}, dee = {}, oncall = { human = true } }
    allow = [
        { who = ['ana', 'bo', 'cy', 'oncall'], post = ['*'], read = ['*'] },
        { who = ['dee'], post = ['*'], read = ['message', 'task*'] },
        { who = ['dee'], read = ['claim'], fields = ['evidence'] },
    ]";

thread_local! {
    /// When the run began, and how far the wall clock has jumped since.
    static WALL: Cell<Option<(Instant, i64)>> = const { Cell::new(None) };
}

pub(super) struct World {
    pub(super) disk: Arc<Disk>,
    /// Whether its actors post every type, and erase.
    pub(super) is_wide: bool,
    pub(super) seed: u64,
    node: RefCell<Option<(Rc<Node>, CancellationToken)>>,
    /// Each agent's tokens, the newest last.
    tokens: RefCell<BTreeMap<&'static str, Vec<String>>>,
    history: RefCell<History>,
    began: Instant,
}

pub(super) fn run(seed: u64, plant: Option<Plant>) -> History {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let run = async {
        let weather = Weather { dice: Dice::new(seed), rate: 0.0, faults: Vec::new() }.into();
        let disk = Arc::new(Disk { store: Memory::default(), plant, weather });
        let is_wide = is_wide(seed);
        let world = World {
            disk,
            is_wide,
            seed,
            node: None.into(),
            tokens: RefCell::default(),
            history: RefCell::default(),
            began: Instant::now(),
        };
        WALL.set(Some((world.began, 0)));
        world.start().await;
        let mut team = [TEAM, if is_wide { every_type::RULES } else { "" }].concat();
        if plant == Some(Plant::WidensAGate) {
            team = team.replace(", fields = ['evidence']", "");
        }
        world.node().unwrap().0.set_team(SPACE, ADMIN, team.as_bytes()).await.unwrap();
        for agent in AGENTS.into_iter().chain([HUMAN]) {
            world.replace_token(agent).await;
        }

        world.disk.weather.lock().rate = [0.01, 0.04, 0.12][seed as usize % 3];
        let mut actors = AGENTS.map(|name| Actor::new(&world, name));
        tokio::join!(biased; join_all(actors.iter_mut().map(Actor::work)), actors::oversee(&world), world.misbehave());

        // Once all is calm, every lease must end, and all mail must arrive.
        world.disk.weather.lock().rate = 0.0;
        actors::resume(&world).await;
        world.jump(4_000_000);
        sleep(Duration::from_secs(200)).await;
        join_all(actors.iter_mut().map(Actor::read_all)).await;
        let live = world.listings().await;
        world.node.take().unwrap().1.cancel();
        world.start().await;
        History { is_wide, listings: [live, world.listings().await], ..world.finish().await }
    };
    runtime
        .block_on(async { tokio::time::timeout(100 * WORK, run).await })
        .unwrap_or_else(|_| panic!("seed {seed} never ends"))
}

/// Every other seed is. The rest keep to a few types, so that their actors race for the same things.
pub(super) fn is_wide(seed: u64) -> bool {
    seed % 2 == 1
}

fn clocks() -> Reading {
    let (began, skew_ms) = WALL.get().unwrap();
    let uptime_ms = began.elapsed().as_millis() as u64;
    Reading { wall: Timestamp::from_millis(1_801_363_620_000 + skew_ms).plus_ms(uptime_ms), uptime_ms }
}

impl World {
    pub(super) fn is_at_work(&self) -> bool {
        self.began.elapsed() < WORK
    }

    pub(super) fn token(&self, agent: &str, is_old: bool) -> String {
        let tokens = &self.tokens.borrow()[agent];
        tokens[if is_old { 0 } else { tokens.len() - 1 }].clone()
    }

    /// A request over the network, which may deliver it twice and lose its reply.
    pub(super) async fn call(
        &self,
        agent: &'static str,
        token: &str,
        route: Route,
        request: &Value,
    ) -> Option<Value> {
        let deliver = async |may_reply: bool| {
            let began = self.ms();
            self.disk.pause(20).await;
            let served = match self.node() {
                Some((node, crashed)) => {
                    crashed.run_until_cancelled(self.serve(&node, agent, token, route, request.clone())).await
                }
                None => None,
            };
            let reply = served.map(|served| served.unwrap_or_else(|refusal| json!(refusal)));
            let reply = reply.filter(|_| may_reply && !self.disk.strikes("lost reply"));
            let call = Call {
                agent,
                token: token.into(),
                route,
                request: request.clone(),
                reply: reply.clone(),
                began,
                ended: self.ms(),
            };
            self.history.borrow_mut().calls.push(call);
            reply
        };
        if self.disk.strikes("duplicate") {
            tokio::join!(biased; deliver(true), deliver(false)).0
        } else {
            deliver(true).await
        }
    }

    /// The door. All that it changes in a request is planted.
    async fn serve(
        &self,
        node: &Node,
        agent: &str,
        token: &str,
        route: Route,
        mut request: Value,
    ) -> Result<Value, Refusal> {
        let (plant, mut token) = (self.disk.plant, token.to_owned());
        for draft in request.as_array_mut().into_iter().flatten() {
            match (plant, draft["type"].as_str().unwrap()) {
                (Some(Plant::SharesEveryHold), "intent") => draft["body"]["mode"] = "shared".into(),
                (Some(Plant::FilesClaimsElsewhere), "claim") => draft["about"] = json!(["elsewhere"]),
                (Some(Plant::NarrowsAHalt), "halt") => draft["body"]["agent"] = NARROW.into(),
                (Some(Plant::LetsAgentsAnswer), "answer") => token = self.token(HUMAN, false),
                (Some(Plant::HonoursOldTokens), _) => token = self.token(agent, false),
                _ => {}
            }
        }
        let caller = node.caller(SPACE, &token)?;
        Ok(match route {
            Route::Post => json!(caller.post(Drafts::parse(request.to_string().as_bytes())?).await?.events),
            Route::Brief => {
                let mut request: BriefRequest = serde_json::from_value(request).unwrap();
                if plant == Some(Plant::SleepsThroughMail) {
                    sleep(Duration::from_secs_f64(request.wait_s.take().unwrap_or(0.0))).await;
                }
                if plant == Some(Plant::DropsReceipts) && self.is_at_work() {
                    request.ack = None;
                }
                let brief = caller.brief(request).await?;
                if plant == Some(Plant::AcknowledgesEarly) {
                    caller
                        .brief(BriefRequest { ack: Some(brief.receipt.clone()), ..Default::default() })
                        .await?;
                }
                json!(brief)
            }
            Route::Events => json!(caller.events(&serde_json::from_value(request).unwrap()).await?),
            Route::Inbox => json!(caller.inbox(&PageQuery::default()).await?),
            Route::Renew => json!(caller.renew(RenewRequest::default()).await?),
        })
    }

    async fn misbehave(&self) {
        while self.is_at_work() {
            self.disk.pause(8_000).await;
            match self.disk.below(5) {
                0 | 1 => {
                    // Most of the time nothing is in flight, so it waits until something has just been sent.
                    let calls = self.history.borrow().calls.len();
                    while self.is_at_work() && self.history.borrow().calls.len() == calls {
                        sleep(Duration::from_millis(5)).await;
                    }
                    self.disk.pause(40).await;
                    self.note("crash");
                    self.node.take().unwrap().1.cancel();
                    self.disk.pause(1_500).await;
                    if self.disk.plant == Some(Plant::LosesACommit) {
                        self.disk.lose_the_last_event().await;
                    }
                    self.start().await;
                }
                2 => {
                    self.note("clock jump");
                    self.jump(self.disk.below(80_000) as i64 - 50_000);
                }
                3 => self.save_snapshot().await,
                _ => self.replace_token(AGENTS[self.disk.below(AGENTS.len())]).await,
            }
        }
    }

    async fn start(&self) {
        while self.node().is_none() {
            let (crashed, seed) =
                (CancellationToken::new(), Digest::of(&self.disk.below(usize::MAX).to_le_bytes()));
            let store = Arc::new(Mounted { disk: self.disk.clone(), crashed: crashed.clone() });
            let opened = Node::open(store, ADMIN, Clock::Given(clocks), Entropy::from_seed(seed)).await;
            *self.node.borrow_mut() = opened.ok().map(|node| (Rc::new(node), crashed));
        }
    }

    async fn replace_token(&self, agent: &'static str) {
        let admin = self.node().unwrap().0.caller(SPACE, ADMIN).unwrap();
        let token = loop {
            if let Ok(issued) = admin
                .issue(Holder::Agent(agent.into()), TokenRequest { replace: true, ..TokenRequest::default() })
                .await
            {
                break issued.token;
            }
        };
        let mut tokens = self.tokens.borrow_mut();
        let own = tokens.entry(agent).or_default();
        self.history.borrow_mut().revoked.extend(own.last().map(|old| (old.clone(), self.ms())));
        own.push(token);
    }

    async fn save_snapshot(&self) {
        let (space, mut kernel) = (SPACE.parse().unwrap(), Kernel::new(SPACE.parse().unwrap()));
        for record in self.disk.records().await {
            kernel.apply(&Logged::open(&record).unwrap()).unwrap();
        }
        self.disk.store.save_snapshot(&space, kernel.snapshot()).await.unwrap();
    }

    /// What the admin is shown of the state.
    async fn listings(&self) -> Value {
        let admin = self.node().unwrap().0.caller(SPACE, ADMIN).unwrap();
        let all = PageQuery { after: None, limit: Some(1_000) };
        let tasks = admin.tasks(&all).await.unwrap().tasks;
        json!({
            // A restart starts every timer afresh.
            "tasks": Vec::from_iter(tasks.into_iter().map(|task| TaskStatus { until: None, ..task })),
        "inbox": admin.inbox(&all).await.unwrap(),
        "groups": admin.groups().await.unwrap(),
        "documents": admin.documents().unwrap(),
        "ranking": admin.who("sql").unwrap().agents.iter().map(|it| (it.successes, it.failures)).collect::<Vec<_>>(),
        })
    }

    /// The log is read from the disk, and not through the node.
    async fn finish(&self) -> History {
        let (mut history, mut chain) = (self.history.take(), Chain::default());
        let mut skew_ms = 0;
        for record in self.disk.records().await {
            chain.follow(&record).unwrap();
            let mut event: Value = serde_json::from_slice(&record.envelope).unwrap();
            (event["id"], event["body"]) = (json!(record.id), serde_json::from_slice(&record.body).unwrap());
            skew_ms = event["core"]["skew_ms"].as_i64().unwrap_or(skew_ms);
            let wall: Timestamp = event["time"].as_str().unwrap().parse().unwrap();
            event["ms"] = wall.shifted(skew_ms).ms_since(Timestamp::default()).into();
            history.log.push(event);
        }
        history.is_chain_whole = chain.finish().is_ok();
        let is_shown = |event: &Value| {
            history
                .calls
                .iter()
                .flat_map(|call| call.reply.iter())
                .any(|reply| list(&reply["events"]).iter().any(|it| it["seq"] == event["seq"]))
        };
        history.log.retain(|event| {
            self.disk.plant != Some(Plant::HidesALapse) || event["type"] != "task.reopened" || is_shown(event)
        });
        history.faults = self.disk.weather.lock().faults.clone();
        history
    }

    fn node(&self) -> Option<(Rc<Node>, CancellationToken)> {
        self.node.borrow().clone()
    }

    fn jump(&self, by_ms: i64) {
        WALL.set(WALL.get().map(|(began, skew_ms)| (began, skew_ms + by_ms)));
    }

    fn note(&self, fault: &'static str) {
        self.disk.weather.lock().faults.push(fault);
    }

    fn ms(&self) -> u64 {
        self.began.elapsed().as_millis() as u64
    }
}
