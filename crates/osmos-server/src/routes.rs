//! Every route, once. The router, the OpenAPI document and the gateway between nodes all go by this table.

use std::sync::Arc;

use axum::{
    handler::Handler,
    routing::{MethodFilter, MethodRouter, on},
};
use osmos_model::{
    Drafts, Event,
    api::*,
    artifact::*,
    console::{Link, LinkRequest},
    doc::*,
    governance::{Erase, ErasurePreview},
    group::Groups,
    incident::{AlertBatch, Alerted},
    registry::{Ranking, WhoQuery},
    webhook::{self, Webhooks},
};
use osmos_node::Node;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::Value;

use crate::{a2a, alerts, handlers as h, mcp, telemetry};

const ARTIFACT: &str = "/v1/spaces/{space}/artifacts/{artifact}";
const BYTES: &str = "application/octet-stream";

pub(crate) type SchemaOf = fn(&mut SchemaGenerator) -> Schema;

pub(crate) struct Route {
    /// What a generated client calls it.
    pub(crate) name: &'static str,
    pub(crate) method: &'static str,
    pub(crate) path: &'static str,
    pub(crate) handler: MethodRouter<Arc<Node>>,
    pub(crate) summary: &'static str,
    pub(crate) is_open: bool,
    pub(crate) query: Option<SchemaOf>,
    /// A media type and a schema.
    pub(crate) request: Option<(&'static str, SchemaOf)>,
    pub(crate) statuses: &'static [u16],
    pub(crate) reply: (&'static str, SchemaOf),
    pub(crate) purpose: Purpose,
}

/// What the gateway has to know of a route, to find its space and to tell whether it may be sent again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// It names no space, and is for that of its token.
    ForToken,
    /// It is for this node, and only its token is for a space.
    Metrics,
    SetTeam,
    Post,
    /// It streams to a client that asks for that.
    Stream,
    Brief,
    Renewal,
    Upload,
    Mcp,
    A2a,
    Other,
}

/// The event, or for an array of drafts the array of events.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes a reply")]
enum Posted {
    One(Box<Event>),
    Many(Vec<Event>),
}

#[rustfmt::skip]
pub(crate) fn all() -> Vec<Route> {
    vec![
        route::<Value, _>("health", "get", "/healthz", h::health, "Whether the server is up").open(),
        route::<Value, _>("ready", "get", "/readyz", h::ready, "Whether it reaches its store, and is not stopping").open(),
        route::<Value, _>("get_openapi", "get", "/v1/openapi.json", h::openapi, "The OpenAPI document").open(),
        route::<String, _>("get_metrics", "get", "/metrics", telemetry::metrics, "The node's metrics, for the admin or a token for metrics").gives(telemetry::METRICS_TYPE).serving(Purpose::Metrics),
        route::<Spaces, _>("list_spaces", "get", "/v1/spaces", h::spaces, "The spaces that the token opens").serving(Purpose::ForToken),
        route::<TeamApplied, _>("set_team", "put", "/v1/spaces/{space}", h::set_team,
            "Admin: create or update the space from a team file").takes_toml().replies(&[200, 201]).serving(Purpose::SetTeam),
        route::<Spaces, _>("delete_space", "delete", "/v1/spaces/{space}", h::delete, "Admin: delete an archived space and its log, for good"),
        route::<Status, _>("get_status", "get", "/v1/spaces/{space}", h::status,
            "The agents, the intents, and your leases"),
        route::<Posted, _>("post_events", "post", "/v1/spaces/{space}/events", h::post,
            "Post a draft, or an array that commits together").asks::<PostQuery>()
            .takes::<Drafts>().replies(&[200, 201]).serving(Purpose::Post),
        route::<Page, _>("list_events", "get", "/v1/spaces/{space}/events", h::events,
            "A page of the log, or a stream of it").asks::<EventsQuery>().serving(Purpose::Stream),
        route::<Event, _>("get_event", "get", "/v1/spaces/{space}/events/{seq}", h::event, "One event"),
        route::<Delivery, _>("get_delivery", "get", "/v1/spaces/{space}/events/{seq}/delivery", h::delivery,
            "What your event costs, and how far it has got"),
        route::<Why, _>("get_why", "get", "/v1/spaces/{space}/events/{seq}/why", h::why,
            "Admin: why an agent's brief shows the event, or doesn't").asks::<WhyQuery>(),
        route::<Brief, _>("brief", "post", "/v1/spaces/{space}/brief", h::brief,
            "Your brief").takes::<BriefRequest>().serving(Purpose::Brief),
        route::<Leases, _>("renew", "post", "/v1/spaces/{space}/renew", h::renew,
            "Renew your leases, and report your presence").takes::<RenewRequest>().serving(Purpose::Renewal),
        route::<Leases, _>("lapse", "post", "/v1/spaces/{space}/lapse", h::lapse,
            "Let your leases lapse now, after a crash").takes::<LeaseRequest>(),
        route::<Tasks, _>("list_tasks", "get", "/v1/spaces/{space}/tasks", h::tasks,
            "A page of the open tasks").asks::<PageQuery>(),
        route::<TaskReport, _>("get_task", "get", "/v1/spaces/{space}/tasks/{seq}", h::task, "One task, open or ended"),
        route::<Page, _>("list_claims", "get", "/v1/spaces/{space}/claims", h::claims,
            "A page of the live claims").asks::<PageQuery>(),
        route::<Page, _>("list_inbox", "get", "/v1/spaces/{space}/inbox", h::inbox,
            "A page of what waits for your reply or answer").asks::<PageQuery>(),
        route::<Stakes, _>("get_stakes", "get", "/v1/spaces/{space}/inbox/{seq}", h::stakes,
            "What bears on a question in your inbox"),
        route::<Page, _>("list_dissent", "get", "/v1/spaces/{space}/dissent", h::dissent,
            "The disagreements that still stand"),
        route::<Types, _>("list_types", "get", "/v1/spaces/{space}/types", h::types,
            "The types that you may post, with their schemas"),
        route::<Documents, _>("list_docs", "get", "/v1/spaces/{space}/docs", h::documents, "The documents that you may read"),
        route::<Document, _>("get_doc", "get", "/v1/spaces/{space}/docs/{doc}", h::document,
            "A document").asks::<DocQuery>(),
        route::<Page, _>("list_doc_edits", "get", "/v1/spaces/{space}/docs/{doc}/history", h::edits,
            "A page of a document's edits").asks::<HistoryQuery>(),
        route::<Artifacts, _>("list_artifacts", "get", "/v1/spaces/{space}/artifacts", h::artifacts, "The artifacts that you may read"),
        route::<String, _>("get_artifact", "get", ARTIFACT, h::artifact, "An artifact's bytes").asks::<ArtifactQuery>().gives(BYTES),
        route::<Event, _>("submit_artifact", "put", ARTIFACT, h::upload,
            "Submit these bytes as an artifact's new version").asks::<UploadQuery>().takes_bytes().replies(&[200, 201]).serving(Purpose::Upload),
        route::<ErasurePreview, _>("preview_erasure", "post", "/v1/spaces/{space}/erasure-preview", h::preview_erasure,
            "What an `erase` with this body would change").takes::<Erase>(),
        route::<Groups, _>("list_groups", "get", "/v1/spaces/{space}/groups", h::groups, "The open groups and incidents that you are in"),
        route::<Alerted, _>("post_alerts", "post", "/v1/spaces/{space}/alerts", alerts::receive,
            "Alertmanager's webhook").takes::<AlertBatch>(),
        route::<Ranking, _>("rank_agents", "get", "/v1/spaces/{space}/who", h::who,
            "The agents, by their records in a class of task").asks::<WhoQuery>(),
        route::<Hits, _>("search", "get", "/v1/spaces/{space}/search", h::search,
            "Search the events and documents").asks::<SearchQuery>(),
        route::<Value, _>("mcp", "post", mcp::PATH, mcp::serve, "MCP, on streamable HTTP").takes::<Value>().serving(Purpose::Mcp),
        route::<Value, _>("get_agent_card", "get", "/v1/spaces/{space}/.well-known/agent-card.json", a2a::card, "The space's A2A card").open(),
        route::<Value, _>("a2a", "post", a2a::PATH, a2a::serve, "A2A, on JSON-RPC").takes::<Value>().serving(Purpose::A2a),
        route::<Token, _>("join", "post", "/v1/spaces/{space}/agents", h::join,
            "Join, with an invitation or the admin's token").takes::<JoinRequest>().replies(&[201]),
        route::<Revoked, _>("remove_agent", "delete", "/v1/spaces/{space}/agents/{agent}", h::remove,
            "Admin: remove an agent"),
        route::<Token, _>("issue_token", "post", "/v1/spaces/{space}/agents/{agent}/tokens", h::issue,
            "Admin: make a token").takes::<TokenRequest>().replies(&[201]),
        route::<Revoked, _>("revoke_tokens", "delete", "/v1/spaces/{space}/agents/{agent}/tokens", h::revoke,
            "Admin: revoke an agent's tokens").asks::<RevokeQuery>(),
        route::<Token, _>("issue_invitation", "post", "/v1/spaces/{space}/roles/{role}/invitations", h::invite,
            "Admin: make an invitation").takes::<TokenRequest>().replies(&[201]),
        route::<Revoked, _>("revoke_invitations", "delete", "/v1/spaces/{space}/roles/{role}/invitations", h::uninvite,
            "Admin: revoke a role's invitations").asks::<RevokeQuery>(),
        route::<Tokens, _>("list_tokens", "get", "/v1/spaces/{space}/tokens", h::tokens, "Admin: the tokens and invitations"),
        route::<Token, _>("issue_metrics_token", "post", "/v1/spaces/{space}/metrics-tokens", h::issue_for_metrics,
            "Admin: make a token that opens only /metrics").takes::<TokenRequest>().replies(&[201]),
        route::<Revoked, _>("revoke_metrics_tokens", "delete", "/v1/spaces/{space}/metrics-tokens", h::revoke_for_metrics,
            "Admin: revoke those").asks::<RevokeQuery>(),
        route::<Link, _>("make_console_link", "post", "/v1/spaces/{space}/console-links", h::console_link,
            "Make a link that signs in to the console as you, once").takes::<LinkRequest>().replies(&[201]),
        route::<Webhooks, _>("list_webhooks", "get", "/v1/spaces/{space}/webhooks", h::webhooks, "Admin: the webhooks"),
        route::<Webhooks, _>("set_webhook", "put", "/v1/spaces/{space}/webhooks/{webhook}", h::set_webhook,
            "Admin: set a webhook").takes::<webhook::Webhook>(),
        route::<Webhooks, _>("remove_webhook", "delete", "/v1/spaces/{space}/webhooks/{webhook}", h::remove_webhook,
            "Admin: remove a webhook"),
        route::<Status, _>("archive", "put", "/v1/spaces/{space}/archive", h::archive, "Admin: make the space read-only"),
        route::<Status, _>("unarchive", "delete", "/v1/spaces/{space}/archive", h::unarchive, "Admin: open it again"),
    ]
}

fn route<R: JsonSchema, T: 'static>(
    name: &'static str,
    method: &'static str,
    path: &'static str,
    handler: impl Handler<T, Arc<Node>>,
    summary: &'static str,
) -> Route {
    let filter = match method {
        "post" => MethodFilter::POST,
        "put" => MethodFilter::PUT,
        "delete" => MethodFilter::DELETE,
        _ => MethodFilter::GET,
    };
    let handler = on(filter, handler);
    let reply = SchemaGenerator::subschema_for::<R>;
    Route {
        name,
        method,
        path,
        handler,
        summary,
        is_open: false,
        query: None,
        request: None,
        statuses: &[200],
        reply: ("application/json", reply),
        purpose: Purpose::Other,
    }
}

impl Route {
    /// Its path as the router takes it. An artifact's name may have slashes in it.
    pub(crate) fn pattern(&self) -> String {
        self.path.replace("{artifact}", "{*artifact}")
    }

    fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    fn asks<Q: JsonSchema>(self) -> Self {
        Self { query: Some(Q::json_schema), ..self }
    }

    fn takes<B: JsonSchema>(self) -> Self {
        Self { request: Some(("application/json", SchemaGenerator::subschema_for::<B>)), ..self }
    }

    fn takes_toml(self) -> Self {
        Self { request: Some(("application/toml", String::json_schema)), ..self }
    }

    fn takes_bytes(self) -> Self {
        Self { request: Some((BYTES, String::json_schema)), ..self }
    }

    fn gives(self, media_type: &'static str) -> Self {
        Self { reply: (media_type, String::json_schema), ..self }
    }

    fn replies(self, statuses: &'static [u16]) -> Self {
        Self { statuses, ..self }
    }

    fn serving(self, purpose: Purpose) -> Self {
        Self { purpose, ..self }
    }
}
