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
