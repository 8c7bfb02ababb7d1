//! Pages and streams of the log, narrowed by type, sender, room and resource.

use osmos_model::{
    Code, Refusal, Seq,
    api::{EventsQuery, Page, PageQuery},
    limits,
};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

fn query(filters: Value) -> EventsQuery {
    serde_json::from_value(filters).unwrap()
}

fn page(team: &Team, agent: &str, filters: Value) -> Result<Page, Refusal> {
    let caller = team.caller(agent);
    let query = query(filters);
    let filter = caller.filter(&query)?;
    team.run(caller.filtered_events(&PageQuery { after: query.after, limit: query.limit }, &filter))
}

fn seqs(team: &Team, agent: &str, filters: Value) -> Vec<Seq> {
    page(team, agent, filters).unwrap().events.iter().map(|event| event.seq).collect()
}

fn say(text: impl std::fmt::Display) -> Value {
    draft("message").and("text", text.to_string())
}

#[test]
fn each_filter_narrows_a_page_and_none_passes_the_gate() {
    let team = Team::with(["ana", "bo", "cy"], &format!("rooms.ops.members = ['ana', 'bo']\n{OPEN}"));
    let task = team.post("ana", draft("task").and("title", "Look at the disk"));
    let take = team.post("bo", draft("task.take"));
    let on_disk = team.post("bo", say("It is full").with("about", ["host/db-7/disk"]));
    let in_ops = team.post("ana", say("Quietly").with("room", "ops").with("about", ["host/db-8"]));

    assert_eq!(seqs(&team, "ana", json!({"type": "task"})), [task]);
    assert_eq!(seqs(&team, "ana", json!({"type": "Task*"})), [task, take]);
    assert_eq!(seqs(&team, "ana", json!({"type": "task, message"})), [task, on_disk, in_ops]);
    assert_eq!(seqs(&team, "ana", json!({"type": "message", "from": "BO"})), [on_disk]);
    assert_eq!(seqs(&team, "ana", json!({"about": "HOST/db-7"})), [on_disk]);
    assert_eq!(seqs(&team, "ana", json!({"type": "message", "limit": 1, "after": on_disk})), [in_ops]);
    assert_eq!(seqs(&team, "ana", json!({"room": "ops"})), [in_ops]);
    assert_eq!(seqs(&team, "cy", json!({"room": "ops"})), []);
    assert_eq!(seqs(&team, "cy", json!({"about": "host/db-8"})), []);
}

#[test]
fn a_mistyped_filter_is_refused_with_what_was_meant() {
    let team = Team::of(["ana", "reviewer"]);
    let refusal = page(&team, "ana", json!({"type": "task,task.dnoe"})).unwrap_err();
    assert_says(&refusal.hint, "did you mean \"task.done\"");
    assert_eq!(page(&team, "ana", json!({"from": "reviwer"})).unwrap_err().code, Code::UnknownAgent);
}

#[test]
fn a_rare_event_is_reached_behind_a_long_run_of_others_by_a_page_and_by_a_stream() {
    let team = Team::with(["ana"], &format!("immune.mode = 'off'\n{OPEN}"));
    team.flood("ana", (0..limits::SCANNED_EVENTS + 100).map(say));
    let note = team.post("ana", draft("note").and("text", "Here").with("about", ["host/db-7"]));
    assert_eq!(seqs(&team, "ana", json!({"type": "note"})), [note]);

    let first = page(&team, "ana", json!({"about": "host/db-7"})).unwrap();
    assert!(first.events.is_empty() && first.next > Seq(0) && first.next < note);
    assert_eq!(seqs(&team, "ana", json!({"about": "host/db-7", "after": first.next})), [note]);

    let ana = team.caller("ana");
    let filter = ana.filter(&query(json!({"about": "host/db-7"}))).unwrap();
    assert_eq!(team.run(ana.follow(Seq(0), &filter)).unwrap().unwrap().events[0].seq, note);
}
