//! The small parts that pages are made of. Every text passes through a template, which escapes it.

use maud::{Markup, Render, html};
use osmos_model::{
    AgentName, Event, Kind, Resource, Room, Seq, Timestamp,
    text::{clip, one_line, printable},
};
use serde_json::Value;

use super::visit::Visit;

pub(super) use osmos_model::plain::gist;

pub(super) fn panel(title: &str, content: &Markup) -> Markup {
    html! { section.panel id=(title.to_lowercase().replace(' ', "-")) { h2 { (title) } (content) } }
}

/// A list, or what it means that there is none.
pub(super) fn list(items: impl IntoIterator<Item = Markup>, empty: &str) -> Markup {
    let items = Vec::from_iter(items);
    html! { @if items.is_empty() { p.empty { (empty) } } @else { ul.rows { @for item in items { (item) } } } }
}

/// The keyboard can reach it, and so scroll it.
pub(super) fn scroller(label: &str, content: &Markup) -> Markup {
    html! { div.scroll tabindex="0" role="group" aria-label=(label) { (content) } }
}

pub(super) fn table(
    label: &str,
    header: &[&str],
    rows: impl IntoIterator<Item = Markup>,
    empty: &str,
) -> Markup {
    let rows = Vec::from_iter(rows);
    let table = html! { table { thead { tr { @for name in header { th scope="col" { (name) } } } } tbody { @for row in &rows { (row) } } } };
    html! { @if rows.is_empty() { p.empty { (empty) } } @else { (scroller(label, &table)) } }
}

/// In UTC. The script turns it into local time.
pub(super) fn time(time: Timestamp) -> Markup {
    html! { time datetime=(time.to_second()) { (time.clock()) } }
}

pub(super) fn tag(tone: &str, text: impl Render) -> Markup {
    html! { span class={ "tag " (tone) } { (text) } }
}

/// A form that posts one draft, if the viewer may.
pub(super) fn act(visit: &Visit, kind: Kind, fixed: &[(&str, &dyn Render)], controls: &Markup) -> Markup {
    html! {
        @if visit.may(kind) {
            form.act method="post" action=(visit.path("act")) {
                input type="hidden" name="type" value=(kind.name());
                @for (name, value) in fixed { input type="hidden" name=(name) value=(value.render()); }
                (controls)
            }
        }
    }
}

pub(super) fn seq(visit: &Visit, seq: Seq) -> Markup {
    html! { a.seq href=(visit.link_to(seq)) { (seq) } }
}

pub(super) fn resources(visit: &Visit, about: &[Resource]) -> Markup {
    html! { @for resource in about.iter().take(4) { " " a.resource href=(visit.link("timeline", &[("about", resource)])) { (one_line(&clip(resource, 60))) } } }
}

/// Who said what kind of thing, to whom and about what.
pub(super) fn heading(visit: &Visit, event: &Event) -> Markup {
    let tone = match event.kind() {
        Kind::Halt
        | Kind::TaskFail
        | Kind::ArtifactRejected
        | Kind::Veto
        | Kind::Retract
        | Kind::ImmuneStep => "bad",
        Kind::TaskDone | Kind::ArtifactApproved | Kind::Answer | Kind::Decision | Kind::Resume => "good",
        Kind::Claim | Kind::Intent | Kind::IntentBegin | Kind::Dissent => "note",
        _ => "",
    };
    html! {
        div.head {
            (seq(visit, event.seq)) " " strong.medium[event.from == AgentName::OSMOS] { @if event.kind() == Kind::Answer { (osmos_model::plain::sender(event)) } @else { (event.from) } } " " (tag(tone, &*event.r#type))
            @if !event.to.is_empty() { span.quiet { " to " (osmos_model::text::listed(event.to.iter().take(4))) @if event.to.len() > 4 { " and " (event.to.len() - 4) " more" } } }
            @if event.room != Room::MAIN && event.room.as_pair().is_none() { span.quiet { " in " (event.room) } }
            (resources(visit, &event.about))
            @if event.needs_human { " " (tag("warn asks", "asks a human")) }
            @if event.suspect { " " (tag("bad", "suspect")) }
            " " (time(event.time))
        }
    }
}

pub(super) fn row(visit: &Visit, event: &Event) -> Markup {
    html! { li.event id={ "event-" (event.seq.0) } { (heading(visit, event)) p.words { (gist(event)) } } }
}

/// All of a body, since a human must see exactly what it approves.
pub(super) fn fields(body: &osmos_model::Body) -> Markup {
    html! {
        dl.fields {
            @for (name, value) in body {
                dt { (one_line(name)) }
                dd { @match value {
                    Value::String(text) => span.words { (printable(text)) },
                    other if other.to_string().len() <= 60 => code.words { (printable(&other.to_string())) },
                    other => code.words { (printable(&serde_json::to_string_pretty(other).unwrap_or_default())) },
                } }
            }
        }
    }
}

/// A diff as documents' edits have it.
pub(super) fn diff(diff: &str) -> Markup {
    whole_diff(&clip(diff, 20_000))
}

pub(super) fn whole_diff(diff: &str) -> Markup {
    let diff = printable(diff);
    // The lines that name a file begin as changed ones do.
    let mut is_in_header = false;
    let lines = diff.lines().map(|line| {
        is_in_header = line.starts_with("diff --git ") || (is_in_header && !line.starts_with("@@"));
        (line, line.chars().next().filter(|_| !is_in_header))
    });
    html! {
        pre.diff {
            @for (line, mark) in lines {
                @match mark {
                    Some('+') => ins { (line) },
                    Some('-') => del { (line) },
                    _ => span.quiet { (line) },
                }
            }
        }
    }
}
