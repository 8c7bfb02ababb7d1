//! Short ways to write drafts.

use osmos_model::Seq;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) const DB: &str = "host/db-7";

pub(crate) trait Draft: Sized {
    /// Sets a field of the envelope.
    fn with(self, field: &str, value: impl Serialize) -> Value;

    /// Sets a field of the body.
    fn and(self, field: &str, value: impl Serialize) -> Value;

    fn to(self, agent: &str) -> Value {
        self.with("to", [agent])
    }

    fn for_human(self) -> Value {
        self.with("needs_human", true)
    }
}

impl Draft for Value {
    fn with(mut self, field: &str, value: impl Serialize) -> Value {
        self[field] = json!(value);
        self
    }

    fn and(mut self, field: &str, value: impl Serialize) -> Value {
        self["body"][field] = json!(value);
        self
    }
}

pub(crate) fn draft(r#type: &str) -> Value {
    json!({"type": r#type, "body": {}})
}

pub(crate) fn message(text: &str) -> Value {
    draft("message").and("text", text)
}

pub(crate) fn claim(about: &str, evidence: &str) -> Value {
    draft("claim").with("about", [about]).and("evidence", evidence)
}

pub(crate) fn task(title: &str) -> Value {
    draft("task").and("title", title)
}

pub(crate) fn delegate(agent: &str, title: &str) -> Value {
    draft("delegate").to(agent).and("title", title)
}

pub(crate) fn take(task: Seq) -> Value {
    draft("task.take").and("task", task)
}

pub(crate) fn done(task: Seq) -> Value {
    draft("task.done").and("task", task)
}

pub(crate) fn fail(task: Seq) -> Value {
    draft("task.fail").and("task", task).and("reason", "it broke")
}

pub(crate) fn cancel(task: Seq) -> Value {
    draft("task.cancel").and("task", task)
}

pub(crate) fn intent(about: &str) -> Value {
    draft("intent").with("about", [about]).and("action", "restart")
}

pub(crate) fn begin(intent: Seq) -> Value {
    draft("intent.begin").and("intent", intent)
}

pub(crate) fn release(intent: Seq) -> Value {
    draft("intent.release").and("intent", intent)
}

pub(crate) fn answer(event: Seq, approve: bool) -> Value {
    draft("answer").and("event", event).and("approve", approve)
}

pub(crate) fn edit(doc: &str, text: &str) -> Value {
    draft("doc.edit").and("doc", doc).and("text", text)
}

pub(crate) fn submit(artifact: &str, text: &str) -> Value {
    draft("artifact.submitted").and("artifact", artifact).and("text", text)
}

pub(crate) fn approve(version: Seq) -> Value {
    draft("artifact.approved").and("version", version)
}

pub(crate) fn reject(version: Seq, reason: &str) -> Value {
    draft("artifact.rejected").and("version", version).and("reason", reason)
}

pub(crate) fn verify(task: Seq, ok: bool) -> Value {
    draft("task.verify").and("task", task).and("ok", ok)
}
