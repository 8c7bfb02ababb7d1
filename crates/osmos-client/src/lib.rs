//! The typed HTTP client that the command line and the runner use.
//!
//! This crate is internal. Its Rust API may change in any release.

mod follow;
mod history;
mod leases;
mod transport;

use osmos_model::{
    AgentName, Code, Draft, Drafts, Event, Refusal, Seq,
    api::{
        Brief, BriefRequest, COST_HEADER, Cost, Delivery, Hits, JoinRequest, LeaseRequest, Leases, Page,
        PostQuery, Presence, RenewRequest, Revoked, SUBAGENT_HEADER, SearchQuery, Spaces, Stakes, Status,
        TaskReport, TaskStatus, Tasks, TeamApplied, Token, TokenRequest, Tokens, Types, Why,
    },
    artifact::{ArtifactQuery, Artifacts, UploadQuery},
    console::{Link, LinkRequest},
    doc::{DocQuery, Document, Documents, HistoryQuery},
    governance::{Erase, ErasurePreview},
    group::Groups,
    limits,
    registry::Ranking,
    webhook::{Webhook, Webhooks},
};
use reqwest::{Method, RequestBuilder, Url};
use serde_json::{Value, json};

use self::transport::{read, receive, send};
pub use self::{
    follow::Follow,
    history::{History, TaskRecord, seqs_in},
    leases::keep_leases,
    transport::{body_within, cause, http_client, is_loopback},
};

/// The usual data folder, and the usual address of a server.
pub const DATA: &str = ".osmos";
pub const ADDRESS: &str = "127.0.0.1:7447";
/// The file in a data folder that says where its server listens.
pub const URL_FILE: &str = "url";

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(
        "no reply from Osmos at {url}: {cause}\n  hint: if it has stopped, run this again or start `osmos serve`; otherwise check OSMOS_URL"
    )]
    NoReply { url: String, cause: String },
}

/// One token's way into one space.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: Url,
    space: String,
    token: String,
    subagent: Option<String>,
}

pub struct Posted {
    pub events: Vec<Event>,
    pub cost: Cost,
}

