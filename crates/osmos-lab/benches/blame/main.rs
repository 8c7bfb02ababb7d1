//! How often `blame` is right: on faults injected into scripted teams, and on real transcripts.
//! The arguments `injected` and `real` choose a part, and `tuning` the seeds and wording that may be tuned on.
#![allow(clippy::unwrap_used)]

mod measured;
mod pipeline;
#[path = "../stage.rs"]
mod stage;
mod wording;

use std::collections::BTreeMap;

use osmos_lab::{Fault, Log};
use osmos_model::{AgentName, Event};
use serde_json::Value;

use self::stage::{has_argument, traces, transcripts, wants};

const SEEDS: u64 = 60;
const FAULTS: [Fault; 5] = [
    Fault::ActionDiffersFromIntent,
    Fault::DerailedTask,
    Fault::WrongAssumption,
    Fault::IgnoredInput,
    Fault::WithheldInformation,
];

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    if wants("injected", ["injected", "real"]) {
        injected(has_argument("tuning")).await;
    }
    if wants("real", ["injected", "real"]) {
        real();
    }
}

async fn injected(is_tuning: bool) {
    println!(
        "| Fault | Agent | Step | Last to act: agent | Step | Most active: agent |\n| --- | ---: | ---: | ---: | ---: | ---: |"
    );
    let row = |name: &str, hits: [u64; 5], runs: u64| {
        println!(
            "| {name} | {} |",
            hits.map(|hits| format!("{:.0}%", 100.0 * hits as f64 / runs as f64)).join(" | ")
        );
    };
    let mut totals = [0; 5];
    for fault in FAULTS {
        let mut hits = [0; 5];
        for seed in if is_tuning { 0..SEEDS } else { 3_000..3_000 + SEEDS } {
            let (events, culprit, failure) = pipeline::run(fault, seed, is_tuning).await;
            let acts: Vec<_> = events
                .iter()
                .filter(|event| {
                    event.seq < failure && ![AgentName::OSMOS, AgentName::ADMIN].contains(&event.from)
                })
                .collect();
            let author = |seq| &events.iter().find(|event: &&Event| event.seq == seq).unwrap().from;
            let last = acts.iter().rfind(|act| act.from != *author(failure)).unwrap();
            let busiest = acts
                .iter()
                .max_by_key(|act| acts.iter().filter(|other| other.from == act.from).count())
                .unwrap();

            let mut log = Log::default();
            for event in events.iter().cloned() {
                log.add(event);
            }
            let blame = log.blame(failure).unwrap();
            let agent = author(culprit);
            if is_tuning && blame.step != culprit.0 {
                eprintln!("{fault:?} {seed}: not {culprit} but {}", serde_json::json!(blame.suspects[0]));
            }
            let right = [
                blame.agent == **agent,
                blame.step == culprit.0,
                last.from == *agent,
                last.seq == culprit,
                busiest.from == *agent,
            ];
            for (hits, is_right) in hits.iter_mut().zip(right) {
                *hits += u64::from(is_right);
            }
        }
        row(&format!("{fault:?}"), hits, SEEDS);
        for (total, hits) in totals.iter_mut().zip(hits) {
            *total += hits;
        }
    }
    row("All", totals, SEEDS * FAULTS.len() as u64);
}

fn real() {
    let labels: Value =
        serde_json::from_slice(&std::fs::read(traces().join("transcript-labels.json")).unwrap()).unwrap();
    let mut rows = BTreeMap::<String, Vec<[bool; 3]>>::new();
    for (file, transcript) in transcripts() {
        let blame = transcript.blame().unwrap();
        let label = &labels[&file];
        let (family, _) = file.split_once('-').unwrap();
        let guess = if family == "magentic" { "WebSurfer" } else { &transcript.messages[0].speaker };
        let half = if rows.get(family).map_or(0, Vec::len).is_multiple_of(2) {
            "the half that it was designed on"
        } else {
            "the other half"
        };
        for row in ["all", family, half] {
            rows.entry(row.to_owned()).or_default().push([
                label["agent"] == *blame.agent,
                label["step"] == blame.step,
                label["agent"] == *guess,
            ]);
        }
    }
    println!(
        "| Transcripts | Agent (95% interval) | Step | Trivial guess of the agent |\n| --- | ---: | ---: | ---: |"
    );
    for (row, runs) in rows {
        let column = |column: usize| wilson(runs.iter().filter(|right| right[column]).count(), runs.len());
        println!("| {row}: {} | {} |", runs.len(), [0, 1, 2].map(column).join(" | "));
    }
}

fn wilson(hits: usize, runs: usize) -> String {
    let share = hits as f64 / runs as f64;
    let runs = runs as f64;
    let z = 1.96_f64;
    let spread = z * (share * (1.0 - share) / runs + z * z / (4.0 * runs * runs)).sqrt();
    let bound = |sign: f64| 100.0 * (share + z * z / (2.0 * runs) + sign * spread) / (1.0 + z * z / runs);
    format!("{:.0}% ({:.0} to {:.0})", 100.0 * share, bound(-1.0), bound(1.0))
}
