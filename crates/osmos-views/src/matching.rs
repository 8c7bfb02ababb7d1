//! Scores events by the words of a query, with BM25, and by its meaning where there is a model for that.
//!
//! A word is worth more the fewer events have it. Its second use in an event adds less than its first, and a long event
//! earns less by each word than a short one. All of that is known from the index, so nothing is fetched.
//!
//! A common word may be in a million events, so only some are scored. Those are all that have a rare word, the newest
//! that have each common one, and the newest that have several common ones together.

use std::collections::BTreeMap;

use osmos_model::Seq;
use osmos_text::terms::{Term, Word};

use crate::index::{Found, Seqs, Sight, TYPICAL_BYTES, seqs::newest};

/// BM25's k₁: how soon a repeated word stops counting.
const SATURATION: f64 = 1.2;
/// BM25's b: how much length counts against an event. The usual 0.75 favours bare remarks over findings.
const LENGTH_WEIGHT: f64 = 0.4;
/// Past this many times the typical length, more makes no difference. Or no document or log would ever rank.
const LONGEST: f64 = 8.0;
/// Each two of this many of the rarest common words are looked for together.
const PAIRED_WORDS: usize = 4;
/// How many of the newest events are scored for each such pair.
const FOR_EACH_PAIR: usize = 32;

/// A score by words is taken as a share of the best, and raised to this power. So many weak matches don't outweigh a strong one.
const WORDS_POWER: f64 = 1.5;
/// The same for meaning, in which everything is somewhat like everything else.
const MEANING_POWER: i32 = 3;
/// What scores less than this by its meaning doesn't count as a match for that.
const LEAST_MEANING: f64 = 0.05;
/// If the nearest event's cosine is no more than this above the average, none stands out.
const LEAST_SPREAD: f64 = 0.02;
/// For each so many events that are scored by their words, one is by its meaning.
const WORDS_TO_MEANING: usize = 8;

#[derive(Clone, Copy, Default)]
pub(crate) struct Match {
    /// The best match has 1.
    pub(crate) score: f64,
    /// What the words that it has are worth, as a share of the worth of a word that no other event has.
    pub(crate) rarity: f64,
}

pub(crate) struct Matches {
    pub(crate) scored: BTreeMap<Seq, Match>,
    /// What each word of the query is worth, in the query's order.
    pub(crate) weights: Vec<f64>,
    having: Vec<Seqs>,
}

/// What the index is asked for, to score `words`.
pub(crate) fn terms_of(words: &[Word]) -> impl Iterator<Item = Term> {
    words.iter().flat_map(|word| &word.forms).flat_map(|form| [*form, form.repeated()])
}

impl Matches {
    /// Scores about `most` of the events that are `wanted`. Those are a part of `pool`, which gives the statistics.
    pub(crate) fn of(
        words: &[Word],
        sight: &Sight<'_>,
        found: &Found,
        pool: &Seqs,
        wanted: &Seqs,
        most: usize,
    ) -> Self {
        let having: Vec<Seqs> = words.iter().map(|word| sight.having(found, &word.forms, pool)).collect();
        let events = pool.len() as f64;
        let weight_of = |count: u64| (1.0 + (events - count as f64 + 0.5) / (count as f64 + 0.5)).ln();
        let weights: Vec<f64> = having.iter().map(|seqs| weight_of(seqs.len())).collect();

        let is_all_wanted = wanted.len() == pool.len();
        let having =
            Vec::from_iter(having.into_iter().map(|seqs| if is_all_wanted { seqs } else { seqs & wanted }));
        let candidates = candidates(&having, most);
        let seqs: Vec<u64> = candidates.iter().collect();
        let dampings: Vec<f64> = seqs.iter().map(|seq| damping(sight.text_bytes(found, Seq(*seq)))).collect();
        let mut matches = vec![Match::default(); seqs.len()];
        for ((word, having), weight) in words.iter().zip(&having).zip(&weights) {
            let having = having & &candidates;
            let repeated_forms = Vec::from_iter(word.forms.iter().map(|form| form.repeated()));
            let repeating = sight.having(found, &repeated_forms, &having);
            for seq in &having {
                let place = seqs.partition_point(|other| *other < seq);
                let uses = if repeating.contains(seq) { 2.0 } else { 1.0 };
                matches[place].score += weight * uses * (SATURATION + 1.0) / (uses + dampings[place]);
                matches[place].rarity += weight / weight_of(1);
            }
        }
        let mut scored: BTreeMap<Seq, Match> = seqs.into_iter().map(Seq).zip(matches).collect();
        rescale(&mut scored, WORDS_POWER);
        for (seq, meaning) in by_meaning(sight, found, pool)
            .into_iter()
            .filter(|(seq, _)| wanted.contains(seq.0))
            .take(most / WORDS_TO_MEANING)
        {
            scored.entry(seq).or_default().score += meaning;
        }
        rescale(&mut scored, 1.0);
        Self { scored, weights, having }
    }

