#![allow(clippy::unwrap_used)]

mod contract;
mod records;
mod sqlite;
