//! A panel that shows a long list a page at a time. It says how long the list is, and leads to the rest.

use maud::{Markup, html};
use osmos_model::{Event, Refusal, Seq, text::grouped};
use osmos_node::{Listing, Selection};

use super::{
    parts::{self, counted_panel, id_of},
    visit::Visit,
};

pub(super) struct Paged<T> {
    pub(super) items: Vec<T>,
    title: &'static str,
    total: Option<u64>,
    /// Whether other pages may have items.
    is_partial: bool,
    links: Markup,
}

impl<T> Paged<T> {
    /// The page of `all` that the address asks for. Each panel has a parameter of its own, named after its title.
    pub(super) fn of(
        visit: &Visit,
        title: &'static str,
        all: impl IntoIterator<Item = T>,
        size: usize,
    ) -> Self {
        let mut items = Vec::from_iter(all);
        let total = items.len();
        let pages = total.div_ceil(size).max(1);
        let asked = visit.get(&parameter(title)).and_then(|page| page.parse().ok());
        // A list may have shrunk since its link was made.
        let page = asked.unwrap_or(1).clamp(1, pages);
        items.truncate(page * size);
        items.drain(..(page - 1) * size);

        let to = |page: usize| link(visit, title, &page.to_string());
        let first = (page - 1) * size + 1;
        let links = html! {
            span { (grouped(first as u64)) "–" (grouped((first + items.len()) as u64 - 1)) " of " (grouped(total as u64)) }
            @if page > 1 { a rel="prev" href=(to(page - 1)) { "Previous" } }
            @if page < pages { a rel="next" href=(to(page + 1)) { "Next" } }
            @if page + 1 < pages { a href=(to(pages)) { "Last" } }
        };
        Self { items, title, total: Some(total as u64), is_partial: pages > 1, links }
    }

    /// `listing` is of what came before [`before`].
    pub(super) fn of_listing(visit: &Visit, title: &'static str, listing: Listing<T>) -> Self {
        let is_newest = visit.get(&parameter(title)).is_none();
        let links = html! {
            @if let Some(older) = listing.older {
                span { "This goes back to " (older) "." }
                a rel="next" href=(link(visit, title, &older.0.to_string())) { "Older" }
            }
            @if !is_newest { a href=(link(visit, title, "")) { "Newest" } }
        };
        let is_partial = !is_newest || listing.older.is_some();
        let total = listing.total.or((!is_partial).then_some(listing.items.len() as u64));
        Self { items: listing.items, title, total, is_partial, links }
    }

    /// `empty` is what it means that the whole list is empty.
    pub(super) fn list(&self, rows: impl IntoIterator<Item = Markup>, empty: &str) -> Markup {
        let empty = if self.is_partial { "There is none in this part of the log." } else { empty };
        self.panel(&parts::list(rows, empty))
    }

    pub(super) fn rows(&self, row: impl FnMut(&T) -> Markup, empty: &str) -> Markup {
        self.list(self.items.iter().map(row), empty)
    }

    /// As [`Self::rows`], but with no panel at all for an empty list.
    pub(super) fn rows_if_any(&self, row: impl FnMut(&T) -> Markup) -> Markup {
        html! { @if !self.is_empty() { (self.rows(row, "")) } }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty() && !self.is_partial
    }

    pub(super) fn panel(&self, content: &Markup) -> Markup {
        let pages = html! { @if self.is_partial { nav.pages aria-label={ "Pages of " (self.title) } { (self.links) } } };
        counted_panel(self.title, self.total, &html! { (content) (pages) })
    }
}

impl Paged<Event> {
    /// From the whole log, newest first.
    pub(super) async fn of_log(
        visit: &Visit,
        title: &'static str,
        selection: &Selection<'_>,
        size: usize,
    ) -> Result<Self, Refusal> {
        Ok(Self::of_listing(visit, title, visit.caller.list(selection, before(visit, title)?, size).await?))
    }

    pub(super) async fn of_log_where(
        visit: &Visit,
        title: &'static str,
        selection: &Selection<'_>,
        size: usize,
        keeps: impl FnMut(&Event) -> bool,
    ) -> Result<Self, Refusal> {
        let listing = visit.caller.list_where(selection, before(visit, title)?, size, keeps).await?;
        Ok(Self::of_listing(visit, title, listing))
    }
}

/// Where in the log the page that the address asks for ends.
pub(super) fn before(visit: &Visit, title: &str) -> Result<Seq, Refusal> {
    Ok(visit.seq(&parameter(title))?.unwrap_or(Seq::MAX))
}

fn parameter(title: &str) -> String {
    format!("page-{}", id_of(title))
}

pub(super) fn link(visit: &Visit, title: &str, page: &str) -> String {
    format!("{}#{}", visit.link_here(&[(&parameter(title), page)]), id_of(title))
}
