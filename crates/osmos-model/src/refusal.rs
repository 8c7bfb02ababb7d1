//! A typed "no", the same through every door.

use std::{fmt, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Event, Malformed, Seq, Timestamp, line, suggest, text};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{detail}\n  hint: {hint}")]
pub struct Refusal {
    pub code: Code,
    /// The cause.
    pub detail: String,
    /// What to do next.
    pub hint: String,
    #[serde(flatten)]
    pub facts: Box<Facts>,
}

/// What a program needs to act on some refusals.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Facts {
    /// Which draft of an array was refused, from 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub index: Option<usize>,
    /// With `taken` and `conflict`: who is in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<AgentName>,
    /// With `taken` and `conflict`: when their lease ends, unless they renew it. With `halted` and `throttled`: when that ends, if it is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
    /// With `key_reused`: the event that has the key. With other codes: the question, halt or immune step that is in the way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<Seq>,
    /// With `stale_view`: the claims to read. With `awaiting_human`: the constraints that apply, and for a tool call any claims to read. With `denied`: a human's no. With `halted`: the halt, which has its reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Event>,
    /// With claims to read: the `ack` for the next attempt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    /// With `throttled`: the node had no room, which soon passes. HTTP says so with `Retry-After`.
    #[serde(skip)]
    pub is_overload: bool,
}

macro_rules! codes {
    ($(#[doc = $meaning:literal] $code:ident = $name:literal $status:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        pub enum Code {
            $(#[serde(rename = $name)] $code,)*
        }

        impl Code {
            /// Each code and its meaning.
            pub const ALL: &[(Self, &str)] = &[$((Self::$code, $meaning)),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$code => $name,)* }
            }

            pub fn http_status(self) -> u16 {
                match self { $(Self::$code => $status,)* }
            }
        }
    };
}

codes! {
    /// The token is missing, revoked or for another space.
    Unauthenticated = "unauthenticated" 401,
    /// The gates don't allow it, or it is for humans or the admin only.
    Denied = "denied" 403,
    /// No such route, space, event, document or artifact. A hidden event looks like a missing one.
    NotFound = "not_found" 404,
    /// Another agent holds the task, the task has ended, or the name is in use.
    Taken = "taken" 409,
    /// No task is ready for you, or this one waits for others.
    NothingReady = "nothing_ready" 409,
    /// You don't hold that task or intent, or your lease has ended.
    NotHolder = "not_holder" 409,
    /// There are claims about the resource that you haven't read. Read `claims`, then retry with `receipt` as `ack`.
    StaleView = "stale_view" 409,
    /// A human has to answer first. You are told when one has.
    AwaitingHuman = "awaiting_human" 409,
    /// Another agent's intent overlaps yours, and you are told when it ends. Or what you act on has moved on: an edit's `base`, a version under review, or an incident.
    Conflict = "conflict" 409,
    /// You used this `key` for other content.
    KeyReused = "key_reused" 409,
    /// A human or a breaker has stopped this work. Results and releases still pass, and you are told when it resumes. Or the space is archived.
    Halted = "halted" 409,
    /// The team refuses broadcasts that add nothing, or one text for peer after peer, and this is one.
    Redundant = "redundant" 409,
    /// The input is past a size limit.
    TooLarge = "too_large" 413,
    /// The input is malformed, or cites an event that you can't see.
    Invalid = "invalid" 422,
    /// No agent has that name.
    UnknownAgent = "unknown_agent" 422,
    /// The addressee could never read the event, or take the task.
    Unreachable = "unreachable" 422,
    /// A cap is reached, the node is overloaded, or the immune layer is slowing you. It has `Retry-After` if it will pass by itself.
    Throttled = "throttled" 429,
    /// The store failed or the server is stopping. The draft may have committed: retry with the same `key`.
    Unavailable = "unavailable" 503,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl From<Malformed> for Refusal {
    fn from(Malformed { detail, hint, is_too_long }: Malformed) -> Self {
        Self::new(if is_too_long { Code::TooLarge } else { Code::Invalid }, detail, hint)
    }
}

impl Refusal {
    pub fn new(code: Code, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), hint: hint.into(), facts: Box::default() }
    }

    pub fn archived() -> Self {
        let hint = "it can only be read; the admin opens it again with `osmos archive --undo`";
        Self::new(Code::Halted, "this space is archived", hint)
    }

    /// The node has no room for a request, which has changed nothing.
    pub fn overloaded(detail: impl Into<String>) -> Self {
        let hint = "nothing was done; send it again in a second, and send fewer at once";
        Self {
            facts: Facts { is_overload: true, ..Facts::default() }.into(),
            ..Self::new(Code::Throttled, detail, hint)
        }
    }

    pub fn invalid(detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Code::Invalid, detail, hint)
    }

    /// From an error whose text ends in a hint.
    pub fn unavailable(error: &impl fmt::Display) -> Self {
        let text = error.to_string();
        let (detail, hint) = text.split_once("\n  hint: ").unwrap_or((&text, "try again"));
        Self::new(Code::Unavailable, detail, hint)
    }

    pub fn file(verb: &str, path: &Path, error: &std::io::Error) -> Self {
        Self::invalid(
            format!("can't {verb} {}: {error}", path.display()),
            "check the path and its permissions",
        )
    }

    pub fn held_by(mut self, holder: &AgentName, until: Timestamp) -> Self {
        self.facts.holder = Some(holder.clone());
        self.facts.until = Some(until);
        self
    }

    /// The refusal as an agent reads it, with any claims quoted as a brief quotes them.
    pub fn to_text(&self) -> String {
        let claims: String = self.facts.claims.iter().map(|claim| line::whole(claim) + "\n").collect();
        format!("Refused ({}): {}\n{claims}Hint: {}\n", self.code, self.detail, self.hint)
    }

    /// Turns serde's complaint about the value at `path` into a cause and a hint.
    pub fn misshapen(path: &str, message: &str) -> Self {
        let message = message.rsplit_once(" at line ").map_or(message, |(message, _)| message);
        let place = if path == "." { String::new() } else { format!("{}: ", text::clip(path, 80)) };
        let (detail, hint) = if let Some((typed, known)) = unknown_name(message) {
            let place = if path == typed { "" } else { &place };
            (format!("{place}{} is unknown", text::quoted(typed)), suggest::hint(typed, "known ones", known))
        } else {
            let hint = match message.rsplit_once("expected ").map_or("", |(_, expected)| expected) {
                "u32" | "u64" => "write a whole number, with no quotes or sign",
                "a sequence" => "write a list, in square brackets",
                "a boolean" => "write true or false, with no quotes",
                _ if message.starts_with("missing field") => "add that field",
                _ => "correct that field",
            };
            let (cause, hint) = message.split_once("\n  hint: ").unwrap_or((message, hint));
            (format!("{place}{}", text::clip(cause, 300)), hint.to_owned())
        };
        Self::invalid(text::one_line(&detail), hint)
    }
}

/// Splits "unknown field `a`, expected one of `b`, `c`".
fn unknown_name(message: &str) -> Option<(&str, impl Iterator<Item = &str>)> {
    let rest = message.strip_prefix("unknown field `").or(message.strip_prefix("unknown variant `"))?;
    let (typed, expected) = rest.rsplit_once("`, expected")?;
    Some((typed, expected.split('`').skip(1).step_by(2)))
}
