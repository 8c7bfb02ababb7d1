//! Why work is not done yet.

use osmos_model::text::{listed, quoted};

pub enum Flaw {
    /// The end of the check's output, where the work is.
    Check(String),
    /// The files that conflict with the branch.
    Conflict(Vec<String>),
    /// It passes alone, and fails together with the branch.
    CheckAfterMerge(String),
}

impl Flaw {
    pub fn headline(&self, branch: &str) -> String {
        match self {
            Self::Check(_) => "the check fails".into(),
            Self::CheckAfterMerge(_) => format!("the check fails once it is merged with {branch}"),
            Self::Conflict(files) => format!(
                "it conflicts with {branch} in {}",
                listed(files.iter().take(8).map(|file| quoted(file)))
            ),
        }
    }
}
