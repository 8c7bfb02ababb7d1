//! The team file as people write it: reading, presets, checks and the flow that it describes.
//! The types that it is read into are in `osmos_model::team`.
//!
//! This crate is internal. Its Rust API may change in any release.

mod check;
mod check_protocol;
mod copies;
mod evolution;
mod fault;
pub mod flow;
mod parse;
mod patch;
mod preset;

pub use self::{
    parse::{parse, parse_toml},
    patch::resolve_patch,
    preset::PRESETS,
};
