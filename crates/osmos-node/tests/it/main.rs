//! Stories of a real node, on a store in memory and on virtual time.
#![allow(clippy::unwrap_used)]

mod approvals;
mod artifacts;
mod attribution;
mod board;
mod briefs;
mod calls;
mod channels;
mod consensus;
mod dissent;
mod documents;
mod drafts;
mod embed;
mod erasure;
mod evolution;
mod faults;
mod gates;
mod groups;
mod halts;
mod humans;
mod immune;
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
mod simulation;
mod subagents;
mod tasks;
mod team;
mod waits;
