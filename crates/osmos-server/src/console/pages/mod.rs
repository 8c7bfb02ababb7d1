//! A file for each page.

mod agent;
mod agents;
mod artifact;
mod confirm;
mod document;
mod event;
mod holds;
mod home;
mod inbox;
mod incident;
mod now;
mod protocol;
mod question;
mod see_as;
mod task;
mod timeline;
mod work;

pub(super) use self::{
    agent::agent,
    agents::agents,
    artifact::{artifact, download},
    confirm::confirm,
    document::document,
    event::event,
    home::{glance, home},
    inbox::inbox,
    incident::{incident, incidents},
    now::{claims, now},
    protocol::protocol,
    question::question,
    see_as::see_as,
    timeline::timeline,
    work::work,
};
