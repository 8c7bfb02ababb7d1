//! What a protocol costs, which one works best, and what happened in a run.
//!
//! This crate is internal. Its Rust API may change in any release.

pub mod analyze;
mod blame;
pub mod cost;
mod dice;
pub mod evolve;
pub mod experiment;
mod log;
mod markup;
mod space;
mod transcript;

pub use self::{
    blame::{Blame, Category, Fault, Suspect},
    dice::Dice,
    log::Log,
    transcript::{Message, Transcript},
};
