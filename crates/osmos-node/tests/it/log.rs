use osmos_model::{Code, Seq, limits};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

#[test]
fn a_key_makes_a_retry_safe_for_good() {
    let mut team = Team::of(["ana", "bo"]);
    let alert = draft("claim").and("a", 1).and("b", 2).with("key", "alert-1");
    let first = team.event("ana", alert.clone());
    team.advance(2 * limits::CLAIM_TTL_S);
    team.restart();

    let reordered = draft("claim").and("b", 2).and("a", 1).with("key", "alert-1");
    let retry = team.try_post("ana", reordered.with("ack", team.brief("ana", json!({})).receipt)).unwrap();
    assert!(retry.replayed);
    assert_eq!(retry.events, [first]);
    assert_eq!(team.code("ana", alert.clone().and("a", 3)), Code::KeyReused);
    assert!(!team.try_post("bo", alert).unwrap().replayed, "keys are each sender's own");
}

#[test]
fn a_refusal_uses_no_key() {
    let team = Team::of(["ana", "bo"]);
    assert_eq!(team.code("ana", draft("task.take").with("key", "k")), Code::NothingReady);
    team.post("bo", task("sweep"));
    assert!(!team.try_post("ana", draft("task.take").with("key", "k")).unwrap().replayed);
}

#[test]
fn replaying_a_take_or_an_intent_whose_lease_has_ended_is_refused() {
    let team = Team::of(["ana"]);
    let holds = [take(team.post("ana", task("sweep"))).with("key", "t"), intent(DB).with("key", "i")];
    for hold in &holds {
        assert_eq!(team.post("ana", hold.clone()), team.post("ana", hold.clone()));
    }
    team.advance(limits::LEASE_S);
    holds.into_iter().for_each(|hold| assert_eq!(team.code("ana", hold), Code::NotHolder));
}

#[test]
fn an_array_commits_whole_or_not_at_all() {
    let team = Team::of(["ana"]);
    let head = team.head();
    let refusal = team.refusal("ana", [task("sweep"), draft("task.take"), message("hi").to("nobody")]);
    assert_eq!((refusal.code, refusal.facts.index, team.head()), (Code::UnknownAgent, Some(2), head));

    let turn = [
        task("sweep").with("key", "a"),
        draft("task.take").with("key", "b"),
        draft("task.done").with("key", "c"),
    ];
    let events = team.try_post("ana", turn.clone()).unwrap().events;
    assert_eq!((events[2].cites("task"), &events[2].parents), (Some(events[0].seq), &vec![events[0].seq]));
    assert_eq!(team.try_post("ana", turn).unwrap().events, events);
}

#[test]
fn bodies_come_back_exact() {
    let mut team = Team::of(["ana"]);
    let body = json!({"id": u64::MAX, "low": i64::MIN, "ratio": 0.1 + 0.2, "text": "\u{0}\u{2028}🦀", "z": null, "a": []});
    team.post("ana", draft("claim").with("body", &body));
    team.restart();
    assert_eq!(json!(team.log("ana")[0].body).to_string(), body.to_string());
}

