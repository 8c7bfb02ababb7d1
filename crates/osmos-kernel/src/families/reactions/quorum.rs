//! Quorum sensing: enough agents signal the same thing, lately, and each from sources of its own.

use std::collections::BTreeSet;

use osmos_model::{AgentName, Kind, Seq, Timestamp, limits, medium::Signal, team::Quorum};

use crate::core::{Context, Logged, Lookup, Stop};

/// Its sender, and the senders of what it derives from. A task or a question asks, and tells nothing,
/// so two agents that answer the same one are still two sources.
pub(super) fn sources_of(cx: &Context<'_>, signal: &Logged) -> Result<BTreeSet<AgentName>, Stop> {
    use Kind::*;
    let roster = cx.roster();
    let mut sources = BTreeSet::from([roster.principal(&signal.event.from).clone()]);
    let mut seen = BTreeSet::new();
    let mut next = signal.event.parents.clone();
    while !next.is_empty() {
        next.retain(|seq| seen.len() < limits::LINEAGE && seen.insert(*seq));
        let envelopes = next.iter().copied().filter(|seq| *seq <= cx.base_head()).collect();
        cx.history.require(Lookup { envelopes, ..Lookup::default() })?;
        for seq in std::mem::take(&mut next) {
            let Some(parent) = cx.envelope(seq)?.map(|parent| parent.event.clone()) else { continue };
            let asks = matches!(
                parent.kind(),
                Task | Delegate | TaskTake | Request | Proposal | GroupForm | IncidentOpen
            );
            if !asks && parent.from != AgentName::OSMOS {
                sources.insert(roster.principal(&parent.from).clone());
                next.extend(parent.parents);
            }
        }
    }
    Ok(sources)
}

/// The signals that make a quorum, if there is one. No two of them share a source.
pub(super) fn reached(quorum: &Quorum, mut signals: Vec<&Signal>, now: Timestamp) -> Option<Vec<Seq>> {
    // One that draws on many sources would shut out all the others that draw on one of them.
    signals.sort_by_key(|signal| (signal.sources.len(), std::cmp::Reverse(signal.event)));
    let mut heard = BTreeSet::new();
    signals.retain(|signal| {
        let is_own = !signal.sources.iter().any(|source| heard.contains(source));
        heard.extend(signal.sources.iter().filter(|_| is_own));
        is_own
    });
    let weight = |signal: &&Signal| {
        quorum
            .half_life_s
            .map_or(1.0, |half| (-(now.ms_since(signal.time) as f64) / 1000.0 / half as f64).exp2())
    };
    // Rounded, or with any decay at all it would take one agent more than it says.
    let is_reached = signals.iter().map(weight).sum::<f64>() > f64::from(quorum.agents) - 0.5;
    is_reached
        .then(|| signals.iter().map(|signal| signal.event).collect::<BTreeSet<_>>().into_iter().collect())
}
