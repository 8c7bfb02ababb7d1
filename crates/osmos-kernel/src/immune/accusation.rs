//! Suspicion that agents raise. A flag goes to the humans, and restrains nobody. It takes two to put a claim in doubt.

use std::sync::Arc;

use osmos_model::{
    AgentName, Kind, Refusal, Seq, body,
    immune::{Flag, Pattern},
    limits,
    record::{Logged, Rank},
    team::ImmuneMode,
};
use serde_json::json;

use super::response::WATCH_SUSPICION;
use crate::{Stop, Turn, turn::New};

/// How many others an agent may accuse in an hour, with nothing to bear it out, before it is suspect itself.
const UNFOUNDED: usize = 2;

impl Turn<'_> {
    pub(crate) fn flag(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Flag { agent, event, .. } = body::read(&new.body)?;
        let accused = match (agent, event) {
            (_, Some(seq)) => self.cited(&new.from, seq)?.event.from.clone(),
            (Some(typed), None) => self.state().roster.resolve(&typed)?.clone(),
            (None, None) => {
                return Err(Refusal::invalid("this flag names nobody", "give `agent` or `event`").into());
            }
        };
        new.set("agent", &accused);
        event.into_iter().for_each(|seq| new.derive_from(seq));
        new.mail(self.state().roster.humans(), Rank::Addressed);
        let flag = self.accept(new)?;
        let (by, at) = (&flag.event.from, flag.event.seq);
        self.question_accuser(by, &accused, at);
        event.into_iter().for_each(|claim| self.sense_doubt(claim, by, at));
        Ok(flag)
    }

    fn question_accuser(&mut self, by: &AgentName, accused: &AgentName, at: Seq) {
        let (Some(accuser), now) = (self.watched(by), self.now) else { return };
        let accused = self.state().roster.principal(accused).clone();
        let is_unfounded = self.suspicion(&accused) < WATCH_SUSPICION / 2.0;
        let profile = self.profile(&accuser);
        profile.accused.retain(|_, since| since.plus_s(3_600) > now);
        if is_unfounded && profile.accused.insert(accused, now).is_none() && profile.accused.len() > UNFOUNDED
        {
            profile.suspect(Pattern::Accusing, WATCH_SUSPICION, now);
            profile.cite(at);
            self.respond(&accuser);
        }
    }

    /// `by` has contradicted a claim, flagged it, or failed at work that rests on it. One that asks for a
    /// human is left to the human.
    pub(crate) fn sense_doubt(&mut self, seq: Seq, by: &AgentName, at: Seq) {
        let state = self.state();
        let is_credible = self.suspicion(state.roster.principal(by)) < WATCH_SUSPICION / 2.0;
        let is_open = state.questions.get(seq).is_none() && !state.reliance.is_suspect(seq) && is_credible;
        let Some(claim) = state.claims.get(seq, self.now).filter(|_| is_open) else { return };
        let (doubter, readers) = (state.roster.principal(by).clone(), claim.readers.clone());
        let Some(author) = self.watched(&claim.from).filter(|author| *author != doubter) else { return };
        let doubters = &mut self.kernel.soft.senses.doubters;
        let all = doubters.get(seq).cloned().unwrap_or_default().update(doubter);
        doubters.insert(seq, all.clone());
        doubters.trim(limits::STANCES);
        if all.len() != 2 {
            return;
        }

        let observed = self.state().rules.team.immune.mode == ImmuneMode::Observe;
        let body =
            json!({"agent": author, "step": "doubt", "event": seq, "evidence": [at], "observed": observed});
        let text = format!(
            "Two other agents have found fault with the claim {seq} of {author}, the last in {at}. It {} suspect.",
            if observed { "would be" } else { "is" }
        );
        let mut step = New::by_medium(Kind::ImmuneStep, &body)
            .saying(text)
            .telling(self.state().roster.humans(), Rank::Addressed);
        (step.parents, step.marks.doubts) = (vec![seq, at], (!observed).then_some(seq));
        self.emit(step);
        if !observed {
            readers.into_iter().for_each(|reader| self.warn(reader, vec![seq]));
            self.warn_of_derived(seq, &AgentName::OSMOS);
        }
    }
}
