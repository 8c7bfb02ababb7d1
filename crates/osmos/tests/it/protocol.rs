//! The commands for reactions, artifacts, votes and groups.

use serde_json::json;

use crate::{repo::assert_has, scratch::*, server::Server};

fn warnings(file: &str) -> String {
    Scratch::with(&[("team.toml", file)]).run(&["check", "--json"]).exits(0).json()["warnings"].to_string()
}

#[test]
fn check_finds_what_nobody_consumes_takes_or_reviews_and_loops_with_no_cap() {
    let file = r#"phases = ["idle"]
        agents = { ana = {}, bo = {} }
        types = { report = {}, signal = {} }
        allow = [{ who = "ana", post = ["task*", "artifact*", "report", "claim"], read = ["task", "claim", "artifact*"] }, { who = "bo", read = "claim" }]
        [reactions]
        ping = { when.type = "claim", task = { title = "t", class = "ping" } }
        pong = { when = { type = "task.done", where.task.class = "ping" }, task = { title = "t", class = "pong" } }
        lost = { when.type = "signal", task = { title = "t", takers = "bo" } }
        alone = { when.type = "claim", quorum = { agents = 2, window_s = 9 }, rounds = 1, task = { title = "t", artifact = "a" } }"#;
    let found = warnings(file);
    for part in [
        "nobody consumes report from ana",
        "nobody can take the tasks of the reaction lost",
        "lost waits for signal, which only the admin may post",
        "nobody can review what ana submits for the reaction alone",
        "alone needs 2 agents, and only 1 may signal",
        "a loop with no cap goes through ping, pong:",
        "no reaction is for the phase idle",
    ] {
        assert_has(&found, part);
    }
    assert!(!warnings(&file.replace("ping = { when", "ping = { rounds = 3, when")).contains("loop"));
    for (preset, _) in osmos_team::PRESETS {
        assert_eq!(warnings(&format!("preset = '{preset}'")), "[]", "{preset}");
    }
}

#[test]
fn check_draws_the_graph_in_which_a_name_stays_a_label() {
    let file = "preset = 'project'\n[reactions.odd]\nwhen = { type = 'request', about = 'a/\"]) --> <b>' }\nrounds = 1\ntask.title = 't'";
    let scratch = Scratch::with(&[("team.toml", file)]);
    assert_has(
        &scratch.run(&["check"]).ok(),
        "build (each of version.text.files, at most 1×) ─▶ engineer-1, engineer-2 ─▶ reviewed by qa",
    );
    assert_has(&scratch.run(&["check", "--graph"]).ok(), "a/#34;#93;) --#62; #60;b#62;");
}

#[test]
fn a_slip_in_a_reaction_is_an_error_with_its_line() {
    for (lines, cause) in [
        ("when = { typ = 'claim' }\ntask.title = 't'", "type"),
        ("when = { type = 'clam' }\ntask.title = 't'", "claim"),
        ("phase = 'build'\ntask.title = 't'", "no phase is called"),
        ("task = { title = '{item.a}' }\nwhen.type = 'claim'", "there is no list"),
        ("task = { title = '{@form}' }\nwhen.type = 'claim'", "@from"),
        ("task = { title = 't', takers = 'role:enginer' }\nwhen.type = 'claim'", "no role is called"),
        ("when = { type = 'claim', where.odds = { '>' = 'high' } }\ntask.title = 't'", "comparison"),
    ] {
        Scratch::with(&[("team.toml", &format!("[reactions.r]\n{lines}"))])
            .run(&["check"])
            .exits(1)
            .says("line 2")
            .says(cause);
    }
}

#[test]
fn a_large_file_is_submitted_reviewed_verified_and_written_out_over_nothing() {
    let server = Server::of(&["ana", "bo"]);
    let (scratch, bytes) = (&server.scratch, Vec::from_iter((0..9 << 20).map(|at: u32| at as u8)));
    std::fs::write(scratch.path("model.bin"), &bytes).unwrap();
    let version = server.run("ana", &["submit", "model.bin", "--as", "data/model.bin"]).ok();
    server.run("ana", &["post", "artifact.submitted", "artifact=draft.md", "not yet"]).ok();
    server.run("bo", &["post", "artifact.approved", &format!("version={version}")]).ok();

    std::fs::create_dir_all(scratch.path("out/data")).unwrap();
    scratch.write("out/data/model.bin", "the user's own");
    server.run("bo", &["artifacts", "--out", "out"]).exits(0).says("left out: 1");
    assert!(
        std::fs::read(scratch.path("out/data/model.bin")).unwrap() == bytes
            && !scratch.path("out/draft.md").exists()
    );
    assert_eq!(
        (scratch.read("out/data/model.bin.~1~"), server.run("bo", &["artifacts", "draft.md"]).stdout),
        ("the user's own".into(), "not yet".into())
    );

    std::fs::File::create(scratch.path("huge")).unwrap().set_len((64 << 20) + 1).unwrap();
    server.run("ana", &["submit", "huge"]).exits(1).says("too large");
    scratch.run(&["verify"]).ok();
    let blob = std::fs::read_dir(scratch.path(".osmos/blobs")).unwrap().next().unwrap().unwrap().path();
    std::fs::write(blob, "changed").unwrap();
    scratch.run(&["verify"]).exits(1).says("missing or changed");
    server.run("bo", &["artifacts", "data/model.bin"]).exits(1).says("missing or damaged");
}

#[test]
fn a_vote_and_a_transfer_of_command_go_on_after_the_server_is_killed() {
    let mut server = Server::of(&["ana", "bo", "cy"]);
    let proposal = format!(
        "proposal={}",
        server.run("ana", &["post", "proposal", "Ship?", r#"options=["yes","no"]"#]).ok()
    );
    server.run("ana", &["post", "vote", &proposal, "no", "reason=too soon"]).ok();
    server.run("ana", &["post", "group.form", "the launch", r#"members=["bo"]"#]).ok();
    server.run("ana", &["post", "group.handover", "agent=bo", "all is well"]).ok();
    server.start("");

    assert_has(&server.run("bo", &["groups"]).ok(), "lead    ana, until bo accepts");
    server.run("bo", &["brief", "--consume"]).ok();
    server.run("bo", &["post", "group.accept"]).ok();
    assert_eq!(server.run("ana", &["groups", "--json"]).json()["groups"][0]["lead"], "bo");
    ["bo", "cy"].iter().for_each(|agent| _ = server.run(agent, &["post", "vote", &proposal, "yes"]).ok());
    assert_eq!(server.scratch.events("decision")[0]["body"]["tally"], json!({"yes": 2, "no": 1}));
    assert_has(&server.run("admin", &["report"]).ok(), "ana voted for no: too soon");
    assert_has(&server.run("cy", &["who", "sql"]).ok(), "0.50 ± 0.29  0 of 0");
}
