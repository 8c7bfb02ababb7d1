//! Claude Code's session file, and its output with `--output-format stream-json`. Most lines of both are bookkeeping.

use std::{
    collections::{HashMap, HashSet},
    fs::File,
    io::Read,
    path::Path,
};

use osmos_model::{Refusal, limits, text};
use serde_json::Value;

use super::{
    Audience, Format, blocks,
    builder::{Builder, Speaker, UNNAMED},
    json::{self, field, items, string},
};

pub(super) const FORMAT: Format = Format { name: "Claude Code", is_its, read };

/// Subagents of subagents are followed so far.
const DEPTH: usize = 8;
/// How a line begins that has the user's role, and that the client wrote.
const INJECTED: [&str; 5] =
    ["<system-reminder>", "<local-command-", "<bash-std", "<task-notification>", "[Request interrupted"];

#[derive(Default)]
struct Session {
    /// The kind of subagent that each call has started, and the agent that made the call.
    started: HashMap<String, (String, String)>,
    /// The subagents whose own files have been read.
    followed: HashSet<String>,
    /// A subagent's lines are numbered on from the last line that has a number.
    lines: usize,
}

fn is_its(line: &Value) -> bool {
    (line["type"] == "user" || line["type"] == "assistant") && line["message"].is_object()
}

fn read(lines: &[Value], out: &mut Builder<'_>) -> Result<(), Refusal> {
    Session::default().read_file(lines, None, 0, out)
}

impl Session {
    /// `owner` is the subagent whose file it is.
    fn read_file(
        &mut self,
        lines: &[Value],
        owner: Option<&str>,
        depth: usize,
        out: &mut Builder<'_>,
    ) -> Result<(), Refusal> {
        let first = self.lines;
        self.lines += lines.len();
        for (place, line) in lines.iter().enumerate() {
            out.step = first + place;
            let subagent = owner.map(str::to_owned).or_else(|| self.subagent_of(line));
            match string(&line["type"]) {
                "assistant" if line["isApiErrorMessage"] == true => {
                    out.say(Speaker::Environment, json::text(&line["message"]["content"]));
                }
                "assistant" => {
                    self.reply(&line["message"]["content"], subagent.as_deref().unwrap_or(UNNAMED), out);
                }
                "user" => {
                    self.follow_subagent(line, depth, out)?;
                    let words = blocks::results_and_words(&line["message"]["content"], out);
                    // A subagent's prompt is its parent's call.
                    if subagent.is_none() && is_the_users(line, &words) {
                        out.say(Speaker::Human, words);
                    }
                }
                // A prompt that is typed while the agent works has no line of the type `user`.
                "attachment" if line["attachment"]["commandMode"] == "prompt" => {
                    out.say(Speaker::Human, json::text(&line["attachment"]["prompt"]));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// For a subagent's line that is not read from the subagent's own file.
    fn subagent_of(&self, line: &Value) -> Option<String> {
        let by_call = self.started.get(string(&line["parent_tool_use_id"])).map(|(kind, _)| kind.as_str());
        let by_mark = (line["isSidechain"] == true)
            .then(|| json::name(line, &["attributionAgent"]).unwrap_or("subagent"));
        by_call.or(by_mark).map(str::to_owned)
    }

    fn reply(&mut self, content: &Value, agent: &str, out: &mut Builder<'_>) {
        blocks::read(content, Speaker::Agent(agent), Audience::Everyone, out);
        for call in items(content).iter().filter(|block| block["name"] == "Agent" || block["name"] == "Task")
        {
            let id = string(&call["id"]);
            let kind = json::name(&call["input"], &["subagent_type"]).unwrap_or("subagent");
            out.hand_over(id, kind);
            self.started.insert(id.to_owned(), (kind.to_owned(), agent.to_owned()));
        }
    }

    /// If the line has the result of a call that started a subagent, reads its steps, or failing those its report.
    fn follow_subagent(&mut self, line: &Value, depth: usize, out: &mut Builder<'_>) -> Result<(), Refusal> {
        let call = string(&line["message"]["content"][0]["tool_use_id"]);
        let Some((kind, parent)) = self.started.get(call).cloned() else { return Ok(()) };
        let result = field(line, &["toolUseResult", "tool_use_result"]);
        let id = string(&result["agentId"]);
        let is_new = depth < DEPTH && self.followed.insert(id.to_owned());
        match out.path.filter(|_| is_new).map(|session| own_lines(session, id)).transpose()?.flatten() {
            Some(lines) => {
                let step = out.step;
                self.read_file(&lines, Some(&kind), depth + 1, out)?;
                out.step = step;
            }
            None => {
                out.say_to(Speaker::Agent(&kind), Audience::Agent(parent), json::text(&result["content"]));
            }
        }
        Ok(())
    }
}

fn is_the_users(line: &Value, words: &str) -> bool {
    line["isMeta"] != true
        && line["isCompactSummary"] != true
        && !INJECTED.iter().any(|start| words.trim_start().starts_with(start))
}

/// `None` if the subagent has no file, as when the session's file was copied alone.
fn own_lines(session: &Path, id: &str) -> Result<Option<Vec<Value>>, Refusal> {
    // The id is the file's word, and must not lead to another folder.
    if !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_') {
        return Ok(None);
    }
    let name = format!("agent-{id}.jsonl");
    let places = [session.with_extension("").join("subagents").join(&name), session.with_file_name(&name)];
    let Some(path) = places.iter().find(|path| path.is_file()) else { return Ok(None) };
    let refuse = |cause: String| {
        let detail = format!("a subagent's file, {}, can't be read: {cause}", path.display());
        Refusal::invalid(detail, "to do without it, give the session's file on stdin")
    };
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limits::IMPORT_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| refuse(error.to_string()))?;
    if bytes.len() > limits::IMPORT_BYTES {
        return Err(refuse("it is too large".into()));
    }
    json::values(&text::decode_lossy(&bytes))
        .map(|(lines, _)| Some(lines))
        .map_err(|error| refuse(error.to_string()))
}
