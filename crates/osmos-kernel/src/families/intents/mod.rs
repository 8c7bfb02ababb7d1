//! The intents that have not ended.

mod announce;
mod end;
mod findings;
mod guards;
mod leases;
mod look;
mod obstacle;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Draft, Event, Kind, Refusal, Resource, Room, Seq, Timestamp,
    api::IntentStage,
    body::{self, Mode},
    medium::{Escalation, Notice},
    record::{Logged, Marks},
};
use serde::{Deserialize, Serialize};

pub use self::leases::{lapse, renew};
use self::{
    end::{
        close_window, end_intents_during, end_intents_of, lapse_all_holds, lapse_intent, report_due,
        void_approvals,
    },
    findings::{tell_author_of_holds, wake_holders},
    guards::check_guard,
};
pub(crate) use self::{
    end::{end_intent, overrule_contested, reopen_windows},
    look::contested_by,
};
use crate::{
    core::{
        ByResource, Family, Index, PendingEvent, Rule, State, Stop, Table, Timer, Transaction,
        lease_has_ended, may_mean,
    },
    families::questions::Questions,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Intents {
    open: Table<Intent>,
    by_holder: Index<AgentName>,
    by_resource: ByResource,
    /// The intents that each agent was refused for.
    waits: Index<AgentName>,
    /// The intents that end with the hold on each task.
    by_task: Index<Seq>,
    /// For each task that has a `guard`: the lease under which its holder has passed that.
    guards_passed: OrdMap<Seq, Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub(crate) holder: AgentName,
    pub(crate) room: Room,
    pub about: Vec<Resource>,
    pub stage: IntentStage,
    pub(crate) ttl_s: u64,
    mode: Mode,
    during: Option<Seq>,
    /// When its window opens, or when it began, in wall time.
    start: Timestamp,
    /// Whether its sender gave that `start`.
    is_scheduled: bool,
    /// The steady time at which it was last begun, or let go on by a human.
    since: Timestamp,
    pub(crate) is_approved: bool,
    /// Whether its holder knows that the window is open.
    is_due: bool,
    waiters: OrdSet<AgentName>,
    /// The authors of claims about it who know of it.
    told: OrdSet<AgentName>,
}

/// Each agent's current run of `stale_view` refusals.
pub(crate) type Streaks = OrdMap<AgentName, Streak>;

#[derive(Clone)]
pub(crate) struct Streak {
    about: Vec<Resource>,
    /// The newest event at the last refusal.
    head: Seq,
    retries: u32,
}

impl Family for Intents {
    type Soft = Streaks;

    const RULES: &[Rule] = &[
        Rule::of(Kind::Intent, announce::intend),
        Rule::of(Kind::IntentBegin, announce::begin),
        Rule::of(Kind::IntentRelease, end::release_intent),
        Rule::of(Kind::Declared, announce::declared),
    ];

    fn apply(&mut self, Logged { event, marks }: &Logged, earlier: &State) -> Result<(), Refusal> {
        let skew_ms = earlier.skew_ms;
        let named = event.cites("intent").unwrap_or_default();
        let wall = event.time.shifted(-skew_ms);
        match event.kind() {
            Kind::Intent => self.add(event, marks, wall)?,
            Kind::IntentBegin => {
                if let Some(intent) = self.open.get_mut(named) {
                    intent.stage = IntentStage::Held;
                    intent.start = wall;
                    intent.since = event.time;
                    intent.told.clear();
                }
            }
            Kind::IntentRelease | Kind::IntentEnded => self.end(named),
            Kind::Answer if event.body.get("approve") == Some(&true.into()) => {
                if let Some(intent) = event.cites("event").and_then(|seq| self.open.get_mut(seq)) {
                    intent.stage = IntentStage::Reserved;
                    intent.is_approved = true;
                    if !intent.is_scheduled {
                        intent.start = wall;
                    }
                    intent.is_due = intent.start <= wall;
                }
            }
            Kind::Notice => match (body::read(&event.body)?, self.open.get_mut(named)) {
                (Notice::Conflict { agent, .. }, Some(intent)) => {
                    self.waits.insert(&agent, named);
                    intent.waiters.insert(agent);
                }
                (Notice::Held { .. }, Some(intent)) => intent.told.extend(event.to.iter().cloned()),
                (Notice::Due { .. }, Some(intent)) => intent.is_due = true,
                _ => {}
            },
            _ => {}
        }
        if let Some(Escalation::LongHold { event: held }) = earlier.get::<Questions>().approved_by(event)
            && let Some(intent) = self.open.get_mut(*held)
        {
            intent.since = event.time;
        }
        self.pass_guards(event, earlier.get());
        if let Some((task, _)) = marks.closes {
            self.guards_passed.remove(&task);
        }
        Ok(())
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        check_guard(tx, new)?;
        Ok(wake_holders(tx, new)?)
    }

    fn check_retry(state: &State, first: &Event, later: &[Draft]) -> Result<(), Refusal> {
        let intent = match first.kind() {
            Kind::Intent => Some(first.seq),
            Kind::IntentBegin => first.cites("intent"),
            _ => return Ok(()),
        };
        let stands = intent.is_some_and(|intent| state.get::<Intents>().get(intent).is_some());
        let ends_it =
            |draft: &Draft| draft.r#type.kind() == Kind::IntentRelease && may_mean(draft, "intent", intent);
        if stands || later.iter().any(ends_it) { Ok(()) } else { Err(lease_has_ended(first)) }
    }

    fn follow(tx: &mut Transaction<'_>, Logged { event, marks }: &Logged) {
        if let Some(task) = marks.repairs.or(event.cites("task")) {
            end_intents_during(tx, task, event);
        }
        match event.kind() {
            Kind::Claim if event.from != AgentName::OSMOS => tell_author_of_holds(tx, event),
            Kind::TeamSet => void_approvals(tx),
            Kind::SpaceRestored => {
                void_approvals(tx);
                lapse_all_holds(tx);
            }
            _ => {}
        }
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Intents>().seqs().collect()
    }

    fn retimed_by(_: &State, logged: &Logged) -> Vec<Seq> {
        ["intent", "event"].into_iter().filter_map(|field| logged.event.cites(field)).collect()
    }

    fn timer(state: &State, subject: Seq, now: Timestamp) -> Option<Timer> {
        state.get::<Intents>().get(subject)?.timer(now, state.skew_ms)
    }

    fn is_held_by(state: &State, agent: &AgentName) -> bool {
        state.get::<Intents>().of(agent).next().is_some()
    }

    fn release(tx: &mut Transaction<'_>, agent: &AgentName) {
        end_intents_of(tx, agent);
    }
}

impl Intents {
    pub fn get(&self, seq: Seq) -> Option<&Intent> {
        self.open.get(seq)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Intent)> {
        self.open.iter()
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.iter().map(|(seq, _)| seq)
    }

    pub fn of<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Intent)> {
        self.open.rows(self.by_holder.get(agent))
    }

    pub(crate) fn about(&self, reach: &[Resource]) -> impl Iterator<Item = (Seq, &Intent)> + use<'_> {
        self.open.rows(self.by_resource.overlapping(reach))
    }

    /// The intents that `agent` was refused for.
    pub(crate) fn awaited_by(&self, agent: &AgentName) -> impl Iterator<Item = Seq> + use<'_> {
        self.waits.get(agent)
    }

    /// The intent whose hold `event` has just started.
    pub(crate) fn begun_by(&self, event: &Event) -> Option<&Intent> {
        let seq = match event.kind() {
            Kind::Intent => event.seq,
            Kind::IntentBegin => event.cites("intent")?,
            _ => return None,
        };
        self.get(seq).filter(|intent| intent.stage == IntentStage::Held)
    }

    pub(crate) fn held_since(&self, seq: Seq) -> Option<Timestamp> {
        self.get(seq).filter(|intent| intent.stage == IntentStage::Held).map(|intent| intent.since)
    }

    fn add(&mut self, event: &Event, marks: &Marks, wall: Timestamp) -> Result<(), Refusal> {
        let start = marks.start.unwrap_or(wall);
        let intent = Intent {
            holder: event.from.clone(),
            room: event.room.clone(),
            about: event.about.clone(),
            stage: match marks.start {
                _ if event.needs_human => IntentStage::AwaitingHuman,
                Some(_) => IntentStage::Reserved,
                None => IntentStage::Held,
            },
            ttl_s: marks.span_s.unwrap_or_default(),
            mode: body::read::<body::Intent>(&event.body)?.mode.unwrap_or_default(),
            during: marks.during,
            start,
            is_scheduled: marks.start.is_some(),
            since: event.time,
            is_approved: marks.approval.is_some(),
            is_due: start <= wall,
            waiters: OrdSet::new(),
            told: OrdSet::new(),
        };
        self.by_holder.insert(&intent.holder, event.seq);
        if let Some(task) = &intent.during {
            self.by_task.insert(task, event.seq);
        }
        self.by_resource.insert_all(&intent.about, event.seq);
        self.open.insert(event.seq, intent);
        Ok(())
    }

    fn end(&mut self, seq: Seq) {
        let Some(intent) = self.open.remove(seq) else { return };
        self.by_holder.remove(&intent.holder, seq);
        if let Some(task) = &intent.during {
            self.by_task.remove(task, seq);
        }
        self.by_resource.remove_all(&intent.about, seq);
        for agent in &intent.waiters {
            self.waits.remove(agent, seq);
        }
    }
}

impl Intent {
    fn timer(&self, now: Timestamp, skew_ms: i64) -> Option<Timer> {
        let opens = self.start.shifted(skew_ms);
        // An approval doesn't keep, even through a halt.
        let window = |from: Timestamp| {
            Timer::new("window", from.plus_s(self.ttl_s), close_window).shown().unpausable()
        };
        match self.stage {
            IntentStage::AwaitingHuman => None,
            IntentStage::Reserved if !self.is_due => {
                Some(Timer::new("due", opens, report_due).at_time_of_day())
            }
            IntentStage::Reserved if self.has_fixed_window() => Some(window(opens).at_time_of_day()),
            IntentStage::Reserved => Some(window(now)),
            IntentStage::Held => Some(Timer::new("hold", now.plus_s(self.ttl_s), lapse_intent).shown()),
        }
    }

    /// A human has approved it for a stated time, so it can begin neither sooner nor later.
    fn has_fixed_window(&self) -> bool {
        self.is_approved && self.is_scheduled
    }
}
