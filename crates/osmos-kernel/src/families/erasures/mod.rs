//! Taking a leaked text out of the log.
//!
//! The node shows an [`Eraser`] every event, from the first. The eraser rewrites those that hold the text, and replays
//! what remains into a new state, so that nothing which was derived from the text outlives it. Two rules bound it:
//!
//! - It looks only at what its sender may read, and at the medium's copies of that. So it confirms no guess at a
//!   hidden text, and destroys none.
//! - It commits only if the new state is the old one in all but its words.

mod aim;
mod copies;
mod fields;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use osmos_model::{
    AgentName, Body, Code, Digest, Draft, Event, Kind, Refusal, Room, Seq, SharedBody,
    api::PostQuery,
    governance::{ErasureChange, ErasurePreview},
    record::{Record, Rewrite},
};
use osmos_text::mask::Mask;
use serde::{Deserialize, Serialize};

use self::{
    aim::Aim,
    fields::{at_path, is_decided_by, is_name_of_ours},
};
use crate::{
    core::{
        BareEvent, Context, Credential, Effects, Family, Kernel, Logged, NoFact, PendingEvent, Posted,
        Reader, Rule, State, Stop, Transaction,
        cover::{ERASED, cover_all, cover_visible, has_anywhere},
    },
    families::documents::{self, Documents},
};

pub struct Eraser {
    target: Arc<Logged>,
    aim: Aim,
    mask: Mask,
    /// The hash of the target's draft, if the medium has put a copy of that to the humans.
    approved_draft: Option<serde_json::Value>,
    /// The log's head, which tells this erasure's masked keys from those of another.
    head: Seq,
    /// The state that the rewritten log leads to, so far.
    replayed: Kernel,
    /// The fields that each event has lost text from. Their copies lose it too.
    changed: BTreeMap<Seq, Vec<String>>,
    /// The files that events have stopped naming, and those that events still name.
    dropped_blobs: BTreeSet<Digest>,
    named_blobs: BTreeSet<Digest>,
    preview: ErasurePreview,
}

/// What an `erase` records.
#[derive(Clone)]
pub struct Erased {
    /// Each changed event, with the salted hash of what remains of its body.
    pub remains: Vec<(Seq, Digest)>,
    pub preview: ErasurePreview,
    /// Where the text may still be that only an operator can reach.
    pub leftovers: Option<&'static str>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Erasures {
    pub(crate) newest: Option<Seq>,
}

impl Family for Erasures {
    type Fact = NoFact;
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Erase, record_erasure)];

    fn overhear(&mut self, event: &BareEvent<'_>, _: &State) {
        if event.kind() == Kind::Erase {
            self.newest = Some(event.seq);
        }
    }
}

impl Eraser {
    /// The next event that it must be shown.
    pub fn next(&self) -> Seq {
        self.replayed.head().next()
    }

    /// The secret, or the whole texts of the fields.
    pub fn mask(&self) -> &Mask {
        &self.mask
    }

    pub fn is_for_secret(&self) -> bool {
        self.aim == Aim::Secret
    }

    pub fn preview(&self) -> &ErasurePreview {
        &self.preview
    }

    /// The files that no event names any more.
    pub fn dropped_blobs(&self) -> Vec<Digest> {
        self.dropped_blobs.difference(&self.named_blobs).copied().collect()
    }

    /// The file beside the log that holds this event's content, if the secret is to be looked for in it.
    pub fn blob_to_search(&self, reader: &Reader<'_>, logged: &Logged) -> Option<Digest> {
        logged.event.blob().filter(|_| self.is_for_secret() && reader.see(logged).is_some())
    }

