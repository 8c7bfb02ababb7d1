//! The small parts that pages are made of. Every text passes through a template, which escapes it.

use maud::{Markup, Render, html};
use osmos_model::{
    AgentName, Body, Digest, Event, Kind, Resource, Room, Seq, Timestamp,
    api::{Outcome, word},
    links, plain,
    text::{clip, grouped, listed, one_line, printable},
};
use serde::Deserialize;
use serde_json::Value;

use super::visit::Visit;

pub(super) use osmos_model::plain::gist;

/// Addressees and resources that a heading names. It counts the rest, which the event's own page has.
const NAMED: usize = 4;

pub(super) fn id_of(title: &str) -> String {
    title.to_lowercase().replace(' ', "-").replace([',', '\''], "")
}

pub(super) fn panel(title: &str, content: &Markup) -> Markup {
    counted_panel(title, None, content)
}

pub(super) fn counted_panel(title: &str, total: Option<u64>, content: &Markup) -> Markup {
    html! {
        section.panel id=(id_of(title)) {
            h2 { (title) @if let Some(total) = total { " " span.total { (grouped(total)) } } }
            (content)
        }
    }
}

/// Links to panels further down, for a narrow screen.
pub(super) fn jumps(titles: &[&str]) -> Markup {
    html! { nav.chips.jumps aria-label="On this page" { @for title in titles { a href={ "#" (id_of(title)) } { (title) } } } }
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
    let table = html! {
        table {
            thead { tr { @for name in header { th scope="col" { (name) } } } }
            tbody { @for row in &rows { (row) } }
        }
    };
    html! { @if rows.is_empty() { p.empty { (empty) } } @else { (scroller(label, &table)) } }
}

/// In UTC. The script turns it into local time.
pub(super) fn time(time: Timestamp) -> Markup {
    html! { time datetime=(time.to_second()) { (time.clock()) } }
}

pub(super) fn tag(tone: &str, text: impl Render) -> Markup {
    html! { span class={ "tag " (tone) } { (text) } }
}

/// One of the API's names, such as `in_review`, as words.
pub(super) fn label(name: &impl serde::Serialize) -> String {
    word(name).replace('_', " ")
}

pub(super) fn outcome(outcome: Outcome) -> Markup {
    let tone = match outcome {
        Outcome::Done => "good",
        Outcome::Cancelled => "",
        Outcome::Failed | Outcome::CutOff => "bad",
    };
    tag(tone, label(&outcome))
}

/// A form that posts one draft, if the viewer may.
pub(super) fn act(visit: &Visit, kind: Kind, fixed: &[(&str, &dyn Render)], controls: &Markup) -> Markup {
    html! { @if visit.may(kind) { (form(visit, kind.name(), fixed, controls)) } }
}

/// Its id stands for its space and its subject. A redraw matches by id, so a form never turns into another.
pub(super) fn form(visit: &Visit, action: &str, fixed: &[(&str, &dyn Render)], controls: &Markup) -> Markup {
    let hidden = html! {
        input type="hidden" name="type" value=(action);
        @for (name, value) in fixed { input type="hidden" name=(name) value=(value.render()); }
    };
    let id = Digest::of(format!("{} {}", visit.status.space, hidden.0).as_bytes()).short();
    html! { form.act id={ "form-" (id) } method="post" action=(visit.path("act")) { (hidden) (controls) } }
}

/// A form that asks for this page again with other parameters. `kept` are those that it has no field for.
pub(super) fn filters(visit: &Visit, kept: &[&str], fields: &Markup) -> Markup {
    html! {
        form.filters method="get" action=(visit.path(&visit.page)) role="search" {
            @for name in kept {
                @if let Some(value) = visit.get(name) { input type="hidden" name=(name) value=(value); }
            }
            (fields)
        }
    }
}

/// A list to choose from, of values with their labels.
pub(super) fn choice(
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = (String, String)>,
) -> Markup {
    html! {
        select name=(name) {
            @for (value, label) in options { option value=(value) selected[value == chosen] { (label) } }
        }
    }
}

/// A choice of one of the agents that are no humans, or of `none`.
pub(super) fn agent_choice(visit: &Visit, chosen: &str, none: &str) -> Markup {
    let agents = visit.status.agents.iter().filter(|it| !it.human);
    let options = agents.map(|it| (it.name.to_string(), it.name.to_string()));
    choice("agent", chosen, [(String::new(), none.to_owned())].into_iter().chain(options))
}

pub(super) fn seq(visit: &Visit, seq: Seq) -> Markup {
    html! { a.seq href=(visit.link_to(seq)) { (seq) } }
}

pub(super) fn agent(visit: &Visit, name: &str) -> Markup {
    html! { a.agent href=(visit.link("agent", &[("name", name)])) { (name) } }
}

/// Text in which each seq, such as `#41`, is a link.
pub(super) fn linked(visit: &Visit, text: &str) -> Markup {
    let mut pieces = text.split('#');
    let start = pieces.next().unwrap_or_default();
    let piece = |piece: &str| {
        let (digits, rest) = piece.split_at(piece.find(|c: char| !c.is_ascii_digit()).unwrap_or(piece.len()));
        let is_seq = |it: &Seq| {
            *it <= visit.status.head && !digits.starts_with('0') && !rest.starts_with(char::is_alphabetic)
        };
        match digits.parse().ok().filter(is_seq) {
            Some(cited) => html! { (seq(visit, cited)) (rest) },
            None => html! { "#" (piece) },
        }
    };
    html! { (start) @for rest in pieces { (piece(rest)) } }
}

