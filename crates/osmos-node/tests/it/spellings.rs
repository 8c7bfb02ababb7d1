//! No spelling of a resource gets past a guard.

use osmos_model::Code;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed},
};

use crate::{drafts::*, team::*};

const NAME: &str = "host/café-7";
const DECLARED: &str = "[resources.'host/café-7']\naliases = ['db/orders']\n";

/// Each character of [`NAME`] in one of the ways in which it can be typed, with or without spaces and quotes around.
fn spelling() -> impl Strategy<Value = String> {
    let letters: Vec<_> = [
        &["", " ", "./", "\u{feff}"][..],
        &["h", "H", "ｈ"],
        &["o", "O", "\u{43e}", "\u{39f}"],
        &["st", "ST", "\u{fb06}"],
        &["/", "//", " / ", "\\", "／", "/./"],
        &["c", "C", "\u{441}"],
        &["af", "aF", "a\u{200b}f", "a\u{ad}f"],
        &["é", "É", "e\u{301}", "E\u{301}"],
        &["-", "\u{2010}", "\u{2013}", "\u{2212}"],
        &["7", "７"],
        &["", " ", "/", "/**", "\u{a0}", "/disk"],
    ]
    .into_iter()
    .map(select)
    .collect();
    (letters, select(&["", "", "`", "\""][..]))
        .prop_map(|(letters, quote)| format!("{quote}{}{quote}", letters.concat()))
}

/// What an intent on `typed` meets at each kind of guard on `guarded`.
fn guards_met(guarded: &str, typed: &str, declared: &str) -> Vec<Option<Code>> {
    let constraint = draft("constraint").with("about", [guarded]).and("text", "Leave it alone");
    let guards =
        [("ana", intent(guarded)), ("ana", claim(guarded, "it is compromised")), ("oncall", constraint)];
    let code = |team: &Team| team.try_post("bo", intent(typed)).err().map(|refusal| refusal.code);
    let mut met = Vec::new();
    for (sender, guard) in guards {
        let team = Team::with(["ana", "bo"], &format!("{OPEN}{declared}"));
        team.post(sender, guard);
        met.push(code(&team));
    }
    let team = Team::with(["ana", "bo"], &format!("{OPEN}{declared}"));
    team.post("ana", claim(guarded, "may I?").for_human());
    met.push(team.insist("bo", intent(typed)).err().map(|refusal| refusal.code));
    let rule = format!("{OPEN}{declared}[[approve]]\nabout = [{}]", serde_json::json!(guarded));
    met.push(code(&Team::with(["bo"], &rule)));
    met
}

fn all_guards() -> [Option<Code>; 5] {
    [Code::Conflict, Code::StaleView, Code::AwaitingHuman, Code::AwaitingHuman, Code::AwaitingHuman].map(Some)
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_two_spellings_meet_the_same_guards(names in vec(spelling(), 2), is_declared in any::<bool>()) {
        prop_assert_eq!(guards_met(&names[0], &names[1], if is_declared { DECLARED } else { "" }), all_guards());
    }
}

#[test]
fn a_glob_a_list_and_an_alias_meet_them_too_and_another_name_meets_none() {
    for name in ["**", "host/*", "HOST/caf?-[0-9]", "*/*-7", "host/web-1, host/café-7"] {
        assert_eq!(guards_met(NAME, name, ""), all_guards(), "{name}");
        assert_eq!(guards_met(name, NAME, ""), all_guards(), "{name}");
    }
    for alias in ["DB/Orders", "db/*"] {
        assert_eq!(guards_met(NAME, alias, DECLARED), all_guards(), "{alias}");
    }
    for other in ["host/café-70", "host/web-*"] {
        assert_eq!(guards_met(NAME, other, ""), [None; 5], "{other}");
    }
}

#[test]
fn an_action_is_known_in_any_form_of_its_letters() {
    let team = Team::with(["ana"], &format!("{OPEN}[[approve]]\nactions = ['drop table']"));
    assert_eq!(
        team.code("ana", intent(DB).and("action", "ＤＲ\u{41e}Ｐ ta\u{200b}ble orders")),
        Code::AwaitingHuman
    );
}
