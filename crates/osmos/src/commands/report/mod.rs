//! What a space has done, decided, disputed and spent.

mod incident;
mod markup;

use std::collections::BTreeMap;

use osmos_model::{
    Event, Kind, Seq, body,
    incident::Story,
    line, plain,
    text::{clip, grouped},
};
use osmos_runner::{Ledger, Spend};
use serde::Serialize;
use serde_json::{Value, json};

use self::markup::{Column, Markup};
use super::tail::each_event;
use crate::{
    connect::{Connect, Needs},
    failure::Result,
    output::Output,
};

const QUOTED_CHARS: usize = 600;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Write the timeline of this incident, for its post-mortem
    #[arg(long, value_name = "SEQ")]
    incident: Option<Seq>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(Default, Serialize)]
struct Report {
    done: Vec<Entry>,
    unfinished: Vec<Entry>,
    decided: Vec<Entry>,
    disputed: Vec<Entry>,
    /// What held work up, though nobody disagreed.
    setbacks: Vec<Entry>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    incidents: Vec<Entry>,
    /// The calls that a guard in shadow mode let through.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    would_stop: Vec<Entry>,
    #[serde(skip)]
    stories: BTreeMap<Seq, Story>,
    /// The words of the open tasks, questions and claims, until something cites them.
    #[serde(skip)]
    tasks: BTreeMap<Seq, String>,
    #[serde(skip)]
    questions: BTreeMap<Seq, String>,
    #[serde(skip)]
    ledger: Ledger,
}

#[derive(Serialize)]
struct Entry {
    seq: Seq,
    subject: String,
    outcome: String,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    if let Some(seq) = args.incident {
        let report =
            args.connect.with(Needs::Space, async |client| incident::read(client, seq).await).await?;
        return out.print(&report, || report.write(Markup::of_stdout()));
    }
    let mut report = Report::default();
    let work = async |client: &osmos_client::Client| {
        let add = |event| {
            report.add(&event);
            Ok(())
        };
        each_event(client, Seq(0), add).await?;
        Ok((client.space().to_owned(), client.tasks().await?, client.inbox().await?))
    };
    let (space, open, waiting) = args.connect.with(Needs::Space, work).await?;
    let entry = |event: &Event, outcome: &str| Entry {
        seq: event.seq,
        subject: words(event),
        outcome: outcome.to_owned(),
    };
    report.unfinished.extend(open.iter().map(|task| entry(&task.event, "still open")));
    report.unfinished.extend(waiting.iter().map(|question| entry(question, "has no answer yet")));

    report.incidents = report.stories.values().map(incident_entry).collect();

    let mut data = json!(report);
    data["space"] = json!(space);
    data["spent"] = json!(report.ledger.agents);
    out.print(&data, || report.write(&space, Markup::of_stdout()))
}

