use osmos_model::{Code, Seq};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const ANALYSTS: &str = "[[allow]]\nwho = ['ana', 'oncall']\npost = ['*']\nread = ['*']\n";

fn finding() -> Value {
    claim(DB, "40 GB outbound").and("conclusion", "theft").and("topic", "traffic").with("key", "secret-key")
}

#[test]
fn with_no_rule_posts_are_denied_and_reads_are_empty() {
    let team = Team::with(["ana", "bo"], ANALYSTS);
    let hidden = team.post("ana", finding());
    assert_eq!(team.code("bo", message("hi")), Code::Denied);
    assert_eq!(team.log("bo"), []);
    let brief = team.brief("bo", json!({}));
    assert_eq!((brief.text.as_str(), brief.omitted), ("", 0));
    assert_eq!(team.code("ana", message("hi").to("bo")), Code::Unreachable);

    let said = |seq: Seq| {
        team.run(team.caller("bo").event(seq)).unwrap_err().to_text().replace(&seq.to_string(), "#N")
    };
    assert_eq!(said(hidden), said(Seq(999)));
}

#[test]
fn fields_are_gated_in_every_read() {
    let team = Team::with(
        ["ana", "bo"],
        &format!("{ANALYSTS}[[allow]]\nwho = 'bo'\npost = 'intent*'\nread = 'claim'\nfields = ['evidence']"),
    );
    let seq = team.post("ana", finding());
    assert_eq!(json!(team.log("bo")[0].body), json!({"evidence": "40 GB outbound", "topic": "traffic"}));
    for read in [
        json!(team.log("bo")),
        json!(team.run(team.caller("bo").event(seq)).unwrap()),
        json!(team.brief("bo", json!({}))),
        json!(team.brief("bo", json!({"fresh": true}))),
        json!(team.refusal("bo", intent(DB))),
    ] {
        let read = read.to_string();
        assert!(read.contains("40 GB") && !read.contains("theft") && !read.contains("secret-key"), "{read}");
    }
}

#[test]
fn a_subscription_accepts_evidence_and_not_the_conclusion() {
    let team = Team::with(
        ["ana", "bo"],
        &format!("{OPEN}[[subscribe]]\nwho = 'bo'\ntypes = 'claim'\nfields = ['evidence']"),
    );
    team.post("ana", finding());
    let text = team.read("bo").text;
    assert!(text.contains("40 GB") && !text.contains("theft"), "{text}");
}

#[test]
fn the_mediums_own_names_and_types_are_reserved_under_a_star() {
    let team = Team::of(["ana"]);
    for r#type in
        ["notice", "ack", "team.set", "token.issued", "task.closed", "decision", "osmos.said", "NOTICE"]
    {
        assert_eq!(team.code("ana", draft(r#type)), Code::Denied, "{type}");
    }
    assert_eq!(team.code("ana", message("hi").with("from", "oncall")), Code::Invalid);
    assert!(team.log("oncall").is_empty(), "bookkeeping is the admin's alone");
}

#[test]
fn rooms_are_closed_to_those_outside_them() {
    let team = Team::with(["ana", "bo", "cy"], &format!("{OPEN}[rooms.security]\nmembers = ['ana', 'bo']"));
    let closed = team.post("ana", message("closed").with("room", "Security"));
    assert_eq!(&*team.event("ana", message("pair").to("bo")).room, "ana+bo");
    assert_eq!(&*team.event("bo", draft("reply").and("event", closed).and("text", "seen")).room, "security");
    team.post("ana", draft("note").and("text", "mine"));
    assert_eq!((team.log("cy").len(), team.log("bo").len()), (0, 3));

    assert_eq!(team.code("cy", message("hi").with("room", "security")), Code::Denied);
    assert_eq!(team.code("cy", message("hi").with("room", "ana+bo")), Code::Denied);
    assert_eq!(team.code("ana", message("hi").with("room", "security").to("cy")), Code::Unreachable);
    assert_eq!(&*team.event("ana", claim(DB, "a finding").to("bo")).room, "main");
}

#[test]
fn an_asker_reads_its_replies_and_outcomes_with_no_rule() {
    let team = Team::with(
        ["ana", "bo"],
        &format!("{ANALYSTS}[[allow]]\nwho = 'bo'\npost = ['request', 'delegate', 'message']"),
    );
    let asked = team.post("bo", draft("request").to("ana").and("text", "which host?"));
    let given = team.post("bo", delegate("ana", "look"));
    let raised = team.post("bo", message("may I?").for_human());
    team.post(
        "ana",
        [
            draft("reply").and("event", asked).and("text", "db-7"),
            take(given),
            done(given).and("result", "clean"),
        ],
    );
    team.post("oncall", answer(raised, true).and("text", "go on"));
    let text = team.read("bo").text;
    ["db-7", "clean", "go on"].into_iter().for_each(|part| assert_says(&text, part));
    assert!(!text.contains("task.take"), "{text}");
}

#[test]
fn a_sender_learns_what_its_event_costs() {
    let team = Team::of(["ana", "bo", "cy"]);
    let text = "word ".repeat(400);
    let (broadcast, direct) = (
        team.try_post("ana", message(&text)).unwrap().cost,
        team.try_post("ana", message(&text).to("bo")).unwrap().cost,
    );
    assert_eq!((broadcast.readers, direct.readers), (3, 1));
    assert!((400..600).contains(&direct.tokens) && broadcast.tokens == 3 * direct.tokens, "{direct:?}");
}

#[test]
fn a_team_can_refuse_broadcasts_that_add_nothing_but_never_a_first_finding() {
    let team = Team::with(["ana", "bo"], &format!("{OPEN}[guards]\nrefuse_repeats = true"));
    team.post("ana", [claim(DB, "ok"), message("the build is red")]);
    for nothing in [claim(DB, "ok"), message("the build is red"), message("Thanks, all!")] {
        assert_eq!(team.code("bo", nothing), Code::Redundant);
    }
    team.post("bo", [claim("host/db-8", "ok"), claim(DB, "thanks"), message("the build is red").to("ana")]);
}

#[test]
fn why_names_the_gate_or_the_score() {
    let rules = format!(
        "{ANALYSTS}[[allow]]\nwho = 'bo'\nread = 'claim'\n[[subscribe]]\nwho = 'bo'\nabout = ['host']"
    );
    let team = Team::with(["ana", "bo"], &rules);
    let why = |draft| team.run(team.caller("admin").why(team.post("ana", draft), "bo")).unwrap();

    let (gated, wanted, unwanted) = (why(message("hi")), why(claim(DB, "hot")), why(claim("file/a", "long")));
    assert!(!gated.readable && gated.gate.contains("no [[allow]] rule"), "{gated:?}");
    assert!(wanted.shown && wanted.score["subscription"] > 0.0, "{wanted:?}");
    assert!(
        unwanted.readable && !unwanted.shown && unwanted.verdict.contains("no subscription"),
        "{unwanted:?}"
    );
    assert_eq!(team.run(team.caller("oncall").why(team.head(), "bo")).unwrap_err().code, Code::Denied);
}

#[test]
fn a_subscriptions_fields_never_blank_what_is_sent_to_the_subscriber() {
    let team = Team::with(["ana", "bo"], &format!("{OPEN}[[subscribe]]\nwho = 'bo'\nfields = ['evidence']"));
    team.post("ana", delegate("bo", "sweep the disk"));
    assert_says(&team.read("bo").text, "sweep the disk");
}
