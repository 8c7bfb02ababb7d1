//! What an operator sees of a node: metrics, a line for each request, and traces.

mod export;
mod metrics;
mod names;
mod refused_tokens;
mod requests;
mod spans;

pub(crate) use self::{
    export::Collector,
    metrics::{METRICS_TYPE, Vouched, metrics},
    requests::{Traffic, observe},
};
