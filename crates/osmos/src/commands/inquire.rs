//! Finding out afterwards what happened, and whose doing it was.

use std::path::{Path, PathBuf};

use anstream::eprintln;
use osmos_client::Client;
use osmos_lab::{Blame, Log, Suspect, Transcript};
use osmos_model::{Code, Event, Refusal, Seq, api::word, limits, text::one_line};
use osmos_runner::Endpoint;
use serde_json::json;

use super::{blame_forks::Test, fork::Original, tail::each_event};
use crate::{
    connect::{Connect, Needs},
    failure::{Failure, Result},
    input,
    output::{BOLD, Output, event_line},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show an event's causes and effects
    Trace {
        /// The event's number
        event: Seq,
        #[command(flatten)]
        connect: Connect,
    },
    /// Show what an agent had been shown
    Knew {
        /// The agent
        agent: String,
        /// Before this event [default: until now]
        #[arg(long, value_name = "SEQ")]
        at: Option<Seq>,
        #[command(flatten)]
        connect: Connect,
    },
    /// Rank the agents and steps behind a failure
    Blame {
        /// A failure's number, or another framework's transcript; - is stdin [default: the newest failure, or else the goal's result]
        #[arg(value_name = "SEQ|FILE")]
        subject: Option<String>,
        /// Also ask a model: this one, or else one that is found
        #[arg(long, value_name = "MODEL")]
        model: Option<Option<String>>,
        /// Test the suspects: run this team again without each, until it succeeds
        #[arg(long, value_name = "TEAM")]
        test: Option<PathBuf>,
        /// For --test: words that a good result has in it [default: any result is good]
        #[arg(long, value_name = "TEXT", requires = "test")]
        expect: Option<String>,
        #[command(flatten)]
        connect: Connect,
    },
}

pub(crate) async fn run(command: Command, out: Output) -> Result {
    match command {
        Command::Trace { event, connect } => {
            let log = connect.with(Needs::Space, async |client| read(client).await).await?;
            let (event, causes, effects) = (log.find(event)?, log.causes(event), log.effects(event));
            let part =
                |heading: &str, events: &[&Event]| format!("{BOLD}{heading}{BOLD:#}\n{}", lines(events));
            let text =
                || [part("Causes", &causes), part("The event", &[event]), part("Effects", &effects)].concat();
            out.print(&json!({"event": event, "causes": causes, "effects": effects}), text)
        }
        Command::Knew { agent, at, connect } => {
            let log = connect.with(Needs::Space, read_whole).await?;
            let agent = log.agent(&agent)?;
            let before = at.unwrap_or(Seq::MAX);
            let events = log.knew(agent, before);
            let (whole, in_part): (Vec<&Event>, Vec<&Event>) =
                events.iter().partition(|event| log.was_shown_whole(agent, event.seq, before));
            let text = || match in_part.is_empty() {
                true => lines(&whole),
                false => format!("{}{BOLD}Only in part{BOLD:#}\n{}", lines(&whole), lines(&in_part)),
            };
            let in_part = Vec::from_iter(in_part.iter().map(|event| event.seq));
            out.print(&json!({"agent": agent, "at": at, "events": events, "in_part": in_part}), text)
        }
        Command::Blame { subject, model, test, expect, connect } => {
            let seq = subject
                .as_ref()
                .filter(|typed| !Path::new(typed).exists())
                .and_then(|typed| typed.parse().ok());
            let mut run = None;
            let mut blame = match subject.filter(|_| seq.is_none()) {
                Some(_) if test.is_some() => {
                    return Err(Failure::invalid("a transcript can't be run again", "leave out --test"));
                }
                Some(file) => {
                    let path = Path::new(&file);
                    read_transcript(&input::text(path, limits::IMPORT_BYTES)?, path)?.blame()?
                }
                None => {
                    let read =
                        async |client: &Client| Ok((read_whole(client).await?, client.space().to_owned()));
                    let (log, space) = connect.with(Needs::Space, read).await?;
                    run = Some((space, log.result_of_goal().map(|(_, result)| result)));
                    log.blame(seq.map_or_else(|| what_went_wrong(&log), Ok)?)?
                }
            };
            if let Some(model) = model {
                ask(&mut blame, model.as_deref()).await?;
            }
            if let (Some(team), Some((space, result))) = (&test, run) {
                let original = Original::open(&connect.folder(), Some(&space))?;
                Test { original, team, expected: expect.as_deref() }
                    .weigh(&mut blame, result.as_ref())
                    .await?;
            }
            out.print(&blame, || blame.suspects.iter().zip(1..).map(describe).collect())
        }
    }
}

/// The newest failure. With none, the user who asks must think that the goal's result is wrong.
fn what_went_wrong(log: &Log) -> Result<Seq> {
    if let Some(failure) = log.newest_failure() {
        return Ok(failure);
    }
    let Some((end, _)) = log.result_of_goal() else {
        return Err(Failure::invalid(
            "no task has failed, nothing was rejected, and no goal has a result",
            "give the seq of what went wrong",
        ));
    };
    eprintln!("No task has failed, so this takes the goal's result, {end}, to be wrong.");
    Ok(end)
}

pub(super) fn read_transcript(text: &str, path: &Path) -> Result<Transcript> {
    let transcript = Transcript::parse(text, (path != "-").then_some(path))?;
    if transcript.is_cut {
        eprintln!("Its last line is cut short, and is left out.");
    }
    Ok(transcript)
}

/// The ranking stands without the model, so a model that fails only warns.
async fn ask(blame: &mut Blame, model: Option<&str>) -> Result {
    let endpoint = Endpoint::named(model).await?;
    let answer = endpoint.ask(Blame::INSTRUCTIONS, blame.question(), Blame::answer_schema()).await;
    if let Err(refusal) = answer.and_then(|answer| blame.weigh_in(&endpoint.to_string(), &answer.text)) {
        eprintln!("This is without the model: {}.", one_line(&refusal.detail));
    }
    Ok(())
}

async fn read(client: &Client) -> Result<Log> {
    let mut log = Log::default();
    each_event(client, Seq(0), |event| {
        log.add(event);
        Ok(())
    })
    .await?;
    Ok(log)
}

async fn read_whole(client: &Client) -> Result<Log> {
    require_admin(client).await?;
    read(client).await
}

pub(super) async fn require_admin(client: &Client) -> Result {
    if client.status().await?.you != osmos_model::AgentName::ADMIN {
        return Err(Refusal::new(
            Code::Denied,
            "only the admin reads the whole log, which this needs",
            "ask the admin to run it; `osmos trace` works for any agent",
        )
        .into());
    }
    Ok(())
}

fn lines(events: &[&Event]) -> String {
    let line = |event: &&Event| format!("  {}\n", event_line(event));
    if events.is_empty() { "  Nothing.\n".into() } else { events.iter().map(line).collect() }
}

fn describe((Suspect { agent, step, excerpt, kind, fault, reasons, .. }, rank): (&Suspect, usize)) -> String {
    let kinds = fault.iter().map(word).chain([word(kind)]).collect::<Vec<_>>().join("; ").replace('_', " ");
    let reasons: String = reasons.iter().map(|reason| format!("   {}\n", one_line(reason))).collect();
    format!(
        "{rank}. {BOLD}{}, step {step}{BOLD:#} ({kinds})\n   > {}\n{reasons}",
        one_line(agent),
        one_line(excerpt)
    )
}
