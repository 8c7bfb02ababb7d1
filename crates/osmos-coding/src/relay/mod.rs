//! MCP on stdio. It relays to the server's own door, and does what only a process beside the work can:
//! it finds its agent, keeps receipts, names files from the repository's root, and checks and merges.

mod finish;
mod place;
mod serve;

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use osmos_client::Error;
use osmos_model::{
    AgentName, Body, Code, Refusal,
    api::{Presence, TaskStage},
    mcp::Outcome,
    team::CodingClient,
    text::quoted,
};
use osmos_repo::Checkout;
use parking_lot::Mutex;
use serde_json::{Value, json};

pub use self::serve::serve;
use crate::{
    DEFAULT_TEAM, Project, Result,
    daemon::Daemon,
    link::{Link, Tie},
    memory,
    process::Process,
    seats::{Claimant, Seats},
};

const BEAT: Duration = Duration::from_millis(500);
const RETRY_PAUSES_MS: [u64; 5] = [50, 200, 500, 1_000, 2_000];

pub struct Options {
    pub folder: PathBuf,
    /// Set in the entry that `osmos setup` writes, which is idle in a repository that is not set up.
    pub client: Option<CodingClient>,
    pub name: Option<AgentName>,
    pub takes_over: bool,
}

struct Relay {
    project: Project,
    who: Claimant,
    /// It may displace another process only once, or two would take turns.
    takes_over: AtomicBool,
    /// The seat that it last acted from.
    seat: Mutex<Option<AgentName>>,
    /// Receipts that hooks must not send: a subagent's, and those for claims, by subagent and tool.
    receipts: Mutex<HashMap<(String, String), String>>,
    jobs: finish::Jobs,
}

/// One call of a tool.
struct Call {
    tool: String,
    args: Body,
    /// Codex names its session in each call.
    session: Option<String>,
    /// Claude Code's id for it, which its hook was told too.
    id: Option<String>,
}

impl Relay {
    async fn new(Options { folder, client, name, takes_over }: Options) -> Result<Arc<Self>> {
        let project = Project::of(&folder);
        let who = Claimant {
            client,
            session: None,
            name,
            host: Process::host(),
            server: Some(Process::own()),
            takes_over,
        };
        let relay = Self {
            project,
            who,
            takes_over: takes_over.into(),
            seat: Mutex::default(),
            receipts: Mutex::default(),
            jobs: finish::Jobs::default(),
        };
        if client.is_none()
            && !relay.project.is_set_up()
            && matches!(Link::given(&relay.project).await, Ok(None))
        {
            relay.project.trust(DEFAULT_TEAM.as_bytes())?;
        }
        if relay.who.name.is_some() {
            relay.link(None, Presence::Starting).await?;
        }
        Ok(Arc::new(relay))
    }

    /// The tools on offer, as MCP lists them. Asking joins nothing, since a hook may be about to.
    async fn tools(&self) -> Result<Vec<Value>> {
        let client = match Link::given(&self.project).await? {
            Some(link) => link.client,
            None if self.project.is_set_up() => Daemon::ensure(&self.project).await?.doorman()?,
            None => return Ok(Vec::new()),
        };
        let Value::Array(mut tools) = client.mcp("tools/list", json!({})).await?["tools"].take() else {
            return Ok(Vec::new());
        };
        let runs_check = self.project.workshop()?.rules.check.is_some();
        for tool in &mut tools {
            if let Some(properties) = tool["inputSchema"]["properties"].as_object_mut() {
                properties.retain(|name, _| name != "ack" && !(name == "checked" && runs_check));
            }
            // Claude Code makes its model search for any other tool first, which costs a call.
            if tool["name"] == "take_task" || tool["name"] == "finish_task" {
                tool["_meta"]["anthropic/alwaysLoad"] = true.into();
            }
        }
        Ok(tools)
    }

