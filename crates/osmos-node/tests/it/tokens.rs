//! Tokens that expire, are listed, and open only the metrics.

use osmos_model::{
    Code,
    api::{JoinRequest, RevokeQuery, Token, TokenRequest, TokenStatus},
    limits,
};
use osmos_node::Holder;

use crate::{drafts::*, team::*};

fn issue(team: &Team, holder: Holder, ttl_s: Option<u64>) -> Token {
    let request = TokenRequest { name: Some("laptop".into()), ttl_s, ..TokenRequest::default() };
    team.run(team.caller("admin").issue(holder, request)).unwrap()
}

fn listed(team: &Team, token: &Token) -> Option<TokenStatus> {
    team.run(team.caller("admin").tokens()).unwrap().tokens.into_iter().find(|it| it.id == token.id)
}

/// Why the token opens nothing, if it doesn't.
fn try_token(team: &Team, token: &Token) -> Option<String> {
    let refusal = team.run(async { team.node.caller(SPACE, &token.token).err() });
    team.advance(1);
    refusal.map(|refusal| refusal.detail)
}

#[test]
fn a_token_stops_at_its_expiry_and_ends_the_stream_that_it_has_open() {
    let mut team = Team::of(["ana", "bo"]);
    let token = issue(&team, Holder::Agent("ana".into()), Some(60));
    team.restart();
    assert_eq!(try_token(&team, &token), None);
    let streaming = team.node.caller(SPACE, &token.token).unwrap();
    let seen = team.head();

    team.advance(60);
    assert_says(&try_token(&team, &token).unwrap(), "expired");
    team.post("bo", message("Only for those who are still here"));
    assert_eq!(
        team.run(streaming.follow(seen, &Default::default())).unwrap_err().code,
        Code::Unauthenticated
    );
    assert!(listed(&team, &token).unwrap().has_expired);
}

#[test]
fn a_token_that_has_ended_is_noted_once_an_hour_and_a_strangers_never() {
    let team = Team::of(["ana"]);
    let token = issue(&team, Holder::Agent("ana".into()), None);
    let only_it = RevokeQuery { id: Some(token.id.clone()) };
    team.run(team.caller("admin").revoke(Holder::Agent("ana".into()), only_it)).unwrap();
    let stranger = Token { token: format!("osm_guess.{SPACE}"), ..token.clone() };
    for _ in 0..3 {
        assert!(try_token(&team, &token).is_some() && try_token(&team, &stranger).is_some());
    }
    assert_eq!(Vec::from_iter(team.all("token.refused").iter().map(|it| it.text("name"))), [Some("laptop")]);

    team.advance(limits::REFUSED_TOKEN_S);
    try_token(&team, &token);
    assert_eq!(team.all("token.refused").len(), 2);
    assert_eq!(listed(&team, &token), None);
}

#[test]
fn a_last_use_writes_no_event_and_outlasts_a_restart_and_a_crash() {
    let mut team = Team::of(["ana"]);
    let token = issue(&team, Holder::Agent("ana".into()), None);
    assert_eq!(listed(&team, &token).unwrap().last_used, None);
    let head = team.head();

    let first_use = team.now();
    try_token(&team, &token);
    team.advance(60);
    team.start();
    assert_eq!(listed(&team, &token).unwrap().last_used, Some(first_use));

    let second_use = team.now();
    try_token(&team, &token);
    team.restart();
    assert_eq!((listed(&team, &token).unwrap().last_used, team.head()), (Some(second_use), head));
}

#[test]
fn a_token_for_metrics_opens_nothing_else_and_an_agents_opens_no_metrics() {
    let mut team = Team::with(["ana"], &format!("join = ['member']\n{OPEN}"));
    let token = issue(&team, Holder::Metrics, None).token;
    team.node.require_scraper(&token).unwrap();
    assert_eq!(team.node.require_scraper(&team.tokens["ana"]).unwrap_err().code, Code::Denied);

    team.tokens.insert("scraper".into(), token.clone());
    let scraper = team.caller("scraper");
    let refusals = [
        team.refusal("scraper", message("hello")),
        team.run(scraper.status()).unwrap_err(),
        team.run(scraper.tokens()).unwrap_err(),
        team.run(scraper.join(JoinRequest::default())).unwrap_err(),
        scraper.types().unwrap_err(),
        team.run(team.node.sign_in(&token, true)).err().unwrap(),
    ];
    assert!(refusals.iter().all(|refusal| refusal.code == Code::Denied), "{refusals:?}");
}
