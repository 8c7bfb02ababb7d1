//! Handing in a version of an artifact.

use osmos_model::{
    AgentName, Code, Digest, Draft, Kind, Refusal, Room, Seq,
    api::{Outcome, PostQuery},
    artifact::{ArtifactName, Submit},
    body, limits,
    text::{grouped, quoted},
};

use super::{
    Artifact, ArtifactFact, Artifacts,
    review::{first_delivery, offer_review},
};
use crate::{
    core::{Context, Credential, Effects, PendingEvent, Posted, Stop, Transaction},
    families::{
        approvals,
        questions::{self, QuestionFact, Questions},
        tasks::{self, Owes, Task, TaskFact, Tasks},
    },
};

type Held<'a> = Option<(Seq, &'a Task)>;

/// Content that the store keeps apart from the log.
#[derive(Clone, Copy)]
pub struct Upload {
    pub hash: Digest,
    pub bytes: u64,
}

/// Posts a submission whose content is `upload`. No draft can name a hash, so knowing one opens nothing.
pub fn upload(
    tx: &mut Transaction<'_>,
    credential: &Credential,
    mut draft: Draft,
    upload: Option<Upload>,
) -> Result<Posted, Stop> {
    // In the draft, it makes a retry with other content a reuse of its key.
    draft.body.extend(upload.map(|upload| ("hash".to_owned(), upload.hash.to_string().into())));
    if let Some(upload) = upload {
        tx.attach(upload);
    }
    tx.post(credential, &draft.into(), &PostQuery::default())
}

pub(super) fn submit(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let submit: Submit = body::read(&new.body)?;
    let sender = new.from.clone();
    let (name, held) = delivery(cx, &sender, &submit)?;
    // A reviewer must be able to read it, so it is never private by accident.
    let room =
        held.map(|(_, task)| task.room.clone()).filter(|room| room.as_pair().is_none()).unwrap_or(Room::MAIN);
    let delivered = held.filter(|(_, task)| matches!(task.owes, Owes::Artifact(_)));
    if !new.room_is_chosen {
        new.room = room;
    } else if let Some((seq, _)) = delivered.filter(|(_, task)| new.room != room && new.room != task.room) {
        return Err(Refusal::invalid(format!("{seq} asks for it in {room}"), "leave out `room`").into());
    }
    if let Some((seq, _)) = delivered {
        check_delivery(cx, &sender, &submit, seq)?;
    }
    let content = submit
        .text
        .as_ref()
        .map(|text| Upload { hash: Digest::of(text.as_bytes()), bytes: text.len() as u64 });
    let no_text = || {
        Refusal::invalid(
            "this submission has no `text`",
            "give the whole content, or upload a file with `osmos submit`",
        )
    };
    let Upload { hash, bytes } = content.or(cx.attachment().copied()).ok_or_else(no_text)?;
    cx.rules().check_artifact(&name, submit.text.as_deref())?;
    let last = last_version(cx, &new, &name, delivered.map(|(seq, _)| seq))?;

    let name = last.and_then(|last| cx.get::<Artifacts>().get(last)).map_or(name, |last| last.name.clone());
    let superseded = last.and_then(|last| cx.get::<Artifacts>().get(last)?.job);
    new.about.retain(|resource| resource.kind() != "artifact");
    new.about.insert(0, name.resource());
    new.set("hash", hash);
    new.set("bytes", bytes);
    if let Some(last) = last {
        new.derive_from(last);
        questions::drop_escalation_of(cx, last, &mut new);
    }
    if let Some((seq, _)) = held {
        new.set("task", seq);
        new.derive_from(seq);
    }
    // A goal waits for the review of a new version, whoever submits that.
    let root =
        held.map(|(_, task)| task.root).or(last.and_then(|last| cx.get::<Artifacts>().get(last)?.root));
    if let Some(root) = root {
        new.facts.add(TaskFact::InTree(root));
    }
    if let Some((seq, task)) = delivered {
        questions::drop_escalation_of(cx, seq, &mut new);
        new.facts.add(TaskFact::Delivered(seq));
        tasks::record_attempt(cx, &mut new, task);
    }
    tasks::record_principal(cx, &mut new);
    new.set("artifact", &name);
    new.facts.add(ArtifactFact::Submitted { name, replaces: last });
    // Only now is it about its artifact.
    if QuestionFact::approval_in(&new.facts).is_none() {
        approvals::check_approval(cx, &mut new)?;
    }
    Ok(Effects::accept(new).then(move |tx, submitted| {
        if let Some(job) = superseded.filter(|job| Some(*job) != TaskFact::handed_on_in(&submitted.facts)) {
            tasks::close_task(
                tx,
                job,
                Outcome::Cancelled,
                &format!("{} is a newer version", submitted.event.seq),
            );
        }
        offer_review(tx, submitted)?;
        Ok(())
    }))
}