    async fn link(&self, session: Option<String>, presence: Presence) -> Result<Link> {
        if let Some(link) = Link::given(&self.project).await? {
            return Ok(link);
        }
        let who = Claimant {
            session,
            takes_over: self.takes_over.swap(false, Ordering::Relaxed),
            ..self.who.clone()
        };
        let last = self.seat.lock().clone();
        let seats = Seats::peek(&self.project);
        let lost = seats
            .iter()
            .find(|seat| Some(&seat.name) == last.as_ref() && !seat.is_of(&who) && seat.life.is_alive());
        if let Some(seat) = lost.filter(|_| !seats.iter().any(|seat| seat.is_of(&who))) {
            return Err(seat.in_use());
        }
        let link = Link::seated(&self.project, &who, Some(presence)).await?;
        if let Tie::Seat(name) = &link.tie {
            *self.seat.lock() = Some(name.clone());
        }
        Ok(link)
    }

    async fn call(&self, call: &mut Call) -> Result<(Link, Outcome)> {
        let link = self.link(call.session.clone(), Presence::Busy).await?;
        self.name_files(&mut call.args)?;
        let checkout = self.callers_checkout(&link, call);
        call.stamp_claim(&checkout);
        let mut outcome = match self.finish(&link, call).await? {
            Some(outcome) => outcome,
            None => self.forward(&link, call).await?,
        };
        if let Some(task) = outcome.task.filter(|_| call.tool != "finish_task" && link.tie != Tie::Run) {
            outcome.text += &self.begin_task(&link, call, task, &checkout).await?;
        }
        if outcome.code == Some(Code::NothingReady) && self.who.client.is_some() {
            end_if_none_is_left(&mut outcome, &link).await?;
        }
        // A document's lines are its authors', and come back as they were written.
        if !call.args.contains_key("doc") {
            outcome.text = memory::mark_outdated(&outcome.text, &checkout, &call.client(&link)?).await;
        }
        Ok((link, outcome))
    }

    /// Sends the call on, with the receipts for what the agent was last shown.
    async fn forward(&self, link: &Link, call: &Call) -> Result<Outcome> {
        let own = if call.subagent().is_empty() { link.memo(|memo| memo.take_ack()).await? } else { None };
        let kept = ["", &call.tool]
            .map(|tool| self.receipts.lock().remove(&(call.subagent().to_owned(), tool.to_owned())));
        let mut args = call.args.clone();
        args.insert(
            "ack".into(),
            own.into_iter().chain(kept.into_iter().flatten()).collect::<Vec<_>>().join(" ").into(),
        );
        let mut params = json!({"name": call.tool, "arguments": args});

        // The door knows a retry, so one is safe across a restart of the server.
        let mut client = link.client.clone();
        let mut pauses = RETRY_PAUSES_MS.iter();
        let mut result = loop {
            match (client.mcp("tools/call", params.clone()).await, pauses.next()) {
                (Err(Error::NoReply { .. }), Some(pause)) => {
                    tokio::time::sleep(Duration::from_millis(*pause)).await;
                }
                (result, _) => break result?,
            }
            // A wait that starts again would outlast the client's patience.
            params["arguments"].as_object_mut().and_then(|args| args.remove("wait_s"));
            client = self.link(call.session.clone(), Presence::Busy).await?.client;
        };
        Ok(serde_json::from_value(result["structuredContent"].take()).unwrap_or_default())
    }

    /// Keeps the receipts of an outcome that is on its way to the agent, and takes them out of it.
    async fn keep_receipts(&self, link: &Link, call: &Call, outcome: &mut Outcome) -> Result<Vec<String>> {
        let mut receipts: Vec<_> =
            outcome.ack.take().unwrap_or_default().split_whitespace().map(str::to_owned).collect();
        let subagent = call.subagent().to_owned();
        let all = receipts.clone();
        if outcome.code == Some(Code::StaleView) {
            self.receipts
                .lock()
                .extend(receipts.pop().map(|receipt| ((subagent.clone(), call.tool.clone()), receipt)));
        }
        if subagent.is_empty() {
            link.memo(|memo| memo.receipts.extend(receipts)).await?;
        } else {
            self.receipts.lock().extend(receipts.pop().map(|receipt| ((subagent, String::new()), receipt)));
        }
        Ok(all)
    }

    /// Forgets the receipts of a result that the client has thrown away, so that its news comes again.
    async fn drop_receipts(&self, link: &Link, receipts: &[String]) {
        self.receipts.lock().retain(|_, receipt| !receipts.contains(receipt));
        _ = link.memo(|memo| memo.receipts.retain(|receipt| !receipts.contains(receipt))).await;
    }

