//! Taking a leaked text out of the log. The node shows an [`Eraser`] every event, rewrites those that it
//! changes, and then rebuilds the state, so that nothing which was derived from the text outlives it.

mod documents;
mod fields;

use std::{collections::BTreeSet, sync::Arc};

use osmos_model::{
    Body, Digest, Draft, Event, EventType, Kind, Refusal, Room, Seq,
    api::PostQuery,
    body,
    governance::Erase,
    record::{Logged, Quote},
    text::{listed, quoted},
    words,
};
use serde_json::Value;

use self::fields::{ERASED, SECRET_BYTES, at_path, is_decided_by, mask, mask_all};
use crate::{Credential, History, Kernel, Posted, Reader, Stop, Turn, turn::New};

/// A shorter value of a field could stand in another event by chance.
const COPY_BYTES: usize = 16;

pub struct Eraser {
    target: Event,
    /// The fields of the target whose copies go. Unless only a secret in them does, so do they.
    fields: Vec<String>,
    is_partial: bool,
    /// What is masked wherever it stands.
    pub texts: Vec<String>,
    /// Shorter values, which are masked only in the drafts that the medium has copied for approval.
    short: Vec<String>,
    /// The log's head, which tells this erasure's masked keys from those of another.
    head: Seq,
    /// For an edit: the lines that it added, which later edits of that document quote.
    lines: BTreeSet<String>,
    /// For an artifact that is kept beside the log: its hash.
    pub blob: Option<Digest>,
    /// The events that have the text where it can't be erased.
    kept: Vec<Seq>,
}

/// What an erasure has changed, and what it could not.
#[derive(Clone)]
pub(crate) struct Erased {
    remains: Vec<(Seq, Digest)>,
    kept: Vec<Seq>,
}

impl Kernel {
    pub fn eraser(&self, history: &History, credential: &Credential, draft: &Draft) -> Result<Eraser, Stop> {
        let reader = self.reader(credential)?;
        reader.viewer.check_post(&draft.r#type)?;
        let Erase { event: seq, fields, secret, .. } = body::read(&draft.body)?;
        let logged = if seq <= self.head() { history.event(seq)? } else { None };
        let target =
            logged.and_then(|logged| reader.see(&logged)).ok_or_else(|| Reader::missing(seq))?.into_event();
        let (kind, named) = (target.kind(), fields.unwrap_or_default().0);
        if kind.is_bookkeeping() {
            return Err(Refusal::invalid(
                format!("{seq} is the space's own bookkeeping"),
                "that can't be erased",
            )
            .into());
        }
        let mut eraser = Eraser {
            target,
            fields: named,
            is_partial: secret.is_some(),
            texts: Vec::new(),
            short: Vec::new(),
            head: self.head(),
            lines: BTreeSet::new(),
            blob: None,
            kept: Vec::new(),
        };
        match secret {
            Some(secret) => eraser.aim_at_secret(&secret)?,
            None => eraser.aim_at_fields()?,
        }
        // As each stands in a copy that is JSON in a string.
        let escaped = eraser
            .texts
            .iter()
            .map(|text| Value::from(text.as_str()).to_string())
            .map(|json| json[1..json.len() - 1].to_owned());
        eraser.texts.extend(Vec::from_iter(escaped.filter(|text| text.contains('\\'))));
        Ok(eraser)
    }
}

impl Reader<'_> {
    /// So that no agent holds up the writer with an erasure that it may not make.
    pub fn check_post(&self, r#type: &EventType) -> Result<(), Refusal> {
        self.viewer.check_post(r#type)
    }
}

impl Eraser {
    /// Line by line, since a diff has a mark before each.
    fn aim_at_secret(&mut self, secret: &str) -> Result<(), Refusal> {
        self.texts = secret
            .lines()
            .map(str::trim)
            .filter(|line| line.len() >= SECRET_BYTES)
            .map(str::to_owned)
            .collect();
        let has_it = |value: &Value| mask_all(&mut value.clone(), &self.texts);
        self.fields = self
            .target
            .body
            .iter()
            .filter(|(name, value)| has_it(value) || has_it(&name.as_str().into()))
            .map(|(name, _)| name.clone())
            .collect();
        if self.fields.is_empty() {
            let hint = format!("give at least {SECRET_BYTES} characters, exactly as they stand in it");
            return Err(Refusal::invalid(
                format!("the body of {} doesn't have this `secret`", self.target.seq),
                hint,
            ));
        }
        Ok(())
    }

    fn aim_at_fields(&mut self) -> Result<(), Refusal> {
        let (event, mut body) = (&self.target, Body::clone(&self.target.body));
        let hint = match listed(
            event.body.keys().filter(|name| !is_decided_by(event, name)).map(|name| quoted(name)),
        ) {
            names if names.is_empty() => "none of its fields can be".to_owned(),
            names => format!("name some of its fields: {names}"),
        };
        let mut values = Vec::new();
        if self.fields.is_empty() {
            return Err(Refusal::invalid("this erasure has no `fields`", hint));
        }
        for field in &mut self.fields {
            match (event.kind(), field.as_str()) {
                (Kind::DocEdit, "text" | "ops" | "diff") => {
                    (*field, self.lines) = ("diff".into(), documents::added(event));
                }
                (Kind::ArtifactSubmitted, "text") if event.text("text").is_none() => {
                    self.blob = event.text("hash").and_then(|hash| hash.parse().ok());
                }
                (_, path) if is_decided_by(event, path.split('.').next().unwrap_or_default()) => {
                    return Err(Refusal::invalid(
                        format!("rules decide by {}, so it can't be erased", quoted(path)),
                        hint,
                    ));
                }
                (_, path) => {
                    let missing = || {
                        Refusal::invalid(format!("{} has no field {}", event.seq, quoted(path)), hint.clone())
                    };
                    let value = Body::from_iter([(
                        String::new(),
                        at_path(&mut body, path).ok_or_else(missing)?.clone(),
                    )]);
                    values.extend(words::strings(&value).into_iter().map(str::to_owned));
                }
            }
        }
        let lines = values.iter().chain(&self.lines).flat_map(|value| value.lines()).map(str::trim);
        let lines: BTreeSet<_> = lines.filter(|line| line.len() >= SECRET_BYTES).map(str::to_owned).collect();
        (self.texts, self.short) = lines.into_iter().partition(|line| line.len() >= COPY_BYTES);
        Ok(())
    }

