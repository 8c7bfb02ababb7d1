//! The real binary, in scratch folders and on loopback.
#![allow(clippy::unwrap_used)]

mod analyze;
mod blame;
mod care;
mod cli;
mod coders;
mod conversations;
mod crash;
#[path = "../../../../tests/database.rs"]
mod database;
mod docs;
mod embeddings;
mod evidence;
mod halts;
mod hold;
mod hooks;
mod host;
mod http;
mod import;
mod incident;
mod inputs;
mod lab;
mod mcp;
mod merging;
mod models;
mod ollama;
mod pipe;
mod postgres;
mod project;
mod protocol;
mod relay;
mod replay;
mod repo;
mod runner;
mod scratch;
mod scripted;
mod seats;
mod server;
mod setup;
mod sign_in;
mod teams;
mod terminal;
mod tools;
mod traces;
mod webhooks;
mod worker;
