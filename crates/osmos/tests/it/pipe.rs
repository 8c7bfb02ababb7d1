//! A small MCP client on stdio. `tests/interop` has the official one.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command, Stdio},
    sync::mpsc,
};

use osmos_model::mcp::Outcome;
use serde_json::{Value, json};

use crate::scratch::PATIENCE;

pub(crate) struct Pipe {
    pub(crate) child: Option<Child>,
    input: Box<dyn Write + Send>,
    lines: mpsc::Receiver<String>,
    pub(crate) id: u64,
}

impl Pipe {
    pub(crate) fn to(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut pipe = Self::over(child.stdin.take().unwrap(), child.stdout.take().unwrap());
        pipe.child = Some(child);
        pipe
    }

    pub(crate) fn over(input: impl Write + Send + 'static, output: impl Read + Send + 'static) -> Self {
        let (line, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|read| line.send(read))
        });
        let mut pipe = Self { child: None, input: Box::new(input), lines, id: 0 };
        let client = json!({"name": "test", "version": "0"});
        pipe.request(
            "initialize",
            &json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client}),
        );
        pipe.notify("notifications/initialized", &json!({}));
        pipe
    }

    pub(crate) fn notify(&mut self, method: &str, params: &Value) {
        writeln!(self.input, "{}", json!({"jsonrpc": "2.0", "method": method, "params": params})).unwrap();
    }

    pub(crate) fn send(&mut self, method: &str, params: &Value) {
        self.id += 1;
        writeln!(
            self.input,
            "{}",
            json!({"jsonrpc": "2.0", "id": self.id, "method": method, "params": params})
        )
        .unwrap();
    }

    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: &Value) -> Value {
        self.send(method, params);
        let mut reply: Value = serde_json::from_str(&self.lines.recv_timeout(PATIENCE).unwrap()).unwrap();
        assert_eq!((&reply["id"], &reply["error"]), (&json!(self.id), &Value::Null));
        reply["result"].take()
    }

    #[track_caller]
    pub(crate) fn try_call(&mut self, tool: &str, args: impl Into<Value>) -> Outcome {
        outcome(&self.request("tools/call", &json!({"name": tool, "arguments": args.into()})))
    }

    #[track_caller]
    pub(crate) fn call(&mut self, tool: &str, args: impl Into<Value>) -> Outcome {
        let outcome = self.try_call(tool, args);
        assert_eq!(outcome.code, None, "{}", outcome.text);
        outcome
    }

    pub(crate) fn name(&mut self) -> String {
        let status = self.call("status", json!({})).text;
        status.split("You are ").nth(1).unwrap().split('.').next().unwrap().to_owned()
    }
}

impl Drop for Pipe {
    fn drop(&mut self) {
        self.child.iter_mut().for_each(|child| _ = child.kill().and_then(|()| child.wait()));
    }
}

/// Every result in every test must be whole in each of its two forms, and small enough for any client.
#[track_caller]
pub(crate) fn outcome(result: &Value) -> Outcome {
    let outcome: Outcome = serde_json::from_value(result["structuredContent"].clone()).unwrap();
    let text = result["content"][0]["text"].as_str().unwrap();
    assert!(
        !outcome.text.is_empty()
            && text.ends_with(&outcome.text)
            && text.contains(outcome.ack.as_deref().unwrap_or_default())
    );
    assert!(
        result["structuredContent"].to_string().len() < 10 << 10
            && text.len() < 10 << 10
            && text.lines().count() < 256
    );
    assert_eq!(result["isError"], outcome.code.is_some());
    outcome
}
