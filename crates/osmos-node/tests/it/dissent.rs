use osmos_model::{Event, Seq};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

fn concludes(about: &str, evidence: &str, conclusion: &str) -> Value {
    claim(about, evidence).and("topic", "cause").and("conclusion", conclusion)
}

fn retract(claim: Seq) -> Value {
    draft("retract").and("event", claim).and("reason", "my mistake")
}

impl Team {
    fn dissent(&self, agent: &str) -> Vec<Event> {
        self.run(self.caller(agent).dissent()).unwrap().events
    }
}

#[test]
fn claims_that_contradict_reach_a_human_with_both_sides_evidence_for_as_long_as_both_live() {
    let team = Team::of(["ana", "bo", "cy"]);
    team.post("ana", concludes(DB, "40 GB outbound", "exfiltration"));
    team.post("cy", [concludes(DB, "same here", "Exfiltration."), concludes("host/web", "idle", "backup")]);
    assert!(team.dissent("oncall").is_empty());
    let rival = team.post("bo", concludes(DB, "cron ran at two", "backup"));
    let [dissent] = &team.dissent("oncall")[..] else { panic!("one dispute") };
    assert_eq!(
        [0, 1].map(|side| dissent.body["sides"][side]["evidence"].clone()),
        ["same here", "cron ran at two"]
    );
    assert!(team.dissent("ana").is_empty() && team.read("oncall").events.contains(&dissent.seq));
    team.post("bo", retract(rival));
    assert!(team.dissent("oncall").is_empty());
}

#[test]
fn a_minority_and_a_standing_split_between_models_reach_a_human() {
    let agents = "[agents.a]\nmodel = 'openai/x'\n[agents.b]\nmodel = 'openai/x'\n[agents.c]\nfamily = 'other'\n[agents.oncall]\nhuman = true";
    let team = Team::from_file(&format!("{OPEN}{agents}"));
    for round in 0..4 {
        let proposal = team.post(
            "oncall",
            draft("proposal").and("question", format!("Ship {round}?")).and("options", ["yes", "no"]),
        );
        for (agent, option) in [("c", "no"), ("a", "yes"), ("b", "yes")] {
            team.post(
                agent,
                draft("vote")
                    .and("proposal", proposal)
                    .and("option", option)
                    .and("reason", format!("{agent} thinks so")),
            );
        }
    }
    let dissent = team.dissent("oncall");
    assert_eq!(
        Vec::from_iter(dissent.iter().filter_map(|it| it.text("kind"))),
        ["vote", "vote", "vote", "split", "vote"]
    );
    assert_eq!(
        (&dissent[0].body["sides"][0]["reason"], &dissent[3].body["differed"]),
        (&json!("c thinks so"), &json!(3))
    );
}

#[test]
fn a_retraction_reaches_readers_at_second_hand_and_leaks_nothing_from_a_closed_room() {
    let mut team =
        Team::with(["ana", "bo", "cy", "di"], &format!("rooms.back.members = ['ana', 'bo']\n{OPEN}"));
    let source = team.post("ana", claim(DB, "the vault is open").with("room", "back"));
    team.read("bo");
    let echo = team.post("bo", message("take care").to("cy").with("parents", [source]));
    team.read("cy");
    let third = team.post("cy", message("cy says take care").to("di").with("parents", [echo]));
    let unrelated = team.post("cy", message("lunch?").to("di"));
    team.read("di");
    team.restart();
    team.post("ana", retract(source));

    let is_suspect = |seq| team.run(team.caller("admin").event(seq)).unwrap().suspect;
    assert_eq!([echo, third, unrelated].map(is_suspect), [true, true, false]);
    assert_says(&team.read("bo").text, "my mistake");
    for (agent, seen) in [("cy", echo), ("di", third)] {
        let text = team.read(agent).text;
        assert_says(&text, &format!("Don't rely on {seen}"));
        assert!(
            ["vault", "mistake", "ana", "back", &format!("{source}")]
                .iter()
                .all(|hidden| !text.contains(hidden)),
            "{text}"
        );
    }
    let later = team.post("di", message("so then").with("parents", [third]));
    assert!(is_suspect(later));
}

#[test]
fn work_stays_suspect_after_its_claim_would_have_expired_and_an_expired_claim_can_be_retracted() {
    let mut team = Team::of(["ana", "bo"]);
    let [early, late] = ["host/a", "host/b"].map(|host| team.post("ana", claim(host, "it is down")));
    let built = [early, late]
        .map(|claim| team.post("bo", message(&format!("after {claim}")).with("parents", [claim])));
    team.post("ana", retract(early));
    team.advance(3 * 86_400);
    team.restart();

    let is_suspect = |seq| team.run(team.caller("admin").event(seq)).unwrap().suspect;
    assert_eq!(built.map(is_suspect), [true, false]);
    team.post("ana", retract(late));
    assert_eq!(built.map(is_suspect), [true, true]);
    assert_says(&team.read("bo").text, &format!("Don't rely on {}", built[1]));
    assert_says(&team.refusal("ana", retract(late)).detail, "not a live claim");
}

#[test]
fn a_retraction_reaches_work_that_rests_on_many_claims() {
    let team = Team::of(["ana", "bo"]);
    let claims: Vec<_> =
        (0..100).map(|host| team.post("ana", claim(&format!("host/h{host}"), "up"))).collect();
    let report = team.post("bo", message("all are up").with("parents", &claims));
    team.post("ana", retract(claims[0]));
    assert!(team.run(team.caller("admin").event(report)).unwrap().suspect);
}

#[test]
fn only_a_denial_contradicts() {
    for (one, other, is_dispute) in [
        ("AT&T outage", "outage", false),
        ("T-Mobile is down", "Mobile is down", false),
        ("it isn’t compromised", "it is compromised", true),
        ("it can't start", "it can start", true),
    ] {
        let team = Team::of(["ana", "bo"]);
        team.post("ana", claim(DB, "seen").and("conclusion", one));
        team.post("bo", claim(DB, "seen too").and("conclusion", other));
        assert_eq!(team.all("dissent").len(), usize::from(is_dispute), "{one}");
    }
}
