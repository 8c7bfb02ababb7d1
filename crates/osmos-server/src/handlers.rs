//! A function for each route.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header},
    response::IntoResponse,
};
use osmos_model::{
    Code, Drafts, Refusal,
    api::{
        BriefRequest, COST_HEADER, EventsQuery, JoinRequest, LeaseRequest, PageQuery, PostQuery,
        RenewRequest, RevokeQuery, SearchQuery, TokenRequest, WhyQuery,
    },
    artifact::{ArtifactQuery, UploadQuery},
    console::{Link, LinkRequest},
    doc::{DocQuery, HistoryQuery},
    limits, parse_json,
    registry::WhoQuery,
    text::quoted,
    webhook::Webhook,
};
use osmos_node::{Holder, Node};

use crate::{
    body::{Bytes, Json},
    stream,
    wire::{Admin, Bearer, Named, Problem, Query, Reply, Token, header_text, json, ok, wants_stream},
};

pub(crate) async fn health() -> Reply {
    ok(&serde_json::json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))
}

pub(crate) async fn ready(State(node): State<Arc<Node>>) -> Reply {
    node.check_ready()?;
    health().await
}

pub(crate) async fn openapi() -> Reply {
    ok(&crate::openapi())
}

pub(crate) async fn no_route(method: Method, uri: Uri) -> Problem {
    let detail = format!("there is no route {method} {}", quoted(uri.path()));
    Refusal::new(Code::NotFound, detail, "/v1/openapi.json lists the routes").into()
}

pub(crate) async fn spaces(State(node): State<Arc<Node>>, Token(token): Token) -> Reply {
    ok(&node.spaces(&token).await?)
}

pub(crate) async fn set_team(
    State(node): State<Arc<Node>>,
    Admin(token): Admin,
    Named(space): Named,
    Bytes(file): Bytes,
) -> Reply {
    let applied = node.set_team(&space, &token, &file).await?;
    Ok(json(if applied.created { StatusCode::CREATED } else { StatusCode::OK }, &applied))
}

pub(crate) async fn delete(State(node): State<Arc<Node>>, Token(token): Token, Named(space): Named) -> Reply {
    node.delete(&space, &token).await?;
    ok(&node.spaces(&token).await?)
}

pub(crate) async fn status(Bearer(caller): Bearer) -> Reply {
    ok(&caller.status().await?)
}

pub(crate) async fn join(Bearer(caller): Bearer, Json(request): Json<JoinRequest>) -> Reply {
    Ok(json(StatusCode::CREATED, &caller.join(request).await?))
}

pub(crate) async fn remove(Bearer(caller): Bearer, Named(agent): Named) -> Reply {
    ok(&caller.remove(agent).await?)
}

pub(crate) async fn issue(
    Bearer(caller): Bearer,
    Named(agent): Named,
    Json(request): Json<TokenRequest>,
) -> Reply {
    Ok(json(StatusCode::CREATED, &caller.issue(Holder::Agent(agent), request).await?))
}

pub(crate) async fn revoke(
    Bearer(caller): Bearer,
    Named(agent): Named,
    Query(query): Query<RevokeQuery>,
) -> Reply {
    ok(&caller.revoke(Holder::Agent(agent), query).await?)
}

pub(crate) async fn invite(
    Bearer(caller): Bearer,
    Named(role): Named,
    Json(request): Json<TokenRequest>,
) -> Reply {
    Ok(json(StatusCode::CREATED, &caller.issue(Holder::Role(role), request).await?))
}

pub(crate) async fn uninvite(
    Bearer(caller): Bearer,
    Named(role): Named,
    Query(query): Query<RevokeQuery>,
) -> Reply {
    ok(&caller.revoke(Holder::Role(role), query).await?)
}

pub(crate) async fn tokens(Bearer(caller): Bearer) -> Reply {
    ok(&caller.tokens().await?)
}

pub(crate) async fn issue_for_metrics(Bearer(caller): Bearer, Json(request): Json<TokenRequest>) -> Reply {
    Ok(json(StatusCode::CREATED, &caller.issue(Holder::Metrics, request).await?))
}

pub(crate) async fn revoke_for_metrics(Bearer(caller): Bearer, Query(query): Query<RevokeQuery>) -> Reply {
    ok(&caller.revoke(Holder::Metrics, query).await?)
}

pub(crate) async fn post(
    Bearer(caller): Bearer,
    Query(query): Query<PostQuery>,
    Bytes(body): Bytes,
) -> Reply {
    let drafts = Drafts::parse(&body)?;
    let is_array = matches!(drafts, Drafts::Many(_)) || query.dry_run == Some(true);
    let posted = caller.post_with(drafts, query).await?;
    let status = if posted.replayed { StatusCode::OK } else { StatusCode::CREATED };
    let mut response =
        if is_array { json(status, &posted.events) } else { json(status, &posted.events.first()) };
    if let Ok(cost) = HeaderValue::try_from(posted.cost.to_header()) {
        response.headers_mut().insert(COST_HEADER, cost);
    }
    Ok(response)
}

pub(crate) async fn events(
    Bearer(caller): Bearer,
    headers: HeaderMap,
    Query(query): Query<EventsQuery>,
) -> Reply {
    let filter = caller.filter(&query)?;
    if !wants_stream(&headers) {
        let page = PageQuery { after: query.after, limit: query.limit };
        return ok(&caller.filtered_events(&page, &filter).await?);
    }
    // A browser that reconnects sends its first URL again, so the header has to win.
    let after = match header_text(&headers, "last-event-id") {
        "" => query.after,
        id => Some(id.parse().map_err(|hint| Refusal::invalid("`Last-Event-ID` is not a seq", hint))?),
    };
    stream::open(caller, after, filter).await
}

