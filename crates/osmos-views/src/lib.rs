//! What a reader is shown of a space: its brief, and the hits of a search.
//!
//! A view only reads. It gets each event through the kernel's gate, and the node fetches what it asks for.
//!
//! This crate is internal. Its Rust API may change in any release.

mod brief;
mod followers;
mod search;

pub use self::{
    brief::{Backlog, Briefing, Missed, Sleepers, budget},
    followers::Followers,
    search::Search,
};
