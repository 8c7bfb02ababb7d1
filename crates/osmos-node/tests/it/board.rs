use osmos_model::{
    Code, Seq,
    api::{BriefRequest, Presence, RenewRequest},
    limits,
};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const FILE: &str = "file/src/api.rs";

fn repair(broken: Seq) -> Value {
    task("mend it").and("repairs", broken)
}

#[test]
fn tasks_are_taken_by_priority_and_then_by_age() {
    let team = Team::of(["ana"]);
    let posted = [json!("low"), json!(null), json!("P1"), json!(0), json!(1)]
        .map(|priority| team.post("oncall", task("a task").and("priority", priority)));
    let taken = [(); 5].map(|()| team.event("ana", draft("task.take")).cites("task").unwrap());
    assert_eq!(taken, [3, 2, 4, 1, 0].map(|index| posted[index]));
    assert_says(&team.refusal("oncall", task("a task").and("priority", 9)).hint, "0 (first) to 4");
}

#[test]
fn a_whole_waits_for_its_parts_and_one_that_is_cancelled_leaves_its_siblings() {
    let team = Team::of(["ana", "bo"]);
    let parts = ["schema", "api", "docs"].map(|title| team.post("oncall", task(title)));
    assert_eq!(team.code("ana", task("theirs").and("parts", parts)), Code::Invalid);
    let whole = team.post("oncall", task("login").and("parts", parts));
    team.post("ana", [take(parts[0]), done(parts[0]).and("result", "three tables")]);
    team.post("bo", take(parts[1]));
    team.post("oncall", cancel(parts[2]));
    assert_eq!(team.code("ana", take(whole)), Code::NothingReady);

    team.post("bo", done(parts[1]));
    team.post("ana", take(whole));
    assert_says(&team.brief("ana", json!({"fresh": true})).text, "three tables");

    let part = team.post("oncall", task("part"));
    team.post("oncall", cancel(team.post("oncall", task("whole").and("parts", [part]))));
    assert_eq!(team.open_tasks(), [whole]);
}

#[test]
fn a_task_waits_for_its_repair_and_ends_as_that_does() {
    let team = Team::of(["ana", "bo"]);
    let broken = team.post("oncall", task("feature"));
    let (next, other) =
        (team.post("oncall", task("next").and("after", [broken])), team.post("oncall", task("other")));
    assert_eq!(team.code("ana", repair(broken)), Code::NotHolder);
    team.post("ana", take(broken));
    let first = team.post("ana", repair(broken));
    assert_eq!(
        (team.code("ana", done(broken)), team.code("bo", take(next))),
        (Code::NotHolder, Code::NothingReady)
    );
    team.advance(2 * limits::LEASE_S);

    assert_eq!(team.event("bo", draft("task.take")).cites("task"), Some(first), "a repair goes first");
    let second = team.post("bo", repair(first));
    team.post("ana", [take(second), done(second)]);
    assert_eq!(team.open_tasks(), [next, other]);

    team.post("ana", take(next));
    let hopeless = team.post("ana", repair(next));
    team.post("bo", [take(hopeless), fail(hopeless)]);
    assert_eq!(team.open_tasks(), [other]);
    assert_says(&team.read("oncall").text, &format!("The task {next} has ended as failed"));
}

#[test]
fn repairs_are_counted_across_restarts_and_then_refused() {
    let mut team = Team::with(["ana"], &format!("{OPEN}[limits]\ndepth = 3"));
    let mut held = team.post("oncall", task("feature"));
    for _ in 0..3 {
        team.post("ana", take(held));
        held = team.post("ana", repair(held));
        team.restart();
    }
    team.post("ana", take(held));
    assert_eq!(team.code("ana", repair(held)), Code::Throttled);
}

#[test]
fn a_hold_during_a_task_ends_however_the_task_is_let_go() {
    let endings: [fn(&Team, Seq); 5] = [
        |team, task| _ = team.post("ana", done(task)),
        |team, task| _ = team.post("ana", draft("task.release").and("task", task)),
        |team, task| _ = team.post("ana", repair(task)),
        |team, task| _ = team.post("oncall", cancel(task)),
        |team, _| team.advance(limits::LEASE_S),
    ];
    for (index, end) in endings.into_iter().enumerate() {
        let team = Team::of(["ana", "bo"]);
        let task = team.post("oncall", task("feature"));
        assert_eq!(team.code("ana", intent(FILE).and("during", task)), Code::NotHolder);
        team.post("ana", take(task));
        let hold = team.post("ana", intent(FILE).and("during", task).and("ttl_s", 3_600));
        assert_eq!(team.code("bo", intent(FILE)), Code::Conflict);
        assert_eq!(team.run(team.caller("bo").status()).unwrap().waits_for, [hold]);

        end(&team, task);
        assert_says(&team.brief("bo", json!({"only_mail": true})).text, "You may try again");
        // Only after the lapse is it unknown what ana has done.
        assert_eq!(team.all("claim").len(), usize::from(index == 4));
        team.insist("bo", intent(FILE)).unwrap();
    }
}