    /// Returns what remains of the next event's body, if that is not all of it. `masked_blob` is the hash of its
    /// file once the secret is masked there.
    pub fn rewrite(
        &mut self,
        reader: &Reader<'_>,
        logged: &Logged,
        masked_blob: Option<Digest>,
    ) -> Result<Option<SharedBody>, Refusal> {
        let seen = reader.see(logged);
        let mut remains = logged.clone();
        let mut is_kept = self.erase_copies(logged, &mut remains.event);
        if let Some(seen) = &seen {
            is_kept |= self.erase_own_words(seen, &mut remains.event);
        }
        self.erase_in_document(seen.is_some(), &mut remains.event)?;
        follow_content(&logged.event, &mut remains.event, masked_blob);

        self.replayed.apply(&remains).map_err(|damage| would_change_state(&damage.cause))?;
        self.named_blobs.extend(remains.event.blob());
        self.preview.kept.extend((is_kept && seen.is_some()).then_some(logged.event.seq));
        if remains.event.body == logged.event.body {
            return Ok(None);
        }
        self.dropped_blobs.extend(logged.event.blob());
        self.changed.entry(logged.event.seq).or_insert_with(|| changed_fields(&remains.event, &logged.event));
        if let (Some(before), Some(after)) = (seen, reader.see(&remains)) {
            self.note_change(&before, &after);
        }
        Ok(Some(remains.event.body))
    }

    /// Refuses a rewrite that would change an event's facts. Only in format 1 do those follow from its body.
    pub fn check_facts(record: &Record, rewrite: &Rewrite) -> Result<(), Refusal> {
        let mut rewritten = record.clone();
        rewritten.rewrite(rewrite.clone());
        let facts_of = |record| {
            Logged::open_envelope(record)
                .map(|logged| logged.facts)
                .map_err(|damage| would_change_state(&damage.cause))
        };
        if facts_of(record)? != facts_of(&rewritten)? {
            return Err(would_change_state(&format!("{} would mean something else", record.seq)));
        }
        Ok(())
    }

    /// `present` with the state that the rewritten log leads to. The eraser must have been shown all of its events.
    pub fn finish(&self, present: &Kernel) -> Result<Kernel, Refusal> {
        if self.replayed.state.outline() != present.state.outline() {
            return Err(would_change_state("two events would become the same, or stop being so"));
        }
        let mut rewritten = present.clone();
        rewritten.state = self.replayed.state.clone();
        Ok(rewritten)
    }

    /// Erases in the part of an event that the sender sees. Returns whether the text stays in it somewhere.
    fn erase_own_words(&mut self, seen: &Event, event: &mut Event) -> bool {
        let Aim::Fields(paths) = &self.aim else { return self.erase_secret(seen, event) };
        // One file holds the content of every version that has these bytes.
        if event.blob().is_some()
            && event.blob() == self.target.event.blob()
            && paths.contains(&"text".into())
        {
            event.body.to_mut().insert("text".into(), ERASED.into());
        }
        if event.seq == self.target.event.seq {
            let is_edit = event.kind() == Kind::DocEdit;
            for path in paths.iter().filter(|path| !(is_edit && *path == "diff")) {
                if let Some(value) = at_path(event.body.to_mut(), path) {
                    *value = ERASED.into();
                }
            }
            self.changed.insert(event.seq, paths.clone());
        }
        false
    }

    fn erase_secret(&self, seen: &Event, event: &mut Event) -> bool {
        let mut labels = seen
            .about
            .iter()
            .map(|resource| &**resource)
            .chain(seen.key.as_deref())
            .chain(seen.thread.as_deref());
        let mut is_kept = labels.any(|label| self.mask.find(label).is_some());
        if !has_anywhere(&seen.body, &self.mask) {
            return is_kept;
        }
        let mut remains = Body::new();
        for (mut name, mut value) in Body::clone(&event.body) {
            if let Some(visible) = seen.body.get(&name) {
                // An approval was bound to the hash of the whole action, so a secret in one can go.
                if is_decided_by(event, &name) && name != "action" {
                    is_kept |= cover_all(&mut visible.clone(), &self.mask);
                } else if !(event.kind() == Kind::DocEdit && name == "diff") {
                    cover_visible(&mut value, visible, &self.mask);
                }
                if !is_name_of_ours(event, &name) {
                    self.mask.cover(&mut name);
                }
            }
            remains.insert(name, value);
        }
        event.body = remains.into();
        is_kept
    }

