//! A document, with its history.

use maud::{Markup, html};
use osmos_model::{
    Event, Kind, Refusal, Seq,
    doc::{DocQuery, HistoryQuery},
    limits,
    text::printable,
};

use crate::console::{
    layout::Page,
    paging::Paged,
    parts::{choice, filters, heading, panel, seq},
    reading,
    visit::Visit,
};

const EDITS: usize = 10;

pub(in crate::console) async fn document(visit: Visit) -> Page {
    let name = visit.get("name").unwrap_or_default();
    let read = async |version: Option<Seq>| {
        let query = DocQuery { room: visit.get("room").map(str::to_owned), version, authors: None };
        visit.caller.document(name, &query).await
    };
    let document = read(visit.seq("version")?).await?;
    let earlier = match visit.seq("from")? {
        Some(from) => Some(read(Some(from)).await?),
        None => None,
    };
    let edits = edits(&visit, name).await?;
    let version =
        |seq: &str| visit.link("document", &[("name", name), ("room", &document.room), ("version", seq)]);
    let edit = |edit: &&Event| {
        html! {
            li id={ "edit-" (edit.seq.0) } {
                (heading(&visit, edit))
                (reading::diff(edit.text("diff").unwrap_or_default()))
                @if edit.seq != document.version { a href=(version(&edit.seq.0.to_string())) { "Read version " (edit.seq) } }
            }
        }
    };
    let text = match (&document.value, visit.get("source")) {
        (None, None) => html! { div.pad { (reading::markdown(&visit, &document.text)) } },
        _ => html! { pre.pad.words { (printable(&document.text)) } },
    };
    let all_edits = visit.link(
        "timeline",
        &[("type", "doc.edit"), ("room", &document.room), ("about", &format!("doc/{}", document.doc))],
    );
    let content = html! {
        p.quiet {
            "Version " (seq(&visit, document.version)) ", in " (document.room) ". "
            @if visit.get("version").is_some() { a href=(version("")) { "Read the newest" } " · " }
            @if document.value.is_none() { (source_link(&visit)) }
        }
        (comparison(&visit, &edits, document.version))
        @if let Some(earlier) = &earlier { (changes(earlier.version, document.version, &reading::difference(&earlier.text, &document.text))) }
        div.columns.even {
            div { (panel("Text", &text)) }
            div {
                (Paged::of(&visit, "History", &edits, EDITS).rows(edit, "Its edits are too old to list."))
                p.quiet { a href=(all_edits) { "See every edit in the timeline" } }
            }
        }
    };
    Ok(visit.page("work", &document.doc, &content))
}

/// Newest first.
async fn edits(visit: &Visit, name: &str) -> Result<Vec<Event>, Refusal> {
    let mut edits: Vec<Event> = Vec::new();
    loop {
        let after = edits.last().map(|last| last.seq);
        let query = HistoryQuery {
            room: visit.get("room").map(str::to_owned),
            after,
            limit: Some(limits::PAGE_EVENTS),
        };
        match visit.caller.edits(name, query).await?.events {
            page if page.is_empty() => return Ok(edits.into_iter().rev().collect()),
            page => edits.extend(page),
        }
    }
}

pub(super) fn source_link(visit: &Visit) -> Markup {
    let (value, label) =
        if visit.get("source").is_some() { ("", "Show it as Markdown") } else { ("1", "Show its source") };
    html! { a href=(visit.link_here(&[("source", value)])) { (label) } }
}

/// A form that chooses two of `versions`, which are newest first, as `from` and `version`.
pub(super) fn comparison(visit: &Visit, versions: &[Event], shown: Seq) -> Markup {
    let name = |it: &Event| match it.kind() {
        Kind::TeamSet => format!("{}, a team file", it.seq),
        Kind::ProtocolSet => format!("{}, a change to it", it.seq),
        _ => format!("{} by {}", it.seq, it.from),
    };
    let options = || versions.iter().map(|it| (it.seq.0.to_string(), name(it)));
    let previous =
        versions.iter().find(|it| it.seq < shown).map(|it| it.seq.0.to_string()).unwrap_or_default();
    let fields = html! {
        label { "From" (choice("from", visit.get("from").unwrap_or(&previous), options())) }
        label { "To" (choice("version", &shown.0.to_string(), options())) }
        button { "Compare" }
    };
    html! { @if versions.len() > 1 { div.narrow { (filters(visit, &["name", "room", "at"], &fields)) } } }
}

pub(super) fn changes(from: Seq, to: Seq, difference: &Markup) -> Markup {
    panel("Changes", &html! { p.pad.quiet { "From " (from) " to " (to) } (difference) })
}
