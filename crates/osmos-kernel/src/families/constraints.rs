//! What agents have said must not be done.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Resource, Room, Seq, Timestamp, body, governance, limits, medium::Notice,
    record::Rank,
};
use osmos_text::words::names_action;
use serde::{Deserialize, Serialize};

use crate::core::{
    BareEvent, ByResource, Context, Effects, Fact, Family, Index, PendingEvent, Rule, State, Stop, Table,
    Timer, Transaction, span_s,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Constraints {
    all: Table<Constraint>,
    by_agent: Index<AgentName>,
    by_resource: ByResource,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Constraint {
    from: AgentName,
    about: Vec<Resource>,
    actions: Vec<String>,
    /// `None` if only a retraction ends it.
    expires: Option<Timestamp>,
    /// A human's outlasts its author's place in the team.
    is_humans: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ConstraintFact {
    /// With no `actions` it forbids all, and with no `ttl_s` it lasts until it is retracted.
    Imposed {
        actions: Vec<String>,
        ttl_s: Option<u64>,
    },
    Ended(Seq),
}

impl Fact for ConstraintFact {
    const FAMILY: &'static str = "constraints";
}

impl Family for Constraints {
    type Fact = ConstraintFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Constraint, constrain)];

    fn apply(&mut self, fact: &ConstraintFact, event: &BareEvent<'_>, earlier: &State) {
        match fact {
            ConstraintFact::Imposed { actions, ttl_s } => {
                let constraint = Constraint {
                    from: event.from.clone(),
                    about: event.about.to_vec(),
                    actions: actions.clone(),
                    expires: ttl_s.map(|ttl_s| event.time.plus_s(ttl_s)),
                    is_humans: earlier.roster.is_human(event.from),
                };
                self.by_agent.insert(event.from, event.seq);
                self.by_resource.insert_all(event.about, event.seq);
                self.all.insert(event.seq, constraint);
            }
            ConstraintFact::Ended(constraint) => self.remove(*constraint),
        }
    }

    fn retimed_by(_: &State, fact: &ConstraintFact) -> Vec<Seq> {
        match fact {
            ConstraintFact::Imposed { .. } => Vec::new(),
            ConstraintFact::Ended(constraint) => vec![*constraint],
        }
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Constraints>().all.iter().map(|(seq, _)| seq).collect()
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let expires = state.get::<Constraints>().all.get(subject)?.expires?;
        Some(Timer::new("constraint", expires, end_constraint).unpausable())
    }
}

impl Constraints {
    pub fn get(&self, seq: Seq, now: Timestamp) -> Option<&Constraint> {
        self.all.get(seq).filter(|constraint| constraint.expires.is_none_or(|expires| expires > now))
    }

    fn remove(&mut self, seq: Seq) {
        let Some(constraint) = self.all.remove(seq) else { return };
        self.by_agent.remove(&constraint.from, seq);
        self.by_resource.remove_all(&constraint.about, seq);
    }
}

fn constrain(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let governance::Constraint { ttl_s, actions, .. } = body::read(&new.body)?;
    let constraints = cx.get::<Constraints>();
    let lasts_s = span_s(Some(&new.body), "ttl_s", ttl_s, limits::CLAIM_TTL_S)?;
    let is_human = cx.roster().is_human(&new.from);
    let ttl_s = (ttl_s.is_some() || !is_human).then_some(lasts_s);
    new.facts.add(ConstraintFact::Imposed { actions: actions.unwrap_or_default().0, ttl_s });
    if new.about.is_empty() {
        return Err(Refusal::invalid(
            "this constraint has no `about`",
            r#"name what it protects, such as "about": ["host/db-7"]"#,
        )
        .into());
    }
    if constraints.by_agent.count(&new.from) >= limits::CONSTRAINTS {
        return Err(Refusal::new(
            Code::Throttled,
            format!("you have {} constraints", limits::CONSTRAINTS),
            "retract some",
        )
        .into());
    }
    if !new.room_is_chosen {
        new.room = Room::MAIN;
    }

    Ok(Effects::accept(new))
}

/// Tells its author and the humans that a constraint's time is up.
fn end_constraint(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(Constraint { from, .. }) = tx.get::<Constraints>().all.get(seq) else {
        return tx.forget_timer(seq);
    };
    let text = format!("The constraint {seq} of {from} has ended, because its time is up.");
    let told = tx.roster().humans().chain([from.clone()]);
    let ended = PendingEvent::notice(&Notice::Expired { event: seq }, text).telling(told, Rank::Addressed);
    tx.emit(ended.stating(ConstraintFact::Ended(seq)));
}

/// Others' constraints that an action would cross. The newest few will do.
pub(crate) fn crossed_by(cx: &Context<'_>, sender: &AgentName, about: &[Resource], action: &str) -> Vec<Seq> {
    let state = cx.state();
    let constraints = cx.get::<Constraints>();
    if constraints.all.len() == 0 {
        return Vec::new();
    }
    let is_crossed = |it: &Constraint| {
        (it.is_humans || state.roster.get(&it.from).is_some())
            && state.roster.principal(&it.from) != state.roster.principal(sender)
            && (it.actions.is_empty() || names_action(&it.actions, action))
    };
    let overlapping = constraints.by_resource.overlapping(&state.rules.reach(about)).into_iter().rev();
    overlapping.filter(|seq| constraints.get(*seq, cx.now).is_some_and(is_crossed)).take(8).collect()
}
