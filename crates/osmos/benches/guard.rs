//! What a guard adds to a tool call: the same calls to one server, directly and through the guard.
//!
//! The server answers at once, so all that differs is the guard and the medium, with their two synced commits for each call.
//! Rounds of the two alternate, so that both meet the same machine.
#![allow(clippy::unwrap_used)]

use std::{
    env, fs,
    io::{BufRead, BufReader, Write, stdin},
    net::TcpListener,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use axum::{Router, http::header, routing::post, serve::ListenerExt};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

const ROUNDS: usize = 10;
const CALLS: usize = 200;
/// With this argument, the benchmark's own program is the server on stdio.
const SERVE: &str = "serve-mcp";

/// Sends a request, and returns its response.
type Caller<'a> = Box<dyn FnMut(&Value) -> Value + 'a>;

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn main() {
    if env::args().any(|word| word == SERVE) {
        return stdin().lines().for_each(|line| println!("{}", respond(&line.unwrap())));
    }
    let runtime = Runtime::new().unwrap();
    let server_url = serve_http(&runtime);
    let program = env::current_exe().unwrap();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let home = folder.path();
    let team = format!(
        "name = 'ops'\npreset = 'open'\n[agents.ana]\n\
         [tools.local]\nmcp = [{program:?}, '{SERVE}']\nabout = 'host/{{host}}'\n\
         [tools.remote]\nurl = '{server_url}'\nabout = 'host/{{host}}'"
    );
    fs::write(home.join("team.toml"), team).unwrap();

    let _medium = start(osmos(home).args(["serve", "--listen", "127.0.0.1:0"]));
    wait_until(|| home.join(".osmos/url").exists());
    assert!(osmos(home).args(["apply", "--admin"]).output().unwrap().status.success());
    let token = osmos(home).args(["token", "ana", "--admin"]).output().unwrap().stdout;
    let token = String::from_utf8(token).unwrap().trim().to_owned();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let _guard = start(osmos(home).args(["guard", "remote", "--listen", &address.to_string()]));
    wait_until(|| std::net::TcpStream::connect(address).is_ok());

    println!(
        "| Transport | Direct, p50 | Guarded, p50 | Added, p50 | Guarded, p99 |\n| --- | ---: | ---: | ---: | ---: |"
    );
    let guarded = on_stdio(osmos(home).args(["guard", "local"]).env("OSMOS_TOKEN", &token));
    compare("stdio", on_stdio(Command::new(&program).arg(SERVE)), guarded);
    let guarded = on_http(&runtime, format!("http://{address}/mcp"), &token);
    compare("HTTP", on_http(&runtime, server_url, &token), guarded);
}

fn compare<'a>(transport: &str, direct: Caller<'a>, guarded: Caller<'a>) {
    let mut sides = [(direct, Vec::new()), (guarded, Vec::new())];
    for round in 0..ROUNDS {
        for (call, times_ms) in &mut sides {
            for number in round * CALLS..(round + 1) * CALLS {
                let params = json!({"name": "restart", "arguments": {"host": format!("db-{}", number % 50)}});
                let request =
                    json!({"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params});
                let began = Instant::now();
                let response = call(&request);
                times_ms.push(began.elapsed().as_secs_f64() * 1_000.0);
                assert_eq!(response["result"]["content"][0]["text"], "It is back.", "{response}");
            }
        }
    }
    let [direct, guarded] = sides.map(|(_, mut times_ms)| {
        times_ms.sort_by(f64::total_cmp);
        [50, 99].map(|percent| times_ms[times_ms.len() * percent / 100])
    });
    let added = guarded[0] - direct[0];
    println!(
        "| {transport} | {:.2} ms | {:.2} ms | {added:.2} ms | {:.2} ms |",
        direct[0], guarded[0], guarded[1]
    );
}

fn respond(request: &str) -> String {
    let request: Value = serde_json::from_str(request).unwrap();
    let result = match request["method"].as_str() {
        Some("tools/list") => json!({"tools": [{"name": "restart", "inputSchema": {"type": "object"}}]}),
        _ => json!({"content": [{"type": "text", "text": "It is back."}]}),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result}).to_string()
}

fn serve_http(runtime: &Runtime) -> String {
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let answer = async |request: String| ([(header::CONTENT_TYPE, "application/json")], respond(&request));
    let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
    runtime.spawn(axum::serve(listener, Router::new().route("/mcp", post(answer))).into_future());
    url
}

fn on_stdio(command: &mut Command) -> Caller<'static> {
    let mut process = start(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let mut responses = BufReader::new(process.0.stdout.take().unwrap()).lines();
    Box::new(move |request| {
        process.0.stdin.as_mut().unwrap().write_all(format!("{request}\n").as_bytes()).unwrap();
        serde_json::from_str(&responses.next().unwrap().unwrap()).unwrap()
    })
}

fn on_http<'a>(runtime: &'a Runtime, url: String, token: &'a str) -> Caller<'a> {
    let http = osmos_client::http_client(&url).unwrap();
    Box::new(move |request| {
        runtime.block_on(async {
            http.post(&url).bearer_auth(token).json(request).send().await.unwrap().json().await.unwrap()
        })
    })
}

fn osmos(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_osmos"));
    command.current_dir(home).env_clear().stderr(Stdio::null());
    command
}

fn start(command: &mut Command) -> Process {
    Process(command.spawn().unwrap())
}

fn wait_until(is_ready: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_ready() {
        assert!(began.elapsed() < Duration::from_secs(30), "a process has not started");
        sleep(Duration::from_millis(20));
    }
}
