//! What must hold of the log as a whole, whichever types are in it.

use serde_json::Value;

use super::{
    every_type::SECRET,
    history::{History, Route, Violation, list, number, require, text},
};

type Checked = Result<(), Violation>;

pub(super) fn check(history: &History) -> Checked {
    require(history.is_chain_whole, "an erasure accounts for each changed body", &"the chain")?;
    let [live, replayed] = &history.listings;
    require(live == replayed, "a restart changes nothing", &format!("{live} became {replayed}"))?;
    erasures(history)?;
    history.log.iter().try_for_each(|event| wait(history, event))
}

fn erasures(history: &History) -> Checked {
    for call in history.on(Route::Post).filter(|call| call.success().is_some()) {
        let secret = text(&list(&call.request)[0]["body"]["secret"]);
        if secret.starts_with(SECRET) {
            let copy = history.log.iter().find(|event| event["body"].to_string().contains(secret));
            copy.map_or(Ok(()), |copy| require(false, "an erased secret is gone", copy))?;
        }
    }
    Ok(())
}

fn wait(history: &History, event: &Value) -> Checked {
    let (field, endings): (_, &[_]) = match text(&event["type"]) {
        "proposal" => ("proposal", &["decision"]),
        "request" => ("event", &["reply", "notice"]),
        _ => return Ok(()),
    };
    let ends_it = |later: &Value| {
        endings.contains(&text(&later["type"])) && number(&later["body"][field]) == number(&event["seq"])
    };
    require(history.log.iter().any(ends_it), "every wait ends in an event", event)
}
