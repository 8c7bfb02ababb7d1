//! Finds the passages of files that best match some words. It keeps no index, and reads the files at each search.
//!
//! A passage is a few whole lines, or in a table or a log one line. Its score is BM25, plus the weight of the words that
//! stand together on its best line.
//!
//! An answer often takes two steps: "order 5521" finds a line that names the customer "C-904", whose city is in another
//! file. So the rare names and codes in the best passage are looked up too, and what they lead to is shown beside it.

use std::{collections::HashMap, fmt::Write};

use super::{
    Shelf,
    terms::{Terms, names},
};

/// A passage ends with the line that takes it past this.
const PASSAGE_BYTES: usize = 400;
/// Files in which each line is a record, and says nothing about its neighbours.
const TABLES: [&str; 2] = [".csv", ".tsv"];
const LOGS: [&str; 3] = [".log", ".jsonl", ".ndjson"];
/// More passages than this only bury the best.
const SHOWN_PASSAGES: usize = 12;
/// BM25's usual constants: how soon a repeated word stops counting, and how much a passage's length counts against it.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// Further terms of a query are ignored.
const QUERY_TERMS: usize = 64;
/// A name leads somewhere only if it stands in at most this many passages.
const RARE: usize = 6;
const LINKED_PASSAGES: usize = 2;
/// A passage that scores under this share of the best one's score is more likely to mislead than to help.
const LEAST_SHARE: f64 = 0.4;

/// A passage that has some of the terms.
struct Match<'a> {
    file: &'a str,
    /// Its place among the passages of its file.
    index: usize,
    length: usize,
    /// For each line that has any terms, which: bit 0 is the first term.
    lines: Vec<(usize, u64)>,
    counts: Vec<u16>,
}

struct Scan<'a> {
    matches: Vec<Match<'a>>,
    /// How many passages have each term.
    frequencies: Vec<usize>,
    passages: usize,
    words: usize,
}

struct Passage<'a> {
    first_line: usize,
    text: &'a str,
}

/// The best passages for `query`, in at most `most` tokens. `None` if nothing matches.
pub(crate) fn best_passages(shelf: &Shelf, query: &str, most: usize) -> Option<String> {
    let mut terms = Terms::default();
    let mut wanted = terms.distinct(query);
    wanted.truncate(QUERY_TERMS);
    let scan = Scan::of(shelf, &wanted, &mut terms);
    let mut ranked: Vec<(f64, &Match)> = scan.matches.iter().map(|it| (scan.score(it), it)).collect();
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    let &(best_score, best) = ranked.first()?;

    let good = ranked.iter().take_while(|(score, _)| *score >= best_score * LEAST_SHARE);
    let mut places = vec![(best.file, best.index)];
    places.extend(linked(shelf, best, scan.best_line(best).0, &wanted, &mut terms));
    places.extend(good.map(|(_, it)| (it.file, it.index)));

    let mut shown = Vec::new();
    let mut text = String::new();
    for place in places {
        if shown.contains(&place) {
            continue;
        }
        let quoted = quote(shelf, place.0, place.1);
        let is_full = shown.len() == SHOWN_PASSAGES || !osmos_tokens::fits(&(text.clone() + &quoted), most);
        if is_full && !shown.is_empty() {
            break;
        }
        text += &osmos_tokens::clip(&quoted, most, "\n");
        shown.push(place);
    }
    let left_out = ranked.iter().filter(|(_, it)| !shown.contains(&(it.file, it.index))).count();
    if left_out > 0 {
        _ = writeln!(text, "Weaker matches that are left out: {left_out}.");
    }
    Some(text)
}

/// The passages that share a rare name or code with `from`. One on its best line counts double.
fn linked<'a>(
    shelf: &'a Shelf,
    from: &Match<'a>,
    best_line: usize,
    asked: &[String],
    terms: &mut Terms,
) -> Vec<(&'a str, usize)> {
    let Some(text) = text_of(shelf, from.file) else { return Vec::new() };
    let Some(passage) = passages(from.file, &text).nth(from.index) else { return Vec::new() };
    let near = names(passage.text.lines().nth(best_line).unwrap_or_default()).collect::<Vec<_>>().join(" ");
    let all = names(passage.text).collect::<Vec<_>>().join(" ");
    let near_terms = terms.distinct(&near);
    let mut wanted = terms.distinct(&format!("{near} {all}"));
    wanted.retain(|term| !asked.contains(term));
    wanted.truncate(QUERY_TERMS);

    let scan = Scan::of(shelf, &wanted, terms);
    let score = |found: &Match| {
        let rare =
            (0..wanted.len()).filter(|term| found.counts[*term] > 0 && scan.frequencies[*term] <= RARE);
        rare.map(|term| scan.weight(term) * if near_terms.contains(&wanted[term]) { 2.0 } else { 1.0 }).sum()
    };
    let others = scan.matches.iter().filter(|found| (found.file, found.index) != (from.file, from.index));
    let mut ranked: Vec<(f64, &Match)> = others.map(|found| (score(found), found)).collect();
    ranked.retain(|(score, _)| *score > 0.0);
    ranked.sort_by(|one, other| other.0.total_cmp(&one.0));
    ranked.iter().take(LINKED_PASSAGES).map(|(_, found)| (found.file, found.index)).collect()
}

