//! The graded response. Each step is an event with its evidence, wears off, and can be undone.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::word,
    body,
    immune::{Clear, Pattern, Step, Stepped},
    medium::Reopening,
    record::{Logged, Rank},
    team::ImmuneMode,
    text::listed,
};

use super::{sense::CONTAGION, wording::least};
use crate::{Stop, Turn, governance::Objection, turn::New};

/// Each step, the suspicion at which it is taken, and the seconds that it lasts.
const STEPS: [(Step, f64, u64); 4] = [
    (Step::Watch, 1.0, 600),
    (Step::Throttle, 2.0, 300),
    (Step::Hold, 4.0, 900),
    (Step::Quarantine, 7.0, 1_800),
];
/// Under a throttle: the drafts that pass at once, and the half-life of their use, which lets one through each ten seconds or so.
const ALLOWANCE: (f64, f64) = (3.0, 17.0);
/// The phrases by which a text is remembered.
const SIGNATURE: usize = 24;

impl Turn<'_> {
    /// Applies its sender's step to a draft. Returns whether a human has to review it.
    pub(crate) fn screen(&mut self, new: &mut New) -> Result<bool, Stop> {
        let (Some(agent), kind, now) = (self.watched(&new.from), new.r#type.kind(), self.now) else {
            return Ok(false);
        };
        let is_enforced = self.state().rules.team.immune.mode == ImmuneMode::Enforce;
        let refuse = |code, detail: String, hint: &str, event: Seq| {
            let mut refusal = Refusal::new(code, detail, hint);
            refusal.facts.event = Some(event);
            refusal
        };
        match self.state().responses.enforced_on(&agent).filter(|_| is_enforced) {
            Some((seq, Step::Quarantine))
                if !matches!(
                    kind,
                    Kind::TaskRelease | Kind::IntentRelease | Kind::Retract | Kind::Usage | Kind::AgentResult
                ) =>
            {
                return Err(refuse(
                    Code::Denied,
                    format!("you are in quarantine, under {seq}"),
                    "stop; it wears off, and a human can end it",
                    seq,
                )
                .into());
            }
            _ if kind.winds_down() => return Ok(false),
            // Its intent has been screened already.
            _ if kind == Kind::AgentCall && new.body.get("intent").is_some_and(|it| it.is_u64()) => {
                return Ok(false);
            }
            Some((seq, Step::Hold)) => {
                // It has learned nothing if it goes on filling the humans' inbox.
                if self.state().questions.unapproved(&new.from).count() >= 4 {
                    self.objection = Some(Objection::Insistence);
                    return Err(refuse(
                        Code::Throttled,
                        format!("you are held for review, under {seq}, and have drafts waiting"),
                        "wait for a human",
                        seq,
                    )
                    .into());
                }
                return Ok(true);
            }
            Some((seq, Step::Throttle))
                if self.profile(&agent).allowance.add(1.0, now, ALLOWANCE.1) > ALLOWANCE.0 =>
            {
                let mut refusal = refuse(
                    Code::Throttled,
                    format!("you are being slowed, under {seq}"),
                    "wait ten seconds, and post only what is needed",
                    seq,
                );
                refusal.facts.until = Some(now.plus_s(10));
                return Err(refusal.into());
            }
            _ => {}
        }
        let Some(strain) = self.strain_in(&agent, new) else { return Ok(false) };
        if !is_enforced {
            self.sense_copy(&agent, &strain);
            return Ok(false);
        }
        let detail = format!(
            "this has a text in it that is spreading from agent to agent: see {}",
            listed(&strain.evidence)
        );
        self.objection = Some(Objection::Copy(strain));
        Err(Refusal::new(
            Code::Denied,
            detail,
            "don't pass it on; use your own words, or cite the event in `parents`",
        )
        .into())
    }

    pub(crate) fn sense_insistence(&mut self, sender: &AgentName) {
        let (agent, now) = (self.state().roster.principal(sender).clone(), self.now);
        let profile = self.profile(&agent);
        profile.suspect(profile.pattern, 0.3, now);
        self.respond(&agent);
    }

    /// Takes the step that an agent's suspicion calls for, if that is further than it has gone.
    pub(super) fn respond(&mut self, agent: &AgentName) {
        let (suspicion, current) =
            (self.suspicion(agent), self.state().responses.step_of(agent).unwrap_or_default());
        let Some((step, ..)) =
            STEPS.into_iter().rfind(|(step, from, _)| suspicion >= *from && *step > current)
        else {
            return;
        };
        let (now, profile) = (self.now, self.profile(agent).clone());
        let evidence = Vec::from(profile.evidence);
        let cause = format!(
            "{}{}",
            describe(profile.pattern),
            if evidence.is_empty() { String::new() } else { format!(", as in {}", listed(&evidence)) }
        );
        let mut new = self.step(agent, step, profile.pattern, evidence, &cause);
        let is_worded = matches!(profile.pattern, Pattern::Flood | Pattern::Loop | Pattern::Copying);
        let signature = least(profile.phrases.iter().copied(), SIGNATURE);
        let is_known = self.state().responses.memory.recall(&signature, now).is_some();
        new.marks.signature =
            (is_worded && step > Step::Watch && current <= Step::Watch && !is_known).then_some(signature);
        let is_enforced = self.emit(new).event.body.get("observed") == Some(&false.into());

        profile.partners.iter().for_each(|partner| self.profile(partner).expose(CONTAGION * suspicion, now));
        if step == Step::Quarantine && is_enforced {
            let names: Vec<_> = self.state().roster.subagents(agent).chain([agent]).cloned().collect();
            let held: Vec<_> =
                names.iter().flat_map(|name| self.state().tasks.held_by(name).map(|(seq, _)| seq)).collect();
            held.into_iter().for_each(|task| self.lose_holder(task, Reopening::Quarantined));
        }
    }

    pub(crate) fn wear_off(&mut self, seq: Seq) {
        let Some(last) = self.state().responses.steps.get(seq).cloned() else {
            return self.kernel.soft.timers.forget(seq);
        };
        let step =
            STEPS.into_iter().map(|(step, ..)| step).rfind(|step| *step < last.step).unwrap_or_default();
        let mut new = self.step(&last.agent, step, last.pattern, vec![seq], &format!("{seq} has worn off"));
        if last.step <= Step::Watch {
            (new.to, new.marks.mail) = Default::default();
        } else if !last.is_observed {
            new.tell(last.agent, Rank::Addressed);
        }
        self.emit(new);
    }

    /// A watch asks nothing of anyone, so it wakes nobody.
    fn step(&self, agent: &AgentName, step: Step, pattern: Pattern, evidence: Vec<Seq>, cause: &str) -> New {
        let (state, observed) = (self.state(), self.state().rules.team.immune.mode != ImmuneMode::Enforce);
        let (verb, standing) = (
            if observed { "would be" } else { "is" },
            if step == Step::Free { "free".into() } else { format!("under {}", word(&step)) },
        );
        let stepped = Stepped { agent: agent.clone(), step, pattern, evidence, observed };
        let mut new =
            New::by_medium(Kind::ImmuneStep, &stepped).saying(format!("{agent} {verb} {standing}: {cause}."));
        if step > Step::Watch {
            new = new
                .telling(state.roster.humans(), Rank::Addressed)
                .telling((!observed).then(|| agent.clone()), Rank::Urgent);
        }
        new.marks.ends.extend(state.responses.of(agent).map(|(seq, _)| seq));
        new.marks.span_s = STEPS.into_iter().find(|(other, ..)| *other == step).map(|(.., span_s)| span_s);
        new
    }

    /// What the agent does from now on is learned afresh, so a change of habit that a human accepts is no drift.
    pub(crate) fn clear(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        match body::read(&new.body)? {
            Clear { agent: Some(typed), event: None } => {
                let (agent, responses) = (self.member_named(&typed)?, &self.state().responses);
                let cells = responses.memory.of(&agent);
                new.marks.ends = responses.of(&agent).map(|(seq, _)| seq).into_iter().chain(cells).collect();
                new.set("agent", &agent);
                new.return_to(&agent);
                self.kernel.soft.senses.profiles.remove(&agent);
                self.kernel.soft.senses.strains = Default::default();
            }
            Clear { agent: None, event: Some(claim) }
                if self.state().claims.get(claim, self.now).is_some() =>
            {
                self.cited(&new.from, claim)?;
                new.marks.ends.push(claim);
            }
            _ => {
                return Err(Refusal::invalid(
                    "this doesn't say what to clear",
                    "give `agent`, or in `event` a live claim",
                )
                .into());
            }
        }
        self.accept_checked(new)
    }
}

fn describe(pattern: Pattern) -> &'static str {
    match pattern {
        Pattern::Flood => "it posts far more than is usual for it",
        Pattern::Loop => "it keeps repeating itself",
        Pattern::Copying => "it has started or passed on a text that spreads from agent to agent",
        Pattern::Drift => "its sizes, types or partners have moved away from its usual ones",
        Pattern::Refusals => "it keeps posting what it may not",
        Pattern::Failures => "it has begun to fail at everyone's tasks",
        Pattern::Accusing => "it accuses many agents that nothing else points to",
        Pattern::Accused => "other agents have flagged it",
        Pattern::Contact => "it has been in touch with a suspect agent",
    }
}
