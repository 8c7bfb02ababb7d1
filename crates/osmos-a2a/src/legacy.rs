//! The shapes of A2A 0.3, where an object names its `kind` and a file is nested in its part.

use osmos_model::{Body, Refusal};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Update, Version};

/// Each kind of update in 0.3, and the field that holds it in 1.0.
const KINDS: [(&str, &str); 4] = [
    ("task", "task"),
    ("message", "message"),
    ("status-update", "statusUpdate"),
    ("artifact-update", "artifactUpdate"),
];

impl Version {
    /// A task, a message, or an object that holds them.
    pub fn write(self, value: &impl Serialize) -> Value {
        let mut value = json!(value);
        if self == Self::V0_3 {
            visit(&mut value, downgrade);
        }
        value
    }

    /// `is_final` says that its stream ends with it.
    pub fn write_update(self, update: &Update, is_final: bool) -> Value {
        let mut value = self.write(update);
        let held = KINDS.iter().find(|(_, field)| self == Self::V0_3 && value.get(field).is_some());
        let Some((kind, field)) = held else { return value };
        let mut bare = value[field].take();
        bare["kind"] = json!(kind);
        if let Update::StatusUpdate { .. } = update {
            bare["final"] = is_final.into();
        }
        bare
    }

    /// Reads either version, since they can be told apart.
    pub fn read<T: DeserializeOwned>(mut value: Value) -> Result<T, Refusal> {
        visit(&mut value, upgrade);
        serde_path_to_error::deserialize(value)
            .map_err(|error| Refusal::misshapen(&error.path().to_string(), &error.inner().to_string()))
    }

    pub fn read_update(value: Value) -> Result<Update, Refusal> {
        match KINDS.iter().find(|(kind, _)| value["kind"] == *kind) {
            Some((_, field)) => Self::read(json!({*field: value})),
            None => Self::read(value),
        }
    }
}

/// Changes each of the protocol's own objects, and nothing in the data that they carry.
fn visit(value: &mut Value, change: fn(&mut Body)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
        Value::Object(fields) => {
            let own = fields.iter_mut().filter(|(name, _)| !["data", "metadata"].contains(&name.as_str()));
            for (_, field) in own {
                visit(field, change);
            }
            change(fields);
        }
        _ => {}
    }
}

fn upgrade(fields: &mut Body) {
    fields.retain(|_, value| !value.is_null());
    if let Some(Value::Object(file)) = fields.shift_remove("file") {
        fields.extend(file);
    }
}

fn downgrade(fields: &mut Body) {
    for (field, prefix) in [("role", "ROLE_"), ("state", "TASK_STATE_")] {
        if let Some(Value::String(name)) = fields.get_mut(field) {
            *name = name.trim_start_matches(prefix).to_lowercase().replace('_', "-");
        }
    }
    let has = |field| fields.contains_key(field);
    let kind = match () {
        () if has("messageId") => "message",
        () if has("id") && has("status") => "task",
        () if has("text") => "text",
        () if has("data") => "data",
        () if has("raw") || has("url") => "file",
        () => return,
    };
    if kind == "file" {
        let names = [("raw", "bytes"), ("url", "uri"), ("filename", "name"), ("mediaType", "mimeType")];
        let file =
            names.into_iter().filter_map(|(new, old)| Some((old.to_owned(), fields.shift_remove(new)?)));
        let file = Body::from_iter(file);
        fields.insert("file".into(), file.into());
    }
    // There, data is always an object.
    if let Some(data) = fields.get_mut("data").filter(|data| !data.is_object()) {
        *data = json!({"value": data.take()});
    }
    fields.insert("kind".into(), kind.into());
}