/// A link to an event with what it says, or else that the viewer may not read it.
pub(super) async fn named(visit: &Visit, cited: Seq) -> Markup {
    // An open task reads as it was last edited.
    let event = match visit.caller.task(cited).await {
        Ok(report) => Ok(report.event),
        Err(_) => visit.caller.event(cited).await,
    };
    match event {
        Ok(event) => html! { (seq(visit, cited)) " " (title(&event)) },
        Err(_) => {
            html! { span.quiet { (cited) ", which is in a room that you are not in, or is closed to you by the team's rules" } }
        }
    }
}

/// A task's title alone, or any other event's gist.
pub(super) fn title(event: &Event) -> String {
    event.text("title").map_or_else(|| gist(event), |title| one_line(&clip(&title.replace('\n', " "), 220)))
}

pub(super) fn resources(visit: &Visit, about: &[Resource]) -> Markup {
    html! {
        @for resource in about.iter().take(NAMED) { " " (resource_link(visit, resource, 60)) }
        @if about.len() > NAMED { span.quiet { " and " (about.len() - NAMED) " more" } }
    }
}

/// For where all of them matter.
pub(super) fn all_resources(visit: &Visit, about: &[Resource]) -> Markup {
    let is_cut = about.len() > NAMED || about.iter().any(|resource| resource.len() > 60);
    html! { @if is_cut { p.words { "On:" @for resource in about { " " (resource_link(visit, resource, usize::MAX)) } } } }
}

fn resource_link(visit: &Visit, resource: &Resource, chars: usize) -> Markup {
    html! { a.resource href=(visit.link("timeline", &[("about", resource)])) { (one_line(&clip(resource, chars))) } }
}

/// Who said what kind of thing, to whom and about what.
pub(super) fn heading(visit: &Visit, event: &Event) -> Markup {
    let is_void = event.kind() == Kind::Claim && !visit.caller.stands(event);
    let tone = match event.kind() {
        _ if is_void => "",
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
    let sender = if event.kind() == Kind::Answer { plain::sender(event) } else { event.from.to_string() };
    html! {
        div.head {
            (seq(visit, event.seq)) " " strong.medium[event.from == AgentName::OSMOS] { (sender) } " " (tag(tone, &*event.r#type))
            @if is_void { " " (tag("warn", "no longer stands")) }
            @if !event.to.is_empty() {
                span.quiet {
                    " to " (listed(event.to.iter().take(NAMED)))
                    @if event.to.len() > NAMED { " and " (event.to.len() - NAMED) " more" }
                }
            }
            @if event.room != Room::MAIN && event.room.as_pair().is_none() { span.quiet { " in " (event.room) } }
            (resources(visit, &event.about))
            @if visit.awaits(event.seq) { " " (tag("warn asks", "waits for you")) }
            @if event.suspect { " " (tag("bad", "suspect")) }
            " " (time(event.time))
        }
    }
}

pub(super) fn row(visit: &Visit, event: &Event) -> Markup {
    html! { li.event id={ "event-" (event.seq.0) } { (heading(visit, event)) p.words { (linked(visit, &gist(event))) } } }
}

/// All of a body, since a human must see exactly what it approves. `r#type` tells which numbers are seqs.
pub(super) fn fields(visit: &Visit, r#type: Option<Kind>, body: &Body) -> Markup {
    let is_built_in = r#type.is_some_and(|kind| Kind::POSTED.contains(&kind) || Kind::MEDIUM.contains(&kind));
    let seqs = |name: &str, value: &Value| {
        let names_events = links::is_link(name) || SEQ_FIELDS.contains(&name);
        let many = Vec::<Seq>::deserialize(value).ok().filter(|many| !many.is_empty());
        many.or(Seq::deserialize(value).ok().map(|one| vec![one])).filter(|_| is_built_in && names_events)
    };
    html! {
        dl.fields {
            @for (name, value) in body {
                dt { (one_line(name)) }
                dd {
                    @match seqs(name, value) {
                        Some(seqs) => @for cited in seqs { (seq(visit, cited)) " " },
                        None => (value_of(visit, value)),
                    }
                }
            }
        }
    }
}

/// Fields of built-in types that name events, besides those that the kernel follows.
const SEQ_FIELDS: [&str; 12] = [
    "after", "base", "claim", "during", "events", "evidence", "incident", "lease", "parts", "repairs",
    "retry_of", "under",
];

fn value_of(visit: &Visit, value: &Value) -> Markup {
    match value {
        Value::String(text) => html! { span.words { (linked(visit, &printable(text))) } },
        Value::Object(inner) if !inner.is_empty() => fields(visit, None, inner),
        Value::Array(items) if value.to_string().len() > 60 => {
            html! { ol.steps { @for item in items { li { (value_of(visit, item)) } } } }
        }
        short => html! { code.words { (printable(&short.to_string())) } },
    }
}
