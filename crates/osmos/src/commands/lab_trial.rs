//! Prints one trial of an experiment: its task, its prompts, its answer and its space.

use osmos_lab::experiment::{OpenedTrial, Turn};
use osmos_model::body::text_of;
use osmos_store::Source;
use serde_json::json;

use super::transcript::{part, show};
use crate::{
    data,
    failure::Result,
    output::{BOLD, Output, event_line},
};

pub(super) fn print(trial: &OpenedTrial, out: Output) -> Result {
    let mut exchanges = Vec::new();
    if let Some(data) = &trial.data
        && let Some(space) = Source::data(data)?.spaces()?.first()
    {
        exchanges = osmos_runner::exchanges(&data::work_folder(data, space)?, |_| true)?;
    }
    let mut printed = json!(trial);
    printed["exchanges"] = json!(exchanges);
    out.print(&printed, || {
        let calls = exchanges.iter().zip(1..).map(|(exchange, number)| show(exchange, number));
        let turns = trial.record.turns.iter().zip(1..).map(turn);
        [task(trial), calls.chain(turns).collect(), space(trial), result(trial)].concat()
    })
}

fn task(OpenedTrial { arm, goal, facts, .. }: &OpenedTrial) -> String {
    let facts = facts.iter().map(|fact| part("fact", fact));
    format!(
        "{BOLD}The task{BOLD:#}\n{}{}{}\n",
        part("arm", arm),
        part("goal", goal),
        String::from_iter(facts)
    )
}

fn turn((Turn { agent, prompt, reply }, number): (&Turn, usize)) -> String {
    format!("{BOLD}Call {number}: {agent}{BOLD:#}\n{}{}\n", part("prompt", prompt), part("reply", reply))
}

fn space(trial: &OpenedTrial) -> String {
    let lines = match &trial.data {
        Some(data) => format!(
            "  Its data folder is {}. Give that as --data to `osmos tail`, `serve` or `blame`.\n",
            data.display()
        ),
        None => trial.record.events.iter().map(|event| format!("  {}\n", event_line(event))).collect(),
    };
    if lines.is_empty() { lines } else { format!("{BOLD}The space{BOLD:#}\n{lines}\n") }
}

fn result(OpenedTrial { expected, record, score, .. }: &OpenedTrial) -> String {
    let mut text = format!("{BOLD}The result{BOLD:#}\n");
    text.extend(record.outcome.unfinished.iter().map(|reason| part("unfinished", reason)));
    text.extend(record.answers.iter().map(|answer| part("answer", answer)));
    if !expected.is_null() {
        text += &part("expected", &text_of(expected));
    }
    text + &part(
        "score",
        &score.map_or("none: it is running, or it had an error".into(), |score| score.to_string()),
    )
}
