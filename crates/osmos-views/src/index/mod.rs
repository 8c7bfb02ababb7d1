//! The two indexes of a log. Both hold compressed sets of seqs (Roaring bitmaps), so a read can count and rank all of
//! history without fetching any of it.
//!
//! - The [`Catalog`] files each event under its heading, which is all that the gate judges by.
//! - The index of terms files it under its words, each with the field that has it, and under its resources and lineage.
//!
//! Neither has passed a gate. A [`Sight`] is what one reader may see of them, and all statistics are taken through that.
//! The node keeps both, and stores them in pages.

mod catalog;
mod filing;
mod found;
pub mod page;
mod recent;
pub(crate) mod seqs;
mod sight;
mod vector;

pub use self::{
    catalog::{Catalog, SavedCatalog},
    found::{Found, Postings, Sizes},
    recent::Recent,
    vector::Vector,
};
pub(crate) use self::{
    filing::{overlapping, term_of_parent, term_of_root, term_of_thread},
    seqs::Seqs,
    sight::{Sight, TYPICAL_BYTES},
};
