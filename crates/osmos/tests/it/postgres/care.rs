//! Getting into a database, and looking after it.

use osmos_client::Holder;
use osmos_model::{Code, Draft, Kind, limits};
use serde_json::json;

use super::cluster::{ADMIN, Cluster};
use crate::{
    database::{ScratchDatabase, free_port},
    scratch::*,
    server::Server,
};

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_migration_keeps_every_hash_token_and_key_and_can_be_run_again() {
    let (mut server, database) = (Server::of(&["ana"]), ScratchDatabase::new());
    let (ana, url) = (server.client("ana"), database.url());
    let keyed = Draft {
        key: Some("k".into()),
        ..Draft::new(Kind::Claim, json!({"id": u64::MAX, "text": "nul \0, größe"}))
    };
    let claim = ana.post_one(keyed.clone()).await.unwrap();
    ana.upload("a.bin", &Default::default(), vec![0, 255]).await.unwrap();
    let large = ana
        .post_one(Draft::new(Kind::Message, json!({"text": "x ".repeat(400_000), "leak": "s3cret"})))
        .await
        .unwrap();
    for _ in 0..6 {
        ana.post_one(Draft::new(Kind::Message, json!(large.body))).await.unwrap();
    }
    server.run("admin", &["erase", &large.seq.0.to_string(), "--field", "leak"]).ok();
    ana.post_one(Draft::new(Kind::Task, json!({"title": "count", "deadline_s": 5}))).await.unwrap();
    server.scratch.run(&["migrate", "--store", &url]).exits(1).says("in use by another osmos");

    server.process = None;
    let heads = |words: &[&str]| server.scratch.run(&[words, &["--json"]].concat()).exits(0).json();
    let before = heads(&["verify"]);
    for words in [["migrate", "--store", &url], ["migrate", "--store", &url], ["verify", "--store", &url]] {
        assert_eq!(heads(&words), before);
    }
    let cluster = Cluster::on(database, &[]);
    until("its timer fires, though nobody has asked for it", || cluster.count("task.overdue") == 1);
    let ana = cluster.client(1, "team", &server.tokens["ana"]);
    assert_eq!(ana.post_one(keyed).await.unwrap(), claim);
    assert_eq!(ana.artifact("a.bin", &Default::default()).await.unwrap(), [0, 255]);

    let stray = ["post", "message", "The folder has gone its own way", "--admin"];
    server.scratch.run(&stray).exits(1).says("--url");
    std::fs::remove_file(server.scratch.path(".osmos/migrated")).unwrap();
    server.scratch.run(&stray).ok();
    server.scratch.run(&["migrate", "--store", &url]).exits(1).says("another space called team");
    cluster.database.sql(&format!("UPDATE osmos.events SET body = '{{}}' WHERE seq = {}", claim.seq.0));
    server
        .scratch
        .run(&["verify", "--store", &url])
        .exits(1)
        .says(&format!("event {} is damaged", claim.seq));
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_restored_database_voids_its_tokens_and_uses_no_seq_again() {
    let mut cluster = Cluster::new(&[]);
    let ([token], url) = (cluster.space("team", ["ana"]).await, cluster.database.url());
    cluster.scratch.run(&["restore", "--store", &url]).exits(1).says("a node is running");
    (0..3).for_each(|index| cluster.drain(index));
    cluster.scratch.run(&["restore", "--store", &url]).ok();

    cluster.start(&[0]);
    assert_eq!(cluster.client(0, "team", &token).status().await.unwrap_err().code(), Code::Unauthenticated);
    assert!(cluster.client(0, "team", ADMIN).status().await.unwrap().head.0 > limits::RESTORE_SKIP);
    cluster.scratch.run(&["verify", "--store", &url]).ok();
}

#[test]
#[ignore = "it needs PostgreSQL"]
fn tls_and_passwords_are_checked_as_the_url_says() {
    let (mut database, scratch) = (ScratchDatabase::stopped(), Scratch::new());
    let certify = |name: &str, more: &str| {
        let script = format!(
            "openssl req -x509 -newkey rsa:2048 -noenc -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        scratch.start(scratch.program("sh").args(["-c", &script])).wait().ok();
    };
    certify("ours", "");
    certify("theirs", "");
    certify(
        "server",
        "-CA ours.crt -CAkey ours.key -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1",
    );
    ["server.crt", "server.key"].into_iter().for_each(|name| database.put(name, &scratch.read(name)));
    database.put(
        "pg_hba.conf",
        "host all osmos 127.0.0.1/32 trust\nhostssl all plain 127.0.0.1/32 scram-sha-256\n",
    );
    database.start(&["ssl=on"]);
    database.sql("CREATE ROLE plain LOGIN PASSWORD 's3cret'; CREATE SCHEMA osmos AUTHORIZATION plain");
    scratch.write("windows.crt", &format!("\u{feff}{}", scratch.read("ours.crt").replace('\n', "\r\n")));

    for (host, query, fault) in [
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=windows.crt", None),
        ("localhost", "hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert=ours.crt", None),
        ("127.0.0.1", "sslmode=require", None),
        ("db.example.com", "hostaddr=127.0.0.1", Some("UnknownIssuer")),
        ("db.example.com", "hostaddr=127.0.0.1&sslmode=prefer", None),
        (
            "localhost",
            "hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=ours.crt",
            Some("not valid for name"),
        ),
        ("127.0.0.1", "sslmode=require&sslrootcert=theirs.crt", Some("UnknownIssuer")),
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("127.0.0.1", "password=not-s3cret", Some("password authentication failed")),
    ] {
        let url = format!("postgres://plain@{host}:{}/postgres?{query}", database.port);
        let mut command = scratch.osmos(&["serve", "--listen", "127.0.0.1:0"]);
        let mut node = scratch.start(command.env("OSMOS_STORE", url).env("PGPASSWORD", "s3cret"));
        until("it listens or ends", || {
            node.stderr().contains("is listening") || node.child.try_wait().unwrap().is_some()
        });
        assert!(
            node.stderr().contains(fault.unwrap_or("is listening")) && !node.stderr().contains("s3cret"),
            "{}",
            node.stderr()
        );
    }
}

#[test]
#[ignore = "it needs PostgreSQL"]
fn with_no_token_set_one_node_is_used_as_a_server_on_sqlite_is() {
    let (database, scratch) = (ScratchDatabase::new(), Scratch::with(&[("team.toml", "preset = 'open'")]));
    let node =
        scratch.start(&mut scratch.osmos(&["serve", "--listen", "127.0.0.1:0", "--store", &database.url()]));
    until("it listens", || node.stderr().contains("is listening"));
    scratch.run(&["apply", "--admin"]).ok();
    scratch.run(&["post", "message", "hello", "--admin"]).ok();
    assert_eq!((scratch.events("message").len(), scratch.path(".osmos/log.db").exists()), (1, false));
}

#[test]
fn a_database_that_is_out_of_reach_is_an_error_and_no_other_store_is_made() {
    let (scratch, url) = (Scratch::new(), format!("postgres://me:s3cret@127.0.0.1:{}/ops", free_port()));
    let ran = scratch
        .run(&["serve", "--listen", "127.0.0.1:0", "--store", &url])
        .exits(1)
        .says("can't use PostgreSQL at");
    assert!(!ran.stderr.contains("s3cret") && !scratch.path(".osmos").exists());
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_log_that_loses_its_end_under_a_running_node_is_loaded_afresh() {
    let cluster = Cluster::new(&[]);
    let [token] = cluster.space("team", ["ana"]).await;
    let say = |key: &str| Draft { key: Some(key.into()), ..Draft::new(Kind::Message, json!({"text": key})) };
    let (ana, lose) = (
        cluster.client(0, "team", &token),
        "DELETE FROM osmos.keys; DELETE FROM osmos.events WHERE seq = (SELECT head FROM osmos.spaces)",
    );
    let lost = ana.post_one(say("lost")).await.unwrap();
    cluster.database.sql(&format!("{lose}; UPDATE osmos.spaces SET head = head - 1"));
    assert_eq!(ana.post_one(say("next")).await.unwrap().seq, lost.seq);
    cluster.scratch.run(&["verify", "--store", &cluster.database.url()]).ok();
}

#[test]
#[ignore = "it needs PostgreSQL"]
fn a_node_warns_of_another_admins_token_and_of_an_address_that_is_not_its_own() {
    let cluster = Cluster::new(&[]);
    let (url, nobody) = (cluster.database.url(), format!("127.0.0.1:{}", free_port()));
    let mut command =
        cluster.scratch.osmos(&["serve", "--listen", "127.0.0.1:0", "--store", &url, "--advertise", &nobody]);
    let odd = cluster.scratch.start(command.env("OSMOS_ADMIN_TOKEN", "the-token-of-another-medium"));
    until("it warns", || {
        ["another admin's token", "check --advertise"].iter().all(|part| odd.stderr().contains(part))
    });
    let backup = cluster.scratch.start(cluster.scratch.osmos(&["backup", "copy"]).env("OSMOS_STORE", url));
    backup.wait().exits(1).says("pg_dump");
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn an_erasure_says_what_only_the_operator_can_remove() {
    let cluster = Cluster::new(&[]);
    cluster.space("team", []).await;
    let admin = cluster.client(0, "team", ADMIN);
    let leak = admin.post_one(Draft::new(Kind::Message, json!({"text": "it is s3cret-word"}))).await.unwrap();
    let erase = Draft::new(Kind::Erase, json!({"event": leak.seq, "secret": "s3cret-word"}));
    let erasure = admin.post_one(erase).await.unwrap();
    assert!(erasure.text("remains").unwrap().contains("VACUUM FULL"), "{}", json!(erasure));
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn a_space_goes_out_of_a_database_and_into_another_beside_running_nodes() {
    let (origin, target) = (Cluster::new(&[]), Cluster::new(&[]));
    let [token] = origin.space("team", ["ana"]).await;
    let ana = origin.client(0, "team", &token);
    let claim = ana.post_one(Draft::new(Kind::Claim, json!({"text": "nul \0, größe"}))).await.unwrap();
    ana.upload("a.bin", &Default::default(), vec![0, 255]).await.unwrap();
    let scratch = &origin.scratch;
    let from = format!("{}?target_session_attrs=primary", origin.database.url());
    scratch.run(&["export", "team.jsonl", "--store", &from]).ok();

    let whole = scratch.read("team.jsonl");
    scratch.write("cut.jsonl", &whole[..whole.len() - 200]);
    let import = |file| {
        scratch.start(scratch.osmos(&["import", file]).env("OSMOS_STORE", target.database.url())).wait()
    };
    import("cut.jsonl").exits(1).says("this export can't be read");
    assert_eq!(target.database.sql("SELECT count(*) FROM osmos.spaces"), "0");
    import("team.jsonl").ok();
    import("team.jsonl").exits(1).says("another space called team");
    assert!(!scratch.path(".osmos").exists());

    let admin = target.client(1, "team", ADMIN);
    assert_eq!(admin.event(claim.seq).await.unwrap().id, claim.id);
    assert_eq!(admin.artifact("a.bin", &Default::default()).await.unwrap(), [0, 255]);
    assert_eq!(target.client(2, "team", &token).status().await.unwrap_err().code(), Code::Unauthenticated);
    scratch.run(&["import", "team.jsonl", "--data", "folder"]).ok();
}

#[tokio::test]
#[ignore = "it needs PostgreSQL"]
async fn one_token_for_metrics_gets_each_nodes_own_until_it_is_revoked() {
    let cluster = Cluster::new(&[]);
    let [agents] = cluster.space("team", ["ana"]).await;
    let admin = cluster.client(0, "team", ADMIN);
    let token = admin.issue(Holder::Metrics, false).await.unwrap().token;
    let scrape = async |index: usize, token: &str| {
        let url = format!("{}/metrics", cluster.nodes[index].url);
        let reply =
            osmos_client::http_client(&url).unwrap().get(url).bearer_auth(token).send().await.unwrap();
        (reply.status().as_u16(), reply.text().await.unwrap().contains("space=\"team\""))
    };
    for index in 0..3 {
        assert_eq!(scrape(index, &token).await, (200, cluster.writer("team") == Some(index)));
        assert_eq!(scrape(index, &agents).await, (403, false));
    }
    admin.revoke(Holder::Metrics, None).await.unwrap();
    for index in 0..3 {
        assert_eq!(scrape(index, &token).await, (401, false));
    }
}
