//! The link that signs a browser in to the console.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LinkRequest {
    /// Whoever signs in with it can change nothing.
    pub read_only: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// On this server. It signs in as you, to this space, once.
    pub path: String,
}
