//! What readers get that draws on several families. A view only reads, and no family knows of one.

mod board;
mod course;
mod groups;
mod lists;
mod overview;

pub use self::{
    board::Card,
    groups::Holding,
    overview::{Overview, Protocol},
};
