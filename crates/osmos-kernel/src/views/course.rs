//! How one task is going, as one reader may see it.

use osmos_model::{Kind, Seq, api::Course, record::Key};

use crate::{
    core::{History, Reader, Seen, Stop},
    families::{
        questions::Questions,
        talk::Talk,
        tasks::{Stage, TaskFact, Tasks},
    },
};

/// Questions that are looked at for one that the reader may see.
const QUESTIONS: usize = 64;

impl Reader<'_> {
    pub fn course(&self, history: &History, seq: Seq) -> Result<Course, Stop> {
        let see = |seq| {
            Ok::<_, Stop>(history.event(seq)?.and_then(|logged| self.see(&logged)).map(Seen::into_event))
        };
        let task = see(seq)?.filter(|task| matches!(task.kind(), Kind::Task | Kind::Delegate));
        let task = task.ok_or_else(|| Self::missing(seq))?;
        let mut course =
            Course { since: task.time, task, stage: None, end: None, question: None, notes: Vec::new() };

        let Some(open) = self.kernel.state.get::<Tasks>().get(seq) else {
            let ending = history.keyed(Key::outcome(seq))?;
            course.end = ending.and_then(|ending| {
                Some((TaskFact::closed_in(&ending.facts)?.1, self.see(&ending)?.into_event()))
            });
            course.since = course.end.as_ref().map_or(course.since, |(_, ending)| ending.time);
            return Ok(course);
        };
        self.apply_edits(history, open, &mut course.task)?;
        course.stage = Some(open.stage.shown());
        let is_note =
            |note: &osmos_model::Event| note.kind() == Kind::TaskNote && note.cites("task") == Some(seq);
        course.notes = self.events(history, &open.notes, usize::MAX, is_note)?;
        course.question = self.events(history, &self.questions_in(seq), 1, |_| true)?.pop();
        let held = self.kernel.state.get::<Tasks>().held_since(seq).map(|since| self.kernel.wall(since));
        let times = course.notes.iter().chain(&course.question).map(|event| event.time).chain(held);
        course.since = times.max().unwrap_or(course.since);
        Ok(course)
    }

    /// What the holders of a task and of its parts have asked since they took them, or are held up by. Oldest first.
    fn questions_in(&self, task: Seq) -> Vec<Seq> {
        let state = &self.kernel.state;
        let mut seqs = Vec::new();
        for (seq, part) in state.get::<Tasks>().with_parts(task) {
            seqs.extend(state.get::<Questions>().escalation_of(seq));
            let Stage::Held { by, lease, .. } = &part.stage else { continue };
            let is_mine = |request: &Seq| {
                state.get::<Talk>().request(*request).is_some_and(|it| it.owed_by.contains(self.name()))
            };
            let asked = state
                .get::<Questions>()
                .asked()
                .get(by)
                .chain(state.get::<Talk>().asked().get(by).filter(is_mine));
            // With several tasks in hand, a question belongs to the one that was taken last before it.
            let next = state
                .get::<Tasks>()
                .held_by(by)
                .filter_map(|(_, other)| other.lease())
                .filter(|other| other > lease)
                .min();
            seqs.extend(
                asked.filter(|asked| (*lease..next.unwrap_or(Seq::MAX)).contains(asked)).take(QUESTIONS),
            );
            seqs.extend(state.get::<Questions>().awaited_by(by).take(QUESTIONS));
        }
        seqs.sort_unstable();
        seqs.truncate(QUESTIONS);
        seqs
    }
}
