//! The medium's tools, defined once: what each takes, what it reads, and which drafts it makes.
//! The MCP door and the runner's models both use them.
//!
//! This crate is internal. Its Rust API may change in any release.

mod args;
mod medium;
mod reads;
mod table;
mod writes;

pub use self::{
    args::Args,
    medium::Medium,
    reads::{PageSize, read, search},
    table::{Action, Reading, TOOLS, Tool, Writing},
    writes::{describe, drafts, in_tool_words},
};
