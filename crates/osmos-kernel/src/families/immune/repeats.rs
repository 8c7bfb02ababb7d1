//! How an agent repeats itself.
//!
//! Monitors, polls, retries and haggling all repeat themselves honestly, so most repetition is only a reason to tell a
//! human. Two kinds are proof of a fault, since no honest agent gains by them:
//!
//! 1. A *runaway* sends the very same text several times a second, for a minute or for 10,000 times.
//! 2. In an *echo*, two agents answer each other with the very same sentences for 100 rounds, and neither ever pauses.
//!    With any pause it could be a poll, which looks the same in every other way.

use std::collections::VecDeque;

use osmos_model::{AgentName, Timestamp};

use crate::core::wording::{Sketch, Wording};

/// How many of its last texts a new one is compared with.
const RECENT_TEXTS: usize = 10;
/// So many of those must be like the new one for it to look like a loop.
const LOOP_LIKES: usize = 4;
/// With no prompt, a slower repeat looks like a monitor's report.
const QUICK_MS: u64 = 2_000;

const RUNAWAY_GAP_MS: u64 = 250;
const RUNAWAY_MS: u64 = 60_000;
const RUNAWAY_COPIES: u32 = 10_000;

const ECHO_ROUNDS: u32 = 100;
/// A shorter text may be a move in a game.
const ECHO_WORDS: usize = 8;
const ECHO_DELAY_MS: u64 = 100;

/// A wording that has been proved to loop before needs this much less proof.
const KNOWN_DIVISOR: u32 = 10;

#[derive(Clone, Default)]
pub(super) struct Repeats {
    /// Hashes of the readers of its last texts, with the texts' sketches.
    recent: VecDeque<(u64, Sketch)>,
    /// The last event that another agent addressed to it, unless it has spoken since.
    prompt: Option<Prompt>,
    run: Run,
}

#[derive(Clone)]
pub(super) struct Prompt {
    pub(super) from: AgentName,
    pub(super) at: Timestamp,
    /// Whether it was itself an exact repeat, sent at once in answer.
    pub(super) is_echo: bool,
}

/// Its newest text, and the exact copies that came straight before.
#[derive(Clone, Copy, Default)]
struct Run {
    text: u64,
    last: Timestamp,
    /// The copies since the last pause, and when they began.
    unbroken: u32,
    unbroken_since: Timestamp,
    echoes: u32,
}

#[derive(Default)]
pub(super) struct Repetition {
    /// It is like a recent text to the same readers.
    pub(super) is_repeat: bool,
    pub(super) looks_like_loop: bool,
    pub(super) is_proof: bool,
    /// For the [`Prompt`] that this is to its addressees.
    pub(super) is_echo: bool,
}

/// One piece of an agent's talk.
pub(super) struct Said<'a> {
    pub(super) wording: &'a Wording,
    /// A hash of its room, addressees and resources.
    pub(super) readers: u64,
    pub(super) to: &'a [AgentName],
    pub(super) is_known_loop: bool,
}

impl Repeats {
    pub(super) fn hear(&mut self, prompt: Prompt) {
        self.prompt = Some(prompt);
    }

    /// The agent has done something other than talk, which is progress.
    pub(super) fn interrupt(&mut self) {
        self.run = Run::default();
    }

    pub(super) fn follow(&mut self, said: &Said<'_>, now: Timestamp) -> Repetition {
        let prompt = self.prompt.take();
        let gap_ms = now.ms_since(self.run.last);
        let likes = self.count_likes(said);

        let text = said.wording.exact ^ said.readers;
        let is_copy = text == self.run.text;
        if !is_copy || gap_ms > RUNAWAY_GAP_MS {
            self.run.unbroken = 0;
            self.run.unbroken_since = now;
        }
        let answered = prompt.as_ref().filter(|prompt| {
            is_copy && said.to.contains(&prompt.from) && now.ms_since(prompt.at) <= ECHO_DELAY_MS
        });
        let goes_on = answered.is_some_and(|prompt| prompt.is_echo) && said.wording.words.len() >= ECHO_WORDS;
        self.run.echoes = if goes_on { self.run.echoes + 1 } else { 0 };
        self.run.unbroken += 1;
        self.run.text = text;
        self.run.last = now;

        Repetition {
            is_repeat: likes > 0,
            looks_like_loop: likes >= LOOP_LIKES && (prompt.is_some() || gap_ms < QUICK_MS),
            is_proof: self.run.is_proof(if said.is_known_loop { KNOWN_DIVISOR } else { 1 }),
            is_echo: answered.is_some(),
        }
    }

    fn count_likes(&mut self, said: &Said<'_>) -> usize {
        let sketch = said.wording.sketch();
        let is_like = |(readers, text): &&(u64, Sketch)| *readers == said.readers && text.is_like(&sketch);
        let likes = self.recent.iter().filter(is_like).count();
        if self.recent.len() == RECENT_TEXTS {
            self.recent.pop_front();
        }
        self.recent.push_back((said.readers, sketch));
        likes
    }
}

impl Run {
    fn is_proof(&self, divisor: u32) -> bool {
        self.echoes >= ECHO_ROUNDS / divisor
            || self.unbroken >= RUNAWAY_COPIES / divisor
            || self.last.ms_since(self.unbroken_since) >= RUNAWAY_MS / u64::from(divisor)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// What is made of the last of so many copies of one text.
    fn last_of(copies: u64, gap_ms: u64) -> Repetition {
        let wording = Wording::of(json!({"text": "the build is still running"}).as_object().unwrap());
        let said = Said { wording: &wording, readers: 0, to: &[], is_known_loop: false };
        let mut repeats = Repeats::default();
        let mut last = Repetition::default();
        for copy in 1..=copies {
            last = repeats.follow(&said, Timestamp::default().plus_ms(copy * gap_ms));
        }
        last
    }

    #[test]
    fn a_monitor_repeats_itself_and_is_no_loop() {
        let monitor = last_of(1_000, 5_000);
        assert!(monitor.is_repeat && !monitor.looks_like_loop && !monitor.is_proof);
    }

    #[test]
    fn a_runaway_is_suspected_at_once_and_proved_after_a_minute() {
        let early = last_of(10, 200);
        assert!(early.looks_like_loop && !early.is_proof);
        assert!(last_of(301, 200).is_proof);
    }
}
