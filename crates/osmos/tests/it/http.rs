//! The public contract, as a client in any language meets it.

use osmos_model::{Code, Draft, Kind, Seq, limits};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};

use crate::{scratch::OPEN, server::Server};

fn request(server: &Server, agent: &str, method: Method, path: &str) -> RequestBuilder {
    let token = server.tokens.get(agent).map_or(agent, String::as_str);
    osmos_client::http_client(&server.url)
        .unwrap()
        .request(method, format!("{}{path}", server.url))
        .bearer_auth(token)
}

async fn post(server: &Server, agent: &str, route: &str, body: impl ToString) -> Response {
    request(server, agent, Method::POST, &format!("/v1/spaces/team/{route}"))
        .body(body.to_string())
        .send()
        .await
        .unwrap()
}

async fn settled(response: Response) -> (u16, Value) {
    (response.status().as_u16(), response.json().await.unwrap())
}

#[tokio::test]
async fn a_space_is_made_posted_to_and_read() {
    let server = Server::of(&["ana", "bo"]);
    let put = || request(&server, "admin", Method::PUT, "/v1/spaces/other").body(OPEN).send();
    assert_eq!((put().await.unwrap().status().as_u16(), put().await.unwrap().status().as_u16()), (201, 200));

    let draft = json!({"type": "claim", "about": ["host/db-7"], "key": "k", "body": {"id": u64::MAX}});
    let response = post(&server, "ana", "events", &draft).await;
    assert!(response.headers()["osmos-cost"].to_str().unwrap().starts_with("readers=2, tokens="));
    let (status, mut event) = settled(response).await;
    assert_eq!((status, &event["from"], &event["body"]), (201, &json!("ana"), &draft["body"]));
    assert_eq!(settled(post(&server, "ana", "events", json!([draft])).await).await, (200, json!([event])));

    event.as_object_mut().unwrap().shift_remove("key");
    let page =
        request(&server, "bo", Method::GET, "/v1/spaces/team/events?after=&limit=").send().await.unwrap();
    assert_eq!(settled(page).await, (200, json!({"events": [event], "next": event["seq"]})));
    let (status, brief) = settled(post(&server, "bo", "brief", "").await).await;
    assert_eq!((status, &brief["events"], &brief["omitted"]), (200, &json!([event["seq"]]), &json!(0)));
    assert_eq!(settled(post(&server, "bo", "renew", "").await).await, (200, json!({"leases": []})));
}

