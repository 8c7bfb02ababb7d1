//! Agents' words: the terms by which they are found, their English stems, and masks for secrets.
//!
//! This crate is internal. Its Rust API may change in any release.

pub mod mask;
pub mod terms;
pub mod words;
