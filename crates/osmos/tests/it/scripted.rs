//! A scripted model server on loopback.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, Response},
};
use serde_json::{Value, json};

use crate::scratch::*;

pub(crate) const KEY: &str = "sk-a-secret-key";
pub(crate) const DONE: &str = r#"{"drafts": [{"type": "task.done", "body": {"result": "42"}}]}"#;

pub(crate) enum Reply {
    Json(Value),
    Status(u16, &'static str),
    Stall,
    Flood,
}

pub(crate) struct Call {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
    pub(crate) at: Instant,
}

pub(crate) struct Scripted {
    pub(crate) url: String,
    pub(crate) calls: Arc<Mutex<Vec<Call>>>,
    pub(crate) scratch: Scratch,
    _runtime: tokio::runtime::Runtime,
}

pub(crate) fn says(content: impl Into<Value>) -> Reply {
    counted(content, 600)
}

pub(crate) fn counted(content: impl Into<Value>, prompt_tokens: u64) -> Reply {
    let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": prompt_tokens / 20});
    Reply::Json(
        json!({"choices": [{"message": {"content": content.into(), "reasoning_content": DONE}}], "usage": usage}),
    )
}

impl Scripted {
    /// A team of the one model `ana`, whose server gives these replies in order.
    pub(crate) fn new(settings: &str, replies: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(replies));
        let rules = "[[allow]]\nwho = '*'\npost = ['task*', 'message']\nread = '*'";
        let next = move |_: &Value| {
            replies.lock().unwrap().pop_front().unwrap_or(Reply::Status(404, "the script has ended"))
        };
        Self::answering(&format!("{rules}\n[agents.ana]\nprompt = 'Be exact.'\n{settings}"), next)
    }

    /// This team, whose server answers each request as `script` says.
    pub(crate) fn answering(team: &str, script: impl Fn(&Value) -> Reply + Send + Sync + 'static) -> Self {
        let (runtime, calls) = (tokio::runtime::Runtime::new().unwrap(), Arc::<Mutex<Vec<Call>>>::default());
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (script, record) = (Arc::new(script), calls.clone());
        let answer = async move |request: Request| {
            let (parts, body) = request.into_parts();
            let body = serde_json::from_slice(&axum::body::to_bytes(body, usize::MAX).await.unwrap())
                .unwrap_or_default();
            let reply = script(&body);
            record.lock().unwrap().push(Call {
                path: parts.uri.path().into(),
                headers: parts.headers,
                body,
                at: Instant::now(),
            });
            match reply {
                Reply::Json(value) => Response::new(Body::from(value.to_string())),
                Reply::Status(status, text) => {
                    Response::builder().status(status).header("retry-after", "2").body(text.into()).unwrap()
                }
                Reply::Stall => std::future::pending().await,
                Reply::Flood => Response::new(Body::from(" ".repeat(9 << 20))),
            }
        };
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        let scratch = Scratch::with(&[("team.toml", team)]);
        Self { url, calls, scratch, _runtime: runtime }
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.run_with(&[("OPENAI_API_KEY", KEY)], args)
    }

    pub(crate) fn run_with(&self, keys: &[(&str, &str)], args: &[&str]) -> Ran {
        let mut command =
            self.scratch.osmos(&[&["run", ".", "What is six times seven?", "--json"], args].concat());
        command.envs(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"].map(|name| (name, &self.url)));
        self.scratch.start(command.envs(keys.iter().copied())).wait()
    }

    /// The last message of a call.
    pub(crate) fn told(&self, call: usize) -> String {
        self.calls.lock().unwrap()[call].body["messages"].as_array().unwrap().last().unwrap()["content"]
            .to_string()
    }

    pub(crate) fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}
