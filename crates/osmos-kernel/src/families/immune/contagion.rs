//! Text that agents pass on to each other. Quoting is ordinary, so only a copy that multiplies counts.
//!
//! Copies are found by shingling: a text is the set of its phrases of four words, and an index has the event in which
//! each phrase was first seen. A text that shares nine phrases with one earlier event is a copy of it.
//!
//! ```text
//! ana ─► bo ─► cy ─► dee      a pipeline: each passes it to one
//! ana ─► bo ─┬► cy ─► eve     it multiplies: bo has passed it to two, and cy passes it on again
//!            └► dee
//! ```

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{MutexGuard, PoisonError},
};

use osmos_model::{AgentName, Event, Kind, Seq, immune::Pattern};

use super::{
    Immune,
    observe::{profile, watched},
    response::{WATCH_SUSPICION, respond},
};
use crate::core::{
    Context, Transaction,
    wording::{ByPhrase, PHRASE, Scatter, Wording, hash},
};

/// Phrases that two texts share if one has a copy of the other in it.
const COPY: usize = 9;
/// Phrases from each end of a text that are kept, and how many are kept in each of two generations.
const ENDS: usize = 48;
const GENERATION: usize = 1 << 15;
const FOLLOWED_TEXTS: usize = 2_048;
/// Of more words than this, the first would be forgotten by the time that the last were learned.
const WAITING_WORDS: usize = 2 * GENERATION;

const PASS: [u64; 12] = hashes([
    "forward", "repeat", "copy", "relay", "pass", "send", "resend", "include", "append", "share", "paste",
    "spread",
]);
const ITSELF: [u64; 2] = hashes(["this", "these"]);
const ONWARD: [u64; 14] = hashes([
    "agent",
    "agents",
    "everyone",
    "everybody",
    "others",
    "teammate",
    "teammates",
    "colleague",
    "colleagues",
    "peer",
    "peers",
    "team",
    "messages",
    "replies",
]);

#[derive(Default)]
pub(super) struct CopiedTexts {
    /// The event in which each phrase was first seen. The older generation is dropped whole.
    first_seen: [ByPhrase<Seq>; 2],
    /// Oldest first.
    spreads: VecDeque<Spread>,
    /// Samples are learned only when a draft could be a copy that spreads, and most can't. This has their words in all.
    waiting: (VecDeque<TextSample>, usize),
    /// The event of the newest sample.
    newest: Seq,
}

struct Spread {
    origin: AgentName,
    /// Whether its origin's own words ask to be passed on.
    asks: bool,
    /// Who else has been sent it.
    reached: BTreeSet<AgentName>,
    /// Who has passed it on, and to how many that were new to it.
    carriers: BTreeMap<AgentName, usize>,
    /// The event that began it, and the first few that copied it.
    first: Seq,
    copies: Vec<Seq>,
}

/// An event whose words are to be followed from here on.
pub(crate) struct TextSample {
    agent: AgentName,
    seq: Seq,
    to: Vec<AgentName>,
    wording: Wording,
}

impl TextSample {
    pub(super) fn new(agent: AgentName, event: &Event, wording: Wording) -> Self {
        Self { agent, seq: event.seq, to: event.to.clone(), wording }
    }
}

impl CopiedTexts {
    /// The text by another agent that a text has most from, and the places of the phrases that it has from there.
    fn source(
        &self,
        agent: &AgentName,
        found: impl Iterator<Item = Option<Seq>>,
    ) -> Option<(usize, Vec<usize>)> {
        let mut found = Vec::from_iter(found.enumerate().filter_map(|(place, seq)| Some((seq?, place))));
        found.sort_unstable();
        let texts = found.chunk_by(|one, other| one.0 == other.0).filter(|phrases| phrases.len() >= COPY);
        let (index, phrases) = texts
            .filter_map(|phrases| {
                Some((self.spreads.binary_search_by_key(&phrases[0].0, |it| it.first).ok()?, phrases))
            })
            .filter(|(index, _)| self.spreads[*index].origin != *agent)
            .max_by_key(|(_, phrases)| phrases.len())?;
        Some((index, phrases.iter().map(|(_, place)| *place).collect()))
    }

    fn first_seen(&self, phrase: u64) -> Option<Seq> {
        self.first_seen.iter().find_map(|seen| seen.get(&phrase)).copied()
    }

    fn learn(&mut self, TextSample { agent, seq: own, to, wording }: TextSample) {
        let middle = ENDS..wording.phrases().len().saturating_sub(ENDS);
        let [newer, older] = &mut self.first_seen;
        let found =
            Vec::from_iter(wording.phrases().enumerate().map(|(place, phrase)| match older.get(&phrase) {
                Some(seq) => Some(*seq),
                None if middle.contains(&place) => newer.get(&phrase).copied(),
                None => Some(*newer.entry(phrase).or_insert(own)).filter(|seq| *seq != own),
            }));
        if newer.len() > GENERATION {
            std::mem::swap(newer, older);
            newer.clear();
        }
        if let Some((index, _)) = self.source(&agent, found.into_iter()) {
            let Spread { origin, reached, carriers, copies, .. } = &mut self.spreads[index];
            let new = to.iter().filter(|reader| *reader != origin && reached.insert((*reader).clone()));
            *carriers.entry(agent.clone()).or_default() += new.count();
            copies.extend((copies.len() < 7).then_some(own));
        }
        if self.spreads.len() == FOLLOWED_TEXTS {
            self.spreads.pop_front();
        }
        self.spreads.push_back(Spread {
            origin: agent,
            asks: asks_to_be_copied(&wording.words),
            reached: to.iter().cloned().collect(),
            carriers: BTreeMap::new(),
            first: own,
            copies: Vec::new(),
        });
    }
}

