use osmos_lab::{Category, Fault, Log};
use osmos_model::{Event, Seq};

use serde_json::json;

use crate::{drafts::*, team::*};

fn study(team: &Team) -> Log {
    let mut log = Log::default();
    team.log("admin").into_iter().for_each(|event| log.add(event));
    log
}

fn seqs(events: &[&Event]) -> Vec<Seq> {
    events.iter().map(|event| event.seq).collect()
}

#[test]
fn a_trace_follows_lineage_both_ways_and_knew_has_only_what_was_shown_by_then() {
    let team = Team::of(["ana", "bo"]);
    let finding = team.post("ana", claim(DB, "slow"));
    team.read("bo");
    let echo = team.post("bo", message("it is slow").with("parents", [finding]));
    let aside = team.post("ana", message("lunch?").to("bo"));
    let work = team.post("ana", task("speed it up").with("parents", [echo]));
    team.read("bo");

    let log = study(&team);
    assert_eq!(
        (seqs(&log.causes(work)), seqs(&log.effects(finding))),
        (vec![finding, echo], vec![echo, work])
    );
    let bo = log.agent("Bo").unwrap();
    assert_eq!(
        [finding, work, Seq::MAX].map(|at| seqs(&log.knew(bo, at))),
        [vec![], vec![finding], vec![finding, aside, work]]
    );
}

#[test]
fn what_a_brief_cut_or_a_gate_narrowed_was_not_shown_whole() {
    let gates = "allow = [{ who = '*', post = '*', read = 'message' }, { who = 'bo', read = 'request', fields = ['text'] }]";
    let team = Team::from_file(&format!("agents = {{ ana = {{}}, bo = {{}} }}\n{gates}"));
    let short = team.post("ana", message("hello").to("bo"));
    let long = team.post("ana", message(&"very ".repeat(20_000)).to("bo"));
    let narrowed =
        team.post("ana", json!({"type": "request", "to": ["bo"], "body": {"text": "Go?", "pin": 1}}));
    for _ in 0..3 {
        team.read("bo");
    }

    let log = study(&team);
    let bo = log.agent("bo").unwrap();
    assert_eq!(seqs(&log.knew(bo, Seq::MAX)), [short, long, narrowed]);
    assert_eq!(
        [short, long, narrowed].map(|seq| log.was_shown_whole(bo, seq, Seq::MAX)),
        [true, false, false]
    );
}

#[test]
fn blame_finds_each_of_the_five_faults_and_without_one_names_the_result_behind_the_failure() {
    type Story = fn(&Team, Seq) -> Seq;
    fn finish(team: &Team, task: Seq) -> Seq {
        team.post("ana", done(task).and("result", "Copied the tables"))
    }
    let stories: [(Option<Fault>, Story); 6] = [
        (None, finish),
        (Some(Fault::DerailedTask), |team, task| {
            team.post("ana", done(task).and("result", "Redrew the logo in green and blue ink"))
        }),
        (Some(Fault::ActionDiffersFromIntent), |team, task| {
            team.post("ana", intent(DB));
            team.post("ana", done(task).and("result", "Copied the tables of host/db-8"))
        }),
        (Some(Fault::IgnoredInput), |team, task| {
            team.post("cy", message("You must pause the replica first").to("ana").with("about", [DB]));
            team.read("ana");
            finish(team, task)
        }),
        (Some(Fault::WithheldInformation), |team, task| {
            [team.post("ana", draft("note").and("text", "The target disk is full")), finish(team, task)][0]
        }),
        (Some(Fault::WrongAssumption), |team, task| {
            let belief = team.post("cy", claim(DB, "nobody writes at night"));
            team.post("ana", done(task).with("parents", [belief]));
            team.post("cy", draft("retract").and("event", belief).and("reason", "cron does"));
            belief
        }),
    ];
    for (fault, story) in stories {
        let team = Team::of(["ana", "bo", "cy"]);
        let copy = team.post("oncall", task("Copy the tables").with("about", [DB]));
        let switch = team.post("oncall", task("Switch over").and("after", [copy]));
        team.post("ana", take(copy));
        let step = story(&team, copy);
        team.post("bo", [take(switch), fail(switch)]);
        let log = study(&team);
        let blame = log.blame(log.newest_failure().unwrap()).unwrap();
        let kind = if fault.is_some() { Category::Misalignment } else { Category::SystemDesign };
        assert_eq!((blame.step, blame.suspects[0].fault, blame.kind), (step.0, fault, kind));
    }
}
