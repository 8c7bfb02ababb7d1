//! Tokens read as briefs, beside a transcript that is read again at every turn.
#![allow(clippy::unwrap_used)]

#[path = "../tests/it/replay.rs"]
mod replay;

use std::collections::BTreeMap;

use osmos_model::text::grouped;

use self::replay::{Message, Read};

#[tokio::main]
async fn main() {
    println!("| Transcripts | Read as | Tokens | Of re-reading | New messages whole | Cut | Left out |");
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: |");
    for family in ["groupchat", "magentic"] {
        let transcripts = replay::transcripts(family);
        let sum = |(a, b), (c, d)| (a + c, b + d);
        let (again, once) = transcripts.iter().map(|transcript| baselines(transcript)).fold((0, 0), sum);
        let row = |how: &str, Read { tokens, whole, cut, left_out }: Read| {
            let share = |part: u64| format!("{:.0}%", 100.0 * part as f64 / (whole + cut + left_out) as f64);
            let count = transcripts.len();
            let of_again = 100.0 * tokens as f64 / again as f64;
            let shares = [whole, cut, left_out].map(share).join(" | ");
            println!("| {count} {family} | {how} | {} | {of_again:.1}% | {shares} |", grouped(tokens));
        };
        row("the whole transcript, at every turn", Read { tokens: again, whole: 1, ..Read::default() });
        row("each message once", Read { tokens: once, whole: 1, ..Read::default() });
        for (fresh, budget) in [(true, 2_000), (true, 500), (false, 2_000), (false, 500)] {
            let mut read = Read::default();
            for transcript in &transcripts {
                replay::replay(transcript, budget, fresh, &mut read).await;
            }
            row(
                &format!("{} of {}", if fresh { "fresh briefs" } else { "deltas" }, grouped(budget.into())),
                read,
            );
        }
    }
}

/// The tokens that speakers read if each turn reads all before it, and if it reads only what is new.
fn baselines(transcript: &[Message]) -> (u64, u64) {
    let mut so_far = 0;
    let mut again = 0;
    let mut once = 0;
    let mut known = BTreeMap::new();
    for message in transcript {
        again += so_far;
        once += so_far - known.get(&message.speaker).unwrap_or(&0);
        so_far += osmos_tokens::count(&message.text) as u64;
        known.insert(&message.speaker, so_far);
    }
    (again, once)
}
