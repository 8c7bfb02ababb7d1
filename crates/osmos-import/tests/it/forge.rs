//! Issues from GitHub and GitLab.

use serde_json::{Value, json};

use crate::*;

fn issue(number: u64, mut fields: Value) -> Value {
    fields["number"] = json!(number);
    fields["title"] = json!(number.to_string());
    fields["url"] = json!(format!("https://github.com/acme/app/issues/{number}"));
    fields
}

/// A plan of the open issues 1 and 2, and of 3 with these fields.
fn with_third(fields: Value) -> Plan {
    plan(json!([issue(1, json!({})), issue(2, json!({})), issue(3, fields)]))
}

#[test]
fn only_labels_that_name_a_priority_give_one() {
    let priority = |labels: &[&str]| with_third(json!({"labels": labels})).items[2].priority;
    for label in [
        "P1",
        "p1-important",
        "prio:p1",
        "Priority/1",
        "priority::high",
        "High Priority",
        "P-high",
        "🔥 P1",
        "high",
        "pri1",
    ] {
        assert_eq!(priority(&["3.0", label]), Some(1), "{label}");
    }
    for label in [
        "0.9",
        "1.x",
        "3",
        "v1",
        "p2p",
        "p3.js",
        "low-hanging fruit",
        "effort: low",
        "high/availability",
        "python 3",
    ] {
        assert_eq!(priority(&[label]), None, "{label}");
    }
    assert_eq!(priority(&["critical", "priority: low"]), Some(3));
}

#[test]
fn blockers_are_read_however_the_body_lists_them() {
    for body in [
        "Blocked by #1 and #2.\r\nSee #9",
        "**Depends on:** #1 (tables, see #9), #2 (routes)",
        "BLOCKED-BY: #1 for the tables, #2 for the routes",
        "Requires\u{a0}#1 & acme/APP#2",
        "### Blocked by\n\n- [ ] #1\n- Routes (#2)\n\n### Related\n- #9",
        "- Depends on:\n  - #1\n  - #2\n- #9",
        "## Dependencies\n<!-- List them -->\n#1\n#2",
        "Waiting on [tables](https://github.com/acme/app/issues/1), <https://github.com/acme/app/issues/2#note>",
        "<!-- hint --> Blocked by #1\n\n_Depends on #2_",
    ] {
        let plan = with_third(json!({"body": body}));
        assert_eq!(board(&plan)[2], "3 after 1+2", "{body}");
        assert_eq!(plan.warnings, [""; 0], "{body}");
    }
    assert_eq!(board(&with_third(json!({"body": "Blocks: #1"}))), ["2", "3", "1 after 3"]);
}

#[test]
fn a_mention_that_states_no_dependency_blocks_nothing() {
    for body in [
        "<!--\n\nBlocked by #1\n-->",
        "Text <!-- Depends on #1 --> more",
        "```\nBlocked by #1\n```",
        "Write `blocked by #1` here",
        "~~Blocked by #1~~",
        "No longer blocked by #1, and doesn't depend on #2",
        "Unblocked by #1",
        "It depends on how #1 goes",
        "Blocked by: none\n- #1",
        "Depends on acme/other#1",
        "After #1 was merged, this broke",
    ] {
        assert_eq!(board(&with_third(json!({"body": body}))), ["1", "2", "3"], "{body}");
    }
}

#[test]
fn a_link_to_another_repository_is_not_taken_for_the_same_number_here() {
    let url = "https://github.com/acme/other/issues/1";
    let unknown =
        with_third(json!({"blockedBy": {"nodes": [{"number": 1, "url": url}]}, "parent_issue_url": url}));
    assert_eq!(board(&unknown), ["1", "2", "3"]);
    assert_eq!(unknown.warnings.len(), 1);
    let open = with_third(json!({"blockedBy": [{"number": 1, "url": url, "state": "OPEN"}]}));
    assert_eq!(skipped_titles(&open), ["3"]);
    let here = with_third(json!({"parent_issue_url": "https://api.github.com/repos/acme/app/issues/1"}));
    assert_eq!(board(&here), ["2", "3 in 1", "1"]);
}

#[test]
fn pull_requests_and_held_issues_are_listed() {
    for fields in [
        json!({"pull_request": {}}),
        json!({"headRefName": "fix"}),
        json!({"labels": [{"name": "status: blocked"}]}),
        json!({"labels": ["On Hold"]}),
        json!({"labels": ["wontfix"]}),
        json!({"issue_dependencies_summary": {"blocked_by": 1}}),
    ] {
        assert_eq!(skipped_titles(&with_third(fields.clone())), ["3"], "{fields}");
    }
    assert_eq!(with_third(json!({"labels": ["blocker"], "pull_request": null})).items.len(), 3);
    assert_eq!(with_third(json!({"closed": true})).done, 1);
}

#[test]
fn exactly_one_default_page_is_suspect() {
    let warnings =
        |count| plan((1..=count).map(|number| issue(number, json!({}))).collect::<Value>()).warnings;
    assert!(warnings(30)[0].contains("--limit"));
    assert_eq!(warnings(31), [""; 0]);
}

#[test]
fn gitlab_issues_are_read_like_githubs() {
    let issue = |iid: u64, state: &str, text: &str| {
        let url = format!("https://gitlab.example/acme/app/-/issues/{iid}");
        json!({"id": 900 + iid, "iid": iid, "title": iid.to_string(), "state": state, "description": text, "web_url": url})
    };
    let issues =
        json!([issue(1, "opened", "Blocked by #2, #3"), issue(2, "opened", ""), issue(3, "closed", "")]);
    assert_eq!(board(&plan(issues)), ["2", "1 after 2"]);
}
