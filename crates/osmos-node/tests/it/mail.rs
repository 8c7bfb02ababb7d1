//! Sent, and acted on.

use osmos_model::{Code, Drafts, api::Progress, limits};
use serde_json::json;

use crate::{drafts::*, team::*};

#[test]
fn a_mistyped_addressee_is_refused_with_the_valid_names() {
    let team = Team::of(["planner", "reviewer"]);
    let refusal = team.refusal("planner", message("hi").to("reviwer"));
    assert_eq!(refusal.code, Code::UnknownAgent);
    assert_says(&refusal.hint, "did you mean \"reviewer\"");
    assert_says(&refusal.hint, "planner");
}

#[test]
fn a_name_resolves_when_it_can_mean_only_one_agent() {
    let team = Team::of(["agent-2", "bo_1", "bo-1"]);
    for typed in ["agent2", "Agent_2", "['agent-2']", " @agent 2"] {
        assert_eq!(&*team.event("bo-1", message("hi").to(typed)).to[0], "agent-2");
    }
    assert_eq!(team.code("agent-2", message("hi").to("bo1")), Code::UnknownAgent);
    assert_eq!(&*team.event("agent-2", message("hi").to("bo_1")).to[0], "bo_1");
}

#[test]
fn events_come_again_until_acknowledged() {
    let mut team = Team::of(["ana", "bo"]);
    let sent = [team.post("ana", message("direct").to("bo")), team.post("ana", message("to all"))];
    let lost = team.brief("bo", json!({}));
    team.restart();
    assert_eq!(team.brief("bo", json!({})).events, sent);
    assert_eq!(team.try_brief("ana", json!({"ack": lost.receipt})).unwrap_err().code, Code::Invalid);
    assert_eq!(team.brief("bo", json!({"ack": lost.receipt})).events, []);

    let (later, head) = (team.post("ana", message("later").to("bo")), team.head());
    assert_eq!(team.brief("bo", json!({"ack": lost.receipt})).events, [later]);
    assert_eq!(team.head(), head, "a receipt changes nothing when sent again");
}

#[test]
fn the_sender_sees_whether_its_event_is_queued_shown_or_acknowledged() {
    let team = Team::of(["ana", "bo"]);
    let sent = team.post("ana", message("hi").to("bo"));
    let progress = || team.run(team.caller("ana").delivery(sent)).unwrap().to["bo"];
    assert_eq!(progress(), Progress::Queued);
    let receipt = team.brief("bo", json!({})).receipt;
    assert_eq!(progress(), Progress::Shown);
    team.post("bo", message("read it").with("ack", receipt));
    assert_eq!(progress(), Progress::Acknowledged);
}

#[test]
fn a_turn_that_is_refused_leaves_its_mail_unread() {
    let team = Team::of(["ana", "bo"]);
    let sent = team.post("ana", message("do this").to("bo"));
    let refused = message("done").to("nobody").with("ack", team.brief("bo", json!({})).receipt);
    team.refusal("bo", [refused.clone()]);
    assert_eq!(team.brief("bo", json!({})).events, [sent]);
    team.refusal("bo", refused);
    assert_eq!(team.brief("bo", json!({})).events, [], "a lone draft's ack commits all the same");
}

