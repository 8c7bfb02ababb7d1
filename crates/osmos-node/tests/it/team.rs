//! A space, with a token for each agent, behind calls that block.

use std::{cell::Cell, collections::BTreeMap, sync::Arc, time::Duration};

use osmos_kernel::Reading;
use osmos_model::{
    Code, Digest, Drafts, Event, Refusal, Seq, Timestamp,
    api::{Brief, PageQuery, RenewRequest, TokenRequest},
    record::{Chain, Record},
};
use osmos_node::{Caller, Clock, Entropy, Holder, Node, Posted};
use osmos_store::{End, Memory, Store};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, time::Instant};

pub(crate) const SPACE: &str = "test";
pub(crate) const ADMIN: &str = "the admin's token";
pub(crate) const OPEN: &str = "[[allow]]\nwho = ['*']\npost = ['*']\nread = ['*']\n";

thread_local! {
    /// When an unsteady clock began, and the wall time that it would have shown then.
    static CLOCKS: Cell<Option<(Instant, i64)>> = const { Cell::new(None) };
}

pub(crate) struct Team {
    pub(crate) node: Node,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) tokens: BTreeMap<String, String>,
    clock: Clock,
    starts: u8,
    runtime: Runtime,
}

impl Team {
    /// These agents and the human `oncall`, who may all post and read everything.
    pub(crate) fn of<const N: usize>(agents: [&str; N]) -> Self {
        Self::with(agents, OPEN)
    }

    pub(crate) fn with<const N: usize>(agents: [&str; N], rules: &str) -> Self {
        Self::from_file(&file(agents, rules))
    }

    pub(crate) fn from_file(file: &str) -> Self {
        Self::on(Arc::new(Memory::default()), file)
    }

    pub(crate) fn on(store: Arc<dyn Store>, file: &str) -> Self {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let clock = runtime
            .block_on(async { Clock::starting_at("2027-01-31T02:47:00Z".parse::<Timestamp>().unwrap()) });
        let node = runtime
            .block_on(Node::open(store.clone(), ADMIN, clock, Entropy::from_seed(Digest::default())))
            .unwrap();
        let tokens = BTreeMap::from([("admin".to_owned(), ADMIN.to_owned())]);
        let mut team = Self { node, store, tokens, clock, starts: 0, runtime };
        team.apply(file);
        team
    }

    pub(crate) fn apply(&mut self, file: &str) {
        self.run(self.node.set_team(SPACE, ADMIN, file.as_bytes())).unwrap();
        for agent in self.run(self.caller("admin").status()).unwrap().agents {
            if !self.tokens.contains_key(&*agent.name) {
                let holder = Holder::Agent(agent.name.to_string());
                let token =
                    self.run(self.caller("admin").issue(holder, TokenRequest::default())).unwrap().token;
                self.tokens.insert(agent.name.to_string(), token);
            }
        }
    }

    pub(crate) fn restart(&mut self) {
        self.run(self.node.stop());
        self.start();
    }

    pub(crate) fn start(&mut self) {
        self.starts += 1;
        let entropy = Entropy::from_seed(Digest::of(&[self.starts]));
        self.node = self.run(Node::open(self.store.clone(), ADMIN, self.clock, entropy)).unwrap();
    }

    pub(crate) fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub(crate) fn caller(&self, agent: &str) -> Caller {
        self.node.caller(SPACE, &self.tokens[agent]).unwrap()
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.run(async { self.clock.wall() })
    }

    /// Moves time on. Each timer on the way fires when it is due.
    pub(crate) fn advance(&self, seconds: u64) {
        self.run(async { tokio::time::sleep(Duration::from_millis(seconds * 1000 + 1)).await });
    }

    pub(crate) fn try_post(&self, agent: &str, drafts: impl Into<Value>) -> Result<Posted, Refusal> {
        self.run(self.caller(agent).post(Drafts::parse(drafts.into().to_string().as_bytes())?))
    }

    #[track_caller]
    pub(crate) fn event(&self, agent: &str, drafts: impl Into<Value>) -> Event {
        self.try_post(agent, drafts).unwrap().events.remove(0)
    }

    #[track_caller]
    pub(crate) fn post(&self, agent: &str, drafts: impl Into<Value>) -> Seq {
        self.event(agent, drafts).seq
    }

    /// Posts any number of drafts, in arrays.
    pub(crate) fn flood(&self, agent: &str, drafts: impl Iterator<Item = Value>) {
        drafts.collect::<Vec<_>>().chunks(1000).for_each(|array| _ = self.post(agent, array));
    }

    #[track_caller]
    pub(crate) fn refusal(&self, agent: &str, drafts: impl Into<Value>) -> Refusal {
        self.try_post(agent, drafts).map(|posted| posted.events).unwrap_err()
    }

    #[track_caller]
    pub(crate) fn code(&self, agent: &str, drafts: impl Into<Value>) -> Code {
        self.refusal(agent, drafts).code
    }

