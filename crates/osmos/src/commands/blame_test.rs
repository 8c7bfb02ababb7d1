//! Tests the suspects of `blame`: does the run succeed in a fork that lacks that step?

use std::path::Path;

use anstream::eprintln;
use osmos_lab::Blame;
use osmos_model::{Seq, body::text_of, text::one_line};
use osmos_node::Cut;
use osmos_runner::{Status, Summary};

use super::{
    fork::Original,
    run::{self, Unwatched},
};
use crate::{
    failure::{Failure, Result},
    team_file::TeamFile,
};

pub(super) struct Test<'a> {
    pub(super) original: Original,
    pub(super) team: &'a Path,
    /// What a good result has in it.
    pub(super) expected: Option<&'a str>,
}

impl Test<'_> {
    /// Tries the suspects in their order, until one is borne out. `result` is the original's, if its goal is done.
    pub(super) async fn weigh(&self, blame: &mut Blame, result: Option<&serde_json::Value>) -> Result {
        if result.is_some_and(|result| self.is_good(result)) {
            let hint = "say with --expect what a good result has in it, and this one lacks";
            return Err(Failure::invalid("this run has succeeded as it is, so every fork of it might", hint));
        }
        for step in blame.steps_to_test() {
            eprintln!("Running the team without {}.", Seq(step));
            let Some(summary) = self.run_without(Seq(step)).await? else { continue };
            if summary.has_unfit_agent {
                let detail = format!("the team could not run: {}", summary.reason.unwrap_or_default());
                return Err(Failure::invalid(detail, "try it with `osmos run`"));
            }
            let succeeds =
                summary.status == Status::Done && summary.result.is_some_and(|result| self.is_good(&result));
            blame.note_test(step, succeeds);
            if succeeds {
                break;
            }
        }
        Ok(())
    }

    fn is_good(&self, result: &serde_json::Value) -> bool {
        self.expected.is_none_or(|words| text_of(result).to_lowercase().contains(&words.to_lowercase()))
    }

    /// `None` if there is no such run, as when the step is the goal itself.
    async fn run_without(&self, step: Seq) -> Result<Option<Summary>> {
        let file = TeamFile::load(self.team)?;
        let scratch = tempfile::tempdir()?;
        let data = scratch.path().join("data");
        match self.original.fork(Cut::Before(step), &file.name, &data) {
            Ok((_, forked)) if forked.has_open_tasks => {}
            Ok(_) => return Ok(None),
            Err(failure) => {
                eprintln!("That can't be tested: {}.", one_line(&osmos_model::Refusal::from(failure).detail));
                return Ok(None);
            }
        }
        run::unwatched(file, Unwatched { data, ..Unwatched::default() }).await.map(Some)
    }
}
