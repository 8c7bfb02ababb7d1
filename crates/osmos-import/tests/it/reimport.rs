//! Importing a file again, after it has changed or Osmos has.

use std::collections::HashMap;

use osmos_import::Imported;
use serde_json::json;

use crate::*;

#[derive(Default)]
struct Board(HashMap<String, Imported>);

impl Board {
    fn post(&mut self, id: &str, title: &str, source: &str) -> bool {
        let is_new = !self.0.contains_key(id);
        self.0.entry(id.into()).or_insert(Imported { title: title.into(), source: source.into() });
        is_new
    }

    /// Returns the new tasks, as `source/title`.
    fn import(&mut self, text: impl std::fmt::Display) -> Vec<String> {
        let mut plan = plan(text);
        plan.recognize(|id| self.0.get(id).cloned());
        board(&plan);
        let new = plan.items.iter().filter(|item| self.post(&item.id, &item.title, &item.source));
        new.map(|item| format!("{}/{}", item.source, item.title)).collect()
    }
}

const NOTHING: [&str; 0] = [];

#[test]
fn ids_that_are_on_users_boards_stay_the_same() {
    let plan = plan("# Plan\n- [ ] [P1] login\n  - [ ] form\n- [ ] login");
    let ids: Vec<&str> = plan.items.iter().map(|item| item.id.as_str()).collect();
    assert_eq!(ids, ["ac31eb6b2c71d538-1", "da88e9125a3c25a6-1", "da88e9125a3c25a6-2"]);
    assert!(plan.items.iter().all(|item| item.earlier_id.is_none()));
}

#[test]
fn renaming_a_heading_or_moving_an_item_adds_nothing() {
    let mut board = Board::default();
    board.import("# A\n- [ ] test\n- [ ] ship\n# B\n- [ ] test");
    assert_eq!(board.import("# Renamed\n- [ ] test\n# B\n- [ ] test\n- [ ] ship (P0)"), NOTHING);
    assert_eq!(board.import("# B\n- [ ] test\n# Renamed\n- [ ] test"), NOTHING);
    assert_eq!(board.import("# B\n- [ ] test"), NOTHING);
}

#[test]
fn a_known_title_under_another_heading_is_new_work() {
    for mark in [" ", "x"] {
        let mut board = Board::default();
        board.import("# Old\n- [ ] test\n  - [ ] unit");
        let text = format!("# New\n- [ ] test\n  - [ ] unit\n# Old\n- [{mark}] test\n  - [{mark}] unit");
        assert_eq!(board.import(&text), ["New/unit", "New/test"]);
        assert_eq!(board.import(&text), NOTHING);
    }
}

#[test]
fn an_item_that_was_once_read_differently_is_not_doubled() {
    let text = "- [ ]* 1. a\n  - [ ] b\n- [ ] 2. c\n - [ ] d\n# X\n- [ ] e\n# Y\n- [ ] e";
    let mut board = Board::default();
    for item in plan(text).items {
        board.post(&item.earlier_id.unwrap_or(item.id), &item.title, &item.source);
    }
    assert_eq!(board.import(text), NOTHING);
}

#[test]
fn a_ticked_namesake_does_not_take_an_open_items_task() {
    let mut board = Board::default();
    let text = "- [ ]* a\n- [x] a\n> - [ ] a\n- [?] a\n- [ ] a";
    assert_eq!(board.import(text).len(), 3);
    assert_eq!(board.import(text), NOTHING);
}

#[test]
fn issues_with_no_url_are_told_apart_by_their_titles() {
    let mut board = Board::default();
    board.post("#1", "old", "issue 1");
    assert_eq!(board.import(json!([{"number": 1, "title": "old"}])), NOTHING);
    assert_eq!(board.import(json!([{"number": 1, "title": "new"}])), ["issue 1/new"]);
    let url = "https://github.com/acme/app/issues/1";
    assert_eq!(board.import(json!([{"number": 1, "title": "new", "url": url}])), NOTHING);
}
