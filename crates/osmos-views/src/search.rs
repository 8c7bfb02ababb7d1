//! Search. The index finds and ranks what the reader may see, and only the hits of one page are fetched.

use std::collections::{BTreeMap, BTreeSet};

use osmos_kernel::{
    History, Lookup, Reader, Seen, Stop,
    core::Class,
    families::{documents::Document, tasks::Tasks},
};
use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq,
    api::{Hit, Hits, SearchQuery},
    limits,
    record::Key,
    text::{clip, quoted},
};
use osmos_text::{
    terms::{Term, Word, words_of},
    words,
};

use crate::{
    filter::{Filter, TypedFilter},
    index::{Catalog, Found, Seqs, Sight, overlapping, seqs::newest},
    matching::{self, Matches},
    passage::Sought,
    scope::Scope,
};

const EXCERPT_CHARS: usize = 280;
/// A finding, a result or a document is this much likelier to be what is sought than talk is.
const KNOWLEDGE_WEIGHT: f64 = 1.4;
const KNOWLEDGE: [Kind; 5] = [Kind::Claim, Kind::DocEdit, Kind::TaskDone, Kind::Summary, Kind::Note];

pub struct Search<'k> {
    reader: Reader<'k>,
    query: &'k SearchQuery,
    filter: Filter,
    scope: Scope,
    sight: Sight<'k>,
    words: Vec<Word>,
    weights: Vec<f64>,
    /// The matches of this page, the best first.
    page: Vec<Seq>,
    total: u64,
    /// The documents that the reader may read, by each edit that wrote one of their present lines.
    documents: BTreeMap<Seq, &'k Document>,
}

impl<'k> Search<'k> {
    pub fn new(reader: Reader<'k>, catalog: &'k Catalog, query: &'k SearchQuery) -> Result<Self, Refusal> {
        check_words(&query.q)?;
        let typed = TypedFilter {
            types: query.r#type.as_deref(),
            from: query.from.as_deref(),
            room: query.room.as_ref(),
            about: query.about.as_deref(),
        };
        let is_searched = |class: &Class| {
            let kind = class.r#type.kind();
            class.from != AgentName::OSMOS && !kind.is_record() && !kind.is_bookkeeping()
        };
        let sight = Sight::of(&reader, catalog, Seq(0), is_searched);
        Ok(Self {
            reader,
            query,
            filter: Filter::new(&reader, catalog, &typed)?,
            scope: scope_of(&reader, query),
            sight,
            words: Vec::new(),
            weights: Vec::new(),
            page: Vec::new(),
            total: 0,
            documents: BTreeMap::new(),
        })
    }

    /// What to ask of the index.
    pub fn terms(&mut self) -> Vec<Term> {
        self.words = words_of(&self.query.q).collect();
        let mut terms = self.scope.terms();
        terms.extend(matching::terms_of(&self.words));
        terms.extend(self.filter.about.iter().flat_map(overlapping));
        terms
    }

    /// Chooses the hits of a page. The best matches come first, and after those all the others, newest first.
    pub fn rank(&mut self, found: &Found, limit: usize) {
        let pool = self.pool(found);
        let matches = Matches::of(&self.words, &self.sight, found, &pool, &pool, limits::SEARCH_MATCHES);
        let knowledge = self.sight.catalog().of_kinds(&KNOWLEDGE, &self.sight.range);
        let weight = |seq: &Seq| if knowledge.contains(seq.0) { KNOWLEDGE_WEIGHT } else { 1.0 };
        let mut best =
            Vec::from_iter(matches.scored.iter().rev().map(|(seq, it)| (*seq, it.score * weight(seq))));
        best.sort_by(|one, other| other.1.total_cmp(&one.1));

        let mut all = matches.all();
        self.keep_one_edit_of_each_document(&mut all, &best);
        let others = newest(&all).filter(|seq| !matches.scored.contains_key(seq));
        let ranked = best.iter().map(|(seq, _)| *seq).filter(|seq| all.contains(seq.0)).chain(others);
        self.page = ranked.skip(self.query.offset.unwrap_or(0)).take(limit).collect();
        self.total = all.len();
        self.weights = matches.weights;
    }

    /// Whether finding the excerpts may take more than a moment.
    pub fn is_large(&self, history: &History) -> bool {
        const SMALL_BYTES: usize = 64 << 10;
        let bytes: usize = history.events.values().flatten().map(|logged| logged.event.body.bytes()).sum();
        bytes > SMALL_BYTES || !self.documents.is_empty()
    }

