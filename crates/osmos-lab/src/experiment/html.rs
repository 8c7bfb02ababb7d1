//! A report as one page, which has no script and loads nothing.

use std::collections::BTreeMap;

use osmos_model::text::{counted, grouped};

use super::{
    Interval, Report, plot,
    report::{Comparison, Record, Row},
};
use crate::markup::escaped;

const HEAD: &str = r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"><title>Osmos lab report</title>
<style>
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
p, figure { max-width: 48rem; margin-inline: 0 }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child { text-align: left }
svg text { font-size: 12px; fill: currentColor }
.grid { stroke: #8884 }
figcaption { font-size: 13px; opacity: .75 }
</style><h1>Osmos lab report</h1>"#;

const HEADER: [&str; 14] = [
    "Arm",
    "Trials",
    "Success",
    "Score",
    "Read",
    "With caching",
    "Generated",
    "Seconds",
    "Cost",
    "Success, more by",
    "Score, more by",
    "Read, times",
    "Generated, times",
    "Seconds, times",
];

impl Report {
    pub fn html(&self) -> String {
        let mut page = format!(
            "{HEAD}<p><strong>{}</strong></p><p>{}{}. Brackets hold 95% intervals. The columns \
             that say \"more by\" or \"times\" compare an arm with <em>{}</em>, pair by pair on the same tasks. With caching, \
             a cached token counts as a tenth.</p>",
            escaped(&self.agents),
            counted(self.trials.len(), "trial"),
            self.rounds.map(|rounds| format!(", each of {}", counted(rounds, "round"))).unwrap_or_default(),
            escaped(&self.reference)
        );
        let mut errors = BTreeMap::new();
        for error in self.trials.iter().filter_map(|it| Some((&it.arm, it.outcome.error.as_ref()?))) {
            *errors.entry(error).or_insert(0) += 1;
        }
        page.extend(errors.into_iter().take(10).map(|((arm, error), count)| {
            format!(
                "<p>Left out for having no result: {} of <em>{}</em>, because {}.</p>",
                counted(count, "trial"),
                escaped(arm),
                escaped(error)
            )
        }));
        for family in self.rows.chunk_by(|one, other| one.family == other.family) {
            let name = if family[0].family == "own" { "Your tasks" } else { &family[0].family };
            page += &format!("<h2>{}</h2>", escaped(name));
            let growth = self.growth.iter().filter(|it| it.family == family[0].family);
            let exponents: Vec<_> =
                growth.map(|it| vec![escaped(&it.arm), format!("{:.2}", it.exponent)]).collect();
            if !exponents.is_empty() {
                page += &(plot::growth(&Vec::from_iter(family))
                    + &table(&["Arm", "Exponent of growth"], exponents));
            }
            for rows in family.chunk_by(|one, other| one.size == other.size) {
                let mut rows = Vec::from_iter(rows);
                rows.sort_by(|one, other| one.read.total_cmp(&other.read));
                page.extend(rows[0].size.map(|size| format!("<h3>{size} workers</h3>")));
                page += &plot::arms(&rows, self.is_graded);
                page += &table(&HEADER, rows.into_iter().map(|row| self.cells(row)).collect());
            }
        }
        if self.rounds.is_none() {
            let header =
                ["Trial", "Arm", "Line of the task / seed", "Score", "Calls", "Read", "Generated", "Seconds"];
            page += "<h2>Trials</h2><p><code>osmos lab show EXPERIMENT TRIAL</code> opens one.</p>";
            page += &table(
                &header,
                self.trials.iter().filter(|it| it.outcome.error.is_none()).map(trial_cells).collect(),
            );
        }
        page + "</html>\n"
    }

    fn cells(&self, row: &Row) -> Vec<String> {
        let tokens = |tokens: f64| grouped(tokens.round() as u64);
        let compared = |cell: &dyn Fn(&Comparison) -> Option<String>| {
            row.against_reference.as_ref().and_then(cell).unwrap_or_default()
        };
        vec![
            escaped(&row.arm),
            row.trials.to_string(),
            if self.is_graded { String::new() } else { row.success.as_percent() },
            format!("{:.2}", row.score),
            tokens(row.read),
            tokens(row.read_with_caching),
            tokens(row.generated),
            row.seconds.map(|seconds| format!("{seconds:.1}")).unwrap_or_default(),
            row.cost.map(|cost| format!("{cost:.4}")).unwrap_or_default(),
            compared(&|it| (!self.is_graded).then(|| it.success.as_percent())),
            compared(&|it| self.is_graded.then(|| it.score.as_score())),
            compared(&|it| Some(it.read.as_ratio())),
            compared(&|it| Some(it.generated.as_ratio())),
            compared(&|it| it.seconds.map(Interval::as_ratio)),
        ]
    }
}

fn trial_cells(Record { trial, arm, case, outcome, .. }: &Record) -> Vec<String> {
    vec![
        trial.to_string(),
        escaped(arm),
        escaped(case),
        format!("{:.2}", outcome.score),
        grouped(outcome.calls),
        grouped(outcome.read),
        grouped(outcome.generated),
        outcome.seconds.map(|seconds| format!("{seconds:.1}")).unwrap_or_default(),
    ]
}

/// A column that is empty is left out.
fn table(header: &[&str], rows: Vec<Vec<String>>) -> String {
    let used: Vec<_> =
        (0..header.len()).filter(|column| rows.iter().any(|row| !row[*column].is_empty())).collect();
    let head: String = used.iter().map(|column| format!("<th>{}</th>", header[*column])).collect();
    let line = |row: Vec<String>| {
        format!(
            "<tr>{}</tr>",
            String::from_iter(used.iter().map(|column| format!("<td>{}</td>", row[*column])))
        )
    };
    format!(
        r#"<div class="table"><table><tr>{head}</tr>{}</table></div>"#,
        String::from_iter(rows.into_iter().map(line))
    )
}
