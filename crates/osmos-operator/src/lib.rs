//! The Kubernetes operator: it makes each `Team` a space, a Secret for each agent, and their workloads.
//!
//! This crate is internal. Its Rust API may change in any release.

mod children;
mod controller;
mod fault;
mod journal;
mod manifests;
mod names;
mod operator;
mod plan;
mod reconcile;
mod resource;
mod space;
mod status;

pub use self::{controller::run, operator::Settings, resource::Team};