#[test]
fn with_a_check_a_task_is_not_done_on_no_word_of_it_and_the_server_never_learns_the_command() {
    let team = Team::with(["ana"], &format!("{OPEN}[repo]\ncheck = ['make', 'secret-target']"));
    let task = team.post("oncall", task("feature"));
    team.post("ana", take(task));
    assert_says(&team.refusal("ana", done(task)).hint, "osmos done");
    team.post("ana", done(task).and("checked", true));
    assert!(!json!(team.log("admin")).to_string().contains("secret-target"));
}

#[test]
fn a_brief_of_only_mail_leaves_the_rest_for_later_and_a_quiet_worker_is_offered_no_tasks() {
    let team = Team::of(["ana", "bo"]);
    team.post("ana", [task("mine"), draft("task.take")]);
    let [other, talk, mail] =
        [task("other"), message("to all"), message("to you").to("ana")].map(|draft| team.post("bo", draft));
    let brief = team.brief("ana", json!({"only_mail": true}));
    assert_eq!((&brief.events[..], brief.omitted), (&[mail][..], 0));
    assert!(!team.brief("ana", json!({"ack": brief.receipt, "quiet": true})).wakes);
    let later = team.brief("ana", json!({}));
    assert!(later.wakes && later.events.contains(&other) && later.events.contains(&talk));
}

#[test]
fn page_bytes_bounds_a_brief() {
    let team = Team::of(["ana", "bo"]);
    team.post("bo", message(&"\"----------------".repeat(5_000)).to("ana"));
    assert!(json!(team.brief("ana", json!({})).text).to_string().len() > 8_000);
    assert!(
        (500..=4_000)
            .contains(&json!(team.brief("ana", json!({"page_bytes": 4_000})).text).to_string().len())
    );
}

#[test]
fn status_shows_who_is_starting_busy_waiting_idle_with_unread_work_or_gone() {
    let team = Team::of(["a", "b", "c", "d", "e"]);
    let report = |agent, presence| {
        _ = team.run(team.caller(agent).renew(RenewRequest { leases: None, presence: Some(presence) }));
    };
    report("e", Presence::Busy);
    team.advance(limits::PRESENCE_S);
    let head = team.post("a", message("for you").to("d"));
    for (agent, presence) in
        [("a", Presence::Starting), ("b", Presence::Busy), ("c", Presence::Busy), ("d", Presence::Idle)]
    {
        report(agent, presence);
    }
    let (waiter, admin) = (team.caller("c"), team.caller("admin"));
    let status = team.run(async {
        tokio::select! {
            biased;
            _ = waiter.brief(BriefRequest { wait_s: Some(9.0), ..BriefRequest::default() }) => unreachable!(),
            status = admin.status() => status.unwrap(),
        }
    });
    let doing: Vec<_> = status.agents.iter().map(|agent| agent.doing()).collect();
    assert_eq!(doing, ["starting", "busy", "waiting", "idle, with 1 unread", "gone", ""]);
    assert_eq!(
        team.run(admin.status()).unwrap().agents[2].doing(),
        "busy",
        "a wait that was hung up on is over"
    );
    assert_eq!(team.head(), head, "presence writes nothing");
}

#[test]
fn a_task_that_waited_for_forty_others_is_given_every_result() {
    let team = Team::of(["ana", "bo"]);
    let parts: Vec<_> = (0..40).map(|n| team.post("oncall", task(&format!("part {n}")))).collect();
    let whole = team.post("oncall", task("Combine them").and("after", &parts));
    for (n, part) in parts.into_iter().enumerate() {
        team.post("ana", [take(part), done(part).and("result", format!("outcome-{n}."))]);
    }
    team.post("bo", take(whole));
    team.flood("oncall", (0..600).map(|n| message(&format!("other talk {n}"))));
    let brief = team.brief("bo", json!({"fresh": true, "budget": 4_000})).text;
    (0..40).for_each(|n| assert_says(&brief, &format!("outcome-{n}.")));
}
