//! Agents' words: their stems, which events each index has, and masks for secrets.
//!
//! This crate is internal. Its Rust API may change in any release.

mod index;
pub mod mask;
pub mod words;

pub use index::Index;
