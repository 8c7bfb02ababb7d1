//! Matching by meaning, with a scripted model that knows two topics.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::future::BoxFuture;
use osmos_model::{Seq, api::SearchQuery};
use osmos_node::Embedder;
use parking_lot::Mutex;
use serde_json::json;

use crate::{drafts::*, ranking::talk, team::*};

#[derive(Default)]
pub(crate) struct Scripted {
    heard: Mutex<Vec<String>>,
    hangs: AtomicBool,
}

impl Embedder for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }

    fn embed<'a>(&'a self, texts: &'a [String]) -> BoxFuture<'a, Result<Vec<Option<Vec<f32>>>, String>> {
        let count =
            |text: &str, words: [&str; 2]| words.iter().map(|word| text.matches(word).count() as f32).sum();
        let vector = move |text: &String| {
            Some(vec![count(text, ["disk", "storage"]), count(text, ["invoice", "bill"]), 0.3])
        };
        Box::pin(async move {
            while self.hangs.load(Relaxed) {
                tokio::time::sleep(std::time::Duration::from_secs(100)).await;
            }
            self.heard.lock().extend_from_slice(texts);
            Ok(texts.iter().map(vector).collect())
        })
    }
}

/// A team whose oldest message is about a disk.
fn team_with(model: &Arc<Scripted>) -> (Team, Seq) {
    let team = Team::of(["ana", "worker"]);
    let old = team.post("ana", message("The disk of hunter2 has no room"));
    team.flood("ana", talk(0..700));
    team.node.find_meaning_with(model.clone());
    team.advance(1);
    (team, old)
}

fn found(team: &Team, words: &str) -> Vec<Seq> {
    let query = SearchQuery { q: words.into(), ..Default::default() };
    team.run(team.caller("worker").search(&query)).unwrap().hits.iter().map(|hit| hit.seq).collect()
}

#[test]
fn what_shares_no_word_is_found_and_its_vector_outlasts_a_restart() {
    let model = Arc::default();
    let (mut team, old) = team_with(&model);
    assert_eq!(found(&team, "storage"), [old]);

    team.restart();
    model.heard.lock().clear();
    team.node.find_meaning_with(model.clone());
    team.post("worker", [task("Add storage"), draft("task.take")]);
    team.advance(1);
    assert!(team.brief("worker", json!({"fresh": true, "budget": 150})).events.contains(&old));
    assert!(model.heard.lock().len() < 40, "{}", model.heard.lock().len());
}

#[test]
fn a_model_that_hangs_holds_up_no_brief_and_a_search_for_a_second() {
    let model = Arc::<Scripted>::default();
    let (team, old) = team_with(&model);
    model.hangs.store(true, Relaxed);
    let began = team.now();
    assert!(team.brief_for("Empty the disk", 150).events.contains(&old));
    assert_eq!(team.now(), began);
    assert_eq!(found(&team, "hunter2"), [old]);
    assert!(team.now().ms_since(began) <= 1_001);
}

#[test]
fn an_erased_text_is_no_longer_found_by_its_meaning() {
    let (mut team, old) = team_with(&Arc::default());
    team.post("admin", draft("erase").and("event", old).and("fields", ["text"]));
    for _ in 0..2 {
        team.advance(1);
        assert!(!found(&team, "storage").contains(&old));
        team.restart();
        team.node.find_meaning_with(Arc::new(Scripted::default()));
    }
}