    /// Every wanted event that matches at all, whether it was scored or not.
    pub(crate) fn all(&self) -> Seqs {
        roaring::MultiOps::union(&self.having) | Seqs::from_iter(self.scored.keys().map(|seq| seq.0))
    }
}

fn rescale(scored: &mut BTreeMap<Seq, Match>, power: f64) {
    let best = scored.values().map(|it| it.score).fold(f64::MIN_POSITIVE, f64::max);
    for found in scored.values_mut() {
        found.score = (found.score / best).powf(power);
    }
}

/// The events of `pool` that are nearest in meaning, the nearest first. Each model has a scale of its own, so the
/// average event scores 0 and the nearest 1. A vector is made of a whole body, and counts only for one who sees that.
fn by_meaning(sight: &Sight<'_>, found: &Found, pool: &Seqs) -> Vec<(Seq, f64)> {
    let in_sight = found.similar.iter().filter(|(seq, _)| pool.contains(seq.0) && sight.is_whole(*seq));
    let mut similar = Vec::from_iter(in_sight.map(|(seq, cosine)| (*seq, f64::from(*cosine))));
    let average = similar.iter().map(|(_, cosine)| cosine).sum::<f64>() / similar.len() as f64;
    let nearest = similar.iter().map(|(_, cosine)| *cosine).fold(f64::MIN, f64::max);
    similar.retain_mut(|(_, score)| {
        *score = ((*score - average) / (nearest - average)).powi(MEANING_POWER);
        nearest - average > LEAST_SPREAD && *score >= LEAST_MEANING
    });
    similar.sort_by(|one, other| other.1.total_cmp(&one.1).then(other.0.cmp(&one.0)));
    similar
}

fn damping(bytes: f64) -> f64 {
    SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * (bytes / TYPICAL_BYTES).min(LONGEST))
}

fn candidates(having: &[Seqs], most: usize) -> Seqs {
    let mut rarest_first = Vec::from_iter(having.iter().filter(|seqs| !seqs.is_empty()));
    rarest_first.sort_by_key(|seqs| seqs.len());

    let mut chosen = Vec::new();
    let mut common = Vec::new();
    for (done, seqs) in rarest_first.iter().enumerate() {
        // What a rare word leaves of its share goes to the commoner ones.
        let share = most.saturating_sub(chosen.len()) / (rarest_first.len() - done);
        chosen.extend(newest(seqs).take(share));
        if seqs.len() > share as u64 {
            common.push(*seqs);
        }
    }

    // An old event with several common words is behind the newest of each, but not behind the newest of them together.
    let paired = &common[..common.len().min(PAIRED_WORDS)];
    for (place, one) in paired.iter().enumerate() {
        for other in &paired[place + 1..] {
            chosen.extend(newest(&(*one & *other)).take(FOR_EACH_PAIR));
        }
    }
    let mut together = common.first().map(|seqs| (*seqs).clone()).unwrap_or_default();
    for seqs in common.iter().skip(1) {
        let narrower = &together & *seqs;
        if !narrower.is_empty() {
            chosen.extend(newest(&narrower).take(FOR_EACH_PAIR));
            together = narrower;
        }
    }
    chosen.sort_unstable();
    chosen.into_iter().map(|seq| seq.0).collect()
}
