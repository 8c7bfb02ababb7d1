//! The medium itself: who is in a space, how a draft becomes an event, and how events reach agents.

mod address;
mod admin;
mod care;
mod channel;
mod claims;
mod findings;
mod links;
mod mail;
mod post;
mod presence;
mod print;
mod receipt;
mod roster;
mod rules;
mod say;
mod schema;
mod subagent;
mod talk;

pub(crate) use self::{
    care::{archived, suits_an_archive},
    channel::Sent,
    claims::{Claim, Claims},
    mail::Mail,
    post::span_s,
    presence::Presences,
    print::Print,
    roster::{Agent, Roster},
    rules::Rules,
    say::Pleasantries,
    schema::compile as compile_schema,
    talk::Talk,
};
pub use self::{post::Posted, roster::Credential, rules::check_team};
