//! Findings about files, which last, and travel to a clone.

use serde_json::json;

use crate::{host::Host, repo::*};

const FINDING: &str = "The greeting must stay on one line";

fn with_a_finding() -> (Repo, u64) {
    let repo = Repo::set_up();
    let claim = repo.mcp(MAIN, &[]).call("claim", json!({"about": "file/README", "text": FINDING}));
    (repo, claim.seq.unwrap().0)
}

#[test]
fn a_finding_is_marked_once_its_file_has_changed() {
    let (repo, _) = with_a_finding();
    let is_outdated = || repo.admin(&["memory"])["findings"][0]["outdated"].clone();
    repo.write(MAIN, "README", "hello\r\n");
    assert_eq!(is_outdated(), false);
    repo.write(MAIN, "README", "goodbye\n");
    assert_eq!(is_outdated(), true);
    let told = Host::at_work(&repo, MAIN, "claude", "a").hook("start", json!({}));
    assert_has(&told, "its file has changed since");
}

#[test]
fn findings_that_are_saved_reach_the_agents_of_a_clone() {
    let (repo, _) = with_a_finding();
    repo.admin(&["memory", "save"]);
    let saved = repo.scratch.read("repo/FINDINGS.md") + "- A human adds this\n";
    let on_windows = format!("\u{feff}{}", saved.replace('\n', "\r\n"));

    let clone = Repo::with_team("", &[("FINDINGS.md", &on_windows)]);
    let mut host = Host::at_work(&clone, MAIN, "claude", "a");
    assert_eq!(clone.admin(&["memory", "load"]), json!({"loaded": 2, "known": 0}));
    assert_eq!(clone.admin(&["memory", "load"]), json!({"loaded": 0, "known": 2}));
    let refused = host.edit("README").to_string();
    assert!(refused.contains(FINDING) && !refused.contains("has changed"), "{refused}");
}

#[test]
fn a_finding_that_is_retracted_leaves_the_file_and_does_not_come_back() {
    let (repo, claim) = with_a_finding();
    repo.admin(&["memory", "save"]);
    repo.post(&["retract", &format!("event={claim}"), "It is fixed"]);
    assert_eq!(repo.admin(&["memory", "save"]), json!({"saved": 0, "loaded": 0}));
    assert!(!repo.scratch.read("repo/FINDINGS.md").contains(FINDING));
}
