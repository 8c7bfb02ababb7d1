//! Search. An index nominates events, and only their gated text is matched, ranked and quoted.

use std::collections::{BTreeMap, BTreeSet};

use osmos_kernel::{
    History, Logged, Lookup, Reader, Stop,
    families::documents::{Document, Documents},
};
use osmos_model::{
    Event, Kind, Refusal, Room, Seq,
    api::{Hit, Hits},
    doc::DocName,
    limits,
    record::Key,
    text::{clip, quoted},
};
use osmos_text::words;

const EXCERPT_CHARS: usize = 280;
/// A long line is quoted from one of the places at which it is cut into pieces of about this size.
const PIECE_BYTES: usize = 200;

pub struct Search<'k> {
    reader: Reader<'k>,
    words: BTreeSet<String>,
    found: BTreeMap<Source, Match>,
}

/// A document stands for all of its edits.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Event(Seq),
    Document(DocName, Room),
}

struct Match {
    words: BTreeSet<String>,
    /// Whether it is a finding, a result or a document, and so likelier to be what is sought than talk.
    is_knowledge: bool,
    /// Its number of distinct words.
    length: usize,
}

impl<'k> Search<'k> {
    pub fn new(reader: Reader<'k>, query: &str) -> Result<Self, Refusal> {
        let stems = query.split_whitespace().flat_map(|word| words::stems_of([word]));
        let words: BTreeSet<_> = stems.collect();
        if words.len() > limits::SEARCH_WORDS {
            let detail = format!("this search has more than {} distinct words", limits::SEARCH_WORDS);
            return Err(Refusal::new(osmos_model::Code::TooLarge, detail, "keep the rarest of them"));
        }
        if words.is_empty() {
            let hint = "give a word of two letters or more that is not as common as \"the\"";
            return Err(Refusal::invalid(
                format!("there is nothing to search for in {}", quoted(query)),
                hint,
            ));
        }
        Ok(Self { reader, words, found: BTreeMap::new() })
    }

    pub fn words(&self) -> Vec<String> {
        Vec::from_iter(self.words.clone())
    }

    /// Takes an event that an index nominated for `probe`. Returns whether the gated text has those words.
    pub fn offer(&mut self, probe: &[String], logged: &Logged) -> bool {
        let Some(seen) = self.reader.see(logged) else { return false };
        let doc = self.document_of(&seen);
        let stems = words::searched(&seen);
        if !probe.iter().all(|word| stems.contains(word)) {
            return false;
        }
        let source =
            doc.map_or(Source::Event(seen.seq), |doc| Source::Document(doc.name.clone(), doc.room.clone()));
        if !self.found.contains_key(&source) && (doc.is_some() || seen.kind() != Kind::DocEdit) {
            let lines = |doc: &Document| {
                words::stems_of(doc.lines.iter().map(|line| &*line.text).chain([&*doc.name]))
            };
            let stems = doc.map_or(stems, lines);
            let is_knowledge = matches!(
                seen.kind(),
                Kind::Claim | Kind::DocEdit | Kind::TaskDone | Kind::Summary | Kind::Note
            );
            self.found
                .insert(source, Match { words: &stems & &self.words, is_knowledge, length: stems.len() });
        }
        true
    }

    pub fn finish(&self, history: &History, limit: usize) -> Result<Hits, Stop> {
        let quotes: Vec<_> =
            self.ranked().into_iter().take(limit).filter_map(|source| self.quote(source)).collect();
        let seqs: Vec<_> = quotes.iter().map(|(seq, _)| *seq).collect();
        let keys = seqs.iter().map(|seq| Key::outcome(*seq)).collect();
        history.require(Lookup { seqs, keys, ..Lookup::default() })?;

        let mut hits = Vec::new();
        for (seq, line) in quotes {
            let Some(seen) = history.event(seq)?.and_then(|logged| self.reader.see(&logged)) else {
                continue;
            };
            let strings = words::strings(&seen.body);
            hits.push(Hit {
                excerpt: self.excerpt(&line.map_or_else(|| strings.join(" · "), str::to_owned)),
                doc: self.document_of(&seen).map(|doc| doc.name.clone()),
                retracted: seen.kind() == Kind::Claim && history.keyed(Key::outcome(seq))?.is_some(),
                seq,
                time: seen.time,
                from: seen.from.clone(),
                r#type: seen.r#type.clone(),
                about: seen.about.clone(),
            });
        }
        Ok(Hits { hits })
    }

    /// A rare word counts for more than a common one. Between equals, the newest comes first.
    fn ranked(&self) -> Vec<&Source> {
        let having = |word: &String| self.found.values().filter(|found| found.words.contains(word)).count();
        let weight = |word| (word, 1.0 + (self.found.len() as f64 / having(word).max(1) as f64).ln());
        let weights: BTreeMap<_, _> = self.words.iter().map(weight).collect();
        let score = |found: &Match| {
            let matched: f64 = found.words.iter().map(|word| weights[word]).sum();
            matched * if found.is_knowledge { 1.25 } else { 1.0 } / (found.length.max(32) as f64).powf(0.05)
        };
        let matches = self.found.iter().rev().filter(|(_, found)| !found.words.is_empty());
        let mut ranked: Vec<_> = matches.map(|(source, found)| (score(found), source)).collect();
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, source)| source).collect()
    }

    /// The event to cite, and for a document its line that matches best.
    fn quote(&self, source: &Source) -> Option<(Seq, Option<&str>)> {
        match source {
            Source::Event(seq) => Some((*seq, None)),
            Source::Document(name, room) => {
                let lines = self.reader.kernel.state.get::<Documents>().get(name, room)?.lines.iter();
                let best = lines
                    .filter(|line| line.version.0 > 0)
                    .rev()
                    .max_by_key(|line| self.count(&line.text))?;
                Some((best.version, Some(&best.text)))
            }
        }
    }

    fn excerpt(&self, text: &str) -> String {
        let mut starts = vec![0];
        for (space, _) in text.match_indices([' ', '\n']) {
            starts.extend(starts.last().is_some_and(|last| space - last >= PIECE_BYTES).then_some(space + 1));
        }
        let piece = |start: &usize| clip(&text[*start..], EXCERPT_CHARS);
        let best = starts.iter().rev().max_by_key(|start| self.count(&piece(start))).unwrap_or(&0);
        format!("{}{}", if *best > 0 { "…" } else { "" }, piece(best).trim())
    }

    fn count(&self, text: &str) -> usize {
        words::stems_of([text]).intersection(&self.words).count()
    }

    fn document_of(&self, event: &Event) -> Option<&Document> {
        let name = event.text("doc").filter(|_| event.kind() == Kind::DocEdit)?.parse().ok()?;
        self.reader
            .kernel
            .state
            .get::<Documents>()
            .get(&name, &event.room)
            .filter(|doc| self.reader.reads_documents(&doc.room))
    }
}
