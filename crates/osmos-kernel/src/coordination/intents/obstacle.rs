//! What a refusal leaves behind: a notice to whoever is in the way, or a question for a human.

use std::collections::BTreeSet;

use osmos_model::{
    AgentName, Digest, EventType, Kind, Resource, Room, Seq,
    medium::{Escalation, Notice},
    record::Rank,
};
use serde_json::Value;

use super::Streak;
use crate::{
    Turn,
    gate::{Heading, View, Viewer},
    turn::New,
};

pub(crate) enum Obstacle {
    Claims(Streak),
    Starvation { r#type: EventType, room: Room, about: Vec<Resource>, copy: Value, draft: Digest },
    Question(Seq),
    Intent(Seq),
}

impl Obstacle {
    pub(super) fn starvation(new: &New, about: &[Resource], draft: Digest) -> Self {
        let (r#type, room) = (new.r#type.clone(), new.room.clone());
        Self::Starvation { r#type, room, about: about.to_vec(), copy: new.body.clone().into(), draft }
    }
}

impl Turn<'_> {
    /// Each notice records its waiter, so the same refusal again writes nothing.
    pub(crate) fn record_obstacle(&mut self, agent: &AgentName) {
        match self.obstacle.take() {
            Some(Obstacle::Claims(streak)) => _ = self.kernel.soft.streaks.insert(agent.clone(), streak),
            Some(Obstacle::Starvation { r#type, room, about, copy, draft }) => {
                self.kernel.soft.streaks.remove(agent);
                let text = format!(
                    "{agent} meets newer claims each time it retries this {type}. May it act without reading them?"
                );
                let mut new =
                    New::by_medium(Kind::Escalation, &Escalation::Starved { agent: agent.clone(), draft })
                        .saying(text);
                (new.needs_human, new.about) = (true, about);
                new.body.insert("copy".into(), copy);
                // The copy is the agent's own words, so it goes only to those who could have read them.
                let original = Heading::new(agent, &r#type, &room);
                let reads_it = |human: &AgentName| {
                    Viewer::of(self.state(), human)
                        .is_some_and(|viewer| matches!(viewer.view(&original), View::Whole(_)))
                };
                let humans: Vec<_> = self.state().roster.humans().filter(reads_it).collect();
                self.emit(new.telling(humans, Rank::Addressed));
            }
            // An obstacle made by an earlier draft of the same array has been rolled back with it.
            Some(Obstacle::Question(seq)) if seq <= self.base_head() => self.wait_for_answer(agent, seq),
            Some(Obstacle::Intent(seq)) => self.wait_for_intent(agent, seq),
            _ => {}
        }
    }

    fn wait_for_answer(&mut self, agent: &AgentName, seq: Seq) {
        let Some(question) = self.state().questions.get(seq).filter(|it| !it.waiters.contains(agent)) else {
            return;
        };
        let text = format!("{agent} is waiting until a human answers {seq}.");
        let mut told: Vec<_> = self.state().roster.humans().collect();
        told.extend(Some(question.asker.clone()).filter(|asker| asker != agent));
        self.notify(told, Rank::Addressed, &Notice::Blocked { event: seq, agent: agent.clone() }, text);
    }

    fn wait_for_intent(&mut self, agent: &AgentName, seq: Seq) {
        let Some(intent) = self.state().intents.get(seq).filter(|it| !it.waiters.contains(agent)) else {
            return;
        };
        let holder = intent.holder.clone();
        let text = format!("{agent} is waiting for your intent {seq}. Release it as soon as you are done.");
        self.notify(
            vec![holder.clone()],
            Rank::Urgent,
            &Notice::Conflict { intent: seq, agent: agent.clone() },
            text,
        );
        if self.waits_for(&holder, agent) {
            let text =
                format!("{agent} and {holder} wait for each other. May {holder} keep {seq}? A no ends it.");
            self.escalate(&Escalation::Deadlock { event: seq }, text, None);
        }
    }

    /// Whether a chain of waits leads from one agent to another.
    fn waits_for(&self, from: &AgentName, to: &AgentName) -> bool {
        let intents = &self.state().intents;
        let (mut reached, mut next) = (BTreeSet::new(), vec![from]);
        while let Some(agent) = next.pop() {
            let holders = intents.open.rows(intents.waits.get(agent)).map(|(_, intent)| &intent.holder);
            next.extend(holders.filter(|holder| reached.insert(*holder)));
        }
        reached.contains(to)
    }
}
