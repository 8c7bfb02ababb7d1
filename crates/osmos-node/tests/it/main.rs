//! Stories of a real node, on a store in memory and on virtual time.
#![allow(clippy::unwrap_used)]

mod briefs;
mod drafts;
mod faults;
mod gates;
mod humans;
mod intents;
mod log;
mod mail;
mod members;
mod secrecy;
mod tasks;
mod team;
