//! What a team's talk costs in tokens, by its shape: as a formula, and as the kernel runs it.

use std::collections::BTreeMap;

use osmos_model::{Draft, Kind, Refusal, team::Price};
use serde::Serialize;
use serde_json::json;

use crate::{
    Dice,
    experiment::{prose, seat_workers},
    space::Space,
};

pub use crate::experiment::CACHED_SHARE;

/// In each round every agent reads, and then writes one message.
#[derive(Clone, Copy)]
pub struct Talk {
    pub agents: u64,
    pub rounds: u64,
    pub message: u64,
    /// What a star's hub writes in each round: one digest, and a task for each agent.
    pub digest: u64,
    pub task: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Mesh,
    Star,
    Chain,
}

#[derive(Serialize)]
pub struct Cost {
    pub generated: u64,
    pub read: u64,
    /// The part of `read` that repeats the start of the reader's last prompt.
    pub cached: u64,
    /// The first round in which a prompt and its reply don't fit in the context.
    pub overflows_at: Option<u64>,
    pub cost: Option<f64>,
    pub cost_with_caching: Option<f64>,
    /// What the same team read on the kernel, without envelopes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measured: Option<u64>,
}

impl Talk {
    pub fn cost(self, shape: Shape, context: u64, price: Option<Price>, cached_share: f64) -> Cost {
        let Self { agents, rounds, message, digest, task } = self;
        let round = agents * message;
        let pairs = |rounds: u64| rounds * rounds.saturating_sub(1) / 2;
        let hub = digest + agents * task;
        let (generated, read, cached) = match shape {
            Shape::Mesh => {
                (round * rounds, agents * round * pairs(rounds), agents * round * pairs(rounds - 1))
            }
            Shape::Star => ((round + hub) * rounds, (round + agents * (digest + task)) * rounds, 0),
            Shape::Chain => (round * rounds, round * (rounds - 1), 0),
        };
        let largest = |at: u64| match shape {
            Shape::Mesh => round * (at - 1) + message,
            Shape::Star => (round + hub).max(digest + task + message),
            Shape::Chain => message * at.min(2),
        };
        let charge = |read: f64| price.map(|price| price.of(read, generated as f64));
        Cost {
            generated,
            read,
            cached,
            overflows_at: (1..=rounds).find(|at| largest(*at) > context),
            cost: charge(read as f64),
            cost_with_caching: charge(read as f64 - cached as f64 * (1.0 - cached_share)),
            measured: None,
        }
    }

    /// Runs the shape's preset, and counts the bodies in its agents' briefs.
    pub async fn measure(self, shape: Shape) -> Result<u64, Refusal> {
        let file = match shape {
            Shape::Mesh => "preset = 'chat'",
            Shape::Star => {
                "preset = 'star'\nallow = [{ who = 'lead', post = 'request' }, { who = '*', read = 'request' }]"
            }
            Shape::Chain => "preset = 'chain'",
        };
        let mut team =
            osmos_team::parse(format!("budget = 1_000_000\nimmune.mode = 'off'\n{file}").as_bytes())?;
        for agent in team.agents.values_mut() {
            agent.budget = None;
        }
        let workers = seat_workers(&mut team, self.agents as usize)?;
        let mut space = Space::open(&team).await?;
        let mut dice = Dice::new(0);
        let mut read = 0;
        let mut write = |kind, tokens| Draft::new(kind, json!({"text": prose(&mut dice, tokens as usize)}));
        let mut transcripts = BTreeMap::new();
        for _ in 0..self.rounds {
            if shape == Shape::Star {
                space.post("lead", write(Kind::Summary, self.digest)).await?;
                for worker in &workers {
                    space
                        .post(
                            "lead",
                            Draft { to: vec![worker.to_string()], ..write(Kind::Request, self.task) },
                        )
                        .await?;
                }
            }
            for worker in &workers {
                // In a mesh each keeps the transcript, its own messages included, and reads it all again.
                let kept = transcripts.entry(worker).or_insert(0);
                *kept = bodies(&space.read(worker, false).await?.text)
                    + if shape == Shape::Mesh { *kept } else { 0 };
                read += *kept;
            }
            for worker in &workers {
                let message = write(Kind::Message, self.message);
                transcripts.entry(worker).and_modify(|kept| {
                    *kept += osmos_tokens::count(&message.body["text"].to_string()) as u64;
                });
                space.post(worker, message).await?;
            }
            for lead in team.agents.keys().filter(|name| !workers.contains(name)) {
                read += bodies(&space.read(lead, false).await?.text);
            }
        }
        Ok(read)
    }
}

fn bodies(brief: &str) -> u64 {
    let events = brief.lines().filter(|line| line.starts_with('#'));
    events.filter_map(|line| line.split_once(": ")).map(|(_, body)| osmos_tokens::count(body) as u64).sum()
}
