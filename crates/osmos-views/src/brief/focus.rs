//! What a brief is for: the reader's work, and so its words, its resources and its scope.

use std::{cmp::Reverse, collections::BTreeSet};

use osmos_kernel::{
    Reader, Seen,
    families::{
        intents::Intents,
        talk::Talk,
        tasks::{Stage, Task, Tasks},
    },
};
use osmos_model::{Event, Resource, Seq, api::BriefRequest, team::Subscribe};
use osmos_text::words;

use super::{Briefing, item::Item};
use crate::scope::{Belonging, Scope};

/// The newest tasks, and the newest intents, that make up a focus.
const HOLDS: usize = 16;
/// How much of their text is kept.
const TEXT_BYTES: usize = 4 << 10;
/// Fields that say what the work is, and fields that only say how it is run.
const LEADS: [&str; 2] = ["title", "action"];
const SETTINGS: [&str; 7] = ["mode", "start", "class", "priority", "route", "guard", "result_schema"];

#[derive(Default)]
pub(super) struct Focus {
    /// The tasks that the agent holds or was given.
    pub(super) tasks: Vec<Seq>,
    /// Those, and its intents.
    pub(super) holds: Vec<Seq>,
    /// Those, and the tasks above them.
    pub(super) lineage: BTreeSet<Seq>,
    /// What its tasks cite, and what has been noted on them.
    pub(super) cited: BTreeSet<Seq>,
    pub(super) reach: Vec<Resource>,
    pub(super) text: String,
    /// The events that gave that text, of those that the reader sees whole.
    pub(super) whole: Vec<Seq>,
    /// The newest event that changed it.
    pub(super) since: Seq,
    /// Whether the request named its task or its thread.
    pub(super) is_named: bool,
}

impl Focus {
    pub(super) fn of(reader: &Reader<'_>, request: &BriefRequest) -> Self {
        let state = &reader.kernel.state;
        let tasks = state.get::<Tasks>();
        let mut focus =
            Self { is_named: request.task.is_some() || request.thread.is_some(), ..Self::default() };
        let mut about = Vec::new();
        for (seq, task) in tasks_for(reader, request) {
            if let Stage::Ready { since } | Stage::Held { lease: since, .. } = task.stage {
                focus.since = focus.since.max(since);
            }
            focus.tasks.push(seq);
            focus.lineage.extend(std::iter::successors(task.under, |above| tasks.get(*above)?.under));
            focus.cited.extend(&task.notes);
            about.extend_from_slice(&task.about);
        }
        focus.holds.clone_from(&focus.tasks);
        let intents = Vec::from_iter(state.get::<Intents>().of(reader.name()));
        for (seq, intent) in intents.into_iter().rev().take(HOLDS) {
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

    /// Takes in the wording of some work. Its title comes first, since only so much is kept.
    pub(super) fn learn(&mut self, work: &Seen) {
        if !work.is_narrowed && self.whole.len() < HOLDS {
            self.whole.push(work.seq);
        }
        let mut fields =
            Vec::from_iter(work.body.iter().filter(|(name, _)| !SETTINGS.contains(&name.as_str())));
        fields.sort_by_key(|(name, _)| !LEADS.contains(&name.as_str()));
        for text in words::strings_in(fields.into_iter().map(|(_, value)| value)) {
            let room = TEXT_BYTES.saturating_sub(self.text.len());
            if room > 0 {
                self.text += &text[..text.floor_char_boundary(room)];
                self.text.push('\n');
            }
        }
    }
}

/// The tasks that a brief is for, the newest hold first.
fn tasks_for<'k>(reader: &Reader<'k>, request: &BriefRequest) -> Vec<(Seq, &'k Task)> {
    let tasks = reader.kernel.state.get::<Tasks>();
    if let Some(seq) = request.task {
        let task = tasks.get(seq).filter(|task| reader.viewer.can_read(&task.heading()));
        return Vec::from_iter(task.map(|task| (seq, task)));
    }
    let is_in_thread = |(_, task): &(Seq, &Task)| request.thread.is_none() || task.thread == request.thread;
    let mut work = Vec::from_iter(tasks.held_by(reader.name()).filter(is_in_thread));
    work.sort_by_key(|(_, task)| Reverse(task.lease()));
    // A fresh brief is the start of a prompt for the work in hand, and not for what is queued behind that.
    if work.is_empty() || request.fresh != Some(true) {
        let given = tasks.delegated_to(reader.name()).filter(is_in_thread);
        work.extend(given.filter(|(_, task)| matches!(task.stage, Stage::Ready { .. })).take(HOLDS));
    }
    work.truncate(HOLDS);
    work
}

impl Briefing<'_> {
    pub(super) fn choose_scope(&self, request: &BriefRequest) -> Scope {
        if self.focus.is_named || !self.focus.tasks.is_empty() {
            return Scope::of_work(&self.reader, &self.focus.tasks, request.thread.as_ref());
        }
        if !self.fresh || self.reader.viewer.agent.human {
            return Scope::default();
        }
        // It may well take one of the tasks on offer, and go on in the same prompt.
        let mut scope = Scope::of_work(&self.reader, &self.ready[..self.ready.len().min(HOLDS)], None);
        scope.bars_other_tasks = !self.ready.is_empty();
        scope
    }

    /// Whether other work is kept even from what is offered and sent to the reader. An agent that reads deltas keeps
    /// one context for all its work, and has to hear of the next task in that.
    pub(super) fn keeps_to_its_work(&self) -> bool {
        self.focus.is_named || (self.fresh && !self.focus.tasks.is_empty())
    }

    pub(super) fn admits(&self, item: &Item) -> bool {
        // Nobody may act on a resource unaware of a finding about it, whichever thread that was made in.
        let is_a_finding_on_its_work = item.print.is_some() && item.ties.resource;
        self.scope.admits(&item.belonging, item.ties.resource)
            || self.focus.cited.contains(&item.seq)
            || is_a_finding_on_its_work
    }

    /// As [`Self::admits`], with no need to fetch the event. Anything but an open task is admitted.
    pub(super) fn admits_task(&self, seq: Seq) -> bool {
        let Some(task) = self.reader.kernel.state.get::<Tasks>().get(seq) else { return true };
        let root = task.room.as_group().is_none().then_some(task.root);
        let is_shared = self.focus.reach.iter().any(|own| task.about.iter().any(|other| own.overlaps(other)));
        self.scope.admits(&Belonging { root, thread: task.thread.clone() }, is_shared)
            || self.focus.cited.contains(&seq)
    }

    /// With no work of its own, a fresh brief is for what the reader has been asked.
    pub(super) fn is_asked_of_an_idle_reader(&self, item: &Item) -> bool {
        let is_open = || self.is_mail(item.seq) || self.is_owed(item.seq);
        self.fresh
            && !self.focus.is_busy()
            && item.is_addressed
            && is_open()
            && (!self.focus.is_named || self.admits(item))
    }

    pub(super) fn is_owed(&self, seq: Seq) -> bool {
        self.reader.kernel.state.get::<Talk>().owed().has(self.reader.name(), seq)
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

/// The resources that its subscriptions name.
pub(super) fn subscribed_resources(reader: &Reader<'_>) -> Vec<Resource> {
    let mut about = Vec::from_iter(reader.viewer.subscriptions().flat_map(|rule| rule.about.clone()));
    if reader.viewer.subscriptions().any(|rule| rule.held) {
        about.extend(held(reader));
    }
    reader.kernel.state.rules.reach(&about)
}
