//! Puts the open items of a checklist or an issue tracker on the board.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Write,
    path::PathBuf,
    time::SystemTime,
};

use anstream::eprintln;
use indicatif::ProgressIterator;
use osmos_client::{Client, Error};
use osmos_coding::Project;
use osmos_import::{Imported, Item, Limits, Plan};
use osmos_model::{
    Code, Digest, Draft, Kind, Refusal, Seq, limits,
    priority::Priority,
    text::{clip, counted, grouped, listed, one_line, quoted},
};
use serde_json::json;

use crate::{
    connect::{Connect, Needs},
    failure::{Failure, Result},
    input,
    output::{Output, table},
};

/// Of an item's description. A tracker's own limit is lower.
const TEXT_CHARS: usize = 100_000;
const TITLE_CHARS: usize = 100;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  osmos import TODO.md
  bd export | osmos import -
  gh issue list --limit 5000 --json number,title,body,labels,state,url | osmos import -")]
pub(crate) struct Args {
    /// A Markdown checklist, a tracker's issues as JSON, or an export; - is stdin
    file: PathBuf,
    /// Print the tasks, and post none
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connect: Connect,
}

/// The task of each item, and how many of those an earlier import had made.
#[derive(Default)]
struct Posted {
    tasks: Vec<Seq>,
    known: usize,
}

pub(crate) async fn run(args: Args, out: Output) -> Result {
    let mut source = input::open(&args.file)?;
    if source.fill_buf().is_ok_and(osmos_store::starts_an_export) {
        if args.dry_run {
            return Err(Failure::invalid("an export has no dry run", "import it into a scratch --data"));
        }
        return super::transfer::import(source, &args.connect.folder(), out);
    }
    let text = input::text_from(source, &args.file, limits::IMPORT_BYTES)?;
    let mut plan = read(&text, &args)?;
    if args.dry_run {
        tell_what_is_left_out(&plan);
        return out.print(&plan, || as_table(&plan.items));
    }

    let Posted { tasks, known } =
        args.connect.with(Needs::Space, async |client| post(client, &mut plan).await).await?;
    tell_what_is_left_out(&plan);
    let imported = tasks.len() - known;
    let result = json!({"tasks": tasks, "imported": imported, "known": known, "skipped": plan.skipped, "warnings": plan.warnings});
    out.print(&result, || {
        let mut text = format!("Imported {}.", counted(imported, "task"));
        for (count, what) in [(known, "Imported before, and left alone"), (plan.skipped.len(), "Skipped")] {
            if count > 0 {
                _ = write!(text, " {what}: {}.", grouped(count as u64));
            }
        }
        text
    })
}

fn read(text: &str, args: &Args) -> Result<Plan> {
    let path = args.file.canonicalize().ok().filter(|path| path.is_file() && args.file != *"-");
    // The name is from the repository's root, so that each worktree's copy is the same file.
    let name = path
        .map(|path| Project::here().checkout.relative(&path).unwrap_or(path.to_string_lossy().into_owned()));
    let bounds =
        Limits { open_items: limits::OPEN_TASKS, links: limits::LINKS, total_links: limits::IMPORT_LINKS };
    osmos_import::read(text, name.as_deref(), SystemTime::now(), bounds).map_err(|error| {
        let code = if error.is_too_large { Code::TooLarge } else { Code::Invalid };
        Refusal::new(code, error.detail, error.hint).into()
    })
}

fn tell_what_is_left_out(plan: &Plan) {
    for skipped in &plan.skipped {
        eprintln!("Skipped {}: {}", quoted(&skipped.title), one_line(&skipped.reason));
    }
    for warning in &plan.warnings {
        eprintln!("Warning: {}", one_line(warning));
    }
}

fn as_table(items: &[Item]) -> String {
    let numbers: HashMap<_, _> = items.iter().map(|item| &item.id).zip(1_usize..).collect();
    let row = |item: &Item| {
        [
            numbers[&item.id].to_string(),
            format!("P{}", item.priority.unwrap_or(Priority::default().0)),
            listed(item.after.iter().filter_map(|id| numbers.get(id))),
            listed(item.parent.iter().filter_map(|id| numbers.get(id))),
            one_line(&clip(&item.title, TITLE_CHARS)),
        ]
    };
    table(["ITEM", "PRIORITY", "AFTER", "UNDER", "TITLE"], items.iter().map(row))
}

async fn post(client: &Client, plan: &mut Plan) -> Result<Posted> {
    let earlier = earlier_imports(client).await?;
    plan.recognize(|id| earlier.get(&key_of(id)).map(|(_, task)| task.clone()));

    let mut posted = Posted::default();
    let mut tasks = BTreeMap::new();
    let mut parts = BTreeMap::<_, Vec<Seq>>::new();
    for item in plan.items.iter().progress() {
        let task = match earlier.get(&key_of(&item.id)) {
            Some((task, _)) => {
                posted.known += 1;
                *task
            }
            None => {
                let after = item.after.iter().map(|id| tasks[id]).collect();
                let draft = draft_of(item, after, parts.remove(&item.id).unwrap_or_default());
                let stopped = |error| stopped_at(item, posted.tasks.len(), plan.items.len(), error);
                client.post_one(draft).await.map_err(stopped)?.seq
            }
        };
        posted.tasks.push(task);
        tasks.insert(&item.id, task);
        if let Some(parent) = &item.parent {
            parts.entry(parent).or_default().push(task);
        }
    }
    Ok(posted)
}

/// The tasks that imports have made, ended or not, by their keys.
async fn earlier_imports(client: &Client) -> Result<HashMap<String, (Seq, Imported)>> {
    let mut imported = HashMap::new();
    let mut after = Seq(0);
    loop {
        let page = client.events(after).await?;
        if page.next == after {
            return Ok(imported);
        }
        after = page.next;
        for task in page.events.iter().filter(|event| event.kind() == Kind::Task) {
            if let Some(key) = &task.key {
                let [title, source] =
                    ["title", "source"].map(|field| task.text(field).unwrap_or_default().to_owned());
                imported.insert(key.clone(), (task.seq, Imported { title, source }));
            }
        }
    }
}

fn key_of(id: &str) -> String {
    format!("import-{}", &Digest::of(id.as_bytes()).to_string()[..24])
}

fn draft_of(item: &Item, after: Vec<Seq>, parts: Vec<Seq>) -> Draft {
    let Item { title, source, priority, .. } = item;
    let text = clip(item.text.trim(), TEXT_CHARS);
    let mut draft =
        Draft::new(Kind::Task, json!({"title": title, "text": text, "source": source, "priority": priority}));
    draft.body.insert("after".into(), after.into());
    draft.body.insert("parts".into(), parts.into());
    draft.body.retain(|_, value| !(value.is_null() || *value == "" || *value == json!([])));
    draft.key = Some(key_of(&item.id));
    draft
}

fn stopped_at(item: &Item, done: usize, all: usize, error: Error) -> Error {
    let done = grouped(done as u64);
    let all = counted(all, "item");
    eprintln!(
        "It stopped at {}, with {done} of {all} on the board. Importing again doubles nothing.",
        quoted(&item.title)
    );
    error
}
