//! The guard on edits.
//!
//! In one checkout a file has one writer: the agent that holds it. Across worktrees, only an edit of lines that
//! conflict with another's unmerged change is stopped.

use std::time::SystemTime;

use osmos_client::Error;
use osmos_model::{
    AgentName, Code, Digest, Draft, Drafts, Event, Kind, Refusal, Resource, Seq,
    api::{IntentStage, PostQuery, Status},
    limits, line,
    text::quoted,
};
use osmos_repo::{Checkout, Ours, Workshop, git};
use serde_json::json;

use super::{BRIEF_BYTES, change::Edit};
use crate::{
    Result,
    link::Link,
    memo::{Memo, Subagent, push_last},
    memory::mark_outdated,
    presence::is_for_turn,
    workplace::Workplace,
};

const STOPPED: &str = "Osmos stopped this edit";
const WAIT: &str =
    "Don't change it by other means. Do other work, or end your turn: you are told when it is free.";

/// An edit of a file in one of the repository's worktrees.
struct Target<'a> {
    edit: &'a Edit,
    checkout: Checkout,
    file: String,
    resource: Resource,
}

impl<'a> Target<'a> {
    /// `None` for a file that is outside the repository, or is never held.
    fn of(edit: &'a Edit, team: &Workshop) -> Option<Self> {
        let (checkout, file) = team.checkout.locate(&edit.path)?;
        let resource = format!("file/{file}").parse().ok()?;
        (!file.is_empty() && !team.is_never_held(&file)).then_some(Self { edit, checkout, file, resource })
    }
}

/// Another agent, which may have changed the same file in its own checkout.
struct Rival {
    agent: AgentName,
    checkout: Checkout,
    /// Whether it holds the file there.
    holds: bool,
}

pub(super) struct Guard<'a> {
    pub(super) link: &'a Link,
    pub(super) status: &'a Status,
    /// The client's id for the subagent that edits, if one does. Its holds are its parent's.
    pub(super) subagent: Option<&'a String>,
}

