//! A file for each page.

mod agents;
mod event;
mod files;
mod holds;
mod inbox;
mod incident;
mod now;
mod protocol;
mod question;
mod timeline;
mod work;

pub(super) use self::{
    agents::{agents, see_as},
    event::event,
    files::{artifact, document, download},
    inbox::inbox,
    incident::{incident, incidents},
    now::now,
    protocol::protocol,
    question::question,
    timeline::timeline,
    work::work,
};