    /// What remains of an event's body, if that is not all of it.
    pub fn rewrite(&mut self, Logged { event, marks }: &Logged) -> Option<Body> {
        if event.kind().is_bookkeeping() {
            return None;
        }
        let mut body = Body::clone(&event.body);
        if event.seq == self.target.seq && !self.is_partial {
            self.fields.iter().filter(|field| *field != "diff" || event.kind() != Kind::DocEdit).for_each(
                |field| at_path(&mut body, field).into_iter().for_each(|value| *value = ERASED.into()),
            );
        }
        if event.kind() == Kind::ArtifactSubmitted
            && self.blob.is_some_and(|blob| event.text("hash") == Some(&blob.to_string()))
        {
            body.insert("text".into(), ERASED.into());
        }
        let mut is_kept = event
            .about
            .iter()
            .map(|it| &**it)
            .chain(event.key.as_deref())
            .any(|text| mask(&mut text.to_owned(), &self.texts));
        for Quote { at, span, .. } in marks.quotes.iter().filter(|quote| self.is_source_of(quote)) {
            let path = at.trim_start_matches('/').replace('/', ".");
            match (at_path(&mut body, &path), *span) {
                (Some(_), _) if is_decided_by(event, path.split('.').next().unwrap_or_default()) => {
                    is_kept = true;
                }
                // As long as before, because the places of its other copies are sealed in the envelope.
                (Some(Value::String(text)), Some((start, end))) if text.get(start..end).is_some() => {
                    text.replace_range(start..end, &"*".repeat(end - start));
                }
                (Some(value), _) => *value = ERASED.into(),
                (None, _) => {}
            }
        }
        for (name, value) in &mut body {
            match (event.kind(), name.as_str(), value) {
                (Kind::DocEdit, "diff", Value::String(diff)) => {
                    let is_its_document = event.room == self.target.room
                        && event.body.get("doc") == self.target.body.get("doc");
                    *diff = documents::rewrite(
                        event,
                        diff,
                        is_its_document.then_some(&self.lines),
                        &self.texts,
                        self.head,
                    );
                }
                (Kind::Escalation | Kind::Notice, "copy", copy) => {
                    mask_all(copy, &self.texts);
                    copy.get_mut("body").into_iter().for_each(|body| _ = mask_all(body, &self.short));
                }
                // An approval was bound to the hash of the whole action, so a secret in one can go.
                (_, name, value) if is_decided_by(event, name) && name != "action" => {
                    is_kept |= mask_all(&mut value.clone(), &self.texts);
                }
                (.., value) => _ = mask_all(value, &self.texts),
            }
        }
        let rename = |(mut name, value): (String, Value)| {
            if !is_decided_by(event, &name) {
                mask(&mut name, &self.texts);
            }
            (name, value)
        };
        let body: Body = body.into_iter().map(rename).collect();
        self.kept.extend(is_kept.then_some(event.seq));
        (body != *event.body).then_some(body)
    }

    fn is_source_of(&self, quote: &Quote) -> bool {
        let overlaps = |copied: &String, erased: &String| {
            copied.split('.').zip(erased.split('.')).all(|(one, other)| one == other)
        };
        let mut copied = quote
            .sources
            .iter()
            .filter(|source| source.seq == self.target.seq)
            .flat_map(|source| &source.field);
        copied.any(|copied| self.fields.iter().any(|erased| overlaps(copied, erased)))
    }
}

impl Turn<'_> {
    /// Posts the `erase`, which seals what remains of each body that `eraser` has changed.
    pub fn erase(
        &mut self,
        credential: &Credential,
        mut draft: Draft,
        eraser: &Eraser,
        remains: Vec<(Seq, Digest)>,
    ) -> Result<Posted, Stop> {
        draft.body.shift_remove("secret");
        draft.body.values_mut().for_each(|value| _ = mask_all(value, &eraser.texts));
        self.erased = Some(Erased { remains, kept: eraser.kept.clone() });
        self.post(credential, &draft.into(), &PostQuery::default())
    }

    pub(crate) fn record_erasure(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let Erased { remains, kept } = self
            .erased
            .clone()
            .ok_or(Refusal::invalid("an `erase` can't be in an array with other drafts", "post it alone"))?;
        // It lists events of every room, so it is for its sender and the admin.
        new.room = Room::pair(&new.from, &new.from);
        new.set("erased", Vec::from_iter(remains.iter().map(|(seq, _)| seq)));
        new.set("kept", kept);
        new.marks.erases = remains;
        self.accept(new)
    }
}
