//! The real binary, in scratch folders and on loopback.
#![allow(clippy::unwrap_used)]

mod cli;
mod crash;
mod docs;
mod hold;
mod http;
mod incident;
mod models;
mod ollama;
mod replay;
mod runner;
mod scratch;
mod server;
mod terminal;
mod traces;
