//! A directed graph as SVG, in columns from causes to effects.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};
use osmos_model::text::{clip, one_line};

use super::parts::scroller;

/// A box's width and height, and the steps from one to the next.
const BOX: (usize, usize) = (176, 42);
const STEP: (usize, usize) = (236, 54);
/// More would say nothing to the eye.
const NODES: usize = 60;

#[derive(Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    left_out: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) id: String,
    pub(super) title: String,
    pub(super) detail: String,
    pub(super) link: Option<String>,
    pub(super) tone: &'static str,
}

struct Edge {
    ends: [usize; 2],
    /// From 0 to 1.
    weight: f64,
    label: String,
}

impl Graph {
    pub(super) fn add(&mut self, node: Node) {
        match self.place(&node.id) {
            None if self.nodes.len() < NODES => self.nodes.push(node),
            None => _ = self.left_out.insert(node.id),
            Some(_) => {}
        }
    }

    pub(super) fn connect(&mut self, from: &str, to: &str) {
        self.weigh(from, to, 0.0, String::new());
    }

    /// An edge to a node that is not drawn is left out.
    pub(super) fn weigh(&mut self, from: &str, to: &str, weight: f64, label: String) {
        let ends = self.place(from).zip(self.place(to)).map(<[usize; 2]>::from);
        let is_new =
            |ends: &[usize; 2]| ends[0] != ends[1] && self.edges.iter().all(|edge| edge.ends != *ends);
        self.edges.extend(ends.filter(is_new).map(|ends| Edge { ends, weight, label }));
    }

    pub(super) fn draw(&self, label: &str, empty: &str) -> Markup {
        if self.edges.is_empty() {
            return html! { p.empty { (empty) } };
        }
        let mut rows = BTreeMap::new();
        let seat = |column: usize| {
            let row = rows.entry(column).and_modify(|row| *row += 1).or_insert(0);
            (4 + column * STEP.0, 4 + *row * STEP.1)
        };
        let places: Vec<_> = self.columns().into_iter().map(seat).collect();
        let (width, height) = places
            .iter()
            .fold((0, 0), |most, (x, y)| (most.0.max(x + BOX.0 + 30), most.1.max(y + BOX.1 + 4)));
        let picture = html! {
            svg.graph width=(width) height=(height) {
                @for Edge { ends: [from, to], weight, label } in &self.edges {
                    @let ((x1, y1), (x2, y2)) = ((places[*from].0 + BOX.0, places[*from].1 + BOX.1 / 2), (places[*to].0, places[*to].1 + BOX.1 / 2));
                    g.edge.back[x2 < x1] {
                        @if !label.is_empty() { title { (label) } }
                        path d=(format!("M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}", x1 + 30, x2 as i64 - 30)) stroke-width=(format!("{:.1}", 1.2 + 9.0 * weight)) {}
                        @if *weight == 0.0 { path d=(format!("M{x2} {y2}m-6 -4l6 4l-6 4")) {} }
                    }
                }
                @for (node, (x, y)) in self.nodes.iter().zip(&places) {
                    @let shape = html! {
                        title { (one_line(&node.title)) " " (one_line(&node.detail)) }
                        rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {}
                        svg x=(x + 9) y=(y) width=(BOX.0 - 14) height=(BOX.1) {
                            text y=(if node.detail.is_empty() { 26 } else { 18 }) { (one_line(&clip(&node.title, 24))) }
                            text.detail y="33" { (one_line(&clip(&node.detail, 27))) }
                        }
                    };
                    g class={ "node " (node.tone) } { @if let Some(link) = &node.link { a href=(link) { (shape) } } @else { (shape) } }
                }
            }
        };
        html! { (scroller(label, &picture)) @if !self.left_out.is_empty() { p.empty { (self.left_out.len()) " more are left out." } } }
    }

    fn place(&self, id: &str) -> Option<usize> {
        self.nodes.iter().position(|node| node.id == id)
    }

    /// Each node's longest way from a start. An edge that would close a cycle doesn't count.
    fn columns(&self) -> Vec<usize> {
        // For each node, a bit for every node that it leads to.
        let mut reaches: Vec<u64> = (0..self.nodes.len()).map(|node| 1 << node).collect();
        let mut forward = Vec::new();
        for &Edge { ends: [from, to], .. } in &self.edges {
            let onward = reaches[to];
            if onward >> from & 1 == 0 {
                for reach in reaches.iter_mut().filter(|reach| **reach >> from & 1 == 1) {
                    *reach |= onward;
                }
                forward.push((from, to));
            }
        }
        let mut columns = vec![0; self.nodes.len()];
        for &(from, to) in forward.iter().cycle().take(forward.len() * self.nodes.len()) {
            columns[to] = columns[to].max(columns[from] + 1);
        }
        // A start moves up to its nearest effect, or its arrow would run behind other nodes.
        for start in (0..self.nodes.len()).filter(|node| forward.iter().all(|(_, to)| to != node)) {
            let effects = forward.iter().filter(|(from, _)| *from == start).map(|(_, to)| columns[*to]);
            columns[start] = effects.min().map_or(0, |nearest| nearest - 1);
        }
        columns
    }
}
