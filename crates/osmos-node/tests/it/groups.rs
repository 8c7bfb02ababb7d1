use osmos_model::{Code, Seq, group::GroupStatus, limits};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const FIVE: [&str; 5] = ["lead", "ana", "bo", "cy", "outsider"];

fn form(members: &[&str]) -> Value {
    draft("group.form").and("title", "the migration").and("members", members)
}

fn in_room(draft: Value, group: Seq) -> Value {
    draft.with("room", format!("group-{}", group.0))
}

impl Team {
    pub(crate) fn groups(&self) -> Vec<GroupStatus> {
        self.run(self.caller("admin").groups()).unwrap().groups
    }

    fn lead(&self) -> String {
        self.groups()[0].lead.to_string()
    }
}

#[test]
fn a_group_forms_around_a_task_recruits_by_record_and_ends_in_a_summary() {
    let team = Team::of(FIVE);
    team.post("ana", draft("agent.declare").and("classes", ["sql"]));
    team.prove("cy", true);
    let work = team.post("oncall", task("migrate"));
    assert_eq!(team.code("lead", form(&[]).and("task", work)), Code::NotHolder);
    team.post("lead", take(work));
    let group = team.post("lead", form(&["bo"]).and("task", work).and("classes", ["sql"]));
    assert_eq!(json!(team.groups()[0].members), json!(["bo", "cy", "lead"]));
    assert_says(&team.read("cy").text, "Its record is the best");

    let said = team.post("bo", in_room(message("inside"), group));
    let reads = |agent| team.log(agent).iter().any(|event| event.seq == said);
    assert_eq!([reads("cy"), reads("oncall"), reads("outsider")], [true, true, false]);
    assert_eq!(team.code("outsider", in_room(message("let me in"), group)), Code::Denied);

    team.post("bo", in_room(task("left over"), group));
    team.post("lead", done(work).and("result", "all rows moved"));
    assert_eq!((team.groups().len(), team.open_tasks(), reads("cy")), (0, vec![], true));
    assert_says(&team.read("outsider").text, r#""summary":"all rows moved""#);
}

#[test]
fn only_the_lead_plans_dispatches_cancels_and_dissolves() {
    let team = Team::of(FIVE);
    let group = team.post("lead", form(&["ana", "bo"]));
    let plan = draft("group.plan")
        .and("objectives", ["no downtime"])
        .and("assignments", json!([{"agent": "ana", "title": "copy", "deadline_s": 90}]));
    let copy = Seq(team.event("lead", plan.clone()).body["assignments"][0]["task"].as_u64().unwrap());
    assert_eq!(team.take_next("ana"), copy);

    let (dispatch, dissolve) = (
        draft("group.dispatch").and("task", copy).and("agent", "bo"),
        draft("group.dissolve").and("summary", "moved"),
    );
    let recruit = draft("group.recruit").and("agent", "cy");
    for order in [
        plan,
        dispatch.clone(),
        dissolve.clone(),
        recruit.clone(),
        cancel(copy),
        in_room(delegate("ana", "mine"), group),
    ] {
        assert_eq!(team.code("bo", order.clone()), Code::Denied, "{order}");
    }
    assert_eq!(
        team.code("lead", dispatch.clone().and("task", team.post("outsider", task("not theirs")))),
        Code::Denied
    );
    assert_eq!(team.code("lead", draft("group.release").and("agent", "ana")), Code::Conflict);
    team.post("lead", dispatch);
    assert_says(&team.read("ana").text, "ana no longer holds it");
    assert_eq!((team.code("ana", done(copy)), team.take_next("bo")), (Code::NotHolder, copy));

    team.read("cy");
    team.post("lead", [recruit, draft("group.release").and("agent", "ana")]);
    assert_says(&team.read("cy").text, "no downtime");
    assert_says(&team.brief("bo", json!({"fresh": true})).text, "no downtime");
    assert!(!team.brief("ana", json!({"fresh": true})).text.contains("no downtime"));
    team.post("lead", dissolve);
    assert_says(&team.read("bo").text, "its group");
    assert_says(&team.read("outsider").text, "moved");
}

#[test]
fn command_passes_by_a_briefing_that_is_read_and_accepted_and_there_is_always_one_lead() {
    let mut team = Team::of(FIVE);
    team.post("lead", form(&["ana", "bo"]));
    let (handover, accept) = (
        |to| draft("group.handover").and("agent", to).and("briefing", "half is copied"),
        draft("group.accept"),
    );
    assert_eq!([team.code("ana", handover("bo")), team.code("ana", accept.clone())], [Code::Denied; 2]);
    team.post("lead", handover("bo"));
    team.advance(limits::COMMAND_S);
    assert_eq!(team.code("bo", accept.clone()), Code::Denied, "it has lapsed");

    team.post("lead", [handover("bo"), handover("ana")]);
    team.restart();
    assert_eq!((team.lead(), team.code("bo", accept.clone())), ("lead".into(), Code::Denied));
    let unread = team.refusal("ana", accept.clone());
    assert_eq!(
        (unread.code, unread.facts.claims[0].text("briefing")),
        (Code::StaleView, Some("half is copied"))
    );
    team.post("ana", accept.clone().with("ack", unread.facts.receipt));
    team.restart();
    assert_eq!(
        (team.lead(), team.code("lead", handover("bo")), team.code("ana", accept)),
        ("ana".into(), Code::Denied, Code::Denied)
    );

    for (removed, heir) in [("ana", "lead"), ("lead", "bo"), ("bo", "admin")] {
        team.run(team.caller("admin").remove(removed.into())).unwrap();
        assert_eq!(team.lead(), heir);
    }
}

#[test]
fn past_its_span_a_lead_forms_a_part_and_an_escalation_climbs_until_someone_replies() {
    let mut team = Team::with(FIVE, &format!("limits.span = 2\n{OPEN}"));
    let whole = team.post("lead", form(&["ana", "outsider"]));
    assert_eq!(team.code("lead", draft("group.recruit").and("agent", "bo")), Code::Throttled);
    let part = team.post("lead", form(&["bo", "cy"]).and("under", whole).and("lead", "ana"));
    team.post("lead", in_room(delegate("cy", "from above"), part));

    let asked = team.post("bo", draft("group.escalate").and("text", "I need the key").and("deadline_s", 60));
    let owing = |team: &Team| {
        Vec::from_iter(
            ["ana", "lead", "oncall"]
                .into_iter()
                .filter(|agent| team.inbox(agent).iter().any(|it| it.seq == asked)),
        )
    };
    for expected in [&["ana"][..], &["ana", "lead"]] {
        team.post("cy", draft("reply").and("event", asked).and("text", "so do I"));
        assert_eq!(owing(&team), expected);
        team.restart();
        team.advance(60);
    }
    assert_eq!(owing(&team).len(), 3);
    team.post("oncall", draft("answer").and("event", asked).and("text", "it is in the vault"));
    assert!(owing(&team).is_empty());

    team.post("lead", draft("group.dissolve").and("group", whole).and("summary", "over"));
    assert_eq!((team.groups().len(), team.open_tasks()), (0, vec![]));
}
