//! The agent card. Without a token it is the same for any name, and so says nothing of which spaces exist.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{HeaderMap, header},
};
use osmos_a2a::{VERSION_HEADER, Version};
use osmos_model::{Refusal, SpaceName};
use osmos_node::{Caller, Node};
use serde_json::{Value, json};

use crate::wire::{Named, Reply, Token, header_text, is_tls, ok};

pub(crate) async fn card(State(node): State<Arc<Node>>, Named(space): Named, headers: HeaderMap) -> Reply {
    let url = url_of(&space.parse::<SpaceName>()?, &headers);
    let version = Version::parse(header_text(&headers, VERSION_HEADER)).unwrap_or(Version::V0_3);
    match Token::among(&headers) {
        Some(Token(token)) => ok(&of_member(&node.caller(&space, &token)?, &url, version).await?),
        None => ok(&describe(&space, &url, version, Vec::new())),
    }
}

/// It has a skill for each agent that work can be sent to.
pub(super) async fn of_member(caller: &Caller, url: &str, version: Version) -> Result<Value, Refusal> {
    let status = caller.status().await?;
    let others = status
        .agents
        .iter()
        .filter(|agent| agent.name != status.you && !agent.human && agent.parent.is_none());
    let skills = others.map(|agent| {
        let about = agent.description.as_ref().map(|text| format!("{text}. ")).unwrap_or_default();
        let description = format!("{about}Set `to` in the message's metadata to {}.", agent.name);
        let tags = Vec::from_iter(["agent"].into_iter().chain(agent.roles.iter().map(AsRef::as_ref)));
        json!({"id": format!("agent:{}", agent.name), "name": agent.name, "description": description, "tags": tags})
    });
    Ok(describe(&status.space, url, version, skills.collect()))
}

pub(super) fn url_of(space: &str, headers: &HeaderMap) -> String {
    let scheme = if is_tls(headers) { "https" } else { "http" };
    format!("{scheme}://{}/v1/spaces/{space}", header_text(headers, header::HOST))
}

/// A client that names no version may be of either, so it gets the fields of both.
fn describe(space: &str, url: &str, version: Version, mut skills: Vec<Value>) -> Value {
    let url = format!("{url}/a2a");
    let interface = |version: Version| json!({"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version.name()});
    let about = "Puts a task on the team's board, and returns its result.";
    skills.insert(0, json!({"id": "task", "name": "Do a task", "description": about, "tags": ["team"]}));
    let modes = ["text/plain", "application/json"];
    let mut card = json!({
        "name": space,
        "description": "A team of agents, on Osmos.",
        "version": env!("CARGO_PKG_VERSION"),
        "supportedInterfaces": [interface(Version::V1_0), interface(Version::V0_3)],
        "capabilities": {"streaming": true, "pushNotifications": false, "extendedAgentCard": true},
        "securitySchemes": {"token": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"token": {"list": []}}}],
        "defaultInputModes": modes,
        "defaultOutputModes": modes,
        "skills": skills,
    });
    if version == Version::V0_3 {
        card["url"] = url.into();
        card["protocolVersion"] = "0.3.0".into();
        card["preferredTransport"] = "JSONRPC".into();
        card["supportsAuthenticatedExtendedCard"] = true.into();
        card["security"] = json!([{"token": []}]);
        card["securitySchemes"]["token"]["type"] = "http".into();
        card["securitySchemes"]["token"]["scheme"] = "Bearer".into();
    }
    card
}
