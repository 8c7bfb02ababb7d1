//! The events that wait for a human. They are kept apart from their subjects, so that withdrawing a
//! claim or an intent lifts no block.

mod ask;
mod fact;

use std::sync::LazyLock;

use imbl::{OrdMap, OrdSet};
use osmos_model::{
    AgentName, Digest, Event, EventType, Kind, Refusal, Resource, Room, Seq, Timestamp, limits,
    medium::Escalation, team::Team,
};
use serde::{Deserialize, Serialize};

use self::ask::{call_humans, remind};
use crate::core::{
    BareEvent, Bookkeeping, ByResource, Family, Fingerprint, Heading, Index, Logged, PendingEvent, State,
    Stop, Table, Timer, Transaction,
};

pub(crate) use self::{
    ask::{check_option, drop_escalation_of, escalate, escalation_event},
    fact::QuestionFact,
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
    /// The drafts that humans have lately said no to, by the seq of the answer.
    denials: Table<Pass>,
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
    type Fact = QuestionFact;
    type Soft = ();

    const WORDS: &[&str] = &["copy"];

    fn apply(&mut self, fact: &QuestionFact, event: &BareEvent<'_>, earlier: &State) {
        let team = &earlier.rules.team;
        match fact {
            QuestionFact::Asked => self.ask(event, Subject::of(event.kind()), team),
            QuestionFact::Escalated(escalation) => {
                self.ask(event, Subject::Escalation(escalation.clone()), team);
            }
            QuestionFact::Answered { question, approves } => {
                if !approves {
                    self.note_denial(*question, event);
                }
                self.approved =
                    self.answer(*question, *approves, event.time).map(|escalation| (event.seq, escalation));
            }
            QuestionFact::Blocked { question, agent } => {
                if let Some(question) = self.open.get_mut(*question) {
                    question.waiters.insert(agent.clone());
                }
            }
            QuestionFact::Reminded { question, level } => self.schedule_reminder(*question, *level, team),
            QuestionFact::Moot(subject) => self.drop_escalation(*subject),
            QuestionFact::Overruled(question) => self.close(*question),
            QuestionFact::PassedWithApproval(escalation) | QuestionFact::PassedUnread(escalation) => {
                self.passes.remove(*escalation);
            }
        }
    }

    /// A claim that says the same as an older one is a copy. It needs no answer and no reminder of its own.
    fn read_words(&mut self, Logged { event, .. }: &Logged, _: &State) -> Result<(), Refusal> {
        if !event.needs_human || event.kind() != Kind::Claim {
            return Ok(());
        }
        let print = Fingerprint::of(event);
        self.by_print.insert(&print, event.seq);
        if let Some(question) = self.open.get_mut(event.seq) {
            question.subject = Subject::Claim(print);
        }
        if self.is_copy(event.seq) {
            self.cancel_reminder(event.seq);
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

    fn outline(&self, outline: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        let mut wordless = self.clone();
        wordless.forget_prints();
        wordless.save(outline)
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

    pub(crate) fn iter(&self) -> impl Iterator<Item = (Seq, &Question)> {
        self.open.iter()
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
        self.open.rows(self.asked.get(agent)).filter_map(|(seq, question)| {
            let Subject::Escalation(Escalation::Approval { draft, .. }) = &question.subject else {
                return None;
            };
            Some((seq, draft))
        })
    }

    /// The escalations for drafts that wait for approval, newest first.
    pub(crate) fn newest_unapproved(&self) -> impl Iterator<Item = Seq> {
        let is_approval = |question: &Question| {
            matches!(question.subject, Subject::Escalation(Escalation::Approval { .. }))
        };
        self.open.iter().rev().filter(move |(_, question)| is_approval(question)).map(|(seq, _)| seq)
    }

    fn cancel_reminder(&mut self, seq: Seq) {
        if let Some(due) = self.open.get_mut(seq).and_then(|question| question.due.take()) {
            self.reminders.remove(&(due, seq));
        }
    }

    fn schedule_reminder(&mut self, seq: Seq, reminded: usize, team: &Team) {
        self.cancel_reminder(seq);
        let Some(question) = self.open.get_mut(seq) else { return };
        question.reminded = reminded;
        question.due = team.reminder(reminded).map(|step| question.asked_at.plus_s(step.after_s));
        self.reminders.extend(question.due.map(|due| (due, seq)));
    }

    pub(crate) fn escalation_of(&self, subject: Seq) -> Option<Seq> {
        self.by_subject.get(&subject).copied()
    }

    pub(crate) fn pass_for(&self, agent: &AgentName, draft: &Digest, now: Timestamp) -> Option<Seq> {
        self.passes.iter().find(|(_, pass)| pass.covers(agent, draft, now)).map(|(seq, _)| seq)
    }

    /// A human's recent no to this very draft, and until when that stands.
    pub(crate) fn denial_of(
        &self,
        agent: &AgentName,
        draft: &Digest,
        now: Timestamp,
    ) -> Option<(Seq, Timestamp)> {
        let (answer, denial) = self.denials.iter().find(|(_, denial)| denial.covers(agent, draft, now))?;
        Some((answer, denial.until))
    }

    fn note_denial(&mut self, question: Seq, answer: &BareEvent<'_>) {
        let subject = self.get(question).map(|question| question.subject.clone());
        if let Some(Subject::Escalation(Escalation::Approval { agent, draft })) = subject {
            let until = answer.time.plus_s(limits::REFUSED_CALL_S);
            drop_lapsed(&mut self.denials, answer.time);
            self.denials.insert(answer.seq, Pass { agent, draft, until });
        }
    }

    fn forget_prints(&mut self) {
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
    pub(crate) fn approved_by(&self, event: &BareEvent<'_>) -> Option<&Escalation> {
        self.approved.as_ref().filter(|(answer, _)| *answer == event.seq).map(|(_, escalation)| escalation)
    }

    fn ask(&mut self, event: &BareEvent<'_>, subject: Subject, team: &Team) {
        let mut asker = event.from.clone();
        if let Subject::Escalation(escalation) = &subject {
            if let Escalation::Starved { agent, .. } | Escalation::Approval { agent, .. } = escalation {
                asker = agent.clone();
            }
            if let Some(about) = subject_of(escalation) {
                self.drop_escalation(about);
                self.by_subject.insert(about, event.seq);
            }
        }
        let blocks = if matches!(subject, Subject::Other) { Vec::new() } else { event.about.to_vec() };
        self.by_resource.insert_all(&blocks, event.seq);
        self.asked.insert(&asker, event.seq);
        let question = Question {
            asker,
            subject,
            room: event.room.clone(),
            blocks,
            waiters: OrdSet::new(),
            asked_at: event.time,
            reminded: 0,
            due: None,
        };
        self.open.insert(event.seq, question);
        self.schedule_reminder(event.seq, 0, team);
    }

    /// Returns the escalation that this approves.
    fn answer(&mut self, seq: Seq, approves: bool, now: Timestamp) -> Option<Escalation> {
        let subject = self.get(seq)?.subject.clone();
        let settled: Vec<_> = self.with_copies(seq).map(|(seq, _)| seq).collect();
        for seq in settled {
            self.close(seq);
        }

        let Subject::Escalation(escalation) = subject else { return None };
        if !approves {
            return None;
        }
        if let Escalation::Starved { agent, draft } | Escalation::Approval { agent, draft } =
            escalation.clone()
        {
            drop_lapsed(&mut self.passes, now);
            self.passes.insert(seq, Pass { agent, draft, until: now.plus_s(limits::APPROVAL_S) });
        }
        Some(escalation)
    }

    fn drop_escalation(&mut self, subject: Seq) {
        if let Some(seq) = self.by_subject.get(&subject) {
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
                if let Some(subject) = subject_of(escalation) {
                    self.by_subject.remove(&subject);
                }
            }
            Subject::Intent | Subject::Other => {}
        }
    }
}

impl Pass {
    fn covers(&self, agent: &AgentName, draft: &Digest, now: Timestamp) -> bool {
        self.agent == *agent && self.draft == *draft && self.until > now
    }
}

fn drop_lapsed(passes: &mut Table<Pass>, now: Timestamp) {
    let lapsed = passes.iter().filter(|(_, pass)| pass.until <= now);
    for seq in Vec::from_iter(lapsed.map(|(seq, _)| seq)) {
        passes.remove(seq);
    }
}

impl Subject {
    /// A claim's fingerprint is filled in when its words are read.
    fn of(kind: Kind) -> Self {
        if kind == Kind::Claim {
            Self::Claim(Fingerprint::default())
        } else if kind == Kind::Intent {
            Self::Intent
        } else {
            Self::Other
        }
    }
}

impl Question {
    /// Its heading, if it is a claim.
    pub(crate) fn claim_heading(&self) -> Option<Heading<'_>> {
        static CLAIM: LazyLock<EventType> = LazyLock::new(|| Kind::Claim.into());
        let heading = Heading { needs_human: true, ..Heading::new(&self.asker, &CLAIM, &self.room) };
        matches!(self.subject, Subject::Claim(_)).then_some(heading)
    }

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
