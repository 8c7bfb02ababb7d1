//! What every family stands on: posting, the gate, the roster, mail and timers. Nothing here names a family.

mod address;
mod admin;
mod by_resource;
mod care;
mod clock;
mod context;
pub(crate) mod cover;
mod effects;
mod facts;
mod family;
mod fingerprint;
mod gate;
mod history;
mod kernel;
mod links;
mod logged;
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
pub mod tokens;
mod transaction;
pub(crate) mod wording;
mod working_copy;

pub use self::{
    by_resource::ByResource,
    clock::Reading,
    context::Context,
    facts::{Fact, Facts},
    fingerprint::Fingerprint,
    gate::{Class, Heading, Reader, Seen, View, Viewer},
    history::{History, Lookup, Sequel, Stop},
    kernel::Kernel,
    logged::Logged,
    post::Posted,
    roster::{Agent, Credential, Roster},
    rules::check_team,
    settle::Cause,
    state::State,
    table::{Index, Table},
    transaction::{Entry, Transaction},
    working_copy::{Decision, WorkingCopy},
};
pub(crate) use self::{
    effects::Effects,
    facts::{NoFact, is_default},
    family::{Bookkeeping, Family, Hooks, Listed, Rule},
    gate::sources,
    logged::BareEvent,
    pending::PendingEvent,
    post::{lease_has_ended, may_mean, span_s},
    rules::Rules,
    schema::compile as compile_schema,
    timer::Timer,
};
