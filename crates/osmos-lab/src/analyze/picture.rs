//! Each run's graph, as SVG.

use std::{collections::BTreeMap, f64::consts::TAU};

use osmos_model::text::clip;

use super::{Run, Traffic, graph::Graph};
use crate::markup::{COLOURS, escaped};

const RUNS: usize = 24;
const COLUMNS: usize = 4;
const SIDE: usize = 380;

impl Traffic {
    pub fn picture(&self) -> String {
        let count = self.0.len().min(RUNS);
        let width = SIDE * count.min(COLUMNS);
        let height = SIDE * count.div_ceil(COLUMNS) + 30;
        let place = |(index, run)| {
            format!(
                r#"<g transform="translate({} {})">{}</g>"#,
                index % COLUMNS * SIDE,
                index / COLUMNS * SIDE,
                draw(run)
            )
        };
        let runs: String = self.0.iter().take(RUNS).enumerate().map(place).collect();
        let more =
            if self.0.len() > RUNS { format!(" {RUNS} of {} runs.", self.0.len()) } else { String::new() };
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="system-ui, sans-serif" font-size="11" text-anchor="middle" role="img"><title>Who messaged whom</title><rect width="100%" height="100%" fill="#fff"/>{runs}<text x="50%" y="{}" fill="#555">Solid: a sustained link, wider for more messages. Dotted: an introduction.{more}</text></svg>"##,
            height - 10
        )
    }
}

fn draw(run: &Run) -> String {
    let graph = Graph::of(run, &run.said, Run::resolve);
    let middle = SIDE as f64 / 2.0;
    let colour = COLOURS[0];
    let at = |index: usize, radius: f64| {
        let (sin, cos) = (TAU * index as f64 / run.roster.len() as f64).sin_cos();
        ((middle + radius * sin).round(), (middle + 10.0 - radius * cos).round())
    };
    let places: BTreeMap<_, _> =
        run.roster.iter().enumerate().map(|(index, name)| (name.as_str(), at(index, 115.0))).collect();
    let mut pairs = BTreeMap::new();
    for (&(from, to), count) in &graph.messages {
        *pairs.entry((from.min(to), from.max(to))).or_insert(0) += count;
    }
    let link = |((one, other), count): ((&str, &str), usize)| {
        let (x1, y1) = places[one];
        let (x2, y2) = places[other];
        let style = match graph.peers.get(one).is_some_and(|peers| peers.contains(other)) {
            true => format!(
                r#"stroke="{colour}" stroke-opacity=".7" stroke-width="{:.1}""#,
                (count as f64).sqrt().min(8.0)
            ),
            false => r##"stroke="#bbb" stroke-dasharray="2 3""##.into(),
        };
        format!(r#"<path d="M{x1} {y1}L{x2} {y2}" {style}/>"#)
    };
    let agent = |(index, name): (usize, &String)| {
        let (cx, cy) = at(index, 115.0);
        let (x, y) = at(index, 146.0);
        format!(
            r##"<circle cx="{cx}" cy="{cy}" r="6" fill="#222"/><text x="{x}" y="{y}" dy="4">{}</text>"##,
            escaped(&clip(name, 16))
        )
    };
    let title =
        format!(r##"<text x="{middle}" y="24" fill="#555">{}</text>"##, escaped(&clip(&run.name, 64)));
    pairs.into_iter().map(link).chain(run.roster.iter().enumerate().map(agent)).chain([title]).collect()
}
