//! What the holder of a task has to hand in.

use osmos_model::{AgentName, Event, Seq, artifact::ArtifactName};

/// What ends a task.
#[derive(PartialEq)]
pub(crate) enum Owed {
    Result,
    Artifact(ArtifactName),
    /// A verdict on this version.
    Verdict(Seq),
}

impl Owed {
    pub(crate) fn of(task: &Event) -> Self {
        match (task.text("artifact").and_then(|name| name.parse().ok()), task.cites("version")) {
            (Some(name), _) => Self::Artifact(name),
            (None, Some(version)) if task.from == AgentName::OSMOS => Self::Verdict(version),
            _ => Self::Result,
        }
    }
}
