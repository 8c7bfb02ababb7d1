use osmos_model::{
    Code,
    api::{Hit, SearchQuery},
    limits,
};

use crate::{drafts::*, team::*};

impl Team {
    fn search(&self, agent: &str, words: &str) -> Vec<Hit> {
        self.run(self.caller(agent).search(&SearchQuery { q: words.into(), ..Default::default() }))
            .unwrap()
            .hits
    }
}

#[test]
fn next_weeks_agent_finds_what_this_weeks_learned() {
    let mut team = Team::of(["ana"]);
    let finding =
        team.post("ana", claim("file/billing/tax.rs", "Invoices are rounded twice, so totals drift"));
    team.post("ana", [task("speed up the tests"), draft("task.take")]);
    let result = team.post("ana", draft("task.done").and("result", "The flaky test needed a fixed clock"));
    let chatter = |number| message(&format!("{} {number}", ["an invoice", "another round"][number % 2]));
    team.flood("ana", (0..2 * limits::SEARCH_MATCHES + 100).map(chatter));
    team.advance(7 * 24 * 3600);
    team.restart();
    team.apply(&file(["ana", "bo"], OPEN));

    assert_eq!(team.search("bo", "why is the invoice rounding wrong?")[0].seq, finding);
    assert_eq!(team.search("bo", "billing/tax.rs")[0].seq, finding);
    assert_eq!(team.search("bo", "FLAKY \" OR tests*")[0].seq, result);
    assert_eq!(team.search("bo", "kubernetes"), []);
    let query = SearchQuery { q: "the ?".into(), ..Default::default() };
    assert_eq!(team.run(team.caller("bo").search(&query)).unwrap_err().code, Code::Invalid);
}

#[test]
fn a_document_is_found_once_by_what_it_says_now() {
    let (team, filler) = (Team::of(["ana"]), "nothing of note on this line\n".repeat(1_000));
    team.post("ana", edit("spec", &format!("{filler}Sessions live in Redis\n")));
    let moved = team.post("ana", edit("spec", &format!("{filler}Sessions live in Postgres\n")));
    team.post("ana", edit("spec", &format!("Title\n{filler}Sessions live in Postgres\n")));
    let found: Vec<_> = team
        .search("ana", "session")
        .into_iter()
        .map(|hit| (hit.doc.unwrap().to_string(), hit.seq, hit.excerpt))
        .collect();
    assert_eq!(found, [("spec".into(), moved, "Sessions live in Postgres".into())]);
    assert_eq!(team.search("ana", "redis"), []);
}

#[test]
fn a_hit_quotes_the_place_that_matches_and_says_if_it_was_retracted() {
    let team = Team::of(["ana"]);
    team.post(
        "ana",
        message(&format!("{} the mutex is poisoned {}", "words ".repeat(3_000), "words ".repeat(100))),
    );
    let wrong = team.post("ana", claim(DB, "the disk is full"));
    assert_says(&team.search("ana", "mutex")[0].excerpt, "the mutex is poisoned");
    assert!(!team.search("ana", "disk")[0].retracted);
    team.post("ana", draft("retract").and("event", wrong).and("reason", "misread"));
    assert!(team.search("ana", "disk")[0].retracted);
}

#[test]
fn hidden_matches_are_not_found_and_crowd_out_nothing() {
    let rules =
        "[[allow]]\nwho = 'ana'\npost = '*'\n[[allow]]\nwho = 'bo'\nread = 'claim'\nfields = ['evidence']";
    let team = Team::with(["ana", "bo"], rules);
    let open = team.post("ana", claim(DB, "a password leaked"));
    team.flood(
        "ana",
        (0..limits::SEARCH_MATCHES + 100).map(|_| claim(DB, "see detail").and("detail", "password hunter2")),
    );
    assert_eq!(team.search("bo", "password").iter().map(|hit| hit.seq).collect::<Vec<_>>(), [open]);
    assert_eq!(team.search("bo", "hunter2"), []);
}

#[test]
fn every_word_of_a_long_query_counts() {
    let team = Team::of(["ana"]);
    let needle = team.post("ana", message("needle"));
    let absent: String = (0..100).map(|number| format!("absent{number} ")).collect();
    let query = osmos_model::api::SearchQuery { q: absent + "needle", ..Default::default() };
    let found = team.run(team.caller("ana").search(&query)).unwrap();
    assert!(serde_json::to_string(&found).unwrap().contains(&format!("\"seq\":{}", needle.0)));
}

#[test]
fn filters_apply_before_the_cut_and_pages_reach_every_match_once() {
    let team = Team::of(["ana", "bo"]);
    let oldest = team.post("bo", claim(DB, "a long and rambling remark in which one deploy is mentioned"));
    let many = limits::SEARCH_MATCHES + 150;
    team.flood("ana", (0..many).map(|number| message(&format!("deploy {number}"))));
    let search =
        |query: SearchQuery| team.run(team.caller("bo").search(&SearchQuery { q: "deploy".into(), ..query }));
    for query in [
        SearchQuery { from: Some("BO".into()), ..Default::default() },
        SearchQuery { r#type: Some("cl*".into()), ..Default::default() },
        SearchQuery { about: Some("Host".into()), ..Default::default() },
    ] {
        assert_eq!(Vec::from_iter(search(query).unwrap().hits.iter().map(|hit| hit.seq)), [oldest]);
    }
    assert_eq!(
        search(SearchQuery { from: Some("cy".into()), ..Default::default() }).unwrap_err().code,
        Code::UnknownAgent
    );

    let mut found = std::collections::BTreeSet::new();
    let mut offset = Some(0);
    while offset.is_some() {
        let page = search(SearchQuery { offset, limit: Some(100), ..Default::default() }).unwrap();
        assert!(page.total == many as u64 + 1 && page.hits.iter().all(|hit| found.insert(hit.seq)));
        offset = page.next;
    }
    assert_eq!(found.len(), many + 1);
}
