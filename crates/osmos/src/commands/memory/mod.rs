//! What agents have learned about files: listing it, and carrying it to a clone in a file.

mod file;

use std::{collections::BTreeSet, path::PathBuf};

use anstream::eprintln;
use osmos_client::{Client, Holder};
use osmos_coding::{Project, memory};
use osmos_model::{
    AgentName, Code, Draft, Drafts, Event, Kind,
    api::JoinRequest,
    limits, line,
    text::{clip, counted, one_line, quoted},
};
use serde_json::json;

use self::file::Finding;
use crate::{
    connect::{Connect, Needs},
    failure::{Failure, Result},
    input,
    output::{Output, table},
};

pub(crate) const FILE: &str = "FINDINGS.md";
/// Who the findings from a file are by. They are not the user's own words, so they are not the admin's.
const LOADER: &str = "memory";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    List,
    /// Write them to the file. Those that only the file has are loaded first
    Save,
    /// Post those in the file that this space has never had
    Load,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(value_enum, default_value = "list")]
    action: Action,
    /// The file [default: FINDINGS.md at the repository's root]
    file: Option<PathBuf>,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { action, file, connect }: Args, out: Output) -> Result {
    let project = Project::here();
    let path = file.unwrap_or(project.checkout.root.join(FILE));
    let has_file = action == Action::Load || (action == Action::Save && path.exists());
    let page = if has_file { input::text(&path, limits::IMPORT_BYTES)? } else { String::new() };
    let in_file = file::read(&page)?;
    let named = BTreeSet::from_iter(in_file.iter().flat_map(|finding| &finding.files));
    for file in named.into_iter().filter(|file| !project.checkout.root.join(file).exists()) {
        eprintln!("Warning: there are findings about {}, and there is no such file.", quoted(file));
    }
    let work = async |client: &Client| {
        let loaded = load(client, &in_file).await?;
        let mut claims = client.claims().await?;
        claims.retain(|claim| finding_in(claim).is_some());
        Ok((loaded, claims))
    };
    let (loaded, claims) = connect.with(Needs::Space, work).await?;
    match action {
        Action::List => list(&project, &claims, out),
        Action::Load => {
            let known = in_file.len() - loaded;
            out.print(&json!({"loaded": loaded, "known": known}), || {
                format!("Loaded {}. Known already: {known}.", counted(loaded, "finding"))
            })
        }
        Action::Save => {
            let findings = Vec::from_iter(BTreeSet::from_iter(claims.iter().filter_map(finding_in)));
            std::fs::write(&path, file::write(&file::opening_of(&page), &findings))
                .map_err(|error| Failure::file("write", &path, &error))?;
            let told = || format!("Wrote {} to {}.", counted(findings.len(), "finding"), path.display());
            out.print(&json!({"saved": findings.len(), "loaded": loaded}), told)
        }
    }
}

fn list(project: &Project, claims: &[Event], out: Output) -> Result {
    if claims.is_empty() {
        eprintln!("No agent has made a claim about a file.");
    }
    let is_outdated = |claim: &Event| memory::is_outdated(&project.checkout, claim);
    let row = |claim: &Event| {
        [
            claim.seq.to_string(),
            claim.from.to_string(),
            line::resources(&claim.about),
            if is_outdated(claim) { "changed" } else { "" }.to_owned(),
            one_line(&clip(&finding_in(claim).map(|finding| finding.text).unwrap_or_default(), 200)),
        ]
    };
    let data =
        Vec::from_iter(claims.iter().map(|claim| json!({"event": claim, "outdated": is_outdated(claim)})));
    out.print(&json!({"findings": data}), || {
        table(["CLAIM", "FROM", "ABOUT", "SINCE", "TEXT"], claims.iter().map(row))
    })
}

/// The medium's own claims, such as of a hold that lapsed, are about this space alone.
fn finding_in(claim: &Event) -> Option<Finding> {
    let mut files = Vec::from_iter(memory::files_in(&claim.about).map(str::to_owned));
    files.sort();
    let said =
        Vec::from_iter(["text", "evidence", "conclusion"].into_iter().filter_map(|field| claim.text(field)));
    let text = if said.is_empty() { line::body(claim) } else { said.join("\n") };
    let text = Vec::from_iter(text.trim().lines().map(str::trim_end)).join("\n");
    let seen = memory::stamp_of(claim);
    let is_finding = claim.kind() == Kind::Claim && claim.from != AgentName::OSMOS && !files.is_empty();
    is_finding.then_some(Finding { files, text, seen })
}

/// Returns how many were new. One that has been retracted here does not come back.
async fn load(client: &Client, findings: &[Finding]) -> Result<usize> {
    if findings.is_empty() {
        return Ok(0);
    }
    let earlier = client.log(|event| event.kind() == Kind::Claim).await?;
    let mut known = BTreeSet::from_iter(earlier.iter().filter_map(finding_in).map(|it| (it.files, it.text)));
    let mut drafts = Vec::new();
    for Finding { files, text, seen } in findings {
        if known.insert((files.clone(), text.clone())) {
            let mut claim = Draft::new(Kind::Claim, json!({"text": text, (memory::FILE_HASH): seen}));
            claim.drop_nulls();
            drafts.push(Draft { about: files.iter().map(|file| format!("file/{file}")).collect(), ..claim });
        }
    }
    if !drafts.is_empty() {
        let loader = loader(client).await?;
        for batch in drafts.chunks(limits::BATCH_DRAFTS) {
            loader.post(&Drafts::Many(batch.to_vec())).await?;
        }
    }
    Ok(drafts.len())
}

async fn loader(client: &Client) -> Result<Client> {
    if client.status().await?.you != AgentName::ADMIN {
        return Ok(client.clone());
    }
    let token = match client.join(&JoinRequest { name: Some(LOADER.parse()?), role: None }).await {
        Err(error) if error.code() == Code::Taken => client.issue(Holder::Agent(LOADER), true).await?,
        joined => joined?,
    };
    Ok(client.with_token(&token.token))
}
