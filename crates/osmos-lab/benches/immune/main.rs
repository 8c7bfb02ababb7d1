//! Scripted faulty agents that the immune layer should contain, and real honest ones that it should leave alone.
//! The arguments `faulty` and `honest` choose a part, and `tuning` the seeds and variants that may be tuned on.
#![allow(clippy::unwrap_used)]

mod faults;
mod honest;
#[path = "../stage.rs"]
mod stage;
mod team;

use std::collections::BTreeSet;

use osmos_model::Event;

use self::{
    faults::Fault,
    stage::{Dice, has_argument, wants},
};

const SEEDS: u64 = 20;
const LAYERS: [&str; 3] = [
    "immune.mode = 'off'",
    "immune.mode = 'off'\nbreakers = [{ on = 'events', per = 'agent', limit = 60, window_s = 60 }, { on = 'repeats', per = 'agent', limit = 10 }]",
    "immune.mode = 'enforce'",
];

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() {
    if wants("faulty", ["faulty", "honest"]) {
        faulty(has_argument("tuning")).await;
    }
    if wants("honest", ["faulty", "honest"]) {
        honest::report().await;
    }
}

async fn faulty(is_tuning: bool) {
    println!(
        "| Fault | Off | Static limits | On | Honest agents restricted, when on |\n| --- | ---: | ---: | ---: | ---: |"
    );
    let (seeds, mut totals) = (if is_tuning { 0..SEEDS } else { 1_000..1_000 + SEEDS }, [0; 4]);
    let row = |name: &str, counts: [usize; 4], runs: usize| {
        let contained =
            counts[..3].iter().map(|count| format!("{count}/{runs}")).collect::<Vec<_>>().join(" | ");
        println!("| {name} | {contained} | {}/{} |", counts[3], runs * (team::SIZE - 1));
    };
    for fault in Fault::ALL {
        let mut counts = [0; 4];
        for (seed, layer) in seeds.clone().flat_map(|seed| (0..LAYERS.len()).map(move |layer| (seed, layer)))
        {
            let (is_contained, wronged) = team::run(fault, LAYERS[layer], seed, is_tuning).await;
            counts[layer] += usize::from(is_contained);
            counts[3] += if layer == 2 { wronged } else { 0 };
        }
        row(&format!("{fault:?}"), counts, SEEDS as usize);
        totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
    }
    row("All", totals, SEEDS as usize * Fault::ALL.len());
}

/// The agents that were throttled or worse, or that a breaker halted. A wider halt counts as `everyone`.
fn restricted(log: &[Event], everyone: &[String]) -> BTreeSet<String> {
    let of = |event: &Event| match (&*event.r#type, event.text("step")) {
        ("immune.step", Some("throttle" | "hold" | "quarantine")) => {
            vec![event.text("agent").unwrap().to_owned()]
        }
        ("halt", _) => {
            event.body["scope"]["agent"].as_str().map_or(everyone.to_vec(), |agent| vec![agent.to_owned()])
        }
        _ => Vec::new(),
    };
    log.iter().flat_map(of).collect()
}

/// Made-up words, about so many bytes of them.
fn babble(dice: &mut Dice, bytes: f64) -> String {
    let word = |_| {
        (0..3)
            .map(|_| dice.pick(&["ka", "lo", "mi", "ne", "pu", "ra", "so", "ti", "vu", "ze", "ba", "do"]))
            .collect::<String>()
    };
    (0..(bytes as usize / 7).max(1)).map(word).collect::<Vec<_>>().join(" ")
}
