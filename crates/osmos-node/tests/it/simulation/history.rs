//! What the agents asked and were told, and the log at the end. It is all plain JSON.

use serde_json::Value;

#[derive(Default)]
pub(super) struct History {
    pub(super) calls: Vec<Call>,
    pub(super) log: Vec<Value>,
    /// Tokens, each with when its revocation was acknowledged.
    pub(super) revoked: Vec<(String, u64)>,
    pub(super) faults: Vec<&'static str>,
    pub(super) is_wide: bool,
    /// The state at the end, and the same after one more restart.
    pub(super) listings: [Value; 2],
    /// Whether each erased body is what its erasure left.
    pub(super) is_chain_whole: bool,
}

pub(super) struct Call {
    pub(super) agent: &'static str,
    pub(super) token: String,
    pub(super) route: Route,
    pub(super) request: Value,
    /// `None` if it never came. A refusal has a `code`.
    pub(super) reply: Option<Value>,
    /// Milliseconds on a steady clock.
    pub(super) began: u64,
    pub(super) ended: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// An array of drafts.
    Post,
    Brief,
    Events,
    Inbox,
    Renew,
}

#[derive(Debug)]
pub(super) struct Violation {
    pub(super) rule: &'static str,
    #[expect(dead_code, reason = "it is only printed")]
    evidence: String,
}

pub(super) fn require(
    holds: bool,
    rule: &'static str,
    evidence: &impl std::fmt::Display,
) -> Result<(), Violation> {
    if holds { Ok(()) } else { Err(Violation { rule, evidence: evidence.to_string() }) }
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

impl Call {
    pub(super) fn success(&self) -> Option<&Value> {
        self.reply.as_ref().filter(|reply| reply.get("code").is_none())
    }

    pub(super) fn code(&self) -> Option<&str> {
        self.reply.as_ref()?["code"].as_str()
    }

    /// The whole events in its reply.
    pub(super) fn events(&self) -> impl Iterator<Item = &Value> {
        let lists = self.reply.iter().flat_map(|reply| [reply, &reply["events"], &reply["claims"]]);
        lists.flat_map(list).filter(|event| event.is_object())
    }
}

impl History {
    pub(super) fn on(&self, route: Route) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |call| call.route == route)
    }

    pub(super) fn event(&self, seq: &Value) -> Option<&Value> {
        self.log
            .binary_search_by_key(&number(seq), |event| number(&event["seq"]))
            .ok()
            .map(|at| &self.log[at])
    }

    /// The faults, the types of event and the codes of refusal that this run had.
    pub(super) fn happenings(&self) -> impl Iterator<Item = String> {
        let types = self.log.iter().map(|event| text(&event["type"]));
        types
            .chain(self.calls.iter().filter_map(Call::code))
            .chain(self.faults.iter().copied())
            .map(str::to_owned)
    }
}
