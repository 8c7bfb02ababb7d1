//! What an agent holds, of tasks and intents alike, and keeping it or letting it lapse.

use osmos_model::{
    AgentName, Seq,
    api::{IntentStage, Lease, Leases, RenewRequest},
    limits,
    medium::Escalation,
};

use crate::{Credential, Reader, Stop, Turn};

impl Reader<'_> {
    pub(crate) fn leases(&self) -> Vec<Lease> {
        let state = &self.kernel.state;
        let tasks = state.tasks.held_by(self.name()).filter_map(|(seq, task)| {
            Some(Lease {
                lease: task.lease()?,
                task: Some(seq),
                lease_s: task.lease_s,
                until: self.kernel.until(seq)?,
            })
        });
        let held = state.intents.of(self.name()).filter(|(_, intent)| intent.stage == IntentStage::Held);
        let intents = held.filter_map(|(seq, intent)| {
            Some(Lease { lease: seq, task: None, lease_s: intent.ttl_s, until: self.kernel.until(seq)? })
        });
        tasks.chain(intents).collect()
    }
}

impl Turn<'_> {
    /// Renews the caller's leases, and notes its presence. That writes nothing, unless one is held too long.
    pub fn renew(&mut self, credential: &Credential, request: &RenewRequest) -> Result<Leases, Stop> {
        let (holder, mut leases) = self.leases_of(credential, request.leases.as_deref())?;
        self.kernel.soft.presences.hear(&holder, request.presence, self.now);
        let max_hold_s = self.state().rules.team.limits.max_hold_s.min(limits::DURATION_S);
        for Lease { lease, task, lease_s, until } in &mut leases {
            let subject = task.unwrap_or(*lease);
            self.kernel.soft.timers.postpone(subject, self.now.plus_s(*lease_s));
            *until = self.kernel.until(subject).unwrap_or(*until);

            let since = self.state().tasks.held_since(subject).or(self.state().intents.held_since(subject));
            if since.is_some_and(|since| since.plus_s(max_hold_s) < self.now) {
                let text = format!("{holder} has held {subject} for over {max_hold_s} s. May it go on?");
                self.escalate(&Escalation::LongHold { event: subject }, text, None);
            }
        }
        Ok(Leases { leases })
    }

    /// Ends the caller's leases as if their time had run out: for a holder whose work has crashed.
    pub fn lapse(&mut self, credential: &Credential, only: Option<&[Seq]>) -> Result<Leases, Stop> {
        let (_, mut leases) = self.leases_of(credential, only)?;
        for lease in &mut leases {
            lease.until = self.wall_now();
            match lease.task {
                Some(task) => self.lapse_task(task),
                None => self.lapse_intent(lease.lease),
            }
        }
        Ok(Leases { leases })
    }

    /// A subagent lives in its parent's process, so its leases go with its parent's.
    fn leases_of(
        &self,
        credential: &Credential,
        only: Option<&[Seq]>,
    ) -> Result<(AgentName, Vec<Lease>), Stop> {
        let reader = self.kernel.reader(credential)?;
        let mut leases = reader.leases();
        for subagent in self.state().roster.subagents(reader.name()) {
            leases.extend(self.reader(subagent)?.leases());
        }
        leases.retain(|lease| only.is_none_or(|only| only.contains(&lease.lease)));
        Ok((reader.name().clone(), leases))
    }
}
