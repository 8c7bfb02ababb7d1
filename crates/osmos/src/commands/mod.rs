//! A file for each subcommand.

pub(crate) mod answer;
pub(crate) mod apply;
pub(crate) mod brief;
pub(crate) mod check;
pub(crate) mod completions;
pub(crate) mod hold;
pub(crate) mod inbox;
pub(crate) mod init;
pub(crate) mod join;
pub(crate) mod post;
pub(crate) mod remove;
pub(crate) mod report;
pub(crate) mod run;
pub(crate) mod serve;
pub(crate) mod show;
pub(crate) mod status;
pub(crate) mod tail;
pub(crate) mod tasks;
pub(crate) mod token;
pub(crate) mod verify;
pub(crate) mod why;
