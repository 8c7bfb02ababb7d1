//! Feeds a search with the events that the index nominates.

use osmos_model::{
    Refusal, Seq,
    api::{Hits, PageQuery, SearchQuery},
    limits,
};
use osmos_store::Index;
use osmos_views::Search;

use crate::{Caller, caller::bounds, log::Log, unavailable};

/// Hits for a search that gives no `limit`, and the most for one that does.
const HITS: (usize, usize) = (10, 100);
/// Events that are fetched at once. Each may be a megabyte.
const CHUNK: usize = 64;
/// Pairs of common words that are looked up: all those of six words.
const PAIRS: usize = 15;

impl Caller {
    pub async fn search(&self, SearchQuery { q, limit }: &SearchQuery) -> Result<Hits, Refusal> {
        let (_, limit) = bounds(&PageQuery { after: None, limit: limit.or(Some(HITS.0)) })?;
        let kernel = self.space.kernel();
        let mut search = osmos_views::Search::new(kernel.reader(&self.credential)?, q)?;
        gather(&self.space.log, &mut search, kernel.head()).await.map_err(unavailable)?;
        self.space.read(|_, history| search.finish(history, limit.min(HITS.1))).await
    }
}

async fn gather(log: &Log, search: &mut Search<'_>, head: Seq) -> osmos_store::Result<()> {
    let mut common = Vec::new();
    for word in search.words() {
        if probe(log, search, std::slice::from_ref(&word), head).await? {
            common.push(word);
        }
    }
    // An old event that has several common words is behind the newest matches of each, but not of both.
    let pairs = (1..common.len()).flat_map(|last| (0..last).map(move |first| (first, last)));
    let mut sets: Vec<_> =
        pairs.take(PAIRS).map(|(first, last)| vec![common[first].clone(), common[last].clone()]).collect();
    sets.extend((common.len() > 2).then_some(common));
    for words in sets {
        probe(log, search, &words, head).await?;
    }
    Ok(())
}

/// Offers the newest events that have all of `words`, and returns whether there may be more.
/// Only matches in the gated text count towards the limit, so hidden ones crowd out nothing.
async fn probe(log: &Log, search: &mut Search<'_>, words: &[String], head: Seq) -> osmos_store::Result<bool> {
    let mut range = Seq(1)..head.next();
    let mut matches = 0;
    while matches < limits::SEARCH_MATCHES {
        let seqs = log.store.nominate(&log.space, Index::Search, words, range.clone(), CHUNK).await?;
        let Some(&oldest) = seqs.last() else { return Ok(false) };
        range.end = oldest;
        let events = log.fetch(&seqs).await?;
        matches += events
            .iter()
            .filter(|event| search.offer(words, event))
            .take(limits::SEARCH_MATCHES - matches)
            .count();
    }
    Ok(true)
}
