//! Puts tool calls under a team's rules. [`calls`] is what the runner shares with the guard. The rest is the guard: a
//! proxy in front of an MCP server, which is a client of the medium like any other.
//!
//! ```text
//! agent ─► door (stdio, HTTP) ─► proxy ─► upstream (a process, a URL)
//!                                  │ tools/call only
//!                                  ▼
//!                       admit ─► call ─► the log
//! ```
//!
//! Inside, every exchange has the shape of streamable HTTP, so each door and each upstream is written once. Messages stay
//! the text that they came as, so the guard passes on what it has never heard of.
//!
//! This crate is internal. Its Rust API may change in any release.

mod admit;
mod call;
pub mod calls;
mod catalog;
mod doors;
mod draft;
mod exchange;
mod message;
mod outcome;
mod proxy;
mod replay;
mod round;
mod upstream;
mod wording;

pub use self::{
    doors::{serve_http, serve_stdio},
    draft::draft_about,
    proxy::Settings,
};

/// A text that is never made twice.
fn unique() -> String {
    let [high, low] = [(); 2].map(|()| getrandom::u64().expect("the system has a source of randomness"));
    format!("{high:016x}{low:016x}")
}