impl Report {
    fn add(&mut self, event: &Event) {
        self.ledger.add(event);
        self.follow_incidents(event);
        let from = &event.from;
        let task = event.cites("task").unwrap_or_default();
        let with = |verdict: String, field: &str| {
            event.body.get(field).map_or(verdict.clone(), |value| format!("{verdict}: {}", quote(value)))
        };
        let on_task = |outcome| Entry {
            seq: task,
            subject: self.tasks.get(&task).cloned().unwrap_or_default(),
            outcome,
        };
        let own = |outcome| Entry { seq: event.seq, subject: String::new(), outcome };
        let said = || event.text("text").unwrap_or_default().to_owned();
        match (event.kind(), event.text("kind")) {
            (Kind::Task | Kind::Delegate, _) => _ = self.tasks.insert(event.seq, words(event)),
            (Kind::TaskDone, _) => self.done.push(on_task(with(format!("done by {from}"), "result"))),
            (Kind::TaskFail, _) => self.unfinished.push(on_task(with(format!("failed by {from}"), "reason"))),
            (Kind::TaskCancel, _) => {
                self.unfinished.push(on_task(with(format!("cancelled by {from}"), "reason")));
            }
            (Kind::TaskClosed, _) if event.text("outcome") == Some("done") => self.done.push(on_task(said())),
            (Kind::TaskClosed, _) => self.unfinished.push(on_task(said())),
            (Kind::Usage, _) => {
                let agent = event.text("agent").unwrap_or(from);
                self.unfinished
                    .extend(event.text("cut_off").map(|cap| own(format!("{agent} was cut off: {cap}"))));
                self.setbacks.extend(
                    event.text("failure").map(|cause| own(format!("a turn of {agent} failed: {cause}"))),
                );
            }
            (Kind::Answer, _) => {
                let verb = event
                    .body
                    .get("approve")
                    .map_or("answered", |yes| if *yes == true { "approved" } else { "refused" });
                let seq = event.cites("event").unwrap_or_default();
                let outcome = with(
                    format!("{verb} by {from}"),
                    if event.body.contains_key("option") { "option" } else { "text" },
                );
                self.decided.push(Entry {
                    seq,
                    subject: self.questions.remove(&seq).unwrap_or_default(),
                    outcome,
                });
            }
            (Kind::AgentCall, _) => {
                let stopped = event.body.get("would_stop").map(|why| Entry {
                    seq: event.seq,
                    subject: format!("{from}: {}", plain::gist_within(event, QUOTED_CHARS)),
                    outcome: format!("{}: {}", quote(&why["code"]), quote(&why["detail"])),
                });
                self.would_stop.extend(stopped);
            }
            (Kind::Decision, _) => self.add_decision(event),
            (Kind::ArtifactApproved, _) => {
                self.decided.push(own(with(format!("{from} approved"), "artifact")));
            }
            (Kind::ArtifactRejected, _) => self.disputed.push(own(with(
                format!("{from} rejected {}", event.text("artifact").unwrap_or_default()),
                "reason",
            ))),
            (Kind::GroupDissolve | Kind::GroupEnded, _) => self.done.push(own(with(
                format!("the group {} has ended", event.cites("group").unwrap_or_default()),
                "summary",
            ))),
            (Kind::ProtocolFailed, _) => self.unfinished.push(own(with(
                format!("the reaction {} made no task", event.text("reaction").unwrap_or_default()),
                "cause",
            ))),
            (Kind::Retract, _) => {
                self.disputed.push(own(with(
                    format!("{from} retracted {}", event.cites("event").unwrap_or_default()),
                    "reason",
                )));
            }
            (Kind::Notice, Some(kind @ ("conflict" | "contested" | "blocked"))) => {
                let list = if kind == "contested" { &mut self.disputed } else { &mut self.setbacks };
                list.push(own(format!("to {}: {}", osmos_model::text::listed(&event.to), said())));
            }
            (Kind::Dissent, Some("claims" | "split")) => {
                let sides = event.body.get("sides").and_then(Value::as_array).into_iter().flatten();
                let side = |side: &Value| match (side["agent"].as_str(), side.get("conclusion")) {
                    (Some(agent), Some(conclusion)) => format!("{agent} says {}", quote(conclusion)),
                    _ => quote(side),
                };
                self.disputed
                    .push(own(format!("these disagree: {}", osmos_model::text::listed(sides.map(side)))));
            }
            (Kind::Halt | Kind::Veto, _) if *from != osmos_model::AgentName::OSMOS => {
                self.decided.push(own(with(format!("{} by {from}", event.r#type), "reason")));
            }
            (Kind::ImmuneStep, _) if event.to.is_empty() => {}
            (Kind::IntentEnded | Kind::TaskReopened | Kind::Halt | Kind::ImmuneStep, _) => {
                self.setbacks.push(own(said()));
            }
            _ => {}
        }
        if event.needs_human || matches!(event.kind(), Kind::Request | Kind::Proposal) {
            let stake = plain::stake(event);
            let about =
                if stake.is_empty() { String::new() } else { format!(" ({})", line::resources(&stake)) };
            self.questions.insert(event.seq, format!("{}: {}{about}", plain::asker(event), words(event)));
        }
    }

    fn follow_incidents(&mut self, event: &Event) {
        if event.kind() == Kind::IncidentOpen {
            self.stories.insert(event.seq, Story::begin(event));
        } else if let Some(incident) = event.cites("incident").or(event.cites("group"))
            && let Some(story) = self.stories.get_mut(&incident)
        {
            story.add(event);
        }
    }

    fn add_decision(&mut self, decision: &Event) {
        let seq = decision.cites("proposal").unwrap_or_default();
        let field = |name| decision.body.get(name).cloned().unwrap_or_default();
        let outcome =
            decision.text("outcome").map_or("no option won".into(), |option| format!("{option} won"));
        let subject = self.questions.remove(&seq).unwrap_or_default();
        self.decided.push(Entry {
            seq,
            subject,
            outcome: format!("{outcome}, with the votes {}", quote(&field("tally"))),
        });
        for vote in field("dissent").as_array().into_iter().flatten() {
            let reason = vote
                .get("reason")
                .filter(|reason| !reason.is_null())
                .map(|reason| format!(": {}", quote(reason)));
            let outcome = format!(
                "{} voted for {}{}",
                quote(&vote["agent"]),
                quote(&vote["option"]),
                reason.unwrap_or_default()
            );
            self.disputed.push(Entry { seq, subject: String::new(), outcome });
        }
    }

    fn write(&self, space: &str, markup: Markup) -> String {
        let line = |Entry { seq, subject, outcome }: &Entry| {
            let seq = markup.bold(&markup.seq(*seq));
            let outcome = markup.escape(outcome);
            match subject.as_str() {
                "" => format!("- {seq} {outcome}\n"),
                subject => format!("- {seq} {}\n  - {outcome}\n", markup.escape(subject)),
            }
        };
        let list = |heading: &str, entries: &[Entry]| {
            let lines =
                if entries.is_empty() { "Nothing.\n".to_owned() } else { entries.iter().map(line).collect() };
            markup.heading(2, heading) + &lines + "\n"
        };
        let if_any = |heading, entries: &[Entry]| {
            if entries.is_empty() { String::new() } else { list(heading, entries) }
        };
        let lists = [
            if_any("Incidents", &self.incidents),
            if_any("Calls that a guard would have stopped", &self.would_stop),
            list("Done", &self.done),
            list("Not done", &self.unfinished),
            list("Decided", &self.decided),
            list("Disputed", &self.disputed),
            list("Setbacks", &self.setbacks),
        ];
        let title = markup.heading(1, &format!("Report on {}", markup.escape(space)));
        title + &lists.concat() + &markup.heading(2, "Spent") + &self.spent(markup)
    }

    fn spent(&self, markup: Markup) -> String {
        if self.ledger.agents.is_empty() {
            return "No usage is recorded.\n".to_owned();
        }
        let columns = [
            Column::Words("Agent"),
            Column::Numbers("Turns"),
            Column::Numbers("Brief tokens"),
            Column::Numbers("Model tokens"),
            Column::Numbers("Cost"),
        ];
        let rows = self.ledger.agents.iter().map(|(agent, spend)| {
            let Spend { turns, brief_tokens, tokens, cost, estimated, .. } = *spend;
            let about = if estimated { "about " } else { "" };
            let tokens = format!("{about}{}", grouped(tokens));
            let cost = if cost > 0.0 { format!("{cost:.4}") } else { String::new() };
            [markup.escape(agent), turns.to_string(), grouped(brief_tokens), tokens, cost]
        });
        markup.table(columns, rows)
    }
}

fn incident_entry(Story { headline, end, .. }: &Story) -> Entry {
    let standing =
        end.as_ref().map_or("still open".into(), |end| format!("ended at {}", end.time.to_second()));
    let seq = headline.incident;
    let outcome = format!("opened at {}, and {standing}", headline.opened.to_second());
    Entry { seq, subject: headline.to_string(), outcome }
}

fn words(event: &Event) -> String {
    if event.body.contains_key("args") || plain::Copied::in_question(event).is_some() {
        return plain::gist_within(event, QUOTED_CHARS);
    }
    let lead = ["title", "action", "question", "text"].into_iter().find_map(|field| event.text(field));
    lead.map_or_else(|| clip(&line::body(event), QUOTED_CHARS), |text| clip(text, QUOTED_CHARS))
}

fn quote(value: &Value) -> String {
    clip(&body::text_of(value), QUOTED_CHARS)
}