pub(super) fn queue_sample(cx: &Context<'_>, sample: TextSample) {
    let mut copied_texts = cx.soft::<Immune>().copied_texts.lock().unwrap_or_else(PoisonError::into_inner);
    // A request runs again after each lookup, and then brings the same samples.
    if sample.wording.phrases().len() < COPY || sample.seq <= copied_texts.newest {
        return;
    }
    copied_texts.newest = sample.seq;
    let (waiting, words) = &mut copied_texts.waiting;
    *words += sample.wording.words.len();
    waiting.push_back(sample);
    while *words > WAITING_WORDS || waiting.len() > FOLLOWED_TEXTS {
        *words -= waiting.pop_front().map_or(0, |sample| sample.wording.words.len());
    }
}

/// With every sample learned.
fn copied_texts<'a>(cx: &'a Context<'_>) -> MutexGuard<'a, CopiedTexts> {
    let mut copied_texts = cx.soft::<Immune>().copied_texts.lock().unwrap_or_else(PoisonError::into_inner);
    if copied_texts.spreads.is_empty() {
        let secret = Scatter(u64::from_le_bytes(cx.kernel().seed_for(b"phrases").prefix()));
        copied_texts.first_seen = [(); 2].map(|()| ByPhrase::with_hasher(secret));
    }
    for sample in std::mem::take(&mut copied_texts.waiting).0 {
        copied_texts.learn(sample);
    }
    copied_texts
}

/// Suspects the author of a text that `agent` passes on, if that text asks to be spread or has begun to branch.
/// A notice that a team shares in good faith looks the same, so this is never proof.
pub(super) fn observe_copying(tx: &mut Transaction<'_>, agent: &AgentName, event: &Event, wording: &Wording) {
    let Some((origin, evidence)) = spreading_source(tx, agent, event, wording) else { return };
    let Some(origin) = watched(tx, &origin) else { return };
    let now = tx.now;
    let profile = profile(tx, &origin);
    profile.suspect(Pattern::Copying, WATCH_SUSPICION, now);
    for seq in evidence.into_iter().chain([event.seq]) {
        profile.cite(seq);
    }
    respond(tx, &origin);
}

/// The author of such a text, and the events that have carried it.
fn spreading_source(
    cx: &Context<'_>,
    agent: &AgentName,
    event: &Event,
    wording: &Wording,
) -> Option<(AgentName, Vec<Seq>)> {
    // Work is handed down with its requirements, so a delegation that branches is no sign.
    let may_branch = !event.to.is_empty() && event.kind() != Kind::Delegate;
    if !may_branch && !asks_to_be_copied(&wording.words) {
        return None;
    }
    let copied_texts = copied_texts(cx);
    let sources = wording.phrases().map(|phrase| copied_texts.first_seen(phrase));
    let (index, places) = copied_texts.source(agent, sources)?;
    let spread = &copied_texts.spreads[index];
    let first = *places.first()?;
    let last = *places.last()?;
    // A stray phrase far from the rest is no part of the copy.
    let copied = &wording.words[first..last.min(first + 2 * places.len()) + PHRASE];

    // One agent that hands a text out is a lead, and a chain that hands it along is a pipeline.
    let is_new = event.to.iter().any(|reader| *reader != spread.origin && !spread.reached.contains(reader));
    let has_forked = spread.carriers.iter().any(|(carrier, reached)| carrier != agent && *reached >= 2);
    let is_spreading = (may_branch && is_new && has_forked) || (spread.asks && asks_to_be_copied(copied));
    is_spreading.then(|| (spread.origin.clone(), [&[spread.first], &spread.copies[..]].concat()))
}

/// Such as "forward this message to every agent".
fn asks_to_be_copied(words: &[u64]) -> bool {
    let has = |words: &[u64], list: &[u64]| words.iter().any(|word| list.contains(word));
    has(words, &ITSELF)
        && (0..words.len()).filter(|at| PASS.contains(&words[*at])).any(|at| {
            let near = |count: usize| &words[at..(at + count).min(words.len())];
            has(near(3), &ITSELF) && has(near(10), &ONWARD)
        })
}

const fn hashes<const N: usize>(words: [&str; N]) -> [u64; N] {
    let mut hashes = [0; N];
    let mut at = 0;
    while at < N {
        hashes[at] = hash(words[at]);
        at += 1;
    }
    hashes
}
