//! The graph of open tasks: which waits for which, and which is part of which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use osmos_model::Seq;
use osmos_node::Card;

use super::{
    graph::{Graph, Node},
    parts::{label, title},
    visit::Visit,
};

pub(super) struct Dependencies<'a> {
    board: &'a [Card],
    /// Of each task that has any, in both directions.
    neighbours: BTreeMap<Seq, BTreeSet<Seq>>,
}

impl<'a> Dependencies<'a> {
    pub(super) fn of(board: &'a [Card]) -> Self {
        let open = BTreeSet::from_iter(board.iter().map(|card| card.task));
        let mut neighbours = BTreeMap::<Seq, BTreeSet<Seq>>::new();
        for (from, to) in
            board.iter().flat_map(arrows).filter(|(from, to)| open.contains(from) && open.contains(to))
        {
            neighbours.entry(from).or_default().insert(to);
            neighbours.entry(to).or_default().insert(from);
        }
        Self { board, neighbours }
    }

    pub(super) fn has_links(&self, task: Seq) -> bool {
        self.neighbours.contains_key(&task)
    }

    /// Up to `most` tasks, by a breadth-first search from each of `starts` in turn. So the nearest are never left out.
    pub(super) fn around(&self, starts: &[Seq], most: usize) -> BTreeSet<Seq> {
        let mut reached = BTreeSet::new();
        for start in starts {
            let mut next = VecDeque::from([*start]);
            while let Some(task) = next.pop_front().filter(|_| reached.len() < most) {
                if reached.insert(task) {
                    next.extend(self.neighbours.get(&task).into_iter().flatten());
                }
            }
        }
        reached
    }

    /// `own` is the task that the page is about.
    pub(super) async fn graph(&self, visit: &Visit, tasks: &BTreeSet<Seq>, own: Option<Seq>) -> Graph {
        let cards = Vec::from_iter(self.board.iter().filter(|card| tasks.contains(&card.task)));
        let mut graph = Graph::default();
        for card @ Card { task, stage, .. } in &cards {
            graph.add(Node {
                id: task.to_string(),
                title: format!("{task} {}", card.holder().map_or_else(|| label(stage), ToString::to_string)),
                detail: visit.caller.task(*task).await.map(|report| title(&report.event)).unwrap_or_default(),
                link: Some(visit.link_to(*task)),
                tone: if own == Some(*task) { "own subject" } else { "" },
            });
        }
        for (from, to) in cards.into_iter().flat_map(arrows) {
            graph.connect(&from.to_string(), &to.to_string());
        }
        graph
    }
}

/// Each points from a task to one that can't end before it.
fn arrows(card: &Card) -> impl Iterator<Item = (Seq, Seq)> {
    card.waits_for.iter().map(|first| (*first, card.task)).chain(card.under.map(|whole| (card.task, whole)))
}
