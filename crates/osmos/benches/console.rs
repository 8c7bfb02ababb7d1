//! Every page of the console, in a space of a million events on SQLite. A number as an argument sets another size.
#![allow(clippy::unwrap_used)]

use std::{sync::Arc, time::Instant};

use osmos_model::{Drafts, Seq, api::BriefRequest};
use osmos_node::{Caller, Clock, Entropy, Holder, Node};
use serde_json::{Value, json};

const AGENTS: usize = 20;
const RUNS: usize = 20;
const INDEXING: &str = r#"id="indexing""#;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() {
    let events = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(1_000_000);
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let store = Arc::new(osmos_store::Sqlite::open(folder.path()).unwrap());
    let node =
        Arc::new(Node::open(store, "admin", Clock::System, Entropy::from_system().unwrap()).await.unwrap());
    let head = fill(&node, events).await.0;

    let admin = node.caller("bench", "admin").unwrap();
    let mut tasks = Vec::new();
    for run in 0..=RUNS as u64 {
        let ended = admin.endings(Seq(head - run * (head / 22)), 1).await.unwrap();
        tasks.push(ended.items[0].task.0);
    }

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let cookie =
        format!("osmos-{}={}", address.port(), node.seal(&node.sign_in("admin", false).await.unwrap()));
    tokio::spawn(osmos_server::serve(node, listener, Default::default(), Default::default()));
    let http = osmos_client::http_client("http://127.0.0.1").unwrap();
    println!("{head} events\n| Page | First | Then: median | Worst |\n| --- | ---: | ---: | ---: |");
    let pages = [
        "now",
        "inbox",
        "timeline",
        "timeline?page-events=SEQ",
        "timeline?from=nobody",
        "timeline?about=shard/7",
        "timeline?q=replica+lag",
        "events/SEQ",
        "events/TASK",
        "claims",
        "work",
        "work?q=shard+7",
        "document?name=plan",
        "artifact?name=report.md",
        "agents",
        "agent?name=agent-1",
        "see-as?agent=agent-1",
        "see-as?agent=agent-1&fresh=1",
        "protocol",
        "now?at=SEQ",
    ];
    for page in pages {
        let mut times = Vec::new();
        // From the end of the log backwards, so that no request is for the same place as another.
        for run in 0..=RUNS as u64 {
            let url = format!(
                "http://{address}/console/bench/{}",
                page.replace("SEQ", &(head - run * (head / 21 - 1)).to_string())
                    .replace("TASK", &tasks[run as usize].to_string())
            );
            let fetch = async || {
                let response = http.get(&url).header("cookie", &cookie).send().await.unwrap();
                response.error_for_status().unwrap().text().await.unwrap()
            };
            let start = Instant::now();
            let mut text = fetch().await;
            times.push(start.elapsed().as_millis());
            // The space is filled faster than it is indexed. A page that says so must not pass for a whole one.
            if text.contains(INDEXING) {
                while text.contains(INDEXING) {
                    text = fetch().await;
                }
                println!("| `{page}`, until it is whole | {} ms | | |", start.elapsed().as_millis());
            }
        }
        times[1..].sort_unstable();
        println!("| `{page}` | {} ms | {} ms | {} ms |", times[0], times[RUNS / 2], times[RUNS]);
    }
}

/// Talk, claims on 10,000 resources, tasks, holds, edits and usage. It leaves 500 tasks open and 20 questions.
async fn fill(node: &Node, events: u64) -> Seq {
    let agents: String = (0..AGENTS).map(|number| format!("[agents.agent-{number}]\n")).collect();
    node.set_team("bench", "admin", format!("preset = 'open'\nimmune.mode = 'off'\n{agents}").as_bytes())
        .await
        .unwrap();
    let admin = node.caller("bench", "admin").unwrap();
    let mut callers = Vec::new();
    for number in 0..AGENTS {
        let token =
            admin.issue(Holder::Agent(format!("agent-{number}")), Default::default()).await.unwrap().token;
        callers.push(node.caller("bench", &token).unwrap());
    }
    let post = async |caller: &Caller, drafts: Vec<Value>| {
        caller
            .post(Drafts::parse(json!(drafts).to_string().as_bytes()).unwrap())
            .await
            .unwrap()
            .events
            .last()
            .unwrap()
            .seq
    };
    let draft = |r#type: &str, body: Value| json!({"type": r#type, "body": body});
    let mut head = Seq(0);
    let mut number = 0_usize;
    for batch in 0.. {
        let caller = &callers[batch % AGENTS];
        let mut drafts = Vec::new();
        for _ in 0..100 {
            number += 1;
            let text = format!(
                "The replica of shard {number} has a lag of {} seconds, and the queue behind it is draining slowly.",
                number % 97
            );
            let intent = head.0 + drafts.len() as u64 + 1;
            drafts.extend([
                json!({"type": "intent", "about": [format!("job/{}", number % 50)], "body": {"action": "compact"}}),
                draft("intent.release", json!({"intent": intent})),
                json!({"type": "claim", "about": [format!("shard/{}", number % 10_000)], "body": {"topic": "lag", "evidence": text}}),
                draft("task", json!({"title": text})),
                draft("task.take", json!({})),
                draft("usage", json!({"tokens": 900})),
                draft("task.done", json!({"result": "It has caught up"})),
                draft("message", json!({"text": text})),
                draft("message", json!({"text": text})),
            ]);
        }
        drafts.push(draft(
            "doc.edit",
            json!({"doc": "plan", "base": head, "text": format!("Watch the lag\nBatch {batch}\n")}),
        ));
        // The first seq of a batch is known only once the log has begun.
        head = post(caller, if batch == 0 { drafts.split_off(900) } else { drafts }).await;
        if head.0 >= events {
            break;
        }
    }
    post(
        &admin,
        (0..500).map(|number| draft("task", json!({"title": format!("Rebuild shard {number}")}))).collect(),
    )
    .await;
    for (number, caller) in callers.iter().enumerate() {
        let receipt = caller.brief(BriefRequest::default()).await.unwrap().receipt;
        let question = json!({"type": "claim", "about": [format!("shard/{number}")], "needs_human": true, "ack": receipt, "body": {"evidence": "It is corrupt"}});
        post(caller, vec![question]).await;
    }
    post(
        &callers[0],
        vec![draft("artifact.submitted", json!({"artifact": "report.md", "text": "All is well"}))],
    )
    .await
}