/// Real threads, since the race is between them. A missed wake-up would return an empty brief.
#[test]
fn no_wake_up_is_missed_in_ten_thousand_races() {
    use osmos_node::{Clock, Entropy, Holder, Node};

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let store = std::sync::Arc::new(osmos_store::Memory::default());
        let node = Node::open(store, ADMIN, Clock::System, Entropy::from_system().unwrap()).await.unwrap();
        node.set_team(SPACE, ADMIN, file(["bo"], OPEN).as_bytes()).await.unwrap();
        let admin = node.caller(SPACE, ADMIN).unwrap();
        let token = admin.issue(Holder::Agent("bo".into()), Default::default()).await.unwrap().token;
        let (bo, mut receipt) = (node.caller(SPACE, &token).unwrap(), None);
        let drafts = Drafts::parse(message("go").to("bo").to_string().as_bytes()).unwrap();
        for race in 0..10_000 {
            let (bo, request) =
                (bo.clone(), serde_json::from_value(json!({"wait_s": 50, "ack": receipt})).unwrap());
            let waiting =
                tokio::spawn(async move { (tokio::time::Instant::now(), bo.brief(request).await.unwrap()) });
            (0..race % 64 * 200).for_each(|_| std::hint::spin_loop());
            let sent = admin.post(drafts.clone()).await.unwrap().events[0].seq;
            let (began, brief) = waiting.await.unwrap();
            assert!(brief.events == [sent] && began.elapsed().as_secs() < limits::WAIT_S, "race {race}");
            receipt = Some(brief.receipt);
        }
    });
}

#[test]
fn a_wait_ends_empty_within_fifty_seconds() {
    let team = Team::of(["ana"]);
    let began = team.now();
    assert_eq!(team.brief("ana", json!({"wait_s": 3600})).events, []);
    assert_eq!(team.now().ms_since(began) / 1000, limits::WAIT_S);
}

#[test]
fn an_asker_is_told_when_no_reply_comes() {
    let team = Team::of(["ana", "bo", "cy"]);
    let asked = team
        .post("ana", draft("request").with("to", ["bo", "cy"]).and("text", "ready?").and("deadline_s", 60));
    team.post("bo", draft("reply").and("event", asked).and("text", "yes"));
    assert_eq!((team.inbox("bo").len(), team.inbox("cy").len()), (0, 1));
    team.advance(60);
    assert_says(&team.read("ana").text, "no reply from cy.");
}

#[test]
fn acknowledgements_and_thanks_wake_nobody() {
    let team = Team::of(["ana", "bo"]);
    team.post("ana", message("the build is red"));
    team.read("bo");
    assert_eq!(team.brief("ana", json!({})).text, "");
    team.post("bo", message("Thanks, got it!").to("ana"));
    let brief = team.brief("ana", json!({"wait_s": 10, "quiet": true}));
    assert!(!brief.wakes && brief.events.len() == 1, "{brief:?}");
    for short in ["help", "no good", "done"] {
        team.post("bo", message(short).to("ana"));
        assert!(team.read("ana").wakes, "{short}");
    }
    team.post("oncall", message("OK").to("ana"));
    assert!(team.read("ana").wakes, "a human's is a decision");
}

#[test]
fn two_agents_that_thank_each_other_for_ever_are_stopped() {
    for (mode, stopped_at) in [("enforce", Some(limits::PLEASANTRIES)), ("off", None)] {
        let team = Team::with(["ana", "bo"], &format!("{OPEN}[immune]\nmode = '{mode}'"));
        let turns = [("ana", "bo"), ("bo", "ana")].into_iter().cycle().take(20);
        let mut codes = turns.map(|(from, to)| {
            team.try_post(from, message("Thank you!").to(to)).err().map(|refusal| refusal.code)
        });
        assert_eq!(codes.position(|code| code == Some(Code::Throttled)).map(|turn| turn as u32), stopped_at);
        team.post("ana", message("the build is red").to("bo"));
    }
}

#[test]
fn a_deaf_agent_refuses_more_mail_and_blocks_no_outcome() {
    let team = Team::with(["ana", "deaf"], &format!("immune.mode = 'off'\n{OPEN}"));
    let job = team.post("deaf", delegate("ana", "sweep"));
    team.flood("ana", (0..limits::UNREAD).map(|n| message(&format!("m{n}")).to("deaf")));
    assert_eq!(team.code("ana", message("more").to("deaf")), Code::Throttled);
    team.post("ana", take(job));
    let outcome = team.post("ana", done(job));
    team.run(team.caller("deaf").event(outcome)).unwrap();
    let brief = team.brief("deaf", json!({}));
    assert_eq!(brief.events.len() + brief.omitted as usize, limits::UNREAD + 2);
}