pub(crate) async fn event(Bearer(caller): Bearer, named: Named) -> Reply {
    ok(&caller.event(named.seq()?).await?)
}

pub(crate) async fn delivery(Bearer(caller): Bearer, named: Named) -> Reply {
    ok(&caller.delivery(named.seq()?).await?)
}

pub(crate) async fn why(Bearer(caller): Bearer, named: Named, Query(query): Query<WhyQuery>) -> Reply {
    ok(&caller.why(named.seq()?, &query.agent).await?)
}

pub(crate) async fn brief(Bearer(caller): Bearer, Json(request): Json<BriefRequest>) -> Reply {
    ok(&caller.brief(request).await?)
}

pub(crate) async fn renew(Bearer(caller): Bearer, Json(request): Json<RenewRequest>) -> Reply {
    ok(&caller.renew(request).await?)
}

pub(crate) async fn preview_erasure(Bearer(caller): Bearer, Bytes(body): Bytes) -> Reply {
    ok(&caller.preview_erasure(&parse_json(&body)?).await?)
}

pub(crate) async fn lapse(Bearer(caller): Bearer, Json(request): Json<LeaseRequest>) -> Reply {
    ok(&caller.lapse(request).await?)
}

pub(crate) async fn task(Bearer(caller): Bearer, named: Named) -> Reply {
    ok(&caller.task(named.seq()?).await?)
}

pub(crate) async fn claims(Bearer(caller): Bearer, Query(query): Query<PageQuery>) -> Reply {
    ok(&caller.claims(&query).await?)
}

pub(crate) async fn tasks(Bearer(caller): Bearer, Query(query): Query<PageQuery>) -> Reply {
    ok(&caller.tasks(&query).await?)
}

pub(crate) async fn inbox(Bearer(caller): Bearer, Query(query): Query<PageQuery>) -> Reply {
    ok(&caller.inbox(&query).await?)
}

pub(crate) async fn types(Bearer(caller): Bearer) -> Reply {
    ok(&caller.types()?)
}

pub(crate) async fn documents(Bearer(caller): Bearer) -> Reply {
    ok(&caller.documents()?)
}

pub(crate) async fn document(
    Bearer(caller): Bearer,
    Named(doc): Named,
    Query(query): Query<DocQuery>,
) -> Reply {
    ok(&caller.document(&doc, &query).await?)
}

pub(crate) async fn edits(
    Bearer(caller): Bearer,
    Named(doc): Named,
    Query(query): Query<HistoryQuery>,
) -> Reply {
    ok(&caller.edits(&doc, query).await?)
}

pub(crate) async fn search(Bearer(caller): Bearer, Query(query): Query<SearchQuery>) -> Reply {
    ok(&caller.search(&query).await?)
}

pub(crate) async fn artifacts(Bearer(caller): Bearer) -> Reply {
    ok(&caller.artifacts()?)
}

/// As a download, so that no browser runs what an agent wrote.
pub(crate) async fn artifact(
    Bearer(caller): Bearer,
    Named(name): Named,
    Query(query): Query<ArtifactQuery>,
) -> Reply {
    let headers = [(header::CONTENT_DISPOSITION, "attachment"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, caller.artifact(&name, &query).await?).into_response())
}

pub(crate) async fn upload(
    Bearer(caller): Bearer,
    Named(name): Named,
    Query(query): Query<UploadQuery>,
    Bytes(mut bytes): Bytes<{ limits::ARTIFACT_BYTES }>,
) -> Reply {
    let posted = caller.upload(&name, query, bytes.take()).await?;
    Ok(json(if posted.replayed { StatusCode::OK } else { StatusCode::CREATED }, &posted.events.first()))
}

pub(crate) async fn groups(Bearer(caller): Bearer) -> Reply {
    ok(&caller.groups().await?)
}

pub(crate) async fn who(Bearer(caller): Bearer, Query(query): Query<WhoQuery>) -> Reply {
    ok(&caller.who(&query.class)?)
}

pub(crate) async fn stakes(Bearer(caller): Bearer, named: Named) -> Reply {
    ok(&caller.stakes_in_inbox(named.seq()?).await?)
}

pub(crate) async fn dissent(Bearer(caller): Bearer) -> Reply {
    ok(&caller.dissent().await?)
}

pub(crate) async fn webhooks(Bearer(caller): Bearer) -> Reply {
    ok(&caller.webhooks()?)
}

pub(crate) async fn set_webhook(
    Bearer(caller): Bearer,
    Named(name): Named,
    Json(webhook): Json<Webhook>,
) -> Reply {
    ok(&caller.set_webhook(&name, Some(webhook)).await?)
}

pub(crate) async fn remove_webhook(Bearer(caller): Bearer, Named(name): Named) -> Reply {
    ok(&caller.set_webhook(&name, None).await?)
}

pub(crate) async fn archive(Bearer(caller): Bearer) -> Reply {
    caller.archive(true).await?;
    ok(&caller.status().await?)
}

pub(crate) async fn unarchive(Bearer(caller): Bearer) -> Reply {
    caller.archive(false).await?;
    ok(&caller.status().await?)
}

pub(crate) async fn console_link(
    State(node): State<Arc<Node>>,
    _: Bearer,
    Token(token): Token,
    Named(space): Named,
    Json(request): Json<LinkRequest>,
) -> Reply {
    Ok(json(
        StatusCode::CREATED,
        &Link { path: format!("/sign-in/{}", node.make_link(&space, &token, request.read_only)?) },
    ))
}
