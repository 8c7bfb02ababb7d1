//! Counts and logs each request by its route. A path may hold a secret, so none is recorded.

use std::{net::SocketAddr, sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::Response,
};
use osmos_node::BUCKETS_S;
use prometheus::{HistogramOpts, HistogramVec, IntCounter};

use super::refused_tokens::RefusedTokens;
use crate::wire::Token;

pub(crate) struct Traffic {
    pub(super) requests: HistogramVec,
    pub(super) spans_sent: IntCounter,
    pub(super) spans_lost: IntCounter,
    refused_tokens: RefusedTokens,
}

impl Traffic {
    pub(crate) fn new() -> prometheus::Result<Self> {
        let requests = HistogramOpts::new("http_request_duration_seconds", "Time until a reply began.");
        Ok(Self {
            requests: HistogramVec::new(requests.buckets(BUCKETS_S.into()), &["method", "route", "status"])?,
            spans_sent: IntCounter::new("spans_sent_total", "Spans that the collector took.")?,
            spans_lost: IntCounter::new("spans_given_up", "Spans that the collector did not take.")?,
            refused_tokens: RefusedTokens::default(),
        })
    }
}

pub(crate) async fn observe(
    State(traffic): State<Arc<Traffic>>,
    mut request: Request,
    next: Next,
) -> Response {
    let began = Instant::now();
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("none", MatchedPath::as_str);
    let method = ["GET", "POST", "PUT", "DELETE"]
        .into_iter()
        .find(|method| request.method() == *method)
        .unwrap_or("other");
    request.extensions_mut().insert(traffic.clone());

    let authorization = request.headers().get(AUTHORIZATION).cloned();
    let sender = request.extensions().get::<SocketAddr>().copied();

    let response = next.run(request).await;
    let status = response.status();
    if status == StatusCode::UNAUTHORIZED {
        let token =
            authorization.as_ref().and_then(Token::of_header).or(response.extensions().get().cloned());
        if let Some(Token(token)) = token {
            traffic.refused_tokens.note(&token, route, sender);
        }
    }
    let seconds = began.elapsed().as_secs_f64();
    tracing::debug!(method, route, status = status.as_u16(), seconds, "served a request");
    traffic.requests.with_label_values(&[method, route, status.as_str()]).observe(seconds);
    response
}
