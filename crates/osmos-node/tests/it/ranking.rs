//! What a brief makes of the events that nothing has sent to its reader.

use osmos_model::{Seq, api::Brief};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

/// Talk in which no two lines are much alike.
pub(crate) fn talk(range: std::ops::Range<usize>) -> impl Iterator<Item = Value> {
    let word = |number: usize| {
        let letters = osmos_model::Digest::of(&(number % 3_001).to_le_bytes()).prefix::<5>();
        String::from_iter(letters.map(|byte| char::from(b'a' + byte % 26)))
    };
    range.map(move |line| {
        message(&Vec::from_iter((0..6).map(|place| word(line * 7 + place * place * line))).join(" "))
    })
}

impl Team {
    /// The fresh brief of `worker`, once it has taken a task with this title.
    pub(crate) fn brief_for(&self, title: &str, budget: u32) -> Brief {
        let job = self.post("admin", delegate("worker", title));
        self.post("worker", take(job));
        let brief = self.brief("worker", json!({"fresh": true, "budget": budget}));
        self.post("worker", done(job));
        brief
    }
}

#[track_caller]
fn assert_shows(brief: &Brief, seq: Seq) {
    assert!(
        brief.events.contains(&seq) && !brief.cut.contains(&seq),
        "{seq} is not whole in:\n{}",
        brief.text
    );
}

#[test]
fn an_old_message_is_found_with_the_answer_beside_it_and_the_budget_is_spent() {
    let team = Team::of(["ana", "bo", "worker"]);
    team.flood("ana", talk(0..50));
    let question = team.post("ana", message("Why did the nightly backup fail?"));
    let answer = team.post("bo", message("The volume had no room left"));
    team.flood("ana", talk(50..3_000));
    let newest = team.post("bo", message("Lunch is here"));

    let brief = team.brief_for("Explain the failed backups", 400);
    [question, answer, newest].into_iter().for_each(|seq| assert_shows(&brief, seq));
    assert!(brief.tokens > 370, "{}", brief.text);
}

#[test]
fn what_a_named_agent_said_last_is_shown() {
    let team = Team::of(["ana", "release-manager", "worker"]);
    let said = team.post("release-manager", message("Not before Thursday"));
    team.flood("ana", talk(0..1_000));
    assert_shows(&team.brief_for("What does the Release Manager want?", 300), said);
}

#[test]
fn a_busy_resource_comes_first_and_crowds_out_no_good_match() {
    let team = Team::of(["ana", "worker"]);
    let needle = team.post("ana", message("The failover password rotates on Mondays"));
    team.flood("ana", talk(0..300).map(|line| line.with("about", [DB])));
    team.flood("ana", talk(300..600));
    team.post("worker", [task("Rehearse the failover").with("about", [DB]), draft("task.take")]);
    let brief = team.brief("worker", json!({"fresh": true, "budget": 600}));
    assert_shows(&brief, needle);
    assert!(brief.text.matches("about host/db-7").count() > 10, "{}", brief.text);
}

#[test]
fn words_are_matched_in_any_language_and_in_code() {
    let team = Team::of(["ana", "worker"]);
    let cases = [
        ("数据库连接池已经耗尽", "检查连接池"),
        ("Die Verträge laufen im März aus", "Vertrag verlängern"),
        ("Договоры истекают в марте", "Продлить договор"),
        ("parseInvoiceTotal() drops the cents", "Fix the invoice totals"),
    ];
    let seqs = cases.map(|(text, _)| team.post("ana", message(text)));
    for (round, ((_, title), seq)) in cases.into_iter().zip(seqs).enumerate() {
        team.flood("ana", talk(round * 200..round * 200 + 200));
        assert_shows(&team.brief_for(title, 150), seq);
    }
}

#[test]
fn a_long_event_shows_the_passage_that_matters_and_keeps_its_files_name() {
    let team = Team::of(["ana", "worker"]);
    let passed = "tests/test_orders.py::test_total PASSED\n".repeat(400);
    let log = format!("{passed}AssertionError: refund of 3 cents is missing\n{passed}");
    let seq = team.post("ana", message(&log).and("file", "ci/run-88.log"));
    let brief = team.brief_for("Find the missing refund", 300);
    assert_eq!(brief.cut, [seq]);
    assert_says(&brief.text, "refund of 3 cents is missing");
    assert_says(&brief.text, r#""file":"ci/run-88.log""#);
}

#[test]
fn near_repeats_wait_behind_all_else_and_old_ones_are_dropped() {
    let team = Team::of(["ana", "worker"]);
    let news = team.post("ana", message("The certificate expires tonight"));
    team.flood("ana", (0..300).map(|n| message(&format!("Still copying the archive, batch {n} is done"))));
    let delta = team.brief("worker", json!({"budget": 200}));
    assert_shows(&delta, news);
    let fresh = team.brief("worker", json!({"fresh": true, "ack": delta.receipt}));
    assert_eq!(fresh.text.matches("Still copying").count(), 1, "{}", fresh.text);
    assert_says(&fresh.text, "batch 299");
}

#[test]
fn headings_tell_yesterdays_finding_from_a_minute_agos_and_seldom_change() {
    let team = Team::of(["ana", "worker"]);
    team.post("ana", claim(DB, "the disk is full").and("ttl_s", 500_000));
    team.advance(26 * 3_600);
    team.post("ana", claim(DB, "the disk has room"));
    let text = team.brief("worker", json!({"fresh": true})).text;
    let places = ["Also, over 1 day ago:\n", "is full", "Also:\n", "has room"]
        .map(|part| text.find(part).expect(&text));
    assert!(places.is_sorted(), "{text}");
    team.advance(60);
    assert_eq!(team.brief("worker", json!({"fresh": true})).text, text);
}

#[test]
fn holds_that_have_ended_are_left_out() {
    let team = Team::of(["ana", "worker"]);
    let ended = team.post("ana", intent("file/a"));
    team.post("ana", draft("intent.release").and("intent", ended));
    let live = team.post("ana", intent("file/b"));
    for fresh in [false, true] {
        assert_eq!(team.brief("worker", json!({"fresh": fresh})).events, [live]);
    }
}

#[test]
fn a_subtask_comes_with_the_tasks_above_it() {
    let team = Team::of(["ana", "bo", "worker"]);
    let goal = team.post("admin", task("Move billing to Postgres"));
    team.post("ana", take(goal));
    let part = team.post("ana", task("Port the ledger"));
    assert_says(
        &team.brief("bo", json!({"fresh": true})).text,
        &format!("The larger task:\n{goal} task from admin"),
    );
    team.post("bo", take(part));
    team.post("bo", delegate("worker", "List its tables"));
    let brief = team.brief("worker", json!({"fresh": true, "budget": 150}));
    [goal, part].into_iter().for_each(|seq| assert_shows(&brief, seq));
    assert_says(&brief.text, &format!(r#""List its tables","under":{}}}"#, part.0));
}
