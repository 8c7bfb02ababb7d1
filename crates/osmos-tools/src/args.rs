//! A call's arguments. Clients send numbers, lists and objects as JSON strings, and those read the same.

use osmos_model::{Body, Digest, Refusal, Seq, suggest, text::quoted};
use serde::Deserialize;
use serde_json::Value;

use crate::table::{Param, Shape, Tool};

/// Each value has its parameter's shape, and they are in the order of the parameters.
pub struct Args {
    tool: &'static str,
    values: Body,
}

impl Args {
    pub fn read(tool: &Tool, mut given: Body) -> Result<Self, Refusal> {
        let names = tool.params().map(|param| param.0);
        let mut args = Body::new();
        if let Some(unknown) = given.keys().find(|key| !names.clone().any(|name| name == *key)) {
            let hint = suggest::hint(unknown, "arguments", names);
            return Err(Refusal::invalid(format!("{} takes no {}", tool.name, quoted(unknown)), hint));
        }
        for (index, Param(name, shape, ..)) in tool.params().enumerate() {
            // Models fill in what they mean to leave out. Only a text can be meant as empty.
            let is_blank = |value: &Value| value.is_null() || (*value == "" && *name != "text");
            match given.remove(*name).filter(|value| !is_blank(value)) {
                Some(value) => {
                    let read = shaped(value, *shape)
                        .map_err(|hint| Refusal::invalid(format!("`{name}` can't be read"), hint));
                    args.insert((*name).to_owned(), read?);
                }
                None if index < tool.required => {
                    return Err(Refusal::invalid(format!("`{name}` is missing"), "give it"));
                }
                None => {}
            }
        }
        Ok(Self { tool: tool.name, values: args })
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.values.shift_remove(name)?.as_str().map(str::to_owned)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub fn number(&self, name: &str) -> Option<u64> {
        self.get(name)?.as_u64()
    }

    /// No event is number 0, which is how some models leave a number out.
    pub(crate) fn seq(&self, name: &str) -> Option<Seq> {
        self.number(name).filter(|seq| *seq > 0).map(Seq)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    pub(crate) fn list<T: for<'de> Deserialize<'de>>(&self, name: &str) -> Vec<T> {
        self.get(name).and_then(|list| Vec::deserialize(list).ok()).unwrap_or_default()
    }

    /// The resources in `files` and `about`.
    pub(crate) fn resources(&self) -> Vec<String> {
        let files = self.list::<String>("files").into_iter().map(|path| format!("file/{path}"));
        files.chain(self.list("about")).collect()
    }

    /// The same for two calls that mean the same.
    pub fn fingerprint(&self) -> String {
        let args = serde_json::to_vec(&self.values).unwrap_or_default();
        Digest::default().keyed(&[self.tool.as_bytes(), &args]).to_string()[..20].to_owned()
    }
}

fn shaped(value: Value, shape: Shape) -> Result<Value, String> {
    let parsed = || value.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
    let (read, hint) = match shape {
        // What is declared as text is never parsed, so "42" and "[1]" stay as they are.
        Shape::Text => match value {
            Value::String(_) => return Ok(value),
            Value::Array(mut items) if items.len() == 1 && items[0].is_string() => return Ok(items.remove(0)),
            other => return Ok(other.to_string().into()),
        },
        Shape::Number => {
            let whole = |number: f64| (number >= 0.0 && number.fract() == 0.0).then_some(Seq(number as u64));
            let number = Seq::deserialize(&value)
                .ok()
                .or_else(|| whole(value.as_f64().or_else(|| parsed()?.as_f64())?));
            (number.map(Value::from), "give a whole number".to_owned())
        }
        Shape::Flag => {
            let flag = value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok());
            (flag.map(Value::from), "give true or false".to_owned())
        }
        Shape::Texts | Shape::Numbers => {
            let item = if matches!(shape, Shape::Texts) { Shape::Text } else { Shape::Number };
            return match parsed().filter(Value::is_array).unwrap_or(value) {
                Value::Array(items) => items.into_iter().map(|value| shaped(value, item)).collect(),
                one => shaped(one, item).map(|one| vec![one].into()),
            };
        }
        Shape::Word(words) => {
            let word = value.as_str().and_then(|typed| suggest::only_match(typed, words.iter().copied()));
            (word.map(Value::from), format!("give one of {}", words.join(", ")))
        }
        Shape::Data => {
            let structured = parsed().filter(|parsed| parsed.is_object() || parsed.is_array());
            return Ok(structured.unwrap_or(value));
        }
        Shape::Json => {
            (if value.is_string() { parsed() } else { Some(value) }, "write it as JSON".to_owned())
        }
    };
    read.ok_or(hint)
}