#[test]
fn input_past_a_limit_is_refused() {
    let team = Team::of(["ana"]);
    let nested = |levels| (1..levels).fold(json!({}), |inner, _| json!({"a": inner}));
    team.post("ana", draft("claim").with("body", nested(limits::BODY_LEVELS)));
    team.post("ana", message(&"x".repeat(limits::BODY_BYTES - r#"{"text":""}"#.len())));
    for past in [
        draft("claim").with("body", nested(limits::BODY_LEVELS + 1)),
        draft("claim").with("body", nested(300)),
        message(&"x".repeat(limits::BODY_BYTES)),
        claim(DB, &"x".repeat(limits::FINDING_BYTES)),
        message("hi").with("key", "k".repeat(limits::LABEL_BYTES + 1)),
        Value::from(vec![message("hi"); limits::BATCH_DRAFTS + 1]),
    ] {
        assert_eq!(team.code("ana", past), Code::TooLarge);
    }
}

#[test]
fn a_malformed_draft_is_refused_with_its_cause_and_a_hint() {
    let team = Team::of(["ana"]);
    for (bad, said) in [
        (draft("mesage"), "did you mean \"message\""),
        (draft("message"), "missing field `text`"),
        (message("hi").with("abuot", ["x"]), "did you mean \"about\""),
        (message("hi").with("parents", [999]), "no event #999"),
        (message("hi").with("room", "mian"), "did you mean \"main\""),
        (task("x").and("lease_s", 0), "at least 1 second"),
        (task("x").and("lease_s", -5), "body.lease_s"),
        (task("x").and("after", [Seq(1)]), "no event #1"),
        (intent(DB).and("ttl", 60), "write `ttl_s`"),
        (intent(DB).and("start", "soon"), "+3m"),
        (intent(DB).and("mode", "shard"), "did you mean \"shared\""),
        (intent("a/../b"), "has a .. in it"),
        (draft("intent").and("action", "x"), "has no `about`"),
        (message("hi").with("ack", "rAAAAAAAAAAAAAAAAAAAA"), "not a receipt"),
    ] {
        let refusal = team.refusal("ana", bad);
        assert_eq!(refusal.code, Code::Invalid, "{refusal}");
        assert_says(&refusal.to_string(), said);
    }
}

#[test]
fn a_declared_type_is_checked_against_its_schema() {
    let types = "[types.deploy]\nschema = { type = 'object', required = ['build'], properties.build.type = 'integer' }";
    let team = Team::with(["ana"], &format!("{OPEN}{types}"));
    team.post("ana", draft("deploy").and("build", 7));
    assert_says(&team.refusal("ana", draft("deploy").and("build", "seven")).detail, "body.build");
    assert_eq!(team.code("ana", draft("deploy")), Code::Invalid);
}

#[test]
fn a_schema_may_refer_to_nothing_outside_itself() {
    let team = Team::of(["ana"]);
    let folder = tempfile::tempdir().unwrap();
    let outside = folder.path().join("schema.json");
    std::fs::write(&outside, "{}").unwrap();
    let file = format!("[types.deploy]\nschema = {{ '$ref' = 'file://{}' }}", outside.display());
    assert_eq!(
        team.run(team.node.set_team("other", ADMIN, file.as_bytes())).unwrap_err().code,
        Code::Invalid
    );
    assert_eq!(team.node.caller("other", ADMIN).err().unwrap().code, Code::NotFound);
}

#[test]
fn idling_writes_nothing() {
    let team = Team::of(["ana", "bo"]);
    team.post("ana", [claim(DB, "fine"), task("sweep"), draft("task.take")]);
    let mut receipts = [team.read("ana").receipt, team.read("bo").receipt];
    let head = team.head();
    for round in 0..20 {
        for (agent, receipt) in ["ana", "bo"].into_iter().zip(&mut receipts) {
            *receipt =
                team.brief(agent, json!({"ack": receipt, "wait_s": 50, "fresh": round % 2 == 0})).receipt;
            team.renew(agent);
        }
    }
    assert_eq!(team.head(), head);
}

#[test]
fn a_schema_too_deep_to_be_read_back_is_refused() {
    let team = Team::of(["ana"]);
    let file = format!("[types.x.schema.default{0}]\nb{0} = 1", ".a".repeat(70));
    assert_eq!(team.run(team.node.set_team(SPACE, ADMIN, file.as_bytes())).unwrap_err().code, Code::Invalid);
}

#[test]
fn replaying_an_array_is_refused_if_a_hold_in_it_has_lapsed() {
    let team = Team::of(["ana"]);
    let turn = [intent(DB).with("key", "a"), release(team.post("ana", intent("other"))).with("key", "b")];
    team.post("ana", turn.clone());
    team.advance(limits::INTENT_TTL_S);
    assert_eq!(team.code("ana", turn), Code::NotHolder);
}

#[test]
fn the_name_that_json_could_not_read_back_is_refused_as_a_field_and_kept_as_text() {
    let team = Team::of(["ana"]);
    let name = osmos_model::body::RESERVED_NAME;
    for refused in [
        message("hi").and(name, "x"),
        message("hi").and("list", json!([{"first": 1, name: "x"}])),
        draft("proposal").and("question", "Which?").and("options", [name, "no"]),
    ] {
        assert_eq!(team.refusal("ana", refused).code, Code::Invalid);
    }
    assert_eq!(team.event("ana", message(name)).text("text"), Some(name));
}
