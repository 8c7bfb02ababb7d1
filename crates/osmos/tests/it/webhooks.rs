//! Webhooks, to a scripted receiver. `tests/interop` checks their signatures with another's library.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::{scratch::*, scripted::*, server::Server};

fn bodies(receiver: &Scripted, path: &str) -> Vec<Value> {
    receiver
        .calls
        .lock()
        .unwrap()
        .iter()
        .filter(|call| call.path == path)
        .map(|call| call.body.clone())
        .collect()
}

#[test]
fn only_the_admin_sets_one_and_each_format_gets_agents_words_as_text() {
    let (server, receiver) = (Server::of(&["ana"]), Scripted::answering("", |_| Reply::Json(json!({}))));
    let set = |agent: &str, format: &str, more: &[&str]| {
        let url = format!("{}/{format}", receiver.url);
        let mut command =
            server.osmos(agent, &[&["webhook", format, &url, "--format", format], more].concat());
        server.scratch.start(command.env("ROUTING", "R0UT1NG")).wait()
    };
    set("oncall", "json", &[]).exits(1).says("denied");
    set("admin", "pagerduty", &[]).exits(1).says("routing key");
    set("admin", "pagerduty", &["--secret-env", "ROUTING"]).ok();
    let listed = set("admin", "slack", &["--on", "halt"]).ok();
    assert!(!listed.contains("/slack") && !listed.contains("R0UT1NG"), "{listed}");
    for agent in ["admin", "oncall"] {
        let log = server.run(agent, &["tail", "--json"]).ok();
        assert!(!log.contains("/slack") && !log.contains("R0UT1NG"), "{log}");
    }

    let question = server.run("ana", &["post", "message", "May I?", "--needs-human"]).ok();
    server.run("oncall", &["answer", &question, "--yes"]).ok();
    server.run("oncall", &["halt", "<!channel> & <https://a.example|click>"]).ok();
    until("all is delivered", || receiver.count() == 4);
    assert!(
        bodies(&receiver, "/slack")[0]["text"].as_str().unwrap().contains("&lt;!channel&gt; &amp; &lt;https")
    );
    let pages = bodies(&receiver, "/pagerduty");
    assert_eq!(
        Vec::from_iter(pages.iter().map(|page| &page["event_action"])),
        ["trigger", "resolve", "trigger"]
    );
    assert_eq!(
        (&pages[0]["dedup_key"], &pages[0]["routing_key"]),
        (&pages[1]["dedup_key"], &json!("R0UT1NG"))
    );
}

#[test]
fn a_delivery_is_tried_again_under_one_id_across_a_kill_and_one_that_is_refused_is_reported() {
    static IS_UP: AtomicBool = AtomicBool::new(false);
    let receiver =
        Scripted::answering("", |body| match (IS_UP.load(Ordering::SeqCst), body["type"].as_str()) {
            (false, _) => Reply::Status(503, ""),
            (true, Some("halt")) => Reply::Json(json!({})),
            (true, _) => Reply::Status(410, ""),
        });
    let mut server = Server::of(&["ana"]);
    assert!(server.run("admin", &["webhook", "mine", &receiver.url]).ok().contains("whsec_"));
    server.run("oncall", &["halt"]).ok();
    server.run("oncall", &["resume"]).ok();
    until("it is tried again", || receiver.count() >= 2);
    server.process = None;
    IS_UP.store(true, Ordering::SeqCst);
    server.start("");
    until("the humans are told", || server.run("oncall", &["brief"]).ok().contains("410 Gone"));
    let calls = receiver.calls.lock().unwrap();
    let (resume, halts) = calls.split_last().unwrap();
    assert!(halts.iter().all(|call| call.headers["webhook-id"] == halts[0].headers["webhook-id"]));
    assert_eq!((halts.len() >= 3, &resume.body["type"]), (true, &json!("resume")));
}

#[test]
fn a_webhook_that_asks_for_tasks_gets_each_end_with_its_task_and_no_other_does() {
    let server = Server::of(&["ana"]);
    let receiver = Scripted::answering("", |_| Reply::Json(json!({})));
    let url = |path: &str| format!("{}/{path}", receiver.url);
    server.run("admin", &["webhook", "tasks", &url("tasks"), "--on", "task"]).ok();
    server.run("admin", &["webhook", "usual", &url("usual")]).ok();

    server.run("oncall", &["post", "task", "Count the rows"]).ok();
    server.run("ana", &["post", "task.take"]).ok();
    server.run("ana", &["post", "task.done", "result=41"]).ok();
    let second = server.run("oncall", &["post", "task", "Count them again"]).ok();
    server.run("oncall", &["post", "task.cancel", &format!("task={}", second.trim())]).ok();
    server.run("oncall", &["halt"]).ok();
    until("all is delivered", || {
        bodies(&receiver, "/tasks").len() == 2 && !bodies(&receiver, "/usual").is_empty()
    });

    let [done, cancelled] = &bodies(&receiver, "/tasks")[..] else { panic!("two tasks have ended") };
    assert_eq!(done["data"]["task"]["body"]["title"], "Count the rows");
    assert_eq!(done["data"]["outcome"], "done");
    assert_eq!(done["data"]["event"]["type"], "task.done");
    assert_eq!(cancelled["data"]["outcome"], "cancelled");
    assert!(cancelled["data"]["text"].as_str().unwrap().contains("was cancelled"));
    assert_eq!(bodies(&receiver, "/usual")[0]["type"], "halt");
}
