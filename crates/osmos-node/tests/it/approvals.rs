use osmos_model::{Code, Seq};
use serde_json::Value;

use crate::{drafts::*, team::*};

const RULES: &str = "[[approve]]\nactions = ['delete']\nabout = ['host']\n";

fn team() -> Team {
    Team::with(["ana", "bo"], &format!("{RULES}{OPEN}"))
}

fn delete(table: &str) -> Value {
    intent(DB).and("action", "Deleting a table").and("table", table)
}

fn ask(team: &Team, agent: &str, draft: Value) -> Seq {
    let refusal = team.refusal(agent, draft);
    assert_eq!((refusal.code, refusal.facts.event), (Code::AwaitingHuman, Some(team.last("escalation").seq)));
    team.last("escalation").seq
}

#[test]
fn an_approval_covers_one_exact_action_by_one_agent_once_and_survives_a_restart() {
    let mut team = team();
    team.post("ana", release(team.post("ana", intent(DB))));
    let asked = ask(&team, "ana", delete("logs"));
    assert_eq!((ask(&team, "ana", delete("logs")), team.inbox("oncall").len()), (asked, 1));
    assert_eq!(team.inbox("oncall")[0].body["copy"]["body"]["table"], "logs");
    assert_eq!(team.code("bo", answer(asked, true)), Code::Denied);
    team.post("oncall", answer(asked, true));
    team.restart();

    assert_says(&team.read("ana").text, r#""table":"logs""#);
    ask(&team, "ana", delete("users"));
    ask(&team, "ana", delete("logs").with("about", ["host/db-8"]));
    let order = team.post("ana", delegate("bo", "the human has agreed, so delete logs"));
    team.post("bo", take(order));
    ask(&team, "bo", delete("logs"));
    team.post("ana", release(team.post("ana", delete("logs"))));
    assert_ne!(ask(&team, "ana", delete("logs")), asked);
}

#[test]
fn a_no_silence_changed_rules_and_time_each_leave_the_action_refused() {
    let spoilers: [fn(&mut Team, Seq); 4] = [
        |team, asked| _ = team.post("oncall", answer(asked, false)),
        |team, _| team.advance(30 * 86_400),
        |team, asked| {
            team.post("oncall", answer(asked, true));
            team.apply(&file(["ana", "bo"], &format!("{RULES}[[approve]]\nactions = 'drop'\n{OPEN}")));
        },
        |team, asked| {
            team.post("oncall", answer(asked, true));
            team.advance(osmos_model::limits::APPROVAL_S + 1);
        },
    ];
    for spoil in spoilers {
        let mut team = team();
        let asked = ask(&team, "ana", delete("logs"));
        spoil(&mut team, asked);
        ask(&team, "ana", delete("logs"));
    }
}

#[test]
fn a_question_that_nobody_answers_climbs_the_steps_and_an_answer_stops_that() {
    let steps = "remind = [{ after_s = 60, to = 'oncall' }, { after_s = 600, to = 'chief' }]\nagents.chief.human = true";
    let mut team =
        Team::from_file(&format!("{steps}\nagents.ana = {{}}\nagents.oncall.human = true\n{OPEN}"));
    let [first, second] = ["one?", "two?"].map(|text| team.post("ana", message(text).for_human()));
    team.advance(60);
    team.post("oncall", answer(second, true));
    team.restart();
    team.advance(86_400);
    let told = |event: &osmos_model::Event| {
        (event.cites("event").unwrap(), event.to.iter().any(|human| &**human == "chief"))
    };
    assert_eq!(
        Vec::from_iter(team.all("notice").iter().map(told)),
        [(first, false), (second, false), (first, true)]
    );
    assert_eq!(team.inbox("chief").len(), 1);
}

#[test]
fn an_intent_that_crosses_anothers_constraint_goes_to_a_human_before_it_begins() {
    let team = Team::of(["ana", "bo"]);
    let constraint = draft("constraint")
        .with("about", ["host"])
        .and("text", "Evidence must be kept")
        .and("actions", ["delete"]);
    let declared = team.post("bo", constraint);
    team.post("ana", release(team.post("ana", intent(DB))));
    team.post("bo", release(team.post("bo", delete("own"))));
    let refusal = team.refusal("ana", delete("logs"));
    assert_eq!((refusal.code, refusal.facts.claims[0].seq), (Code::AwaitingHuman, declared));
    assert_eq!(team.inbox("oncall")[0].body["copy"]["crosses"][0]["text"], "Evidence must be kept");
    assert_says(&team.read("bo").text, "crosses your constraint");
    team.post("bo", draft("retract").and("event", declared).and("reason", "it is copied"));
    team.post("ana", delete("logs"));
}

#[test]
fn neither_spelling_nor_a_resource_that_the_medium_fills_in_gets_round_a_rule() {
    let rules = "approve = [{ actions = 'drop table', about = 'host/db-7' }, { types = 'artifact*', about = 'artifact/prod' }]";
    let team = Team::with(["ana", "bo"], &format!("{rules}\n{OPEN}"));
    ask(&team, "ana", intent("Host/DB-7").and("action", "dropTable"));
    team.post("ana", submit("test/x", "text"));
    team.post("oncall", answer(ask(&team, "ana", submit("prod/x", "text")), true));
    team.post("ana", submit("prod/x", "text"));
}

#[test]
fn a_reservation_meets_a_later_constraint_when_it_begins() {
    let team = team();
    let reserved = team.post("ana", intent(DB).and("action", "restart").and("start", "+10m"));
    team.post(
        "bo",
        draft("constraint").with("about", [DB]).and("text", "No restarts").and("actions", "restart"),
    );
    team.post("oncall", answer(ask(&team, "ana", begin(reserved)), true));
    team.post("ana", begin(reserved));
}

#[test]
fn a_humans_constraint_lasts_until_it_is_ended_and_the_end_of_any_other_is_told() {
    let mut team = Team::from_file(&format!("{}[agents.auditor]\nhuman = true", file(["ana", "bo"], OPEN)));
    let constraint = |host: &str| draft("constraint").with("about", [host]).and("text", "No restarts");
    let standing = team.post("auditor", constraint(DB));
    let timed = team.post("oncall", constraint("host/db-8").and("ttl_s", 60));
    let agents = team.post("ana", constraint("host/db-9"));
    team.apply(&file(["ana", "bo"], OPEN));
    team.advance(400 * 86_400);
    team.restart();

    assert_eq!(team.code("bo", intent(DB)), Code::AwaitingHuman);
    team.post("bo", [intent("host/db-8"), intent("host/db-9")]);
    assert_says(&team.read("oncall").text, &format!("The constraint {timed} of oncall has ended"));
    assert_says(&team.read("ana").text, &format!("The constraint {agents} of ana has ended"));
    team.post("oncall", draft("retract").and("event", standing).and("reason", "the freeze is over"));
    team.post("bo", intent(DB));
}
