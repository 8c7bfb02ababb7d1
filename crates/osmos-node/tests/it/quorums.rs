use osmos_model::Seq;
use serde_json::Value;

use crate::{drafts::*, team::*};

fn team(decay: &str) -> Team {
    let protocol = format!(
        "[rooms.back]\nmembers = 'outsider'\n[reactions.failover]\ntask.title = 'Fail over {{@about}}'\n\
         when = {{ type = 'claim', from = ['a', 'b', 'c', 'd'], where.evidence = 'down' }}\n\
         quorum = {{ agents = 3, window_s = 600{decay} }}\n{OPEN}"
    );
    Team::with(["a", "b", "c", "d", "outsider"], &protocol)
}

fn down(parents: &[Seq]) -> Value {
    claim(DB, "down").with("parents", parents)
}

#[test]
fn it_fires_once_when_enough_agents_signal_one_thing_within_the_window() {
    let mut team = team("");
    team.post("a", down(&[]));
    team.advance(601);
    let first = team.post("b", down(&[]));
    team.post("d", claim("host/other", "down"));
    team.restart();
    let second = team.post("c", down(&[]));
    assert!(team.open_tasks().is_empty());
    let third = team.post("a", down(&[]));
    assert_eq!(
        (team.titles("a"), team.last("task").parents),
        (vec!["Fail over host/db-7".into()], vec![first, second, third])
    );

    for pause_s in [500, 500, 601] {
        assert_eq!(team.open_tasks().len(), 1, "it stays quiet while the signals go on");
        team.advance(pause_s);
        ["a", "b", "c", "d"].iter().for_each(|agent| _ = team.post(agent, down(&[])));
    }
    assert_eq!(team.open_tasks().len(), 2);
}

#[test]
fn outsiders_repeats_subagents_echoes_and_retracted_claims_never_make_one() {
    let team = team("");
    let source = team.post("a", down(&[]));
    (0..5).for_each(|_| _ = team.post("a", down(&[])));
    team.post("outsider", down(&[]));
    for label in ["one", "two"] {
        let subagent = team.run(team.caller("a").subagent(label)).unwrap();
        team.run(subagent.post(osmos_model::Drafts::parse(down(&[]).to_string().as_bytes()).unwrap()))
            .unwrap();
    }
    let hearsay = team.post("outsider", message("a says so").with("parents", [source]));
    team.post("b", down(&[hearsay]));
    team.post("c", down(&[source]));
    let withdrawn = team.post("d", down(&[]));
    team.post("d", draft("retract").and("event", withdrawn).and("reason", "my probe was broken"));

    let asked = team.post("oncall", task("is it down?"));
    team.post("b", down(&[asked]));
    assert_eq!(team.open_tasks(), [asked]);
    team.post("c", down(&[asked]));
    assert_eq!(team.open_tasks().len(), 2, "two that answer one question are two sources");
}

#[test]
fn old_signals_count_for_less() {
    for (age_s, fires) in [(10, true), (60, false)] {
        let team = team(", half_life_s = 60");
        ["a", "b"].iter().for_each(|agent| _ = team.post(agent, down(&[])));
        team.advance(age_s);
        team.post("c", down(&[]));
        assert_eq!(team.open_tasks().len(), usize::from(fires));
        team.post("d", down(&[]));
        assert_eq!(team.open_tasks().len(), 1);
    }
}

#[test]
fn any_finding_is_one_source_and_a_removed_agent_is_none() {
    let team = team("");
    let work = team.post("oncall", task("look"));
    team.post("d", take(work));
    for source in [
        team.post("d", submit("log", "down")),
        team.post("d", draft("task.note").and("text", "down")),
        team.post("d", fail(work)),
    ] {
        ["a", "b", "c"].iter().for_each(|agent| _ = team.post(agent, down(&[source])));
    }
    team.post("a", down(&[]));
    team.run(team.caller("admin").remove("a".into())).unwrap();
    team.post("b", down(&[]));
    assert!(team.open_tasks().is_empty());
}
