//! What a reader is shown of a space: its brief, and the hits of a search.
//!
//! A view only reads. It ranks by what its reader may see of the indexes, and gets each event through the kernel's gate.
//! The node looks up and fetches what it asks for.
//!
//! This crate is internal. Its Rust API may change in any release.

mod brief;
mod filter;
mod followers;
pub mod incidents;
pub mod index;
mod matching;
mod passage;
mod scope;
mod search;
pub mod selection;

pub use self::{
    brief::{Briefing, Sleepers, budget},
    filter::{Filter, TypedFilter},
    followers::Followers,
    search::Search,
};
