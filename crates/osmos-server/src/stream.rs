//! The log as server-sent events. A slow reader holds one page, and never holds up a writer.

use std::convert::Infallible;

use axum::response::{
    IntoResponse,
    sse::{Event, KeepAlive, Sse},
};
use futures_util::{StreamExt, stream};
use osmos_model::{
    Code, Seq,
    api::{Page, PageQuery},
};
use osmos_node::{Caller, Filter};
use serde::Serialize;

use crate::wire::Reply;

/// The name of the frame that ends a stream.
pub(crate) const REFUSAL: &str = "refusal";

pub(crate) async fn open(caller: Caller, after: Option<Seq>, filter: Filter) -> Reply {
    // The first page is read here, so that a refusal is still an HTTP status.
    let first = caller.filtered_events(&PageQuery { after, limit: None }, &filter).await?;
    let later = stream::unfold(Some((caller, filter, first.next)), async |following| {
        let (caller, filter, after) = following?;
        match caller.follow(after, &filter).await {
            Ok(page) => page.map(|page| (frames(&page), Some((caller, filter, page.next)))),
            // With no last frame, the client comes back with its cursor.
            Err(refusal) if refusal.code == Code::Unavailable => None,
            Err(refusal) => Some((vec![data(Event::default().event(REFUSAL), &refusal)], None)),
        }
    });
    // The comment makes proxies and clients pass the headers on before any event comes.
    let pages = stream::iter([vec![Event::default().comment("")], frames(&first)]).chain(later);
    let frames = pages.flat_map(stream::iter).map(Ok::<_, Infallible>);
    Ok(Sse::new(frames).keep_alive(KeepAlive::default()).into_response())
}

fn frames(page: &Page) -> Vec<Event> {
    page.events.iter().map(|event| data(Event::default().id(event.seq.0.to_string()), event)).collect()
}

fn data(frame: Event, value: &impl Serialize) -> Event {
    frame.data(serde_json::to_string(value).unwrap_or_default())
}
