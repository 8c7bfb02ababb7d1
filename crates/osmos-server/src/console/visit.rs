//! One request for a page: who is looking, at which space, and at what time.

use std::{collections::BTreeMap, fmt::Write, sync::Arc};

use axum::{
    extract::{FromRequestParts, Path},
    http::request::Parts,
};
use osmos_model::{
    AgentName, Event, EventType, Kind, Refusal, Seq, SpaceName,
    api::{PageQuery, Status},
};
use osmos_node::{Caller, Node, Session};

use super::{layout::Refused, sign_in};

/// Questions that one page shows.
pub(super) const QUESTIONS: usize = 30;

pub(super) struct Visit {
    pub(super) caller: Caller,
    pub(super) status: Status,
    pub(super) spaces: Vec<SpaceName>,
    pub(super) query: BTreeMap<String, String>,
    /// The page, within the space.
    pub(super) page: String,
    /// The event that the viewer has stepped back to, and the head that the log has now.
    pub(super) past: Option<(Seq, Seq)>,
    pub(super) is_read_only: bool,
    pub(super) session: Session,
    /// Who the viewer is to a trusted proxy, if that has signed them in.
    pub(super) colleague: Option<String>,
    /// What waits for the viewer, and one more if there are more.
    pub(super) inbox: Vec<Event>,
    /// Every incident, open or ended, newest first.
    pub(super) incidents: Vec<Seq>,
    postable: Vec<EventType>,
}

impl FromRequestParts<Arc<Node>> for Visit {
    type Rejection = Refused;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, Refused> {
        let odd = || Refusal::invalid("this address can't be read", "follow a link in the console");
        let Path(path) =
            Path::<BTreeMap<String, String>>::from_request_parts(parts, node).await.map_err(|_| odd())?;
        let mut query: BTreeMap<String, String> =
            axum::extract::Query::try_from_uri(&parts.uri).map_err(|_| odd())?.0;
        query.retain(|_, value| !value.trim().is_empty());
        let space = path.get("space").cloned().unwrap_or_default();
        query.extend(path);
        let (session, colleague) = sign_in::visitor(node, &space, parts).await?;
        Ok(Self {
            colleague,
            page: parts.uri.path().trim_start_matches('/').into(),
            ..Self::open(node, &session, &space, query).await?
        })
    }
}

impl Visit {
    pub(super) async fn open(
        node: &Node,
        session: &Session,
        space: &str,
        query: BTreeMap<String, String>,
    ) -> Result<Self, Refusal> {
        let mut caller = node.visit(session, space)?;
        let mut past = None;
        let mut status = caller.status().await?;
        if let Some(at) = seq_in(&query, "at")?.map(|at| at.clamp(Seq(1), status.head)) {
            caller = caller.as_of(at).await?;
            past = Some((at, status.head));
            status = caller.status().await?;
        }
        let may_act = !session.is_read_only && past.is_none() && !status.archived;
        Ok(Self {
            session: session.clone(),
            colleague: None,
            postable: if may_act { caller.postable()? } else { Vec::new() },
            inbox: caller.inbox(&PageQuery { after: None, limit: Some(QUESTIONS + 1) }).await?.events,
            incidents: caller.incidents()?,
            spaces: node.spaces_of(session).await?,
            is_read_only: session.is_read_only,
            page: "now".into(),
            caller,
            status,
            query,
            past,
        })
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(|value| value.trim())
    }

    pub(super) fn seq(&self, name: &str) -> Result<Option<Seq>, Refusal> {
        seq_in(&self.query, name)
    }

    /// Whether to offer it. The kernel decides whether it passes.
    pub(super) fn may(&self, kind: Kind) -> bool {
        self.postable.contains(&kind.into())
    }

    pub(super) fn is_admin(&self) -> bool {
        self.status.you == AgentName::ADMIN
    }

    pub(super) fn is_human(&self) -> bool {
        self.is_admin() || self.status.agents.iter().any(|it| it.human && it.name == self.status.you)
    }

    pub(super) fn path(&self, page: &str) -> String {
        format!("/console/{}/{page}", self.status.space)
    }

    /// The address of a page, at the time that the viewer is at unless `query` has another.
    pub(super) fn link(&self, page: &str, query: &[(&str, &str)]) -> String {
        let at =
            self.past.map(|(at, _)| at.0.to_string()).filter(|_| query.iter().all(|(name, _)| *name != "at"));
        let pairs = query
            .iter()
            .copied()
            .chain(at.as_deref().map(|at| ("at", at)))
            .filter(|(_, value)| !value.is_empty());
        pairs.enumerate().fold(self.path(page), |mut link, (index, (name, value))| {
            _ = write!(link, "{}{name}=", if index == 0 { '?' } else { '&' });
            for byte in value.bytes() {
                _ = if byte.is_ascii_alphanumeric() || b"-_./".contains(&byte) {
                    write!(link, "{}", char::from(byte))
                } else {
                    write!(link, "%{byte:02X}")
                }
            }
            link
        })
    }

    pub(super) fn link_to_incident(&self, incident: Seq) -> String {
        self.link(&format!("incidents/{}", incident.0), &[])
    }

    pub(super) fn link_to(&self, seq: Seq) -> String {
        self.link(&format!("events/{}", seq.0), &[])
    }
}

fn seq_in(query: &BTreeMap<String, String>, name: &str) -> Result<Option<Seq>, Refusal> {
    let parse = |typed: &String| {
        typed.trim().parse().map_err(|hint| Refusal::invalid(format!("`{name}` names no event"), hint))
    };
    query.get(name).map(parse).transpose()
}
