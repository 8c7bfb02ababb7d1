//! JSON documents. Each is kept as its pretty-printed lines, so diffs and authors work as for text.
//!
//! The lines have no commas at their ends, or a new element would rewrite the line before it.

use osmos_model::{
    Code, Refusal, body,
    doc::{Op, Operation},
    limits,
    text::{changes, quoted},
};
use serde_json::{Map, Value};

pub(super) fn lines(pretty: &str) -> Vec<&str> {
    pretty.split('\n').map(|line| line.strip_suffix(',').unwrap_or(line)).collect()
}

pub(super) fn text(lines: &[&str]) -> String {
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        let is_last = lines.get(index + 1).is_none_or(|next| next.trim_start().starts_with(['}', ']']));
        text.extend([*line, if is_last || line.ends_with(['{', '[']) { "\n" } else { ",\n" }]);
    }
    text
}

/// A document that has no lines yet is an empty object.
pub(super) fn value(lines: &[&str]) -> Value {
    serde_json::from_str(&text(lines)).unwrap_or(Value::Object(Map::new()))
}

/// Applies to `newest` the operations that were written against `base`.
pub(super) fn apply(mut newest: Value, mut base: Option<Value>, ops: &[Operation]) -> Result<Value, Refusal> {
    if ops.len() > limits::DOC_OPS {
        let hint = format!("send at most {} in one edit", limits::DOC_OPS);
        return Err(Refusal::new(Code::TooLarge, format!("`ops` has {} entries", ops.len()), hint));
    }
    let mut compared = 0;
    for Operation { op, path, value } in ops {
        let steps = steps(path)?;
        let lacks_value = || {
            Refusal::invalid(
                format!("the operation on {} has no `value`", quoted(path)),
                "give one; it may be null",
            )
        };
        let value = if *op == Op::Remove { &Value::Null } else { value.as_ref().ok_or_else(lacks_value)? };
        if steps.len() > limits::BODY_LEVELS || body::is_deeper(value, limits::BODY_LEVELS - steps.len()) {
            let detail = format!("the document would be more than {} levels deep", limits::BODY_LEVELS);
            return Err(Refusal::new(Code::TooLarge, detail, "flatten it"));
        }
        let invalid =
            |cause| Refusal::invalid(format!("the path {} {cause}", quoted(path)), "read the document");
        let mut moved = steps.clone();
        if let Some(base) = &mut base {
            if compared > limits::DOC_COMPARED {
                let detail = "these operations are on long lists that have changed since `base`";
                return Err(Refusal::new(
                    Code::TooLarge,
                    detail,
                    "read the document again, and edit that version",
                ));
            }
            relocate(&mut moved, *op, base, &newest, &mut compared).ok_or_else(|| {
                let detail = format!("the element at {} was changed or removed since `base`", quoted(path));
                Refusal::new(Code::Conflict, detail, "read the document again, and edit that version")
            })?;
            operate(base, &steps, *op, value).map_err(invalid)?;
        }
        match operate(&mut newest, &moved, *op, value) {
            // It was there in `base`, so someone else has removed it.
            Err(_) if *op == Op::Remove && base.is_some() => {}
            done => done.map_err(invalid)?,
        }
    }
    Ok(newest)
}

fn steps(path: &str) -> Result<Vec<String>, Refusal> {
    if !path.is_empty() && !path.starts_with('/') {
        return Err(Refusal::invalid(
            format!("{} is not a JSON Pointer", quoted(path)),
            "write /steps/0/done",
        ));
    }
    Ok(path.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect())
}