/// The artifact's name, and the sender's task that it is for.
fn delivery<'a>(
    cx: &'a Context<'_>,
    sender: &'a AgentName,
    submit: &Submit,
) -> Result<(ArtifactName, Held<'a>), Stop> {
    let is_it = |owed: &ArtifactName| {
        submit.artifact.as_ref().is_none_or(|name| name.to_lowercase() == owed.to_lowercase())
    };
    let owed = |task: &Task| if let Owes::Artifact(name) = &task.owes { Some(name.clone()) } else { None };
    let held = match submit.task.or(submit.lease) {
        Some(_) => Some(tasks::held_task(cx, sender, submit.task, submit.lease)?),
        None => {
            let asking =
                cx.get::<Tasks>().held_by(sender).filter(|(_, task)| owed(task).as_ref().is_some_and(is_it));
            asking
                .max_by_key(|(_, task)| task.lease())
                .or(tasks::newest_hold(cx, sender).filter(|(_, task)| task.owes == Owes::Result))
        }
    };
    match (held.and_then(|(_, task)| owed(task)), &submit.artifact) {
        (Some(owed), _) if is_it(&owed) => Ok((owed, held)),
        (Some(_), _) => Err(Refusal::invalid(
            "that task asks for another `artifact`",
            "use the name that it gives, or leave out `task`",
        )
        .into()),
        (None, Some(name)) => Ok((name.clone(), held)),
        (None, None) => {
            Err(Refusal::invalid("this submission names no `artifact`", "give a path such as src/main.py")
                .into())
        }
    }
}

fn check_delivery(cx: &Context<'_>, sender: &AgentName, submit: &Submit, seq: Seq) -> Result<(), Stop> {
    if submit.artifact.is_none()
        && let Some(asked) = cx.event(seq)?
        && cx
            .reader(sender)?
            .see(&asked)
            .is_none_or(|seen| seen.text("artifact") != asked.event.text("artifact"))
    {
        return Err(Refusal::new(
            Code::Denied,
            format!("you may not read which artifact {seq} asks for"),
            "release it",
        )
        .into());
    }
    Ok(())
}

/// The version that a submission replaces. It is refused if the artifact can't have a new one.
fn last_version(
    cx: &Context<'_>,
    new: &PendingEvent,
    name: &ArtifactName,
    delivers: Option<Seq>,
) -> Result<Option<Seq>, Stop> {
    let state = cx.state();
    let viewer = cx.reader(&new.from)?.viewer;
    // Work that a task waits on is replaced only by its repair, or by its author.
    let may_replace = |last: &Artifact| {
        first_delivery(cx, last).is_none()
            || viewer.agent.human
            || delivers.map_or(last.principal == *viewer.principal(), |task| Some(task) == last.job)
    };
    let refusal = match (
        state.get::<Artifacts>().named(&new.room, name),
        state.get::<Artifacts>().in_the_way(&new.room, name),
    ) {
        (Some((_, last)), _)
            if last.author != new.from && !viewer.reads(Kind::ArtifactSubmitted, &new.room) =>
        {
            Refusal::new(
                Code::Taken,
                "another agent has this name",
                "choose another, or ask the admin to let you read artifact.submitted",
            )
        }
        (Some((last, _)), _)
            if state.get::<Questions>().escalation_of(last).is_some() && !viewer.agent.human =>
        {
            Refusal::new(
                Code::AwaitingHuman,
                format!("a human decides whether {last} is repaired again"),
                "wait: a yes makes a repair task",
            )
        }
        (Some((seq, last)), _) if !may_replace(last) => Refusal::new(
            Code::Conflict,
            format!("{seq} is a version of it that another task waits on"),
            "submit yours when that one is approved, and build on it",
        ),
        (Some((last, _)), _) => return Ok(Some(last)),
        (None, Some(_)) => Refusal::new(
            Code::Conflict,
            format!("{} would be both a file and a folder, with another artifact", quoted(name)),
            "choose another name",
        ),
        (None, None) if state.get::<Artifacts>().all.len() >= limits::ARTIFACTS => Refusal::new(
            Code::Throttled,
            format!("the space has {} artifacts", grouped(limits::ARTIFACTS as u64)),
            "submit a new version of one, or use a new space",
        ),
        (None, None) => return Ok(None),
    };
    Err(refusal.into())
}
