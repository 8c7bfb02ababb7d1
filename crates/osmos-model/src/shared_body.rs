//! An event's body, which is written as JSON once and parsed only if somebody looks inside.

use std::{
    fmt,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Body, body};

/// It reads as a [`Body`], and its clones share one. While it is unchanged, it is sent as the bytes that the log has.
#[derive(Clone, Default)]
pub struct SharedBody(Arc<Forms>);

/// Whichever of the two is missing follows from the other.
#[derive(Clone, Default)]
struct Forms {
    json: Option<Box<RawValue>>,
    fields: OnceLock<Body>,
}

impl SharedBody {
    /// The body, and the bytes to store. These are ours and not the sender's, whose JSON could repeat a field
    /// or escape a letter, and so hide text from a gate or an erasure.
    pub(crate) fn seal(fields: Body) -> (Self, Vec<u8>) {
        let json = to_raw_value(&fields).ok();
        let bytes = match &json {
            Some(json) => json.get().into(),
            None => serde_json::to_vec(&fields).expect("a body's keys are strings"),
        };
        (Self(Arc::new(Forms { json, fields: fields.into() })), bytes)
    }

    /// Checks that the bytes are a JSON object, and leaves that unparsed.
    pub(crate) fn stored(bytes: &[u8]) -> serde_json::Result<Self> {
        match serde_json::from_slice::<Box<RawValue>>(bytes) {
            Ok(json) if json.get().starts_with('{') => {
                Ok(Self(Arc::new(Forms { json: Some(json), fields: OnceLock::new() })))
            }
            // Either it is damaged, or it is of format 1 and has a field called `body::RESERVED_NAME`.
            Ok(_) | Err(_) => serde_json::from_slice(bytes),
        }
    }

    /// Its size as compact JSON.
    pub fn bytes(&self) -> usize {
        self.0.json.as_ref().map_or_else(|| body::bytes(self), |json| json.get().len())
    }

    /// Its fields, to change. Its clones keep the old ones.
    pub fn to_mut(&mut self) -> &mut Body {
        self.fields();
        let forms = Arc::make_mut(&mut self.0);
        forms.json = None;
        forms.fields.get_mut().expect("they have just been parsed")
    }

    /// Parses them, the first time that they are asked for.
    fn fields(&self) -> &Body {
        let parse = |json: &RawValue| serde_json::from_str(json.get()).ok();
        self.0.fields.get_or_init(|| self.0.json.as_deref().and_then(parse).unwrap_or_default())
    }
}

impl Deref for SharedBody {
    type Target = Body;

    fn deref(&self) -> &Body {
        self.fields()
    }
}

impl From<Body> for SharedBody {
    fn from(fields: Body) -> Self {
        Self(Arc::new(Forms { json: None, fields: fields.into() }))
    }
}

impl PartialEq for SharedBody {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || **self == **other
    }
}

impl fmt::Debug for SharedBody {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Body::fmt(self, f)
    }
}

impl Serialize for SharedBody {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0.json {
            Some(json) => json.serialize(serializer),
            None => Body::serialize(self, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for SharedBody {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Body::deserialize(deserializer).map(Self::from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"text":"disk is full","load":1.50}"#;

    #[test]
    fn a_stored_body_is_sent_as_its_bytes_without_being_parsed() {
        let body = SharedBody::stored(STORED.as_bytes()).unwrap();
        assert_eq!(serde_json::to_string(&body).unwrap(), STORED);
        assert!(body.0.fields.get().is_none());
    }

    #[test]
    fn a_changed_body_is_sent_as_it_is_now_and_its_clone_as_it_was() {
        let mut body = SharedBody::stored(STORED.as_bytes()).unwrap();
        let clone = body.clone();
        body.to_mut().shift_remove("text");
        assert_eq!(serde_json::to_string(&body).unwrap(), r#"{"load":1.5}"#);
        assert_eq!(serde_json::to_string(&clone).unwrap(), STORED);
    }

    #[test]
    fn an_old_body_with_the_reserved_name_still_opens() {
        let stored = format!(r#"{{"{}":"x","text":"hi"}}"#, body::RESERVED_NAME);
        let body = SharedBody::stored(stored.as_bytes()).unwrap();
        assert_eq!(body["text"], "hi");
        assert_eq!(serde_json::to_string(&body).unwrap(), stored);
    }

    #[test]
    fn bytes_that_are_no_object_are_refused() {
        for bytes in ["[1]", r#"{"text":"#, "", "{} {}"] {
            assert!(SharedBody::stored(bytes.as_bytes()).is_err(), "{bytes}");
        }
    }
}
