//! What readers get that draws on several families. A view only reads, and no family knows of one.

mod brief;
mod course;
mod groups;
mod lists;
mod overview;
mod search;

pub use self::{
    brief::{Backlog, Briefing, Missed, Sleepers, count_tokens},
    search::Search,
};
