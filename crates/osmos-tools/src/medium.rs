//! What the tools read, whether the space is in this process or across HTTP.

use osmos_client::Client;
use osmos_model::{
    Event, Refusal, Seq,
    api::{Hits, Page, SearchQuery, Status, TaskStatus},
    doc::{DocQuery, Document, Documents, HistoryQuery},
};

type Result<T> = std::result::Result<T, Refusal>;

/// One agent's view of one space.
pub trait Medium: Sync {
    fn status(&self) -> impl Future<Output = Result<Status>> + Send;
    fn tasks(&self) -> impl Future<Output = Result<Vec<TaskStatus>>> + Send;
    /// A task as it stands, with its edits.
    fn task(&self, seq: Seq) -> impl Future<Output = Result<Event>> + Send;
    fn event(&self, seq: Seq) -> impl Future<Output = Result<Event>> + Send;
    fn search(&self, query: &SearchQuery) -> impl Future<Output = Result<Hits>> + Send;
    fn documents(&self) -> impl Future<Output = Result<Documents>> + Send;
    fn document(&self, name: &str, query: &DocQuery) -> impl Future<Output = Result<Document>> + Send;
    fn edits(&self, name: &str, query: HistoryQuery) -> impl Future<Output = Result<Page>> + Send;
}

impl Medium for Client {
    async fn status(&self) -> Result<Status> {
        Ok(self.status().await?)
    }

    async fn tasks(&self) -> Result<Vec<TaskStatus>> {
        Ok(self.tasks().await?)
    }

    async fn task(&self, seq: Seq) -> Result<Event> {
        Ok(self.task(seq).await?.event)
    }

    async fn event(&self, seq: Seq) -> Result<Event> {
        Ok(self.event(seq).await?)
    }

    async fn search(&self, query: &SearchQuery) -> Result<Hits> {
        Ok(self.search(query).await?)
    }

    async fn documents(&self) -> Result<Documents> {
        Ok(self.documents().await?)
    }

    async fn document(&self, name: &str, query: &DocQuery) -> Result<Document> {
        Ok(self.document(name, query).await?)
    }

    async fn edits(&self, name: &str, query: HistoryQuery) -> Result<Page> {
        Ok(self.edits(name, &query).await?)
    }
}
