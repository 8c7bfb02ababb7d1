//! Posting a claim, and withdrawing one.

use std::sync::Arc;

use osmos_model::{
    Code, Event, Kind, Refusal, body, limits,
    medium::Notice,
    record::{Logged, Rank},
    text::grouped,
};

use super::{
    Print,
    say::{check_topic, redundant},
    span_s,
};
use crate::{Stop, Turn, gate::View, turn::New};

impl Turn<'_> {
    pub(super) fn claim(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::Claim { topic, ttl_s, disputes } = body::read(&new.body)?;
        self.compare_claim(&mut new, disputes)?;
        new.marks.span_s = Some(span_s(None, "ttl_s", ttl_s, limits::CLAIM_TTL_S)?);
        check_topic(topic.as_deref())?;
        let claims = &self.state().claims;
        let supersedes =
            topic.as_ref().and_then(|topic| claims.superseded_by(&new.from, &new.room, &new.about, topic));
        if supersedes.is_none() && claims.len() >= limits::LIVE_CLAIMS {
            let detail = format!("the space has {} live claims", grouped(limits::LIVE_CLAIMS as u64));
            let hint = "retract some, or give claims a `topic` or a shorter `ttl_s`";
            return Err(Refusal::new(Code::Throttled, detail, hint).into());
        }
        // Repeating a claim under its topic keeps it alive, so that does add something.
        if topic.is_none() {
            self.refuse_known_finding(&new)?;
        }
        self.wake_holders(&mut new)?;

        let claim = self.accept(new)?;
        self.tell_author_of_holds(&claim.event);
        Ok(claim)
    }

    /// A claim about a resource is mail for whoever holds it, and must be small enough to show whole.
    pub(crate) fn wake_holders(&self, new: &mut New) -> Result<(), Refusal> {
        if new.about.is_empty() {
            return Ok(());
        }
        let bytes = body::bytes(&new.body);
        if bytes > limits::FINDING_BYTES {
            let detail =
                format!("this {} is about a resource, and is {} bytes", new.r#type, grouped(bytes as u64));
            let hint = format!(
                "keep it to {}, since others must read it whole; post the detail apart and cite it in `parents`",
                grouped(limits::FINDING_BYTES as u64)
            );
            return Err(Refusal::new(Code::TooLarge, detail, hint));
        }
        let (state, reach) = (self.state(), self.state().rules.reach(&new.about));
        let holders = state.intents.about(&reach).map(|(_, intent)| &intent.holder);
        let holders = holders.chain(state.tasks.holders_about(&reach));
        new.marks.mail.extend(holders.map(|holder| (holder.clone(), Rank::News)));
        Ok(())
    }

    fn refuse_known_finding(&self, new: &New) -> Result<(), Stop> {
        if !self.must_add_something(new) {
            return Ok(());
        }
        // Only a claim that the sender reads whole can be held against it: any other would leak.
        let sender = self.reader(&new.from)?.viewer;
        let mut same = self.state().claims.printed(Print::of_content(&new.about, false, &new.body), self.now);
        match same.find(|(_, claim)| {
            claim.room == new.room && matches!(sender.view(&claim.heading()), View::Whole(_))
        }) {
            Some((seq, _)) => Err(redundant(format!("{seq} says this already")).into()),
            None => Ok(()),
        }
    }

    pub(super) fn retract(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let body::Retract { event: seq, .. } = body::read(&new.body)?;
        let cited = self.cited(&new.from, seq)?;
        if cited.event.from != new.from && !self.state().roster.is_human(&new.from) {
            let hint = "post a claim of your own, with it in `disputes`";
            return Err(Refusal::new(
                Code::Denied,
                format!("{seq} is {}'s {}", cited.event.from, cited.event.r#type),
                hint,
            )
            .into());
        }
        new.set("event", seq);
        new.follow(seq, &cited.event.room);
        self.withdraw(new, &cited.event)
    }

    /// Posts `new`, which ends a claim or a constraint, and tells all who may have relied on that.
    pub(crate) fn withdraw(&mut self, mut new: New, withdrawn: &Event) -> Result<Arc<Logged>, Stop> {
        let seq = withdrawn.seq;
        if self.state().constraints.get(seq, self.now).is_some() {
            new.marks.ends.push(seq);
            return self.accept(new);
        }
        let told = match self.state().claims.get(seq, self.now) {
            Some(claim) => {
                let readers = claim.readers.iter().chain([&claim.from]);
                readers
                    .filter(|agent| **agent != new.from && self.can_read(agent, &claim.heading()))
                    .cloned()
                    .collect()
            }
            // It has expired or been superseded, and what was built on it stands.
            None if withdrawn.kind() == Kind::Claim && self.state().reliance.is_relied_on(seq) => Vec::new(),
            None => {
                let hint = "name a claim that has not been retracted, and that is live or has been built on";
                return Err(Refusal::invalid(format!("{seq} is not a live claim"), hint).into());
            }
        };
        new.marks.retracts = Some(seq);

        let retraction = self.accept(new)?;
        let (by, at) = (&retraction.event.from, retraction.event.seq);
        let text = format!("{by} retracted the claim {seq}, in {at}. Don't rely on it.");
        self.notify(told, Rank::Addressed, &Notice::Retracted { event: seq }, text);
        self.warn_of_derived(seq, by);
        Ok(retraction)
    }
}
