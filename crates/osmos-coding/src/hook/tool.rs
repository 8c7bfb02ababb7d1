//! Before each of the agent's tools: a halt stops any, and the guard may stop an edit.

use std::time::SystemTime;

use osmos_model::{api::Status, text::clip};

use super::{Hook, Verdict, change::Edit, edit::Guard};
use crate::{
    Result,
    link::{Link, name_for_thread},
    memo::{Memo, push_last},
};

/// Of a tool's name in `osmos status`.
const TOOL_CHARS: usize = 40;

impl Hook {
    /// `edits` are those of the tool's that are in this hook's repository.
    pub(super) async fn before_tool(&self, edits: &[Edit]) -> Result<Verdict> {
        self.link.memo(|memo| self.note_call(memo, edits)).await?;
        // Our own tools tell it of a halt, and let it give up its work.
        if self.input.calls_osmos() {
            return Ok(Verdict::Nothing);
        }
        let status = self.link.client.status().await?;
        let objection = match status.stopped_by {
            Some(halt) => Some(format!(
                "Osmos stopped this: {halt} has halted your work. End your turn. You are told when you may go on."
            )),
            None if edits.is_empty() => None,
            None => {
                let own = self.subagent_with_a_task(&status).await?;
                let (link, status) =
                    own.as_ref().map_or((&self.link, &status), |(link, status)| (link, status));
                Guard { link, status, subagent: self.input.agent_id.as_ref() }.objection(edits).await?
            }
        };
        let Some(reason) = objection else { return Ok(Verdict::Nothing) };
        let note = |memo: &mut Memo| {
            memo.was_halted |= status.stopped_by.is_some();
            if let Some(id) = self.input.tool_use_id.clone() {
                push_last(&mut memo.turn.refused_calls, id);
            }
        };
        self.link.memo(note).await?;
        Ok(Verdict::Deny(reason))
    }

    /// A subagent that has taken a task in its own name holds its edits itself, since they are that task's work.
    async fn subagent_with_a_task(&self, parents: &Status) -> Result<Option<(Link, Status)>> {
        let Some(id) = &self.input.agent_id else { return Ok(None) };
        let given =
            self.link.memo(|memo| memo.subagent_names.iter().rfind(|(of, _)| of == id).cloned()).await?;
        let name = given.map_or_else(|| name_for_thread(id), |(_, name)| name);
        let whole_name = format!("{}-{name}", parents.you);
        if !parents.agents.iter().any(|agent| agent.name.eq_ignore_ascii_case(&whole_name)) {
            return Ok(None);
        }
        let client = self.link.client.as_subagent(&name.parse()?);
        let status = client.status().await?;
        Ok(status.task_lease(None).is_some().then(|| (Link { client, ..self.link.clone() }, status)))
    }

    fn note_call(&self, memo: &mut Memo, edits: &[Edit]) {
        let checkout = &self.link.project.checkout;
        let now = SystemTime::now();
        // A command's words are left out, since they may hold a secret.
        let file = edits.first().and_then(|edit| checkout.relative(&edit.path)).unwrap_or_default();
        let action = format!("{} {file}", clip(self.input.tool(), TOOL_CHARS));
        memo.last_action = Some((action.trim_end().to_owned(), now));
        if let Some(subagent) = self.input.agent_id.as_ref().and_then(|id| memo.subagents.get_mut(id)) {
            subagent.active = now;
        }
        if let Some(id) = self.input.tool_use_id.clone().filter(|_| self.input.calls_osmos()) {
            push_last(&mut memo.callers, (id, checkout.root.clone()));
        }
        if let Some((id, name)) = self.input.agent_id.clone().zip(self.input.named_subagent()) {
            push_last(&mut memo.subagent_names, (id, name.to_owned()));
        }
        // It has gone on with its work, so a later message is its result.
        if !edits.is_empty() {
            memo.turn.first_result = None;
        }
    }
}