    /// Posts as an agent does that reads the claims which it is shown, and goes on all the same.
    pub(crate) fn insist(&self, agent: &str, mut draft: Value) -> Result<Seq, Refusal> {
        loop {
            match self.try_post(agent, draft.clone()) {
                Err(refusal) if refusal.code == Code::StaleView => {
                    draft["ack"] = json!(refusal.facts.receipt);
                }
                settled => return settled.map(|posted| posted.events[0].seq),
            }
        }
    }

    pub(crate) fn try_brief(&self, agent: &str, request: Value) -> Result<Brief, Refusal> {
        self.run(self.caller(agent).brief(serde_json::from_value(request).unwrap()))
    }

    #[track_caller]
    pub(crate) fn brief(&self, agent: &str, request: Value) -> Brief {
        self.try_brief(agent, request).unwrap()
    }

    /// The agent's next delta, which it then acknowledges.
    pub(crate) fn read(&self, agent: &str) -> Brief {
        let brief = self.brief(agent, json!({}));
        self.brief(agent, json!({"ack": brief.receipt}));
        brief
    }

    pub(crate) fn renew(&self, agent: &str) {
        self.run(self.caller(agent).renew(RenewRequest::default())).unwrap();
    }

    /// Everything that the agent may read.
    pub(crate) fn log(&self, agent: &str) -> Vec<Event> {
        let (mut events, mut after) = (Vec::new(), Seq(0));
        loop {
            let page = self
                .run(self.caller(agent).events(&PageQuery { after: Some(after), limit: Some(1000) }))
                .unwrap();
            events.extend(page.events);
            if std::mem::replace(&mut after, page.next) == page.next {
                return events;
            }
        }
    }

    pub(crate) fn inbox(&self, agent: &str) -> Vec<Event> {
        self.run(self.caller(agent).inbox(&PageQuery::default())).unwrap().events
    }

    pub(crate) fn open_tasks(&self) -> Vec<Seq> {
        let tasks = self.run(self.caller("admin").tasks(&PageQuery::default())).unwrap().tasks;
        tasks.into_iter().map(|task| task.event.seq).collect()
    }

    /// The events of one type, as the admin sees them.
    pub(crate) fn all(&self, r#type: &str) -> Vec<Event> {
        self.log("admin").into_iter().filter(|event| &*event.r#type == r#type).collect()
    }

    #[track_caller]
    pub(crate) fn last(&self, r#type: &str) -> Event {
        self.all(r#type).pop().unwrap()
    }

    /// The titles of the open tasks, as `agent` sees them.
    pub(crate) fn titles(&self, agent: &str) -> Vec<String> {
        let tasks = self.run(self.caller(agent).tasks(&PageQuery::default())).unwrap().tasks;
        tasks.iter().map(|task| task.event.text("title").unwrap_or_default().to_owned()).collect()
    }

    /// Takes the next task, and returns it.
    #[track_caller]
    pub(crate) fn take_next(&self, agent: &str) -> Seq {
        self.event(agent, json!({"type": "task.take"})).cites("task").unwrap()
    }

    /// The log as the store has it.
    pub(crate) fn records(&self) -> Vec<Record> {
        let mut records: Vec<Record> = Vec::new();
        loop {
            let next = records.last().map_or(Seq(1), |last| last.seq.next());
            match self
                .run(self.store.read(&SPACE.parse().unwrap(), next..Seq::MAX, End::Oldest, 1000))
                .unwrap()
            {
                page if page.is_empty() => return records,
                page => records.extend(page),
            }
        }
    }

    /// Sets the wall clock on or back. The monotonic clock is not moved.
    pub(crate) fn jump(&self, seconds: i64) {
        CLOCKS.set(CLOCKS.get().map(|(began, skew_ms)| (began, skew_ms + seconds * 1000)));
    }

    /// From now on its wall clock can [`Self::jump`]. One team on a thread may have that.
    pub(crate) fn with_unsteady_clock(mut self) -> Self {
        CLOCKS.set(Some((self.run(async { Instant::now() }), self.now().ms_after(Timestamp::default()))));
        self.clock = Clock::Given(|| {
            let (began, skew_ms) = CLOCKS.get().unwrap();
            let uptime_ms = began.elapsed().as_millis() as u64;
            Reading { wall: Timestamp::from_millis(skew_ms).plus_ms(uptime_ms), uptime_ms }
        });
        self.restart();
        self
    }

    pub(crate) fn head(&self) -> Seq {
        self.run(self.caller("admin").status()).unwrap().head
    }
}

/// Every story also checks that its log verifies, and that a snapshot from any point of it loses nothing.
impl Drop for Team {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let records = self.records();
        let mut chain = Chain::default();
        records.iter().for_each(|record| chain.follow(record).unwrap());
        chain.finish().unwrap();
        crate::snapshots::check(&records, &self.tokens);
        crate::snapshots::check_needs_no_bodies(&records);
    }
}

pub(crate) fn file<const N: usize>(agents: [&str; N], rules: &str) -> String {
    let agents: String = agents.iter().map(|name| format!("[agents.{name}]\n")).collect();
    format!("{rules}\n{agents}[agents.oncall]\nhuman = true\n")
}

#[track_caller]
pub(crate) fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
