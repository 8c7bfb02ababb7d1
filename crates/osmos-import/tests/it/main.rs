//! Reads whole files through the crate's public interface.

mod beads;
mod checklist;
mod forge;
mod generated_plans;
mod reimport;
mod sizes;
mod task_files;

use std::time::{Duration, SystemTime};

use osmos_import::{Error, Limits, Plan};

const LIMITS: Limits = Limits { open_items: 20_000, links: 1_000, total_links: 1_000_000 };

/// The start of 2030.
const NOW_S: u64 = 1_893_456_000;

fn read_file(text: &str, file: Option<&str>) -> Result<Plan, Error> {
    osmos_import::read(text, file, SystemTime::UNIX_EPOCH + Duration::from_secs(NOW_S), LIMITS)
}

fn plan(text: impl std::fmt::Display) -> Plan {
    read_file(&format!("{text}"), Some("TODO.md")).expect("the file is valid")
}

fn error(text: impl std::fmt::Display) -> Error {
    read_file(&format!("{text}"), None).expect_err("the file is refused")
}

/// Each item as `title after BLOCKER+BLOCKER in PARENT`, in posting order.
fn board(plan: &Plan) -> Vec<String> {
    let mut board = Vec::new();
    for item in &plan.items {
        let mut line = item.title.clone();
        let blockers = plan.items.iter().filter(|other| item.after.contains(&other.id));
        let blockers: Vec<&str> = blockers.map(|other| other.title.as_str()).collect();
        assert_eq!(blockers.len(), item.after.len(), "{line} waits for an item that is not in the plan");
        if !blockers.is_empty() {
            line += &format!(" after {}", blockers.join("+"));
        }
        if let Some(parent) = &item.parent {
            let parent =
                plan.items.iter().find(|other| other.id == *parent).expect("the parent is in the plan");
            line += &format!(" in {}", parent.title);
        }
        board.push(line);
    }
    board
}

fn skipped(plan: &Plan) -> Vec<String> {
    plan.skipped.iter().map(|skipped| format!("{}: {}", skipped.title, skipped.reason)).collect()
}

fn skipped_titles(plan: &Plan) -> Vec<&str> {
    plan.skipped.iter().map(|skipped| skipped.title.as_str()).collect()
}
