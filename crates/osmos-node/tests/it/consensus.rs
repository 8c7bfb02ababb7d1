use osmos_model::{Code, Seq};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const FIVE: [&str; 5] = ["a", "b", "c", "d", "outsider"];

fn proposal() -> Value {
    draft("proposal")
        .and("question", "Ship?")
        .and("options", ["yes", "no", "later"])
        .and("voters", ["a", "b", "c"])
}

fn vote(proposal: Seq, option: &str) -> Value {
    draft("vote").and("proposal", proposal).and("option", option).and("reason", format!("{option} is best"))
}

#[test]
fn a_majority_decides_once_and_keeps_its_dissent_though_the_server_restarts() {
    let mut team = Team::of(FIVE);
    let seq = team.post("d", proposal().and("rule", "majority"));
    assert!(team.read("a").wakes && team.inbox("a").len() == 1);
    assert_says(&team.brief("a", json!({"fresh": true})).text, "You owe a vote:");
    ["no", "yes", "YES"].iter().for_each(|option| _ = team.post("a", vote(seq, option)));
    assert_eq!(
        [team.code("outsider", vote(seq, "yes")), team.code("b", vote(seq, "maybe"))],
        [Code::Denied, Code::Invalid]
    );
    let against = team.post("b", vote(seq, "no"));
    team.restart();
    assert!(team.all("decision").is_empty());

    team.post("c", vote(seq, "yes"));
    assert_eq!(team.event("a", vote(seq, "no")).body["late"], true);
    let [decision] = &team.all("decision")[..] else { panic!("one decision") };
    let dissent = json!([{"agent": "b", "option": "no", "reason": "no is best", "vote": against}]);
    assert_eq!(
        json!(decision.body),
        json!({"proposal": seq, "outcome": "yes", "round": 1, "tally": {"yes": 2, "no": 1, "later": 0}, "dissent": dissent, "absent": []})
    );
    assert_says(&team.read("d").text, "no is best");
}

#[test]
fn each_rule_counts_all_the_voters_so_that_silence_never_decides() {
    for (terms, votes, outcome) in [
        (json!({}), &["yes", "yes"][..], json!(null)),
        (json!({}), &["yes", "yes", "yes"], json!("yes")),
        (json!({"rule": "unanimity"}), &["no", "no", "no", "no"], json!("no")),
        (json!({"rule": "unanimity"}), &["no", "no", "no"], json!(null)),
        (json!({"threshold": 0.75}), &["yes", "no", "yes", "yes"], json!("yes")),
        (json!({"rule": "threshold", "threshold": 2}), &["yes", "yes", "no", "no"], json!(null)),
        (json!({"threshold": 2}), &["yes", "yes"], json!("yes")),
    ] {
        let (team, draft) = (Team::of(FIVE), proposal().and("voters", &FIVE[..4]).and("deadline_s", 60));
        let seq = team.post(
            "outsider",
            terms.as_object().unwrap().iter().fold(draft, |draft, (name, value)| draft.and(name, value)),
        );
        FIVE.iter().zip(votes).for_each(|(agent, option)| _ = team.post(agent, vote(seq, option)));
        team.advance(60);
        let decision = team.last("decision");
        assert_eq!(
            (&decision.body["outcome"], decision.body["absent"].as_array().unwrap().len()),
            (&outcome, 4 - votes.len()),
            "{terms} {votes:?}"
        );
    }
}

#[test]
fn a_sealed_ballot_shows_nobody_a_vote_until_its_round_ends() {
    let seen = ["yes", "no"].map(|first| {
        let team = Team::of(FIVE);
        let seq = team.post("d", proposal().and("sealed", true));
        team.post("a", vote(seq, first).with("room", "main"));
        team.post("b", vote(seq, "yes"));
        let seen = ["c", "d", "oncall"]
            .map(|agent| (team.log(agent).len(), team.brief(agent, json!({"fresh": true})).text));
        team.post("c", vote(seq, "later"));
        assert_says(&team.read("outsider").text, "later is best");
        seen
    });
    assert_eq!(seen[0], seen[1]);
}

#[test]
fn a_late_vote_on_a_sealed_ballot_reaches_only_the_proposer() {
    let team = Team::of(FIVE);
    let seq = team.post("d", proposal().and("sealed", true).and("deadline_s", 60));
    team.advance(60);
    let before = team.log("c").len();
    team.post("a", vote(seq, "later"));
    assert_eq!(team.log("c").len(), before);
    assert_says(&team.read("d").text, "later is best");
}

#[test]
fn a_split_vote_goes_to_another_round_until_the_cap() {
    let mut team = Team::of(FIVE);
    let seq = team.post("d", proposal().and("rounds", 3).and("deadline_s", 60));
    FIVE.iter()
        .zip(["yes", "no", "later"])
        .for_each(|(agent, option)| _ = team.post(agent, vote(seq, option)));
    assert_says(&team.read("a").text, "later is best");
    team.post("b", vote(seq, "yes"));
    team.advance(30);
    team.restart();
    team.advance(30);
    assert_eq!(
        (team.all("proposal.round").len(), team.all("decision").len()),
        (2, 0),
        "the last round's votes don't carry over"
    );
    team.advance(60);
    assert_eq!(
        json!([team.last("decision").body["outcome"], team.last("decision").body["round"]]),
        json!([null, 3])
    );
    assert!(team.inbox("a").is_empty());
}

#[test]
fn reasons_reach_the_proposer_and_those_who_may_read_votes_and_no_others() {
    let rules = "allow = [{ who = ['a', 'b', 'c'], post = 'vote', read = 'proposal' }, { who = 'd', post = 'proposal' }]";
    let team = Team::with(FIVE, rules);
    assert_eq!(team.code("d", proposal().and("voters", ["a", "outsider"])), Code::Unreachable);
    let seq = team.post("d", proposal().and("voters", Value::Null));
    FIVE.iter().zip(["no", "yes", "yes"]).for_each(|(agent, option)| _ = team.post(agent, vote(seq, option)));
    let reason = |agent| team.log(agent).pop().unwrap().body["dissent"][0]["reason"].clone();
    assert_eq!([reason("d"), reason("a"), reason("b")], ["no is best", "no is best", "[hidden]"]);

    for (field, value) in [
        ("options", json!(["yes", "Yes"])),
        ("threshold", json!(4)),
        ("rounds", json!(0)),
        ("rule", json!("loudest")),
    ] {
        assert_eq!(team.code("d", proposal().and(field, value)), Code::Invalid, "{field}");
    }
}

#[test]
fn a_voters_answer_with_an_option_is_its_vote_unless_that_would_break_a_seal() {
    let team = Team::of(FIVE);
    let for_a_human = || proposal().and("voters", ["a", "oncall"]).with("needs_human", true);
    let answer = |seq: Seq| draft("answer").and("event", seq).and("option", "yes");

    let open = team.post("d", for_a_human());
    team.post("a", vote(open, "yes"));
    team.post("oncall", answer(open));
    assert_eq!(team.last("decision").body["tally"]["yes"], 2);
    assert!(team.inbox("oncall").is_empty());

    let sealed = team.post("d", for_a_human().and("sealed", true));
    assert_says(&team.refusal("oncall", answer(sealed)).detail, "sealed");
}
