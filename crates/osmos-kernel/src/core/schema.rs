//! Compiles a team's JSON Schema, if checking a body against it could not stall the writer.
//! A replay compiles it too, so these bounds may be widened and never narrowed.

use std::collections::BTreeMap;

use jsonschema::{PatternOptions, Validator};
use osmos_model::{
    Refusal, body, limits,
    text::{clip, one_line, quoted},
};
use serde_json::Value;

pub(crate) fn compile(name: &str, schema: serde_json::Result<Value>) -> Result<Validator, Refusal> {
    let invalid = |cause: String| {
        let detail = format!("the schema of {name} can't be used: {}", one_line(&clip(&cause, 300)));
        Refusal::invalid(detail, "write a small JSON Schema that refers to nothing outside itself")
    };
    let schema = schema.map_err(|error| invalid(error.to_string()))?;
    if body::is_deeper(&schema, limits::BODY_LEVELS) {
        return Err(invalid(format!("it is nested more than {} levels deep", limits::BODY_LEVELS)));
    }
    Walk::of(&schema).visit(&schema).map_err(invalid)?;
    // This engine matches in linear time.
    let patterns = PatternOptions::regex().size_limit(limits::PATTERN_BYTES);
    jsonschema::options()
        .offline()
        .with_pattern_options(patterns)
        .build(&schema)
        .map_err(|error| invalid(error.to_string()))
}

/// Goes through a schema as if each reference were written out, and each cycle once.
struct Walk<'a> {
    root: &'a Value,
    anchors: BTreeMap<&'a str, &'a Value>,
    path: Vec<&'a Value>,
    objects: usize,
    patterns: usize,
}

impl<'a> Walk<'a> {
    fn of(root: &'a Value) -> Self {
        let mut anchors = BTreeMap::new();
        let mut next = vec![root];
        while let Some(value) = next.pop() {
            anchors.extend(
                ["$anchor", "$dynamicAnchor"]
                    .iter()
                    .filter_map(|key| Some((value.get(key)?.as_str()?, value))),
            );
            next.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
            next.extend(value.as_array().into_iter().flatten());
        }
        Self { root, anchors, path: Vec::new(), objects: 0, patterns: 0 }
    }

    fn visit(&mut self, value: &'a Value) -> Result<(), String> {
        let Value::Object(fields) = value else {
            return value.as_array().into_iter().flatten().try_for_each(|item| self.visit(item));
        };
        self.objects += 1;
        if self.objects > limits::SCHEMA_OBJECTS || self.path.len() > 2 * limits::BODY_LEVELS {
            return Err("it is too large or too deep, with each `$ref` written out".into());
        }
        if self.path.iter().any(|above| std::ptr::eq(*above, value)) {
            return Ok(());
        }
        let is_root = self.path.is_empty();
        self.path.push(value);
        for (key, inner) in fields {
            match (key.as_str(), inner) {
                ("$defs" | "definitions", _) if is_root => {}
                ("$id", Value::String(_)) if !is_root => return Err("it has an `$id` below its top".into()),
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                    self.visit(self.find(target)?)?;
                }
                ("const" | "enum" | "default" | "examples", _) => {}
                ("properties" | "dependentSchemas" | "dependencies", Value::Object(named)) => {
                    named.values().try_for_each(|schema| self.visit(schema))?;
                }
                ("pattern", Value::String(_)) => self.patterns += 1,
                ("patternProperties", Value::Object(patterns)) => {
                    self.patterns += patterns.len();
                    patterns.values().try_for_each(|schema| self.visit(schema))?;
                }
                _ => self.visit(inner)?,
            }
        }
        self.path.pop();
        if self.patterns > limits::SCHEMA_PATTERNS {
            return Err(format!("it has more than {} patterns", limits::SCHEMA_PATTERNS));
        }
        Ok(())
    }

    fn find(&self, target: &str) -> Result<&'a Value, String> {
        let found = target
            .strip_prefix('#')
            .and_then(|place| self.root.pointer(place).or(self.anchors.get(place).copied()));
        found.ok_or_else(|| format!("{} is no place in it, such as #/$defs/name", quoted(target)))
    }
}
