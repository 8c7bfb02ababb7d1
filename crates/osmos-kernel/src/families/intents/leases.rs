//! What an agent holds, of tasks and intents alike, and keeping it or letting it lapse.

use osmos_model::{
    AgentName, Seq,
    api::{IntentStage, Lease, Leases, RenewRequest},
    limits,
    medium::Escalation,
};

use super::{Intents, end::lapse_intent};
use crate::{
    core::{Context, Credential, Reader, Stop, Transaction},
    families::{
        questions, reviews,
        tasks::{self, Tasks},
    },
};

impl Reader<'_> {
    pub(crate) fn leases(&self) -> Vec<Lease> {
        let state = &self.kernel.state;
        let tasks = state.get::<Tasks>().held_by(self.name()).filter_map(|(seq, task)| {
            Some(Lease {
                lease: task.lease()?,
                task: Some(seq),
                lease_s: task.lease_s,
                until: self.kernel.until(seq)?,
            })
        });
        let held =
            state.get::<Intents>().of(self.name()).filter(|(_, intent)| intent.stage == IntentStage::Held);
        let intents = held.filter_map(|(seq, intent)| {
            Some(Lease { lease: seq, task: None, lease_s: intent.ttl_s, until: self.kernel.until(seq)? })
        });
        tasks.chain(intents).collect()
    }
}

/// Renews the caller's leases, and notes its presence. That writes nothing, unless one is held too long.
pub fn renew(
    tx: &mut Transaction<'_>,
    credential: &Credential,
    request: &RenewRequest,
) -> Result<Leases, Stop> {
    let (holder, mut leases) = leases_of(tx, credential, request.leases.as_deref())?;
    tx.hear(&holder, request.presence);
    let max_hold_s = tx.team().limits.max_hold_s.min(limits::DURATION_S);
    for Lease { lease, task, lease_s, until } in &mut leases {
        let subject = task.unwrap_or(*lease);
        tx.postpone(subject, tx.now.plus_s(*lease_s));
        *until = tx.kernel().until(subject).unwrap_or(*until);

        let since = tx.get::<Tasks>().held_since(subject).or(tx.get::<Intents>().held_since(subject));
        if since.is_some_and(|since| since.plus_s(max_hold_s) < tx.now) {
            let text = format!("{holder} has held {subject} for over {max_hold_s} s. May it go on?");
            questions::escalate(tx, &Escalation::LongHold { event: subject }, text);
        }
    }
    Ok(Leases { leases })
}

/// Ends the caller's leases as if their time had run out: for a holder whose work has crashed.
pub fn lapse(
    tx: &mut Transaction<'_>,
    credential: &Credential,
    only: Option<&[Seq]>,
) -> Result<Leases, Stop> {
    let (agent, mut leases) = leases_of(tx, credential, only)?;
    if only.is_none() {
        reviews::free_work_kept_for(tx, &agent);
    }
    for lease in &mut leases {
        lease.until = tx.wall_now();
        match lease.task {
            Some(task) => tasks::lapse_task(tx, task),
            None => lapse_intent(tx, lease.lease),
        }
    }
    Ok(Leases { leases })
}

/// A subagent lives in its parent's process, so its leases go with its parent's.
fn leases_of(
    cx: &Context<'_>,
    credential: &Credential,
    only: Option<&[Seq]>,
) -> Result<(AgentName, Vec<Lease>), Stop> {
    let reader = cx.kernel().reader(credential)?;
    let mut leases = reader.leases();
    for subagent in cx.roster().subagents(reader.name()) {
        leases.extend(cx.reader(subagent)?.leases());
    }
    leases.retain(|lease| only.is_none_or(|only| only.contains(&lease.lease)));
    Ok((reader.name().clone(), leases))
}