impl<'a> Scan<'a> {
    fn of(shelf: &'a Shelf, wanted: &[String], terms: &mut Terms) -> Self {
        let numbers: HashMap<&str, usize> = wanted.iter().map(String::as_str).zip(0..).collect();
        let mut scan =
            Self { matches: Vec::new(), frequencies: vec![0; wanted.len()], passages: 0, words: 0 };
        for (file, text) in shelf.texts() {
            // A file's name says what each of its lines is about.
            let mut in_name = 0;
            terms.each(&file.replace('/', " "), |term| {
                in_name |= numbers.get(term).map_or(0, |number| 1 << number);
            });

            for (index, passage) in passages(file, &text).enumerate() {
                let counts = (0..wanted.len()).map(|term| u16::from(in_name >> term & 1 == 1)).collect();
                let mut found = Match { file, index, length: 0, lines: Vec::new(), counts };
                for (number, line) in passage.text.lines().enumerate() {
                    let mut on_line: u64 = in_name;
                    terms.each(line, |term| {
                        found.length += 1;
                        if let Some(&term) = numbers.get(term) {
                            found.counts[term] = found.counts[term].saturating_add(1);
                            on_line |= 1 << term;
                        }
                    });
                    found.lines.extend((on_line != 0).then_some((number, on_line)));
                }
                scan.add(found);
            }
        }
        scan
    }

    fn add(&mut self, found: Match<'a>) {
        self.passages += 1;
        self.words += found.length;
        for (frequency, count) in self.frequencies.iter_mut().zip(&found.counts) {
            *frequency += usize::from(*count > 0);
        }
        if !found.lines.is_empty() {
            self.matches.push(found);
        }
    }

    /// The inverse document frequency.
    fn weight(&self, term: usize) -> f64 {
        let frequency = self.frequencies[term] as f64;
        (1.0 + (self.passages as f64 - frequency + 0.5) / (frequency + 0.5)).ln()
    }

    fn score(&self, found: &Match<'_>) -> f64 {
        let relative_length = (found.length * self.passages) as f64 / self.words.max(1) as f64;
        let damping = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * relative_length);
        let term_score = |(term, count): (usize, &u16)| {
            self.weight(term) * f64::from(*count) * (SATURATION + 1.0) / (f64::from(*count) + damping)
        };
        found.counts.iter().enumerate().map(term_score).sum::<f64>() + self.best_line(found).1
    }

    /// The line with the most weight of terms, and that weight.
    fn best_line(&self, found: &Match<'_>) -> (usize, f64) {
        let weight = |on_line: u64| {
            let terms = (0..self.frequencies.len()).filter(|term| on_line >> term & 1 == 1);
            terms.map(|term| self.weight(term)).sum::<f64>()
        };
        let lines = found.lines.iter().map(|(number, on_line)| (*number, weight(*on_line)));
        lines.max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default()
    }
}

/// A line that is much longer than a passage is cut at a space. A short end of a file joins the passage before it.
fn passages<'a>(file: &str, text: &'a str) -> impl Iterator<Item = Passage<'a>> + use<'a> {
    let has_records = ends_in(file, &TABLES) || ends_in(file, &LOGS);
    let mut rest = text;
    let mut line = 1;
    std::iter::from_fn(move || {
        let least = rest.ceil_char_boundary(PASSAGE_BYTES);
        let most = rest.floor_char_boundary(2 * PASSAGE_BYTES);
        let slack = &rest[least..most.max(least)];
        let gap = slack.find('\n').or(slack.find(". ").map(|at| at + 1)).or(slack.find(' '));
        let end = match (rest[..most].find('\n').filter(|_| has_records), gap) {
            (Some(line_end), _) => line_end + 1,
            _ if rest.len() == most => most,
            (None, Some(at)) => least + at + 1,
            (None, None) => most,
        };
        let passage = Passage { first_line: line, text: &rest[..end] };
        line += passage.text.matches('\n').count();
        rest = &rest[end..];
        (end > 0).then_some(passage)
    })
}

/// A passage under its file's name and its line. One from a table gets the table's header too.
fn quote(shelf: &Shelf, file: &str, index: usize) -> String {
    let text = text_of(shelf, file).unwrap_or_default();
    let Some(passage) = passages(file, &text).nth(index) else { return String::new() };
    let header = text.split_inclusive('\n').next().filter(|_| ends_in(file, &TABLES) && index > 0);
    format!(
        "[{file}, line {}]\n{}{}\n\n",
        passage.first_line,
        header.unwrap_or_default(),
        passage.text.trim()
    )
}

fn ends_in(file: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| file.to_lowercase().ends_with(ending))
}

fn text_of(shelf: &Shelf, file: &str) -> Option<String> {
    if let super::Content::Text(text) = shelf.files.get(file)?.content() { Some(text) } else { None }
}
