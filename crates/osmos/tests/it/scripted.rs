//! A scripted model server on loopback.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::Request,
    http::{HeaderMap, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use crate::scratch::*;

pub(crate) const KEY: &str = "sk-a-secret-key";
pub(crate) const GOAL: &str = "What is six times seven?";
/// For the lab, whose models write drafts.
pub(crate) const DONE: &str = r#"{"drafts": [{"type": "task.done", "body": {"result": "42"}}]}"#;

pub(crate) enum Reply {
    Json(Value),
    Status(u16, &'static str),
    /// Server-sent events, each after this pause.
    Events(Vec<Value>, Duration),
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
        json!({"choices": [{"message": {"content": content.into(), "reasoning_content": "Perhaps 41."}}], "usage": usage}),
    )
}

/// A reply that calls these tools together. It reports no usage.
pub(crate) fn calls_all<const N: usize>(calls: [(&str, Value); N]) -> Reply {
    let call = |(name, args): (&str, Value)| json!({"type": "function", "function": {"name": name, "arguments": args.to_string()}});
    let message = json!({"content": null, "tool_calls": Vec::from(calls.map(call))});
    Reply::Json(json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}))
}

pub(crate) fn calls(tool: &str, args: Value) -> Reply {
    calls_all([(tool, args)])
}

/// A plain answer that reports no usage.
pub(crate) fn answers(text: &str) -> Reply {
    counted(text, 0)
}

/// The text of a request's messages, from the system prompt on.
pub(crate) fn said(request: &Value) -> Vec<&str> {
    request["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["content"].as_str().unwrap_or_default())
        .collect()
}

pub(crate) fn offered(request: &Value) -> Vec<&str> {
    let tools = request["tools"].as_array().into_iter().flatten();
    tools.map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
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
                path: parts.uri.to_string(),
                headers: parts.headers,
                body,
                at: Instant::now(),
            });
            match reply {
                Reply::Json(value) => Response::new(Body::from(value.to_string())),
                Reply::Status(status, text) => {
                    Response::builder().status(status).header("retry-after", "2").body(text.into()).unwrap()
                }
                Reply::Events(events, pause) => {
                    let send = move |event: Value| async move {
                        tokio::time::sleep(pause).await;
                        Ok::<_, std::io::Error>(format!("data: {event}\n\n"))
                    };
                    Response::new(Body::from_stream(stream::iter(events).then(send)))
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
        self.scratch.start(&mut self.command(keys, &[&["run", ".", GOAL, "--json"], args].concat())).wait()
    }

    /// Starts a run, and doesn't wait for it.
    pub(crate) fn start(&self, args: &[&str]) -> Running {
        self.scratch.start(&mut self.command(&[("OPENAI_API_KEY", KEY)], &[&["run", "."], args].concat()))
    }

    pub(crate) fn command(&self, keys: &[(&str, &str)], args: &[&str]) -> std::process::Command {
        let mut command = self.scratch.osmos(args);
        command.envs(["OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"].map(|name| (name, &self.url)));
        command.envs(keys.iter().copied());
        command
    }

    /// Adds lines to the team file. `URL` stands for this server's address.
    pub(crate) fn with(self, lines: &str) -> Self {
        let team = self.scratch.read("team.toml");
        self.scratch.write("team.toml", &format!("{team}\n{}", lines.replace("URL", &self.url)));
        self
    }

    pub(crate) fn request(&self, call: usize) -> Value {
        self.calls.lock().unwrap()[call].body.clone()
    }

    /// The last message of a call.
    pub(crate) fn told(&self, call: usize) -> String {
        said(&self.request(call)).last().unwrap().to_string()
    }

    pub(crate) fn count(&self) -> usize {
        self.calls.lock().unwrap().len()
    }
}
