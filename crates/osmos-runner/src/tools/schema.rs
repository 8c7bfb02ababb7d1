//! Rewrites an MCP server's schema in the plain form that every provider takes.
//!
//! Ollama drops `$ref`, `oneOf`, `allOf` and `const`. Anthropic and OpenAI refuse a union at the root, and OpenAI a list
//! with no `items`. The result may allow more than the original, which the server still checks.

use serde_json::{Map, Value, json};

/// How many references are written out in one schema. A few nested ones can stand for millions.
const REFERENCES: usize = 200;
const LEFT_OUT: [&str; 7] = ["$schema", "$id", "$defs", "definitions", "$comment", "title", "discriminator"];

struct Rewriter<'a> {
    root: &'a Value,
    /// The references that are being written out. One that is met again inside itself is a recursion.
    open: Vec<&'a str>,
    references_left: usize,
}

/// The schema of a tool's arguments, which must be one object.
pub(super) fn of_arguments(schema: &Value) -> Value {
    let mut root = Rewriter { root: schema, open: Vec::new(), references_left: REFERENCES }.rewrite(schema);
    let choices = root.shift_remove("anyOf").unwrap_or_default();
    for choice in choices.as_array().into_iter().flatten() {
        merge(&mut root, Map::from_iter([("properties".into(), choice["properties"].clone())]));
    }
    root.retain(|key, value| !matches!(key.as_str(), "enum" | "not") && !value.is_null());
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
    root.into()
}

impl<'a> Rewriter<'a> {
    fn rewrite(&mut self, schema: &'a Value) -> Map<String, Value> {
        let mut plain = Map::new();
        let mut parts = Vec::new();
        for (key, value) in schema.as_object().into_iter().flatten() {
            let listed = value.as_array().into_iter().flatten();
            let (key, value) = match (key.as_str(), value) {
                (key, _) if LEFT_OUT.contains(&key) => continue,
                ("$ref", Value::String(target)) => {
                    parts.push(self.follow(target));
                    continue;
                }
                ("allOf", _) => {
                    parts.extend(listed.map(|part| self.rewrite(part)));
                    continue;
                }
                // Zod writes "may be left out" as a choice that nothing matches.
                ("anyOf" | "oneOf", _) => {
                    let choices = listed.filter(|choice| **choice != json!({"not": {}}));
                    let mut choices: Vec<_> = choices.map(|choice| self.rewrite(choice)).collect();
                    if choices.len() <= 1 {
                        parts.append(&mut choices);
                        continue;
                    }
                    ("anyOf", choices.into())
                }
                ("const", _) => ("enum", json!([value])),
                ("properties", Value::Object(fields)) => {
                    let fields =
                        fields.iter().map(|(name, field)| (name.clone(), self.rewrite(field).into()));
                    ("properties", Map::from_iter(fields).into())
                }
                ("items", _) | ("additionalProperties", Value::Object(_)) => {
                    (key.as_str(), self.rewrite(value).into())
                }
                ("prefixItems", _) => ("prefixItems", listed.map(|item| self.rewrite(item)).collect()),
                (key, _) => (key, value.clone()),
            };
            plain.insert(key.to_owned(), value);
        }
        for part in parts {
            merge(&mut plain, part);
        }
        if plain.get("type").is_some_and(|kind| kind == "array") {
            plain.entry("items").or_insert(json!({}));
        }
        plain
    }

    fn follow(&mut self, target: &'a str) -> Map<String, Value> {
        let found = target.strip_prefix('#').and_then(|pointer| self.root.pointer(pointer));
        let Some(found) = found else { return Map::new() };
        if self.open.contains(&target) || self.references_left == 0 {
            return found.get("type").map(|kind| ("type".to_owned(), kind.clone())).into_iter().collect();
        }
        self.references_left -= 1;
        self.open.push(target);
        let plain = self.rewrite(found);
        self.open.pop();
        plain
    }
}

/// Properties and required names add up. For any other keyword, what `schema` has already wins.
fn merge(schema: &mut Map<String, Value>, part: Map<String, Value>) {
    for (key, value) in part {
        match (schema.get_mut(&key), value) {
            (Some(Value::Object(own)), Value::Object(more)) if key == "properties" => {
                for (name, field) in more {
                    _ = own.entry(name).or_insert(field);
                }
            }
            (Some(Value::Array(own)), Value::Array(mut more)) if key == "required" => {
                more.retain(|name| !own.contains(name));
                own.append(&mut more);
            }
            (None | Some(Value::Null), value) => _ = schema.insert(key, value),
            (Some(_), _) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_are_written_out_and_a_recursion_ends() {
        let node = json!({"type": "object", "properties": {"title": {"const": "a"}, "next": {"$ref": "#/$defs/Node"}}});
        let schema = json!({
            "properties": {"tree": {"allOf": [{"$ref": "#/$defs/Node"}], "description": "The tree"}},
            "$defs": {"Node": node},
        });
        let fields = json!({"title": {"enum": ["a"]}, "next": {"type": "object"}});
        let tree = json!({"description": "The tree", "type": "object", "properties": fields});
        assert_eq!(of_arguments(&schema), json!({"type": "object", "properties": {"tree": tree}}));
    }

    #[test]
    fn a_union_at_the_root_becomes_one_object() {
        let by_id =
            json!({"properties": {"id": {"anyOf": [{"not": {}}, {"type": "number"}]}}, "required": ["id"]});
        let by_tags = json!({"properties": {"tags": {"type": "array"}}, "required": ["tags"]});
        let fields = json!({"id": {"type": "number"}, "tags": {"type": "array", "items": {}}});
        assert_eq!(
            of_arguments(&json!({"oneOf": [by_id, by_tags]})),
            json!({"type": "object", "properties": fields})
        );
    }

    #[test]
    fn references_that_multiply_are_bounded() {
        let level = |depth: usize| {
            let next = json!({"$ref": format!("#/$defs/{}", depth + 1)});
            (depth.to_string(), json!({"type": "object", "properties": {"a": next, "b": next}}))
        };
        let schema = json!({"$ref": "#/$defs/0", "$defs": Map::from_iter((0..40).map(level))});
        assert!(of_arguments(&schema).to_string().len() < 20_000);
    }
}
