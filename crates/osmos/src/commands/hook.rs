use std::{
    io::{Read, Write},
    process::ExitCode,
};

use anstream::eprintln;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use osmos_client::{Client, variable};
use osmos_coding::{
    Project, SPACE, agent_above,
    daemon::Daemon,
    hook::{self, Moment},
    unknown_clients_agents,
};
use osmos_model::{AgentName, Code, Event, Refusal, api::IntentStage, team::CodingClient, text::quoted};
use osmos_repo::{Checkout, Ours, Workshop};

use crate::{
    data,
    failure::{Failure, Result},
};

/// A tool's whole output comes with a hook, and a larger one than this is not read.
const INPUT_BYTES: u64 = 64 << 20;
const NAMED_FILES: usize = 10;

#[derive(clap::Args)]
#[command(
    after_help = "`osmos setup` tells the clients to run these. A client's hook reads JSON from stdin."
)]
pub(crate) struct Args {
    /// claude, codex, gemini, cursor, opencode or git
    client: String,
    /// Such as start, before-tool or stop; for git, pre-commit
    moment: String,
}

pub(crate) fn coding_client() -> impl TypedValueParser<Value = CodingClient> {
    let named = |typed: String| {
        CodingClient::ALL.into_iter().find(|client| client.name().eq_ignore_ascii_case(&typed))
    };
    PossibleValuesParser::new(CodingClient::ALL.map(CodingClient::name))
        .try_map(move |typed| named(typed).ok_or("unknown"))
}

pub(crate) async fn run(args: Args) -> Result<ExitCode> {
    let client = CodingClient::ALL.into_iter().find(|client| client.name() == args.client);
    match (client, Moment::ALL.into_iter().find(|moment| moment.name() == args.moment)) {
        (Some(client), Some(moment)) => {
            let mut input = Vec::new();
            std::io::stdin().take(INPUT_BYTES).read_to_end(&mut input)?;
            let reply = hook::run(client, moment, &input).await;
            std::io::stdout().write_all(reply.stdout.as_bytes())?;
            std::io::stderr().write_all(reply.stderr.as_bytes())?;
            Ok(reply.code.into())
        }
        _ if (&*args.client, &*args.moment) == ("git", "pre-commit") => {
            guard().await.map(|()| ExitCode::SUCCESS)
        }
        // Not a usage error, whose exit code of 2 would tell a client to block its tool.
        _ => Err(Failure::invalid("there is no such hook", "`osmos hook --help` lists them")),
    }
}

/// Stops a commit that has files which another agent holds.
async fn guard() -> Result {
    if variable(osmos_repo::OWN_COMMIT).is_some() {
        return Ok(());
    }
    let project = Project::here();
    // A merge stages what others have made, and leaving any of that out would erase it.
    if project.checkout.is_merging() {
        return Ok(());
    }
    let Some(daemon) = Daemon::find(&project) else { return Ok(()) };
    // The user installed this guard, and it only reads.
    let own = variable("OSMOS_TOKEN").or_else(|| agent_above(&project));
    let token = own.clone().or(data::saved_token(&project.data)?).unwrap_or_default();
    let client = Client::new(&daemon.url, SPACE, &token)?;
    let Ok(Ok(status)) = tokio::time::timeout(std::time::Duration::from_secs(10), client.status()).await
    else {
        eprintln!("Osmos is not guarding this commit: its daemon doesn't answer.");
        return Ok(());
    };
    // Git names the index of this commit in the environment, so that is left as it is.
    let staged = std::process::Command::new("git")
        .args(["diff", "--cached", "--name-only", "--no-renames", "-z"])
        .output()?;
    let hosted = if own.is_none() { unknown_clients_agents(&project) } else { Vec::new() };
    let is_ours = |name: &AgentName| {
        let parent = status.parent_of(name);
        [Some(name), parent].into_iter().flatten().any(|name| *name == status.you || hosted.contains(name))
    };
    let held =
        status.intents.iter().filter(|intent| intent.stage == IntentStage::Held).map(|intent| &intent.event);
    let (ours, theirs): (Vec<_>, Vec<_>) = held.partition(|intent| is_ours(&intent.from));
    let workshop = project.workshop()?;
    let mut objections = Vec::new();
    for file in String::from_utf8_lossy(&staged.stdout).split_terminator('\0') {
        // The guard on edits has passed what an agent holds, and two such agents must not wait for each other here.
        let is_own = ours.iter().any(|intent| workshop.checkout.is_held_by(intent, file));
        for intent in theirs.iter().filter(|_| !workshop.is_never_held(file)) {
            let holds = format!("{} holds {}, under {}", intent.from, quoted(file), intent.seq);
            if workshop.checkout.is_held_by(intent, file) {
                objections.push(holds);
            } else if !is_own && let Some(change) = clash_with(&workshop, intent, file).await {
                objections.push(format!("{holds}, and these lines of its conflict with yours:\n{change}"));
            }
        }
    }
    if objections.is_empty() {
        return Ok(());
    }
    objections.truncate(NAMED_FILES);
    let by_name = "commit only your own files, by name: `git commit -- FILES`";
    let anyway = if own.is_some() { "" } else { "; --no-verify commits it anyway" };
    let hint = format!("wait until it is done, or {by_name}{anyway}");
    Err(Refusal::new(Code::Conflict, objections.join("; "), hint).into())
}

/// A hold in another worktree is in the way only of lines that conflict with its holder's. Returns those.
async fn clash_with(workshop: &Workshop, hold: &Event, file: &str) -> Option<String> {
    let is_on_file = hold.about.iter().any(|held| held.covers(&format!("file/{file}")));
    let other = hold.text("checkout").filter(|_| is_on_file)?;
    workshop.clash_with(&Checkout::of(other.as_ref()), file, Ours::Present).await
}
