//! Stories of a real node, on a store in memory and on virtual time.
#![allow(clippy::unwrap_used)]

mod artifacts;
mod board;
mod briefs;
mod consensus;
mod documents;
mod drafts;
mod faults;
mod gates;
mod groups;
mod humans;
mod incidents;
mod intents;
mod log;
mod mail;
mod members;
mod quorums;
mod reactions;
mod registry;
mod search;
mod secrecy;
mod subagents;
mod tasks;
mod team;
