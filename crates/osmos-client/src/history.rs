//! Every task that a space has had, read from its log, and trying one again.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{AgentName, Draft, Event, Kind, Refusal, Seq, api::Outcome, board::Edit};
use serde::{Deserialize, Serialize};

use crate::{Client, Result};

/// The field in which a task names the one that it tries again.
const RETRY_OF: &str = "retry_of";

#[derive(Clone, Serialize)]
pub struct TaskRecord {
    /// As it was posted.
    #[serde(skip)]
    pub posted: Event,
    #[serde(skip)]
    pub edits: Vec<Event>,
    /// As it was last edited.
    pub event: Event,
    /// `None` while it is open.
    pub outcome: Option<Outcome>,
    pub end: Option<Event>,
    pub reverted: bool,
    /// Why it was reverted, if that was said.
    pub revert_reason: Option<String>,
    /// The task that tries it again.
    pub retried_as: Option<Seq>,
}

pub struct History(pub BTreeMap<Seq, TaskRecord>);

impl Client {
    pub async fn history(&self) -> Result<History> {
        let kinds = [
            Kind::Task,
            Kind::Delegate,
            Kind::TaskEdit,
            Kind::TaskDone,
            Kind::TaskFail,
            Kind::TaskCancel,
            Kind::TaskClosed,
        ];
        let is_revert = |event: &Event| {
            event.kind() == Kind::TaskChange && event.body.get("reverts") == Some(&true.into())
        };
        let mut history = History(BTreeMap::new());
        for event in self.log(|event| kinds.contains(&event.kind()) || is_revert(event)).await? {
            history.add(event);
        }
        // A task that has retries left stays open after a failure, and a verdict ends one with none of those events.
        let open = BTreeSet::from_iter(self.tasks().await?.iter().map(|task| task.event.seq));
        for (seq, record) in &mut history.0 {
            if open.contains(seq) {
                record.outcome = None;
                record.end = None;
            } else if record.end.is_none() {
                let report = self.task(*seq).await?;
                record.outcome = report.outcome;
                record.end = report.end;
            }
        }
        Ok(history)
    }
}

impl History {
    fn add(&mut self, event: Event) {
        let kind = event.kind();
        if matches!(kind, Kind::Task | Kind::Delegate) {
            if let Some(first) = event.cites(RETRY_OF).and_then(|first| self.0.get_mut(&first)) {
                first.retried_as = Some(event.seq);
            }
            let record = TaskRecord {
                posted: event.clone(),
                edits: Vec::new(),
                event,
                outcome: None,
                end: None,
                reverted: false,
                revert_reason: None,
                retried_as: None,
            };
            self.0.insert(record.event.seq, record);
            return;
        }
        let Some(record) = event.cites("task").and_then(|task| self.0.get_mut(&task)) else { return };
        if kind == Kind::TaskEdit {
            Edit::apply(&event, &mut record.event);
            record.edits.push(event);
        } else if kind == Kind::TaskChange {
            record.reverted = true;
            record.revert_reason = event.text("reason").map(str::to_owned);
        } else if record.outcome != Some(Outcome::Cancelled) {
            let by_kind = [
                (Kind::TaskDone, Outcome::Done),
                (Kind::TaskFail, Outcome::Failed),
                (Kind::TaskCancel, Outcome::Cancelled),
            ];
            let own = by_kind.into_iter().find(|(other, _)| *other == kind).map(|(_, outcome)| outcome);
            record.outcome = own.or_else(|| Outcome::deserialize(event.body.get("outcome")?).ok());
            record.end = Some(event);
        }
    }

    /// The task that stands for `seq` now: itself, or its newest retry.
    pub fn current(&self, seq: Seq) -> Seq {
        std::iter::successors(Some(seq), |seq| self.0.get(seq)?.retried_as).last().unwrap_or(seq)
    }

