//! Artifacts, as one reader may see them.

use osmos_model::{
    Code, Digest, Kind, Refusal, Room, Seq,
    artifact::{ArtifactQuery, ArtifactStatus, Artifacts},
    body, suggest,
    text::{listed, quoted},
};

use super::{Artifact, Submitted};
use crate::{
    core::{History, Reader, Stop},
    families::artifacts,
};

/// Where the bytes of a version are.
pub enum Content {
    Text(String),
    Blob(Digest),
}

impl<'k> Reader<'k> {
    pub fn artifacts(&self) -> Artifacts {
        let status = |(version, it): (Seq, &Artifact)| ArtifactStatus {
            artifact: it.name.clone(),
            room: it.room.clone(),
            version,
            author: it.author.clone(),
            hash: it.hash,
            bytes: it.bytes,
            stage: it.stage,
            repairs: it.repairs,
        };
        Artifacts { artifacts: self.readable_artifacts().map(status).collect() }
    }

    pub fn artifact(&self, history: &History, typed: &str, query: &ArtifactQuery) -> Result<Content, Stop> {
        let missing = || {
            let hint = match self.readable_artifacts().find(|(_, it)| it.name.eq_ignore_ascii_case(typed)) {
                Some((newest, it)) => format!("its newest version in {} is {newest}", it.room),
                None => suggest::hint(typed, "artifacts", self.readable_artifacts().map(|(_, it)| &*it.name)),
            };
            Refusal::new(
                Code::NotFound,
                format!("there is no such version of an artifact {} that you can read", quoted(typed)),
                hint,
            )
        };
        let version = query
            .version
            .map_or_else(|| self.newest_version(typed, query.room.as_deref())?.ok_or_else(missing), Ok)?;
        let logged = if version <= self.kernel.head() { history.event(version)? } else { None };
        let seen = logged
            .and_then(|logged| self.see(&logged))
            .filter(|seen| seen.kind() == Kind::ArtifactSubmitted)
            .ok_or_else(missing)?;
        match (body::read::<Submitted>(&seen.body)?, seen.text("text")) {
            (other, _) if other.artifact.to_lowercase() != typed.to_lowercase() => Err(missing().into()),
            (_, Some(text)) => Ok(Content::Text(text.to_owned())),
            (submitted, None) => Ok(Content::Blob(submitted.hash)),
        }
    }

    /// By room, then by name.
    pub fn readable_artifacts(&self) -> impl Iterator<Item = (Seq, &'k Artifact)> + use<'k> {
        let viewer = self.viewer;
        let artifacts = self.kernel.state.get::<artifacts::Artifacts>();
        let all = artifacts.all.rows(artifacts.versions.values().copied());
        all.filter(move |(_, it)| {
            it.author == *viewer.name || viewer.reads(Kind::ArtifactSubmitted, &it.room)
        })
    }

    /// With no room given: that of the one in `main`, or else of the only one.
    fn newest_version(&self, typed: &str, room: Option<&str>) -> Result<Option<Seq>, Refusal> {
        let name = typed.to_lowercase();
        let is_in_room = |it: &Artifact| room.is_none_or(|room| it.room.eq_ignore_ascii_case(room));
        let found: Vec<_> = self
            .readable_artifacts()
            .filter(|(_, it)| is_in_room(it) && it.name.to_lowercase() == name)
            .collect();
        match (found.iter().find(|(_, it)| it.room == Room::MAIN), &found[..]) {
            (Some((version, _)), _) | (None, [(version, _)]) => Ok(Some(*version)),
            (None, []) => Ok(None),
            _ => Err(Refusal::invalid(
                format!("several rooms have an artifact {}", quoted(typed)),
                format!("give `room`: {}", listed(found.iter().map(|(_, it)| &it.room))),
            )),
        }
    }
}
