use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use osmos_coding::Project;
use osmos_model::text::counted;
use osmos_store::{FORMAT, Verified};
use serde_json::json;

use crate::{failure::Result, medium, output::Output};

#[derive(clap::Args)]
#[command(
    after_help = "Keep the heads somewhere else: only they show that a log's end was not cut off or rewritten."
)]
pub(crate) struct Args {
    /// The data folder. A server may be running on it [default: .osmos, or that of a repository that is set up]
    #[arg(long, env = "OSMOS_DATA", hide_env_values = true, value_name = "DIR")]
    data: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, out: Output) -> Result {
    let style = ProgressStyle::with_template("{spinner} {human_pos} events")
        .unwrap_or(ProgressStyle::default_spinner());
    let progress = ProgressBar::new_spinner().with_style(style);
    let project = Some(Project::here()).filter(Project::is_set_up);
    let data = args.data.clone().or(project.map(|project| project.data)).unwrap_or(medium::DATA.into());
    let spaces = osmos_store::verify(&data, |events| progress.inc(events as u64));
    progress.finish_and_clear();

    let spaces = spaces?;
    let heads = spaces
        .iter()
        .map(|it| json!({"space": it.space, "events": it.events, "seq": it.seq, "head": it.head}));
    let line = |Verified { space, events, seq, head }: &Verified| {
        format!("{space}: {} verified, head {seq} {head}\n", counted(*events as usize, "event"))
    };
    let text = || {
        if spaces.is_empty() {
            "The log has no spaces.".to_owned()
        } else {
            spaces.iter().map(line).collect()
        }
    };
    out.print(&json!({"format": FORMAT, "spaces": heads.collect::<Vec<_>>()}), text)
}
