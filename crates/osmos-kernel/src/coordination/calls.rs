//! Tool calls, which an agent records before it makes one and after.

use std::sync::Arc;

use osmos_model::{
    Code, Kind, Refusal, Seq,
    api::IntentStage,
    body,
    call::{self, Call, CallResult},
    record::Logged,
};

use crate::{Stop, Turn, turn::New};

impl Turn<'_> {
    pub(crate) fn record_call(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        check_wakes_nobody(&new)?;
        let call: Call = body::read(&new.body)?;
        if let Some(intent) = call.intent {
            self.check_intent_covers(intent, &call, &new)?;
            new.derive_from(intent);
        }
        if call.task.is_some() {
            let (seq, task) = self.held_task(&new.from, call.task, None)?;
            new.set("task", seq);
            new.follow(seq, &task.room);
        }
        self.accept(new)
    }

    /// A call under an intent needs no approval of its own, so it must be the very call that the intent announced.
    fn check_intent_covers(&self, intent: Seq, call: &Call, new: &New) -> Result<(), Stop> {
        let is_own = self
            .state()
            .intents
            .get(intent)
            .is_some_and(|it| it.holder == new.from && it.stage == IntentStage::Held);
        let announced = if is_own { self.event(intent)? } else { None };
        let is_same = announced.is_some_and(|it| {
            it.event.text("action") == Some(&call::action(&call.tool))
                && it.event.body.get("args").and_then(|args| args.as_object()) == Some(&call.args)
        });
        if is_same {
            return Ok(());
        }
        let hint = r#"post an intent with the action "call TOOL" and the same `args`, or leave out `intent`"#;
        Err(Refusal::new(Code::NotHolder, format!("you hold no intent {intent} for this call"), hint).into())
    }

    pub(crate) fn record_result(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        check_wakes_nobody(&new)?;
        let CallResult { event: seq, .. } = body::read(&new.body)?;
        let call = self.cited(&new.from, seq)?;
        if call.event.kind() != Kind::AgentCall || call.event.from != new.from {
            let hint = "give the seq of your own agent.call";
            return Err(Refusal::invalid(format!("{seq} is not a call of yours"), hint).into());
        }
        new.set("event", seq);
        new.follow(seq, &call.event.room);
        self.accept(new)
    }
}

/// An agent records its calls with no rule that allows it, so they must be no way to talk.
fn check_wakes_nobody(new: &New) -> Result<(), Refusal> {
    if new.to.is_empty() && !new.needs_human {
        return Ok(());
    }
    Err(Refusal::invalid(format!("`{}` wakes nobody", new.r#type), "leave out `to` and `needs_human`"))
}
