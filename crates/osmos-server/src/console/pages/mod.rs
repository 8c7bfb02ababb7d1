//! A file for each page.

mod agents;
mod event;
mod files;
mod holds;
mod inbox;
mod now;
mod protocol;
mod timeline;
mod work;

pub(super) use self::{
    agents::{agents, see_as},
    event::event,
    files::{artifact, document, download},
    inbox::inbox,
    now::now,
    protocol::protocol,
    timeline::timeline,
    work::work,
};
