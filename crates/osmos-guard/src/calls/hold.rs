//! Works out a call's resources from its arguments, by the templates in `about`.
//!
//! With `about = "host/{target.hosts}"`, the arguments `{"target": {"hosts": ["a", "b"]}}` hold `host/a` and `host/b`.
//! A call that doesn't name its resource could be about any, so it is refused.

use osmos_model::{
    Body, Code, Refusal,
    body::Mode,
    limits,
    team::{About, Piece, Tool, pieces},
    text::quoted,
};
use serde_json::Value;

use crate::message::fold_case;

/// What is held during a call. With no resources, nothing is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hold {
    pub about: Vec<String>,
    pub mode: Mode,
    /// How soon it lapses unless it is renewed.
    pub ttl_s: Option<u64>,
    pub is_shadow: bool,
}

impl Hold {
    /// `is_marked_read_only` is what the server says of `tool`.
    pub fn for_call(
        settings: &Tool,
        tool: &str,
        is_marked_read_only: bool,
        args: &Body,
    ) -> Result<Self, Refusal> {
        let only_reads = settings.only_reads(tool, is_marked_read_only);
        let About(by_tool) = &settings.about;
        let Some(templates) = by_tool.get(tool).or(by_tool.get(About::OTHERS)) else {
            if by_tool.is_empty() || only_reads {
                return Ok(Self::default());
            }
            let detail = format!("the team file doesn't say what {} acts on", quoted(tool));
            return Err(Refusal::new(Code::Denied, detail, "a human has to add it to the server's `about`"));
        };

        let mut about = Vec::new();
        for template in templates.iter() {
            match fill(template, args) {
                Ok(resources) => about.extend(resources),
                // It changes nothing, whatever it is about.
                Err(_) if only_reads => {}
                Err(refusal) => return Err(refusal),
            }
        }
        let mode = if only_reads { Mode::Shared } else { Mode::Exclusive };
        Ok(Self { about, mode, ..Self::default() })
    }
}

/// One resource for each choice of the template's values.
fn fill(template: &str, args: &Body) -> Result<Vec<String>, Refusal> {
    let mut resources = vec![String::new()];
    for piece in pieces(template) {
        let endings = match piece {
            Piece::Text(text) => vec![text.to_owned()],
            Piece::Field { path, is_optional } => values_at(path, is_optional, args)?,
        };
        if resources.len() * endings.len() > limits::ABOUT {
            let detail = format!("this call acts on more than {} resources", limits::ABOUT);
            return Err(Refusal::new(Code::TooLarge, detail, "split it into several calls"));
        }
        let extended =
            resources.iter().flat_map(|start| endings.iter().map(move |end| format!("{start}{end}")));
        resources = extended.collect();
    }
    Ok(resources)
}

fn values_at(path: &str, is_optional: bool, args: &Body) -> Result<Vec<String>, Refusal> {
    // An argument's own name may have a dot in it.
    let steps: Vec<_> = if args.contains_key(path) { vec![path] } else { path.split('.').collect() };
    let mut found = Vec::new();
    look_in(args, &steps, &mut found)?;
    let name_of = |value: Option<&Value>| match value {
        Some(Value::String(text)) if !text.trim().is_empty() => Ok(text.trim().to_owned()),
        Some(Value::Number(number)) => Ok(number.to_string()),
        None | Some(Value::Null | Value::String(_)) if is_optional => Ok(String::new()),
        _ => Err(Refusal::invalid(
            format!("this call needs `{path}`, as a text, a number or a list of those"),
            "give it, since it names the resource that the call acts on",
        )),
    };
    found.into_iter().map(name_of).collect()
}

/// Adds each value at the end of `steps` to `found`, or `None` where there is none.
fn look_in<'a>(fields: &'a Body, steps: &[&str], found: &mut Vec<Option<&'a Value>>) -> Result<(), Refusal> {
    let Some((step, rest)) = steps.split_first() else { return Ok(()) };
    // Some servers ignore case, and would take `Host` where we have held `host`.
    if let Some(twin) = fields.keys().find(|name| name != step && fold_case(name) == fold_case(step)) {
        let detail = format!("the argument {} could be taken for `{step}`", quoted(twin));
        return Err(Refusal::invalid(detail, format!("give only `{step}`")));
    }
    let values = match fields.get(*step) {
        Some(Value::Array(items)) if !items.is_empty() => items.iter().map(Some).collect(),
        Some(Value::Array(_)) => vec![None],
        value => vec![value],
    };
    for value in values {
        match value {
            _ if rest.is_empty() => found.push(value),
            Some(Value::Object(inner)) => look_in(inner, rest, found)?,
            _ => found.push(None),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hold(settings: &str, tool: &str, args: &Value) -> Result<Hold, Refusal> {
        Hold::for_call(&toml::from_str(settings).unwrap(), tool, tool == "marked", args.as_object().unwrap())
    }

    #[test]
    fn lists_and_nested_arguments_each_name_a_resource() {
        let args = json!({"env": "prod", "targets": [{"host": " a "}, {"host": ["b", 7]}]});
        let held = hold(r#"about = "{env}/{targets.host}""#, "restart", &args).unwrap();
        assert_eq!(held.about, ["prod/a", "prod/b", "prod/7"]);
        assert_eq!(held.mode, Mode::Exclusive);
    }

    #[test]
    fn a_call_that_does_not_name_its_resource_is_refused() {
        let unnamed = [json!(null), json!(""), json!([]), json!({"a": 1}), json!(true), json!(["a", null])];
        for host in unnamed {
            assert!(hold(r#"about = "host/{host}""#, "restart", &json!({"host": host})).is_err(), "{host}");
        }
        assert!(hold(r#"about = "host/{host}""#, "restart", &json!({})).is_err());
        assert_eq!(hold(r#"about = "host/{host?}""#, "restart", &json!({})).unwrap().about, ["host/"]);
    }

    #[test]
    fn an_argument_in_another_case_does_not_pass_for_a_harmless_extra() {
        for twin in ["HOST", "ho\u{17f}t"] {
            assert!(hold(r#"about = "host/{host}""#, "restart", &json!({"host": "a", twin: "b"})).is_err());
        }
    }

    #[test]
    fn a_table_refuses_the_tools_that_it_leaves_out_unless_they_only_read() {
        let table = "about = { restart = 'host/{host}', ping = [] }";
        let args = json!({"host": "a"});
        assert_eq!(hold(table, "restart", &args).unwrap().about, ["host/a"]);
        assert_eq!(hold(table, "ping", &args).unwrap(), Hold::default());
        assert_eq!(hold(table, "marked", &args).unwrap(), Hold::default());
        assert_eq!(hold(table, "Restart", &args).unwrap_err().code, Code::Denied);
    }

    #[test]
    fn a_tool_that_only_reads_shares_its_hold_or_takes_none() {
        let args = json!({"host": "a"});
        assert_eq!(hold("about = 'host/{host}'", "marked", &args).unwrap().mode, Mode::Shared);
        assert!(hold("about = 'host/{host}'", "marked", &json!({})).unwrap().about.is_empty());

        let listed = "about = 'host/{host}'\nreads = ['status']";
        assert_eq!(hold(listed, "status", &args).unwrap().mode, Mode::Shared);
        assert_eq!(hold(listed, "marked", &args).unwrap().mode, Mode::Exclusive);
    }
}
