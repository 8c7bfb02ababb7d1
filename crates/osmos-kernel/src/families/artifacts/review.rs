//! Review and repair: the tasks that a submission and a rejection make, and the verdicts that end them.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::{Outcome, word},
    artifact::{ArtifactStage, Verdict},
    body, limits,
    medium::Escalation,
    record::{Quote, Rank},
    team::Who,
    text::{clip, counted, listed},
};
use serde_json::json;

use super::{Artifact, ArtifactFact, Artifacts};
use crate::{
    core::{Context, Effects, Logged, PendingEvent, Stop, Transaction, sources},
    families::{
        questions,
        routing::RecordFact,
        tasks::{self, Origin, Owes, Task, TaskFact, Tasks},
    },
};

/// How often a review or a repair may fail before the work that waits for it does.
const RETRIES: u32 = 2;

pub(super) fn offer_review(tx: &mut Transaction<'_>, submitted: &Logged) -> Result<(), Stop> {
    let Some(artifact) = tx.get::<Artifacts>().get(submitted.event.seq) else { return Ok(()) };
    let mut review = job(tx, "Review ", submitted, artifact);
    review.set("class", "review");
    let rule = tx.team().review_of(&artifact.name).map(|(_, rule)| &rule.by);
    if let Some(by) = rule.filter(|by| !by.is_empty()) {
        review.set("takers", by);
    }
    let origin = Origin {
        root: artifact.root,
        version: Some(submitted.event.seq),
        barred: Some(artifact.principal.clone()),
        reviews: None,
    };
    let review = tx.carry_out(tasks::offer_from(tx, review, origin)?)?.event.seq;
    if tx.get::<Tasks>().get(review).is_some_and(|task| tasks::takers_of(tx, task).next().is_none()) {
        tasks::report_untaken(tx, review);
    }
    Ok(())
}

/// The repair is for whoever could have taken the work in the first place, or else for its author.
pub(crate) fn offer_repair(tx: &mut Transaction<'_>, version: Seq) -> Result<(), Stop> {
    let Some(artifact) = tx.get::<Artifacts>().get(version) else { return Ok(()) };
    let [submitted, rejected] = &tx.events([version].into_iter().chain(artifact.verdict).collect())?[..]
    else {
        return Ok(());
    };
    let mut repair = job(tx, "Repair ", submitted, artifact);
    repair.set("class", artifact.work.as_ref().map_or("repair", |work| &work.class));
    repair.set("artifact", &artifact.name);
    repair.quote("/artifact", sources(submitted, Some("artifact")));
    repair.write(
        "reason",
        &clip(rejected.event.text("reason").unwrap_or_default(), limits::QUOTE_CHARS),
        sources(rejected, Some("reason")),
    );
    repair.derive_from(rejected.event.seq);

    if let Some((_, task)) = first_delivery(tx, artifact) {
        repair.set("lease_s", task.lease_s);
        if let Some(route) = task.route {
            repair.set("route", route);
        }
    }
    let only = |agent: &AgentName| Who(vec![agent.to_string()]);
    let mut takers = match first_delivery(tx, artifact) {
        Some((_, task)) => {
            task.assignee.as_ref().filter(|_| task.is_delegation()).map_or(task.takers.clone(), only)
        }
        None => only(&artifact.author),
    };
    takers.0.retain(|taker| tx.resolve_who(&Who(vec![taker.clone()])).is_ok());
    if !takers.is_empty() {
        repair.set("takers", takers);
    }
    // Its class is that of the task that was first asked for, and is gated as that one's is.
    if let Some(asked) = submitted.event.cites("task").filter(|_| artifact.work.is_some()) {
        repair.quote(
            "/class",
            tx.envelope(asked)?.map(|asked| sources(&asked, Some("class"))).unwrap_or_default(),
        );
    }
    let origin = Origin { root: artifact.root, version: Some(version), ..Origin::default() };
    tx.carry_out(tasks::offer_from(tx, repair, origin)?).map(drop)
}

