//! Ordinary Markdown checklists.

use serde_json::json;

use crate::*;

#[test]
fn nesting_gives_subtasks_numbers_give_order_and_tags_give_priority() {
    let text = "[![badge](x)](y)\n# Plan\n- [ ] [P1] login\n  Use OAuth.\n  1. [ ] schema\n  2. [X] spike\n  3. [ ] api\n\
                \t\t* [ ] tokens (p0)\n- [x] shipped\n  - [ ] leftover\n- [ ] docs\n";
    for ending in ["\n", "\r\n", "\r"] {
        let plan = plan(text.replace('\n', ending));
        let expected = [
            "schema in login",
            "tokens after schema in api",
            "api after schema in login",
            "login",
            "leftover",
            "docs",
        ];
        assert_eq!(board(&plan), expected);
        let priorities: Vec<_> = plan.items.iter().map(|item| item.priority).collect();
        assert_eq!(priorities, [Some(1), Some(0), Some(1), Some(1), None, None]);
        assert_eq!(plan.items[3].text, "Use OAuth.");
        assert_eq!(plan.done, 2);
    }
}

#[test]
fn a_plan_serialises_with_its_items_as_tasks() {
    let plan = plan("Launch\n======\n- [ ] [P3] pack\n  ```\n  if full:\n      close()\n  ```\n");
    let text = "```\nif full:\n    close()\n```";
    let task = json!({"id": plan.items[0].id, "title": "pack", "text": text, "source": "Launch", "priority": 3, "after": [], "parent": null});
    assert_eq!(json!(plan), json!({"tasks": [task], "skipped": [], "warnings": [], "done": 0}));
}

#[test]
fn examples_in_code_comments_and_front_matter_are_no_tasks() {
    for example in [
        "````\n```\n- [ ] no\n```\n- [ ] no\n````",
        "~~~\n```\n- [ ] no\n~~~",
        "```\n```rust\n- [ ] no\n```",
        "> ```\n> - [ ] no\n> ```",
        "<!-- hidden\n\n- [ ] no\n-->",
        "<pre>\n- [ ] no\n</pre>",
        "---\nsteps: |\n  - [ ] no\n---",
        "- [x](link)\n- [1] A citation\n- [api] A tag\n\n[x]: https://example.org",
    ] {
        let plan = plan(format!("{example}\n\n- [ ] yes\n"));
        assert_eq!(board(&plan), ["yes"], "{example}");
        assert_eq!(skipped(&plan), [""; 0], "{example}");
    }
}

#[test]
fn lists_that_commonmark_rejects_are_still_read() {
    for text in [
        "-[ ] a\n  -[] b",
        "• [ ] a\n  – [ ] b",
        "1. [ ] a\n  - [ ] b",
        "- [ ] a\n          - [ ] b",
        "# Indented\n\n    - [ ] a\n      - [ ] b",
        "-\u{a0}[\u{a0}]\u{a0}a\n\u{a0}\u{a0}-\t[ ]\tb",
        "<details>\n<summary>More</summary>\n- [ ] a\n  - [ ] b\n</details>",
        "> [!NOTE]\n> - [ ] a\n>   - [ ] b",
        "- [ ] a\n  > - [ ] b",
        "[ ] a\n  ☐ b",
        "- [ ] a <!-- id: 7 -->\n  - A plain item\n    - [ ] b",
        "---\n- [ ] a\n  - [ ] b\n---",
    ] {
        assert_eq!(board(&plan(text)), ["b in a", "a"], "{text}");
    }
    assert_eq!(board(&plan("- [ ] a\n - [ ] b\n> - [ ] c")), ["a", "b", "c"]);
}

#[test]
fn an_unclosed_fence_ends_with_its_item_or_lists_what_it_swallows() {
    assert_eq!(board(&plan("1. [ ] a\n   ~~~sh\n   make\n2. [ ] b")), ["a", "b after a"]);
    for opener in ["```", "<!--"] {
        let plan = plan(format!("- [ ] a\n\n{opener}\n- [ ] b\n"));
        assert_eq!(skipped(&plan), ["b: it is in a code fence or a comment that is never closed"]);
    }
}

#[test]
fn steps_keep_their_order_across_whatever_is_between_them() {
    for between in
        ["\nA remark.\n", "A remark.", "```\nmake\n```", "## Later on", "- A bullet", "<!-- c -->", "\n---\n"]
    {
        assert_eq!(board(&plan(format!("1. [ ] a\n{between}\n2. [ ] b"))), ["a", "b after a"], "{between}");
    }
    let with_plain_step = plan("1. [ ] a\n1. Ask legal\n1. [ ] b");
    assert_eq!(board(&with_plain_step), ["a", "b after a"]);
    assert_eq!(skipped(&with_plain_step), ["Ask legal: it has no checkbox"]);
    assert_eq!(board(&plan("1. Pack\n   - [ ] a\n   - [ ] b\n2. Go\n   - [ ] c")), ["a", "b", "c after a+b"]);
}

#[test]
fn a_list_that_starts_again_waits_for_nothing() {
    for between in ["\nAnother list:\n", "# Other"] {
        assert_eq!(board(&plan(format!("1. [ ] a\n{between}\n1. [ ] b"))), ["a", "b"]);
    }
}

#[test]
fn every_mark_is_imported_counted_or_listed() {
    let plan = plan(
        "- [!] a\n- [/] b\n- [WIP] c\n- [✓] d\n- [?] e\n- [>] f\n- [-] g\n- [k] h\n- [ ] ~~i~~\n- [@] j",
    );
    assert_eq!(board(&plan), ["a", "b", "c"]);
    assert_eq!(plan.done, 1);
    assert_eq!(skipped_titles(&plan), ["e", "f", "g", "h", "~~i~~", "j"]);
}

#[test]
fn checkboxes_outside_lists_are_listed() {
    let plan = plan("- [ ] a\n## [ ] b\n| [ ] | c |\n\nFor example:\n\n    - [ ] d\n");
    assert_eq!(board(&plan), ["a"]);
    assert_eq!(skipped_titles(&plan), ["[ ] b", "| [ ] | c |", "d"]);
}

#[test]
fn work_that_is_marked_as_waiting_is_held_back_with_what_follows_it() {
    let text = "1. [ ] a (on hold)\n2. [ ] b\n\n- [ ] BLOCKED: c\n- [ ] d 🛫 2031-01-01\n- [ ] e 🛫 2029-01-01\n\
                - [ ] Show blocked users\n# Deferred\n## Maps\n- [ ] f\n# Now\n- [ ] g";
    let plan = plan(text);
    assert_eq!(board(&plan), ["e 🛫 2029-01-01", "Show blocked users", "g"]);
    assert_eq!(skipped_titles(&plan), ["a (on hold)", "b", "BLOCKED: c", "d 🛫 2031-01-01", "f"]);
}

#[test]
fn the_step_before_does_not_explain_a_block() {
    assert_eq!(board(&plan("1. [ ] a\n2. [ ] b (blocked)\n3. [ ] c")), ["a"]);
}

#[test]
fn a_later_phase_waits_for_the_last_one_with_open_work() {
    let text = "## Phase 1\n- [ ] a\n### More\n- [ ] b\n## Phase 2\n- [x] c\n## Phase 3: Go\n- [ ] d\n## Ideas\n- [ ] e";
    assert_eq!(board(&plan(text)), ["a", "b", "d after a+b", "e"]);
}
