//! Erasing in the copies that the medium has made: in tasks, decisions, dissent and drafts that were put to a human.

use osmos_model::{Event, Kind, record::Quote};
use serde_json::Value;

use super::{
    Eraser,
    aim::Aim,
    fields::{at_path, is_decided_by},
};
use crate::core::{
    Logged,
    cover::{ERASED, cover_all},
};

impl Eraser {
    /// Returns whether a copy has to stay, because rules decide by it.
    pub(super) fn erase_copies(&self, logged: &Logged, event: &mut Event) -> bool {
        let mut is_kept = false;
        for quote in logged.core.quotes.iter().filter(|quote| self.has_changed_source(quote)) {
            let path = quote.at.trim_start_matches('/').replace('/', ".");
            if quote.at == Quote::ABOUT || is_decided_by(event, path.split('.').next().unwrap_or_default()) {
                is_kept |= self.aim != Aim::Secret;
            } else if let Some(value) = at_path(event.body.to_mut(), &path) {
                self.erase_copy(value, quote.span);
            }
        }
        let is_targets_draft =
            self.approved_draft.is_some() && event.body.get("draft") == self.approved_draft.as_ref();
        if event.kind() == Kind::Escalation && is_targets_draft {
            self.erase_copied_draft(event);
        }
        is_kept
    }

    fn has_changed_source(&self, quote: &Quote) -> bool {
        let overlap = |copied: &str, changed: &str| {
            copied.is_empty() || copied.split('.').zip(changed.split('.')).all(|(one, other)| one == other)
        };
        quote.sources.iter().any(|source| match (&source.field, self.changed.get(&source.seq)) {
            (Some(copied), Some(fields)) => fields.iter().any(|changed| overlap(copied, changed)),
            _ => false,
        })
    }

    fn erase_copy(&self, value: &mut Value, span: Option<(usize, usize)>) {
        match (value, span) {
            // It stays as long as it was, because the places of the other copies are sealed in the envelope.
            (Value::String(text), Some((start, end))) if text.get(start..end).is_some() => {
                let mut copy = Value::from(&text[start..end]);
                let masked = self.cover_whole_copy(&mut copy).then(|| copy.as_str()).flatten();
                text.replace_range(start..end, masked.unwrap_or(&"*".repeat(end - start)));
            }
            (value, _) => {
                if !self.cover_whole_copy(value) {
                    *value = ERASED.into();
                }
            }
        }
    }

    /// Whether masking the secret is enough. A copy that the medium has cut may end in the start of the secret.
    fn cover_whole_copy(&self, copy: &mut Value) -> bool {
        let is_cut = copy.as_str().is_some_and(|text| text.ends_with('…'));
        self.aim == Aim::Secret && !is_cut && cover_all(copy, &self.mask)
    }

    fn erase_copied_draft(&self, escalation: &mut Event) {
        // An approval's copy is of the whole draft, and any other is of its body.
        let copy = if escalation.text("kind") == Some("approval") { "copy.body" } else { "copy" };
        let body = escalation.body.to_mut();
        match &self.aim {
            Aim::Secret => _ = at_path(body, copy).map(|copy| cover_all(copy, &self.mask)),
            Aim::Fields(paths) => {
                for path in paths {
                    // An edit's draft has its new text where its event has a diff.
                    let names =
                        if path == "diff" { vec!["diff", "text", "ops"] } else { vec![path.as_str()] };
                    for name in names {
                        at_path(body, &format!("{copy}.{name}"))
                            .map(|value| std::mem::replace(value, ERASED.into()));
                    }
                }
            }
        }
    }
}
