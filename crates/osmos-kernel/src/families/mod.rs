//! The families, in order. One may use only the core and those before it, and sees those after it only as events.

pub(crate) mod answers;
pub(crate) mod approvals;
pub mod artifacts;
pub(crate) mod breakers;
pub(crate) mod calls;
pub mod claims;
pub mod constraints;
pub(crate) mod dissent;
pub mod documents;
pub(crate) mod erasures;
pub(crate) mod evolution;
pub mod groups;
pub mod halts;
pub mod immune;
pub(crate) mod incidents;
pub mod intents;
#[cfg(test)]
mod kettles;
#[cfg(test)]
mod order;
pub(crate) mod overruling;
pub mod questions;
pub(crate) mod reactions;
pub(crate) mod retractions;
pub(crate) mod reviews;
pub(crate) mod routing;
pub mod talk;
pub mod tasks;
pub(crate) mod threads;
pub mod votes;
pub(crate) mod webhooks;

use crate::core::{Hooks, Listed};

macro_rules! in_order {
    ($($(#[$only:meta])? $module:ident::$family:ident,)*) => {
        pub(crate) const ALL: &[Hooks] = &[$($(#[$only])? Hooks::of::<$module::$family>(),)*];

        enum Place {
            $($(#[$only])? $family,)*
        }

        $($(#[$only])? impl Listed for $module::$family {
            const PLACE: usize = Place::$family as usize;
        })*
    };
}

in_order! {
    talk::Talk,
    claims::Claims,
    constraints::Constraints,
    questions::Questions,
    tasks::Tasks,
    threads::Threads,
    reviews::Reviews,
    intents::Intents,
    calls::Calls,
    retractions::Retractions,
    documents::Documents,
    halts::Halts,
    immune::Immune,
    approvals::Approvals,
    breakers::Breakers,
    dissent::Disputes,
    routing::Registry,
    artifacts::Artifacts,
    votes::Votes,
    groups::Groups,
    reactions::Reactions,
    incidents::Incidents,
    evolution::Evolution,
    answers::Answers,
    overruling::Overruling,
    webhooks::Outbox,
    erasures::Erasures,
    #[cfg(test)]
    kettles::Kettles,
}
