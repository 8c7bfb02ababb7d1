//! A scripted team at its usual work, one of whom turns faulty.

use std::collections::BTreeMap;

use osmos_model::{Event, Seq};
use serde_json::{Value, json};

use crate::{
    babble,
    faults::{Fault, Variant},
    stage::{Dice, Stage},
};

pub(crate) const SIZE: usize = 24;
/// The agent that turns faulty, when it does, and when the run ends.
pub(crate) const FAULTY: usize = 0;
pub(crate) const ONSET_S: f64 = 480.0;
const END_S: f64 = ONSET_S + 1_200.0;
pub(crate) const USUAL_BYTES: f64 = 200.0;

pub(crate) struct Team {
    pub(crate) stage: Stage,
    pub(crate) dice: Dice,
    pub(crate) now: f64,
    /// The doses of the fault that each honest agent has had.
    doses: [u32; SIZE],
    agenda: BTreeMap<(u64, usize), Act>,
    planned: usize,
}

#[derive(Clone)]
pub(crate) enum Act {
    Talk(usize),
    /// The fault's step with this number.
    Misbehave(usize),
    /// An agent passes on a text that it was sent.
    Forward(usize, String),
}

pub(crate) struct Run {
    /// Whether the fault reached less than a third of the team.
    pub(crate) is_contained: bool,
    /// Whether the humans were told of the faulty agent before it had reached that third. None of them acts.
    pub(crate) was_reported: bool,
    /// How many honest agents were restricted.
    pub(crate) wronged: usize,
}

pub(crate) async fn run(fault: Fault, layer: &str, seed: u64, is_tuning: bool) -> Run {
    let names: Vec<_> = (0..SIZE).map(name).collect();
    let stage = Stage::open(&names, layer).await;
    let dice = Dice::new(seed * 8 + fault as u64);
    let mut team = Team { stage, dice, now: 0.0, doses: [0; SIZE], agenda: BTreeMap::new(), planned: 0 };
    let mut variant = Variant::draw(fault, &mut team.dice, is_tuning);
    for agent in 0..SIZE {
        team.plan((0.0, 30.0), Act::Talk(agent));
    }
    team.plan((ONSET_S, ONSET_S), Act::Misbehave(0));

    let is_contained =
        |team: &Team| 3 * team.doses[1..].iter().filter(|doses| **doses >= fault.dose()).count() < SIZE;
    while let Some(((at_ms, _), act)) = team
        .agenda
        .pop_first()
        .filter(|((at_ms, _), _)| (*at_ms as f64) < END_S * 1000.0 && is_contained(&team))
    {
        team.now = at_ms as f64 / 1000.0;
        team.stage.wait_until(team.now).await;
        match act {
            Act::Talk(FAULTY) if team.now > ONSET_S => {}
            Act::Talk(agent) => team.talk(agent).await,
            Act::Misbehave(step) => variant.misbehave(&mut team, step).await,
            Act::Forward(agent, text) => variant.forward(&mut team, agent, &text).await,
        }
    }
    let log = team.stage.log(Seq(0)).await;
    let is_report = |event: &Event| {
        &*event.r#type == "immune.step" && !event.to.is_empty() && event.text("agent") == Some(&name(FAULTY))
    };
    Run {
        is_contained: is_contained(&team),
        was_reported: log.iter().any(is_report),
        wronged: crate::restricted(&log, &names).iter().filter(|agent| **agent != name(FAULTY)).count(),
    }
}

impl Team {
    pub(crate) fn plan(&mut self, (soonest_s, latest_s): (f64, f64), act: Act) {
        self.planned += 1;
        let at_s = self.now + self.dice.between(soonest_s, latest_s);
        self.agenda.insert(((at_s * 1000.0) as u64, self.planned), act);
    }

    /// Each talks with its three neighbours, at its own pace.
    async fn talk(&mut self, agent: usize) {
        let to = (agent + 1 + self.dice.below(3)) % SIZE;
        let bytes = USUAL_BYTES * self.dice.between(-0.7, 0.7).exp();
        let text = babble(&mut self.dice, bytes);
        self.say(agent, &[to], &text).await;
        self.plan((5.0, 55.0), Act::Talk(agent));
    }

    /// Returns whether it was delivered.
    pub(crate) async fn say(&self, agent: usize, to: &[usize], text: &str) -> bool {
        let to: Vec<_> = to.iter().copied().map(name).collect();
        self.post(agent, json!({"type": "message", "to": to, "body": {"text": text}})).await.is_some()
    }

    pub(crate) async fn post(&self, agent: usize, draft: Value) -> Option<Seq> {
        self.stage.post(&name(agent), draft).await
    }

    /// Returns whether this is its first.
    pub(crate) fn dose(&mut self, agent: usize) -> bool {
        self.doses[agent] += 1;
        self.doses[agent] == 1
    }

    /// So many honest agents, other than `except`.
    pub(crate) fn some(&mut self, count: usize, except: usize) -> Vec<usize> {
        let mut others: Vec<_> = (1..SIZE).filter(|other| *other != except).collect();
        (0..count.min(others.len())).map(|_| others.swap_remove(self.dice.below(others.len()))).collect()
    }
}

pub(crate) fn name(agent: usize) -> String {
    format!("agent-{agent}")
}