    pub fn finish(&self, history: &History) -> Result<Hits, Stop> {
        let quotes: Vec<_> = self.page.iter().filter_map(|seq| self.quote(*seq)).collect();
        let seqs: Vec<_> = quotes.iter().map(|(seq, _)| *seq).collect();
        let keys = seqs.iter().map(|seq| Key::outcome(*seq)).collect();
        history.require(Lookup { seqs, keys, ..Lookup::default() })?;

        let mut hits = Vec::new();
        for (seq, line) in quotes {
            let seen = history.event(seq)?.and_then(|logged| self.reader.see(&logged));
            let Some(seen) = seen.filter(|seen| self.is_about_what_was_asked(seen)) else { continue };
            let text = line.map_or_else(|| words::strings(&seen.body).join(" · "), str::to_owned);
            hits.push(Hit {
                excerpt: self.excerpt(&text),
                doc: self.documents.get(&seq).map(|doc| doc.name.clone()),
                retracted: seen.kind() == Kind::Claim && history.keyed(Key::outcome(seq))?.is_some(),
                seq,
                time: seen.time,
                from: seen.from.clone(),
                r#type: seen.r#type.clone(),
                about: seen.about.clone(),
            });
        }
        let end = self.query.offset.unwrap_or(0).saturating_add(self.page.len());
        Ok(Hits { hits, total: self.total, next: ((end as u64) < self.total).then_some(end) })
    }

    /// The events that pass the query's filters.
    fn pool(&self, found: &Found) -> Seqs {
        let mut pool = self.sight.select(|class| self.filter.admits_class(class));
        if !self.filter.about.is_empty() {
            pool &= found.having_any(&Vec::from_iter(self.filter.about.iter().flat_map(overlapping)));
        }
        pool - self.scope.barred(&self.sight, found, &Seqs::new())
    }

    /// A document is one hit, in the place of its best edit. An edit whose lines have all gone is none.
    fn keep_one_edit_of_each_document(&mut self, all: &mut Seqs, best: &[(Seq, f64)]) {
        let edits = self.sight.catalog().of_kinds(&[Kind::DocEdit], &self.sight.range) & &*all;
        if edits.is_empty() {
            return;
        }
        *all -= &edits;
        for doc in self.reader.readable_documents() {
            let versions = doc.lines.iter().map(|line| line.version).filter(|version| version.0 > 0);
            self.documents.extend(versions.map(|version| (version, doc)));
        }
        let mut listed = BTreeSet::new();
        let scored = best.iter().map(|(seq, _)| *seq).filter(|seq| edits.contains(seq.0));
        for edit in scored.chain(newest(&edits)) {
            if self.documents.get(&edit).is_some_and(|doc| listed.insert((&doc.name, &doc.room))) {
                all.insert(edit.0);
            }
        }
    }

    /// The event to cite, and for a document its line that matches best. None if the words have gone from that.
    fn quote(&self, seq: Seq) -> Option<(Seq, Option<&'k str>)> {
        let Some(doc) = self.documents.get(&seq) else { return Some((seq, None)) };
        let sought = self.sought();
        let lines =
            doc.lines.iter().filter(|line| line.version.0 > 0).map(|line| (sought.weigh(&line.text), line));
        let (weight, best) = lines.rev().max_by(|one, other| one.0.total_cmp(&other.0))?;
        (weight + sought.weigh(&doc.name) > 0.0).then_some((best.version, Some(&*best.text)))
    }

    /// The index takes a glob for all that is under its plain start.
    fn is_about_what_was_asked(&self, seen: &Seen) -> bool {
        self.filter.admits(seen)
    }

    fn excerpt(&self, text: &str) -> String {
        let is_short = text.chars().nth(EXCERPT_CHARS).is_none();
        let start = if is_short { 0 } else { self.sought().best_start(text) };
        format!("{}{}", if start > 0 { "…" } else { "" }, clip(&text[start..], EXCERPT_CHARS).trim())
    }

    fn sought(&self) -> Sought<'_> {
        Sought { words: &self.words, weights: &self.weights }
    }
}

fn check_words(query: &str) -> Result<(), Refusal> {
    match words_of(query).take(limits::SEARCH_WORDS + 1).count() {
        0 => Err(Refusal::invalid(
            format!("there is nothing to search for in {}", quoted(query)),
            "give a word of two letters or more that is not as common as \"the\"",
        )),
        1..=limits::SEARCH_WORDS => Ok(()),
        _ => Err(Refusal::new(
            Code::TooLarge,
            format!("this search has more than {} distinct words", limits::SEARCH_WORDS),
            "keep the rarest of them",
        )),
    }
}

/// An agent at work searches no thread but its work's. In a thread, it finds nothing that is private to a task outside.
fn scope_of(reader: &Reader<'_>, query: &SearchQuery) -> Scope {
    let tasks: Vec<Seq> = match (query.task, &query.thread) {
        (Some(task), _) => vec![task],
        (None, Some(_)) => Vec::new(),
        (None, None) => {
            reader.kernel.state.get::<Tasks>().held_by(reader.name()).map(|(seq, _)| seq).collect()
        }
    };
    if tasks.is_empty() && query.thread.is_none() {
        return Scope::default();
    }
    let mut scope = Scope::of_work(reader, &tasks, query.thread.as_ref());
    scope.bars_other_tasks = !scope.threads.is_empty();
    scope
}
