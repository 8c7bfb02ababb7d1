//! The `tasks.md` of Kiro and of Spec Kit.

use crate::*;

#[test]
fn kiro_numbers_give_subtasks_and_order_with_or_without_indents() {
    for indent in ["", "  "] {
        let text = format!(
            "- [-] 1. a\n{indent}- [x] 1.1 b\n{indent}- [-] 1.2 c\n{indent}- [ ]* 1.3 d\n- [ ] 2. e\n{indent}- [ ] 2.1 f"
        );
        let expected = [
            "1.2 c in 1. a",
            "1.3 d after 1.2 c in 1. a",
            "1. a",
            "2.1 f after 1. a in 2. e",
            "2. e after 1. a",
        ];
        assert_eq!(board(&plan(text)), expected);
    }
}

#[test]
fn kiro_waves_replace_the_order_of_the_file() {
    let text = "- [ ] 1. a\n- [ ] 2. b\n- [ ] 3. c\n- [ ] 4. check\n\n```json\n\
                {\"waves\": [{\"tasks\": [\"1\", \"3\"]},\n{\"tasks\": [\"2\"]}]}\n```\n";
    assert_eq!(board(&plan(text)), ["1. a", "3. c", "2. b after 1. a+3. c", "4. check after 1. a+3. c+2. b"]);
}

#[test]
fn versions_and_amounts_are_no_step_numbers() {
    assert_eq!(
        board(&plan("- [ ] 2.0 release\n- [ ] 2.5 GB cap\n- [ ] 3 bugs")),
        ["2.0 release", "2.5 GB cap", "3 bugs"]
    );
}

#[test]
fn spec_kit_tasks_run_in_turn_unless_marked_parallel() {
    let text = "## Phase 1\n- [ ] T001\n- [ ] T002 [P]\n- [ ] T003 [P]\n## Phase 2\n- [x] T004\n## Phase N\n- [ ] T005 [P]";
    let expected = ["T001", "T002 [P] after T001", "T003 [P] after T001", "T005 [P] after T002 [P]+T003 [P]"];
    assert_eq!(board(&plan(text)), expected);
}

#[test]
fn a_stated_dependency_beats_a_tasks_place() {
    let ranged = plan("- [ ] T001 [P]\n- [ ] T002 [P]\n- [ ] T003 [P] (depends on T001-T002, T009)");
    assert_eq!(ranged.items[2].after.len(), 2);
    assert_eq!(ranged.warnings.len(), 1);
    assert_eq!(board(&plan("- [ ] T001 (after T002)\n- [ ] T002")), ["T002", "T001 (after T002) after T002"]);
}
