//! What a person is told of an event: enough to decide on, and a link to where that is done.

use osmos_model::{
    Event, Kind,
    api::{Outcome, TaskReport},
    line,
    plain::{self, Copied},
    text::{clip, counted, grouped},
    webhook::Outgoing,
};

/// Findings, and other agents' actions, that are quoted.
const QUOTED: usize = 3;
const WORDS_CHARS: usize = 900;

pub(super) struct Notice {
    pub(super) title: String,
    /// They have agents' words in them.
    pub(super) lines: Vec<String>,
    /// What the link is for, and its address.
    pub(super) link: (&'static str, String),
}

impl Notice {
    /// `console` is the address at which people reach the server.
    pub(super) fn of(outgoing: &Outgoing, console: &str) -> Self {
        let Outgoing { space, event, question, task, incidents, .. } = outgoing;
        let page = |section: &str, event: osmos_model::Seq| {
            format!("{console}/console/{space}/{section}/{}", event.0)
        };
        let mut lines = Vec::new();
        let (title, link) = match (event.kind(), question, incidents.first()) {
            _ if let Some(TaskReport { event: task, outcome, .. }) = task => {
                lines.push(words(task));
                lines.push(format!("{}: {}", plain::sender(event), words(event)));
                let ending = match outcome {
                    Some(Outcome::Done) => "is done",
                    Some(Outcome::Failed) => "has failed",
                    Some(Outcome::Cancelled) => "was cancelled",
                    Some(Outcome::CutOff) => "was cut off",
                    None => "has ended",
                };
                (format!("The task {} {ending}", task.seq), ("See the task", page("events", task.seq)))
            }
            (kind @ (Kind::IncidentOpen | Kind::IncidentAlert), _, Some(incident)) => {
                let change = if kind == Kind::IncidentOpen { "has opened" } else { "is worse" };
                lines.extend(incident.summary.clone());
                lines.extend(about_line(&incident.about));
                lines.extend(event.text("lead").map(|lead| format!("Commander: {lead}")));
                let severity = incident.severity.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
                let title =
                    format!("The incident {} {change}: {}{severity}", incident.incident, incident.title);
                (title, ("See the incident", page("incidents", incident.incident)))
            }
            (Kind::GroupDissolve | Kind::GroupEnded, _, Some(incident)) => {
                let minutes = event.time.ms_since(incident.opened).div_ceil(60_000).max(1);
                lines.push(format!("{}: {}", event.from, words(event)));
                lines.push(format!("It was open for {}.", counted(minutes as usize, "minute")));
                let title = format!("The incident {} has ended: {}", incident.incident, incident.title);
                (title, ("See the incident", page("incidents", incident.incident)))
            }
            (Kind::Answer, Some(question), _) => {
                lines.push(words(event));
                lines.push(format!("The question was: {}", words(question)));
                let who = plain::sender(event);
                (format!("{who} has answered {}", question.seq), ("See it", page("questions", question.seq)))
            }
            (_, Some(question), _) => {
                lines = describe_question(question, outgoing);
                let title = format!("Still waiting: {} ({})", plain::question_title(question), question.seq);
                (title, ("Answer", page("questions", question.seq)))
            }
            _ if event.needs_human => {
                lines = describe_question(event, outgoing);
                (
                    format!("{} ({})", plain::question_title(event), event.seq),
                    ("Answer", page("questions", event.seq)),
                )
            }
            (kind, ..) => {
                lines.push(if kind == Kind::Dissent {
                    clip(&line::body(event), WORDS_CHARS)
                } else {
                    words(event)
                });
                (line::head(event), ("See it", page("events", event.seq)))
            }
        };
        Self { title: format!("Osmos, {space}: {title}"), lines, link }
    }

    pub(super) fn text(&self) -> String {
        let (purpose, address) = &self.link;
        format!("{}\n{}\n{purpose}: {address}", self.title, self.lines.join("\n"))
    }
}

fn describe_question(
    question: &Event,
    Outgoing { incidents, evidence, others, .. }: &Outgoing,
) -> Vec<String> {
    let mut lines = Vec::new();
    let draft = Copied::in_question(question);
    let own_action = || plain::action(&question.body).filter(|_| question.kind() == Kind::Intent);
    match draft.as_ref().map(Copied::action).or_else(own_action) {
        // Nobody must take a part of an action for all of it.
        Some(action) if action.chars().count() > WORDS_CHARS => lines.push(format!(
            "Action, the first {WORDS_CHARS} of {} characters: {}",
            grouped(action.chars().count() as u64),
            clip(&action, WORDS_CHARS)
        )),
        Some(action) => lines.push(format!("Action: {action}")),
        None => lines.push(words(question)),
    }
    lines.extend(about_line(&plain::stake(question)));
    for constraint in draft.iter().flat_map(|draft| &draft.crosses).take(QUOTED) {
        let [agent, text] = ["agent", "text"].map(|field| constraint.get(field).cloned().unwrap_or_default());
        lines.push(clip(
            &format!("It crosses a constraint of {}: {text}", agent.as_str().unwrap_or_default()),
            WORDS_CHARS / 3,
        ));
    }
    lines.extend(
        incidents.iter().take(QUOTED).map(|incident| format!("Incident {}: {incident}", incident.incident)),
    );
    lines.extend(quoted("Evidence:", evidence));
    lines.extend(quoted("On the same resource:", others));
    lines
}

fn quoted(heading: &str, events: &[Event]) -> Vec<String> {
    let quote = |event: &Event| format!("• {} {}: {}", event.seq, plain::asker(event), plain::gist(event));
    let mut lines = Vec::from_iter((!events.is_empty()).then(|| heading.to_owned()));
    lines.extend(events.iter().take(QUOTED).map(quote));
    lines.extend((events.len() > QUOTED).then(|| "• and more".to_owned()));
    lines
}

fn about_line(about: &[osmos_model::Resource]) -> Option<String> {
    (!about.is_empty()).then(|| format!("On: {}", line::resources(about)))
}

fn words(event: &Event) -> String {
    plain::gist_within(event, WORDS_CHARS)
}
