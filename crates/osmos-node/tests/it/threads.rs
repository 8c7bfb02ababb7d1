//! One task's data stays out of another's brief, and one thread's out of another's.

use osmos_model::{Code, Seq, api::SearchQuery};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const CARD: &str = "4111 1111 1111 1111";

/// The worker does a ticket with a card number in every place that the work touches. Nothing is acknowledged.
fn first_ticket(team: &Team, ticket: Value) -> Seq {
    let ticket = team.post("app", ticket);
    team.post("worker", take(ticket));
    team.post("app", message(&format!("Refund to {CARD}")).to("worker"));
    team.read("worker");
    team.post(
        "worker",
        [
            message(&format!("Is {CARD} blocked?")).to("bank"),
            message(&format!("Refunding {CARD}")).with("parents", [ticket]),
            draft("task.note").and("text", format!("checked {CARD}")),
            done(ticket).and("result", format!("Refunded {CARD}")),
        ],
    );
    ticket
}

fn support() -> Team {
    Team::of(["app", "bank", "worker"])
}

fn fresh(team: &Team) -> String {
    team.brief("worker", json!({"fresh": true})).text
}

#[test]
fn one_customers_ticket_is_not_in_the_brief_for_the_next() {
    let title = format!("Refund my card {CARD}");
    for is_delegated in [false, true] {
        let ticket = |title: &str| if is_delegated { delegate("worker", title) } else { task(title) };
        let team = support();
        first_ticket(&team, ticket(&title));
        team.post("bank", claim("policy/refunds", "A refund takes five days"));
        let next = team.post("app", ticket("Refund my card too"));
        assert!(!fresh(&team).contains(CARD), "{}", fresh(&team));

        team.post("worker", take(next));
        team.post("app", ticket(&title));
        assert!(!fresh(&team).contains(CARD), "{}", fresh(&team));
        assert_says(&fresh(&team), "A refund takes five days");
    }
}

#[test]
fn what_is_cited_or_is_about_the_same_resource_crosses_tasks() {
    let team = support();
    let cited = first_ticket(&team, task("An old complaint"));
    first_ticket(&team, task("The printer jams").with("about", ["printer/2"]));
    first_ticket(&team, task("Something else"));
    let next =
        team.post("app", task("Look again").with("parents", [cited]).with("about", ["printer/2/tray"]));
    team.post("worker", take(next));
    let text = fresh(&team);
    assert!(text.contains("old complaint") && text.contains("jams") && !text.contains("else"), "{text}");
}

#[test]
fn a_hundred_tickets_each_cost_what_the_first_did() {
    let team = support();
    let tickets = Vec::from_iter(
        (0..100).map(|n| team.post("app", delegate("worker", &format!("Reset password {n}")))),
    );
    for ticket in tickets {
        team.post("worker", take(ticket));
        let brief = team.brief("worker", json!({"fresh": true}));
        assert!(brief.events == [ticket] && brief.tokens < 90, "{}", brief.text);
        team.post("worker", done(ticket).and("result", "It is reset"));
    }
}

#[test]
fn mail_for_other_work_is_named_wakes_nobody_again_and_is_offered_later() {
    let team = support();
    let first = team.post("app", delegate("worker", "first"));
    team.post("worker", take(first));
    let second = team.post("app", delegate("worker", "second"));
    let word = team.post("bank", message("We close at five").to("worker"));

    let named = team.brief("worker", json!({"fresh": true, "task": first}));
    assert_eq!(named.events, [first, word]);
    assert_eq!(team.brief("worker", json!({"ack": named.receipt})).events, [second], "it stays unread");

    let brief = team.brief("worker", json!({"fresh": true}));
    assert_says(&brief.text, &format!("Sent to you for other work: {second}."));
    assert!(!team.brief("worker", json!({"ack": brief.receipt, "quiet": true})).wakes);
    team.post("worker", done(first));
    let next = team.brief("worker", json!({}));
    assert!(next.wakes && next.events.contains(&second), "{}", next.text);
}

#[test]
fn a_brief_for_one_of_two_held_tasks_has_nothing_of_the_other() {
    let team = support();
    let tickets =
        [format!("Refund {CARD}"), "Change my address".into()].map(|title| team.post("app", task(&title)));
    team.post("worker", tickets.map(take));
    team.post("app", message(&format!("I meant {CARD}")).to("worker").with("parents", [tickets[0]]));
    for fresh in [false, true] {
        let for_task = |task: Seq| team.brief("worker", json!({"fresh": fresh, "task": task})).text;
        assert!(!for_task(tickets[1]).contains(CARD), "{}", for_task(tickets[1]));
        assert_says(&for_task(tickets[0]), "I meant");
    }
}

