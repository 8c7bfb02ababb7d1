use indicatif::{ProgressBar, ProgressStyle};

use crate::{failure::Result, medium::Folder, output::Output};

#[derive(clap::Args)]
#[command(
    after_help = "A server may be running. Keep the heads somewhere else: only they show that a log's end was not cut off or rewritten."
)]
pub(crate) struct Args {
    #[command(flatten)]
    folder: Folder,
}

pub(crate) fn run(args: &Args, out: Output) -> Result {
    let style = ProgressStyle::with_template("{spinner} {human_pos} events")
        .unwrap_or(ProgressStyle::default_spinner());
    let progress = ProgressBar::new_spinner().with_style(style);
    let spaces = osmos_store::verify(&args.folder.path(), |events| progress.inc(events as u64));
    progress.finish_and_clear();
    super::transfer::report("verified", &spaces?, out)
}
