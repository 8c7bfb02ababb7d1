//! Studies logs and transcripts after the fact. It reads only what a client can, and does no I/O.
//!
//! This crate is internal. Its Rust API may change in any release.

mod blame;
mod log;
mod transcript;

pub use self::{
    blame::{Blame, Category, Fault, Suspect},
    log::Log,
    transcript::{Message, Transcript},
};
