//! Under default settings, no scripted honest team has a draft refused.
#![allow(clippy::unwrap_used)]

#[path = "../benches/immune/babble.rs"]
mod babble;
#[path = "../benches/immune/scripted.rs"]
mod scripted;
#[path = "../benches/stage.rs"]
#[expect(dead_code, reason = "the benchmarks use the rest")]
mod stage;

#[tokio::test(start_paused = true)]
async fn nothing_honest_is_refused() {
    for (_, file) in scripted::SETS {
        for team in scripted::play_set(file).await {
            assert_eq!(team.refusals.first().map(|refusal| &refusal.detail), None, "{}", team.name);
        }
    }
}
