//! Runs agents against a medium elsewhere, for as long as it is left to. Each waits on its own brief.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use osmos_client::{Client, Result};
use osmos_model::{
    AgentName, Code, Kind, Refusal,
    api::{BriefRequest, Presence},
    limits,
};
use serde_json::json;
use tokio::{
    sync::mpsc::UnboundedSender,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{
    Plan, Progress, conversation,
    driver::Driver,
    idle::{Lull, PATIENCE},
    member::{Member, Run, client_of},
    pauses::Pauses,
    turn::Ending,
};

/// Between two looks at a space in which the agent can do nothing.
const POLL: Duration = Duration::from_secs(1);
/// For telling the medium that it stops.
const PARTING: Duration = Duration::from_secs(5);

/// `client` is the admin's, or that of the one agent in `agents`. It ends at `stop`, or when an agent can't go on.
pub async fn work(
    client: Client,
    agents: Vec<AgentName>,
    plan: Plan,
    progress: UnboundedSender<Progress>,
    stop: CancellationToken,
) -> Result<()> {
    let mut own = plan.team.clone();
    own.agents.retain(|name, _| agents.contains(name));
    crate::prices::check(&own, &plan.models)?;
    let admin = (client.status().await?.you == AgentName::ADMIN).then(|| client.clone());
    let run = Arc::new(Run {
        admin,
        plan,
        progress,
        ledger: Mutex::default(),
        inputs: OnceLock::new(),
        recording: None,
    });
    if agents.iter().any(|name| run.plan.team.agents[name].is_coder()) {
        run.plan.workshop.open_branch().await?;
    }
    let mut members = Vec::new();
    let mut shifts = JoinSet::new();
    for name in agents {
        let own = if run.admin.is_some() { client_of(&client, &name).await? } else { client.clone() };
        let member = Member::new(run.clone(), name.clone(), run.plan.team.agents[&name].clone(), own).await?;
        let member = Arc::new(Driver::of(member).await?);
        if run.admin.is_none() && !client.types().await?.types.contains_key(Kind::Usage.name()) {
            member.note("may not post `usage`, so no budget or breaker counts what it spends");
        }
        member.lapse_unsafe_holds().await?;
        members.push(member.clone());
        shifts.spawn(async move {
            tokio::select! {
                ended = shift(&member) => ended,
                ended = watch(&member) => ended,
                () = member.keep() => Ok(()),
            }
        });
    }

    let ended = stop.run_until_cancelled(shifts.join_next()).await.flatten();
    shifts.shutdown().await;
    let part = async {
        for member in members {
            _ = leave(&member).await;
        }
    };
    _ = timeout(PARTING, part).await;
    ended.map_or(Ok(()), |ended| ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
}

async fn shift(member: &Driver) -> Result<()> {
    let mut pauses = Pauses::after_trouble();
    let mut is_prompted = member.model().is_some() || member.has_unfinished_work().await?;
    loop {
        let step = async {
            let status = member.client.status().await?;
            if let Some(erasure) = status.last_erasure {
                is_prompted |= conversation::forget_before(erasure, &member.run.plan.work, &member.name)?;
            }
            if status.archived {
                return Err(Refusal::archived().into());
            }
            if status.stopped_by.is_some() {
                sleep(POLL).await;
                return Ok(None);
            }
            if !(is_prompted || member.is_woken().await?) {
                return if nudge(member).await? { Ok(None) } else { rest(member).await.map(|()| None) };
            }
            is_prompted = false;
            let ending = member.take_turn().await;
            // A turn that an outage broke off is taken up as after a restart.
            if ending.as_ref().is_err_and(|error| error.code() == Code::Unavailable) {
                member.patiently(|| member.lapse_unsafe_holds()).await?;
                is_prompted = true;
            }
            let ending = ending?;
            if let Ending::Crashed(cause) = &ending {
                member.patiently(|| member.client.lapse(None)).await?;
                member.record(json!({"failure": cause})).await?;
            }
            Ok::<_, osmos_client::Error>(Some(ending))
        };
        let trouble = match step.await {
            Ok(None) => continue,
            Ok(Some(Ending::Over | Ending::Paused(..) | Ending::CutOff)) => {
                pauses = Pauses::after_trouble();
                continue;
            }
            Ok(Some(Ending::Crashed(cause))) => cause,
            Ok(Some(Ending::Unfit(cause))) => {
                return Err(Refusal::invalid(
                    format!("{} {cause}", member.name),
                    "fix that, and start the worker again",
                )
                .into());
            }
            Err(error) if matches!(error.code(), Code::Unavailable | Code::Halted | Code::Throttled) => {
                format!("is held up: {}", Refusal::from(error).detail)
            }
            Err(error) => return Err(error),
        };
        let pause = pauses.next();
        member.note(format!("{trouble}; it goes on in {} s", pause.as_secs()));
        sleep(pause).await;
    }
}

/// Until something concerns it.
async fn rest(member: &Driver) -> Result<()> {
    member.report(Presence::Idle).await?;
    let wait =
        BriefRequest { wait_s: Some(limits::WAIT_S as f64), quiet: Some(true), ..BriefRequest::default() };
    // Mail alone gives a coding agent no turn, and would end each wait at once.
    if member.client.brief(&wait).await?.wakes && !member.is_woken().await? {
        sleep(POLL).await;
    }
    Ok(())
}

/// Gets the agent moving again, if it waits for news that nobody is working on. Returns whether it did.
async fn nudge(member: &Driver) -> Result<bool> {
    let status = member.client.status().await?;
    let is_anyone_busy =
        status.agents.iter().any(|it| it.name != member.name && it.presence == Some(Presence::Busy));
    if is_anyone_busy || !status.waits_for.is_empty() {
        return Ok(false);
    }
    let lull = Lull::observe(&member.client, std::iter::empty()).await?;
    // An agent that reports no presence shows that it works only by what it holds.
    let reports = |name: &AgentName| status.agents.iter().any(|it| it.name == *name && it.presence.is_some());
    Ok(!lull.outsider_works(reports)
        && lull.has_nothing_coming(&member.name)
        && member.nudge(Some(PATIENCE)).await?)
}

/// Shows what the agent posts, and has a new lease renewed in time, however it was taken.
async fn watch(member: &Driver) -> Result<()> {
    let mut log = member.client.follow(member.client.status().await?.head);
    loop {
        match log.next().await {
            Ok(event) if event.from == member.name => {
                if matches!(event.kind(), Kind::TaskTake | Kind::Intent | Kind::IntentBegin) {
                    member.leased.notify_one();
                }
                member.run.tell(Progress::Event(Box::new(event)));
            }
            Err(error) if error.code() != Code::Unavailable => return Err(error),
            _ => {}
        }
    }
}

/// What may be half done lapses. It keeps its other tasks, for a worker that starts within their leases.
async fn leave(member: &Driver) -> Result<()> {
    member.wind_up().await?;
    member.lapse_unsafe_holds().await?;
    member.report(Presence::Gone).await
}