/// A task on a version. Its holder is shown that, the task that asked for it, and what that one was given.
fn job(cx: &Context<'_>, verb: &str, submitted: &Logged, artifact: &Artifact) -> PendingEvent {
    let version = submitted.event.seq;
    let mut new = PendingEvent::by_medium(
        Kind::Task,
        &json!({"title": verb, "version": version, "priority": 1, "retries": RETRIES}),
    );
    new.write("title", &artifact.name, sources(submitted, Some("artifact")));
    new.about = vec![artifact.name.resource()];
    new.quote(Quote::ABOUT, sources(submitted, None));
    if let Some((seq, task)) = first_delivery(cx, artifact) {
        for note in task.notes.iter().take(limits::NOTES / 2).chain([&seq]) {
            new.derive_from(*note);
        }
    }
    new.follow(version, &artifact.room);
    new
}

pub(super) fn first_delivery<'a>(cx: &'a Context<'_>, artifact: &Artifact) -> Option<(Seq, &'a Task)> {
    artifact.deliveries.iter().find_map(|seq| Some((*seq, cx.get::<Tasks>().get(*seq)?)))
}

pub(super) fn judge(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let verdict = body::read::<Verdict>(&new.body)?;
    let approves = new.r#type.kind() == Kind::ArtifactApproved;
    if !approves && verdict.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
        return Err(
            Refusal::invalid("this rejection has no `reason`", "say what its repair must change").into()
        );
    }
    let (version, artifact) = judged(cx, &new.from, verdict.version)?;
    check_judge(cx, &new.from, version, &artifact, approves)?;
    let job = artifact.job.and_then(|job| Some((job, cx.get::<Tasks>().get(job)?)));
    if let Some((seq, review)) = job.filter(|(_, task)| task.owes == Owes::Verdict) {
        if verdict.lease.is_some() || (review.holder().is_some() && !cx.roster().is_human(&new.from)) {
            tasks::held_task(cx, &new.from, Some(seq), verdict.lease)?;
        }
        new.mail(review.holder().cloned(), Rank::Urgent);
        new.set("task", seq);
        tasks::record_closing(cx, &mut new, seq, Outcome::Done);
    } else {
        new.body.shift_remove("task");
    }
    new.set("version", version);
    new.set("artifact", &artifact.name);
    new.room = artifact.room.clone();
    new.about = vec![artifact.name.resource()];
    new.derive_from(version);
    questions::drop_escalation_of(cx, version, &mut new);
    if let Some(root) = artifact.root {
        new.facts.add(TaskFact::InTree(root));
    }
    new.facts.add(RecordFact::Judged { is_success: approves, work: artifact.work.clone() });
    new.facts.add(if approves { ArtifactFact::Approved(version) } else { ArtifactFact::Rejected(version) });
    cx.check_addressees(&new, Some(&artifact.author))?;
    // An author whose task waits learns from that task. Any other has to be told.
    new.core.asker = Some(artifact.author.clone());
    if first_delivery(cx, &artifact).is_none() && cx.roster().get(&artifact.author).is_some() {
        new.return_to(&artifact.author);
    }

    Ok(Effects::accept_checked(new).then(move |tx, judged| {
        if !approves {
            return after_rejection(tx, version, &artifact);
        }
        let cause = format!("{} approved {version}, in {}", judged.event.from, judged.event.seq);
        for task in &artifact.deliveries {
            tasks::close_task(tx, *task, Outcome::Done, &cause);
        }
        if let Some(repair) = artifact.job {
            tasks::close_task(tx, repair, Outcome::Cancelled, &cause);
        }
        Ok(())
    }))
}

