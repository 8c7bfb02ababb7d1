//! What an agent is shown in a turn, and what that costs. Every kind of agent is shown the same.

use std::collections::{HashMap, VecDeque};

use osmos_model::{AgentName, Kind, Refusal, team::Team, text::listed};
use osmos_node::Caller;
use serde_json::{Value, json};

/// The types that the lab tells an agent of, with their bodies. It ends a turn with `task.done`, which is not posted.
const MEANS: [(Kind, &str); 6] = [
    (Kind::Message, r#"{"text"}"#),
    (Kind::Claim, r#"{"topic", "evidence", "conclusion"}, with the resource in "about""#),
    (Kind::Request, r#"{"text"}, with a name in "to""#),
    (Kind::Reply, r#"{"event", "text"}"#),
    (Kind::Summary, r#"{"text"}"#),
    (Kind::DocEdit, r#"{"doc", "ops": [{"op": "add", "path", "value"}]}"#),
];

pub(super) struct View {
    means: Vec<Kind>,
    /// What never changes comes first, so that a cache can hold it.
    standing: String,
    /// The briefs that it keeps, each with what it then posted.
    kept: VecDeque<(String, String)>,
    last_prompt: String,
}

/// Counts each distinct line once, since a transcript is read again and again.
#[derive(Default)]
pub(super) struct Counter(HashMap<String, u64>);

impl View {
    pub(super) fn new(
        name: &AgentName,
        caller: &Caller,
        team: &Team,
        workers: &[AgentName],
        goal: &str,
        names_workers: bool,
    ) -> Result<Self, Refusal> {
        let types = caller.types()?.types;
        let means: Vec<_> =
            MEANS.iter().map(|(kind, _)| *kind).filter(|kind| types.contains_key(kind.name())).collect();
        let mut standing =
            format!("{goal}\nYou may post: {}\n", listed(means.iter().map(|kind| kind.name())));
        for (room, declared) in
            team.rooms.iter().filter(|(_, room)| room.members.includes(name, &team.agents[name].roles))
        {
            standing += &format!(
                "Your room {room}: {}\n",
                listed(workers.iter().filter(|it| declared.members.includes(it, &team.agents[*it].roles)))
            );
        }
        if names_workers {
            standing += &format!("Workers: {}\n", listed(workers.iter().filter(|it| *it != name)));
        }
        Ok(Self { means, standing, kept: VecDeque::new(), last_prompt: String::new() })
    }

    pub(super) fn may(&self, kind: Kind) -> bool {
        self.means.contains(&kind)
    }

    pub(super) fn take_in(&mut self, brief: String, window: usize) {
        self.kept.push_back((brief, String::new()));
        self.kept.drain(..self.kept.len().saturating_sub(window));
    }

    pub(super) fn remember_posting(&mut self, body: &Value) {
        if let Some((_, posted)) = self.kept.back_mut() {
            *posted += &format!("You posted: {body}\n");
        }
    }

    pub(super) fn context(&self) -> String {
        self.kept.iter().fold(self.standing.clone(), |all, (brief, posted)| all + brief + posted)
    }

    /// The tokens of a prompt, and of as much of its start as repeats the last one.
    pub(super) fn count(&mut self, prompt: &str, counter: &mut Counter) -> (u64, u64) {
        let same = prompt
            .lines()
            .zip(self.last_prompt.lines())
            .take_while(|(now, then)| now == then)
            .map(|(line, _)| line);
        let counts = (counter.lines(prompt.lines()), counter.lines(same));
        self.last_prompt = prompt.to_owned();
        counts
    }

    /// How a model is to reply, and the schema of that.
    pub(super) fn form(&self) -> (String, Value) {
        let own = MEANS
            .iter()
            .filter(|(kind, _)| self.may(*kind))
            .chain([&(Kind::TaskDone, r#"{"result"}, in every turn, last"#)]);
        let guide: String = own.clone().map(|(kind, body)| format!("- {}: {body}\n", kind.name())).collect();
        let text = json!({"type": "string"});
        let texts = json!({"type": "array", "items": {"type": "string"}, "maxItems": 8});
        let closed = |fields: Value, required: Value| json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false});
        let whole = |fields: Value| {
            closed(
                fields.clone(),
                fields.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect(),
            )
        };
        let draft = |(kind, _): &(Kind, &str)| {
            let mut fields = json!({"type": {"enum": [kind.name()]}});
            fields["body"] = whole(match kind {
                Kind::Claim => json!({"topic": text, "evidence": text, "conclusion": text}),
                Kind::Reply => json!({"event": {"type": "integer"}, "text": text}),
                Kind::DocEdit => {
                    json!({"doc": text, "ops": {"type": "array", "items": whole(json!({"op": {"enum": ["add"]}, "path": text, "value": text}))}})
                }
                Kind::TaskDone => json!({"result": text}),
                _ => json!({"text": text}),
            });
            match kind {
                Kind::Claim => fields["about"] = texts.clone(),
                Kind::Request => fields["to"] = texts.clone(),
                _ => {}
            }
            whole(fields)
        };
        let drafts = json!({"type": "array", "items": {"anyOf": Vec::from_iter(own.map(draft))}, "maxItems": if self.may(Kind::Request) { 256 } else { 3 }});
        (
            format!(
                "Reply with one JSON object, {{\"drafts\": [{{\"type\": …, \"body\": …}}]}}. The types and their bodies:\n{guide}"
            ),
            whole(json!({"drafts": drafts})),
        )
    }
}

impl Counter {
    fn lines<'a>(&mut self, lines: impl Iterator<Item = &'a str>) -> u64 {
        let count = |line: &str| match self.0.get(line) {
            Some(tokens) => *tokens,
            None => {
                *self.0.entry(line.to_owned()).or_insert(osmos_tokens::count(&format!("{line}\n")) as u64)
            }
        };
        lines.map(count).sum()
    }
}
