//! Any node serves any request, and spaces come and go between nodes unnoticed.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use osmos_model::{
    Code, Draft, Kind, Seq,
    api::{BriefRequest, Presence, SearchQuery},
    artifact::UploadQuery,
};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::cluster::{ADMIN, Cluster};
use crate::scratch::until;

fn draft(json: &Value) -> Draft {
    serde_json::from_value(json.clone()).unwrap()
}

fn http(cluster: &Cluster) -> reqwest::Client {
    osmos_client::http_client(&cluster.nodes[0].url).unwrap()
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn documents_artifacts_search_and_erasure_work_through_any_node() {
    let cluster = Cluster::new(&[]);
    let [token, _] = cluster.space("team", ["ana", "bo"]).await;
    let [one, two, three] = [0, 1, 2].map(|index| cluster.client(index, "team", &token));
    let (secret, bytes) = ("hunter2-the-password", Vec::from_iter((0..9_000_000_u32).map(|n| n as u8)));
    let edit =
        draft(&json!({"type": "doc.edit", "body": {"doc": "plan", "text": format!("Rounding\n{secret}\n")}}));
    let edit = one.post_one(edit).await.unwrap();
    for node in [&one, &two] {
        assert_eq!(node.spaces().await.unwrap().spaces, ["team".parse().unwrap()]);
        node.upload(
            "data.bin",
            &UploadQuery { key: Some("once".into()), ..Default::default() },
            bytes.clone(),
        )
        .await
        .unwrap();
    }
    let hits = async |node: &osmos_client::Client, q: &str| {
        node.search(&SearchQuery { q: q.into(), ..Default::default() }).await.unwrap().hits.len()
    };
    assert_eq!((hits(&two, "rounds").await, hits(&three, "hunter2").await), (1, 1));
    assert!(cluster.database.dump().contains(secret));

    let erase = Draft::new(Kind::Erase, json!({"event": edit.seq, "secret": secret}));
    cluster.client(1, "team", ADMIN).post_one(erase).await.unwrap();
    for node in [&one, &two, &three] {
        assert!(node.artifact("data.bin", &Default::default()).await.unwrap() == bytes);
        assert!(!node.document("plan", &Default::default()).await.unwrap().text.contains(secret));
        assert_eq!((hits(node, "rounds").await, hits(node, "hunter2").await), (1, 0));
        assert!(
            node.mcp("tools/call", json!({"name": "status"}))
                .await
                .unwrap()
                .to_string()
                .contains("You are ana")
        );
    }
    assert!(!cluster.database.dump().contains(secret));
    cluster.scratch.run(&["verify", "--store", &cluster.database.url()]).ok();

    assert_eq!(cluster.client(2, "teem", &token).status().await.unwrap_err().code(), Code::Unauthenticated);
    cluster.client(0, "team", ADMIN).archive(true).await.unwrap();
    assert_eq!(cluster.client(1, "team", ADMIN).delete_space().await.unwrap().spaces, []);
    for index in 0..3 {
        assert_eq!(cluster.client(index, "team", ADMIN).status().await.unwrap_err().code(), Code::NotFound);
    }
    assert_eq!(
        cluster
            .database
            .sql("SELECT (SELECT count(*) FROM osmos.events) + (SELECT count(*) FROM osmos.blobs)"),
        "0"
    );
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn the_console_signs_in_through_any_node() {
    let cluster = Cluster::new(&[]);
    let ([token], http) = (cluster.space("team", ["ana"]).await, http(&cluster));
    for (index, node) in cluster.nodes.iter().enumerate() {
        let other = &cluster.nodes[(index + 1) % 3].url;
        let link = cluster
            .client(index, "team", &token)
            .console_link(false)
            .await
            .unwrap()
            .replace(&node.url, other);
        let form = |token: &str| {
            let request = http.post(format!("{other}/sign-in")).header("origin", other);
            request.header("content-type", "application/x-www-form-urlencoded").body(format!("token={token}"))
        };
        for sign_in in [http.post(link).header("origin", other), form(&token), form(ADMIN)] {
            let signed = sign_in.send().await.unwrap();
            let cookie = signed.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
            let get = |page: &str| http.get(format!("{other}/{page}")).header("cookie", cookie).send();
            assert_eq!(get("").await.unwrap().headers()["location"], "/console/team/now");
            let page = get("console/team/agents").await.unwrap();
            assert!(page.text().await.unwrap().contains("/console/team/timeline"));
        }
    }
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn one_wait_and_one_stream_outlast_each_kind_of_takeover() {
    let mut cluster = Cluster::new(&[]);
    let [ana, bo] = cluster.space("team", ["ana", "bo"]).await;
    for signal in [Signal::KILL, Signal::STOP, Signal::TERM] {
        let (writer, http) = (cluster.writer("team").unwrap(), http(&cluster));
        let (near, far) = ((writer + 1) % 3, (writer + 2) % 3);
        let (waiter, sender) = (cluster.client(near, "team", &bo), cluster.client(far, "team", &ana));
        let (ack, after) = (
            waiter.brief(&BriefRequest::default()).await.unwrap().receipt,
            sender.status().await.unwrap().head,
        );
        let stream = http.get(format!("{}/v1/spaces/team/events?after={}", cluster.nodes[near].url, after.0));
        let mut stream = stream.bearer_auth(&bo).header("accept", "text/event-stream").send().await.unwrap();
        let wait =
            BriefRequest { wait_s: Some(50.0), quiet: Some(true), ack: Some(ack), ..Default::default() };
        let wait = tokio::spawn(async move { waiter.brief(&wait).await });
        let before = sender.post_one(Draft::new(Kind::Claim, json!({"rows": 17}))).await.unwrap();
        while !sender
            .status()
            .await
            .unwrap()
            .agents
            .iter()
            .any(|agent| agent.presence == Some(Presence::Waiting))
        {}

        cluster.signal(writer, signal);
        until("another node has it", || cluster.writer("team").is_some_and(|index| index != writer));
        cluster.hear_of(2);
        // It has no key, so it would fail if this node still sent it to the old writer.
        cluster
            .client(near, "team", &ana)
            .post_one(Draft::new(Kind::Note, json!({"text": "moved"})))
            .await
            .unwrap();
        let after = sender
            .post_one(draft(&json!({"type": "message", "to": "bo", "body": {"text": "Still there?"}})))
            .await
            .unwrap();
        assert!(wait.await.unwrap().unwrap().events.contains(&after.seq));
        let mut frames = String::new();
        while !frames.contains("Still there?") {
            frames += str::from_utf8(&stream.chunk().await.unwrap().expect("the stream goes on")).unwrap();
        }
        let ids =
            Vec::from_iter(frames.lines().filter_map(|line| line.strip_prefix("id: ")?.parse::<Seq>().ok()));
        assert_eq!(ids, [before.seq, after.seq]);
        cluster.nodes[writer].process = None;
        cluster.start(&[writer]);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "it needs PostgreSQL"]
async fn spaces_spread_a_drain_refuses_no_post_and_they_return_to_a_node_that_does() {
    let mut cluster = Cluster::new(&[]);
    let names = Vec::from_iter((0..40).map(|number| format!("s{number}")));
    for name in &names {
        cluster.space(name, []).await;
    }
    let (admin, stop) = (cluster.client(0, "", ADMIN), tokio_util::sync::CancellationToken::new());
    assert_eq!(cluster.database.sql("SELECT count(DISTINCT writer) FROM osmos.spaces"), "3");

    let poster = |name: &String| {
        let (space, stop) = (admin.in_space(name), stop.clone());
        tokio::spawn(async move {
            let mut posted = 0;
            while !stop.is_cancelled() {
                space.post_one(Draft::new(Kind::Claim, json!({"number": posted}))).await.unwrap();
                posted += 1;
            }
            posted
        })
    };
    // Node 0 remembers where they were, which must not keep them there.
    let busy = Vec::from_iter(names.iter().filter(|name| cluster.writer(name) == Some(2)).take(4));
    let posters = Vec::from_iter(busy.iter().copied().map(poster));
    until("they post", || cluster.count("claim") > 20);
    cluster.drain(2);
    assert_eq!(cluster.database.sql("SELECT count(*) FROM osmos.nodes"), "2");
    cluster.start(&[2]);
    until("those that are in use are back", || busy.iter().all(|name| cluster.writer(name) == Some(2)));
    stop.cancel();
    let mut posted = 0;
    for poster in posters {
        posted += poster.await.unwrap();
    }
    assert_eq!(cluster.count("claim"), posted);
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn an_idle_space_is_unloaded_and_its_timers_still_fire() {
    let mut cluster = Cluster::new(&["--unload-after-s", "1"]);
    let [token, _] = cluster.space("team", ["ana", "bo"]).await;
    let ana = cluster.client(0, "team", &token);
    ana.post_one(draft(&json!({"type": "request", "to": "bo", "body": {"text": "Done?", "deadline_s": 8}})))
        .await
        .unwrap();
    until("it is unloaded", || {
        cluster.database.sql("SELECT writer IS NULL AND due_ms > 0 FROM osmos.spaces") == "t"
    });
    until("the deadline passes", || cluster.count("notice") == 1);

    // A lease that is longer than the time to unload must lapse too, with or without its writer.
    for (lapses, kills) in [(1, false), (2, true)] {
        ana.post_one(Draft::new(Kind::Task, json!({"title": "count", "lease_s": 3}))).await.unwrap();
        ana.post_one(Draft::new(Kind::TaskTake, json!({}))).await.unwrap();
        if let Some(writer) = cluster.writer("team").filter(|_| kills) {
            cluster.nodes[writer].process = None;
        }
        until("the lease lapses", || cluster.count("task.reopened") == lapses);
    }
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_node_with_no_database_is_alive_and_not_ready_and_comes_back() {
    let mut cluster = Cluster::new(&[]);
    let ([token], http, url) =
        (cluster.space("team", ["ana"]).await, http(&cluster), cluster.nodes[0].url.clone());
    let status = async |path: &str| http.get(format!("{url}/{path}")).send().await.unwrap().status().as_u16();
    cluster.database.crash();
    while status("readyz").await == 200 {}
    let ana = cluster.client(0, "team", &token);
    assert_eq!((status("healthz").await, ana.status().await.unwrap_err().code()), (200, Code::Unavailable));
    cluster.database.start(&[]);
    assert_eq!((&*ana.status().await.unwrap().you, status("readyz").await), ("ana", 200));
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_strangers_large_request_is_refused_before_its_body_comes() {
    let cluster = Cluster::new(&[]);
    cluster.space("team", ["ana"]).await;
    for node in &cluster.nodes {
        let address = node.url.trim_start_matches("http://");
        let mut stream = TcpStream::connect(address).unwrap();
        let head = format!(
            "PUT /v1/spaces/team/artifacts/a HTTP/1.1\r\nhost: {address}\r\n\
             authorization: Bearer made-up\r\ncontent-length: 8000000\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 401");
    }
}
