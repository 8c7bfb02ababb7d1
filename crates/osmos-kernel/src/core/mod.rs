//! What every family stands on: posting, the gate, the roster, mail and timers. Nothing here names a family.

mod address;
mod admin;
mod by_resource;
mod care;
mod clock;
mod context;
mod effects;
mod family;
mod fingerprint;
mod gate;
mod history;
mod kernel;
mod links;
mod mail;
mod pending;
mod post;
mod presence;
mod receipt;
mod roster;
mod rules;
mod schema;
mod settle;
mod slots;
mod state;
mod subagent;
mod table;
mod timer;
mod transaction;
pub(crate) mod wording;

pub(crate) use self::{
    by_resource::ByResource,
    effects::Effects,
    family::{Bookkeeping, Family, Hooks, Listed, Rule},
    fingerprint::Fingerprint,
    gate::{Heading, View, Viewer, sources},
    pending::PendingEvent,
    post::{lease_has_ended, may_mean, span_s},
    roster::{Agent, Roster},
    rules::Rules,
    schema::compile as compile_schema,
    state::State,
    table::{Index, Table},
    timer::Timer,
};
pub use self::{
    clock::Reading,
    context::Context,
    gate::{Reader, Seen},
    history::{History, Lookup, Sequel, Stop},
    kernel::{Decision, Kernel},
    post::Posted,
    roster::Credential,
    rules::check_team,
    settle::Cause,
    transaction::{Entry, Transaction},
};
