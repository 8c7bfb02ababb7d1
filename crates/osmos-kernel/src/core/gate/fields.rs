//! Narrows a body to the fields that dotted paths name.

use osmos_model::Body;
use serde_json::Value;

pub(super) fn keep(body: &Body, paths: &[&str]) -> Body {
    let narrow = |(name, value): (&String, &Value)| {
        if paths.contains(&name.as_str()) && !name.contains('.') {
            return Some((name.clone(), value.clone()));
        }
        let steps = paths.iter().filter_map(|path| path.split_once('.'));
        let deeper: Vec<_> = steps.filter(|(first, _)| first == name).map(|(_, rest)| rest).collect();
        let inner = keep(value.as_object().filter(|_| !deeper.is_empty())?, &deeper);
        // An empty object would tell the reader that hidden fields exist.
        (!inner.is_empty()).then(|| (name.clone(), Value::Object(inner)))
    };
    body.iter().filter_map(narrow).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_keep_what_they_name_and_no_trace_of_the_rest() {
        let body = json!({"a": {"b": 1, "c": 2}, "d": {"e": 3}, "f": 4, "a.b": 5, "ab": 6});
        let kept = keep(body.as_object().unwrap(), &["a.b", "d.x", "f.g"]);
        assert_eq!(Value::Object(kept), json!({"a": {"b": 1}}));
    }
}
