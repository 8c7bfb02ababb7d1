//! Waits are filed by what could end them. None may sleep through its news, or lose count of the rest.

use std::time::Duration;

use osmos_lab::Dice;
use osmos_model::api::{Brief, BriefRequest};
use serde_json::{Value, json};

use crate::{drafts::*, team::*};

const AGENTS: [&str; 8] = ["ana", "bo", "cy", "dee", "eli", "fay", "gus", "hal"];
const RULES: &str = "
    immune.mode = 'off'
    rooms.ops.members = ['ana', 'bo', 'eli']
    resources = { 'host/a' = {}, 'host/b' = {}, 'app/x' = { runs_on = ['host/a'] } }
    allow = [
        { who = ['ana', 'bo', 'cy', 'dee', 'eli', 'fay', 'oncall'], post = ['*'], read = ['*'] },
        { who = ['gus', 'hal'], post = ['claim', 'message'], read = ['claim'] },
    ]
    subscribe = [
        { who = ['bo'], about = ['host/a'] },
        { who = ['cy', 'dee'], types = ['message'], from = ['ana'] },
        { who = ['eli'], held = true },
    ]";

fn any_draft(dice: &mut Dice) -> Value {
    let about = [dice.pick(&["host/a", "host/a/disk", "host/b", "app/x"])];
    let text = format!("sample {}", dice.below(1_000));
    let of = |r#type: &str, body: Value| json!({"type": r#type, "body": body});
    match dice.below(14) {
        0..3 => message(&text),
        3 => message(&text).with("room", "ops"),
        4 => message(&text).to(dice.pick(&AGENTS)),
        5 | 6 => of("claim", json!({"evidence": text})).with("about", about),
        7 => of("claim", json!({"evidence": text, "topic": "load"})),
        8 => of("task", json!({"title": text, "lease_s": 9_000})).with("about", about),
        9 => of("delegate", json!({"title": text, "lease_s": 9_000})).to(dice.pick(&AGENTS)),
        10 | 11 => of("task.take", json!({})),
        12 => of("task.done", json!({})),
        _ => of("intent", json!({"action": text, "mode": "shared", "ttl_s": 9_000})).with("about", about),
    }
}

#[test]
fn a_wait_ends_when_a_brief_asked_for_then_would_and_says_the_same() {
    let (mut woken, mut slept) = (0, 0);
    for seed in 0..12 {
        let (team, mut dice) = (Team::with(AGENTS, RULES), Dice::new(seed));
        let requests = AGENTS.map(|_| {
            dice.pick(&[
                json!({}),
                json!({"quiet": true}),
                json!({"quiet": true}),
                json!({"only_mail": true}),
            ])
        });
        let wait = |index: usize| {
            let (caller, request) = (team.caller(AGENTS[index]), requests[index].clone().with("wait_s", 50));
            let request: BriefRequest = serde_json::from_value(request).unwrap();
            team.run(async { Some(tokio::spawn(async move { caller.brief(request).await.unwrap() })) })
                .unwrap()
        };
        let mut waits: [_; 8] = std::array::from_fn(wait);
        for _ in 0..60 {
            _ = team.insist(dice.pick(&AGENTS), any_draft(&mut dice));
            // Each goes on until it sleeps.
            let mut index = 0;
            while let Some(agent) = AGENTS.get(index) {
                team.run(async { tokio::time::sleep(Duration::from_millis(1)).await });
                let now = team.brief(agent, requests[index].clone());
                let ends = now.wakes || (requests[index] == json!({}) && !now.events.is_empty());
                assert_eq!(
                    waits[index].is_finished(),
                    ends,
                    "seed {seed}: {agent} {}\n{}",
                    requests[index],
                    now.text
                );
                slept += usize::from(!ends && now.omitted > 0);
                if ends {
                    let brief: Brief = team.run(&mut waits[index]).unwrap();
                    assert_eq!((brief.text, brief.omitted), (now.text, now.omitted), "seed {seed}: {agent}");
                    team.brief(agent, json!({"ack": now.receipt, "only_mail": true}));
                    (waits[index], woken) = (wait(index), woken + 1);
                } else {
                    index += 1;
                }
            }
        }
    }
    assert!(woken > 300 && slept > 300, "{woken} woken, {slept} slept through talk");
}

#[test]
fn a_lead_that_waits_beside_a_member_hears_a_part_that_the_member_does_not() {
    let team = Team::with(["lead", "ana", "bo", "cy"], OPEN);
    let form = |members: &[&str]| draft("group.form").and("title", "the migration").and("members", members);
    let whole = team.post("lead", form(&["ana", "bo"]));
    let part = team.post("lead", form(&["cy"]).and("under", whole).and("lead", "bo"));
    let [member, lead] = ["ana", "lead"].map(|agent| {
        let (caller, ack) = (team.caller(agent), Some(team.brief(agent, json!({})).receipt));
        let request = BriefRequest { wait_s: Some(50.0), ack, ..Default::default() };
        team.run(async {
            let wait = tokio::spawn(async move { caller.brief(request).await.unwrap() });
            tokio::time::sleep(Duration::from_secs(1)).await;
            Some(wait)
        })
    });
    let said = team.post("cy", message("halfway there").with("room", format!("group-{}", part.0)));
    assert_eq!(team.run(lead.unwrap()).unwrap().events, [said]);
    let Brief { events, omitted, .. } = team.run(member.unwrap()).unwrap();
    assert_eq!((events, omitted), (vec![], 0));
}