#[tokio::test]
async fn every_failure_is_a_problem_with_a_code_a_cause_and_a_hint() {
    let server = Server::of(&["ana"]);
    let get = |agent, path| request(&server, agent, Method::GET, path).send();
    for (response, status, code) in [
        (post(&server, "a wrong token", "brief", "").await, 401, "unauthenticated"),
        (post(&server, "ana", "agents/oncall/tokens", "").await, 403, "denied"),
        (get("ana", "/v1/nothing").await.unwrap(), 404, "not_found"),
        (get("ana", "/v1/spaces/team/brief").await.unwrap(), 404, "not_found"),
        (get("admin", "/v1/spaces/teem").await.unwrap(), 404, "not_found"),
        (post(&server, "ana", "events", r#"{"type": "task.take", "body": {}}"#).await, 409, "nothing_ready"),
        (post(&server, "ana", "events", " ".repeat(3 * limits::REQUEST_BYTES)).await, 413, "too_large"),
        (post(&server, "ana", "events", "[".repeat(100_000)).await, 422, "invalid"),
        (post(&server, "ana", "events", "").await, 422, "invalid"),
        (post(&server, "ana", "brief", r#"{"budget": "many"}"#).await, 422, "invalid"),
        (get("ana", "/v1/spaces/team/events?after=-1").await.unwrap(), 422, "invalid"),
        (post(&server, "admin", "agents/nobody/tokens", "").await, 422, "unknown_agent"),
    ] {
        assert_eq!(response.headers()["content-type"], "application/problem+json");
        let (got, problem) = settled(response).await;
        assert_eq!((got, problem["code"].as_str()), (status, Some(code)), "{problem}");
        assert!(
            ["detail", "hint"]
                .iter()
                .all(|field| problem[field].as_str().is_some_and(|text| !text.is_empty()))
        );
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_resumes_with_no_gap_and_no_repeat() {
    let mut server = Server::of(&["ana", "bo"]);
    let (ana, mut stream) = (server.client("ana"), server.client("ana").follow(Seq(0)));
    let (mut sent, mut streamed) = (Vec::new(), Vec::new());
    for round in 0..3 {
        for n in 0..5 {
            let mut draft = Draft::new(Kind::Message, json!({"text": "two\n\ndata: lines"}));
            draft.key = Some(format!("{round}-{n}"));
            sent.push(ana.post_one(draft).await.unwrap());
        }
        streamed.push(stream.next().await.unwrap());
        server.start("");
    }
    while streamed.len() < sent.len() {
        streamed.push(stream.next().await.unwrap());
    }
    assert_eq!(streamed, sent);

    let browser = request(&server, "bo", Method::GET, "/v1/spaces/team/events?after=0")
        .header("accept", "text/event-stream");
    let mut response = browser.header("last-event-id", sent[13].seq.0).send().await.unwrap();
    server.run("admin", &["token", "bo", "--revoke"]).ok();
    let mut frames = String::new();
    while let Some(chunk) = response.chunk().await.unwrap() {
        frames += std::str::from_utf8(&chunk).unwrap();
    }
    let fields: Vec<_> =
        frames.lines().filter(|line| line.starts_with("id") || line.starts_with("event")).collect();
    assert_eq!(fields, [&format!("id: {}", sent[14].seq.0), "event: refusal"]);
}

#[tokio::test]
async fn the_openapi_document_is_open_and_its_references_resolve() {
    let server = Server::of(&[]);
    let (_, document) =
        settled(request(&server, "none", Method::GET, "/v1/openapi.json").send().await.unwrap()).await;
    let text = document.to_string();
    let references: Vec<_> =
        text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(references.len() > 40 && references.iter().all(|pointer| document.pointer(pointer).is_some()));
    assert!(document["components"]["schemas"]["Draft"]["properties"]["needs_human"].is_object());
}

#[tokio::test]
async fn only_the_admin_deletes_a_space_and_only_one_that_is_archived() {
    let mut server = Server::of(&["ana"]);
    let (admin, ana) = (server.client("admin"), server.client("ana"));
    assert_eq!(admin.delete_space().await.unwrap_err().code(), Code::Conflict);
    admin.archive(true).await.unwrap();
    assert_eq!(ana.delete_space().await.unwrap_err().code(), Code::Denied);
    assert_eq!(admin.delete_space().await.unwrap().spaces, []);
    assert_eq!(admin.delete_space().await.unwrap_err().code(), Code::NotFound);

    server.start("");
    let (admin, ana) = (server.client("admin"), server.client("ana"));
    assert!(admin.set_team(server.scratch.read("team.toml")).await.unwrap().created);
    assert_eq!(ana.status().await.unwrap_err().code(), Code::Unauthenticated);
    server.scratch.run(&["verify"]).ok();
}

#[tokio::test]
async fn a_value_in_a_query_may_end_in_an_equals_sign() {
    let server = Server::of(&["ana"]);
    let upload =
        || request(&server, "ana", Method::PUT, "/v1/spaces/team/artifacts/a?key=YWJjZA==").body("a");
    let (_, first) = settled(upload().send().await.unwrap()).await;
    assert_eq!(first["key"], "YWJjZA==");
    assert_eq!(settled(upload().send().await.unwrap()).await, (200, first));
}

#[tokio::test]
async fn one_bad_alert_keeps_no_other_out() {
    let server = Server::of(&["ana"]);
    let alert = |name: &str| json!({"status": "firing", "labels": {"alertname": name}});
    let batch = json!({"alerts": [alert("DiskFull"), {"labels": "none"}, alert("NodeDown")]});
    let (status, alerted) = settled(post(&server, "ana", "alerts", batch).await).await;
    assert_eq!((status, &alerted["new"], &alerted["refused"][0]["index"]), (200, &json!(2), &json!(1)));
    assert_eq!(post(&server, "ana", "alerts", json!({"alerts": [7]})).await.status(), 422);
}

#[tokio::test]
async fn two_alertmanagers_share_an_incident_only_for_the_same_alert() {
    let server = Server::of(&["ana"]);
    let mut incidents = Vec::new();
    for (sender, host) in
        [("http://staging", "db-1"), ("http://production", "db-7"), ("http://its-twin", "db-7")]
    {
        let alerts = json!([{"labels": {"alertname": "Down", "instance": host}}]);
        let batch = json!({"externalURL": sender, "groupKey": "k", "groupLabels": {"alertname": "Down"}, "alerts": alerts});
        incidents.push(settled(post(&server, "ana", "alerts", batch).await).await.1["incidents"].take());
    }
    assert!(incidents[0] != incidents[1] && incidents[1] == incidents[2], "{incidents:?}");
}
