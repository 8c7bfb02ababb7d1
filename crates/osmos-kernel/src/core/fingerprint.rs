//! Fingerprints, by which two drafts or two claims are known to say the same.

use osmos_model::{Body, Digest, Event, Resource};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The order of an object's fields makes no difference to it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fingerprint([u64; 2]);

impl Fingerprint {
    pub fn of(event: &Event) -> Self {
        Self::of_content(&event.about, event.needs_human, &event.body)
    }

    pub(crate) fn of_content(about: &[Resource], needs_human: bool, body: &Body) -> Self {
        let mut about: Vec<_> = about.iter().collect();
        about.sort();
        let print =
            u128::from_le_bytes(Self::digest(&Digest::default(), &(about, needs_human), body).prefix());
        Self([print as u64, (print >> 64) as u64])
    }

    /// A whole hash under `key`, for the log: without the key, it confirms no guess at a body.
    pub(crate) fn digest(key: &Digest, envelope: &impl Serialize, body: &Body) -> Digest {
        let mut bytes = Vec::with_capacity(1024);
        _ = serde_json::to_writer(&mut bytes, envelope);
        write_object(body, &mut bytes);
        key.keyed(&[&bytes])
    }
}

fn write_object(object: &Body, bytes: &mut Vec<u8>) {
    let mut fields: Vec<_> = object.iter().collect();
    fields.sort_by_key(|(name, _)| *name);
    bytes.push(b'{');
    for (name, value) in fields {
        _ = serde_json::to_writer(&mut *bytes, name);
        write_value(value, bytes);
    }
    bytes.push(b'}');
}

fn write_value(value: &Value, bytes: &mut Vec<u8>) {
    match value {
        Value::Object(object) => write_object(object, bytes),
        Value::Array(items) => {
            bytes.push(b'[');
            for item in items.iter() {
                write_value(item, bytes);
            }
            bytes.push(b']');
        }
        plain => _ = serde_json::to_writer(&mut *bytes, plain),
    }
    bytes.push(b',');
}