    /// A file has one name in every worktree: its path from the root.
    fn name_files(&self, args: &mut Body) -> Result {
        let Some(files) = args.get_mut("files") else { return Ok(()) };
        let list = texts_in(files);
        let checkout = &self.project.checkout;
        let name = |typed: &String| {
            checkout
                .relative(&checkout.root.join(typed))
                .map(|file| if file.is_empty() { ".".into() } else { file })
                .ok_or_else(|| {
                    Refusal::invalid(
                        format!("{} is not in this repository", quoted(typed)),
                        "give a path from its root",
                    )
                })
        };
        if !list.is_empty() {
            *files = list.iter().map(name).collect::<Result<Vec<String>>>()?.into();
        }
        Ok(())
    }

    /// For an agent that was given a token, no daemon keeps the leases. This does, while its process lives.
    async fn keep_alive(&self) {
        loop {
            match Link::given(&self.project).await {
                Ok(Some(Link { client, tie: Tie::Token, .. })) => {
                    // Its hooks may say otherwise later, and a renewal keeps what they say.
                    let mut is_heard = client.report(Presence::Busy).await.is_ok();
                    while is_heard {
                        tokio::time::sleep(BEAT).await;
                        is_heard = client.renew(None).await.is_ok();
                    }
                    tokio::time::sleep(BEAT).await;
                }
                Ok(_) => std::future::pending().await,
                Err(_) => tokio::time::sleep(BEAT).await,
            }
        }
    }
}

impl Call {
    /// Adds to a claim what its files are like now. Only `post` takes any field, so `claim` becomes that.
    fn stamp_claim(&mut self, checkout: &Checkout) {
        let files = self.args.get("files").and_then(Value::as_array).into_iter().flatten();
        let mut about = Vec::from_iter(files.filter_map(Value::as_str).map(|file| format!("file/{file}")));
        about.extend(self.args.get("about").map(texts_in).unwrap_or_default());
        let is_claim = self.tool == "claim" && self.text("text").is_some();
        let Some(seen) = is_claim.then(|| memory::stamp(checkout, &about)).flatten() else { return };

        let mut body = Body::new();
        for field in ["text", "conclusion", "topic"] {
            body.extend(self.text(field).map(|text| (field.to_owned(), text.into())));
            self.args.remove(field);
        }
        body.insert(memory::FILE_HASH.into(), seen.into());
        self.args.remove("files");
        self.args.insert("type".into(), "claim".into());
        self.args.insert("about".into(), about.into());
        self.args.insert("body".into(), body.into());
        self.tool = "post".into();
    }

    fn subagent(&self) -> &str {
        self.args.get("as").and_then(Value::as_str).unwrap_or_default()
    }

    fn client(&self, link: &Link) -> Result<osmos_client::Client> {
        Ok(if self.subagent().is_empty() {
            link.client.clone()
        } else {
            link.client.as_subagent(&self.subagent().parse()?)
        })
    }

    fn text(&self, name: &str) -> Option<&str> {
        // As the server reads it, which takes a list of one for its item.
        let value = self.args.get(name)?;
        let only = value.as_array().filter(|items| items.len() == 1).and_then(|items| items.first());
        only.unwrap_or(value).as_str().filter(|text| !text.is_empty())
    }
}

/// The refusal of a take says to wait. A session that did so with no task to come would never end its turn.
async fn end_if_none_is_left(outcome: &mut Outcome, link: &Link) -> Result {
    let tasks = link.client.tasks().await?;
    if tasks.iter().all(|task| task.stage != TaskStage::Blocked)
        && let Some(refusal) = outcome.text.rfind("Refused (")
    {
        outcome.text.replace_range(refusal.., "No task is left to take.");
    }
    Ok(())
}

/// A list of texts, which a client may send as JSON in a string, or as its only item.
fn texts_in(argument: &Value) -> Vec<String> {
    match argument {
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::String(text) => serde_json::from_str(text).unwrap_or(vec![text.clone()]),
        other => serde_json::from_value(other.clone()).unwrap_or_default(),
    }
}
