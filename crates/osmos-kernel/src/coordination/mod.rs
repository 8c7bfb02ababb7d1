//! Who holds which task and resource, and what waits for a human.

mod answers;
mod calls;
mod intents;
mod leases;
mod questions;
mod tasks;

pub(crate) use self::{
    intents::{Intents, Obstacle, Streaks},
    questions::Questions,
    tasks::{Owes, Stage, Task, Tasks},
};
pub use tasks::check_result_schema;
