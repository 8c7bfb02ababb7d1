//! Plots of the tokens read, on a logarithmic scale, as SVG.

use std::collections::BTreeMap;

use osmos_model::text::{clip, grouped};

use super::report::Row;
use crate::markup::{COLOURS, escaped};

const WIDTH: f64 = 760.0;

/// Places tokens from 0 to 1, between whole powers of ten.
struct Scale(i32, i32);

impl Scale {
    fn of(rows: &[&Row]) -> Self {
        let powers = || {
            rows.iter()
                .flat_map(|row| [row.read, row.read_with_caching])
                .map(|tokens| tokens.max(1.0).log10().floor() as i32)
        };
        Self(powers().min().unwrap_or(0), powers().max().unwrap_or(0) + 1)
    }

    fn place(&self, tokens: f64) -> f64 {
        (tokens.max(1.0).log10() - f64::from(self.0)) / f64::from(self.1 - self.0)
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.0..=self.1)
            .map(|power| 10_f64.powi(power))
            .map(|tokens| (self.place(tokens), grouped(tokens as u64)))
    }
}

/// For one size: a line for each arm, from its tokens with caching to those without.
pub(super) fn arms(rows: &[&Row], is_graded: bool) -> String {
    let scale = Scale::of(rows);
    let bottom = 22.0 * rows.len() as f64 + 8.0;
    let x = |place: f64| (200.0 + place * (WIDTH - 240.0)).round();
    let tick = |(place, label)| {
        format!(
            r#"<path class="grid" d="M{0} 0V{bottom}"/><text x="{0}" y="{1}" text-anchor="middle">{label}</text>"#,
            x(place),
            bottom + 16.0
        )
    };
    let arm = |(row, index): (&&Row, u32)| {
        let y = 16 + 22 * index;
        let from = x(scale.place(row.read_with_caching));
        let to = x(scale.place(row.read));
        let (colour, note) =
            if is_graded || row.success.mean >= 0.9 { (COLOURS[0], "") } else { (COLOURS[3], " (fails)") };
        format!(
            r#"<text x="188" y="{y}" dy="4" text-anchor="end">{}{note}</text><g stroke="{colour}"><path d="M{from} {y}H{to}"/><circle cx="{from}" cy="{y}" r="4" fill="Canvas"/><circle cx="{to}" cy="{y}" r="4" fill="{colour}"/></g>"#,
            escaped(&clip(&row.arm, 24))
        )
    };
    let marks = scale.ticks().map(tick).chain(rows.iter().zip(0..).map(arm)).collect::<String>();
    let failing = if is_graded { "" } else { " An arm fails if it succeeds in under 90% of its trials." };
    figure(bottom + 24.0, &marks, &format!("Tokens read. A hollow dot is with caching.{failing}"))
}

/// For several sizes: a curve for each arm.
pub(super) fn growth(rows: &[&Row]) -> String {
    let scale = Scale::of(rows);
    let mut curves = BTreeMap::<_, Vec<_>>::new();
    let sizes: std::collections::BTreeSet<_> = rows.iter().filter_map(|row| row.size).collect();
    let [least, most] = [sizes.first(), sizes.last()].map(|size| (*size.unwrap_or(&1) as f64).ln());
    let x = |size: usize| (90.0 + ((size as f64).ln() - least) / (most - least) * (WIDTH - 310.0)).round();
    let y = |place: f64| (290.0 - 280.0 * place).round();
    for row in rows.iter() {
        curves.entry(&row.arm).or_default().push(format!(
            "{},{}",
            x(row.size.unwrap_or(1)),
            y(scale.place(row.read))
        ));
    }
    let tick = |(place, label)| {
        format!(
            r#"<path class="grid" d="M90 {0}H{1}"/><text x="82" y="{0}" dy="4" text-anchor="end">{label}</text>"#,
            y(place),
            WIDTH - 220.0
        )
    };
    let size = |size: &usize| format!(r#"<text x="{}" y="310" text-anchor="middle">{size}</text>"#, x(*size));
    let curve = |(index, (arm, points)): (usize, (&&String, &Vec<String>))| {
        let dashes = if index < COLOURS.len() { "none" } else { "5 3" };
        let at = 14 + 18 * index;
        format!(
            r#"<g stroke="{}" stroke-width="2" stroke-dasharray="{dashes}" fill="none"><polyline points="{}"/><path d="M560 {at}h20"/></g><text x="586" y="{at}" dy="4">{}</text>"#,
            COLOURS[index % COLOURS.len()],
            points.join(" "),
            escaped(&clip(arm, 26))
        )
    };
    let marks = scale
        .ticks()
        .map(tick)
        .chain(sizes.iter().map(size))
        .chain(curves.iter().enumerate().map(curve))
        .collect::<String>();
    figure((18.0 * curves.len() as f64 + 10.0).max(320.0), &marks, "Tokens read, by the number of workers.")
}

fn figure(height: f64, marks: &str, caption: &str) -> String {
    format!(
        r#"<figure><svg viewBox="0 0 {WIDTH} {height}" role="img" aria-label="{caption}">{marks}</svg><figcaption>{caption}</figcaption></figure>"#
    )
}
