//! A task's `result_schema`: the JSON Schema that its result must match.

use osmos_model::{
    Refusal, Seq,
    team::json_schema,
    text::{clip, one_line},
};
use serde_json::Value;

use super::Task;
use crate::core::{Context, PendingEvent, Stop, compile_schema};

const FIELD: &str = "result_schema";

/// Refuses a schema that no result could be checked against.
pub fn check_result_schema(schema: &Value) -> Result<(), Refusal> {
    compile_schema("the result", json_schema(schema)).map(drop)
}

/// Checks the result of a `task.done`. Many agents can only give text, so JSON in a string is taken as that JSON.
pub(crate) fn check_result_of(
    cx: &Context<'_>,
    new: &mut PendingEvent,
    task: Seq,
    terms: &Task,
) -> Result<(), Stop> {
    if !terms.has_schema {
        return Ok(());
    }
    let offer = cx.event(task)?;
    let Some(schema) = offer.as_ref().and_then(|offer| offer.event.body.get(FIELD)) else {
        return Ok(());
    };
    let validator = compile_schema("the result", json_schema(schema))?;

    let given = new.body.get("result").cloned().unwrap_or_default();
    if validator.is_valid(&given) {
        return Ok(());
    }
    let parsed = given.as_str().and_then(|text| serde_json::from_str(text).ok());
    let result = parsed.unwrap_or(given);
    if let Err(error) = validator.validate(&result) {
        let detail = format!("result{}: {error}", error.instance_path().to_string().replace('/', "."));
        let hint = format!("give a result that matches the `{FIELD}` of {task}");
        return Err(Refusal::invalid(one_line(&clip(&detail, 400)), hint).into());
    }
    new.body.insert("result".into(), result);
    Ok(osmos_model::body::check_size(&new.body)?)
}
