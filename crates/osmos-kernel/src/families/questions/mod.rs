//! The events that wait for a human. They are kept apart from their subjects, so that withdrawing a
//! claim or an intent lifts no block.

mod ask;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Digest, Event, Kind, Refusal, Resource, Room, Seq, Timestamp, body, limits,
    medium::{Ending, Escalation, IntentEnded, Notice},
    record::Logged,
    team::Team,
};
use serde::{Deserialize, Serialize};

use self::ask::{call_humans, remind};
pub(crate) use self::ask::{check_option, escalate};
use crate::core::{
    Bookkeeping, ByResource, Family, Fingerprint, Index, PendingEvent, State, Stop, Table, Timer, Transaction,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Questions {
    open: Table<Question>,
    asked: Index<AgentName>,
    by_resource: ByResource,
    by_print: Index<Fingerprint>,
    /// The open escalation about each task or intent.
    by_subject: OrdMap<Seq, Seq>,
    /// Approvals of refused drafts, by the seq of the escalation.
    passes: Table<Pass>,
    reminders: OrdSet<(Timestamp, Seq)>,
    /// The newest yes to an escalation, for the later families to read.
    approved: Option<(Seq, Escalation)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    /// Who gets the answer.
    pub(crate) asker: AgentName,
    pub(crate) subject: Subject,
    room: Room,
    blocks: Vec<Resource>,
    /// Who was refused because of it.
    pub(crate) waiters: OrdSet<AgentName>,
    asked_at: Timestamp,
    /// How many reminders it has had, and when the next is due.
    pub(crate) reminded: usize,
    due: Option<Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Subject {
    Claim(Fingerprint),
    Intent,
    Escalation(Escalation),
    Other,
}

#[derive(Clone, Serialize, Deserialize)]
struct Pass {
    agent: AgentName,
    draft: Digest,
    until: Timestamp,
}

impl Family for Questions {
    type Soft = ();

    fn apply(&mut self, Logged { event, marks }: &Logged, earlier: &State) -> Result<(), Refusal> {
        let team = &earlier.rules.team;
        for pass in marks.spends.iter().chain(&marks.approval) {
            self.passes.remove(*pass);
        }

        match event.kind() {
            Kind::Answer => self.approved = self.answer(event).map(|escalation| (event.seq, escalation)),
            Kind::Notice => match body::read(&event.body)? {
                Notice::Blocked { event, agent } => {
                    _ = self.open.get_mut(event).map(|question| question.waiters.insert(agent));
                }
                Notice::Reminder { event, level } => self.schedule_reminder(event, level, team),
                _ => {}
            },
            // A question about a hold is moot once that hold ends.
            Kind::TaskDone
            | Kind::TaskFail
            | Kind::TaskRelease
            | Kind::TaskCancel
            | Kind::TaskReopened
            | Kind::TaskClosed => {
                self.drop_escalation(event.cites("task"));
            }
            Kind::Task | Kind::Delegate => self.drop_escalation(marks.repairs),
            Kind::GroupDispatch | Kind::TaskReassign => self.drop_escalation(event.cites("task")),
            Kind::ArtifactSubmitted | Kind::ArtifactApproved | Kind::ArtifactRejected => {
                self.drop_escalation(marks.delivers.or(marks.closes.map(|(task, _)| task)));
                self.drop_escalation(marks.version);
            }
            Kind::IntentRelease => self.drop_escalation(event.cites("intent")),
            Kind::IntentEnded => {
                let IntentEnded { intent, cause } = body::read(&event.body)?;
                self.drop_escalation(Some(intent));
                // Approving one side of a contest is a human's answer to the other.
                if cause == Ending::Overruled {
                    self.close(intent);
                }
            }
            _ => {}
        }
        if event.needs_human {
            self.ask(event)?;
            if !self.is_copy(event.seq) {
                self.schedule_reminder(event.seq, 0, team);
            }
        }
        Ok(())
    }

    /// An approval was given under the old team file, or may have been used in the part of a log that is lost.
    fn keep_books(&mut self, event: &Event, _: &Bookkeeping<'_>) -> Result<(), Refusal> {
        if matches!(event.kind(), Kind::TeamSet | Kind::SpaceRestored) {
            self.passes = Table::default();
        }
        Ok(())
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        if new.needs_human {
            call_humans(tx, new)?;
        }
        Ok(())
    }

    fn next_deadline(state: &State) -> Option<(Seq, Timer)> {
        let (at, question) = *state.get::<Questions>().reminders.get_min()?;
        Some((question, Timer::new("reminder", at, remind)))
    }
}

impl Questions {
    pub(crate) fn get(&self, seq: Seq) -> Option<&Question> {
        self.open.get(seq)
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.open.iter().map(|(seq, _)| seq)
    }

    /// The questions that `agent` was refused for.
    pub(crate) fn awaited_by<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = Seq> {
        self.open.iter().filter(|(_, question)| question.waiters.contains(agent)).map(|(seq, _)| seq)
    }

    pub(crate) fn asked(&self) -> &Index<AgentName> {
        &self.asked
    }

    /// The questions that keep `agent` from acting on `reach`, oldest first.
    pub(crate) fn blocking<'a>(
        &'a self,
        agent: &'a AgentName,
        reach: &[Resource],
    ) -> impl Iterator<Item = (Seq, &'a Question)> + use<'a> {
        let overlapping = self.open.rows(self.by_resource.overlapping(reach));
        overlapping.filter(move |(_, question)| !question.is_starvation() || question.asker == *agent)
    }

    /// The question at `seq`, and the copies of it that one answer settles too.
    pub fn with_copies(&self, seq: Seq) -> impl Iterator<Item = (Seq, &Question)> {
        self.get(seq).into_iter().flat_map(move |question| {
            let print = if let Subject::Claim(print) = &question.subject { Some(print) } else { None };
            let seqs = print
                .into_iter()
                .flat_map(|print| self.by_print.get(print))
                .chain(print.is_none().then_some(seq));
            self.open
                .rows(seqs)
                .filter(|(_, other)| other.asker == question.asker && other.room == question.room)
        })
    }

    /// Whether an older question says the same, and so stands for this one.
    pub(crate) fn is_copy(&self, seq: Seq) -> bool {
        self.with_copies(seq).next().is_some_and(|(first, _)| first != seq)
    }

    /// The drafts of `agent` that wait for approval, each with its escalation.
    pub(crate) fn unapproved<'a>(&'a self, agent: &'a AgentName) -> impl Iterator<Item = (Seq, &'a Digest)> {
        self.open.rows(self.asked.get(agent)).filter_map(|(seq, question)| match &question.subject {
            Subject::Escalation(Escalation::Approval { draft, .. }) => Some((seq, draft)),
            _ => None,
        })
    }

    fn schedule_reminder(&mut self, seq: Seq, reminded: usize, team: &Team) {
        let Some(question) = self.open.get_mut(seq) else { return };
        if let Some(due) = &question.due {
            self.reminders.remove(&(*due, seq));
        }
        question.reminded = reminded;
        question.due = team.reminder(reminded).map(|step| question.asked_at.plus_s(step.after_s));
        self.reminders.extend(question.due.map(|due| (due, seq)));
    }

    pub(crate) fn escalation_of(&self, subject: Seq) -> Option<Seq> {
        self.by_subject.get(&subject).copied()
    }

    pub(crate) fn pass_for(&self, agent: &AgentName, draft: &Digest, now: Timestamp) -> Option<Seq> {
        let fits = |pass: &Pass| pass.agent == *agent && pass.draft == *draft && pass.until > now;
        self.passes.iter().find(|(_, pass)| fits(pass)).map(|(seq, _)| seq)
    }

    pub(crate) fn forget_prints(&mut self) {
        self.by_print = Index::default();
        self.open.change_each(|question| {
            if let Subject::Claim(print) = &mut question.subject {
                *print = Fingerprint::default();
                // A copy of a question is never reminded of, and an erasure may make one or end one.
                question.due = None;
            }
        });
        self.reminders = OrdSet::new();
    }

    /// The escalation that `event` approves. It must be the newest event.
    pub(crate) fn approved_by(&self, event: &Event) -> Option<&Escalation> {
        self.approved.as_ref().filter(|(answer, _)| *answer == event.seq).map(|(_, escalation)| escalation)
    }

    fn ask(&mut self, event: &Event) -> Result<(), Refusal> {
        let subject = match event.kind() {
            Kind::Claim => Subject::Claim(Fingerprint::of(event)),
            Kind::Intent => Subject::Intent,
            Kind::Escalation => Subject::Escalation(body::read(&event.body)?),
            _ => Subject::Other,
        };
        let mut asker = event.from.clone();
        match &subject {
            Subject::Claim(print) => self.by_print.insert(print, event.seq),
            Subject::Escalation(Escalation::Starved { agent, .. } | Escalation::Approval { agent, .. }) => {
                asker = agent.clone();
            }
            Subject::Escalation(escalation) => {
                self.drop_escalation(subject_of(escalation));
                self.by_subject.extend(subject_of(escalation).map(|subject| (subject, event.seq)));
            }
            _ => {}
        }
        let blocks = if matches!(subject, Subject::Other) { Vec::new() } else { event.about.clone() };
        self.by_resource.insert_all(&blocks, event.seq);
        self.asked.insert(&asker, event.seq);
        let room = event.room.clone();
        self.open.insert(
            event.seq,
            Question {
                asker,
                subject,
                room,
                blocks,
                waiters: OrdSet::new(),
                asked_at: event.time,
                reminded: 0,
                due: None,
            },
        );
        Ok(())
    }

    fn answer(&mut self, answer: &Event) -> Option<Escalation> {
        let seq = answer.cites("event")?;
        let subject = self.get(seq)?.subject.clone();
        let settled: Vec<_> = self.with_copies(seq).map(|(seq, _)| seq).collect();
        for seq in settled {
            self.close(seq);
        }

        let Subject::Escalation(escalation) = subject else { return None };
        answer.body.get("approve")?.as_bool().filter(|approve| *approve)?;
        if let Escalation::Starved { agent, draft } | Escalation::Approval { agent, draft } =
            escalation.clone()
        {
            let lapsed: Vec<_> = self
                .passes
                .iter()
                .filter(|(_, pass)| pass.until <= answer.time)
                .map(|(seq, _)| seq)
                .collect();
            for seq in lapsed {
                self.passes.remove(seq);
            }
            self.passes.insert(seq, Pass { agent, draft, until: answer.time.plus_s(limits::APPROVAL_S) });
        }
        Some(escalation)
    }

    fn drop_escalation(&mut self, subject: Option<Seq>) {
        if let Some(seq) = subject.and_then(|subject| self.by_subject.get(&subject)) {
            self.close(*seq);
        }
    }

    fn close(&mut self, seq: Seq) {
        let Some(question) = self.open.remove(seq) else { return };
        self.asked.remove(&question.asker, seq);
        if let Some(due) = &question.due {
            self.reminders.remove(&(*due, seq));
        }
        self.by_resource.remove_all(&question.blocks, seq);
        match &question.subject {
            Subject::Claim(print) => self.by_print.remove(print, seq),
            Subject::Escalation(escalation) => {
                _ = subject_of(escalation).map(|subject| self.by_subject.remove(&subject));
            }
            _ => {}
        }
    }
}

impl Question {
    pub(crate) fn is_starvation(&self) -> bool {
        matches!(self.subject, Subject::Escalation(Escalation::Starved { .. }))
    }
}

/// The task, intent or version of an artifact that an escalation is about.
pub(crate) fn subject_of(escalation: &Escalation) -> Option<Seq> {
    match escalation {
        Escalation::OutcomeUnknown { task } | Escalation::KeepsLapsing { task } => Some(*task),
        Escalation::LongHold { event }
        | Escalation::Deadlock { event }
        | Escalation::KeepsFailing { event } => Some(*event),
        Escalation::Starved { .. } | Escalation::Approval { .. } => None,
    }
}
