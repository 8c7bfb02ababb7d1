use osmos_model::{Code, Drafts, Event, Refusal, limits};
use osmos_node::Holder;
use serde_json::Value;

use crate::{drafts::*, team::*};

impl Team {
    fn post_as(&self, parent: &str, label: &str, draft: &Value) -> Result<Event, Refusal> {
        self.run(async {
            let subagent = self.caller(parent).subagent(label).await?;
            Ok(subagent.post(Drafts::parse(draft.to_string().as_bytes())?).await?.events.remove(0))
        })
    }
}

#[test]
fn a_subagent_acts_as_itself_with_no_more_rights_than_its_parent() {
    let rules = "[[allow]]\nwho = ['ana', 'oncall']\npost = ['task*', 'answer']\nread = 'task'\n";
    let mut team = Team::with(["ana", "ana-b"], &format!("{rules}[[allow]]\nwho = 'ana-b'\npost = '*'"));
    let work = team.post("oncall", task("explore"));
    assert_eq!(&*team.post_as("ana", "Scout", &take(work)).unwrap().from, "ana-scout");
    assert_eq!(team.code("ana", done(work)), Code::NotHolder);

    let code = |team: &Team, parent, label, draft| team.post_as(parent, label, &draft).unwrap_err().code;
    assert_eq!(code(&team, "ana", "scout", message("hello")), Code::Denied);
    assert_eq!(code(&team, "ana", "b", message("hello")), Code::Taken, "that name is another agent's");
    assert_eq!(
        code(&team, "oncall", "helper", answer(work, true)),
        Code::Denied,
        "a human's helper is no human"
    );
    assert_eq!(code(&team, "admin", "helper", task("x")), Code::Denied);

    team.apply(&file(["ana"], "[[allow]]\nwho = 'ana'\npost = 'message'"));
    assert_eq!(code(&team, "ana", "ana-scout", done(work)), Code::Denied, "its rights follow its parent's");
    team.post_as("ana", "scout", &message("hello")).unwrap();
}

#[test]
fn a_subagents_leases_and_token_go_with_its_parents() {
    let team = Team::of(["ana", "bo"]);
    let work = team.post("bo", task("explore"));
    team.post_as("ana", "scout", &take(work)).unwrap();
    for _ in 0..3 {
        team.advance(limits::LEASE_S - 10);
        team.renew("ana");
    }
    assert_eq!(team.code("bo", take(work)), Code::Taken);

    let (admin, scout) = (team.caller("admin"), team.run(team.caller("ana").subagent("scout")).unwrap());
    team.run(admin.revoke(Holder::Agent("ana".into()), Default::default())).unwrap();
    assert_eq!(team.run(scout.status()).unwrap_err().code, Code::Unauthenticated);
    team.run(admin.remove("ana".into())).unwrap();
    team.post("bo", take(work));
    assert_eq!(team.run(admin.status()).unwrap().agents.len(), 2);
}

#[test]
fn a_subagent_that_has_gone_makes_room_keeps_its_spend_in_the_totals_and_may_return() {
    let team = Team::of(["ana"]);
    let adopt = |number: usize| team.run(team.caller("ana").subagent(&format!("k{number}")));
    let post = |number, draft: serde_json::Value| {
        let drafts = osmos_model::Drafts::parse(draft.to_string().as_bytes()).unwrap();
        team.run(adopt(number).unwrap().post(drafts)).unwrap();
    };
    post(0, intent(DB).and("ttl_s", 86_400));
    post(1, draft("usage").and("input_tokens", 70));
    (2..256).for_each(|number| _ = adopt(number).unwrap());
    assert_eq!(adopt(256).err().unwrap().code, osmos_model::Code::Throttled);

    let gone =
        osmos_model::api::RenewRequest { leases: None, presence: Some(osmos_model::api::Presence::Gone) };
    team.run(adopt(7).unwrap().renew(gone)).unwrap();
    adopt(256).unwrap();
    team.advance(601);
    adopt(7).unwrap();
    let removed = team.all("agent.removed");
    assert_eq!(Vec::from_iter(removed.iter().filter_map(|event| event.text("agent"))), ["ana-k7", "ana-k1"]);
    let spend = team.run(team.caller("admin").overview()).unwrap().spend;
    assert_eq!(spend.values().map(|spend| spend.tokens).sum::<u64>(), 70);
}