#[test]
fn a_thread_joins_one_customers_tasks_and_confines_briefs_and_search() {
    let team = support();
    let in_thread =
        |title: &str, thread: &str| task(title).with("thread", thread).with("about", ["service/billing"]);
    let first = team.post("app", in_thread("Refund me", "ann@example.com"));
    team.post("worker", take(first));
    let remembered =
        [draft("claim").and("text", CARD), draft("note").and("text", CARD), done(first).and("result", CARD)];
    let events = team.try_post("worker", remembered).unwrap().events;
    assert!(events.iter().all(|event| event.thread.as_deref() == Some("ann@example.com")));
    team.post("bank", message("Cards such as 4111 are for tests"));

    let found = |query: SearchQuery| {
        team.run(team.caller("worker").search(&SearchQuery { q: "4111".into(), ..query })).unwrap().total
    };
    for (ticket, copies) in
        [(in_thread("Hello", "bob"), 0), (task("Hello"), 0), (in_thread("Again", "ann@example.com"), 3)]
    {
        let ticket = team.post("app", ticket);
        team.post("worker", take(ticket));
        assert_eq!(fresh(&team).matches(CARD).count(), copies, "{}", fresh(&team));
        assert_eq!(found(SearchQuery::default()), 1 + copies as u64);
        team.post("worker", done(ticket));
    }
    assert!(!fresh(&team).contains(CARD), "with no task, it is in no thread");
    assert_says(&team.brief("worker", json!({"fresh": true, "thread": "ann@example.com"})).text, CARD);
    assert_eq!(found(SearchQuery { thread: "bob".parse().ok(), ..SearchQuery::default() }), 1);
}

#[test]
fn a_request_brings_its_thread_and_the_reply_stays_in_that() {
    let team = support();
    team.post("app", message(&format!("My card is {CARD}")).with("thread", "ann"));
    team.post("app", message("My name is Bob").with("thread", "bob"));
    let asked =
        team.post("app", draft("request").to("worker").and("text", "Who am I?").with("thread", "bob"));
    assert!(fresh(&team).contains("is Bob") && !fresh(&team).contains(CARD), "{}", fresh(&team));
    let reply = team.event("worker", draft("reply").and("event", asked).and("text", "Bob"));
    assert_eq!(reply.thread.as_deref(), Some("bob"));
}

#[test]
fn a_thread_has_a_plain_name_and_is_part_of_a_retry() {
    let team = support();
    for name in ["", "two words", "line\nbreak", &"x".repeat(2_000)] {
        assert_eq!(team.code("app", message("hi").with("thread", name)), Code::Invalid);
    }
    let keyed = |thread: &str| message("hi").with("key", "k").with("thread", thread);
    assert_eq!(team.post("app", keyed("ann")), team.post("app", keyed("ann")));
    assert_eq!(team.code("app", keyed("bob")), Code::KeyReused);
}

#[test]
fn threads_under_one_root_stay_apart_for_all_but_its_holder() {
    let team = support();
    team.post("app", [task("Work the queue"), draft("task.take")]);
    let first = team.post("app", task(&format!("Refund {CARD}")).with("thread", "ann"));
    team.post("worker", [take(first), done(first).and("result", CARD)]);
    let second = team.post("app", task("Refund me too").with("thread", "bob"));
    team.post("worker", take(second));
    assert!(!fresh(&team).contains(CARD), "{}", fresh(&team));
    team.read("app");
    assert_eq!(team.brief("app", json!({"fresh": true})).text.matches(CARD).count(), 2);
}

#[test]
fn intents_and_summaries_stay_in_their_thread_and_a_finding_about_ones_work_crosses() {
    let team = support();
    team.post("app", draft("summary").and("text", "Be kind"));
    team.post("bank", [task("Refund").with("thread", "ann"), draft("task.take")]);
    team.post("bank", [intent("card/1").and("action", CARD), draft("summary").and("text", CARD)]);
    team.post("bank", claim("order/5", "Stop this order"));
    let own = team.post("app", task("Ship it").with("thread", "bob").with("about", ["order/5"]));
    team.post("worker", take(own));
    let text = team.brief("worker", json!({"fresh": true, "task": own})).text;
    assert!(!text.contains(CARD) && text.contains("Be kind") && text.contains("Stop this order"), "{text}");
    assert_eq!(team.brief("bank", json!({"fresh": true})).text.matches(CARD).count(), 2);
}

#[test]
fn what_a_brief_keeps_for_other_work_is_not_lost_and_ends_no_wait() {
    let team = support();
    let errand = team.post("worker", delegate("bank", "Check a card"));
    let own = team.post("app", task("Something else"));
    team.post("worker", take(own));
    team.post("bank", take(errand));
    let result = team.post("bank", done(errand).and("result", "It is blocked"));
    let receipt = team.brief("worker", json!({"fresh": true})).receipt;
    let began = team.now();
    team.brief("worker", json!({"fresh": true, "task": own, "wait_s": 5, "ack": receipt}));
    assert!(team.now().ms_since(began) >= 5_000);
    team.post("worker", done(own));
    assert!(team.read("worker").events.contains(&result));

    let tickets = ["ann", "bob"].map(|thread| team.post("app", task("Hello").with("thread", thread)));
    let receipt = team.brief("worker", json!({"thread": "ann"})).receipt;
    assert!(team.brief("worker", json!({"ack": receipt})).events.contains(&tickets[1]));
}
