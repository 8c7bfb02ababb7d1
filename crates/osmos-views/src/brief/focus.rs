//! What an agent is working on, and so what an unaddressed event is worth to it.

use std::collections::{BTreeMap, BTreeSet};

use osmos_kernel::{
    Reader, Seen,
    families::{
        intents::Intents,
        tasks::{Stage, Tasks},
    },
};
use osmos_model::{Body, Event, Resource, Seq, Timestamp, limits, team::Subscribe};
use osmos_text::words;

use super::item::Item;

/// The newest tasks, and the newest intents, that make up a focus.
const HOLDS: usize = 16;
const WORDS: usize = 32;
/// The worth of an event with no tie to a reader that has no subscriptions.
pub(super) const AMBIENT: f64 = 0.25;

#[derive(Default)]
pub(super) struct Focus {
    /// The tasks that the agent holds or was given, and its intents.
    pub(super) holds: Vec<Seq>,
    /// Those, and the tasks above them.
    pub(super) lineage: BTreeSet<Seq>,
    pub(super) reach: Vec<Resource>,
    pub(super) words: Vec<String>,
    /// The newest event that changed it.
    pub(super) since: Seq,
}

/// Each reason for an event's value, from 0 to 1.
pub(super) struct Score {
    pub(super) parts: BTreeMap<&'static str, f64>,
    pub(super) age: f64,
}

impl Focus {
    pub(super) fn of(reader: &Reader<'_>) -> Self {
        let state = &reader.kernel.state;
        let me = reader.name();
        let given = state
            .get::<Tasks>()
            .delegated_to(me)
            .filter(|(_, task)| matches!(task.stage, Stage::Ready { .. }));
        let mut tasks: Vec<_> = state.get::<Tasks>().held_by(me).collect();
        tasks.sort_by_key(|(_, task)| std::cmp::Reverse(task.lease()));

        let mut focus = Self::default();
        let mut about = Vec::new();
        for (seq, task) in tasks.into_iter().chain(given).take(HOLDS) {
            if let Stage::Ready { since } | Stage::Held { lease: since, .. } = task.stage {
                focus.since = focus.since.max(since);
            }
            focus.holds.push(seq);
            focus
                .lineage
                .extend(std::iter::successors(task.under, |above| state.get::<Tasks>().get(*above)?.under));
            about.extend_from_slice(&task.about);
        }
        for (seq, intent) in state.get::<Intents>().of(me).collect::<Vec<_>>().into_iter().rev().take(HOLDS) {
            focus.since = focus.since.max(seq);
            focus.holds.push(seq);
            about.extend_from_slice(&intent.about);
        }
        focus.lineage.extend(&focus.holds);
        focus.reach = state.rules.reach(&about);
        focus
    }

    pub(super) fn is_busy(&self) -> bool {
        !self.holds.is_empty()
    }

    /// Takes in the wording of a hold. Its title comes first, since only so many words are kept.
    pub(super) fn learn(&mut self, hold: &Seen) {
        let part = |is_lead: bool| {
            let is_setting = |name: &str| matches!(name, "mode" | "start" | "class");
            let fields = hold.body.iter().filter(|(name, _)| {
                !is_setting(name) && matches!(name.as_str(), "title" | "action") == is_lead
            });
            words::stems(&fields.map(|(name, value)| (name.clone(), value.clone())).collect::<Body>())
        };
        for word in part(true).into_iter().chain(part(false)) {
            if self.words.len() < WORDS && !self.words.contains(&word) {
                self.words.push(word);
            }
        }
    }

    pub(super) fn words_in(&self, seen: &Seen) -> Vec<usize> {
        if self.words.is_empty() {
            return Vec::new();
        }
        let stems = words::stems(&seen.body);
        (0..self.words.len()).filter(|index| stems.contains(&self.words[*index])).collect()
    }
}

impl Score {
    /// `matches` is how many candidates have each word, and `newer` how many are newer than this one.
    pub(super) fn of(
        item: &Item,
        matches: &[usize],
        newer: usize,
        now: Timestamp,
        ambient: f64,
        is_busy: bool,
    ) -> Self {
        // A word says more about an event the fewer events have it.
        let weight = |word: &usize| match matches[*word] {
            count if count >= limits::WORD_MATCHES => 0.02,
            count => 1.0 / (count.max(1) as f64).sqrt(),
        };
        let ties = &item.ties;
        let parts = [
            ("addressed", if item.is_addressed && item.is_counted { 1.0 } else { 0.0 }),
            ("resource", if ties.resource { 1.0 } else { 0.0 }),
            ("relied_on", if ties.relied_on { 0.9 } else { 0.0 }),
            ("lineage", if ties.lineage { 0.8 } else { 0.0 }),
            ("wording", (0.7 * ties.words.iter().map(weight).sum::<f64>()).min(1.0)),
            ("subscription", if ties.subscription { 0.7 } else { 0.0 }),
            // An agent at work needs its own trail. For an idle one, that must not crowd out the news.
            ("own", if ties.own { if is_busy { 0.5 } else { 0.2 } } else { 0.0 }),
            ("ambient", ambient),
        ];
        let days = now.ms_since(item.time) as f64 / 86_400_000.0;
        let age = 0.6 + 0.4 * (-(newer as f64) / 64.0 - days).exp2();
        Self { parts: parts.into_iter().filter(|(_, worth)| *worth > 0.0).collect(), age }
    }

    /// Whether anything ties the event to the reader, beyond being readable.
    pub(super) fn is_tied(&self) -> bool {
        self.parts.values().any(|worth| *worth > AMBIENT)
    }

    /// The share of the budget that the event may take. Its strongest tie counts most.
    pub(super) fn value(&self) -> f64 {
        let strongest = self.parts.values().copied().fold(0.0, f64::max);
        let others = self.parts.values().sum::<f64>() - strongest;
        (strongest + 0.1 * others) * self.age
    }
}

pub(super) fn subscriptions_to<'k>(
    reader: &Reader<'k>,
    event: &Event,
) -> impl Iterator<Item = &'k Subscribe> {
    reader
        .rules_about(event)
        .filter(|rule| !rule.held || reader.kernel.state.rules.overlap(&held(reader), &event.about))
}

/// The resources of its tasks and intents.
pub(super) fn held(reader: &Reader<'_>) -> Vec<Resource> {
    let state = &reader.kernel.state;
    let me = reader.name();
    let tasks = state.get::<Tasks>().held_by(me).flat_map(|(_, task)| &task.about);
    tasks.chain(state.get::<Intents>().of(me).flat_map(|(_, intent)| &intent.about)).cloned().collect()
}
