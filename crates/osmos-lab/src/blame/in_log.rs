//! Ranks the faults that a log shows by how much each bears on one failure.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{AgentName, Event, Kind, Refusal, Resource, Seq, line, text::listed};

use super::{
    Blame, Category, Step, Suspect,
    faults::{Finding, Search, terms},
};
use crate::Log;

/// How many events before a failure are searched, besides its causes.
const REACH: usize = 2_000;

impl Log {
    pub fn result_of_goal(&self) -> Option<(Seq, serde_json::Value)> {
        osmos_runner::result_of_goal(self.events.values())
    }

    pub fn newest_failure(&self) -> Option<Seq> {
        let is_closed_as_failed =
            |event: &&Event| event.kind() == Kind::TaskClosed && event.text("outcome") == Some("failed");
        let failure = self.events.values().rfind(|event| is_failure(event));
        // The medium also fails a task for no other's sake, as when its agent is removed.
        failure.or_else(|| self.events.values().rfind(is_closed_as_failed)).map(|event| event.seq)
    }

    pub fn blame(&self, failure: Seq) -> Result<Blame, Refusal> {
        let failure = self.find(failure)?;
        let mut causes = self.causes(failure.seq);
        causes.push(failure);
        let lineage: BTreeSet<_> = causes.iter().map(|cause| cause.seq).collect();
        let resources: Vec<&Resource> = causes.iter().flat_map(|cause| &cause.about).collect();

        let recent = self
            .events
            .range(..=failure.seq)
            .rev()
            .enumerate()
            .filter(|(age, (seq, _))| *age < REACH || lineage.contains(seq));
        let mut events: Vec<_> = recent.map(|(_, (_, event))| event).collect();
        events.reverse();
        let is_in_line = |seq: &Seq| {
            lineage.contains(seq) || self.during.get(seq).is_some_and(|task| lineage.contains(task))
        };
        let symptoms = terms(failure);
        let weigh = |Finding { event, fault, strength, reason, bears_on }: Finding<'_>| {
            let echoes: Vec<_> = terms(event)
                .intersection(&symptoms)
                .filter(|_| event.seq != failure.seq)
                .take(4)
                .cloned()
                .collect();
            let is_near = event.about.iter().any(|own| resources.iter().any(|other| own.overlaps(other)));
            let (bearing, link) = match () {
                () if is_in_line(&event.seq) || bears_on.iter().any(is_in_line) => {
                    (50, format!("The failure {} derives from that work.", failure.seq))
                }
                () if is_near => (30, "It is about a resource of the work that failed.".into()),
                () => (0, "Nothing links it to the failure but its time.".into()),
            };
            let echo = (!echoes.is_empty())
                .then(|| format!("It shares words with the failure: {}.", listed(&echoes)));
            let reasons = [reason, link].into_iter().chain(echo).collect();
            Suspect {
                fault: Some(fault),
                reasons,
                ..suspect(event, Category::Misalignment, strength + bearing + echoes.len() as u32, "")
            }
        };
        let findings = Search { log: self, events: &events, failure }.findings();
        let heard = |event| {
            suspect(
                event,
                Category::Misalignment,
                4,
                "An agent had read it when it did the work that failed.",
            )
        };
        let suspects = findings
            .into_iter()
            .map(weigh)
            .chain(causes.iter().filter_map(|cause| by_role(cause, failure)))
            .chain(self.heard_for(&causes).into_iter().map(heard))
            .collect();

        let shown = events.iter().filter(|event| is_in_line(&event.seq) || event.from != AgentName::OSMOS);
        let steps = shown.map(|event| Step {
            step: event.seq.0,
            agent: event.from.to_string(),
            text: line::whole(event),
            is_agents: event.from != AgentName::OSMOS,
        });
        Blame::of(suspects, Some(failure.seq), steps.collect())
    }

    /// The talk that the senders of `causes` had been shown by then. No lineage links it to what they made of it.
    fn heard_for(&self, causes: &[&Event]) -> Vec<&Event> {
        // The later of an agent's causes takes the place of the earlier.
        let last_of: BTreeMap<_, _> = causes.iter().map(|cause| (&cause.from, cause.seq)).collect();
        let shown = last_of.into_iter().flat_map(|(agent, last)| self.knew(agent, last));
        shown
            .filter(|event| matches!(event.kind(), Kind::Message | Kind::Reply | Kind::Claim | Kind::Summary))
            .collect()
    }
}

/// Where no fault shows, those who did, passed and set the work are still the place to look.
fn by_role(event: &Event, failure: &Event) -> Option<Suspect> {
    let (kind, score, reason) = match event.kind() {
        _ if event.from == AgentName::OSMOS
            || (event.seq == failure.seq
                && matches!(
                    event.kind(),
                    Kind::TaskVerify | Kind::ArtifactRejected | Kind::Halt | Kind::Veto
                )) =>
        {
            return None;
        }
        Kind::ArtifactSubmitted | Kind::TaskDone => {
            (Category::SystemDesign, 40, "The failure derives from this result.")
        }
        Kind::ArtifactApproved | Kind::TaskVerify => {
            (Category::Verification, 38, "It passed work that the failure derives from.")
        }
        Kind::TaskFail => (Category::SystemDesign, 36, "It could not do its task."),
        Kind::Task | Kind::Delegate => {
            (Category::SystemDesign, 10, "It set a task that the failure derives from.")
        }
        _ => (Category::SystemDesign, 5, "The failure derives from it."),
    };
    Some(suspect(event, kind, score, reason))
}

fn suspect(event: &Event, kind: Category, score: u32, reason: &str) -> Suspect {
    Suspect {
        score,
        reasons: vec![reason.into()],
        ..Suspect::new(&event.from, event.seq.0, &line::whole(event), kind)
    }
}

/// A task that the medium closes has usually failed because another did, so that other is the one to study.
fn is_failure(event: &Event) -> bool {
    match event.kind() {
        Kind::TaskFail | Kind::ArtifactRejected | Kind::Veto | Kind::ProtocolFailed => true,
        Kind::Halt => event.from == AgentName::OSMOS,
        Kind::TaskVerify => event.body.get("ok") == Some(&false.into()),
        Kind::TaskClosed => event.text("outcome") == Some("cut_off"),
        _ => false,
    }
}
