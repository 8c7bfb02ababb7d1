//! The intents that have not ended.

mod announce;
mod end;
mod look;
mod obstacle;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Resource, Room, Seq, Timestamp,
    api::IntentStage,
    body::{self, Mode},
    medium::Notice,
    record::{Logged, Marks},
};
use serde::{Deserialize, Serialize};

pub(crate) use self::obstacle::Obstacle;
use crate::{
    by_resource::ByResource,
    table::{Index, Table},
    timer::Timer,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Intents {
    open: Table<Intent>,
    by_holder: Index<AgentName>,
    by_resource: ByResource,
    /// The intents that each agent was refused for.
    waits: Index<AgentName>,
    /// The intents that end with the hold on each task.
    by_task: Index<Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Intent {
    pub(crate) holder: AgentName,
    pub(crate) room: Room,
    pub(crate) about: Vec<Resource>,
    pub(crate) stage: IntentStage,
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

impl Intents {
    pub(crate) fn get(&self, seq: Seq) -> Option<&Intent> {
        self.open.get(seq)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Intent)> {
        self.open.iter()
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn of<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Intent)> {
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

    pub(crate) fn restart_hold(&mut self, seq: Seq, now: Timestamp) {
        self.open.get_mut(seq).into_iter().for_each(|intent| intent.since = now);
    }

    pub(crate) fn timer(&self, seq: Seq, now: Timestamp, skew_ms: i64) -> Option<(Timer, Timestamp)> {
        let intent = self.get(seq)?;
        let opens = intent.start.shifted(skew_ms);
        match intent.stage {
            IntentStage::AwaitingHuman => None,
            IntentStage::Reserved if !intent.is_due => Some((Timer::Due, opens)),
            IntentStage::Reserved if intent.has_fixed_window() => {
                Some((Timer::Window, opens.plus_s(intent.ttl_s)))
            }
            IntentStage::Reserved => Some((Timer::Window, now.plus_s(intent.ttl_s))),
            IntentStage::Held => Some((Timer::IntentLease, now.plus_s(intent.ttl_s))),
        }
    }

    /// The reservations whose timers stand for a time of day, and not for a duration.
    pub(crate) fn on_wall_clock(&self) -> impl Iterator<Item = Seq> {
        let is_on_it =
            |it: &Intent| it.stage == IntentStage::Reserved && (!it.is_due || it.has_fixed_window());
        self.iter().filter(move |(_, intent)| is_on_it(intent)).map(|(seq, _)| seq)
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged, skew_ms: i64) -> Result<(), Refusal> {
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
        Ok(())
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
        intent.during.iter().for_each(|task| self.by_task.insert(task, event.seq));
        self.by_resource.insert_all(&intent.about, event.seq);
        self.open.insert(event.seq, intent);
        Ok(())
    }

    fn end(&mut self, seq: Seq) {
        let Some(intent) = self.open.remove(seq) else { return };
        self.by_holder.remove(&intent.holder, seq);
        intent.during.iter().for_each(|task| self.by_task.remove(task, seq));
        self.by_resource.remove_all(&intent.about, seq);
        intent.waiters.iter().for_each(|agent| self.waits.remove(agent, seq));
    }
}

impl Intent {
    /// A human has approved it for a stated time, so it can begin neither sooner nor later.
    fn has_fixed_window(&self) -> bool {
        self.is_approved && self.is_scheduled
    }
}
