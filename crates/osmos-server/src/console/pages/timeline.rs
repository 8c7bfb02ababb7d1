use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Refusal, Resource, Seq,
    api::{Hit, Hits, SearchQuery},
    text::one_line,
};

use crate::console::{
    layout::{Page, refusal_note},
    parts::{list, row, scroller},
    visit::Visit,
};

const EVENTS: usize = 100;
const FILTERS: [&str; 6] = ["q", "type", "from", "room", "about", "all"];

pub(in crate::console) async fn timeline(visit: Visit) -> Page {
    let about: Option<Resource> = visit.get("about").map(str::parse).transpose()?;
    let keeps = |event: &Event| {
        let is_routine = event.kind().is_bookkeeping() || event.kind() == Kind::Usage;
        let is =
            |name: &str, own: &str| visit.get(name).is_none_or(|wanted| wanted.eq_ignore_ascii_case(own));
        visit.get("type").map_or(!is_routine || visit.get("all").is_some(), |start| {
            event.r#type.starts_with(&start.trim_end_matches('*').to_lowercase())
        }) && is("from", &event.from)
            && is("room", &event.room)
            && about.iter().all(|wanted| event.about.iter().any(|own| own.overlaps(wanted)))
    };
    let filters: Vec<_> = FILTERS.iter().filter_map(|name| Some((*name, visit.get(name)?))).collect();
    let before = visit.seq("before")?;
    let empty = if filters.is_empty() {
        "Nothing has happened here that you may read."
    } else {
        "Nothing here matches."
    };
    let events = match visit.get("q") {
        Some(words) => match search(&visit, words).await {
            Ok((rows, found)) => {
                let more = |next: usize| {
                    visit.link("timeline", &[&filters[..], &[("offset", &next.to_string())]].concat())
                };
                html! {
                    (list(rows, empty))
                    @if let Some(next) = found.next {
                        p.empty { (found.total) " match in all. " a.button href=(more(next)) { "More" } }
                    }
                }
            }
            Err(refusal) => html! { div.pad { (refusal_note(&refusal)) } },
        },
        None => {
            let (events, reached) = visit.caller.before(before.unwrap_or(Seq::MAX), EVENTS, keeps).await?;
            let older =
                visit.link("timeline", &[&filters[..], &[("before", &reached.0.to_string())]].concat());
            html! {
                (list(events.iter().map(|event| row(&visit, event)), empty))
                p.empty {
                    @if reached.0 > 1 { "This goes back to " (reached) ". " a.button href=(older) { "Older" } " " } @else { "This is where the log begins. " }
                    @if before.is_some() { a.button href=(visit.link("timeline", &filters)) { "Newest" } }
                }
            }
        }
    };
    let content =
        html! { (form(&visit)) (rooms(&visit)) section.panel #events aria-label="Events" { (events) } };
    Ok(visit.page("timeline", "Timeline", &content))
}

async fn search(visit: &Visit, words: &str) -> Result<(Vec<Markup>, Hits), Refusal> {
    let query = SearchQuery {
        q: words.into(),
        limit: Some(EVENTS),
        offset: visit.get("offset").and_then(|offset| offset.parse().ok()),
        r#type: visit.get("type").map(|start| format!("{}*", start.trim_end_matches('*'))),
        from: visit.get("from").map(str::to_owned),
        room: visit.get("room").map(str::parse).transpose()?,
        about: visit.get("about").map(str::to_owned),
        ..SearchQuery::default()
    };
    let found = visit.caller.search(&query).await?;
    let mut rows = Vec::new();
    for Hit { seq, excerpt, .. } in &found.hits {
        let heading = crate::console::parts::heading(visit, &visit.caller.event(*seq).await?);
        rows.push(html! { li { (heading) p.words { (one_line(excerpt)) } } });
    }
    Ok((rows, found))
}

fn form(visit: &Visit) -> Markup {
    let field = |name: &str, label: &str, example: &str| html! { label { (label) input name=(name) value=[visit.get(name)] placeholder=(example); } };
    html! {
        form.filters method="get" action=(visit.path("timeline")) role="search" {
            label.wide { "Search" input type="search" name="q" value=[visit.get("q")] placeholder="Words, in any form"; }
            (field("type", "Type", "task"))
            (field("from", "From", "Anyone"))
            (field("about", "About", "host/db-7"))
            (field("at", "As it was at", "#41"))
            @if let Some(room) = visit.get("room") { input type="hidden" name="room" value=(room); }
            label.check { input type="checkbox" name="all" checked[visit.get("all").is_some()]; "Bookkeeping" }
            button { "Filter" }
        }
    }
}

fn rooms(visit: &Visit) -> Markup {
    let others: Vec<_> = FILTERS
        .iter()
        .filter(|name| **name != "room")
        .filter_map(|name| Some((*name, visit.get(name)?)))
        .collect();
    let chip = |room: &str, label: &str| {
        html! {
            a href=(visit.link("timeline", &[&others[..], &[("room", room)]].concat())) aria-current=[(visit.get("room").unwrap_or_default() == room).then_some("true")] { (label) }
        }
    };
    let chips = html! { div.chips { (chip("", "All rooms")) @for room in visit.status.rooms.iter().take(50) { (chip(room, room)) } } };
    html! { @if visit.status.rooms.len() > 1 { (scroller("Rooms", &chips)) } }
}