    /// The tasks that trying `seq` again brings back: that one, and those that ended only because it did.
    /// Each comes after those that it waits for.
    pub fn to_retry(&self, mut seq: Seq) -> std::result::Result<Vec<Seq>, Refusal> {
        // A repair is tried again by trying the task that it repairs.
        while let Some(broken) =
            self.0.get(&seq).and_then(|it| it.event.cites("repairs")).filter(|it| *it < seq)
        {
            seq = broken;
        }
        let hint = "`osmos tasks --finished` lists those that have ended";
        let record = self.0.get(&seq).ok_or(Refusal::invalid(format!("there is no task {seq}"), hint))?;
        if let Some(retry) = record.retried_as {
            return Err(Refusal::invalid(
                format!("{seq} has been tried again already, as {retry}"),
                "name that one",
            ));
        }
        if !record.is_undone() && !record.reverted {
            return Err(Refusal::invalid(
                format!("{seq} has not failed, and was not cancelled or reverted"),
                hint,
            ));
        }
        if let Some(first) = self.failed_blockers(record).next() {
            return Err(Refusal::invalid(
                format!("{seq} comes after {first}, which ended undone"),
                "retry that one",
            ));
        }

        let mut order = Vec::new();
        self.add_with_parts(seq, &mut order);
        let mut dragged_down = Vec::from_iter(self.0.iter().filter(|(_, record)| record.was_dragged_down()));
        let is_freed = |record: &TaskRecord, order: &[Seq]| {
            let failed = Vec::from_iter(self.failed_blockers(record));
            !failed.is_empty() && failed.iter().all(|first| order.contains(first))
        };
        while let Some(place) = dragged_down.iter().position(|(_, record)| is_freed(record, &order)) {
            self.add_with_parts(*dragged_down.remove(place).0, &mut order);
        }
        Ok(order)
    }

    /// The draft that tries `seq` again. Its holder is shown how the last attempt ended.
    pub fn retry_draft(&self, seq: Seq) -> Option<Draft> {
        let TaskRecord { event, end, reverted, revert_reason, .. } = self.0.get(&seq)?;
        let mut draft = Draft::new(event.r#type.clone(), osmos_model::Body::clone(&event.body).into());
        draft.body.retain(|field, _| field != "under" && field != "last_attempt");
        for field in ["after", "parts"].into_iter().filter(|field| event.body.contains_key(*field)) {
            let current = seqs_in(event, field).into_iter().map(|other| self.current(other));
            draft.body.insert(field.into(), current.collect());
        }
        draft.body.insert(RETRY_OF.into(), seq.into());
        if *reverted {
            let reason = revert_reason.as_deref().unwrap_or("no reason was given");
            draft
                .body
                .insert("last_attempt".into(), format!("It was merged, and then reverted: {reason}").into());
        }
        Some(Draft {
            room: Some(event.room.to_string()),
            to: event.to.iter().map(ToString::to_string).collect(),
            about: event.about.iter().map(ToString::to_string).collect(),
            parents: end.iter().map(|end| end.seq).collect(),
            thread: event.thread.clone(),
            key: Some(format!("retry-{}", seq.0)),
            ..draft
        })
    }

    /// Takes in a retry that has just been posted, so that later drafts wait for that.
    pub fn note_retry(&mut self, retry: Event) {
        self.add(retry);
    }

    fn add_with_parts(&self, seq: Seq, order: &mut Vec<Seq>) {
        for part in self.0.get(&seq).map(|record| seqs_in(&record.event, "parts")).unwrap_or_default() {
            if part < seq && self.0.get(&part).is_some_and(TaskRecord::was_dragged_down) {
                self.add_with_parts(part, order);
            }
        }
        if !order.contains(&seq) {
            order.push(seq);
        }
    }

    fn failed_blockers(&self, record: &TaskRecord) -> impl Iterator<Item = Seq> {
        let blockers = seqs_in(&record.event, "after").into_iter().map(|first| self.current(first));
        blockers.filter(|first| self.0.get(first).is_some_and(TaskRecord::is_undone))
    }
}

impl TaskRecord {
    fn is_undone(&self) -> bool {
        self.outcome.is_some_and(|outcome| outcome != Outcome::Done)
    }

    /// Whether the medium ended it undone, and nobody has tried it again.
    fn was_dragged_down(&self) -> bool {
        self.is_undone()
            && self.retried_as.is_none()
            && self.end.as_ref().is_some_and(|end| end.from == AgentName::OSMOS)
    }
}

/// The tasks that a task lists in `after` or in `parts`.
pub fn seqs_in(task: &Event, field: &str) -> Vec<Seq> {
    task.body.get(field).and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default()
}