fn operate(at: &mut Value, steps: &[String], op: Op, value: &Value) -> Result<(), &'static str> {
    const MISSING: &str = "leads to nothing";
    let Some((step, rest)) = steps.split_first() else {
        *at = if op == Op::Remove { Value::Object(Map::new()) } else { value.clone() };
        return Ok(());
    };
    if at.is_null() {
        *at = if step == "-" || (step == "0" && op == Op::Add) {
            Value::Array(Vec::new())
        } else {
            Value::Object(Map::new())
        };
    }
    match (at, op) {
        (Value::Object(fields), Op::Remove) if rest.is_empty() => {
            fields.shift_remove(step).map(drop).ok_or(MISSING)
        }
        (Value::Object(fields), _) => operate(fields.entry(step).or_insert(Value::Null), rest, op, value),
        (Value::Array(items), _) => {
            let index = if step == "-" { Some(items.len()) } else { step.parse().ok() };
            let index = index.filter(|index| *index <= items.len()).ok_or(MISSING)?;
            match op {
                Op::Remove if index == items.len() => return Err(MISSING),
                Op::Remove if rest.is_empty() => return Ok(_ = items.remove(index)),
                _ if index == items.len() || (op == Op::Add && rest.is_empty()) => {
                    items.insert(index, Value::Null);
                }
                _ => {}
            }
            operate(&mut items[index], rest, op, value)
        }
        _ => Err("goes through what is neither an object nor an array"),
    }
}

/// Makes each index in `steps` name in `newest` the element that it names in `base`.
fn relocate(steps: &mut [String], op: Op, base: &Value, newest: &Value, compared: &mut usize) -> Option<()> {
    let Some((step, rest)) = steps.split_first_mut() else { return Some(()) };
    let (Value::Array(old), Value::Array(new), Ok(index)) = (base, newest, step.parse::<usize>()) else {
        return relocate(rest, op, &base[&*step], &newest[&*step], compared);
    };
    let is_gap = index >= old.len() || (op == Op::Add && rest.is_empty());
    let mut moved = index;
    *compared += if old == new { 0 } else { old.len() + new.len() };
    for (before, after) in changes(old, new).into_iter().take_while(|(before, _)| before.start <= index) {
        moved = match index.checked_sub(before.end) {
            Some(past) => after.end + past,

            None if is_gap => after.start,
            None => follow(old, index, new)?,
        };
    }
    *step = moved.to_string();
    if is_gap { Some(()) } else { relocate(rest, op, &old[index], &new[moved], compared) }
}

/// The fields by which an object is known, if it has one.
const LABELS: [&str; 4] = ["id", "key", "name", "title"];

/// Where an element that was moved or changed is now. `None` if that is in doubt.
fn follow(old: &[Value], index: usize, new: &[Value]) -> Option<usize> {
    let element = &old[index];
    let only = |is_it: &dyn Fn(&Value) -> bool| {
        let places = |items: &[Value]| Vec::from_iter((0..items.len()).filter(|place| is_it(&items[*place])));
        if let ([_], [place]) = (&places(old)[..], &places(new)[..]) { Some(*place) } else { None }
    };
    if let Some(unchanged) = only(&|other| other == element) {
        return Some(unchanged);
    }
    let fields = element.as_object()?;
    if let Some(label) = LABELS.into_iter().find(|label| fields.contains_key(*label)) {
        return only(&|other| other[label] == element[label]);
    }
    // Any text or number may be what names it, so all that lead somewhere must lead to one element.
    let names = fields.iter().filter(|(_, value)| value.is_string() || value.is_number());
    let mut places = names.filter_map(|(name, value)| only(&|other| other[name] == *value));
    let first = places.next()?;
    places.all(|place| place == first).then_some(first)
}

/// Whether an operation overwrites the document, an object or a list, which may hold more than its sender has seen.
pub(super) fn replaces_a_whole(document: &Value, Operation { op, path, .. }: &Operation) -> bool {
    let Some((parent, _)) = path.rsplit_once('/') else { return true };
    let is_insertion = *op == Op::Add && document.pointer(parent).is_some_and(Value::is_array);
    let is_whole = document.pointer(path).is_some_and(|old| old.is_object() || old.is_array());
    is_whole && !is_insertion && *op != Op::Remove
}
