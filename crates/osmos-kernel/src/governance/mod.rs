//! How a team is stopped, overruled and corrected, and how what needs a human reaches one.

mod approvals;
mod breakers;
mod constraints;
mod dissent;
mod halts;
mod outbox;
mod overrule;
mod reliance;

pub(crate) use self::{
    approvals::Objection, breakers::Meters, constraints::Constraints, dissent::Disputes, halts::Halts,
    outbox::Outbox, reliance::Reliance,
};
