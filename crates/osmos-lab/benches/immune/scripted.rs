//! Scripted honest teams, each a list of timed posts in a file of `teams/`.
//!
//! In a draft's strings, `{n}` is the round, `{number}` a random number and `{words:N}` so many made-up words.
//! `{pick:a|b}` is one of these at random, and `{cycle:a|b}` each in turn. `"@label"` is the seq of that post's newest event.

use std::collections::BTreeMap;

use osmos_model::{Refusal, Seq};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    babble::babble,
    stage::{Dice, Stage},
};

pub(crate) const SETS: [(&str, &str); 2] =
    [("first", include_str!("teams/first.toml")), ("second", include_str!("teams/second.toml"))];
const HUMAN: &str = "boss";
const WORD_BYTES: f64 = 7.0;

#[derive(Deserialize)]
struct Set {
    team: Vec<Team>,
}

#[derive(Deserialize)]
struct Team {
    name: String,
    agents: Vec<String>,
    post: Vec<Post>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Post {
    from: String,
    #[serde(default)]
    at_s: f64,
    #[serde(default)]
    every_s: f64,
    times: Option<usize>,
    /// So many drafts go in one array each time.
    batch: Option<usize>,
    label: Option<String>,
    draft: Value,
}

pub(crate) struct Played {
    pub(crate) name: String,
    pub(crate) drafts: usize,
    pub(crate) refusals: Vec<Refusal>,
    /// Whether the immune layer or a breaker told the humans of it.
    pub(crate) was_reported: bool,
}

pub(crate) async fn play_set(file: &str) -> Vec<Played> {
    let mut played = Vec::new();
    for team in toml::from_str::<Set>(file).unwrap().team {
        played.push(play(team).await);
    }
    played
}

async fn play(team: Team) -> Played {
    let stage = Stage::open(&team.agents, &format!("agents.{HUMAN}.human = true")).await;
    let mut agenda = Vec::new();
    for post in &team.post {
        let rounds = 0..post.times.unwrap_or(1);
        agenda.extend(rounds.map(|round| (post.at_s + post.every_s * round as f64, round, post)));
    }
    agenda.sort_by(|one, other| one.0.total_cmp(&other.0));

    let mut played = Played { name: team.name, drafts: 0, refusals: Vec::new(), was_reported: false };
    let mut filler = Filler { dice: Dice::new(1), labels: BTreeMap::new() };
    let mut versions = BTreeMap::new();
    for (at_s, round, post) in agenda {
        stage.wait_until(at_s).await;
        let batch = post.batch.unwrap_or(1);
        let mut drafts: Vec<_> = (1..=batch).map(|n| filler.value(&post.draft, round * batch + n)).collect();
        // A writer reads a document before it saves it, and says which version that was.
        let doc = drafts[0]["body"]["doc"].as_str().map(str::to_owned);
        if let Some(version) = doc.as_ref().and_then(|doc| versions.get(doc)) {
            drafts[0]["body"]["base"] = json!(version);
        }
        played.drafts += batch;
        match stage.try_post(&filler.text(&post.from, round + 1), json!(drafts)).await {
            Ok(seq) => {
                filler.labels.extend(post.label.clone().map(|label| (label, seq)));
                versions.extend(doc.map(|doc| (doc, seq)));
            }
            Err(refusal) => played.refusals.push(refusal),
        }
    }
    let log = stage.log(Seq(0)).await;
    played.was_reported = log.iter().any(|event| {
        (&*event.r#type == "immune.step" && !event.to.is_empty()) || event.text("kind") == Some("would_trip")
    });
    played
}

struct Filler {
    dice: Dice,
    labels: BTreeMap<String, Seq>,
}

impl Filler {
    fn value(&mut self, value: &Value, n: usize) -> Value {
        match value {
            Value::String(text) => match text.strip_prefix('@').and_then(|label| self.labels.get(label)) {
                Some(seq) => json!(seq),
                None => self.text(text, n).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.value(item, n)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, value)| (name.clone(), self.value(value, n))).collect()
            }
            other => other.clone(),
        }
    }

    fn text(&mut self, template: &str, n: usize) -> String {
        let Some((before, rest)) = template.split_once('{') else { return template.to_owned() };
        let Some((slot, after)) = rest.split_once('}') else { return template.to_owned() };
        let (name, argument) = slot.split_once(':').unwrap_or((slot, ""));
        let choices: Vec<_> = argument.split('|').collect();
        let filled = match name {
            "n" => n.to_string(),
            "number" => (10 + self.dice.below(990)).to_string(),
            "words" => babble(&mut self.dice, WORD_BYTES * argument.parse::<f64>().unwrap()),
            "pick" => self.dice.pick(&choices).to_owned(),
            "cycle" => choices[(n - 1) % choices.len()].to_owned(),
            _ => format!("{{{slot}}}"),
        };
        format!("{before}{filled}{}", self.text(after, n))
    }
}
