//! Counts what an interactive agent spends, from the transcripts that its client writes.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use osmos_client::Client;
use osmos_model::{
    Draft, Kind,
    team::{CodingClient, Tokens},
};
use osmos_repo::lock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Project, Result, memo::Memo};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Meter {
    /// The session's own transcript.
    current: Option<PathBuf>,
    /// By the file's name, since Claude Code moves the file when it enters a worktree.
    places: BTreeMap<String, Place>,
    /// All that has been recorded for the agent.
    pub(crate) tokens: u64,
}

/// How far a transcript has been read.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Place {
    offset: u64,
    /// A client writes one call of its model on several lines.
    last_call: String,
}

impl Meter {
    /// Follows a transcript from its present end. What it has already was spent before, or is a copy of another session.
    pub(crate) fn follow(&mut self, transcript: &Path) {
        self.current = Some(transcript.to_owned());
        if !self.places.contains_key(&name_of(transcript)) {
            for file in with_subagents(transcript) {
                let offset = fs::metadata(&file).map_or(0, |file| file.len());
                self.places.insert(name_of(&file), Place { offset, ..Place::default() });
            }
        }
    }

    /// The tokens on the lines that are new.
    fn read(&mut self) -> Tokens {
        let mut spent = Tokens::default();
        for file in self.current.as_deref().map(with_subagents).unwrap_or_default() {
            _ = self.places.entry(name_of(&file)).or_default().read(&file, &mut spent);
        }
        spent
    }
}

impl Place {
    fn read(&mut self, file: &Path, spent: &mut Tokens) -> std::io::Result<()> {
        let mut lines = BufReader::new(File::open(file)?);
        lines.seek(SeekFrom::Start(self.offset))?;
        let mut line = Vec::new();
        // A line that has no end yet is still being written.
        while lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            self.offset += line.len() as u64;
            if let Some((id, tokens)) = call_in(&serde_json::from_slice(&line).unwrap_or_default())
                && id != self.last_call
            {
                self.last_call = id;
                spent.add(tokens);
            }
            line.clear();
        }
        Ok(())
    }
}

/// The call of a model that a line records, as its id and its tokens.
fn call_in(line: &Value) -> Option<(String, Tokens)> {
    let sum = |usage: &Value, fields: &[&str]| {
        fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add)
    };
    // For each client: the id, the counts, and which of those are input, output, read from a cache and written to it.
    let (id, usage, [input, output, cached, cache_write]): (_, _, [&[&str]; 4]) = match line["type"]
        .as_str()?
    {
        "assistant" => (
            &line["message"]["id"],
            &line["message"]["usage"],
            [
                &["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
                &["output_tokens"],
                &["cache_read_input_tokens"],
                &["cache_creation_input_tokens"],
            ],
        ),
        "token_usage_record" => (
            &line["payload"]["response_id"],
            &line["payload"]["usage"],
            [&["input_tokens"], &["output_tokens"], &["cached_input_tokens"], &["cache_write_input_tokens"]],
        ),
        "gemini" => {
            (&line["id"], &line["tokens"], [&["input", "tool"], &["output", "thoughts"], &["cached"], &[]])
        }
        _ => return None,
    };
    let tokens = Tokens {
        input: sum(usage, input),
        output: sum(usage, output),
        cached: sum(usage, cached),
        cache_write: sum(usage, cache_write),
    };
    usage.is_object().then(|| (id.to_string(), tokens))
}

/// Claude Code keeps its subagents' transcripts in a folder beside the session's.
fn with_subagents(transcript: &Path) -> Vec<PathBuf> {
    let beside =
        fs::read_dir(transcript.with_extension("").join("subagents")).into_iter().flatten().flatten();
    let subagents =
        beside.map(|entry| entry.path()).filter(|file| file.extension() == Some("jsonl".as_ref()));
    [transcript.to_owned()].into_iter().chain(subagents).collect()
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Records what the agent's transcripts show that it has spent since the last time.
pub(crate) async fn catch_up(project: &Project, agent: &Client, kind: CodingClient) -> Result {
    let _only_reader = lock(&project.data.join("meter.lock")).await?;
    let before = Memo::peek(project, agent.token()).meter;
    let mut meter = before.clone();
    let spent = meter.read();
    record(project, agent, kind, spent, None).await?;
    if meter.places != before.places {
        Memo::change(project, agent, |memo| memo.meter.places.extend(meter.places)).await?;
    }
    Ok(())
}

/// `cost` is the client's own figure, if it gives one.
pub(crate) async fn record(
    project: &Project,
    agent: &Client,
    kind: CodingClient,
    spent: Tokens,
    cost: Option<f64>,
) -> Result {
    let total = spent.input.saturating_add(spent.output);
    if total == 0 {
        return Ok(());
    }
    let priced = project.workshop()?.rules.prices.get(&kind).map(|price| price.of_call(spent));
    let usage = json!({
        "input_tokens": spent.input,
        "output_tokens": spent.output,
        "cached_tokens": spent.cached,
        "cost": priced.or(cost),
    });
    let mut draft = Draft::new(Kind::Usage, usage);
    draft.drop_nulls();
    agent.post_one(draft).await?;
    Memo::change(project, agent, |memo| memo.meter.tokens = memo.meter.tokens.saturating_add(total)).await
}
