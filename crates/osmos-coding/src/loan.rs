//! Lends a run's agent to whatever is started in its worktree. Clients pass on too little of their environment
//! for a variable to do that.

use std::{fs, path::PathBuf};

use osmos_client::Client;
use osmos_model::AgentName;
use osmos_repo::{Checkout, ProcessGroup};
use serde::{Deserialize, Serialize};

use crate::{
    Project, Result, files,
    memo::{Memo, TurnNotes},
    process::Process,
};

const FILE: &str = "osmos-agent";

/// It ends when it is dropped.
pub struct Loan {
    project: Project,
    client: Client,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Lent {
    pub(crate) agent: AgentName,
    pub(crate) worktree: PathBuf,
    url: String,
    space: String,
    pub(crate) token: String,
    /// The run.
    pub(crate) lender: Process,
}

impl Lent {
    pub(crate) fn client(&self) -> Result<Client> {
        Ok(Client::new(&self.url, &self.space, &self.token)?)
    }
}

impl Loan {
    pub const HOW_TO_FINISH: &str =
        "That is your result. End your turn: your work is then checked and merged for you.";

    pub fn new(worktree: &Checkout, agent: &AgentName, client: &Client) -> Result<Self> {
        // An agent outlives a run that is killed, and no token stops it from writing files.
        let left = files::load::<Process>(&path(worktree).with_extension("process"));
        if let Some(left) = left.filter(Process::is_alive) {
            drop(ProcessGroup::led_by(left.id));
        }
        let [url, space, token] = client.environment().map(|(_, value)| value.to_owned());
        let lent = Lent {
            agent: agent.clone(),
            worktree: worktree.root.clone(),
            url,
            space,
            token,
            lender: Process::own(),
        };
        files::save(&path(worktree), &lent)?;
        Ok(Self { project: Project::of(&worktree.root), client: client.clone() })
    }

    /// Records the leader of the process group that works there now.
    pub fn occupy(&self, leader: u32) {
        if let Some(process) = Process::with_id(leader) {
            _ = files::save(&path(&self.project.checkout).with_extension("process"), &process);
        }
    }

    /// The agent's prompt has the brief of this `receipt`, so that no hook or tool shows its news again.
    pub async fn begin_turn(&self, receipt: Option<&str>) -> Result {
        let begin = |memo: &mut Memo| {
            memo.start_afresh();
            memo.receipts.extend(receipt.map(str::to_owned));
        };
        Memo::change(&self.project, &self.client, begin).await
    }

    pub fn notes(&self) -> TurnNotes {
        Memo::peek(&self.project, self.client.token()).turn
    }

    /// For an agent that runs no hooks: takes the holds for an edit that leaves `file` as `text`. Returns why it may not be made.
    pub async fn guard_edit(&self, file: PathBuf, text: Option<String>) -> Result<Option<String>> {
        crate::hook::guard_edit(&self.project, &self.client, file, text).await
    }

    /// If this is the worktree of a run's agent, notes that its task is done, which the run then finishes.
    pub async fn declare_done(worktree: &Checkout, result: Option<&str>) -> Result<bool> {
        let Some(lent) = Self::terms(worktree) else { return Ok(false) };
        let declare = |memo: &mut Memo| memo.turn.declared = Some(result.unwrap_or_default().to_owned());
        // A sandbox may forbid the write, and then the agent's last message is its result.
        _ = Memo::change(&Project::of(&worktree.root), &lent.client()?, declare).await;
        Ok(true)
    }

    /// Whether this is the worktree of a run's agent, whose tasks the run finishes.
    pub fn covers(worktree: &Checkout) -> bool {
        Self::terms(worktree).is_some()
    }

    pub(crate) fn terms(worktree: &Checkout) -> Option<Lent> {
        files::load::<Lent>(&path(worktree)).filter(|lent| lent.lender.is_alive())
    }

    /// Those of all the repository's worktrees.
    pub(crate) fn all(project: &Project) -> Vec<Lent> {
        let Some(common) = &project.checkout.common_dir else { return Vec::new() };
        let git_dirs = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
        let loans = git_dirs.filter_map(|git_dir| files::load::<Lent>(&git_dir.path().join(FILE)));
        loans.filter(|lent| lent.lender.is_alive()).collect()
    }

    /// The runs that have agents at work in the repository.
    pub fn runs(project: &Project) -> Vec<Process> {
        let mut runs = Vec::from_iter(Self::all(project).into_iter().map(|lent| lent.lender));
        runs.sort_by_key(|run| run.id);
        runs.dedup();
        runs
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        _ = fs::remove_file(path(&self.project.checkout));
    }
}

fn path(worktree: &Checkout) -> PathBuf {
    worktree.git_dir.as_ref().unwrap_or(&worktree.root).join(FILE)
}