    fn erase_in_document(&self, is_readable: bool, edit: &mut Event) -> Result<(), Refusal> {
        if edit.kind() != Kind::DocEdit {
            return Ok(());
        }
        let added = match &self.aim {
            Aim::Secret if is_readable => documents::Added::Masked { mask: &self.mask, tag: self.head },
            Aim::Fields(paths) if edit.seq == self.target.event.seq && paths.contains(&"diff".into()) => {
                documents::Added::Erased
            }
            Aim::Secret | Aim::Fields(_) => documents::Added::Kept,
        };
        let diff = self.replayed.state.get::<Documents>().erased_diff(edit, &added)?;
        if edit.text("diff") != Some(&diff) {
            edit.body.to_mut().insert("diff".into(), diff.into());
        }
        Ok(())
    }

    fn note_change(&mut self, before: &Event, after: &Event) {
        if before.body != after.body {
            self.preview.changes.push(ErasureChange {
                event: after.seq,
                from: after.from.clone(),
                r#type: after.r#type.clone(),
                name: after.text("doc").or(after.text("artifact")).map(str::to_owned),
                fields: changed_fields(before, after),
            });
        }
    }
}

/// The fields of `event` that `other` lacks, or has another value in.
fn changed_fields(other: &Event, event: &Event) -> Vec<String> {
    let changed = event.body.iter().filter(|(name, value)| other.body.get(*name) != Some(value));
    changed.map(|(name, _)| name.clone()).collect()
}

/// Keeps an artifact's `hash` true to its content. The old one would confirm a guess at what was erased.
fn follow_content(before: &Event, after: &mut Event, masked_blob: Option<Digest>) {
    if after.kind() != Kind::ArtifactSubmitted {
        return;
    }
    let text = after.text("text").filter(|text| Some(*text) != before.text("text"));
    let inline = text.map(|text| (Digest::of(text.as_bytes()), text.len()));
    if let Some((hash, bytes)) = inline {
        let body = after.body.to_mut();
        body.insert("hash".into(), hash.to_string().into());
        body.insert("bytes".into(), bytes.into());
    } else if let Some(hash) = masked_blob {
        after.body.to_mut().insert("hash".into(), hash.to_string().into());
    }
}

fn would_change_state(cause: &str) -> Refusal {
    let detail = format!("without this text the log would no longer lead to the same state: {cause}");
    let hint =
        "nothing was erased; erase less, or give the text as a secret, so that all its copies change alike";
    Refusal::new(Code::Conflict, detail, hint)
}

/// Posts the `erase`, which seals what remains of each body that has changed.
pub fn erase(
    tx: &mut Transaction<'_>,
    credential: &Credential,
    mut draft: Draft,
    mask: &Mask,
    erased: Erased,
) -> Result<Posted, Stop> {
    draft.body.shift_remove("secret");
    for (_, value) in draft.body.iter_mut().filter(|(name, _)| !matches!(name.as_str(), "event" | "fields")) {
        cover_all(value, mask);
    }
    tx.attach(erased);
    tx.post(credential, &draft.into(), &PostQuery::default())
}

fn record_erasure(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let in_array = || Refusal::invalid("an `erase` can't be in an array with other drafts", "post it alone");
    let Erased { remains, preview, leftovers } = cx.attachment().cloned().ok_or_else(in_array)?;
    // It lists events of every room that its sender is in, so it is for that one and the admin.
    new.room = Room::pair(&new.from, &new.from);
    new.set("erased", Vec::from_iter(preview.changes.iter().map(|change| change.event)));
    new.set("kept", preview.kept);
    new.body.shift_remove("remains");
    let unsearched = (new.from != AgentName::ADMIN)
        .then_some("Only the events that you may read were searched; the admin's erasure searches all.");
    let notes: Vec<_> = unsearched.into_iter().chain(leftovers).collect();
    if !notes.is_empty() {
        new.set("remains", notes.join(" "));
    }
    new.core.erases = remains;
    Ok(Effects::accept(new))
}
