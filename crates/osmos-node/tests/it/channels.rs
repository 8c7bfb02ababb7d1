use osmos_model::Code;
use serde_json::json;

use crate::{drafts::*, team::*};

const SPEC: &str = "Orders are sorted by date, prices are in cents, a discount never goes below zero, and each \
    invoice lists its lines in the order in which they came.";

impl Team {
    /// How many of `peers` get the same text from `ana` before it is refused.
    fn copies(&self, peers: &[&str]) -> usize {
        self.advance(601);
        let refusal = |peer| self.try_post("ana", message(&format!("For {peer}: {SPEC}")).to(peer)).err();
        peers
            .iter()
            .take_while(|peer| refusal(peer).inspect(|it| assert_eq!(it.code, Code::Redundant)).is_none())
            .count()
    }
}

#[test]
fn one_text_for_peer_after_peer_is_turned_toward_a_document_by_each_rooms_policy() {
    let peers = ["bo", "cy", "di"];
    let team = |rules: &str| Team::with(["ana", "bo", "cy", "di"], &format!("{rules}\n{OPEN}"));
    assert_eq!(team("").copies(&peers), 3);
    assert_eq!(team("guards.channel = 'document'").copies(&peers), 1);
    assert_eq!(
        team("guards.channel = 'fan_out'\nrooms.line = { members = '*', channel = 'messages' }")
            .copies(&peers),
        3
    );
    assert_eq!(
        team("rooms.small = { members = ['ana', 'bo', 'cy'], channel = 'fan_out' }").copies(&peers),
        3
    );

    let team = team("guards.channel = 'fan_out'");
    assert_eq!((team.copies(&peers), team.copies(&["bo", "bo", "bo"])), (2, 3));
    peers.iter().for_each(|peer| _ = team.post("ana", message("See the document spec").to(peer)));
    assert_says(&team.brief("ana", json!({"fresh": true})).text, "in a document");
}

#[test]
fn in_a_chain_each_reads_only_the_one_before_it() {
    let agents = ["w9", "w10", "w11"];
    let team = Team::with(
        agents,
        &format!("allow = [{{ who = {agents:?}, post = '*', read = 'message', only_previous = true }}]"),
    );
    agents.iter().for_each(|agent| _ = team.post(agent, message("mine")));
    let heard = |agent| {
        team.log(agent)
            .into_iter()
            .filter(|event| *event.from != *agent)
            .map(|event| event.from.to_string())
            .collect::<String>()
    };
    assert_eq!(agents.map(heard), ["w11", "w9", "w10"]);
}

#[test]
fn a_subscription_to_what_is_held_follows_the_work() {
    let team = Team::with(
        ["ana", "bo"],
        &format!("subscribe = [{{ who = 'ana', held = true, fields = ['conclusion'] }}]\n{OPEN}"),
    );
    team.post("ana", take(team.post("oncall", task("patch").with("about", [DB]))));
    team.post(
        "bo",
        [DB, "host/other"].map(|host| claim(host, "long story").and("conclusion", format!("{host} is full"))),
    );
    let text = team.read("ana").text;
    assert!(
        text.contains(&format!("{DB} is full")) && !text.contains("other") && !text.contains("story"),
        "{text}"
    );
}