impl Guard<'_> {
    /// Takes the holds for `edits`. Returns why they may not be made.
    pub(super) async fn objection(&self, edits: &[Edit]) -> Result<Option<String>> {
        let team = self.link.project.workshop()?;
        let targets = Vec::from_iter(edits.iter().filter_map(|edit| Target::of(edit, &team)));
        if targets.is_empty() {
            return Ok(None);
        }
        for target in &targets {
            if let Some(reason) = self.clash(&team.at(target.checkout.clone()), target).await? {
                return Ok(Some(reason));
            }
        }
        for group in targets.chunk_by(|one, other| one.checkout == other.checkout) {
            let wanted = Vec::from_iter(group.iter().filter(|target| !self.holds(target)));
            if let Err(refusal) = self.take(&wanted, &group[0].checkout).await? {
                return Ok(Some(self.reason(&refusal, &wanted).await));
            }
        }
        self.link.memo(|memo| self.share_with_family(memo, &targets)).await
    }

    /// Keeps a subagent's files from its parent and its siblings while it runs.
    fn share_with_family(&self, memo: &mut Memo, targets: &[Target<'_>]) -> Option<String> {
        let paths = Vec::from_iter(targets.iter().map(|target| target.checkout.root.join(&target.file)));
        let mut in_use = memo.subagents_files().filter(|(id, _)| Some(*id) != self.subagent);
        if let Some((_, path)) = in_use.find(|(_, path)| paths.contains(path)) {
            let name = quoted(&path.to_string_lossy());
            return Some(format!(
                "{STOPPED}: another subagent of {} is working on {name}. Leave it until that one has ended.",
                self.status.you
            ));
        }
        drop(in_use);
        if let Some(id) = self.subagent {
            let new = || Subagent { files: Vec::new(), active: SystemTime::now() };
            let files = &mut memo.subagents.entry(id.clone()).or_insert_with(new).files;
            files.retain(|file| !paths.contains(file));
            files.extend(paths);
        }
        None
    }

    /// Why an edit's lines conflict with a change that its checkout lacks.
    async fn clash(&self, workshop: &Workshop, target: &Target<'_>) -> Result<Option<String>> {
        let Target { edit, checkout, file, .. } = target;
        let name = quoted(file);
        let edited = edit.applied_to(&checkout.text_of(file));
        let ours = edited.as_deref().map_or(Ours::Rewritten, Ours::Edited);
        if checkout.git_dir.is_none() {
            return Ok(None);
        }
        let places = Workplace::all(&self.link.project);
        let (with_trunk, rivals) = tokio::join!(
            workshop.clash_with_trunk(file, ours),
            without_unchanged(self.rivals(target, &places), workshop, file)
        );
        if let Some(change) = with_trunk
            && self.is_first_warning(warning_of(None, file, &change)).await?
        {
            let get = workshop.how_to_get(workshop.rules.branch.as_ref().unwrap_or(&workshop.tip().await?));
            return Ok(Some(format!(
                "{STOPPED}: it would conflict with a change to {name} that is merged already.\n{change}\
                 Commit, {get}, and read the file again. If you make this edit anyway, it passes."
            )));
        }
        for Rival { agent, checkout: other, holds } in rivals {
            let Some(change) = workshop.clash_with(&other, file, ours).await else { continue };
            let conflict = format!(
                "{STOPPED}: it would conflict with this change to {name}, which {agent} has not merged yet.\n{change}"
            );
            let warning = warning_of(Some(&agent), file, &change);
            // If each waited for the other, only a human could part them.
            let waits_too = places.iter().any(|place| place.agent == agent && !place.memo.refused.is_empty());
            if holds && !waits_too && self.wait_for(target, &other).await? {
                self.link.memo(|memo| push_last(&mut memo.waited_on, warning)).await?;
                return Ok(Some(format!(
                    "{conflict}Other lines of the file are free. For these, do other work, or end your turn: you are told when {agent} is done."
                )));
            }
            if self.is_first_warning(warning).await? {
                return Ok(Some(format!(
                    "{conflict}Leave those lines if you can. If your work needs them, make this edit again: it passes, \
                     and whoever finishes last merges the two."
                )));
            }
        }
        Ok(None)
    }

    /// The other agents that may have changed a file.
    fn rivals(&self, target: &Target<'_>, places: &[Workplace]) -> Vec<Rival> {
        let mut rivals: Vec<Rival> = Vec::new();
        for intent in self.held().filter(|intent| intent.about.contains(&target.resource)) {
            if let Some(other) = intent.text("checkout") {
                let checkout = Checkout::of(other.as_ref());
                rivals.push(Rival { agent: intent.from.clone(), checkout, holds: true });
            }
        }
        // What is changed in the main checkout, and not held, is the user's.
        for place in places.iter().filter(|place| place.checkout.is_linked()) {
            if rivals.iter().all(|rival| rival.checkout != place.checkout) {
                let checkout = place.checkout.clone();
                rivals.push(Rival { agent: place.agent.clone(), checkout, holds: false });
            }
        }
        rivals.retain(|rival| {
            rival.agent != self.status.you
                && rival.checkout != target.checkout
                && rival.checkout.common_dir == target.checkout.common_dir
        });
        rivals
    }

    /// Asks for the file in its holder's own checkout. The refusal makes the medium tell this agent when it is free.
    /// Returns false if it is free already.
    async fn wait_for(&self, target: &Target<'_>, other: &Checkout) -> Result<bool> {
        let Ok(taken) = self.take(&[target], other).await? else { return Ok(true) };
        for intent in taken {
            self.link.client.post_one(Draft::new(Kind::IntentRelease, json!({"intent": intent.seq}))).await?;
        }
        Ok(false)
    }

    async fn is_first_warning(&self, warning: String) -> Result<bool> {
        let note = |memo: &mut Memo| {
            let is_first = !memo.warned.contains(&warning);
            push_last(&mut memo.warned, warning);
            is_first
        };
        self.link.memo(note).await
    }

    fn held(&self) -> impl Iterator<Item = &Event> {
        self.status
            .intents
            .iter()
            .filter(|intent| intent.stage == IntentStage::Held)
            .map(|intent| &intent.event)
    }

    fn task(&self) -> Option<Seq> {
        self.status.task_lease(None).and_then(|lease| lease.task)
    }

    /// Whether the agent may edit under a hold that it has, or that a subagent has taken in its own name.
    fn holds(&self, target: &Target<'_>) -> bool {
        let you = &self.status.you;
        let is_subagents = |intent: &Event| self.status.parent_of(&intent.from) == Some(you);
        // One that ends with the turn won't do for a task's edit, which must outlast the turn.
        let is_own = |intent: &Event| intent.from == *you && !(self.task().is_some() && is_for_turn(intent));
        let mut exclusive = self.held().filter(|intent| intent.text("mode") != Some("shared"));
        exclusive.any(|intent| {
            (is_own(intent) || is_subagents(intent)) && target.checkout.is_held_by(intent, &target.file)
        })
    }

    async fn take(
        &self,
        wanted: &[&Target<'_>],
        checkout: &Checkout,
    ) -> Result<std::result::Result<Vec<Event>, Refusal>> {
        if wanted.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let about = Vec::from_iter(wanted.iter().map(|target| target.resource.to_string()));
        let ack = self.link.memo(|memo| memo.claims.take_if(|(resources, _)| *resources == about)).await?;
        // In the main checkout, what is committed to these files by now is not this task's work.
        let mut commit = None;
        if self.task().is_some() && !checkout.is_linked() {
            commit = git(&checkout.root, &["rev-parse", "HEAD"]).await.ok();
        }
        let intent = |about: &[String]| {
            let body = json!({
                "action": "edit",
                "auto": true,
                "checkout": checkout.name(),
                "during": self.task(),
                "commit": commit,
            });
            let mut draft = Draft::new(Kind::Intent, body);
            draft.drop_nulls();
            Draft { about: about.to_vec(), ack: ack.clone().map(|(_, receipt)| receipt), ..draft }
        };
        let drafts = Drafts::Many(about.chunks(limits::ABOUT).map(intent).collect());
        let query = PostQuery { page_bytes: Some(BRIEF_BYTES), ..PostQuery::default() };
        let refusal = match self.link.client.post_with(&drafts, &query).await {
            Ok(posted) => return Ok(Ok(posted.events)),
            Err(Error::Refused(refusal))
                if refusal.code.http_status() == 409 && refusal.code != Code::NotHolder =>
            {
                refusal
            }
            Err(error) => return Err(Refusal { code: Code::Unavailable, ..error.into() }),
        };
        let remember = |memo: &mut Memo| match refusal.facts.receipt.clone() {
            Some(receipt) => memo.claims = Some((about, receipt)),
            None => {
                for target in wanted {
                    push_last(&mut memo.refused, target.file.clone());
                }
            }
        };
        self.link.memo(remember).await?;
        Ok(Err(refusal))
    }

    async fn reason(&self, refusal: &Refusal, wanted: &[&Target<'_>]) -> String {
        let Some(holder) = &refusal.facts.holder else {
            let mut refusal = refusal.clone();
            if refusal.code == Code::StaleView {
                refusal.hint = "read them; if you still mean to make this edit, make it again".into();
            }
            let text = mark_outdated(&refusal.to_text(), &wanted[0].checkout, &self.link.client).await;
            return format!("{STOPPED}. {text}");
        };
        let is_theirs = |target: &&&Target<'_>| {
            self.held()
                .any(|intent| intent.from == *holder && target.checkout.is_held_by(intent, &target.file))
        };
        let mut contested = Vec::from_iter(wanted.iter().filter(is_theirs));
        if contested.is_empty() {
            contested.extend(wanted);
        }
        let contested = Vec::from_iter(contested.iter().map(|target| target.resource.clone()));
        format!(
            "{STOPPED}: {holder} holds {}, and is told that you wait. {WAIT}",
            line::resources(&contested)
        )
    }
}

/// The key under which a memo records that its agent was warned of `change`. `rival` is `None` for a merged change.
/// That makes a new key, so an agent is warned again once it can get the change by merging.
fn warning_of(rival: Option<&AgentName>, file: &str, change: &str) -> String {
    Digest::of(format!("{rival:?} {file} {change}").as_bytes()).to_string()
}

/// Drops the rivals whose `file` is just as it is merged. That spares several calls of git for each.
async fn without_unchanged(mut rivals: Vec<Rival>, workshop: &Workshop, file: &str) -> Vec<Rival> {
    if !rivals.is_empty() {
        let merged = workshop.merged_text_of(file).await;
        // It is empty too where the branch is yet to be made.
        rivals.retain(|rival| merged.is_empty() || rival.checkout.text_of(file) != merged);
    }
    rivals
}

impl Link {
    /// Ends the holds that were taken for a turn, but for those of subagents that still run.
    pub(super) async fn release_turn_holds(&self, status: &Status) -> Result {
        let in_use =
            self.memo(|memo| Vec::from_iter(memo.subagents_files().map(|(_, file)| file.clone()))).await?;
        let is_in_use = |intent: &Event| {
            let mut located = in_use.iter().filter_map(|path| self.project.checkout.locate(path));
            located.any(|(checkout, file)| checkout.is_held_by(intent, &file))
        };
        for intent in status.own_intents().filter(|intent| is_for_turn(intent) && !is_in_use(intent)) {
            match self.client.post_one(Draft::new(Kind::IntentRelease, json!({"intent": intent.seq}))).await {
                Err(error) if error.code() != Code::NotHolder => return Err(error.into()),
                Ok(_) | Err(_) => {}
            }
        }
        Ok(())
    }
}
