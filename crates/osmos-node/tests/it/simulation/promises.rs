//! What each reply promised, against the log.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    history::{Call, History, Route, Violation, list, number, require, text},
    world::{HUMAN, NARROW},
};

/// Far longer than the disk and the network can hold up one brief.
const WAKING_MS: u64 = 2_000;

type Checked = Result<(), Violation>;

pub(super) fn check(history: &History) -> Checked {
    history.calls.iter().try_for_each(|call| reply(history, call))?;
    posts(history)?;
    history
        .log
        .iter()
        .filter(|event| event["type"] == "message")
        .try_for_each(|message| mail(history, message))
}

fn reply(history: &History, call: &Call) -> Checked {
    let Some(reply) = &call.reply else { return Ok(()) };
    let is_revoked = history.revoked.iter().any(|(token, at)| *token == call.token && *at < call.began);
    require(!is_revoked || call.code() == Some("unauthenticated"), "a revoked token opens nothing", reply)?;
    for event in call.events() {
        let is_logged = history.event(&event["seq"]).is_some_and(|logged| logged["id"] == event["id"]);
        require(is_logged, "what anyone was told is in the log", event)?;
    }

    let listed = list(&reply["events"]).iter().filter(|seq| seq.is_number());
    for event in call.events().map(|event| &event["seq"]).chain(listed).filter_map(|seq| history.event(seq)) {
        let pair = text(&event["room"]).split_once('+');
        require(
            pair.is_none_or(|pair| call.agent == pair.0 || call.agent == pair.1),
            "nobody reads past its gates",
            event,
        )?;
        let is_others_claim = event["type"] == "claim" && event["from"] != call.agent;
        let shown = || {
            call.events()
                .find(|shown| shown["seq"] == event["seq"])
                .map_or_else(|| line_of(reply, event), Value::to_string)
        };
        require(
            !(call.agent == NARROW && is_others_claim && shown().contains("a secret")),
            "nobody reads past its gates",
            reply,
        )?;
    }
    if call.route == Route::Brief && call.success().is_some() {
        let tokens = osmos_tokens::count(text(&reply["text"])) as u64;
        require(tokens <= number(&call.request["budget"]), "a brief fits its budget", reply)?;
    }
    Ok(())
}

fn line_of(brief: &Value, event: &Value) -> String {
    text(&brief["text"]).lines().filter(|line| line.starts_with(&format!("#{} ", event["seq"]))).collect()
}

fn posts(history: &History) -> Checked {
    let mut by_key = BTreeMap::new();
    for event in history.log.iter().filter(|event| event["key"].is_string()) {
        require(by_key.insert(text(&event["key"]), event).is_none(), "a key makes one event", event)?;
    }
    for call in history.on(Route::Post) {
        let drafts = list(&call.request);
        let made = Vec::from_iter(drafts.iter().filter_map(|draft| by_key.get(text(&draft["key"]))));
        require(made.is_empty() || made.len() == drafts.len(), "an array commits whole", &call.request)?;
        for (draft, event) in drafts.iter().zip(&made) {
            require(
                event["from"] == call.agent && event["type"] == draft["type"],
                "the sender comes from the token",
                event,
            )?;
            require(event["type"] != "answer" || call.agent == HUMAN, "only a human answers", event)?;
        }
        let mut attempts =
            history.on(Route::Post).filter(|other| other.request[0]["key"] == drafts[0]["key"]);
        let may_have_committed = attempts.any(|attempt| matches!(attempt.code(), None | Some("unavailable")));
        require(made.is_empty() || may_have_committed, "a refused draft makes no event", &call.request)?;
    }
    Ok(())
}

fn mail(history: &History, message: &Value) -> Checked {
    let briefs =
        || history.on(Route::Brief).filter(|call| message["to"][0] == call.agent && call.success().is_some());
    let shows =
        |call: &&Call| call.success().is_some_and(|brief| list(&brief["events"]).contains(&message["seq"]));
    require(briefs().any(|call| shows(&call)), "mail is delivered", message)?;

    let receipts =
        Vec::from_iter(briefs().filter(shows).filter_map(|call| Some(&call.success()?["receipt"])));
    // Calls are in the order that they ended, which tells apart two in one millisecond.
    let since = || briefs().skip_while(|call| !receipts.contains(&&call.request["ack"]));
    let acknowledged = since().next().map_or(u64::MAX, |call| call.began);
    let is_again =
        |call: &Call| call.began >= acknowledged && call.request["fresh"] == false && as_mail(call, message);
    require(!since().filter(shows).any(is_again), "mail that is acknowledged stays delivered", message)?;

    let sent = history.on(Route::Post).find(|call| call.events().any(|event| event["seq"] == message["seq"]));
    let is_late = |call: &Call| sent.is_some_and(|sent| call.ended > sent.ended.max(call.began) + WAKING_MS);
    require(!briefs().filter(shows).any(is_late), "mail ends a wait", message)
}

/// It may come again in another part of a brief, if it bears on new work.
fn as_mail(call: &Call, message: &Value) -> bool {
    let brief = call.success().map_or("", |brief| text(&brief["text"]));
    let mut mail =
        brief.lines().skip_while(|line| *line != "For you:").skip(1).take_while(|line| line.starts_with('#'));
    mail.any(|line| line.starts_with(&format!("#{} ", message["seq"])))
}
