//! The node's metrics, for Prometheus.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Extension, extract::State, http::header, response::IntoResponse};
use osmos_model::{Code, Refusal, SpaceName, api::Gauges};
use osmos_node::{Node, Totals};
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use super::Traffic;
use crate::wire::{Reply, Token};

pub(crate) const METRICS_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Marks a request whose token its space's node has accepted. No header can.
#[derive(Clone)]
pub(crate) struct Vouched;

type Gauge = (&'static str, &'static str, fn(&Gauges) -> usize);

const GAUGES: [Gauge; 10] = [
    ("space_head", "The seq of the newest event.", |it| it.head.0 as usize),
    ("space_agents", "Agents in the space.", |it| it.agents),
    ("space_open_tasks", "Tasks that have not ended.", |it| it.tasks),
    ("space_live_claims", "Claims that are live.", |it| it.claims),
    ("space_intents", "Intents that have not ended.", |it| it.intents),
    ("space_questions", "Events that wait for a human.", |it| it.questions),
    ("space_halts", "Halts that stand.", |it| it.halts),
    ("space_open_incidents", "Incidents that have not ended.", |it| it.incidents),
    ("space_firing_alerts", "Alerts of those incidents that have not resolved.", |it| it.firing_alerts),
    ("space_oldest_incident_seconds", "The age of the oldest of them, or 0.", |it| it.oldest_incident_s),
];

pub(crate) async fn metrics(
    State(node): State<Arc<Node>>,
    Extension(traffic): Extension<Arc<Traffic>>,
    vouched: Option<Extension<Vouched>>,
    Token(token): Token,
) -> Reply {
    if vouched.is_none() {
        node.require_scraper(&token)?;
    }
    let (totals, spaces) = node.readings();
    let text = render(&node, &traffic, &totals, &spaces)
        .map_err(|error| Refusal::new(Code::Unavailable, error.to_string(), "report this as a bug"))?;
    Ok(([(header::CONTENT_TYPE, METRICS_TYPE)], text).into_response())
}

/// Most figures are read from the node at each scrape, so each scrape has a registry of its own.
fn render(
    node: &Node,
    traffic: &Traffic,
    totals: &Totals,
    spaces: &BTreeMap<SpaceName, Gauges>,
) -> prometheus::Result<String> {
    const NO_LABELS: &[&str] = &[];
    let registry = Registry::new_custom(Some("osmos".into()), None)?;
    let gauge = |name: &str, help: &str, labels: &[&str]| {
        let gauge = GaugeVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(gauge.clone())).map(|()| gauge)
    };
    let counter = |name: &str, help: &str, labels: &[&str]| {
        let counter = CounterVec::new(Opts::new(name, help), labels)?;
        registry.register(Box::new(counter.clone())).map(|()| counter)
    };

    gauge("build_info", "The release that runs.", &["version"])?
        .with_label_values(&[env!("CARGO_PKG_VERSION")])
        .set(1.0);
    gauge("spaces", "Spaces that are loaded on this node.", NO_LABELS)?
        .with_label_values(NO_LABELS)
        .set(spaces.len() as f64);
    for (name, help, read) in GAUGES {
        let by_space = gauge(name, help, &["space"])?;
        for (space, gauges) in spaces {
            by_space.with_label_values(&[space]).set(read(gauges) as f64);
        }
    }
    for (name, help, label, counts) in [
        ("events_total", "Events committed.", "type", &totals.events),
        ("refusals_total", "Writes refused, through any door.", "code", &totals.refusals),
    ] {
        let by_label = counter(name, help, &[label])?;
        for (value, count) in counts {
            by_label.with_label_values(&[value]).inc_by(*count as f64);
        }
    }
    let spans_lost = traffic.spans_lost.get() + totals.untapped;
    for (name, help, total) in [
        ("model_tokens_total", "Tokens in usage events.", totals.spend.tokens as f64),
        ("model_cost_total", "Money in usage events.", totals.spend.cost),
        ("spans_lost_total", "Spans left out, because the collector was slow or down.", spans_lost as f64),
    ] {
        counter(name, help, NO_LABELS)?.with_label_values(NO_LABELS).inc_by(total);
    }
    registry.register(Box::new(traffic.spans_sent.clone()))?;
    registry.register(Box::new(traffic.requests.clone()))?;
    registry.register(Box::new(node.commit_durations()))?;
    TextEncoder::new().encode_to_string(&registry.gather())
}