/// The version that a verdict is on. One that has been replaced can no longer be judged.
fn judged(cx: &Context<'_>, judge: &AgentName, named: Option<Seq>) -> Result<(Seq, Artifact), Stop> {
    let mut reviews = cx
        .get::<Tasks>()
        .held_by(judge)
        .filter(|(_, task)| task.owes == Owes::Verdict)
        .filter_map(|(_, task)| task.version);
    let version = match (named, reviews.next(), reviews.next()) {
        (Some(version), ..) | (None, Some(version), None) => version,
        _ => {
            return Err(Refusal::invalid(
                "this verdict names no `version`",
                "give the seq of the artifact.submitted that you have read",
            )
            .into());
        }
    };
    let cited = cx.cited(judge, version)?;
    match cx.get::<Artifacts>().get(version) {
        Some(artifact) => Ok((version, artifact.clone())),
        None if cited.event.kind() == Kind::ArtifactSubmitted => Err(Refusal::new(
            Code::Conflict,
            format!("{version} has been replaced by a newer version"),
            "read that one, and judge it",
        )
        .into()),
        None => Err(Refusal::invalid(
            format!("{version} is a {}, not a version of an artifact", cited.event.r#type),
            "give the seq of an artifact.submitted",
        )
        .into()),
    }
}

fn check_judge(
    cx: &Context<'_>,
    judge: &AgentName,
    version: Seq,
    artifact: &Artifact,
    approves: bool,
) -> Result<(), Stop> {
    let viewer = cx.reader(judge)?.viewer;
    let reviewers = cx.team().review_of(&artifact.name).map(|(_, rule)| &rule.by);
    let refusal = match (
        artifact.stage,
        reviewers.filter(|by| !(by.is_empty() || viewer.agent.human || viewer.is_among(by))),
    ) {
        _ if artifact.principal == *viewer.principal() => {
            Refusal::new(Code::Denied, format!("{version} is your own work"), "another agent reviews it")
        }
        (_, Some(by)) => Refusal::new(
            Code::Denied,
            format!("{version} is reviewed by {}", listed(&by.0)),
            "leave it to them",
        ),
        (ArtifactStage::Submitted, _) => return Ok(()),
        // A fault may come to light later, and a human has the last word.
        (ArtifactStage::Approved, _) if !approves => return Ok(()),
        (ArtifactStage::Rejected, _) if approves && viewer.agent.human => return Ok(()),
        (stage, _) => Refusal::new(
            Code::Conflict,
            format!("{version} has been {} already", word(&stage)),
            "go on to other work",
        ),
    };
    Err(refusal.into())
}

/// `artifact` is as it was before the rejection.
fn after_rejection(tx: &mut Transaction<'_>, version: Seq, artifact: &Artifact) -> Result<(), Stop> {
    let most =
        tx.team().review_of(&artifact.name).and_then(|(_, rule)| rule.repairs).unwrap_or(limits::REPAIRS);
    if artifact.repairs < most {
        return offer_repair(tx, version);
    }
    let text = format!(
        "The artifact {version} is rejected after {}. May it be repaired again?",
        counted(artifact.repairs as usize, "repair")
    );
    tx.emit(questions::escalation_event(tx, &Escalation::KeepsFailing { event: version }, text, Vec::new()));
    Ok(())
}

/// Fails the tasks that wait for an artifact, if `job` was its review or its repair.
pub(super) fn fail_deliveries_of(tx: &mut Transaction<'_>, job: Seq) {
    let waiting = tx.get::<Artifacts>().all.iter().find(|(_, artifact)| artifact.job == Some(job));
    for task in waiting.map(|(_, artifact)| artifact.deliveries.clone()).unwrap_or_default() {
        tasks::close_task(tx, task, Outcome::Failed, &format!("it waits for {job}, which ended undone"));
    }
}

/// Ends the tasks that wait for an artifact's approval.
pub(crate) fn end_deliveries(tx: &mut Transaction<'_>, version: Seq, outcome: Outcome, cause: &str) {
    let waiting = tx.get::<Artifacts>().get(version).map(|artifact| artifact.deliveries.clone());
    let root = tx.get::<Artifacts>().get(version).and_then(|artifact| artifact.root);
    let goal = root.filter(|root| {
        outcome == Outcome::Failed && tx.get::<Tasks>().get(*root).is_some_and(|goal| goal.phase().is_some())
    });
    for task in waiting.into_iter().flatten().chain(goal) {
        tasks::close_task(tx, task, outcome, cause);
    }
}
