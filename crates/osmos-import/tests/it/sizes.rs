//! Files that are very large or very deep. A quadratic reader would take hours over these.

use serde_json::json;

use crate::*;

const REPEATS: usize = 100_000;

#[test]
fn repeated_syntax_takes_linear_time_in_a_file_and_in_an_issue() {
    let units = [
        "- ",
        "> ",
        "[",
        "*a_ ",
        "<!--",
        "<pre ",
        "`a``",
        "blocked by #1 (",
        "\n",
        "\n- [x] a",
        "[a](",
        "|",
        "\n---\nid: a",
    ];
    for unit in units {
        let text = format!("- [ ] a\n\n{}x{}", unit.repeat(REPEATS), "\n".repeat(REPEATS));
        assert_eq!(plan(&text).items.len(), 1, "{unit}");
        assert_eq!(plan(json!([{"number": 2, "title": "a", "body": text}])).items.len(), 1, "{unit}");
    }
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let list: String = (0..1_000).map(|depth| format!("{}- [ ] a\n", "  ".repeat(depth))).collect();
    assert_eq!(plan(list).items.len(), 1_000);
    let issue =
        |id: usize| json!({"id": id.to_string(), "title": "a", "parent": (id + 1).to_string()}).to_string();
    assert_eq!(plan((0..LIMITS.open_items).map(issue).collect::<String>()).items.len(), LIMITS.open_items);
    assert!(error("[".repeat(REPEATS)).detail.contains("not JSON"));
}

#[test]
fn a_file_that_the_board_cannot_hold_is_too_large() {
    let many = |line: &str| line.repeat(LIMITS.links + 1);
    assert!(error("- [ ] a\n".repeat(LIMITS.open_items + 1)).is_too_large);
    assert!(error(format!("- [ ] a\n{}", many("  - [ ] b\n"))).is_too_large);
    assert!(error(format!("# Phase 1\n{}# Phase 2\n- [ ] b", many("- [ ] a\n"))).is_too_large);
}
