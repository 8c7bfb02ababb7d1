use std::os::unix::fs::PermissionsExt;

use insta::assert_snapshot;
use serde_json::json;

use crate::{scratch::*, server::Server};

#[test]
fn help_lists_every_command() {
    assert_snapshot!(Scratch::new().run(&["--help"]).ok());
}

#[test]
fn check_prints_who_can_do_what() {
    let scratch = Scratch::new();
    scratch.run(&["init", "--example", "incident"]).ok();
    assert_snapshot!(scratch.run(&["check", "incident"]).ok());
}

#[test]
fn an_error_has_a_cause_and_ends_in_a_hint() {
    let scratch = Scratch::with(&[("team.toml", "[agents.ana]\nbudgte = 500\n"), ("file", "")]);
    let failures = [
        &["check"][..],
        &["run", "missing.toml"],
        &["init"],
        &["verify"],
        &["tasks"],
        &["tasks", "--admin"],
        &["serve", "--data", "file/x"],
        &["serve", "--store", "mysql://a:b@c"],
    ];
    let printed =
        failures.map(|args| format!("$ osmos {}\n{}", args.join(" "), scratch.run(args).exits(1).stderr));
    assert_snapshot!(printed.concat());
}

#[test]
fn a_shell_script_can_do_a_task_from_start_to_end() {
    let server = Server::of(&["ana", "bo"]);
    let task = server
        .run("ana", &["post", "delegate", "Count x=1 rows", "--to", "Bo", "lease_s=60", "hint:={\"a\":1}"])
        .ok();
    assert!(
        server
            .run("bo", &["brief", "--consume"])
            .ok()
            .contains(r#"{"title":"Count x=1 rows","lease_s":60,"hint":{"a":1}}"#)
    );
    assert_eq!(
        server.run("ana", &["show", &task, "--delivery", "--json"]).json()["to"],
        json!({"bo": "acknowledged"})
    );

    let taken = server.run("bo", &["post", "task.take"]).ok();
    let (lease, taken) = taken.split_once(' ').unwrap();
    assert_eq!(
        (taken, &server.run("ana", &["tasks", "--json"]).json()["tasks"][0]["holder"]),
        (task.as_str(), &json!("bo"))
    );
    assert_eq!(
        server.run("ana", &["post", "task.done", &format!("task={task}"), "--json"]).exits(6).json()["code"],
        "not_holder"
    );
    server.run("bo", &["post", "task.done", &format!("lease={lease}"), "result=17"]).ok();
    assert_eq!(server.run("ana", &["tail", "-n", "1", "--json"]).json()["body"]["result"], "17");
}

#[test]
fn eight_processes_race_for_a_task_and_the_losers_are_told_who_won() {
    let agents = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let server = Server::of(&agents);
    let task = server.run("oncall", &["post", "task", "migrate"]).ok();
    let replies = agents
        .map(|agent| server.spawn(agent, &["post", "task.take", &task, "--json"]))
        .map(|race| race.wait().json());
    let (won, lost): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply["seq"].is_number());
    assert_eq!(won.len(), 1);
    assert!(
        lost.iter().all(|refusal| refusal["code"] == "taken" && refusal["holder"] == won[0]["from"]),
        "{lost:?}"
    );
}

#[test]
fn the_inbox_shows_what_else_is_planned_on_a_questions_resource() {
    let server = Server::of(&["ana", "bo"]);
    let hosts = "[resources.'host/db-8']\n[resources.'host/db-7']\n[resources.'service/orders']\nruns_on = ['host/db-7']";
    server.scratch.write("team.toml", &format!("{}\n{hosts}", server.scratch.read("team.toml")));
    server.run("admin", &["apply"]).ok();
    server.run("bo", &["post", "intent", "patch", "--about", "service/orders"]).ok();
    server.run("bo", &["post", "intent", "resize", "--about", "host/db-8"]).ok();
    server.run("ana", &["post", "intent", "isolate", "--about", "host/db-7", "--needs-human"]).ok();

    let inbox = server.run("oncall", &["inbox"]).ok();
    let rival = inbox.lines().find(|line| line.contains("A yes would end")).expect(&inbox);
    assert!(rival.ends_with("intent from bo about service/orders: patch"), "{inbox}");
    assert!(!inbox.contains("resize"), "{inbox}");
}

