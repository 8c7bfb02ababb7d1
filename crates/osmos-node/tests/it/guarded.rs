//! What the medium does for the calls of agents that read no briefs, as a guard posts them.

use osmos_model::{Code, Drafts, Event, Refusal, api::PostQuery, limits};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

fn call(tool: &str) -> [Value; 2] {
    let args = json!({"host": "db-7"});
    [
        intent(DB).and("action", format!("call {tool}")).and("args", &args),
        draft("agent.call").and("tool", tool).and("args", args).and("held", true),
    ]
}

fn post(team: &Team, agent: &str, drafts: [Value; 2], query: PostQuery) -> Result<Vec<Event>, Refusal> {
    let drafts = Drafts::parse(Value::from(Vec::from(drafts)).to_string().as_bytes()).unwrap();
    team.run(team.caller(agent).post_with(drafts, query)).map(|posted| posted.events)
}

fn attempt(team: &Team, agent: &str, drafts: [Value; 2]) -> Result<Vec<Event>, Refusal> {
    post(team, agent, drafts, PostQuery { ack_shown: Some(true), ..PostQuery::default() })
}

fn code(team: &Team, agent: &str, tool: &str) -> Code {
    attempt(team, agent, call(tool)).unwrap_err().code
}

fn make(team: &Team, agent: &str, tool: &str) {
    let events = attempt(team, agent, call(tool)).unwrap();
    assert_eq!(events[1].cites("intent"), Some(events[0].seq));
    team.post(agent, release(events[0].seq));
}

#[test]
fn only_the_call_that_was_shown_a_finding_acknowledges_it_and_only_for_a_while() {
    let team = Team::of(["ana", "bo", "cy"]);
    team.post("bo", claim(DB, "40 GB outbound"));
    assert_eq!(code(&team, "ana", "restart"), Code::StaleView);
    assert_eq!(code(&team, "ana", "wipe"), Code::StaleView);
    assert_eq!(code(&team, "cy", "restart"), Code::StaleView);

    team.advance(limits::SHOWN_S);
    assert_eq!(code(&team, "ana", "restart"), Code::StaleView);
    make(&team, "ana", "restart");
}

#[test]
fn a_retry_whose_refusal_was_lost_acknowledges_nothing() {
    let team = Team::of(["ana", "bo"]);
    team.post("bo", claim(DB, "40 GB outbound"));
    let keyed = |key: &str| {
        let [intent, call] = call("restart");
        [intent.with("key", key), call]
    };
    for _ in 0..2 {
        assert_eq!(attempt(&team, "ana", keyed("first")).unwrap_err().code, Code::StaleView);
    }
    attempt(&team, "ana", keyed("second")).unwrap();
}

#[test]
fn two_calls_of_one_agent_conflict_though_its_other_intents_do_not() {
    let team = Team::of(["ana"]);
    team.post("ana", intent(DB));
    let first = attempt(&team, "ana", call("restart")).unwrap()[0].seq;
    let refusal = attempt(&team, "ana", call("wipe")).unwrap_err();
    assert_eq!((refusal.code, refusal.facts.event), (Code::Conflict, Some(first)));
}

#[test]
fn a_call_cannot_pass_an_approval_by_claiming_to_be_held() {
    let team = Team::with(["ana"], &format!("[[approve]]\nactions = ['wipe']\n{OPEN}"));
    let [_, wipe] = call("wipe");
    assert_eq!(team.code("ana", wipe.clone()), Code::NotHolder);
    let [harmless, _] = call("restart");
    assert_eq!(team.code("ana", [harmless, wipe]), Code::NotHolder);
}

