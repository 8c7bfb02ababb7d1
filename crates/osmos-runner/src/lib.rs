//! Starts and feeds the agents of a team: commands, models, coding agents and A2A agents. It is a client like any other.
//!
//! This crate is internal. Its Rust API may change in any release.

mod acp;
mod artifacts;
mod check_folder;
mod coder;
mod command;
mod commit;
mod conversation;
mod decode;
mod desk;
mod driver;
mod files;
mod folder;
mod fork;
mod goal;
mod headless;
mod idle;
mod ledger;
mod member;
mod model;
mod output;
mod owed;
mod pauses;
mod prices;
mod provider;
mod remote;
mod scheduler;
mod tools;
mod turn;
mod worker;

use std::{collections::BTreeMap, path::PathBuf};

use osmos_client::Client;
use osmos_model::{AgentName, Draft, Event, Refusal, Seq, team::Team};
use osmos_repo::Workshop;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

pub use self::{
    conversation::exchanges,
    files::{INPUT_TEXTS, INPUTS, is_image, is_pdf, text_of_file},
    folder::Folder,
    fork::Origin,
    goal::{Asked, Goal, Input, open_goal, result_of_goal},
    headless::check_clients,
    ledger::{Ledger, Spend},
    provider::{Answered, Endpoint, Models},
    worker::work,
};

pub struct Plan {
    pub team: Team,
    /// Where commands run: the team file's folder.
    pub folder: PathBuf,
    /// A scratch folder that lasts as long as the run does, resumes included.
    pub work: PathBuf,
    /// The checkout that the team file is in.
    pub workshop: Workshop,
    pub aim: Aim,
    /// The run's events are those after this. Earlier ones count against no cap.
    pub since: Seq,
    pub models: Models,
    pub caps: Caps,
    /// Whether the medium is elsewhere, and so an outage is waited out.
    pub is_remote: bool,
    /// Whether an idle team stays.
    pub watch: bool,
    /// Whether a person is at the terminal to answer for the humans.
    pub is_attended: bool,
    /// Whether nobody sees its progress, and so could tell why it waits for a model's server.
    pub is_unwatched: bool,
}

pub enum Aim {
    /// A goal to post.
    New(Goal),
    /// The open goal of an unfinished run.
    Resumed(Seq),
    /// Every task on the board.
    Board,
    /// Whatever comes, under `watch`.
    None,
}

#[derive(Clone, Copy)]
pub struct Caps {
    pub turns: u32,
    pub tokens: u64,
    pub seconds: Option<u64>,
}

/// What a run has to show as it goes.
pub enum Progress {
    Event(Box<Event>),
    /// A line that a command wrote, which was no draft.
    Said(AgentName, String),
    /// The next piece of what a model is writing.
    Writing(AgentName, String),
    /// That model's reply has ended.
    Written(AgentName),
    /// The runner's own word about an agent.
    Noted(AgentName, String),
    /// Its word that an agent waits for a server which is down or busy.
    Paused(AgentName, String),
    /// The agents whose turns are running, and the tokens spent so far.
    Busy(Vec<AgentName>, u64),
    /// The goal is done, with this result.
    Result(Value),
}

#[derive(Serialize)]
pub struct Summary {
    pub status: Status,
    /// Why the run ended, unless it is done.
    pub reason: Option<String>,
    pub result: Option<Value>,
    pub turns: u64,
    /// Calls to models.
    pub calls: u64,
    /// Calls that a fork answered from its original's record.
    pub recorded_calls: u64,
    pub tokens: u64,
    pub agents: BTreeMap<AgentName, Spend>,
    /// The version of the artifact that a goal in phases ended with. `result` then only says that it has ended.
    #[serde(skip)]
    pub artifact: Option<Event>,
    /// Whether an agent could not be run at all, as when its server refuses its key.
    #[serde(skip)]
    pub has_unfit_agent: bool,
    /// The cap of the run that cut it off, if one did.
    #[serde(skip)]
    pub cap: Option<Cap>,
}

/// One of a run's [`Caps`], which it has reached.
#[derive(Clone, Copy)]
pub enum Cap {
    Seconds(u64),
    Turns(u32),
    Tokens(u64),
}

impl Cap {
    pub fn cause(self) -> String {
        let amount = match self {
            Self::Seconds(seconds) => format!("{seconds} s"),
            Self::Turns(turns) => format!("{turns} turns"),
            Self::Tokens(tokens) => format!("{} tokens", osmos_model::text::grouped(tokens)),
        };
        format!("the cap of {amount} is reached")
    }

    /// The cause, with a hint for a user of `osmos run`.
    fn reason(self) -> String {
        let flag = match self {
            Self::Seconds(_) => "--max-s",
            Self::Turns(_) => "--max-turns",
            Self::Tokens(_) => "--max-tokens",
        };
        format!("{}; raise it with {flag}", self.cause())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Done,
    Stuck,
    CutOff,
    Failed,
    Interrupted,
}

/// Runs the team in `admin`'s space, which has its team file already, until it ends or `stop`.
pub async fn run(
    admin: Client,
    plan: Plan,
    progress: UnboundedSender<Progress>,
    stop: CancellationToken,
) -> osmos_client::Result<Summary> {
    prices::check(&plan.team, &plan.models)?;
    scheduler::Scheduler::start(admin, plan, progress).await?.run_to_end(stop).await
}

/// The drafts in what one of the lab's models wrote.
pub fn model_drafts(output: &str) -> Result<Vec<Draft>, Refusal> {
    decode::model_output(output)
}

/// The drafts in what a command printed.
pub fn command_drafts(output: &str) -> Result<Vec<Draft>, Refusal> {
    decode::command_output(output).0
}
