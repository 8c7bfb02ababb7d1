//! Masks texts in JSON values.

use osmos_model::Body;
use osmos_text::mask::Mask;
use serde_json::Value;

/// What stands in place of a value that is gone as a whole.
pub(crate) const ERASED: &str = "[erased]";

/// Whether a masked text is in any string, number or key of `body`.
pub(crate) fn has_anywhere(body: &Body, mask: &Mask) -> bool {
    body.iter().any(|(name, value)| mask.find(name).is_some() || is_in(value, mask))
}

fn is_in(value: &Value, mask: &Mask) -> bool {
    match value {
        Value::String(text) => mask.find(text).is_some(),
        Value::Number(number) => mask.find(&number.to_string()).is_some(),
        Value::Array(items) => items.iter().any(|item| is_in(item, mask)),
        Value::Object(fields) => has_anywhere(fields, mask),
        Value::Null | Value::Bool(_) => false,
    }
}

/// Masks in every string, number and key of `value`. Returns whether it found anything.
pub(crate) fn cover_all(value: &mut Value, mask: &Mask) -> bool {
    let is_found = is_in(value, mask);
    if is_found {
        cover_visible(value, &value.clone(), mask);
    }
    is_found
}

/// Masks in those parts of `value` that are the same in `visible`, which is the value as a reader sees it.
pub(crate) fn cover_visible(value: &mut Value, visible: &Value, mask: &Mask) {
    match (&mut *value, visible) {
        (Value::String(text), Value::String(shown)) if text == shown => _ = mask.cover(text),
        (Value::Number(_), Value::Number(_)) if is_in(visible, mask) => *value = ERASED.into(),
        (Value::Array(items), Value::Array(shown)) => {
            for (item, shown) in items.iter_mut().zip(shown) {
                cover_visible(item, shown, mask);
            }
        }
        (Value::Object(fields), Value::Object(shown)) => {
            for (mut name, mut inner) in std::mem::take(fields) {
                if let Some(shown) = shown.get(&name) {
                    cover_visible(&mut inner, shown, mask);
                    mask.cover(&mut name);
                }
                fields.insert(name, inner);
            }
        }
        _ => {}
    }
}