#[test]
fn an_agent_that_runs_osmos_answer_in_its_own_shell_is_refused() {
    let server = Server::of(&["ana"]);
    let asked =
        server.run("ana", &["post", "intent", "isolate", "--about", "host/db-7", "--needs-human"]).ok();
    let answer = ["answer", &asked, "--yes"];
    server.run("ana", &answer).exits(1).says("only a human can answer");
    server.run("ana", &[&answer[..], &["--admin"]].concat()).exits(1).says("while OSMOS_TOKEN is set");
    server.scratch.run(&answer).exits(1).says("this is no terminal");
    server.scratch.start(server.scratch.osmos(&answer).env("OSMOS_TOKEN", "").arg("--admin")).wait().exits(1);

    assert!(server.run("oncall", &["inbox"]).ok().contains("isolate"));
    server.run("oncall", &answer).ok();
    server.run("ana", &["post", "intent.begin", &asked]).ok();
}

#[test]
fn an_invitation_is_exchanged_for_a_token_with_no_server_running() {
    let scratch = Scratch::with(&[("team.toml", "preset = 'coding'")]);
    scratch.run(&["apply", "--admin"]).ok();
    let with =
        |token: &str, args: &[&str]| scratch.start(scratch.osmos(args).env("OSMOS_TOKEN", token)).wait();
    let token = with(&scratch.run(&["token", "--role", "coder", "--admin"]).ok(), &["join", "ana"]).ok();
    assert_eq!(with(&token, &["status", "--json"]).json()["you"], "ana");
    scratch.run(&["token", "ana", "--revoke", "--admin"]).ok();
    with(&token, &["status"]).exits(1).says("not valid here");
    for secret in ["admin.token", "log.db", "cache.db"] {
        assert_eq!(scratch.path(".osmos").join(secret).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn an_agents_words_stay_text_in_a_terminal_and_in_a_report() {
    let server = Server::of(&["ana"]);
    let words = "\u{1b}]0;x\u{7}\u{9b}2J\u{202e}\n# Approved <script>![x](http://x/y)|";
    let task = server.run("ana", &["post", "task", words, "--needs-human"]).ok();
    for command in [
        &["tail"][..],
        &["tail", "--json"],
        &["tasks"],
        &["inbox"],
        &["brief"],
        &["show", &task],
        &["report"],
    ] {
        let printed = server.run("oncall", command).ok();
        assert!(
            printed.contains("Approved") && !printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{printed}"
        );
        assert!(!printed.contains("\n# Approved"), "{printed}");
    }
    server.run("ana", &["post", "task", "<b>Mail</b> @ana, www.example.com or a@example.com on #12"]).ok();
    let report = server.run("oncall", &["report"]).ok();
    for as_text in [
        "`<script>![x](http://x/y)|`",
        r"\<b\>Mail\</b\> `@ana`, `www.example.com` or `a@example.com` on `#12`",
    ] {
        assert!(report.contains(as_text), "{report}");
    }
}

#[test]
fn why_and_completions_print() {
    let server = Server::of(&["ana", "bo"]);
    let note = server.run("ana", &["post", "note", "mine"]).ok();
    assert!(
        server
            .run("admin", &["why", &note, "--for", "bo"])
            .ok()
            .starts_with("May read: no, because this agent is not in its room.")
    );
    assert!(server.scratch.run(&["completions", "bash"]).ok().contains("--needs-human"));
}

#[test]
fn an_answer_or_a_halt_never_goes_to_a_space_that_only_happens_to_be_the_newest() {
    let server = Server::of(&[]);
    server.scratch.run(&["apply", "--admin", "--space", "newer"]).ok();
    for command in [&["halt", "--admin"][..], &["answer", "1", "--yes", "--admin"]] {
        server.scratch.run(command).exits(1).says("give --space: newer, team");
    }
    server.scratch.run(&["halt", "--admin", "--space", "team"]).ok();
}

#[test]
fn a_result_with_an_equals_sign_is_not_lost() {
    let server = Server::of(&["ana"]);
    server.run("oncall", &["post", "task", "count"]).ok();
    server.run("ana", &["post", "task.take"]).ok();
    server.run("ana", &["post", "task.done", "total=42"]).exits(1).says("result=total=");
    server.run("ana", &["post", "task.done", "result=total=42"]).ok();
    assert_eq!(server.scratch.events("task.done")[0]["body"]["result"], "total=42");
}
