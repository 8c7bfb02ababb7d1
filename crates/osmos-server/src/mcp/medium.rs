//! The caller's space, as the tools read it.

use osmos_model::{
    Event, Refusal, Seq,
    api::{Hits, Page, PageQuery, SearchQuery, Status, TaskStatus},
    doc::{DocQuery, Document, Documents, HistoryQuery},
    limits,
};
use osmos_node::Caller;
use osmos_tools::Medium;

type Result<T> = std::result::Result<T, Refusal>;

pub(super) struct InProcess<'a>(pub(super) &'a Caller);

impl Medium for InProcess<'_> {
    async fn status(&self) -> Result<Status> {
        self.0.status().await
    }

    async fn tasks(&self) -> Result<Vec<TaskStatus>> {
        Ok(self.0.tasks(&PageQuery { after: None, limit: Some(limits::PAGE_EVENTS) }).await?.tasks)
    }

    async fn task(&self, seq: Seq) -> Result<Event> {
        Ok(self.0.task(seq).await?.event)
    }

    async fn event(&self, seq: Seq) -> Result<Event> {
        self.0.event(seq).await
    }

    async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        self.0.search(query).await
    }

    async fn documents(&self) -> Result<Documents> {
        self.0.documents()
    }

    async fn document(&self, name: &str, query: &DocQuery) -> Result<Document> {
        self.0.document(name, query).await
    }

    async fn edits(&self, name: &str, query: HistoryQuery) -> Result<Page> {
        self.0.edits(name, query).await
    }
}
