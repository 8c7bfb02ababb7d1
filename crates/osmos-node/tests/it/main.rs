//! Stories of a real node, on a store in memory and on virtual time.
#![allow(clippy::unwrap_used)]

mod board;
mod briefs;
mod documents;
mod drafts;
mod faults;
mod gates;
mod humans;
mod intents;
mod log;
mod mail;
mod members;
mod search;
mod secrecy;
mod subagents;
mod tasks;
mod team;
