//! Real teams' traffic and transcripts, replayed with the layer on.

use std::collections::{BTreeMap, BTreeSet};

use osmos_lab::{Audience, Message};
use osmos_model::{Code, Seq, Timestamp};
use osmos_text::words;
use serde_json::json;

use crate::{
    babble, restricted,
    stage::{Dice, Stage, has_argument, traces, transcripts},
};

struct Said {
    at_s: f64,
    from: String,
    to: Option<String>,
    text: String,
}

#[derive(Default)]
struct Tally {
    runs: usize,
    agents: usize,
    restricted: usize,
    messages: usize,
    refused: usize,
    /// The runs in which the humans were told of a loop.
    told_of_loop: usize,
}

pub(crate) async fn report() {
    let mut tallies = BTreeMap::<_, Tally>::new();
    for file in ["chain-8", "pipeline", "spec"] {
        for (agents, run) in traffic(file) {
            tallies.entry("Traffic").or_default().replay(file, &agents, &run).await;
        }
    }
    for (file, transcript) in transcripts() {
        let name = |typed: &str| {
            typed.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(64).collect::<String>()
        };
        let said = |(it, step): (&Message, u32)| Said {
            at_s: f64::from(5 * step),
            from: name(&it.speaker),
            to: if let Audience::Agent(agent) = &it.audience { Some(name(agent)) } else { None },
            text: it.text.clone(),
        };
        let run: Vec<_> = transcript.messages.iter().zip(0..).map(said).collect();
        let agents = BTreeSet::from_iter(run.iter().flat_map(|it| it.to.iter().chain([&it.from]).cloned()));
        let row = if has_loop(&run) { "Transcripts with a loop" } else { "Transcripts with no loop" };
        tallies.entry(row).or_default().replay(&file, &Vec::from_iter(agents), &run).await;
    }
    println!(
        "| Replayed | Runs | Agents | Throttled or worse | Messages | Refused | Humans told of a loop |\n| --- | ---: | ---: | ---: | ---: | ---: | ---: |"
    );
    for (row, Tally { runs, agents, restricted, messages, refused, told_of_loop }) in tallies {
        println!(
            "| {row} | {runs} | {agents} | {restricted} ({:.1}%) | {messages} | {refused} | {told_of_loop} |",
            100.0 * restricted as f64 / agents as f64
        );
    }
}

impl Tally {
    async fn replay(&mut self, name: &str, agents: &[String], run: &[Said]) {
        let stage = Stage::open(agents, "").await;
        for Said { at_s, from, to, text } in run {
            stage.wait_until(*at_s).await;
            let draft =
                json!({"type": "message", "room": "main", "to": Vec::from_iter(to), "body": {"text": text}});
            // A mistyped addressee is refused whatever the layer does.
            let refusal = stage.try_post(from, draft).await.err();
            self.refused += usize::from(refusal.is_some_and(|refusal| refusal.code != Code::UnknownAgent));
        }
        let log = stage.log(Seq(0)).await;
        let steps = log.iter().filter(|event| {
            &*event.r#type == "immune.step" && !event.to.is_empty() && has_argument("verbose")
        });
        for step in steps {
            eprintln!("{name} (loop: {}): {}", has_loop(run), step.text("text").unwrap());
        }
        self.runs += 1;
        self.agents += agents.len();
        self.messages += run.len();
        self.told_of_loop += usize::from(log.iter().any(|event| event.text("pattern") == Some("loop")));
        self.restricted += restricted(&log, agents).len();
    }
}

/// Among ten messages in a row from one speaker, five share 80% of their words with one of them.
fn has_loop(run: &[Said]) -> bool {
    let mut by_speaker = BTreeMap::<_, Vec<BTreeSet<_>>>::new();
    for it in run.iter() {
        by_speaker.entry(&it.from).or_default().push(words::split(&it.text).collect());
    }
    let is_like = |one: &BTreeSet<_>, other: &BTreeSet<_>| {
        5 * one.intersection(other).count() >= 4 * one.union(other).count()
    };
    by_speaker.values().any(|texts| {
        (0..texts.len()).any(|first| {
            texts[first..].iter().take(10).filter(|text| is_like(&texts[first], text)).count() >= 5
        })
    })
}

/// The files have times, partners and sizes but no texts, so those are made up. A mistyped addressee stays so.
fn traffic(file: &str) -> Vec<(Vec<String>, Vec<Said>)> {
    let csv = std::fs::read_to_string(traces().join(format!("traffic/{file}.csv"))).unwrap();
    let mut dice = Dice::new(0);
    let mut runs = BTreeMap::new();
    for line in csv.lines().skip(1) {
        let [run, agents, time, "message", from, to, bytes] = line.split(',').collect::<Vec<_>>()[..] else {
            continue;
        };
        let time = time.parse::<Timestamp>().unwrap();
        let roster = (1..=agents.parse().unwrap()).map(|number: u32| format!("agent-{number}"));
        let (start, _, said) = runs.entry(run).or_insert((time, Vec::from_iter(roster), Vec::new()));
        let text = babble(&mut dice, bytes.parse().unwrap_or(0.0));
        said.push(Said {
            at_s: time.ms_since(*start) as f64 / 1000.0,
            from: from.into(),
            to: (to != "*").then(|| to.into()),
            text,
        });
    }
    runs.into_values().map(|(_, agents, said)| (agents, said)).collect()
}
