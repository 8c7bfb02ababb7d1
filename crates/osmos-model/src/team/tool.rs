//! What the runner lets model agents call. None of it reaches a server.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Texts;

/// A command, or the tools of an MCP server.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tool {
    pub description: Option<String>,
    pub command: Option<Vec<String>>,
    /// The command of an MCP server on stdio.
    pub mcp: Option<Vec<String>>,
    /// The address of an MCP server on streamable HTTP, and the variable that holds its bearer token.
    pub url: Option<String>,
    pub key_env: Option<String>,
    /// The only ones of the server's tools that are offered.
    pub only: Texts,
    /// The resources that are held during a call. `{NAME}` stands for one of its arguments.
    pub about: Texts,
    pub secrets: Vec<String>,
    pub timeout_s: Option<u64>,
}

impl Tool {
    /// The name under which an agent gets the built-in tools for its folder.
    pub const FILES: &str = "files";
    /// The same, for the tools that only read the run's inputs.
    pub const INPUTS: &str = "inputs";
}
