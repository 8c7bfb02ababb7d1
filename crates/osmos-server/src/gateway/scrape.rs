//! Metrics are each node's own, but only its space's node knows a token. So that node is asked first, and then this one answers.

use std::time::Duration;

use axum::{http::StatusCode, response::Response};
use osmos_model::Digest;
use tokio::time::timeout;

use super::Forwarding;
use crate::{telemetry::Vouched, wire::Token};

/// Prometheus gives a scrape ten seconds.
const PATIENCE: Duration = Duration::from_secs(2);

impl Forwarding {
    /// Metrics matter most while the database is down, so a token that was good stays so until its node says otherwise.
    pub(super) async fn scrape(&self) -> Response {
        let token = Token::among(&self.request.parts.headers).map(|Token(token)| token).unwrap_or_default();
        let hash = Digest::of(token.as_bytes());
        let scrapers = &self.gateway.scrapers;
        let was_good = scrapers.lock().contains(&hash);
        let verdict =
            if was_good { timeout(PATIENCE, self.deliver()).await.ok() } else { Some(self.deliver().await) };
        match verdict {
            Some(verdict) if verdict.status().is_success() => _ = scrapers.lock().insert(hash),
            Some(verdict) if !was_good || verdict.status() != StatusCode::SERVICE_UNAVAILABLE => {
                scrapers.lock().remove(&hash);
                return verdict;
            }
            Some(_) | None => {}
        }
        let mut request = self.request.to_request(&self.gateway.node);
        request.extensions_mut().insert(Vouched);
        self.next.clone().run(request).await
    }
}
