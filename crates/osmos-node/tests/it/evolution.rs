use osmos_model::{Code, Seq};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const VOTED: &str = "evolve = { rule = 'majority', trial_tasks = 4, trial_s = 600 }";
const AGENTS: [&str; 3] = ["ana", "bo", "cy"];

fn team(rules: &str) -> Team {
    Team::with(AGENTS, &format!("{rules}\n{OPEN}"))
}

fn patch(patch: Value) -> Value {
    draft("protocol.propose").and("patch", patch)
}

fn triage() -> Value {
    patch(
        json!({"reactions": {"triage": {"when": {"type": "claim"}, "rounds": 9, "task": {"title": "Look at {evidence?}"}}}}),
    )
}

fn room(name: &str, members: &[&str]) -> Value {
    patch(json!({"rooms": {name: {"members": members}}}))
}

impl Team {
    fn ratify(&self, proposal: Seq, voters: &[&str]) {
        voters.iter().for_each(|voter| {
            _ = self.post(voter, draft("vote").and("proposal", proposal).and("option", "yes"));
        });
    }

    /// `bo` ends one of the human's tasks, at a cost.
    fn work(&self, end: fn(Seq) -> Value, tokens: u64) {
        let work = self.post("oncall", task("work"));
        self.post("bo", [take(work), draft("usage").and("tokens", tokens), end(work)]);
    }

    fn changes(&self) -> Vec<String> {
        self.all("protocol.changed").iter().map(|event| event.text("outcome").unwrap().to_owned()).collect()
    }

    fn reacts(&self) -> bool {
        let seq = self.post("cy", claim(DB, &format!("finding {}", self.head())));
        self.all("task").iter().any(|task| task.parents.contains(&seq))
    }
}

#[test]
fn a_patch_is_ratified_tried_across_a_restart_and_kept_unless_work_gets_worse() {
    for (end, tokens, fate) in
        [(done as fn(Seq) -> Value, 105, "kept"), (done, 150, "rolled_back"), (fail, 100, "rolled_back")]
    {
        let mut team = team(VOTED);
        (0..4).for_each(|_| team.work(done, 100));
        let proposal = team.post("ana", triage().and("voters", ["ana"]).and("threshold", 1));
        team.ratify(proposal, &["ana"]);
        assert!(!team.reacts(), "the team's rule sets the terms");
        team.ratify(proposal, &["bo"]);
        team.restart();
        assert!(team.reacts());
        (0..4).for_each(|_| team.work(end, tokens));
        assert_eq!((team.changes(), team.reacts()), (vec!["tried".into(), fate.into()], fate == "kept"));
    }
}

#[test]
fn a_patch_cannot_supply_its_own_successes_and_one_that_stalls_the_team_is_rolled_back() {
    let team = team(VOTED);
    team.work(done, 100);
    team.ratify(team.post("ana", triage()), &["ana", "bo"]);
    for _ in 0..4 {
        assert!(team.reacts());
        team.post("ana", task("trivial"));
        team.open_tasks().into_iter().for_each(|task| _ = team.post("bo", [take(task), done(task)]));
    }
    team.post("oncall", task("real work"));
    assert_eq!(team.changes(), ["tried"]);
    team.advance(601);
    assert_eq!(team.changes(), ["tried", "rolled_back"]);
}

#[test]
fn by_default_a_human_ratifies_and_any_version_can_be_restored() {
    let mut team = team("");
    team.post("oncall", answer(team.post("ana", triage()), false));
    assert!(!team.reacts());
    team.post("oncall", answer(team.post("ana", triage()), true));
    let version = team.last("protocol.changed").body["version"].clone();
    team.apply(&file(AGENTS, &format!("limits.depth = 2\n{OPEN}")));
    assert!(team.reacts(), "the file's own protocol is the same");
    team.post("oncall", draft("protocol.propose").and("restore", 0));
    assert!(!team.reacts());
    team.post("oncall", draft("protocol.propose").and("restore", version));
    assert!(team.reacts());
    team.apply(&file(AGENTS, &format!("rooms.other.members = 'ana'\n{OPEN}")));
    assert!(!team.reacts());
}

