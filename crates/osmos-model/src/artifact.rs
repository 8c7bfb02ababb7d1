//! Artifacts: files with versions, each of which another agent reviews.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{AgentName, Digest, Malformed, Resource, Room, Seq, name::checked_string, text::quoted};

const NAME_BYTES: usize = 200;

checked_string!(
    /// A relative path that is safe to write under any folder, such as `src/main.py`.
    ArtifactName,
    check
);

/// Hand in a file for review. The task that asked for it is done when it is approved.
#[derive(Deserialize, JsonSchema)]
pub struct Submit {
    /// By default, the one that your task asks for.
    pub artifact: Option<ArtifactName>,
    /// The whole content.
    pub text: Option<String>,
    pub task: Option<Seq>,
    pub lease: Option<Seq>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Verdict {
    /// The seq of its `artifact.submitted`. By default, that of the review that you hold.
    pub version: Option<Seq>,
    pub reason: Option<String>,
    pub lease: Option<Seq>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactQuery {
    /// The newest by default.
    pub version: Option<Seq>,
    /// Needed only if several rooms have one of this name, and `main` has none.
    pub room: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct UploadQuery {
    pub task: Option<Seq>,
    pub lease: Option<Seq>,
    pub room: Option<String>,
    /// Makes a retry safe.
    pub key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Artifacts {
    pub artifacts: Vec<ArtifactStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ArtifactStatus {
    pub artifact: ArtifactName,
    pub room: Room,
    /// The seq of its newest submission, which the next four fields are about.
    pub version: Seq,
    pub author: AgentName,
    /// BLAKE3 of its bytes.
    pub hash: Digest,
    pub bytes: u64,
    pub stage: ArtifactStage,
    /// Its rejections since a human last let it go on.
    pub repairs: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ArtifactStage {
    Submitted,
    Approved,
    Rejected,
}

impl ArtifactName {
    /// What its events are `about`.
    pub fn resource(&self) -> Resource {
        format!("artifact/{self}").parse().expect("an artifact's name is stricter than a resource's")
    }

    /// Whether this is `other`, or a folder that it is in. Some file systems ignore case, so this does.
    pub fn covers(&self, other: &Self) -> bool {
        let own = self.to_lowercase();
        let other = other.to_lowercase();
        other.strip_prefix(&own).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

fn check(typed: &str) -> Result<SmolStr, Malformed> {
    let path = typed.trim().trim_start_matches("./");
    let is_part = |part: &str| {
        part.chars().all(|c| c.is_alphanumeric() || "._-+@ ".contains(c))
            && !(part.is_empty() || part.starts_with(['-', ' ']) || part.ends_with(['.', ' ']))
            && !part.eq_ignore_ascii_case(".git")
    };
    if path.len() > NAME_BYTES || !path.split('/').all(is_part) {
        return Err(Malformed::new(
            format!("{} is not the name of an artifact", quoted(typed)),
            format!(
                "write a relative path such as src/main.py, of up to {NAME_BYTES} letters, digits, spaces and ._-+@"
            ),
        ));
    }
    Ok(path.into())
}
