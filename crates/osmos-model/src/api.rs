//! Requests and replies, as every door carries them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AgentName, Code, Event, EventType, Refusal, Resource, Role, Room, Seq, SpaceName, Thread, Timestamp,
    board::ReviewStatus, doc::DocName, governance::HaltStatus, immune::Step,
};

/// The reply header that carries a post's [`Cost`], as `readers=3, tokens=120`.
pub const COST_HEADER: &str = "osmos-cost";

/// The request header with which an agent acts as the subagent that it names.
pub const SUBAGENT_HEADER: &str = "osmos-subagent";

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BriefRequest {
    /// The most tokens in `text`: 100 or more. The agent's own budget by default.
    pub budget: Option<u32>,
    /// The last receipt.
    pub ack: Option<String>,
    /// How long to wait for something new.
    pub wait_s: Option<f64>,
    /// A self-contained brief instead of a delta.
    pub fresh: Option<bool>,
    /// Wait through talk that is not addressed to you, subscribed to or about your work.
    /// While you hold a task, ready ones are left out too.
    pub quiet: Option<bool>,
    /// Only what is addressed to you or is about what you hold. All else stays for a later brief.
    pub only_mail: Option<bool>,
    /// The task that the brief is for. What is private to others stays out, and their mail waits.
    pub task: Option<Seq>,
    /// The thread that the brief is for, in the same way.
    pub thread: Option<Thread>,
    /// Lowers the budget until `text`, written as JSON, has at most this many bytes.
    pub page_bytes: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub text: String,
    /// The size of `text`, in `o200k_base` tokens.
    pub tokens: u32,
    /// The events shown.
    pub events: Vec<Seq>,
    /// Those of `events` that are shown only in part.
    pub cut: Vec<Seq>,
    /// How many new, readable events were left out.
    pub omitted: u64,
    /// Whether something new concerns you: mail, a ready task, a subscription or your own work.
    pub wakes: bool,
    pub receipt: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PageQuery {
    /// Start after this seq.
    pub after: Option<Seq>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EventsQuery {
    /// Start after this seq.
    pub after: Option<Seq>,
    pub limit: Option<usize>,
    /// Only events of these types, separated by commas. `task*` is any that starts so.
    pub r#type: Option<String>,
    /// Only events from this agent.
    pub from: Option<String>,
    /// Only events in this room.
    pub room: Option<Room>,
    /// Only events about this resource, or one above or beneath it.
    pub about: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Page {
    pub events: Vec<Event>,
    /// The `after` of the next page. The end is when it stops advancing.
    pub next: Seq,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PostQuery {
    /// A `stale_view` carries no more claims than fit in this, but always one.
    pub page_bytes: Option<usize>,
    /// Post nothing, and reply with an empty array if the drafts would pass. A refusal is as real as any.
    pub dry_run: Option<bool>,
    /// A refusal asks no human, and tells no other agent.
    pub quiet: Option<bool>,
    /// If these drafts were last refused with claims to read, and that was with this flag too, acknowledge those.
    pub ack_shown: Option<bool>,
}

/// What a post costs those who can read it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub readers: usize,
    /// An estimate, at four bytes a token, if each of them reads it whole.
    pub tokens: usize,
}

impl Cost {
    pub fn to_header(self) -> String {
        format!("readers={}, tokens={}", self.readers, self.tokens)
    }

    pub fn from_header(header: &str) -> Option<Self> {
        let (readers, tokens) = header.strip_prefix("readers=")?.split_once(", tokens=")?;
        Some(Self { readers: readers.parse().ok()?, tokens: tokens.parse().ok()? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub cost: Cost,
    /// How far the event has got with each addressee.
    pub to: BTreeMap<AgentName, Progress>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Queued,
    Shown,
    Acknowledged,
    /// The addressee was removed, or had too much unread mail.
    Undelivered,
}

/// Why an event is in an agent's brief, or is not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Why {
    pub readable: bool,
    /// The gate that let it through or kept it out.
    pub gate: String,
    /// Whether the agent's next delta shows it.
    pub shown: bool,
    /// What the brief does or did with it.
    pub verdict: String,
    /// What gives it value to this reader, from 0 to 1 each.
    pub score: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LeaseRequest {
    /// Only these: the seqs of takes and of intents. All of the caller's by default.
    pub leases: Option<Vec<Seq>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RenewRequest {
    /// Only these: the seqs of takes and of intents. All of the caller's by default.
    pub leases: Option<Vec<Seq>>,
    /// What `status` is to say of you. It holds for as long as you go on renewing.
    pub presence: Option<Presence>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    #[default]
    Starting,
    Busy,
    /// In a turn, but blocked until something comes.
    Waiting,
    /// Between turns.
    Idle,
    Gone,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leases {
    pub leases: Vec<Lease>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    /// The seq of the take, or of the intent.
    pub lease: Seq,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Seq>,
    pub lease_s: u64,
    pub until: Timestamp,
}

/// A space as the caller may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub space: SpaceName,
    /// The seq of the newest event.
    pub head: Seq,
    pub you: AgentName,
    pub rooms: Vec<Room>,
    pub leases: Vec<Lease>,
    pub agents: Vec<Member>,
    pub intents: Vec<IntentStatus>,
    /// Your own requests and questions that have no reply or answer yet.
    pub awaiting: Vec<Seq>,
    /// The intents and questions that you were refused for, and that are still in the way.
    pub waits_for: Vec<Seq>,
    pub halts: Vec<HaltStatus>,
    /// The halt or the quarantine that stops you.
    pub stopped_by: Option<Seq>,
    /// The newest erasure. Copies of events that you made before it may hold erased text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_erasure: Option<Seq>,
    pub archived: bool,
}

impl Status {
    pub fn is_human(&self, name: &AgentName) -> bool {
        *name == AgentName::ADMIN || self.agents.iter().any(|agent| agent.human && agent.name == *name)
    }

    /// `None` unless `name` is a subagent.
    pub fn parent_of(&self, name: &AgentName) -> Option<&AgentName> {
        self.agents.iter().find(|agent| agent.name == *name)?.parent.as_ref()
    }

    /// Refuses what the agent would do outside the medium, if a halt or a quarantine stops it.
    pub fn check_not_stopped(&self) -> Result<(), Refusal> {
        self.stopped_by.map_or(Ok(()), |seq| {
            Err(Refusal::new(
                Code::Halted,
                format!("{seq} has stopped you"),
                "do nothing until your brief says that you may go on",
            ))
        })
    }

    /// The lease of your newest take, or of the task that is named.
    pub fn task_lease(&self, task: Option<Seq>) -> Option<&Lease> {
        let tasks =
            self.leases.iter().filter(|lease| lease.task.is_some() && (task.is_none() || lease.task == task));
        tasks.max_by_key(|lease| lease.lease)
    }

    pub fn own_intents(&self) -> impl Iterator<Item = &Event> {
        self.intents.iter().map(|intent| &intent.event).filter(|intent| intent.from == self.you)
    }
}

impl TaskStatus {
    /// Its place on a board: held tasks, then ready ones as they would be taken, then blocked ones.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.holder.is_none(), !self.waits_for.is_empty(), self.priority)
    }
}

impl Member {
    /// Such as `busy`, or `idle, with 2 unread`.
    pub fn doing(&self) -> String {
        if let Some(step) = self.immune {
            return format!("{} under {}", word(&self.presence), word(&step)).trim_start().to_owned();
        }
        match (self.presence, self.unread) {
            (Some(presence @ (Presence::Idle | Presence::Gone)), Some(unread @ 1..)) => {
                format!("{}, with {unread} unread", word(&presence))
            }
            (presence, _) => word(&presence),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub name: AgentName,
    pub roles: Vec<Role>,
    pub human: bool,
    pub description: Option<String>,
    /// Shown for yourself, and to the admin.
    pub unread: Option<usize>,
    /// Null for an agent that has never reported any.
    pub presence: Option<Presence>,
    /// For a subagent: whose it is.
    pub parent: Option<AgentName>,
    /// What the immune layer is doing to it. Shown for yourself, and to humans.
    pub immune: Option<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IntentStatus {
    pub event: Event,
    pub stage: IntentStage,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntentStage {
    AwaitingHuman,
    Reserved,
    Held,
}

/// A page of open tasks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tasks {
    pub tasks: Vec<TaskStatus>,
    pub next: Seq,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskStatus {
    pub event: Event,
    pub stage: TaskStage,
    pub holder: Option<AgentName>,
    pub until: Option<Timestamp>,
    /// From 0, which is taken first, to 4.
    pub priority: u8,
    /// The open task that this is a part of.
    pub under: Option<Seq>,
    /// The open tasks that block it.
    pub waits_for: Vec<Seq>,
    /// The only agent that may take it.
    pub assignee: Option<AgentName>,
    /// Whether you are among those who may take it, when it is ready.
    pub may_take: bool,
    /// For a goal that goes through the team's phases: the one that it is in.
    pub phase: Option<String>,
    /// The first `agent.call` of a tool from outside that was made for it, by any holder.
    pub first_call: Option<Seq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewStatus>,
}

/// One task, open or ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TaskReport {
    /// While it is open, it reads as it was last edited.
    pub event: Event,
    /// Null once it has ended.
    pub open: Option<TaskStatus>,
    pub outcome: Option<Outcome>,
    /// The event that ended it.
    pub end: Option<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskStage {
    Blocked,
    /// The medium has yet to choose who gets it.
    Routing,
    Ready,
    Held,
    /// Its artifact or its commit has been submitted, and not yet approved.
    InReview,
    /// Its commit is accepted, and waits to be merged.
    Accepted,
    AwaitingHuman,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Failed,
    Cancelled,
    /// It or its tree passed a cap on tokens or cost.
    CutOff,
}

/// A task, open or ended, as its maker follows it.
pub struct Course {
    pub task: Event,
    /// While it is open.
    pub stage: Option<TaskStage>,
    /// How it ended, if the reader may see the event that says so.
    pub end: Option<(Outcome, Event)>,
    /// What waits for a human or for the reader, in this task or one beneath it.
    pub question: Option<Event>,
    /// The notes on an open task.
    pub notes: Vec<Event>,
    /// When it came to be as it is.
    pub since: Timestamp,
}

/// How much is live in a space.
pub struct Gauges {
    pub head: Seq,
    pub agents: usize,
    pub tasks: usize,
    pub claims: usize,
    pub intents: usize,
    pub questions: usize,
    pub halts: usize,
    pub incidents: usize,
    pub firing_alerts: usize,
    /// The age of the oldest open incident.
    pub oldest_incident_s: usize,
}

/// The types that the caller may post, each with the JSON Schema of its body.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Types {
    pub types: BTreeMap<EventType, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Spaces {
    /// Oldest first.
    pub spaces: Vec<SpaceName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TeamApplied {
    pub space: SpaceName,
    pub created: bool,
    pub changed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TokenRequest {
    /// Revoke the earlier tokens, which fences any process that still uses one.
    pub replace: bool,
    /// What it is for, such as `laptop`. The list of tokens shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How long it lasts. Until it is revoked, by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_s: Option<u64>,
}

/// The tokens that work, and the last that have expired. Oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub tokens: Vec<TokenStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenStatus {
    pub id: String,
    pub name: Option<String>,
    pub scope: TokenScope,
    /// The agent, or for an invitation the role.
    pub holder: Option<String>,
    pub issued: Timestamp,
    pub expires: Option<Timestamp>,
    pub has_expired: bool,
    /// Null if no use is on record.
    pub last_used: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenScope {
    Agent,
    Invitation,
    /// It opens `/metrics`, and nothing else.
    Metrics,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JoinRequest {
    /// The role's name and a number, by default.
    pub name: Option<AgentName>,
    /// The invitation's role by default, or else the only one on offer.
    pub role: Option<Role>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// Shown once: only its hash is stored.
    pub token: String,
    /// The first 12 hex digits of that hash, by which the token can be revoked.
    pub id: String,
    /// Absent from an invitation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RevokeQuery {
    /// Only the token with this id. All of them by default.
    pub id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revoked {
    /// How many tokens no longer work.
    pub revoked: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WhyQuery {
    pub agent: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SearchQuery {
    /// Words, in any order and any form.
    pub q: String,
    pub limit: Option<usize>,
    /// The `next` of the page before.
    pub offset: Option<usize>,
    /// Only events of these types, separated by commas. `task*` is any that starts so.
    pub r#type: Option<String>,
    /// Only events from this agent.
    pub from: Option<String>,
    /// Only events in this room.
    pub room: Option<Room>,
    /// Only events about this resource, or one above or beneath it.
    pub about: Option<String>,
    /// Search this thread, and what the whole team shares. By default, the threads of the tasks that you hold.
    pub thread: Option<Thread>,
    /// Search as one who works on this task alone.
    pub task: Option<Seq>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hits {
    /// The best first.
    pub hits: Vec<Hit>,
    /// How many events match, on all pages.
    pub total: u64,
    /// The `offset` of the next page, if there is one.
    pub next: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hit {
    /// The event, or for a document the edit that wrote the excerpt.
    pub seq: Seq,
    pub time: Timestamp,
    pub from: AgentName,
    pub r#type: EventType,
    pub about: Vec<Resource>,
    /// Set if the match is in this document's newest version.
    pub doc: Option<DocName>,
    pub excerpt: String,
    /// Whether it is a claim that was withdrawn.
    pub retracted: bool,
}

/// An enum's name as JSON spells it, for people to read.
pub fn word(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|name| Some(name.as_str()?.replace('_', " ")))
        .unwrap_or_default()
}
