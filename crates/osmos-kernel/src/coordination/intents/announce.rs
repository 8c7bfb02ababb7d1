//! Announcing and beginning an intent, and telling those whom it concerns.

use std::{collections::BTreeMap, sync::Arc};

use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Seq, Timestamp,
    api::IntentStage,
    body::{self, Mode},
    limits,
    medium::Notice,
    record::{Logged, Rank},
};
use serde_json::Value;

use super::{
    Intent,
    look::{Act, Window},
};
use crate::{Stop, Turn, medium::span_s, turn::New};

impl Turn<'_> {
    pub(crate) fn intend(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::Intent { mode, ttl_s, start, during, .. } = body::read(&new.body)?;
        require_about(&new)?;
        self.check_asks_leave(&new)?;
        if during.is_some() {
            new.marks.during = Some(self.held_task(&new.from, during, None)?.0);
        }
        let ttl_s = span_s(Some(&new.body), "ttl_s", ttl_s, limits::INTENT_TTL_S)?;
        let start = start.map(|start| read_start(&start, self.wall_now(), ttl_s)).transpose()?;
        if self.state().intents.by_holder.count(&new.from) >= limits::INTENTS {
            let detail = format!("you have {} intents that have not ended", limits::INTENTS);
            return Err(Refusal::new(Code::Throttled, detail, "release some").into());
        }
        (new.marks.span_s, new.marks.start) = (Some(ttl_s), start);
        let act = Act {
            about: new.about.clone(),
            mode: mode.unwrap_or_default(),
            window: Window::new(start.unwrap_or(self.wall_now()), ttl_s),
            begins: None,
            contests: new.needs_human,
        };
        self.look(&mut new, &act)?;

        let intent = self.accept(new)?;
        let seq = intent.event.seq;
        for (other, holder) in if act.contests { self.kernel.contested_by(seq, self.now) } else { Vec::new() }
        {
            let text = format!(
                "{} contests your intent {other}, with {seq}. A human decides between them.",
                intent.event.from
            );
            self.notify(vec![holder], Rank::Urgent, &Notice::Contested { intent: other, by: seq }, text);
        }
        self.tell_authors(seq);
        Ok(intent)
    }

    pub(crate) fn begin(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (seq, intent) = self.follow_own_intent(&mut new)?;
        if new.needs_human {
            let hint = "release it, and post a new intent with `needs_human`";
            return Err(Refusal::invalid("beginning an intent doesn't wait for a human", hint).into());
        }
        match intent.stage {
            IntentStage::Reserved if intent.has_fixed_window() && self.wall_now() < intent.start => {
                return Err(too_early(seq, intent.start).into());
            }
            IntentStage::Reserved => {}
            IntentStage::Held => {
                return Err(Refusal::invalid(
                    format!("{seq} has begun already"),
                    "act, then post intent.release",
                )
                .into());
            }
            IntentStage::AwaitingHuman => {
                let hint = "don't act; the answer comes in your brief";
                return Err(Refusal::new(
                    Code::AwaitingHuman,
                    format!("no human has answered {seq} yet"),
                    hint,
                )
                .into());
            }
        }
        let act = Act {
            about: intent.about.clone(),
            mode: intent.mode,
            window: Window::new(self.wall_now(), intent.ttl_s),
            begins: Some((intent.start, seq)),
            contests: false,
        };
        self.look(&mut new, &act)?;
        let begun = self.accept(new)?;
        self.tell_authors(seq);
        Ok(begun)
    }

    /// An event of a type that is declared `informed`. It is checked as an instant's exclusive hold.
    pub(crate) fn act_informed(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        require_about(&new)?;
        let window = Window { start: self.wall_now(), end: self.wall_now().plus_ms(1) };
        let act =
            Act { about: new.about.clone(), mode: Mode::Exclusive, window, begins: None, contests: false };
        self.look(&mut new, &act)?;
        self.accept(new)
    }

    /// The sender's own intent that a draft names. The draft takes on its room and its resources.
    pub(super) fn follow_own_intent(&self, new: &mut New) -> Result<(Seq, &Intent), Stop> {
        let body::OnIntent { intent: seq } = body::read(&new.body)?;
        let cited = self.cited(&new.from, seq)?;
        if cited.event.kind() != Kind::Intent {
            let detail = format!("{seq} is a {}, not an intent", cited.event.r#type);
            return Err(Refusal::invalid(detail, "give the seq of your `intent` event").into());
        }
        let is_own = cited.event.from == new.from;
        let may_release = new.r#type.kind() == Kind::IntentRelease && self.state().roster.is_human(&new.from);
        let Some(intent) = self.state().intents.get(seq).filter(|_| is_own || may_release) else {
            let detail = if is_own {
                format!("your intent {seq} has ended")
            } else {
                format!("{seq} is not your intent")
            };
            return Err(Refusal::new(
                Code::NotHolder,
                detail,
                "don't act on it; post a new intent if you need one",
            )
            .into());
        };
        new.body.insert("intent".into(), seq.into());
        new.about.clone_from(&intent.about);
        new.follow(seq, &intent.room);
        Ok((seq, intent))
    }

    /// Tells those who made claims about what an intent is on, whether or not its holder may read them.
    fn tell_authors(&mut self, seq: Seq) {
        let state = self.state();
        let Some(intent) = state.intents.get(seq) else { return };
        let reach = state.rules.reach(&intent.about);
        let claims =
            state.claims.about(&reach, self.now).filter(|(_, claim)| claim.r#type.kind() == Kind::Claim);
        let newest: BTreeMap<_, _> = claims.map(|(at, claim)| (claim.from.clone(), at)).collect();
        newest.into_iter().for_each(|(author, claim)| self.tell_author(author, claim, seq));
    }

    pub(crate) fn tell_author_of_holds(&mut self, claim: &Event) {
        let state = self.state();
        let intents: Vec<_> =
            state.intents.about(&state.rules.reach(&claim.about)).map(|(seq, _)| seq).collect();
        intents.into_iter().for_each(|seq| self.tell_author(claim.from.clone(), claim.seq, seq));
    }

    fn tell_author(&mut self, author: AgentName, claim: Seq, seq: Seq) {
        let state = self.state();
        let Some(intent) = state.intents.get(seq).filter(|_| state.rules.team.guards.look_before_acting)
        else {
            return;
        };
        if author == intent.holder || intent.told.contains(&author) || state.roster.get(&author).is_none() {
            return;
        }
        let (agent, window) = (intent.holder.clone(), self.kernel.window_of(seq, intent, self.now));
        let doing = match intent.stage {
            IntentStage::Held => "holds it".to_owned(),
            IntentStage::Reserved => format!("has reserved it from {}", window.start.to_second()),
            IntentStage::AwaitingHuman => "asks a human for leave to act on it".to_owned(),
        };
        let text = format!("Your claim {claim} is about a resource, and {agent} {doing}, under {seq}.");
        self.notify(vec![author], Rank::Addressed, &Notice::Held { claim, intent: seq, agent }, text);
    }
}

fn too_early(intent: Seq, start: Timestamp) -> Refusal {
    let detail = format!("a human approved {intent} for a window that opens at {}", start.to_second());
    let hint = "you are told when it opens; to act sooner, release it and ask with a new intent";
    let mut refusal = Refusal::new(Code::Denied, detail, hint);
    refusal.facts.until = Some(start);
    refusal
}

fn require_about(new: &New) -> Result<(), Refusal> {
    if new.about.is_empty() {
        let hint = r#"name what you will act on, such as "about": ["host/db-7"]"#;
        return Err(Refusal::invalid(format!("this {} has no `about`", new.r#type), hint));
    }
    Ok(())
}

/// A start that has just passed means now, since clocks differ. A window that is over is a mistake.
fn read_start(start: &Value, now: Timestamp, ttl_s: u64) -> Result<Timestamp, Refusal> {
    let delay = |text: &str| {
        let (count, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let (_, seconds) = [("", 1), ("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)]
            .into_iter()
            .find(|(name, _)| *name == unit)?;
        Some(now.plus_s(count.parse::<u64>().ok()?.checked_mul(seconds)?))
    };
    let read = match start {
        Value::String(text) => text.strip_prefix('+').map_or_else(|| text.parse().ok(), delay),
        _ => start.as_f64().map(|seconds| Timestamp::from_millis((seconds * 1000.0) as i64)),
    };
    let hint =
        r#"give a time with a zone, such as "2027-01-31T02:50:00Z", Unix seconds, or a delay such as "+3m""#;
    match read {
        None => Err(Refusal::invalid("`start` is not a time", hint)),
        Some(start) if start.plus_s(ttl_s) <= now => {
            Err(Refusal::invalid(format!("the window from {} is over", start.to_second()), hint))
        }
        Some(start) if start > now.plus_s(limits::DURATION_S) => {
            Err(Refusal::invalid("`start` is over a year away", hint))
        }
        Some(start) => Ok(start.max(now)),
    }
}
