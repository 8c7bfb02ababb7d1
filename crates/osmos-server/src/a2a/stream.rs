//! Follows a task: as a stream of its changes, or until it comes to rest.

use std::convert::Infallible;

use axum::response::{
    IntoResponse, Response,
    sse::{Event, KeepAlive, Sse},
};
use futures_util::{StreamExt, stream};
use osmos_a2a::{Role, State, Status, Task, Update};
use osmos_model::{Code, Refusal, Seq};
use serde_json::Value;

use super::{Call, Fault};

impl Call {
    pub(super) async fn at_rest(&self, seq: Seq) -> Result<Task, Fault> {
        loop {
            let head = self.caller.head();
            let task = self.task(seq).await?;
            if task.status.state.is_at_rest() {
                return Ok(task);
            }
            if self.caller.grown_past(head).await.is_none() {
                let detail = format!("the server stopped waiting for the task {}", task.id);
                let hint = "get that task, or send the same message again";
                return self
                    .caller
                    .name()
                    .and(Err(Refusal::new(Code::Unavailable, detail, hint)))
                    .map_err(Fault::from);
            }
        }
    }

    /// The task, and then its changes until one `ends` the stream.
    pub(super) async fn stream(self, seq: Seq, ends: fn(State) -> bool) -> Result<Response, Fault> {
        let head = self.caller.head();
        let first = self.task(seq).await?;
        // A task that is over already still gives its artifacts as updates, so that every stream reads alike.
        let bare = Task { artifacts: Vec::new(), ..first.clone() };
        let is_over = ends(first.status.state);
        let closing = changes(&bare, &first)
            .into_iter()
            .chain(is_over.then(|| status_update(&first, first.status.clone())));
        let opening = Vec::from_iter(
            [Update::Task(first.clone())].into_iter().chain(closing).map(|update| self.frame(&update, ends)),
        );

        let later = stream::unfold((!is_over).then_some((self, first, head)), move |following| async move {
            let (call, before, head) = following?;
            let head = call.caller.grown_past(head).await?;
            Some(match call.task(seq).await {
                Ok(now) => {
                    let frames =
                        changes(&before, &now).iter().map(|update| call.frame(update, ends)).collect();
                    (frames, (!ends(now.status.state)).then_some((call, now, head)))
                }
                Err(fault) => (vec![fault.to_reply(&call.id)], None),
            })
        });
        let frames = stream::iter([opening]).chain(later).flat_map(stream::iter);
        let frames = frames.map(|frame| Ok::<_, Infallible>(Event::default().data(frame.to_string())));
        Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response())
    }

    fn frame(&self, update: &Update, ends: fn(State) -> bool) -> Value {
        let is_final = matches!(update, Update::StatusUpdate { status, .. } if ends(status.state));
        self.reply(&self.version.write_update(update, is_final))
    }
}

fn changes(before: &Task, now: &Task) -> Vec<Update> {
    let id = |status: &Status| status.message.as_ref().map(|message| message.message_id.clone());
    let is_new = |id: &String| before.history.iter().all(|old| old.message_id != *id);
    // Notes that came between two looks, but for the one that the status itself has.
    let notes = now.history.iter().filter(|note| {
        note.role == Role::Agent
            && is_new(&note.message_id)
            && Some(&note.message_id) != id(&now.status).as_ref()
    });
    let notes = notes.map(|note| {
        status_update(now, Status { state: State::Working, message: Some(note.clone()), timestamp: None })
    });
    let artifacts = now.artifacts.iter().cloned().map(|artifact| Update::ArtifactUpdate {
        task_id: now.id.clone(),
        context_id: now.context_id.clone(),
        artifact,
        last_chunk: true,
    });
    let has_moved = before.status.state != now.status.state || id(&before.status) != id(&now.status);
    notes.chain(artifacts).chain(has_moved.then(|| status_update(now, now.status.clone()))).collect()
}

fn status_update(task: &Task, status: Status) -> Update {
    Update::StatusUpdate { task_id: task.id.clone(), context_id: task.context_id.clone(), status }
}
