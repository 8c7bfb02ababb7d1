//! From a cause to tasks: matching, waiting for the rest, counting the round, and firing or failing.

use std::{collections::BTreeSet, sync::Arc};

use osmos_model::{
    AgentName, Code, Digest, Kind, Refusal, Seq,
    api::Outcome,
    limits,
    medium::{Matched, Signal, Signalled, Subject},
    record::{Logged, Rank, Source},
    team::Reaction,
    text::counted,
};
use serde_json::{Value, json};

use super::{Scope, quorum};
use crate::{Stop, Turn, turn::New};

/// One reaction, on one subject.
struct Case<'a> {
    reaction: &'a Reaction,
    subject: Subject,
    /// The root that its tasks go under.
    root: Option<Seq>,
}

impl Turn<'_> {
    /// Only a lookup can stop this. A reaction that is refused is recorded, and its cause still commits.
    pub(super) fn react_to(&mut self, cause: &Arc<Logged>, root: Option<Seq>) -> Result<(), Stop> {
        let rules = self.state().rules.clone();
        for (name, reaction) in &rules.team.reactions {
            // Its failure is on record. Were it recorded for each task of the cascade, the cap would bound nothing.
            if self.cascade.depth > 1 && self.cascade.capped.contains(name) {
                continue;
            }
            let Some(cause) = &self.as_seen_for(name, cause) else { continue };
            if cause.event.kind() == Kind::ProtocolPhase
                && cause.event.text("phase") == reaction.phase.as_deref()
            {
                self.begin_phase(name, reaction, cause)?;
            }
            let (mut scope, mut triggers) = (Scope::new(self, cause).of(name), Vec::new());
            for (index, trigger) in reaction.when.iter().enumerate() {
                triggers.extend(scope.matches(trigger)?.then_some(index));
            }
            if triggers.is_empty() {
                continue;
            }
            let Some(case) = self.case(name, reaction, cause, root)? else { continue };
            if reaction.when.len() == 1 && reaction.quorum.is_none() && self.is_in_phase(&case) {
                self.fire(&case, cause, &[])?;
            } else {
                self.record_signal(&case, cause, &triggers)?;
                self.fire_if_complete(&case)?;
            }
        }
        Ok(())
    }

    fn begin_phase(&mut self, name: &str, reaction: &Reaction, phase: &Arc<Logged>) -> Result<(), Stop> {
        let goal = phase.event.cites("task").unwrap_or_default();
        let case = |subject| Case { reaction, subject, root: Some(goal) };
        if reaction.when.is_empty() {
            return self.fire(
                &case(Subject { goal, reaction: name.to_owned(), same: Digest::default() }),
                phase,
                &[],
            );
        }
        let waiting: Vec<_> =
            self.state().subjects.of_goal(goal).filter(|subject| subject.reaction == name).cloned().collect();
        waiting.into_iter().try_for_each(|subject| self.fire_if_complete(&case(subject)))
    }

    /// `None` if the reaction is for a phase that no goal has ahead of it.
    fn case<'a>(
        &self,
        name: &str,
        reaction: &'a Reaction,
        cause: &Arc<Logged>,
        mut root: Option<Seq>,
    ) -> Result<Option<Case<'a>>, Stop> {
        let (tasks, phases) = (&self.state().tasks, &self.state().rules.team.phases);
        if let Some(phase) = &reaction.phase {
            let place = |phase: &String| phases.iter().position(|other| other == phase);
            let Some((goal, _)) =
                self.phased_goal(root).filter(|(_, current)| place(current) <= place(phase))
            else {
                return Ok(None);
            };
            root = Some(goal);
        }
        // Signals come from anywhere, so a quorum is not kept apart by goal unless it is for a phase.
        let is_goal = |root: &Seq| {
            tasks.goals().any(|(goal, task)| goal == *root && self.state().roster.is_human(&task.maker))
        };
        let goal = root
            .filter(is_goal)
            .filter(|_| reaction.quorum.is_none() || reaction.phase.is_some())
            .unwrap_or_default();

        let (mut scope, mut values) = (Scope::new(self, cause).of(name), Vec::new());
        for path in reaction.same() {
            let mut value = scope.find(path)?.map(|found| found.value).unwrap_or_default();
            value.as_array_mut().into_iter().for_each(|items| items.sort_by_key(Value::to_string));
            values.push(value.to_string().to_lowercase());
        }
        let same = self.state().secret.keyed(&values.iter().map(String::as_bytes).collect::<Vec<_>>());
        Ok(Some(Case { reaction, subject: Subject { goal, reaction: name.to_owned(), same }, root }))
    }

    fn is_in_phase(&self, case: &Case<'_>) -> bool {
        let current = self.state().tasks.get(case.subject.goal).and_then(|goal| goal.phase());
        case.reaction.phase.is_none() || case.reaction.phase.as_ref() == current
    }

    /// A claim that has ended, or an approval of a version that has been replaced, no longer counts.
    fn stands(&self, case: &Case<'_>, signal: &Signal) -> bool {
        let is_recent = case
            .reaction
            .quorum
            .as_ref()
            .is_none_or(|quorum| signal.time.plus_s(quorum.window_s) >= self.now);
        let is_member = signal.agent == AgentName::OSMOS || self.state().roster.get(&signal.agent).is_some();
        is_recent
            && (is_member || case.reaction.quorum.is_none())
            && !self.state().reliance.is_suspect(signal.event)
            && match (signal.r#type.kind(), signal.version) {
                (Kind::Claim, _) => self.state().claims.get(signal.event, self.now).is_some(),
                (Kind::ArtifactApproved, Some(version)) => {
                    self.state().artifacts.upholds(version, signal.event)
                }
                _ => true,
            }
    }

    fn record_signal(&mut self, case: &Case<'_>, cause: &Logged, triggers: &[usize]) -> Result<(), Stop> {
        let (watch, event, quorum) =
            (self.state().subjects.get(&case.subject), &cause.event, case.reaction.quorum.as_ref());
        let is_met = |trigger: &&usize| {
            watch.signals.iter().any(|it| it.trigger == **trigger && self.stands(case, it))
        };
        let signal = Signal {
            event: event.seq,
            r#type: event.r#type.clone(),
            time: self.now,
            version: cause.marks.version,
            trigger: *triggers.iter().find(|trigger| !is_met(trigger)).unwrap_or(&triggers[0]),
            agent: self.state().roster.principal(&event.from).clone(),
            sources: if quorum.is_some() { self.sources_of(cause)? } else { BTreeSet::new() },
        };
        let is_replaced = |old: &Signal| match quorum {
            Some(_) => old.agent == signal.agent,
            None => case.reaction.when.len() > 1 && old.trigger == signal.trigger,
        };
        let drops = watch
            .signals
            .iter()
            .filter(|old| is_replaced(old) || !self.stands(case, old))
            .map(|old| old.event)
            .collect();
        let unlatches = quorum.is_none_or(|quorum| watch.last_signal.plus_s(quorum.window_s) < self.now);
        self.emit(New::by_medium(
            Kind::ProtocolSignal,
            &Signalled { subject: case.subject.clone(), signal, drops, unlatches },
        ));
        Ok(())
    }

    fn fire_if_complete(&mut self, case: &Case<'_>) -> Result<(), Stop> {
        let watch = self.state().subjects.get(&case.subject);
        let signals: Vec<_> = watch.signals.iter().filter(|signal| self.stands(case, signal)).collect();
        let events = || signals.iter().map(|signal| signal.event);
        let rounds: Vec<Vec<Seq>> = match (&case.reaction.quorum, case.reaction.when.len()) {
            _ if watch.is_latched || !self.is_in_phase(case) => Vec::new(),
            (Some(quorum), _) => quorum::reached(quorum, signals.clone(), self.now).into_iter().collect(),
            (None, 1) => events().map(|event| vec![event]).collect(),
            (None, triggers) => (signals.len() == triggers).then(|| events().collect()).into_iter().collect(),
        };
        self.history.require_events(
            rounds.iter().filter_map(|round| round.last().copied()).filter(|seq| *seq <= self.base_head()),
        )?;
        for round in rounds {
            let last = round.last().map(|last| self.event(*last)).transpose()?.flatten();
            if let Some(last) = last.and_then(|last| self.as_seen_for(&case.subject.reaction, &last)) {
                self.fire(case, &last, &round)?;
            }
        }
        Ok(())
    }

    /// Makes all of the reaction's tasks or none. Its paths start at `cause`, the last of its `signals`.
    fn fire(&mut self, case: &Case<'_>, cause: &Arc<Logged>, signals: &[Seq]) -> Result<(), Stop> {
        let (reaction, rounds) = (case.reaction, self.state().subjects.get(&case.subject).rounds);
        if reaction.rounds.is_some() || !signals.is_empty() {
            let matched = Matched {
                subject: case.subject.clone(),
                drops: signals.to_vec(),
                latches: reaction.quorum.is_some(),
            };
            self.emit(New::by_medium(Kind::ProtocolMatched, &matched));
        }
        if let Some(cap) = reaction.rounds.filter(|cap| rounds >= *cap) {
            let refusal = Refusal::new(
                Code::Throttled,
                format!("it has had its {} on this subject", counted(cap as usize, "round")),
                "the cap is its `rounds`",
            );
            self.record_failure(case, cause, &refusal, Vec::new(), rounds == cap);
            return Ok(());
        }

        let mut scope = Scope::new(self, cause).of(&case.subject.reaction);
        let tasks = scope.tasks(&reaction.task, reaction.each.as_deref());
        let (touched, before) = (scope.touched, self.savepoint());
        match tasks.and_then(|tasks| self.offer_all(case, tasks, signals, cause.event.seq)) {
            Err(Stop::Refused(refusal)) => {
                self.return_to(before);
                if self.cascade.tasks > limits::REACTION_TASKS
                    || self.cascade.bytes.get() > limits::TEMPLATE_BYTES
                {
                    self.cascade.capped.insert(case.subject.reaction.clone());
                }
                self.record_failure(case, cause, &refusal, touched, true);
                Ok(())
            }
            settled => settled,
        }
    }

    fn offer_all(
        &mut self,
        case: &Case<'_>,
        tasks: Vec<New>,
        signals: &[Seq],
        cause: Seq,
    ) -> Result<(), Stop> {
        self.cascade.tasks += tasks.len();
        if self.cascade.depth > limits::REACTION_DEPTH || self.cascade.tasks > limits::REACTION_TASKS {
            let hint = "a reaction may be feeding itself; `osmos check` finds loops";
            return Err(
                Refusal::new(Code::Throttled, "one request has set off too many reactions", hint).into()
            );
        }
        for mut task in tasks {
            task.set("reaction", &case.subject.reaction);
            signals.iter().chain([&cause]).for_each(|signal| task.derive_from(*signal));
            task.marks.root = case.root;
            self.check_proposers_rights(&case.subject.reaction, &task)?;
            self.offer_task(task)?;
        }
        Ok(())
    }

    /// A goal in phases fails with its reaction, or it would end as done with that work missing.
    fn record_failure(
        &mut self,
        case: &Case<'_>,
        cause: &Logged,
        refusal: &Refusal,
        mut touched: Vec<Source>,
        is_news: bool,
    ) {
        let (name, outcome) =
            (&case.subject.reaction, if refusal.code == Code::Throttled { "capped" } else { "failed" });
        let mut new = New::by_medium(
            Kind::ProtocolFailed,
            &json!({"reaction": name, "outcome": outcome, "event": cause.event.seq}),
        )
        .telling(self.state().roster.humans().filter(|_| is_news), Rank::Addressed);
        touched.dedup();
        new.write("cause", &format!("{}; {}", refusal.detail, refusal.hint), touched);
        new.follow(cause.event.seq, &cause.event.room);
        let failure = self.emit(new).event.seq;
        if case.reaction.phase.is_some() {
            self.close_task(
                case.subject.goal,
                Outcome::Failed,
                &format!("the reaction {name} could not make its tasks, as {failure} says"),
            );
        }
    }
}
