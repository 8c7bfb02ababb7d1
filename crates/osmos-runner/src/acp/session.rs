//! What an agent sends during its turn: its output, which is shown as it comes, and its requests.

use std::{collections::HashMap, fs, path::Path};

use agent_client_protocol::{
    Error,
    v1::{
        Responder,
        schema::{
            ContentBlock, RequestPermissionRequest, RequestPermissionResponse, SessionUpdate, ToolCallStatus,
            ToolCallUpdate, ToolCallUpdateFields, ToolKind, Usage, WriteTextFileRequest,
            WriteTextFileResponse,
        },
    },
};
use osmos_model::{Refusal, limits, text::clip};

use crate::{desk::Desk, headless::Report, turn::Turn};

#[expect(clippy::large_enum_variant, reason = "each is served as it comes")]
pub(super) enum Incoming {
    Update(SessionUpdate),
    Permission(RequestPermissionRequest, Responder<RequestPermissionResponse>),
    Write(WriteTextFileRequest, Responder<WriteTextFileResponse>),
}

pub(super) struct Session<'a> {
    pub(super) turn: &'a Turn<'a>,
    pub(super) desk: &'a Desk,
    pub(super) report: Report,
    /// Why it was refused, since its last prompt.
    pub(super) refusals: Vec<String>,
    /// What is known of each tool call that is running. An update has only the fields that have changed.
    calls: HashMap<String, ToolCallUpdateFields>,
    /// The end of its message, after the last line that was shown.
    unshown: String,
    /// Whether its next words begin a new message.
    has_paused: bool,
}

impl<'a> Session<'a> {
    pub(super) fn new(turn: &'a Turn<'a>, desk: &'a Desk) -> Self {
        Self {
            turn,
            desk,
            report: Report::default(),
            refusals: Vec::new(),
            calls: HashMap::new(),
            unshown: String::new(),
            has_paused: false,
        }
    }

    pub(super) async fn serve(&mut self, message: Incoming) -> Result<(), Error> {
        match message {
            Incoming::Update(update) => self.follow(update).await,
            Incoming::Permission(request, responder) => {
                let call = self.update_call(request.tool_call.clone());
                responder.respond(self.decide(&request, &call).await)?;
            }
            Incoming::Write(request, responder) => match self.write(&request.path, request.content).await {
                Ok(()) => responder.respond(WriteTextFileResponse::new())?,
                Err(reason) => responder
                    .respond_with_error(Error::new(i32::from(Error::invalid_params().code), reason))?,
            },
        }
        Ok(())
    }

    async fn follow(&mut self, update: SessionUpdate) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                if let ContentBlock::Text(piece) = chunk.content {
                    self.hear(&piece.text);
                }
            }
            SessionUpdate::ToolCall(call) => self.follow_call(call.into()).await,
            SessionUpdate::ToolCallUpdate(update) => self.follow_call(update).await,
            SessionUpdate::UsageUpdate(usage) => {
                self.report.cost = usage.cost.map(|cost| cost.amount).or(self.report.cost);
            }
            _ => {}
        }
    }

    /// Whole lines are shown, so that a secret is whole when it is blanked.
    fn hear(&mut self, piece: &str) {
        if std::mem::take(&mut self.has_paused) {
            self.report.result.clear();
        }
        if self.report.result.len() < limits::BODY_BYTES {
            self.report.result += piece;
        }
        self.unshown += piece;
        if let Some(end) = self.unshown.rfind('\n') {
            let rest = self.unshown.split_off(end + 1);
            self.show();
            self.unshown = rest;
        }
    }

    fn show(&mut self) {
        for line in self.turn.redact(std::mem::take(&mut self.unshown)).lines() {
            self.turn.say(line);
        }
    }

    async fn follow_call(&mut self, update: ToolCallUpdate) {
        self.show();
        self.has_paused = true;
        let id = update.tool_call_id.to_string();
        let call = self.update_call(update);
        let Some(status @ (ToolCallStatus::Completed | ToolCallStatus::Failed)) = call.status else { return };
        self.calls.remove(&id);
        let verb = if status == ToolCallStatus::Failed { "failed" } else { "done" };
        let title = clip(call.title.as_deref().unwrap_or_default(), 200);
        self.turn.say(&self.turn.redact(format!("[{verb}] {title}")));

        // An agent may write without asking. Its edit can't be stopped then, but its file is held from now on.
        if status == ToolCallStatus::Completed && is_edit(&call) {
            for location in call.locations.unwrap_or_default() {
                let file = self.desk.worktree.path().join(location.path);
                let text = fs::read_to_string(&file).unwrap_or_default();
                _ = self.desk.loan.guard_edit(file, Some(text)).await;
            }
        }
    }

    fn update_call(&mut self, update: ToolCallUpdate) -> ToolCallUpdateFields {
        let known = self.calls.entry(update.tool_call_id.to_string()).or_default();
        let new = update.fields;
        known.kind = new.kind.or(known.kind);
        known.status = new.status.or(known.status);
        known.title = new.title.or(known.title.take());
        known.content = new.content.or(known.content.take());
        known.locations = new.locations.or(known.locations.take());
        known.raw_input = new.raw_input.or(known.raw_input.take());
        known.clone()
    }

    async fn write(&self, file: &Path, text: String) -> Result<(), String> {
        if !self.is_in_worktree(file) {
            return Err("Osmos writes only files in your worktree.".into());
        }
        let file = self.desk.worktree.path().join(file);
        if let Some(reason) = self.objection_to(&file, Some(text.clone())).await {
            return Err(reason);
        }
        let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, text));
        written.map_err(|error| Refusal::file("write", &file, &error).detail)
    }

    pub(super) async fn objection_to(&self, file: &Path, text: Option<String>) -> Option<String> {
        let guarded = self.desk.loan.guard_edit(self.desk.worktree.path().join(file), text).await;
        guarded.unwrap_or_else(|refusal| Some(refusal.to_text()))
    }

    /// Links are followed, and the git folder is no part of it.
    pub(super) fn is_in_worktree(&self, file: &Path) -> bool {
        let own = &self.desk.worktree.workshop.checkout;
        own.locate(&own.root.join(file)).is_some_and(|(checkout, _)| checkout == *own)
    }

    pub(super) fn count(&mut self, usage: Option<Usage>) {
        self.show();
        self.has_paused = true;
        let Some(usage) = usage else { return };
        let report = &mut self.report;
        let read = usage.input_tokens.saturating_add(usage.cached_write_tokens.unwrap_or(0));
        report.input_tokens = report.input_tokens.saturating_add(read);
        report.output_tokens = report.output_tokens.saturating_add(usage.output_tokens);
        report.cached_tokens = report.cached_tokens.saturating_add(usage.cached_read_tokens.unwrap_or(0));
    }

    pub(super) fn end(mut self) -> Report {
        self.show();
        Report { result: self.turn.redact(self.report.result), ..self.report }
    }
}

pub(super) fn is_edit(call: &ToolCallUpdateFields) -> bool {
    matches!(call.kind, Some(ToolKind::Edit | ToolKind::Delete | ToolKind::Move))
}
