//! The evidence that a brief keeps for the tokens that it spends, beside three plain methods. It draws `docs/evidence.svg`.
//! With `OSMOS_EMBEDDINGS` and `OSMOS_EMBEDDINGS_MODEL`, it also measures what that model adds.
#![allow(clippy::unwrap_used)]

#[path = "../../tests/it/evidence/mod.rs"]
mod evidence;
mod model;
mod plot;
#[expect(dead_code, reason = "only the folder of traces is needed")]
#[path = "../../tests/it/replay.rs"]
mod replay;

use std::sync::Arc;

use osmos_model::text::grouped;
use osmos_node::Embedder;

use self::evidence::{
    Log, Outcome, SETS,
    baselines::{BASELINES, Lines},
    mean, veteran,
};

const BUDGETS: [u32; 3] = [500, 2_000, 8_000];

/// One way of reading a set: for each budget, what it gave for each question.
struct Method {
    name: &'static str,
    outcomes: Vec<Vec<Outcome>>,
}

fn main() {
    println!(
        "| Set | Read by | At 500 | At 2,000 | At 8,000 | Tokens spent of 2,000 | At 2,000, on the tuned half |"
    );
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: |");
    let mut sets = Vec::new();
    let mut notes = Vec::new();
    for set in SETS {
        let logs = evidence::logs(&replay::traces(), set);
        let mut methods = baselines(&logs);
        methods.push(briefs("Osmos", &logs, None));
        methods.extend(
            model::for_logs(&logs).map(|model| briefs("Osmos, with embeddings", &logs, Some(&model))),
        );
        for method in &methods {
            print_row(set, method);
        }
        notes.push(describe(set, &logs));
        sets.push((set, methods));
    }
    println!("\n{}", notes.join("\n"));
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/evidence.svg"), plot::svg(&sets))
        .unwrap();
}

fn baselines(logs: &[Log]) -> Vec<Method> {
    let lines = Vec::from_iter(logs.iter().map(Lines::of));
    let questions =
        || logs.iter().zip(&lines).flat_map(|(log, lines)| log.questions.iter().map(move |it| (lines, it)));
    let method = |(name, baseline)| {
        let at =
            |budget| questions().map(|(lines, question)| lines.read(baseline, question, budget)).collect();
        Method { name, outcomes: BUDGETS.map(at).into() }
    };
    BASELINES.map(method).into()
}

fn briefs(name: &'static str, logs: &[Log], model: Option<&Arc<dyn Embedder>>) -> Method {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    let mut outcomes = vec![Vec::new(); BUDGETS.len()];
    for log in logs {
        let own = runtime.block_on(veteran::briefs(log, &BUDGETS, model.cloned()));
        for (all, own) in outcomes.iter_mut().zip(own) {
            all.extend(own);
        }
    }
    Method { name, outcomes }
}

fn print_row(set: &str, Method { name, outcomes }: &Method) {
    let percent = |outcome: Outcome| format!("{:.0}%", 100.0 * outcome.kept);
    let held_out = Vec::from_iter(outcomes.iter().map(|outcomes| percent(mean(outcomes, true))));
    let spent = grouped(mean(&outcomes[1], true).tokens.round() as u64);
    println!(
        "| {set} | {name} | {} | {spent} | {} |",
        held_out.join(" | "),
        percent(mean(&outcomes[1], false))
    );
}

fn describe(set: &str, logs: &[Log]) -> String {
    let mut sizes = Vec::new();
    for log in logs {
        let lines = Lines::of(log);
        let held_out = log.questions.iter().filter(|question| question.is_held_out);
        sizes.extend(held_out.map(|question| lines.tokens[..question.after].iter().sum::<usize>()));
    }
    let whole = grouped((sizes.iter().sum::<usize>() / sizes.len()) as u64);
    format!(
        "{set}: {} questions are held out, and the log before one has {whole} tokens on average.",
        sizes.len()
    )
}
