//! Why work is not done yet.

use osmos_model::text::{listed, printable, quoted};

/// Files that a message names.
const NAMED: usize = 8;

pub enum Flaw {
    /// The end of the check's output, on the commit itself.
    Check(String),
    /// The files that conflict with the branch.
    Conflict(Vec<String>),
    /// It passes alone, and fails together with the branch.
    CheckAfterMerge(String),
    /// The check fails on the branch too, without this work.
    BrokenBranch(String),
    /// A merge in it has dropped others' changes to these files.
    Drops { merge: String, files: Vec<String> },
    /// The end of what `publish` printed.
    Unpublished(String),
}

impl Flaw {
    pub fn headline(&self, branch: &str) -> String {
        match self {
            Self::Check(_) => "the check fails".into(),
            Self::CheckAfterMerge(_) => format!("the check fails once it is merged with {branch}"),
            Self::BrokenBranch(_) => {
                format!("the check fails on a fresh checkout of {branch}, even without this work")
            }
            Self::Conflict(files) => format!("it conflicts with {branch} in {}", named(files)),
            Self::Drops { merge, files } => {
                format!("its merge {merge} drops changes that {branch} has in {}", named(files))
            }
            Self::Unpublished(_) => "`publish` fails".into(),
        }
    }

    pub fn output(&self) -> Option<&str> {
        match self {
            Self::Check(output)
            | Self::CheckAfterMerge(output)
            | Self::BrokenBranch(output)
            | Self::Unpublished(output) => Some(output),
            Self::Conflict(_) | Self::Drops { .. } => None,
        }
    }

    /// The headline and the output. A margin keeps what a test prints from passing for our words.
    pub fn describe(&self, branch: &str) -> String {
        let output = printable(self.output().unwrap_or_default());
        self.headline(branch) + &output.lines().map(|line| format!("\n| {line}")).collect::<String>()
    }

    /// Whether the fault is in the team's set-up, so that no repair of this work would help.
    pub fn is_the_teams(&self) -> bool {
        matches!(self, Self::BrokenBranch(_) | Self::Unpublished(_))
    }
}

/// The first few of some files, in quotes.
pub fn named<T: AsRef<str>>(files: &[T]) -> String {
    let first = listed(files.iter().take(NAMED).map(|file| quoted(file.as_ref())));
    if files.len() > NAMED { format!("{first} and {} more", files.len() - NAMED) } else { first }
}
