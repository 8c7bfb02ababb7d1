//! Artifacts: the newest version of each, and where its review stands. Their contents stay in the store.

mod read;
mod review;
mod submit;

use std::ops::Bound::{Included, Unbounded};

use imbl::OrdMap;
use osmos_model::{
    AgentName, Digest, Kind, Refusal, Room, Seq,
    api::Outcome,
    artifact::{ArtifactName, ArtifactStage},
    body,
    medium::Escalation,
};
use serde::{Deserialize, Serialize};

use self::review::fail_deliveries_of;
use crate::{
    core::{BareEvent, Cause, Fact, Facts, Family, Logged, Rule, State, Stop, Table, Transaction},
    families::{
        questions::Questions,
        tasks::{TaskFact, Work},
    },
};

pub(crate) use self::review::{end_deliveries, offer_repair};
pub use self::{
    read::Content,
    submit::{Upload, upload},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Artifacts {
    /// By the seq of its newest version.
    all: Table<Artifact>,
    /// By room and name, in lower case.
    versions: OrdMap<(Room, String), Seq>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Artifact {
    pub name: ArtifactName,
    pub(crate) room: Room,
    author: AgentName,
    /// The author, or the agent whose subagent that is.
    principal: AgentName,
    hash: Digest,
    bytes: u64,
    pub stage: ArtifactStage,
    /// The newest verdict on this version.
    verdict: Option<Seq>,
    /// Rejections of any version. Only a human sets it back.
    repairs: u32,
    /// Its newest review or repair task.
    pub(crate) job: Option<Seq>,
    /// The tasks that are done when it is approved, the one that first asked for it first.
    pub(crate) deliveries: Vec<Seq>,
    root: Option<Seq>,
    work: Option<Box<Work>>,
}

/// What the medium records in the body of a submission. An erasure changes `hash` and `bytes`, so they are no facts.
#[derive(Deserialize)]
struct Submitted {
    artifact: ArtifactName,
    hash: Digest,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ArtifactFact {
    /// The event's `TaskFact`s say which task it delivers, in which tree, and whose work it is.
    Submitted {
        name: ArtifactName,
        replaces: Option<Seq>,
    },
    Approved(Seq),
    Rejected(Seq),
}

impl Fact for ArtifactFact {
    const FAMILY: &'static str = "artifacts";
}

impl ArtifactFact {
    /// The version that an event is a verdict on.
    pub(crate) fn judged_in(facts: &Facts) -> Option<Seq> {
        facts.of().find_map(|fact| match fact {
            Self::Approved(version) | Self::Rejected(version) => Some(*version),
            Self::Submitted { .. } => None,
        })
    }
}

impl Family for Artifacts {
    type Fact = ArtifactFact;
    type Soft = ();

    const FILLS_IN: &[&str] = &["version", "artifact", "hash", "bytes"];

    const RULES: &[Rule] = &[
        Rule::of(Kind::ArtifactSubmitted, submit::submit),
        Rule::of(Kind::ArtifactApproved, review::judge),
        Rule::of(Kind::ArtifactRejected, review::judge),
    ];

    fn overhear(&mut self, event: &BareEvent<'_>, earlier: &State) {
        if let Some(Escalation::KeepsFailing { event: version }) =
            earlier.get::<Questions>().approved_by(event)
            && let Some(artifact) = self.all.get_mut(*version)
        {
            // The repair that the human has just allowed is the first of the new count.
            artifact.repairs = 1;
        }
        if let Some(version) = TaskFact::terms_in(event.facts).and_then(|terms| terms.version)
            && let Some(artifact) = self.all.get_mut(version)
        {
            artifact.job = Some(event.seq);
        }
    }

    fn apply(&mut self, fact: &ArtifactFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            ArtifactFact::Submitted { name, replaces } => self.add_version(event, name, *replaces),
            ArtifactFact::Approved(version) => {
                if let Some(artifact) = self.judge(*version, ArtifactStage::Approved, event.seq) {
                    artifact.deliveries.clear();
                }
            }
            ArtifactFact::Rejected(version) => {
                if let Some(artifact) = self.judge(*version, ArtifactStage::Rejected, event.seq) {
                    artifact.repairs += 1;
                }
            }
        }
    }

    fn read_words(&mut self, Logged { event, .. }: &Logged, _: &State) -> Result<(), Refusal> {
        if event.kind() == Kind::ArtifactSubmitted
            && let Some(artifact) = self.all.get_mut(event.seq)
        {
            let Submitted { hash, bytes, .. } = body::read(&event.body)?;
            artifact.hash = hash;
            artifact.bytes = bytes;
        }
        Ok(())
    }

    fn react(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        if let Some((job, outcome)) = TaskFact::closed_in(&cause.logged.facts)
            && outcome != Outcome::Done
        {
            fail_deliveries_of(tx, job);
        }
        Ok(())
    }

    fn outline(&self, outline: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        let mut wordless = self.clone();
        wordless.forget_contents();
        wordless.save(outline)
    }
}

impl Artifacts {
    /// The artifact whose newest version this is.
    pub fn get(&self, version: Seq) -> Option<&Artifact> {
        self.all.get(version)
    }

    pub(crate) fn named(&self, room: &Room, name: &str) -> Option<(Seq, &Artifact)> {
        self.all.rows(self.versions.get(&(room.clone(), name.to_lowercase())).copied()).next()
    }

    /// An artifact that could not be written beside `name`, because one would be a folder of the other.
    fn in_the_way(&self, room: &Room, name: &str) -> Option<&Artifact> {
        let above = name.match_indices('/').find_map(|(end, _)| self.named(room, &name[..end]));
        let folder = (room.clone(), format!("{}/", name.to_lowercase()));
        let mut later = self.versions.range((Included(folder.clone()), Unbounded));
        let beneath = later.next().filter(|((other, name), _)| other == room && name.starts_with(&folder.1));
        above.map(|(_, artifact)| artifact).or(beneath.and_then(|(_, version)| self.get(*version)))
    }

    /// Whether the approval at `verdict`, of `version`, has been neither overturned nor replaced.
    pub(crate) fn upholds(&self, version: Seq, verdict: Seq) -> bool {
        self.get(version).is_some_and(|artifact| artifact.verdict == Some(verdict))
    }

    /// The rejected versions that were made in a tree of tasks.
    pub(crate) fn rejected_under(&self, root: Seq) -> impl Iterator<Item = Seq> {
        self.all
            .iter()
            .filter(move |(_, it)| it.root == Some(root) && it.stage == ArtifactStage::Rejected)
            .map(|(version, _)| version)
    }

    fn forget_contents(&mut self) {
        self.all.change_each(|artifact| {
            artifact.hash = Digest::default();
            artifact.bytes = 0;
        });
    }

    fn add_version(&mut self, event: &BareEvent<'_>, name: &ArtifactName, replaces: Option<Seq>) {
        let last = replaces.and_then(|version| self.all.remove(version));
        let (repairs, mut deliveries) = last.map(|last| (last.repairs, last.deliveries)).unwrap_or_default();
        deliveries.extend(TaskFact::handed_on_in(event.facts));
        self.versions.insert((event.room.clone(), name.to_lowercase()), event.seq);
        let artifact = Artifact {
            name: name.clone(),
            room: event.room.clone(),
            author: event.from.clone(),
            principal: TaskFact::principal_in(event.facts).unwrap_or(event.from).clone(),
            hash: Digest::default(),
            bytes: 0,
            stage: ArtifactStage::Submitted,
            verdict: None,
            repairs,
            job: None,
            deliveries,
            root: TaskFact::root_in(event.facts),
            work: TaskFact::attempt_in(event.facts).cloned().map(Box::new),
        };
        self.all.insert(event.seq, artifact);
    }

    fn judge(&mut self, version: Seq, stage: ArtifactStage, verdict: Seq) -> Option<&mut Artifact> {
        let artifact = self.all.get_mut(version)?;
        artifact.stage = stage;
        artifact.verdict = Some(verdict);
        artifact.job = None;
        Some(artifact)
    }
}
