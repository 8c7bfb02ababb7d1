//! Review and repair: the tasks that a submission and a rejection make, and the verdicts that end them.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::{Outcome, word},
    artifact::{ArtifactStage, Verdict},
    body, limits,
    medium::Escalation,
    record::{Logged, Quote, Rank},
    team::Who,
    text::{clip, counted, listed},
};
use serde_json::json;

use super::Artifact;
use crate::{
    Stop, Turn,
    coordination::{Owes, Task},
    gate::sources,
    turn::New,
};

/// How often a review or a repair may fail before the work that waits for it does.
const RETRIES: u32 = 2;

impl Turn<'_> {
    pub(super) fn offer_review(&mut self, submitted: &Logged) -> Result<(), Stop> {
        let Some(artifact) = self.state().artifacts.get(submitted.event.seq) else { return Ok(()) };
        let mut review = self.job("Review ", submitted, artifact);
        review.set("class", "review");
        let rule = self.state().rules.team.review_of(&artifact.name).map(|(_, rule)| &rule.by);
        rule.filter(|by| !by.is_empty()).into_iter().for_each(|by| review.set("takers", by));
        review.marks.barred = Some(artifact.principal.clone());
        let review = self.offer_task(review)?.event.seq;
        if self.state().tasks.get(review).is_some_and(|task| self.takers_of(task).next().is_none()) {
            self.report_untaken(review);
        }
        Ok(())
    }

    /// The repair is for whoever could have taken the work in the first place, or else for its author.
    pub(crate) fn offer_repair(&mut self, version: Seq) -> Result<(), Stop> {
        let Some(artifact) = self.state().artifacts.get(version) else { return Ok(()) };
        let [submitted, rejected] =
            &self.events([version].into_iter().chain(artifact.verdict).collect())?[..]
        else {
            return Ok(());
        };
        let mut repair = self.job("Repair ", submitted, artifact);
        repair.set("class", artifact.work.as_ref().map_or("repair", |work| &work.class));
        repair.set("artifact", &artifact.name);
        repair.quote("/artifact", sources(submitted, Some("artifact")));
        repair.write(
            "reason",
            &clip(rejected.event.text("reason").unwrap_or_default(), limits::QUOTE_CHARS),
            sources(rejected, Some("reason")),
        );
        repair.derive_from(rejected.event.seq);

        if let Some((_, task)) = self.first_delivery(artifact) {
            repair.set("lease_s", task.lease_s);
            task.route.into_iter().for_each(|route| repair.set("route", route));
        }
        let only = |agent: &AgentName| Who(vec![agent.to_string()]);
        let mut takers = match self.first_delivery(artifact) {
            Some((_, task)) => {
                task.assignee.as_ref().filter(|_| task.is_delegation()).map_or(task.takers.clone(), only)
            }
            None => only(&artifact.author),
        };
        takers.0.retain(|taker| self.resolve_who(&Who(vec![taker.clone()])).is_ok());
        if !takers.is_empty() {
            repair.set("takers", takers);
        }
        // Its class is that of the task that was first asked for, and is gated as that one's is.
        if let Some(asked) = submitted.event.cites("task").filter(|_| artifact.work.is_some()) {
            repair.quote(
                "/class",
                self.envelope(asked)?.map(|asked| sources(&asked, Some("class"))).unwrap_or_default(),
            );
        }
        self.offer_task(repair).map(drop)
    }

    /// A task on a version. Its holder is shown that, the task that asked for it, and what that one was given.
    fn job(&self, verb: &str, submitted: &Logged, artifact: &Artifact) -> New {
        let version = submitted.event.seq;
        let mut new = New::by_medium(
            Kind::Task,
            &json!({"title": verb, "version": version, "priority": 1, "retries": RETRIES}),
        );
        new.write("title", &artifact.name, sources(submitted, Some("artifact")));
        new.about = vec![artifact.name.resource()];
        new.quote(Quote::ABOUT, sources(submitted, None));
        if let Some((seq, task)) = self.first_delivery(artifact) {
            task.notes.iter().take(limits::NOTES / 2).chain([&seq]).for_each(|note| new.derive_from(*note));
        }
        new.follow(version, &artifact.room);
        (new.marks.version, new.marks.root) = (Some(version), artifact.root);
        new
    }

    pub(super) fn first_delivery(&self, artifact: &Artifact) -> Option<(Seq, &Task)> {
        artifact.deliveries.iter().find_map(|seq| Some((*seq, self.state().tasks.get(*seq)?)))
    }

    pub(crate) fn judge(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (verdict, approves) =
            (body::read::<Verdict>(&new.body)?, new.r#type.kind() == Kind::ArtifactApproved);
        if !approves && verdict.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) {
            return Err(Refusal::invalid(
                "this rejection has no `reason`",
                "say what its repair must change",
            )
            .into());
        }
        let (version, artifact) = self.judged(&new.from, verdict.version)?;
        self.check_judge(&new.from, version, &artifact, approves)?;
        let job = artifact.job.and_then(|job| Some((job, self.state().tasks.get(job)?)));
        if let Some((seq, review)) = job.filter(|(_, task)| task.owes == Owes::Verdict) {
            if verdict.lease.is_some()
                || (review.holder().is_some() && !self.state().roster.is_human(&new.from))
            {
                self.held_task(&new.from, Some(seq), verdict.lease)?;
            }
            new.mail(review.holder().cloned(), Rank::Urgent);
            new.set("task", seq);
            new.marks.closes = Some((seq, Outcome::Done));
        } else {
            new.body.shift_remove("task");
        }
        new.set("version", version);
        new.set("artifact", &artifact.name);
        (new.room, new.about) = (artifact.room.clone(), vec![artifact.name.resource()]);
        new.derive_from(version);
        (new.marks.version, new.marks.root) = (Some(version), artifact.root);
        (new.marks.work, new.marks.credit) =
            (artifact.work.clone(), artifact.work.is_some().then_some(approves));
        self.check_addressees(&new, Some(&artifact.author))?;
        // An author whose task waits learns from that task. Any other has to be told.
        new.marks.asker = Some(artifact.author.clone());
        if self.first_delivery(&artifact).is_none() && self.state().roster.get(&artifact.author).is_some() {
            new.return_to(&artifact.author);
        }

        let judged = self.accept_checked(new)?;
        if !approves {
            return self.after_rejection(version, &artifact).map(|()| judged);
        }
        let cause = format!("{} approved {version}, in {}", judged.event.from, judged.event.seq);
        artifact.deliveries.iter().for_each(|task| self.close_task(*task, Outcome::Done, &cause));
        artifact.job.into_iter().for_each(|repair| self.close_task(repair, Outcome::Cancelled, &cause));
        Ok(judged)
    }

    /// The version that a verdict is on. One that has been replaced can no longer be judged.
    fn judged(&self, judge: &AgentName, named: Option<Seq>) -> Result<(Seq, Artifact), Stop> {
        let mut reviews = self
            .state()
            .tasks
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
        let cited = self.cited(judge, version)?;
        match self.state().artifacts.get(version) {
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
        &self,
        judge: &AgentName,
        version: Seq,
        artifact: &Artifact,
        approves: bool,
    ) -> Result<(), Stop> {
        let viewer = self.reader(judge)?.viewer;
        let reviewers = self.state().rules.team.review_of(&artifact.name).map(|(_, rule)| &rule.by);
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
    fn after_rejection(&mut self, version: Seq, artifact: &Artifact) -> Result<(), Stop> {
        let most = self
            .state()
            .rules
            .team
            .review_of(&artifact.name)
            .and_then(|(_, rule)| rule.repairs)
            .unwrap_or(limits::REPAIRS);
        if artifact.repairs < most {
            return self.offer_repair(version);
        }
        let text = format!(
            "The artifact {version} is rejected after {}. May it be repaired again?",
            counted(artifact.repairs as usize, "repair")
        );
        self.escalate(&Escalation::KeepsFailing { event: version }, text, Some(Vec::new()));
        Ok(())
    }

    /// Ends the tasks that wait for an artifact's approval.
    pub(crate) fn end_deliveries(&mut self, version: Seq, outcome: Outcome, cause: &str) {
        let waiting = self.state().artifacts.get(version).map(|artifact| artifact.deliveries.clone());
        let root = self.state().artifacts.get(version).and_then(|artifact| artifact.root);
        let goal = root.filter(|root| {
            outcome == Outcome::Failed
                && self.state().tasks.get(*root).is_some_and(|goal| goal.phase().is_some())
        });
        waiting.into_iter().flatten().chain(goal).for_each(|task| self.close_task(task, outcome, cause));
    }
}