#[test]
fn one_refusal_has_both_the_pending_approval_and_the_findings() {
    let team = Team::with(["ana", "bo"], &format!("[[approve]]\nactions = ['wipe']\n{OPEN}"));
    let finding = team.post("bo", claim(DB, "40 GB outbound"));
    let refusal = attempt(&team, "ana", call("wipe")).unwrap_err();
    assert_eq!((refusal.code, refusal.facts.claims[0].seq), (Code::AwaitingHuman, finding));

    team.post("oncall", answer(refusal.facts.event.unwrap(), true));
    make(&team, "ana", "wipe");
    assert_eq!(code(&team, "ana", "wipe"), Code::AwaitingHuman);
}

#[test]
fn a_humans_no_reaches_the_next_try_and_outlasts_a_restart() {
    let mut team = Team::with(["ana"], &format!("[[approve]]\nactions = ['wipe']\n{OPEN}"));
    let question = attempt(&team, "ana", call("wipe")).unwrap_err().facts.event.unwrap();
    team.post("oncall", answer(question, false).and("text", "Not during the audit"));
    team.restart();

    let refusal = attempt(&team, "ana", call("wipe")).unwrap_err();
    assert_eq!(refusal.code, Code::Denied);
    assert_says(&refusal.to_text(), "Not during the audit");
    assert!(team.inbox("oncall").is_empty());
    team.advance(limits::REFUSED_CALL_S);
    assert_eq!(code(&team, "ana", "wipe"), Code::AwaitingHuman);
}

#[test]
fn a_call_that_has_caught_up_passes_though_a_human_was_asked_about_it() {
    let team = Team::of(["ana", "bo"]);
    let mut codes = Vec::new();
    for number in 0..=limits::STALE_RETRIES {
        team.post("bo", claim(DB, &format!("Finding number {number}")));
        codes.push(code(&team, "ana", "restart"));
    }
    assert_eq!(codes.last(), Some(&Code::AwaitingHuman));
    assert_eq!(code(&team, "ana", "restart"), Code::StaleView);
    make(&team, "ana", "restart");
}

#[test]
fn a_shadow_asks_nobody_and_stops_only_other_shadows() {
    let team = Team::with(["ana", "bo"], &format!("[[approve]]\nactions = ['wipe']\n{OPEN}"));
    let in_shadow = |agent: &str, tool: &str| {
        let [intent, call] = call(tool);
        post(
            &team,
            agent,
            [intent.and("shadow", true), call],
            PostQuery { quiet: Some(true), ..PostQuery::default() },
        )
    };
    let head = team.head();
    assert_eq!(in_shadow("ana", "wipe").unwrap_err().code, Code::AwaitingHuman);
    assert_eq!(team.head(), head);

    in_shadow("ana", "restart").unwrap();
    assert_eq!(in_shadow("bo", "restart").unwrap_err().code, Code::Conflict);
    make(&team, "bo", "restart");
    team.advance(limits::INTENT_TTL_S);
    assert!(team.all("claim").is_empty());
}

#[test]
fn an_open_incident_is_a_finding_and_can_make_a_change_need_approval() {
    let team = Team::with(["ana", "bo", "pager"], &format!("[[approve]]\nduring_incidents = true\n{OPEN}"));
    make(&team, "ana", "restart");
    let alert = |status: &str| {
        draft("incident.alert")
            .and("status", status)
            .and("labels", json!({"alertname": "Leak", "instance": "db-7:9100"}))
    };
    let fired = team.event("pager", alert("firing"));
    team.post("pager", alert("resolved"));

    let refusal = attempt(&team, "ana", call("restart")).unwrap_err();
    assert_eq!((refusal.code, refusal.facts.claims[0].seq), (Code::AwaitingHuman, fired.seq));
    let looking = intent(DB).and("mode", "shared");
    assert_eq!(team.code("bo", looking.clone()), Code::StaleView);
    team.post("bo", release(team.insist("bo", looking).unwrap()));

    team.post(
        "oncall",
        draft("group.dissolve").and("group", fired.cites("incident")).and("summary", "It is over"),
    );
    make(&team, "ana", "patch");
    make(&team, "pager", "patch");
}
