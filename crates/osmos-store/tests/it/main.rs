#![allow(clippy::unwrap_used)]

mod contract;
#[path = "../../../../tests/database.rs"]
mod database;
mod postgres;
mod purge;
mod records;
mod sqlite;
