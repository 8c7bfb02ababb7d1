//! Where each of a repository's agents works, and what it is doing there.

use std::path::PathBuf;

use osmos_client::Client;
use osmos_model::{AgentName, Seq, api::Presence};
use osmos_repo::Checkout;
use serde::Serialize;

use crate::{Project, Result, loan::Loan, memo::Memo, process::Process, seats::Seats};

pub(crate) struct Workplace {
    pub(crate) agent: AgentName,
    pub(crate) token: String,
    pub(crate) checkout: Checkout,
    pub(crate) memo: Memo,
    pub(crate) is_idle: bool,
    /// The client, or for a run's agent the run.
    process: Process,
}

/// For `osmos status`.
#[derive(Serialize)]
pub struct Activity {
    pub agent: AgentName,
    pub worktree: PathBuf,
    pub branch: Option<String>,
    pub process: u32,
    pub terminal: Option<String>,
    pub last_action: Option<String>,
    /// How long ago that was.
    pub seconds: Option<u64>,
    /// The holds, questions and requests that it waits for.
    pub waits_for: Vec<Seq>,
    /// What an interactive agent has spent, cached ones included.
    pub tokens: u64,
}

impl Workplace {
    /// Of the interactive agents, and of those in a run. It runs no program.
    pub(crate) fn all(project: &Project) -> Vec<Self> {
        let mut all = Vec::new();
        for seat in Seats::peek(project) {
            let memo = Memo::peek(project, &seat.token);
            let checkout = Checkout::of(memo.worktrees.last().unwrap_or(&seat.worktree));
            let is_idle = seat.presence == Presence::Idle;
            all.push(Self {
                agent: seat.name,
                token: seat.token,
                checkout,
                memo,
                is_idle,
                process: seat.host,
            });
        }
        for lent in Loan::all(project) {
            let memo = Memo::peek(project, &lent.token);
            let checkout = Checkout::of(&lent.worktree);
            all.push(Self {
                agent: lent.agent,
                token: lent.token,
                checkout,
                memo,
                is_idle: false,
                process: lent.lender,
            });
        }
        all.retain(|place| place.checkout.common_dir == project.checkout.common_dir);
        all
    }
}

/// `space` is any client of the repository's space.
pub async fn activities(project: &Project, space: &Client) -> Result<Vec<Activity>> {
    let mut all = Vec::new();
    for place in Workplace::all(project) {
        // It may belong to a run in a space of its own.
        let Ok(status) = space.with_token(&place.token).status().await else { continue };
        let (last_action, at) = place.memo.last_action.unzip();
        all.push(Activity {
            agent: place.agent,
            branch: place.checkout.branch(),
            worktree: place.checkout.root,
            process: place.process.id,
            terminal: place.process.terminal(),
            last_action,
            seconds: at.map(|at| at.elapsed().unwrap_or_default().as_secs()),
            waits_for: [status.waits_for, status.awaiting].concat(),
            tokens: place.memo.meter.tokens,
        });
    }
    Ok(all)
}

/// Whether any interactive agent is running.
pub fn has_sessions(project: &Project) -> bool {
    Seats::peek(project).iter().any(|seat| seat.life.is_alive())
}