/// Whom tokens are for.
#[derive(Clone, Copy)]
pub enum Holder<'a> {
    Agent(&'a str),
    /// Invitations to join under this role.
    Role(&'a str),
    Metrics,
}

impl From<osmos_model::Malformed> for Error {
    fn from(malformed: osmos_model::Malformed) -> Self {
        Self::Refused(malformed.into())
    }
}

impl Error {
    pub fn code(&self) -> Code {
        match self {
            Self::Refused(refusal) => refusal.code,
            Self::NoReply { .. } => Code::Unavailable,
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal,
            error => Self::unavailable(&error),
        }
    }
}

impl Client {
    pub fn new(url: &str, space: &str, token: &str) -> Result<Self> {
        let parsed =
            Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Refusal::invalid(
                    format!("{} is not a URL", osmos_model::text::quoted(url)),
                    "write one such as http://127.0.0.1:7447",
                )
            })?;
        let http =
            http_client(url).map_err(|error| Error::NoReply { url: url.to_owned(), cause: cause(&error) })?;
        Ok(Self {
            http,
            url: parsed,
            space: space.to_owned(),
            token: token.trim().to_owned(),
            subagent: None,
        })
    }

    pub fn in_space(&self, space: &str) -> Self {
        Self { space: space.to_owned(), ..self.clone() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    /// The same token, acting as its agent's subagent `label`.
    pub fn as_subagent(&self, label: &AgentName) -> Self {
        Self { subagent: Some(label.to_string()), ..self.clone() }
    }

    /// The variables by which a child process is this client too.
    pub fn environment(&self) -> [(&'static str, &str); 3] {
        let url = self.url.as_str().trim_end_matches('/');
        [("OSMOS_URL", url), ("OSMOS_SPACE", &self.space), ("OSMOS_TOKEN", &self.token)]
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn space(&self) -> &str {
        &self.space
    }

    pub async fn spaces(&self) -> Result<Spaces> {
        receive(self.at(Method::GET, &["v1", "spaces"])).await
    }

    pub async fn set_team(&self, file: String) -> Result<TeamApplied> {
        receive(self.request(Method::PUT, &[]).header("content-type", "application/toml").body(file)).await
    }

    /// Deletes the space, which must be archived, and returns those that are left.
    pub async fn delete_space(&self) -> Result<Spaces> {
        receive(self.request(Method::DELETE, &[])).await
    }

    pub async fn status(&self) -> Result<Status> {
        receive(self.request(Method::GET, &[])).await
    }

    /// Drafts that all have keys are sent again while the server is unavailable, since that is safe.
    pub async fn post(&self, drafts: &Drafts) -> Result<Posted> {
        self.post_with(drafts, &PostQuery::default()).await
    }

    pub async fn post_with(&self, drafts: &Drafts, query: &PostQuery) -> Result<Posted> {
        let request = || self.request(Method::POST, &["events"]).query(query).json(drafts);
        let is_safe = drafts.as_slice().iter().all(|draft| draft.key.is_some());
        let response =
            if is_safe { transport::send_patiently(request).await? } else { send(request()).await? };
        let cost =
            response.headers().get(COST_HEADER).and_then(|cost| Cost::from_header(cost.to_str().ok()?));
        let events = match drafts {
            Drafts::One(_) => vec![read(response).await?],
            Drafts::Many(_) => read(response).await?,
        };
        Ok(Posted { events, cost: cost.unwrap_or_default() })
    }

    /// Posts nothing, and is refused as the draft would be.
    pub async fn dry_run(&self, draft: Draft) -> Result<()> {
        let query = PostQuery { dry_run: Some(true), ..PostQuery::default() };
        self.post_with(&Drafts::Many(vec![draft]), &query).await.map(drop)
    }

    pub async fn post_one(&self, draft: Draft) -> Result<Event> {
        Ok(self.post(&draft.into()).await?.events.swap_remove(0))
    }

    pub async fn brief(&self, request: &BriefRequest) -> Result<Brief> {
        receive(self.request(Method::POST, &["brief"]).json(request)).await
    }

    pub async fn renew(&self, leases: Option<Vec<Seq>>) -> Result<Leases> {
        receive(self.request(Method::POST, &["renew"]).json(&LeaseRequest { leases })).await
    }

    /// Renews every lease, and says what the agent is doing.
    pub async fn report(&self, presence: Presence) -> Result<Leases> {
        let request = RenewRequest { leases: None, presence: Some(presence) };
        receive(self.request(Method::POST, &["renew"]).json(&request)).await
    }

    pub async fn lapse(&self, leases: Option<Vec<Seq>>) -> Result<Leases> {
        receive(self.request(Method::POST, &["lapse"]).json(&LeaseRequest { leases })).await
    }

    pub async fn events(&self, after: Seq) -> Result<Page> {
        receive(self.page("events", after)).await
    }

    /// The events after `after`, as they come.
    pub fn follow(&self, after: Seq) -> Follow {
        Follow::new(self.clone(), after)
    }

    pub async fn event(&self, seq: Seq) -> Result<Event> {
        receive(self.request(Method::GET, &["events", &seq.0.to_string()])).await
    }

    pub async fn delivery(&self, seq: Seq) -> Result<Delivery> {
        receive(self.request(Method::GET, &["events", &seq.0.to_string(), "delivery"])).await
    }

    pub async fn stakes(&self, question: Seq) -> Result<Stakes> {
        receive(self.request(Method::GET, &["inbox", &question.0.to_string()])).await
    }

    pub async fn why(&self, seq: Seq, agent: &str) -> Result<Why> {
        receive(self.request(Method::GET, &["events", &seq.0.to_string(), "why"]).query(&[("agent", agent)]))
            .await
    }

    /// Every open task.
    pub async fn tasks(&self) -> Result<Vec<TaskStatus>> {
        let mut all = Tasks { tasks: Vec::new(), next: Seq(0) };
        loop {
            let page: Tasks = receive(self.page("tasks", all.next)).await?;
            if page.next == all.next {
                return Ok(all.tasks);
            }
            all.tasks.extend(page.tasks);
            all.next = page.next;
        }
    }

    pub async fn task(&self, seq: Seq) -> Result<TaskReport> {
        receive(self.request(Method::GET, &["tasks", &seq.0.to_string()])).await
    }

    /// All that waits for the caller's reply or answer.
    pub async fn inbox(&self) -> Result<Vec<Event>> {
        self.all_pages("inbox", |_| true).await
    }

    /// Every live claim.
    pub async fn claims(&self) -> Result<Vec<Event>> {
        self.all_pages("claims", |_| true).await
    }

    /// Reads the whole log, for the events that it `keeps`.
    pub async fn log(&self, keeps: impl Fn(&Event) -> bool) -> Result<Vec<Event>> {
        self.all_pages("events", keeps).await
    }

    async fn all_pages(&self, list: &str, keeps: impl Fn(&Event) -> bool) -> Result<Vec<Event>> {
        let mut all = Page { events: Vec::new(), next: Seq(0) };
        loop {
            let page: Page = receive(self.page(list, all.next)).await?;
            if page.next == all.next {
                return Ok(all.events);
            }
            all.events.extend(page.events.into_iter().filter(&keeps));
            all.next = page.next;
        }
    }

    pub async fn types(&self) -> Result<Types> {
        receive(self.request(Method::GET, &["types"])).await
    }

    pub async fn documents(&self) -> Result<Documents> {
        receive(self.request(Method::GET, &["docs"])).await
    }

    pub async fn document(&self, doc: &str, query: &DocQuery) -> Result<Document> {
        receive(self.request(Method::GET, &["docs", doc]).query(query)).await
    }

    pub async fn edits(&self, doc: &str, query: &HistoryQuery) -> Result<Page> {
        receive(self.request(Method::GET, &["docs", doc, "history"]).query(query)).await
    }

    pub async fn artifacts(&self) -> Result<Artifacts> {
        receive(self.request(Method::GET, &["artifacts"])).await
    }

    pub async fn artifact(&self, name: &str, query: &ArtifactQuery) -> Result<Vec<u8>> {
        transport::bytes(send(self.request(Method::GET, &["artifacts", name]).query(query)).await?).await
    }

    pub async fn upload(&self, name: &str, query: &UploadQuery, bytes: Vec<u8>) -> Result<Event> {
        receive(self.request(Method::PUT, &["artifacts", name]).query(query).body(bytes)).await
    }

    pub async fn dissent(&self) -> Result<Vec<Event>> {
        receive(self.request(Method::GET, &["dissent"])).await.map(|page: Page| page.events)
    }

    pub async fn webhooks(&self) -> Result<Webhooks> {
        receive(self.request(Method::GET, &["webhooks"])).await
    }

    /// `None` removes it.
    pub async fn set_webhook(&self, name: &str, webhook: Option<&Webhook>) -> Result<Webhooks> {
        let request = |method| self.request(method, &["webhooks", name]);
        receive(webhook.map_or_else(|| request(Method::DELETE), |webhook| request(Method::PUT).json(webhook)))
            .await
    }

    pub async fn archive(&self, archived: bool) -> Result<Status> {
        receive(self.request(if archived { Method::PUT } else { Method::DELETE }, &["archive"])).await
    }

    /// A whole address, which signs in once.
    pub async fn console_link(&self, read_only: bool) -> Result<String> {
        let Link { path } =
            receive(self.request(Method::POST, &["console-links"]).json(&LinkRequest { read_only })).await?;
        let [(_, url), ..] = self.environment();
        Ok(format!("{}{path}", url.trim_end_matches('/')))
    }

    pub async fn preview_erasure(&self, erase: &Erase) -> Result<ErasurePreview> {
        receive(self.request(Method::POST, &["erasure-preview"]).json(erase)).await
    }

    pub async fn groups(&self) -> Result<Groups> {
        receive(self.request(Method::GET, &["groups"])).await
    }

    pub async fn who(&self, class: &str) -> Result<Ranking> {
        receive(self.request(Method::GET, &["who"]).query(&[("class", class)])).await
    }

    pub async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        /// Escaped, a longer query might not fit in a URL.
        const SEARCH_BYTES: usize = 20_000;
        if query.q.len() > SEARCH_BYTES {
            let detail = format!("this search has more than {} bytes", SEARCH_BYTES);
            return Err(Refusal::new(Code::TooLarge, detail, "keep the rarest of its words").into());
        }
        receive(self.request(Method::GET, &["search"]).query(query)).await
    }

    /// One request to the MCP door, and its `result`.
    pub async fn mcp(&self, method: &str, params: Value) -> Result<Value> {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        let request = self.request(Method::POST, &["mcp"]).header("mcp-protocol-version", "2025-11-25");
        let mut reply: Value = receive(request.json(&message)).await?;
        match reply["error"]["message"].as_str() {
            Some(message) => Err(Refusal::new(Code::NotFound, message, "list the tools again").into()),
            None => Ok(reply["result"].take()),
        }
    }

    pub async fn join(&self, request: &JoinRequest) -> Result<Token> {
        receive(self.request(Method::POST, &["agents"]).json(request)).await
    }

    pub async fn remove(&self, agent: &str) -> Result<Revoked> {
        receive(self.request(Method::DELETE, &["agents", agent])).await
    }

    pub async fn issue(&self, holder: Holder<'_>, replace: bool) -> Result<Token> {
        self.issue_with(holder, &TokenRequest { replace, ..TokenRequest::default() }).await
    }

    pub async fn issue_with(&self, holder: Holder<'_>, request: &TokenRequest) -> Result<Token> {
        receive(self.tokens_of(Method::POST, holder).json(request)).await
    }

    pub async fn tokens(&self) -> Result<Tokens> {
        receive(self.request(Method::GET, &["tokens"])).await
    }

    pub async fn revoke(&self, holder: Holder<'_>, id: Option<&str>) -> Result<Revoked> {
        receive(self.tokens_of(Method::DELETE, holder).query(&[("id", id)])).await
    }

    fn tokens_of(&self, method: Method, holder: Holder<'_>) -> RequestBuilder {
        match holder {
            Holder::Agent(agent) => self.request(method, &["agents", agent, "tokens"]),
            Holder::Role(role) => self.request(method, &["roles", role, "invitations"]),
            Holder::Metrics => self.request(method, &["metrics-tokens"]),
        }
    }

    fn page(&self, list: &str, after: Seq) -> RequestBuilder {
        self.request(Method::GET, &[list]).query(&[("after", after.0), ("limit", limits::PAGE_EVENTS as u64)])
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.at(method, &[&["v1", "spaces", &self.space], path].concat())
    }

    /// Each segment is escaped, so a typed name can't lead to another route.
    fn at(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .pop_if_empty()
                .extend(path.iter().map(|name| if name.trim_matches('.').is_empty() { "-" } else { name }));
        }
        let request = self.http.request(method, url).bearer_auth(&self.token);
        self.subagent.iter().fold(request, |request, label| request.header(SUBAGENT_HEADER, label))
    }
}

/// An environment variable that is set and not blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Where the process that has this data folder is listening.
pub fn served_at(data: &std::path::Path) -> Option<String> {
    std::fs::read_to_string(data.join(URL_FILE)).ok().filter(|url| !url.is_empty())
}
