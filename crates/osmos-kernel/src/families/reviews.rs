//! The review of a task's commit, before it is merged.
//!
//! ```text
//! held ── task.submit ──► in review ── accepted ──► accepted ── taken by name, merged ──► done
//!   ▲                         │
//!   └────── sent back ────────┘
//! ```
//!
//! Humans are asked with a question, and agents with a task. The author holds nothing meanwhile, so a review outlasts its session.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::Outcome,
    board::{self, ReviewStatus},
    body, limits,
    medium::Notice,
    record::Rank,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    core::{
        BareEvent, Context, Effects, Fact, Family, Logged, PendingEvent, Rule, State, Stop, Table,
        Transaction,
    },
    families::{
        questions::{self, QuestionFact, Questions},
        tasks::{self, Origin, Owes, TaskFact, Tasks},
    },
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reviews {
    /// By the seq of each open task that has been submitted.
    of_task: Table<Review>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Review {
    submission: Seq,
    author: AgentName,
    commit: Option<String>,
    /// The task of reviewing it, if agents do.
    job: Option<Seq>,
    verdict: Option<Verdict>,
    times_sent_back: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Verdict {
    accepts: bool,
    is_humans: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ReviewFact {
    Submitted { task: Seq, commit: Option<String> },
    Judged { task: Seq, verdict: Verdict },
}

impl Fact for ReviewFact {
    const FAMILY: &'static str = "reviews";
}

impl Family for Reviews {
    type Fact = ReviewFact;
    type Soft = ();

    const RULES: &[Rule] = &[
        Rule::of(Kind::TaskChange, record_change),
        Rule::of(Kind::TaskSubmit, submit),
        Rule::of(Kind::TaskReview, review),
    ];

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        if let Some(task) = TaskFact::terms_in(event.facts).and_then(|terms| terms.reviews) {
            self.of_task.change(task, |review| review.job = Some(event.seq));
        }
        if let Some((task, _)) = TaskFact::closed_in(event.facts) {
            self.of_task.remove(task);
        }
    }

    fn apply(&mut self, fact: &ReviewFact, event: &BareEvent<'_>, earlier: &State) {
        match fact {
            ReviewFact::Submitted { task, commit } => {
                let review = Review {
                    submission: event.seq,
                    author: earlier.roster.principal(event.from).clone(),
                    commit: commit.clone(),
                    job: None,
                    verdict: None,
                    times_sent_back: self.times_sent_back(*task),
                };
                self.of_task.insert(*task, review);
            }
            ReviewFact::Judged { task, verdict } => self.of_task.change(*task, |review| {
                review.verdict = Some(*verdict);
                review.times_sent_back += u32::from(!verdict.accepts);
            }),
        }
    }

    fn stamp(cx: &Context<'_>, new: &mut PendingEvent) {
        // A task that is cancelled in review leaves no question behind.
        if let Some((task, _)) = TaskFact::closed_in(&new.facts) {
            drop_question(cx, task, new);
        }
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        let brings_commit = new.r#type.kind() == Kind::TaskDone && new.body.contains_key("commit");
        let needs_review = tx.team().guards.reviewers.is_some() && !tx.roster().is_human(&new.from);
        if brings_commit && needs_review && acceptance_of(tx, new).is_none() {
            let hint = "post task.submit, and leave the merge until it is accepted";
            return Err(Refusal::new(Code::Denied, "no reviewer has accepted this commit", hint).into());
        }
        Ok(())
    }

    fn follow(tx: &mut Transaction<'_>, logged: &Logged) {
        if let Some(flawed) = TaskFact::terms_in(&logged.facts).and_then(|terms| terms.repairs) {
            give_repair_to_author(tx, logged.event.seq, flawed);
        }
        let Some((ended, outcome)) = TaskFact::closed_in(&logged.facts) else { return };
        let is_for_ended = |(_, job): &(Seq, &tasks::Task)| job.owes == Owes::Review(ended);
        let may_have_job = tx.team().guards.reviewers.as_ref().is_some_and(|who| !who.is_empty());
        if !may_have_job {
            return;
        }
        let job = tx.get::<Tasks>().after(ended).find(is_for_ended).map(|(job, _)| job);
        if let Some(job) = job {
            tasks::close_task(tx, job, Outcome::Cancelled, &format!("{ended} has ended"));
        }
        let is_orphan = |(_, review): &(Seq, &Review)| review.job == Some(ended) && review.verdict.is_none();
        let orphan = tx.get::<Reviews>().of_task.iter().find(is_orphan).map(|(task, _)| task);
        if let Some(task) = orphan
            && outcome != Outcome::Done
        {
            let text =
                format!("The review {ended} has ended with no verdict. Judge {task} with `osmos review`.");
            let notice = Notice::Untaken { task };
            tx.notify(tx.roster().humans().collect(), Rank::Addressed, &notice, text);
        }
    }
}

impl Reviews {
    pub(crate) fn status_of(&self, task: Seq) -> Option<ReviewStatus> {
        let review = self.of_task.get(task)?;
        Some(ReviewStatus { submission: review.submission, accepted: review.verdict.map(|it| it.accepts) })
    }

    /// The task that the event at `seq` has submitted, while that has no verdict.
    pub(crate) fn submitted_by(&self, seq: Seq) -> Option<Seq> {
        let waits = |(_, review): &(Seq, &Review)| review.submission == seq && review.verdict.is_none();
        self.of_task.iter().find(waits).map(|(task, _)| task)
    }

    fn times_sent_back(&self, task: Seq) -> u32 {
        self.of_task.get(task).map_or(0, |review| review.times_sent_back)
    }
}

fn record_change(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let board::Change { task, .. } = body::read(&new.body)?;
    // It passes a halt and a quarantine, so it must be no way to talk.
    new.check_wakes_nobody()?;
    if !cx.roster().is_human(&new.from) {
        tasks::held_task(cx, &new.from, Some(task), None)?;
    }
    let room = tasks::cited_task(cx, &new.from, task)?.event.room.clone();
    new.set("task", task);
    new.follow(task, &room);
    Ok(Effects::accept(new))
}

fn submit(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let board::Submit { commit, .. } = body::read(&new.body)?;
    if commit.as_ref().is_some_and(|commit| commit.len() > limits::LABEL_BYTES) {
        return Err(Refusal::invalid("`commit` is too long", "give its hash").into());
    }
    let (seq, task) = tasks::follow_held(cx, &mut new)?;
    task.check_done(seq)?;
    tasks::check_result_of(cx, &mut new, seq, task)?;
    tasks::record_attempt(cx, &mut new, task);
    questions::drop_escalation_of(cx, seq, &mut new);
    new.facts.add(TaskFact::Delivered(seq));
    new.facts.add(ReviewFact::Submitted { task: seq, commit });

    // Agents that keep sending work back hand it to a human in the end.
    let is_stuck = cx.get::<Reviews>().times_sent_back(seq) >= limits::REPAIRS;
    let reviewers = cx.team().guards.reviewers.clone().filter(|who| !who.is_empty());
    let Some(reviewers) = reviewers.filter(|_| !is_stuck && !new.needs_human) else {
        new.needs_human = true;
        return Ok(Effects::accept(new));
    };
    let author = cx.roster().principal(&new.from).clone();
    Ok(Effects::accept(new).then(move |tx, submission| {
        let at = submission.event.seq;
        let text = format!(
            "Read the task {seq}, and its diff with `osmos review {}`. Then post task.review with `accept`, and your remarks in `text`.",
            seq.0
        );
        let terms = json!({
            "title": format!("Review the work on {seq}"),
            "text": text,
            "class": "review",
            "reviews": seq,
            "priority": 1,
            "takers": reviewers,
            "retries": limits::REPAIRS,
        });
        let mut job = PendingEvent::by_medium(Kind::Task, &terms);
        job.derive_from(seq);
        job.follow(at, &submission.event.room);
        let origin = Origin { barred: Some(author), reviews: Some(seq), ..Origin::default() };
        tx.carry_out(tasks::offer_from(tx, job, origin)?).map(drop)
    }))
}

fn review(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let board::Review { task: named, accept, text } = body::read(&new.body)?;
    let seq = task_to_judge(cx, &new.from, named)?;
    if !accept && text.is_none_or(|text| text.trim().is_empty()) {
        let hint = "say in `text` what its author should change";
        return Err(Refusal::invalid("work can't be sent back with no remarks", hint).into());
    }
    new.set("task", seq);
    drop_question(cx, seq, &mut new);
    judge(cx, &mut new, seq, accept);
    Ok(Effects::accept(new).then(move |tx, _| {
        conclude(tx, seq);
        Ok(())
    }))
}

/// The task in review that `judge` means. An agent must hold the task of reviewing it.
fn task_to_judge(cx: &Context<'_>, judge: &AgentName, named: Option<Seq>) -> Result<Seq, Stop> {
    let board = cx.get::<Tasks>();
    let reviewed_in = |job: &tasks::Task| if let Owes::Review(task) = job.owes { Some(task) } else { None };
    let held = Vec::from_iter(board.held_by(judge).filter_map(|(_, job)| reviewed_in(job)));
    let seq = match (named, &held[..]) {
        (Some(named), _) => {
            tasks::cited_task(cx, judge, named)?;
            board.get(named).and_then(reviewed_in).unwrap_or(named)
        }
        (None, [only]) => *only,
        (None, _) => return Err(Refusal::invalid("this verdict names no task", "give `task`").into()),
    };
    if cx.get::<Reviews>().of_task.get(seq).is_none_or(|review| review.verdict.is_some()) {
        let hint = "it may have been judged already; `osmos review` lists those that wait";
        return Err(Refusal::new(Code::Conflict, format!("{seq} is not in review"), hint).into());
    }
    if !held.contains(&seq) && !cx.roster().is_human(judge) {
        let hint = "take the task of reviewing it, unless the work is your own or a human reviews it";
        return Err(Refusal::new(Code::Denied, format!("you are not the reviewer of {seq}"), hint).into());
    }
    Ok(seq)
}

/// Makes `new` the verdict on a task's submission. [`conclude`] must follow it.
pub(crate) fn judge(cx: &Context<'_>, new: &mut PendingEvent, seq: Seq, accepts: bool) {
    let Some((task, review)) = cx.get::<Tasks>().get(seq).zip(cx.get::<Reviews>().of_task.get(seq)) else {
        return;
    };
    new.follow(review.submission, &task.room);
    let verdict = Verdict { accepts, is_humans: cx.roster().is_human(&new.from) };
    new.facts.add(ReviewFact::Judged { task: seq, verdict });
    if accepts {
        new.facts.add(TaskFact::Accepted(seq));
    } else {
        new.facts.add(TaskFact::Noted(seq));
        new.facts.add(TaskFact::Released(seq));
        new.mail([review.author.clone()], Rank::Addressed);
    }
}

/// Ends the task of reviewing. Work that is sent back goes to its author first, who knows it best.
pub(crate) fn conclude(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(review) = tx.get::<Reviews>().of_task.get(seq).cloned() else { return };
    if let Some(job) = review.job {
        tasks::close_task(tx, job, Outcome::Done, &format!("{seq} has its verdict"));
    }
    let is_sent_back = review.verdict.is_some_and(|verdict| !verdict.accepts);
    if is_sent_back && is_there(tx, &review.author) {
        let text =
            format!("The task {seq} is sent back to {}. Take it, fix it and finish it.", review.author);
        tx.emit(tasks::assignment(tx, seq, Some(&review.author), text));
    }
}

/// Accepted work is merged while its author does something else or rests, so the author has to be told of a repair.
fn give_repair_to_author(tx: &mut Transaction<'_>, repair: Seq, flawed: Seq) {
    let Some(author) = tx.get::<Reviews>().of_task.get(flawed).map(|review| review.author.clone()) else {
        return;
    };
    if is_there(tx, &author) {
        let text = format!("The work of {author} on {flawed} can't be merged. Take its repair, {repair}.");
        tx.emit(tasks::assignment(tx, repair, Some(&author), text));
    }
}

fn is_there(cx: &Context<'_>, author: &AgentName) -> bool {
    cx.roster().get(author).is_some() && !cx.kernel().has_left(author, cx.now)
}

/// Work that is sent back, or has a repair, need not wait for an author that has ended.
pub(crate) fn free_work_kept_for(tx: &mut Transaction<'_>, author: &AgentName) {
    let is_kept = |(seq, task): &(Seq, &tasks::Task)| {
        let is_refused = tx.get::<Reviews>().status_of(*seq).is_some_and(|it| it.accepted == Some(false));
        !task.is_delegation() && (is_refused || task.repairs.is_some())
    };
    let kept = Vec::from_iter(tx.get::<Tasks>().delegated_to(author).filter(is_kept).map(|(seq, _)| seq));
    for seq in kept {
        tasks::open_to_all(tx, seq, &format!("{author} has ended"));
    }
}

/// Whether a human has accepted the very work that a `task.done` reports.
pub(crate) fn is_accepted_by_a_human(cx: &Context<'_>, new: &PendingEvent) -> bool {
    new.r#type.kind() == Kind::TaskDone && acceptance_of(cx, new).is_some_and(|verdict| verdict.is_humans)
}

fn acceptance_of(cx: &Context<'_>, done: &PendingEvent) -> Option<Verdict> {
    let body::Held { task: named, lease } = body::read(&done.body).ok()?;
    let held = || tasks::held_task(cx, &done.from, None, lease).ok().map(|(task, _)| task);
    let task = named.or_else(held)?;
    let review = cx.get::<Reviews>().of_task.get(task)?;
    let commit = done.body.get("commit").and_then(|commit| commit.as_str());
    review.verdict.filter(|verdict| verdict.accepts && commit == review.commit.as_deref())
}

/// Makes `new` end the question that a task's submission is, if that is open.
fn drop_question(cx: &Context<'_>, task: Seq, new: &mut PendingEvent) {
    if let Some(review) = cx.get::<Reviews>().of_task.get(task)
        && cx.get::<Questions>().get(review.submission).is_some()
    {
        new.facts.add(QuestionFact::Overruled(review.submission));
    }
}
