//! What an `erase` asks for, checked against what its sender may read.

use osmos_model::{
    Body, Draft, Event, Kind, Refusal, Seq, body,
    governance::Erase,
    text::{listed, quoted},
};
use osmos_text::{mask::Mask, words};
use serde_json::Value;

use super::{
    Eraser,
    fields::{at_path, is_decided_by},
};
use crate::{
    core::{Credential, History, Kernel, Logged, Reader, Stop, cover::has_anywhere},
    families::questions::QuestionFact,
};

/// A shorter secret could stand in almost any event by chance.
const SECRET_BYTES: usize = 6;
/// A field's shorter text could stand in a model's conversation by chance.
const COPY_BYTES: usize = 16;

#[derive(PartialEq)]
pub(super) enum Aim {
    /// Dotted paths into the target's body.
    Fields(Vec<String>),
    Secret,
}

impl Kernel {
    pub fn eraser(&self, history: &History, credential: &Credential, draft: &Draft) -> Result<Eraser, Stop> {
        let reader = self.reader(credential)?;
        reader.viewer.check_post(&draft.r#type)?;
        let Erase { event: seq, fields, secret, .. } = body::read(&draft.body)?;
        let target = if seq <= self.head() { history.event(seq)? } else { None };
        let target = target.ok_or_else(|| Reader::missing(seq))?;
        let seen = reader.see(&target).ok_or_else(|| Reader::missing(seq))?;
        if seen.kind().is_bookkeeping() {
            let detail = format!("{seq} is the space's own bookkeeping");
            return Err(Refusal::invalid(detail, "that can't be erased").into());
        }

        let (aim, mask) = match secret {
            Some(secret) => (Aim::Secret, mask_of_secret(&seen, &secret)?),
            None => {
                let paths = erasable_paths(&reader, &target, &seen, &fields.unwrap_or_default())?;
                let mask = mask_of_fields(&seen, &paths)?;
                (Aim::Fields(paths), mask)
            }
        };
        let escalation = QuestionFact::pass_in(&target.facts).map(|seq| history.event(seq));
        Ok(Eraser {
            approved_draft: escalation
                .transpose()?
                .flatten()
                .and_then(|it| it.event.body.get("draft").cloned()),
            target,
            aim,
            mask,
            head: self.head(),
            replayed: self.emptied(),
            changed: Default::default(),
            dropped_blobs: Default::default(),
            named_blobs: Default::default(),
            preview: Default::default(),
        })
    }
}

/// A secret is matched line by line, since a document's diff has a mark before each line.
fn mask_of_secret(seen: &Event, secret: &str) -> Result<Mask, Refusal> {
    let (lines, short_lines): (Vec<_>, Vec<_>) =
        secret.lines().map(str::trim).partition(|line| line.len() >= SECRET_BYTES);
    // A short line goes only where it stands with the rest.
    let whole = Some(secret.trim()).filter(|whole| !short_lines.is_empty() && whole.len() >= SECRET_BYTES);
    let mask = Mask::of(&Vec::from_iter(lines.iter().copied().chain(whole)))?;
    // An erasure that was cut short may be asked for again, so what it left counts as the secret too.
    let asterisks = "*".repeat(lines.iter().map(|line| line.len()).min().unwrap_or_default());
    let was_erased = has_anywhere(&seen.body, &Mask::of(&[&asterisks])?);
    let may_be_in_file = seen.blob().is_some() && !lines.is_empty();
    if has_anywhere(&seen.body, &mask) || was_erased || may_be_in_file {
        return Ok(mask);
    }
    let hint = format!("give at least {SECRET_BYTES} characters, exactly as they stand in it");
    Err(Refusal::invalid(format!("the body of {} doesn't have this `secret`", seen.seq), hint))
}

fn mask_of_fields(seen: &Event, paths: &[String]) -> Result<Mask, Refusal> {
    let mut body = Body::clone(&seen.body);
    let values: Body =
        paths.iter().filter_map(|path| Some((path.clone(), at_path(&mut body, path)?.clone()))).collect();
    let mut texts = words::strings(&values);
    texts.retain(|text| text.len() >= COPY_BYTES);
    Mask::of(&texts)
}

/// The paths that `named` means, each of which the sender must see whole.
fn erasable_paths(
    reader: &Reader<'_>,
    target: &Logged,
    seen: &Event,
    named: &[String],
) -> Result<Vec<String>, Refusal> {
    let refuse = |detail: String| Refusal::invalid(detail, hint(seen));
    if named.is_empty() {
        return Err(refuse("this erasure has no `fields`".into()));
    }
    let mut paths = Vec::new();
    for path in named {
        let path = match (seen.kind(), path.as_str()) {
            (Kind::DocEdit, "text" | "ops") => "diff",
            (_, path) => path,
        };
        if is_decided_by(seen, path.split('.').next().unwrap_or_default()) {
            return Err(refuse(format!("rules decide by {}, so it can't be erased", quoted(path))));
        }
        let visible = value_at(seen, path);
        if visible.is_none() && !(path == "text" && seen.blob().is_some()) {
            return Err(refuse(no_field(seen.seq, path)));
        }
        if !reader.reads_field(target, path) || visible != value_at(&target.event, path) {
            return Err(refuse(format!("you may not read all of {}, so you can't erase it", quoted(path))));
        }
        paths.push(path.to_owned());
    }
    Ok(paths)
}

fn value_at(event: &Event, path: &str) -> Option<Value> {
    at_path(&mut Body::clone(&event.body), path).map(Value::take)
}

fn no_field(seq: Seq, path: &str) -> String {
    format!("{seq} has no field {}", quoted(path))
}

fn hint(seen: &Event) -> String {
    let erasable = seen.body.keys().filter(|name| !is_decided_by(seen, name));
    match listed(erasable.map(|name| quoted(name))) {
        names if names.is_empty() => "none of its fields can be erased".to_owned(),
        names => format!("name some of its fields: {names}"),
    }
}
