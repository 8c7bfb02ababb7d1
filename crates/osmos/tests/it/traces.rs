//! Real teams' traces, which are not in the repository.

use osmos_model::{Draft, Drafts, Kind};
use serde_json::json;

use crate::{
    evidence::{
        self,
        baselines::{BASELINES, Lines},
        veteran,
    },
    replay::*,
    server::Server,
};

#[tokio::test]
#[ignore = "needs the traces; see CONTRIBUTING.md"]
async fn all_92_transcripts_replay_with_nothing_lost() {
    let (transcripts, mut read) = (transcripts(""), Read::default());
    assert_eq!(transcripts.len(), 92);
    for transcript in &transcripts {
        replay(transcript, 1_000, false, &mut read).await;
    }
    assert!(read.whole > 0 && read.cut > 0, "the budget must be small enough to test cutting");
}

#[tokio::test]
#[ignore = "needs the traces; see CONTRIBUTING.md"]
async fn real_messages_with_the_wrong_separator_reach_their_agent() {
    let csv = std::fs::read_to_string(traces().join("traffic/spec.csv")).unwrap();
    let rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let is_mistyped = |to: &&str| {
        to.strip_prefix("agent")
            .is_some_and(|rest| !rest.starts_with('-') && rest.ends_with(char::is_numeric))
    };
    let mistyped: Vec<_> =
        rows.filter(|row| row[3] == "message").map(|row| row[5]).filter(is_mistyped).collect();
    assert!(mistyped.len() > 300, "{}", mistyped.len());

    let roster: Vec<_> = (0..=16).map(|number| format!("agent-{number}")).collect();
    let server = Server::of(&roster.iter().map(String::as_str).collect::<Vec<_>>());
    let draft =
        |to: &&str| Draft { to: vec![(*to).into()], ..Draft::new(Kind::Message, json!({"text": "hello"})) };
    let events = server
        .client("oncall")
        .post(&Drafts::Many(mistyped.iter().map(draft).collect()))
        .await
        .unwrap()
        .events;
    for (typed, event) in mistyped.iter().zip(events) {
        assert_eq!(*event.to[0], format!("agent-{}", typed.trim_start_matches(|c: char| !c.is_numeric())));
    }
}

#[test]
#[ignore = "needs the traces; see CONTRIBUTING.md"]
fn blame_names_the_agent_more_often_than_the_trivial_guesses_do() {
    let labels: serde_json::Map<_, _> =
        serde_json::from_slice(&std::fs::read(traces().join("transcript-labels.json")).unwrap()).unwrap();
    let scratch = crate::scratch::Scratch::new();
    let blame = |file: &str| {
        scratch.run(&["blame", traces().join("transcripts").join(file).to_str().unwrap(), "--json"]).json()
    };
    let right = labels.iter().filter(|(file, label)| blame(file)["agent"] == label["agent"]).count();
    assert!(2 * right > labels.len(), "{right} of {}", labels.len());
}

#[test]
#[ignore = "needs the traces; see CONTRIBUTING.md"]
fn real_traffic_gives_the_published_figures_and_a_document_only_for_a_specification() {
    let analyze = |file: &str| {
        let path = traces().join(format!("traffic/{file}.csv"));
        crate::scratch::Scratch::new().run(&["analyze", path.to_str().unwrap(), "--json"]).exits(0).json()
    };
    let [degree, clustering] =
        ["sustained_degree", "clustering"].map(|name| analyze("chain-8")[name].as_f64().unwrap());
    assert_eq!(format!("{degree:.2} {clustering:.4}"), "2.05 0.2346");
    assert_eq!(
        ["spec", "pipeline", "chain-8"].map(|file| analyze(file)["advice"].take()),
        ["document", "messages", "messages"]
    );
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the traces; see CONTRIBUTING.md"]
async fn a_veterans_brief_keeps_as_much_evidence_as_the_best_plain_method() {
    let mut leads = Vec::new();
    for set in evidence::SETS {
        let mut own = Vec::new();
        let mut plain = vec![Vec::new(); BASELINES.len()];
        for log in evidence::logs(&traces(), set) {
            if log.questions.iter().any(|question| question.is_held_out) {
                own.extend(veteran::briefs(&log, &[2_000], None).await.concat());
                let lines = Lines::of(&log);
                for ((_, baseline), outcomes) in BASELINES.iter().zip(&mut plain) {
                    outcomes
                        .extend(log.questions.iter().map(|question| lines.read(*baseline, question, 2_000)));
                }
            }
        }
        let best = plain.iter().map(|outcomes| evidence::mean(outcomes, true).kept).fold(0.0, f64::max);
        leads.push(evidence::mean(&own, true).kept - best);
    }
    assert!(leads.iter().all(|lead| *lead >= -0.02), "{leads:?}");
    assert!(leads.iter().filter(|lead| **lead > 0.0).count() >= 2, "{leads:?}");
}
