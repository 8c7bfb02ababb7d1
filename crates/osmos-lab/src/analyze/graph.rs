//! The measures of Destefanis and Aste, "When Agents Coordinate" (arXiv:2608.16801).

use std::collections::{BTreeMap, BTreeSet};

use super::{Run, Said};

pub(super) struct Graph<'a> {
    /// From one agent to another.
    pub(super) messages: BTreeMap<(&'a str, &'a str), usize>,
    /// Two agents have a sustained link when either sent the other at least two messages.
    pub(super) peers: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Graph<'a> {
    pub(super) fn of(
        run: &'a Run,
        said: impl IntoIterator<Item = &'a Said>,
        name: fn(&'a Run, &str) -> Option<&'a str>,
    ) -> Self {
        let mut graph = Self { messages: BTreeMap::new(), peers: BTreeMap::new() };
        let pairs = said
            .into_iter()
            .flat_map(|it| it.to.iter().filter_map(move |to| name(run, &it.from).zip(name(run, to))));
        for pair in pairs.filter(|(from, to)| from != to) {
            *graph.messages.entry(pair).or_default() += 1;
        }
        for (&(one, other), _) in graph.messages.iter().filter(|(_, count)| **count >= 2) {
            graph.peers.entry(one).or_default().insert(other);
            graph.peers.entry(other).or_default().insert(one);
        }
        graph
    }

    pub(super) fn degree(&self, agents: usize) -> f64 {
        self.peers.values().map(BTreeSet::len).sum::<usize>() as f64 / agents.max(1) as f64
    }

    /// Transitivity: the share of two links with a common end whose other ends are linked too.
    pub(super) fn clustering(&self) -> f64 {
        let triples: usize = self.peers.values().map(|peers| peers.len() * (peers.len() - 1)).sum();
        let closed = self
            .peers
            .values()
            .flat_map(|peers| peers.iter().map(|peer| self.peers[peer].intersection(peers).count()));
        closed.sum::<usize>() as f64 / triples.max(1) as f64
    }

    pub(super) fn involving(&self, agent: &str) -> usize {
        self.messages
            .iter()
            .filter(|((from, to), _)| [*from, *to].contains(&agent))
            .map(|(_, count)| count)
            .sum()
    }
}
