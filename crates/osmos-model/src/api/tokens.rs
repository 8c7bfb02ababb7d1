//! Making, listing and revoking tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Role, Timestamp};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TokenRequest {
    /// Revoke the earlier tokens, which fences any process that still uses one.
    pub replace: bool,
    /// What it is for, such as `laptop`. The list of tokens shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// How long it lasts. Until it is revoked, by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ttl_s: Option<u64>,
}

/// The tokens that work, and the last that have expired. Oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    pub tokens: Vec<TokenStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TokenStatus {
    pub id: String,
    pub name: Option<String>,
    pub scope: TokenScope,
    /// The agent, or for an invitation the role.
    pub holder: Option<String>,
    pub issued: Timestamp,
    pub expires: Option<Timestamp>,
    pub has_expired: bool,
    /// Null if no use is on record.
    pub last_used: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TokenScope {
    Agent,
    Invitation,
    /// It opens `/metrics`, and nothing else.
    Metrics,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JoinRequest {
    /// The role's name and a number, by default.
    pub name: Option<AgentName>,
    /// The invitation's role by default, or else the only one on offer.
    pub role: Option<Role>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Token {
    /// Shown once: only its hash is stored.
    pub token: String,
    /// The first 12 hex digits of that hash, by which the token can be revoked.
    pub id: String,
    /// Absent from an invitation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RevokeQuery {
    /// Only the token with this id. All of them by default.
    pub id: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Revoked {
    /// How many tokens no longer work.
    pub revoked: usize,
}
