//! The log, newest first, with filters and a search.

use maud::{Markup, html};
use osmos_model::{
    AgentName, Event, Kind, Refusal, Resource,
    api::{Hit, SearchQuery},
    line,
    text::{grouped, one_line},
};
use osmos_node::{Class, Selection};

use crate::console::{
    layout::Page,
    paging::{self, Paged},
    parts::{counted_panel, filters, heading, list, panel, row, scroller},
    visit::Visit,
    wording,
};

const EVENTS: usize = 100;
const HITS: usize = 25;
/// Of the events that the index of words leaves out, so many are read for one page of a search.
const UNINDEXED: usize = 3_000;
const FILTERS: [&str; 6] = ["q", "type", "from", "room", "about", "all"];

pub(in crate::console) async fn timeline(visit: Visit) -> Page {
    // A slip in a field is shown under the form, which keeps what was typed.
    let found = match visit.get("q") {
        Some(words) => search(&visit, words).await,
        None => events(&visit).await,
    };
    let found = found.unwrap_or_else(|refusal| wording::refusal(&refusal));
    Ok(visit.page("timeline", "Timeline", &html! { (form(&visit)) (rooms(&visit)) (found) }))
}

/// The start of the types that are asked for.
fn type_start(visit: &Visit) -> Option<String> {
    visit.get("type").map(|start| start.trim_end_matches('*').to_lowercase())
}

fn passes(visit: &Visit, class: &Class) -> bool {
    let is_routine = class.r#type.kind().is_bookkeeping() || class.r#type.kind() == Kind::Usage;
    let is = |name: &str, own: &str| visit.get(name).is_none_or(|wanted| wanted.eq_ignore_ascii_case(own));
    let is_of_type = match type_start(visit) {
        Some(start) => class.r#type.starts_with(&start),
        None => !is_routine || visit.get("all").is_some(),
    };
    is_of_type && is("from", &class.from) && is("room", &class.room)
}

fn is_about(event: &Event, wanted: Option<&Resource>) -> bool {
    wanted.is_none_or(|wanted| event.about.iter().any(|own| own.folded().overlaps(&wanted.folded())))
}

async fn events(visit: &Visit) -> Result<Markup, Refusal> {
    let title = "Events";
    let about: Option<Resource> = visit.get("about").map(str::parse).transpose()?;
    let selection = Selection { about: about.clone(), ..Selection::by(|class| passes(visit, class)) };
    let before = paging::before(visit, title)?;
    let listing = match &about {
        Some(about) => {
            visit.caller.list_where(&selection, before, EVENTS, |event| is_about(event, Some(about))).await?
        }
        None => visit.caller.list(&selection, before, EVENTS).await?,
    };
    let is_filtered = FILTERS.iter().any(|name| visit.get(name).is_some());
    let empty = if is_filtered {
        "Nothing that you may read matches."
    } else {
        "Nothing has happened here that you may read."
    };
    Ok(Paged::of_listing(visit, title, listing).rows(|event| row(visit, event), empty))
}

async fn search(visit: &Visit, words: &str) -> Result<Markup, Refusal> {
    if let (true, Ok(seq)) = (words.starts_with('#'), words.parse()) {
        return Ok(panel("Events", &list([row(visit, &visit.caller.event(seq).await?)], "")));
    }
    let about: Option<Resource> = visit.get("about").map(str::parse).transpose()?;
    let is_unindexed = |class: &Class| {
        class.from == AgentName::OSMOS
            || class.r#type.kind().is_record()
            || class.r#type.kind().is_bookkeeping()
    };
    let selection =
        Selection { reach: UNINDEXED, ..Selection::by(|class| is_unindexed(class) && passes(visit, class)) };
    let lower = words.to_lowercase();
    let has_words = |event: &Event| {
        let text = line::whole(event).to_lowercase();
        is_about(event, about.as_ref()) && lower.split_whitespace().all(|word| text.contains(word))
    };
    let others =
        Paged::of_log_where(visit, "The medium's events and tool calls", &selection, HITS, has_words).await?;
    let others = others.rows_if_any(|event| row(visit, event));
    if visit.get("from").is_some_and(|from| from.eq_ignore_ascii_case(&AgentName::OSMOS))
        && !others.0.is_empty()
    {
        return Ok(others);
    }
    Ok(html! { (hits(visit, words).await?) (others) })
}

/// Among agents' own words, the best first.
async fn hits(visit: &Visit, words: &str) -> Result<Markup, Refusal> {
    let offset = visit.get("offset").and_then(|offset| offset.parse().ok());
    let query = SearchQuery {
        q: words.into(),
        limit: Some(HITS),
        offset,
        r#type: type_start(visit).map(|start| start + "*"),
        from: visit.get("from").map(str::to_owned),
        room: visit.get("room").map(str::parse).transpose()?,
        about: visit.get("about").map(str::to_owned),
        ..SearchQuery::default()
    };
    let found = visit.caller.search(&query).await?;
    let mut rows = Vec::new();
    for Hit { seq, excerpt, .. } in &found.hits {
        let event = visit.caller.event(*seq).await?;
        rows.push(
            html! { li id={ "event-" (seq.0) } { (heading(visit, &event)) p.words { (one_line(excerpt)) } } },
        );
    }
    let skipped = offset.unwrap_or(0);
    let to = |offset: usize| visit.link_here(&[("offset", &offset.to_string())]);
    let content = html! {
        (list(rows, "No agent's words match."))
        @if skipped > 0 || found.next.is_some() {
            nav.pages aria-label="Pages of matches" {
                span { (skipped + 1) "–" (skipped + found.hits.len()) " of " (grouped(found.total)) }
                @if skipped > 0 { a rel="prev" href=(to(skipped.saturating_sub(HITS))) { "Previous" } }
                @if let Some(next) = found.next { a rel="next" href=(to(next)) { "Next" } }
            }
        }
    };
    Ok(counted_panel("Events", Some(found.total), &content))
}

fn form(visit: &Visit) -> Markup {
    let field = |name: &str, label: &str, example: &str| {
        html! { label { (label) input name=(name) value=[visit.get(name)] placeholder=(example); } }
    };
    let fields = html! {
        label.wide { "Search" input type="search" name="q" value=[visit.get("q")] placeholder="Words in any form, or #12"; }
        (field("type", "Type", "task"))
        (field("from", "From", "Anyone"))
        (field("about", "About", "host/db-7"))
        (field("at", "As it was at", "#41"))
        label.time { "Or at this time" input type="datetime-local" step="1" name="when"; }
        label.check { input type="checkbox" name="all" checked[visit.get("all").is_some()]; "Bookkeeping" }
        button { "Filter" }
    };
    filters(visit, &["room"], &fields)
}

fn rooms(visit: &Visit) -> Markup {
    let others =
        FILTERS.iter().filter(|name| **name != "room").filter_map(|name| Some((*name, visit.get(name)?)));
    let others = Vec::from_iter(others);
    let chip = |room: &str, label: &str| {
        let address = visit.link("timeline", &[&others[..], &[("room", room)]].concat());
        html! { a href=(address) aria-current=[(visit.get("room").unwrap_or_default() == room).then_some("true")] { (label) } }
    };
    let chips = html! { div.chips { (chip("", "All rooms")) @for room in &visit.status.rooms { (chip(room, room)) } } };
    html! { @if visit.status.rooms.len() > 1 { (scroller("Rooms", &chips)) } }
}
