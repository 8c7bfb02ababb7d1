//! An agent's request for permission. The guard decides an edit in its own worktree, and a human decides all else.

use std::{path::PathBuf, time::Duration};

use agent_client_protocol::v1::schema::{
    PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest, RequestPermissionResponse,
    SelectedPermissionOutcome, ToolCallContent, ToolCallUpdateFields, ToolKind,
};
use osmos_client::Result;
use osmos_model::{Draft, Event, Kind, api::Presence, limits, text::clip};
use osmos_tools::TOOLS;
use serde_json::json;
use tokio::time::timeout;

use super::session::{Session, is_edit};

/// Of a call's title, and of its arguments. A human approves only what it can read whole, so a longer call is refused.
const SHOWN_CHARS: usize = 20_000;

impl Session<'_> {
    pub(super) async fn decide(
        &mut self,
        request: &RequestPermissionRequest,
        call: &ToolCallUpdateFields,
    ) -> RequestPermissionResponse {
        let refusal = self.refusal_of(call).await;
        // A choice for always would keep later calls from being asked about.
        let wanted = if refusal.is_none() {
            PermissionOptionKind::AllowOnce
        } else {
            PermissionOptionKind::RejectOnce
        };
        self.refusals.extend(refusal);
        let chosen = request.options.iter().find(|option| option.kind == wanted);
        RequestPermissionResponse::new(chosen.map_or(RequestPermissionOutcome::Cancelled, |option| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id.clone()))
        }))
    }

    async fn refusal_of(&mut self, call: &ToolCallUpdateFields) -> Option<String> {
        let edits = self.edits_in(call);
        if is_edit(call) && !edits.is_empty() && edits.iter().all(|(file, _)| self.is_in_worktree(file)) {
            for (file, text) in edits {
                if let Some(reason) = self.objection_to(&file, text).await {
                    return Some(reason);
                }
            }
            return None;
        }
        if calls_osmos(call) {
            return None;
        }
        let title = self.turn.redact(call.title.clone().unwrap_or_default());
        let answer = self.ask_a_human(&title, call).await.ok().flatten();
        if answer.as_ref().is_some_and(|answer| answer.body.get("approve") == Some(&true.into())) {
            return None;
        }
        let title = clip(&title, 100);
        let remark = answer.as_ref().and_then(|answer| answer.text("text")).unwrap_or_default();
        let refusal = format!("No human has allowed {}. {remark}", json!(title));
        self.report.denied.push((String::new(), title));
        Some(refusal)
    }

    /// Each file that a call would change, with its new text if the call gives that.
    fn edits_in(&self, call: &ToolCallUpdateFields) -> Vec<(PathBuf, Option<String>)> {
        let root = self.desk.worktree.path();
        let mut edits = Vec::new();
        for content in call.content.iter().flatten() {
            let ToolCallContent::Diff(diff) = content else { continue };
            // Some agents give the whole file, and some only the passage.
            let present = std::fs::read_to_string(root.join(&diff.path)).unwrap_or_default();
            let text = match diff.old_text.as_ref().filter(|old| !old.is_empty()) {
                Some(old) => present.contains(old).then(|| present.replacen(old, &diff.new_text, 1)),
                None => Some(diff.new_text.clone()),
            };
            edits.push((root.join(&diff.path), text));
        }
        for location in call.locations.iter().flatten() {
            let file = root.join(&location.path);
            if edits.iter().all(|(known, _)| *known != file) {
                edits.push((file, None));
            }
        }
        edits
    }

    /// `None` if no answer comes in time.
    async fn ask_a_human(&self, title: &str, call: &ToolCallUpdateFields) -> Result<Option<Event>> {
        let member = self.turn.member;
        let args = self.turn.redact(call.raw_input.as_ref().map(ToString::to_string).unwrap_or_default());
        if title.len().max(args.len()) > SHOWN_CHARS {
            return Ok(None);
        }
        let args: serde_json::Value = serde_json::from_str(&args).unwrap_or(args.into());
        let body = json!({"text": format!("May I do this? {title}"), "args": args});
        let question =
            member.client.post_one(Draft { needs_human: true, ..Draft::new(Kind::Message, body) }).await?.seq;
        member.note(format!("waits for permission: `osmos answer {} --yes`, or `--no`", question.0));
        member.report(Presence::Waiting).await?;

        let mut log = member.client.follow(question);
        let answered = async {
            loop {
                let event = log.next().await?;
                if event.kind() == Kind::Answer && event.cites("event") == Some(question) {
                    return Result::Ok(event);
                }
            }
        };
        let answer = timeout(Duration::from_secs(limits::APPROVAL_S), answered).await.ok().transpose()?;
        member.report(Presence::Busy).await?;
        Ok(answer)
    }
}

/// A command's title is the agent's to choose, so only the exact name of one of our tools counts.
fn calls_osmos(call: &ToolCallUpdateFields) -> bool {
    let title = call.title.as_deref().unwrap_or_default();
    let name = ["mcp__osmos__", "osmos_"].iter().find_map(|start| title.strip_prefix(start));
    matches!(call.kind, None | Some(ToolKind::Other)) && TOOLS.iter().any(|tool| Some(tool.name) == name)
}
