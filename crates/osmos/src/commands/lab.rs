use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anstream::eprintln;
use indicatif::ProgressBar;
use osmos_lab::{
    evolve::{Entry, Search},
    experiment::{Experiment, Lab, Row},
};
use osmos_model::text::{counted, grouped, one_line};
use serde_json::json;

use crate::{
    failure::{Failure, Result},
    output::{Output, table},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run an experiment, and write its report
    Run {
        #[command(flatten)]
        setup: Setup,
        /// Only say what it may spend
        #[arg(long)]
        estimate: bool,
    },
    /// Search for a protocol that beats an experiment's arms, and write its team file
    Evolve {
        #[command(flatten)]
        setup: Setup,
        /// How many protocols to try. A random search tries as many
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..))]
        candidates: u16,
        /// The seed of the search
        #[arg(long, default_value_t = 0)]
        seed: u64,
        /// A model that suggests every second candidate
        #[arg(long, value_name = "MODEL")]
        proposer: Option<String>,
    },
}

#[derive(clap::Args)]
pub(crate) struct Setup {
    /// The experiment file
    experiment: PathBuf,
    /// The folder for its results, from which it also resumes [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The model that plays every agent
    #[arg(long)]
    model: Option<String>,
    /// Run it again on the recorded calls, with no model
    #[arg(long)]
    replay: bool,
}

pub(crate) async fn run(command: Command, out: Output) -> Result {
    let bar = ProgressBar::no_length();
    let stop = crate::signals::interruption(true)?;
    let progress = |done: usize, all: usize| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
        // A log gets a line for each tenth.
        if bar.is_hidden() && done > 0 && done * 10 / all > (done - 1) * 10 / all {
            eprintln!("{done} of {all}");
        }
    };
    let work = async {
        match command {
            Command::Run { setup, estimate } => experiment(setup, estimate, &progress, &bar, out).await,
            Command::Evolve { setup, candidates, seed, proposer } => {
                evolve(setup, &Search { candidates: candidates.into(), seed, proposer }, &progress, &bar, out)
                    .await
            }
        }
    };
    // Dropping the work ends the programs that it has started.
    tokio::select! {
        done = work => done,
        () = stop.cancelled() => Err(Failure::invalid("this was interrupted", "run it again, and it goes on from here")),
    }
}

async fn experiment(
    setup: Setup,
    only_estimates: bool,
    progress: &(dyn Fn(usize, usize) + Sync),
    bar: &ProgressBar,
    out: Output,
) -> Result {
    let name = if setup.replay { "replay" } else { "report" };
    let (lab, folder) = setup.open()?;
    let estimate = lab.estimate()?;
    let spend = match (estimate.tokens, estimate.cost) {
        (0, _) => "The lab calls no model.".to_owned(),
        (tokens, cost) => format!(
            "It may spend {} tokens{}.",
            grouped(tokens),
            cost.map(|cost| format!(", or {cost:.2}")).unwrap_or_default()
        ),
    };
    let plan = format!("{}, {} done. {spend}", counted(estimate.trials, "trial"), estimate.done);
    if only_estimates {
        return out.print(&estimate, || plan);
    }
    eprintln!("{plan}");
    let report = lab.run(progress).await?;
    bar.finish_and_clear();
    write(&folder, &format!("{name}.json"), &json!(report).to_string())?;
    write(&folder, &format!("{name}.html"), &report.html())?;
    let row = |row: &Row| {
        let [read, cached, generated] =
            [row.read, row.read_with_caching, row.generated].map(|tokens| grouped(tokens.round() as u64));
        let against = row.against_reference.as_ref().map(|it| it.read.as_ratio()).unwrap_or_default();
        [
            row.family.clone(),
            row.size.to_string(),
            row.arm.clone(),
            format!("{:.0}%", 100.0 * row.success.mean),
            read,
            cached,
            generated,
            against,
        ]
    };
    let header =
        ["FAMILY", "SIZE", "ARM", "SUCCESS", "READ", "WITH CACHING", "GENERATED", "READ, TO THE REFERENCE"];
    out.print(&report, || table(header, report.rows.iter().map(row)) + &one_line(&report.agents))?;
    let Some(error) = report.trials.iter().find_map(|trial| trial.outcome.error.as_ref()) else {
        return Ok(());
    };
    let detail = format!("{} had no result, and the first because {error}", counted(report.errors, "trial"));
    Failure::invalid(detail, "the report leaves them out; run this again to try them")
        .report(Output { json: false });
    Err(Failure::Reported)
}

async fn evolve(
    setup: Setup,
    search: &Search,
    progress: &(dyn Fn(usize, usize) + Sync),
    bar: &ProgressBar,
    out: Output,
) -> Result {
    let (lab, folder) = setup.open()?;
    let found = lab.evolve(search, progress).await?;
    bar.finish_and_clear();
    write(&folder, "search.json", &json!(found).to_string())?;
    found.evolved.design.iter().try_for_each(|design| write(&folder, "evolved.toml", &design.team_file()))?;
    let row = |Entry { name, kept_out, tokens, read, .. }: &Entry| {
        [
            name.clone(),
            format!("{:.0}%", 100.0 * kept_out.success),
            grouped(kept_out.tokens.round() as u64),
            tokens.as_ratio(),
            read.as_ratio(),
        ]
    };
    let evolved = &found.evolved.kept_out;
    let by_hand = &found.by_hand.kept_out;
    if evolved.tokens > by_hand.tokens && evolved.success <= by_hand.success {
        eprintln!("The search found nothing better than {}. Try more --candidates.", found.by_hand.name);
    }
    let rows = [&found.by_hand, &found.evolved, &found.random].map(row);
    out.print(&found, || {
        table(["ON TASKS KEPT OUT", "SUCCESS", "TOKENS", "TO THE BEST BY HAND", "READ ALONE"], rows)
            + &one_line(&found.agents)
    })
}

impl Setup {
    fn open(self) -> Result<(Arc<Lab>, PathBuf)> {
        let experiment = Experiment::load(&self.experiment, self.model)?;
        let folder =
            self.out.unwrap_or(Path::new("results").join(self.experiment.file_stem().unwrap_or_default()));
        Ok((Lab::open(experiment, &folder, self.replay)?, folder))
    }
}

fn write(folder: &Path, name: &str, content: &str) -> Result {
    let path = folder.join(name);
    std::fs::write(&path, content).map_err(|error| Failure::file("write", &path, &error))?;
    eprintln!("Wrote {}", path.display());
    Ok(())
}
