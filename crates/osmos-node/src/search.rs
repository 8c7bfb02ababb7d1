//! Reads what a search needs.

use osmos_model::{
    Refusal,
    api::{Hits, PageQuery, SearchQuery},
    limits,
};
use osmos_views::{Search, index::Found};

use crate::{Caller, blocking::aside_if, caller::bounds};

/// Hits for a search that gives no `limit`.
const HITS: usize = 10;

impl Caller {
    pub async fn search(&self, query: &SearchQuery) -> Result<Hits, Refusal> {
        let (_, limit) = bounds(&PageQuery { after: None, limit: query.limit.or(Some(HITS)) })?;
        let log = &self.space.log;
        let kernel = self.space.kernel();
        let mut search = Search::new(kernel.reader(&self.credential)?, &log.catalog, query)?;
        let terms = &search.terms();
        let (found, similar) =
            tokio::join!(self.look_up(kernel.head(), terms), self.space.like_query(&query.q));
        let found = Found { similar, ..found? };
        aside_if(found.is_large(), || search.rank(&found, limit.min(limits::SEARCH_HITS)));
        log.view(&kernel, |_, history| aside_if(search.is_large(history), || search.finish(history))).await
    }
}