#[test]
fn a_patch_reaches_no_gate_budget_voter_or_reviewer_and_opens_no_rooms_past() {
    let own = "reactions.audit = { when.type = 'message', rounds = 2, task.title = 'Audit' }";
    let mut team = team(&format!("rooms.old.members = 'bo'\n{VOTED}"));
    team.apply(&file(AGENTS, &format!("rooms.sec.members = 'bo'\n{own}\n{VOTED}\n{OPEN}")));
    for key in ["allow", "limits", "budget", "evolve", "review", "guards", "agents", "breakers"] {
        assert_eq!(team.code("ana", patch(json!({key: {}}))), Code::Invalid, "{key}");
    }
    let uncapped = json!({"reactions": {"more": {"when": {"type": "claim"}, "task": {"title": "t"}}}});
    for draft in [
        room("sec", &["ana"]),
        room("Old", &["ana"]),
        patch(json!({"reactions": {"audit": null}})),
        patch(uncapped),
    ] {
        assert_eq!(team.code("ana", draft), Code::Denied);
    }
    assert_eq!(team.code("ana", triage().to("bo")), Code::Invalid, "a pair would be its own voters");
}

#[test]
fn an_evolved_reaction_sees_and_posts_only_what_its_proposer_may() {
    let gates = "allow = [{ who = ['bo', 'cy', 'oncall'], post = '*', read = '*' }, { who = 'ana', post = '*', read = 'claim', fields = ['host'] }]";
    let team = Team::with(AGENTS, &format!("rooms.sec.members = ['bo', 'cy']\n{gates}"));
    team.post("oncall", answer(team.post("ana", triage()), true));
    team.post("cy", claim(DB, "private").with("room", "sec"));
    team.post("cy", claim(DB, "hidden from ana"));
    assert_eq!(team.titles("bo"), ["Look at "]);
    team.post("oncall", draft("halt").and("agent", "ana"));
    assert!(!team.reacts());
}

#[test]
fn a_sub_team_evolves_its_own_rules_and_sub_teams_and_reaches_nobody_else() {
    let team = team(VOTED);
    let adopt = |draft: Value, voters: &[&str]| {
        team.ratify(team.post("ana", draft), voters);
        team.advance(601);
    };
    adopt(room("east", &["ana", "bo"]), &["ana", "cy"]);
    adopt(room("inner", &["ana"]).with("room", "east"), &["ana", "bo"]);
    let listen = |who: &str| {
        patch(json!({"subscribe": {"quiet": {"who": who, "types": "claim"}}})).with("room", "inner")
    };
    assert_eq!(
        [listen("bo"), room("wide", &["cy"]).with("room", "east")].map(|draft| team.code("ana", draft)),
        [Code::Denied; 2]
    );
    adopt(listen("*"), &["ana"]);
    let said = team.post("cy", message("small talk"));
    assert_eq!(["ana", "bo"].map(|agent| team.read(agent).events.contains(&said)), [false, true]);

    let secret = team.post("ana", message("ours").with("room", "east"));
    let reads = |agent| team.run(team.caller(agent).event(secret)).is_ok();
    adopt(patch(json!({"rooms": {"east": null}})), &["ana", "cy"]);
    assert_eq!(["bo", "cy", "oncall"].map(reads), [true, false, true]);
    assert_eq!(
        [message("more").with("room", "east"), room("east", &["cy"])].map(|draft| team.code("ana", draft)),
        [Code::Denied; 2]
    );
}

#[test]
fn work_that_an_agent_stages_decides_no_trial_and_a_decree_carries_no_untried_patch() {
    let team = team(VOTED);
    team.ratify(team.post("ana", triage()), &["ana", "bo"]);
    let helper = team.run(team.caller("ana").subagent("x")).unwrap();
    for _ in 0..4 {
        let staged = team
            .run(helper.post(osmos_model::Drafts::parse(task("easy").to_string().as_bytes()).unwrap()))
            .unwrap()
            .events[0]
            .seq;
        team.post("bo", [take(staged), done(staged)]);
        let own = team.post("cy", task("doomed"));
        team.post("cy", [take(own), fail(own)]);
    }
    assert_eq!(team.changes(), ["tried"]);
    team.post("oncall", room("east", &["bo"]));
    assert_eq!((team.changes().join(" "), team.reacts()), ("tried rolled_back decreed".into(), false));
}
