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
    transcript::{Audience, Call, Message, Role, Transcript},
};

/// The last object of this shape in what a model wrote.
fn last_json<T: serde::de::DeserializeOwned>(reply: &str) -> Option<T> {
    let read = |(start, _)| serde_json::Deserializer::from_str(&reply[start..]).into_iter().next()?.ok();
    reply.rmatch_indices('{').take(64).find_map(read)
}
