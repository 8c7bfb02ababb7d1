//! A panel for each set: the evidence kept, against the tokens spent on a logarithmic scale.

use std::fmt::Write;

use osmos_model::text::grouped;

use crate::{BUDGETS, Method, evidence::mean};

const PANEL_WIDTH: f64 = 300.0;
const LEFT: f64 = 48.0;
const TOP: f64 = 34.0;
const WIDTH: f64 = 236.0;
const HEIGHT: f64 = 200.0;
const TOKENS: [f64; 2] = [380.0, 10_000.0];
/// A colour and a dash for each method, which can be told apart without colour too.
const STROKES: [(&str, &str); 5] = [
    ("#767676", "2 3"),
    ("#c77c00", "6 3"),
    ("#00875f", "9 3 2 3"),
    ("#0060b0", "none"),
    ("#a03c8c", "none"),
];

pub(crate) fn svg(sets: &[(&str, Vec<Method>)]) -> String {
    let width = PANEL_WIDTH * sets.len() as f64;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} 310' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n"
    );
    for (place, (set, methods)) in sets.iter().enumerate() {
        _ = writeln!(svg, "<g transform='translate({})'>", PANEL_WIDTH * place as f64);
        svg += &axes(set);
        for (method, stroke) in methods.iter().zip(STROKES) {
            let means = method.outcomes.iter().map(|outcomes| mean(outcomes, true));
            svg += &line(&Vec::from_iter(means.map(|it| (x(it.tokens), y(it.kept)))), stroke);
        }
        svg += "</g>\n";
    }
    for (place, (method, stroke)) in sets[0].1.iter().zip(STROKES).enumerate() {
        let left = 20.0 + 172.0 * place as f64;
        svg += &line(&[(left, 292.0), (left + 26.0, 292.0)], stroke);
        svg += &text(left + 34.0, 296.0, "start", method.name);
    }
    svg + "</svg>\n"
}

fn axes(set: &str) -> String {
    let middle = LEFT + WIDTH / 2.0;
    let mut axes = text(middle, 18.0, "middle", &format!("{set}: evidence kept"));
    for percent in [0, 25, 50, 75, 100] {
        let level = y(f64::from(percent) / 100.0);
        _ = writeln!(axes, "<path d='M{LEFT} {level}h{WIDTH}' stroke='#ddd'/>");
        axes += &text(LEFT - 6.0, level + 4.0, "end", &format!("{percent}%"));
    }
    for budget in BUDGETS {
        axes += &text(x(budget.into()), TOP + HEIGHT + 16.0, "middle", &grouped(budget.into()));
    }
    axes + &text(middle, TOP + HEIGHT + 33.0, "middle", "tokens spent")
}

fn line(points: &[(f64, f64)], (colour, dash): (&str, &str)) -> String {
    let path = String::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")));
    let dots =
        points.iter().map(|(x, y)| format!("<circle cx='{x:.1}' cy='{y:.1}' r='2.5' fill='{colour}'/>"));
    let style = format!("fill='none' stroke='{colour}' stroke-width='2' stroke-dasharray='{dash}'");
    format!("<polyline points='{}' {style}/>{}\n", path.trim_end(), String::from_iter(dots))
}

fn text(x: f64, y: f64, anchor: &str, words: &str) -> String {
    format!("<text x='{x:.1}' y='{y:.1}' text-anchor='{anchor}'>{words}</text>\n")
}

fn x(tokens: f64) -> f64 {
    LEFT + WIDTH * (tokens / TOKENS[0]).ln() / (TOKENS[1] / TOKENS[0]).ln()
}

fn y(share: f64) -> f64 {
    TOP + HEIGHT * (1.0 - share)
}
