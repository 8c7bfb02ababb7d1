use osmos_model::{
    Code,
    api::{JoinRequest, RevokeQuery, Token, TokenRequest},
};
use osmos_node::Holder;
use serde_json::json;

use crate::{drafts::*, team::*};

fn offering() -> String {
    file(["ana"], &format!("join = ['coder']\n{OPEN}"))
}

fn join(team: &Team, token: &str, request: serde_json::Value) -> Result<Token, Code> {
    let request: JoinRequest = serde_json::from_value(request).unwrap();
    team.run(team.node.caller(SPACE, token).map_err(|refusal| refusal.code)?.join(request))
        .map_err(|refusal| refusal.code)
}

fn invite(team: &Team) -> String {
    team.run(team.caller("admin").issue(Holder::Role("coder".into()), TokenRequest::default())).unwrap().token
}

#[test]
fn an_invited_agent_joins_and_outlives_the_file_being_sent_again() {
    let mut team = Team::from_file(&offering());
    let invitation = invite(&team);
    let joined = join(&team, &invitation, json!({})).unwrap();
    assert_eq!(&*joined.agent.unwrap(), "coder-1");
    team.tokens.extend([("coder-1".into(), joined.token), ("invited".into(), invitation)]);

    team.apply(&format!("{}[agents.bo]", offering()));
    team.restart();
    assert_eq!(&*team.event("coder-1", message("here")).from, "coder-1");
    assert_eq!(team.code("invited", message("here")), Code::Denied);
}

#[test]
fn nobody_joins_as_a_human_as_the_admin_or_as_another() {
    let mut team = Team::from_file(&offering());
    let invitation = invite(&team);
    for (name, code) in
        [("Adm1n", Code::Denied), ("osmos", Code::Denied), ("on_call", Code::Taken), ("ana", Code::Taken)]
    {
        assert_eq!(join(&team, &invitation, json!({"name": name})).unwrap_err(), code, "{name}");
    }
    assert_eq!(join(&team, &invitation, json!({"role": "boss"})).unwrap_err(), Code::Denied);
    assert_eq!(join(&team, &team.tokens["ana"], json!({})).unwrap_err(), Code::Denied);

    let squatter = join(&team, &invitation, json!({"name": "lead"})).unwrap().token;
    team.apply(&format!("{}[agents.lead]\nhuman = true", offering()));
    assert_eq!(team.node.caller(SPACE, &squatter).err().unwrap().code, Code::Unauthenticated);
}

#[test]
fn a_revoked_token_stops_working_even_in_a_wait() {
    let team = Team::of(["ana"]);
    let (ana, admin) = (team.caller("ana"), team.caller("admin"));
    let wait = ana.brief(serde_json::from_value(json!({"wait_s": 50})).unwrap());
    let (waited, _) = team
        .run(async { tokio::join!(wait, admin.revoke(Holder::Agent("ana".into()), RevokeQuery::default())) });
    assert_eq!(waited.unwrap_err().code, Code::Unauthenticated);
    assert!(team.node.caller(SPACE, &team.tokens["ana"]).is_err());
}

#[test]
fn a_new_process_takes_over_a_name_explicitly_and_the_old_one_is_fenced() {
    let mut team = Team::of(["ana", "bo"]);
    let job = team.post("bo", task("migrate"));
    let old_lease = team.post("ana", take(job));
    let old = team.caller("ana");
    let replace = TokenRequest { replace: true, ..TokenRequest::default() };
    let token = team.run(team.caller("admin").issue(Holder::Agent("ana".into()), replace)).unwrap().token;
    team.tokens.insert("ana".into(), token);
    assert_eq!(team.run(old.status()).unwrap_err().code, Code::Unauthenticated);

    team.post("ana", [draft("task.release"), take(job)]);
    assert_eq!(team.code("ana", done(job).and("lease", old_lease)), Code::NotHolder);
    team.post("ana", done(job));
}

#[test]
fn removing_an_agent_reopens_only_what_it_still_holds() {
    let mut team = Team::of(["ana", "bo"]);
    let (finished, held) = (team.post("bo", task("first")), team.post("bo", task("second")));
    let given = team.post("bo", delegate("ana", "third"));
    team.post("ana", [take(finished), done(finished), take(held), intent(DB)]);
    team.apply(&file(["bo"], OPEN));

    assert_eq!(team.open_tasks(), [held]);
    assert_says(&team.read("bo").text, &format!("The task {given} has ended as failed: ana was removed"));
    team.post("bo", take(held));
    team.post("bo", intent(DB));
}

#[test]
fn the_same_file_again_changes_nothing_and_no_command_reaches_the_log() {
    let file = "[agents.ana]\ncommand = ['sh', 'secret.sh']\n[agents.bo]\nprompt = 'secret'";
    let mut team = Team::from_file(file);
    let head = team.head();
    team.restart();
    team.apply(file);
    assert_eq!(team.head(), head);
    let log = json!(team.log("admin")).to_string();
    assert!(!log.contains("secret") && !log.contains(&team.tokens["ana"]), "{log}");
}

#[test]
fn a_token_opens_one_space_and_nothing_of_the_admins() {
    let team = Team::of(["ana"]);
    let token = &team.tokens["ana"];
    team.run(team.node.set_team("other", ADMIN, file(["ana"], OPEN).as_bytes())).unwrap();
    for space in ["other", "missing"] {
        assert_eq!(team.node.caller(space, token).err().unwrap().code, Code::Unauthenticated);
    }
    assert_eq!(team.run(team.node.set_team(SPACE, token, OPEN.as_bytes())).unwrap_err().code, Code::Denied);
    for (asker, holder) in [("ana", "oncall"), ("oncall", "ana"), ("admin", "admin")] {
        let issued =
            team.run(team.caller(asker).issue(Holder::Agent(holder.into()), TokenRequest::default()));
        assert_eq!(issued.unwrap_err().code, Code::Denied);
    }
}
