//! Joins coding agents to a repository's space: the daemon, seats, hooks, settings and MCP on stdio.
//! It is a client like any other.
//!
//! This crate is internal. Its Rust API may change in any release.

pub mod daemon;
pub mod hook;
pub mod relay;
pub mod settings;

mod done;
mod files;
mod link;
mod memo;
mod presence;
mod process;
mod project;
mod seats;

pub use osmos_repo::Result;

pub use self::{
    done::{done, merge},
    link::{Loan, agent_above, unknown_clients_agents},
    presence::keep,
    process::Process,
    project::{DEFAULT_TEAM, Project, SPACE},
};
