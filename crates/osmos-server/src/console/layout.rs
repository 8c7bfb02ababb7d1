//! What every page has around it, and the page for a refusal.

use axum::{
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use osmos_model::{Code, Kind, Refusal, Seq, governance::Scope};

use super::{
    parts::{act, time},
    sign_in,
    visit::{QUESTIONS, Visit},
};

const TABS: [(&str, &str); 7] = [
    ("now", "Now"),
    ("inbox", "Inbox"),
    ("incidents", "Incidents"),
    ("timeline", "Timeline"),
    ("work", "Work"),
    ("agents", "Agents"),
    ("protocol", "Protocol"),
];

pub(super) type Page = Result<Html<String>, Refused>;

pub(super) struct Refused(pub(super) Refusal);

impl From<osmos_model::Malformed> for Refused {
    fn from(malformed: osmos_model::Malformed) -> Self {
        Refusal::from(malformed).into()
    }
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let page = match self.0.code {
            Code::Unauthenticated => sign_in::page(Some(&self.0)),
            _ => plain(
                "That didn't work",
                &html! { (refusal_note(&self.0)) p { a href="/" { "Back to the console" } } },
            ),
        };
        (StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::BAD_REQUEST), page)
            .into_response()
    }
}

pub(super) fn refusal_note(refusal: &Refusal) -> Markup {
    html! { p.refusal role="alert" { strong { (refusal.detail) "." } " Hint: " (refusal.hint) "." } }
}

/// For one who is not in a space.
pub(super) fn plain(title: &str, content: &Markup) -> Html<String> {
    document(
        &format!("{title} · Osmos"),
        &html! {
            body { main.gate { img src="/console.svg" alt="" width="36" height="36"; h1 { (title) } (content) } }
        },
    )
}

impl Visit {
    pub(super) fn page(&self, tab: &str, title: &str, content: &Markup) -> Html<String> {
        let waiting =
            if self.inbox.len() > QUESTIONS { format!("{QUESTIONS}+") } else { self.inbox.len().to_string() };
        let count = if self.inbox.is_empty() { String::new() } else { format!("({waiting}) ") };
        let body = html! {
            body data-pulse=[self.past.is_none().then(|| self.path("pulse"))] {
                a.skip href="#main" { "Skip to the content" }
                div #lost role="alert" hidden { "The connection is lost. This page may be out of date, and is trying again." }
                div #kept {}
                div #page {
                    header.bar {
                        (self.space_menu())
                        nav aria-label="Pages" {
                            @for (page, name) in TABS.into_iter().filter(|(page, _)| *page != "incidents" || !self.incidents.is_empty()) {
                                a href=(self.link(page, &[])) aria-current=[(page == tab).then_some("page")] {
                                    (name)
                                    @if page == "inbox" && !self.inbox.is_empty() { " " span.count { (waiting) } }
                                }
                            }
                        }
                        div.tools {
                            @if self.may(Kind::Halt) && self.status.halts.iter().all(|it| it.scope != Scope::Space) { (self.halt_menu()) }
                            details.menu #you {
                                summary { (self.status.you) @if self.is_read_only { span.quiet { " reading" } } }
                                @if let Some(colleague) = &self.colleague {
                                    p { "Your proxy has signed you in, as " (colleague) "." }
                                } @else {
                                    form method="post" action="/sign-out" { button { "Sign out" } }
                                }
                            }
                        }
                    }
                    main #main tabindex="-1" {
                        (self.banners(tab))
                        h1 .unseen[TABS.iter().any(|(_, name)| *name == title)] { (title) }
                        (content)
                    }
                }
            }
        };
        document(&format!("{count}{title} · {}", self.status.space), &body)
    }

    fn space_menu(&self) -> Markup {
        let name = html! { img src="/console.svg" alt="Osmos" width="20" height="20"; strong { (self.status.space) } };
        html! {
            @if self.spaces.len() > 1 {
                details.menu.space #spaces {
                    summary { (name) }
                    ul { @for space in self.spaces.iter().rev().take(100) { li { a href={ "/console/" (space) "/now" } { (space) } } } }
                }
            } @else { div.space { (name) } }
        }
    }

    fn halt_menu(&self) -> Markup {
        let form = html! {
            label { "What" select name="agent" {
                option value="" { "The whole space" }
                @for agent in self.status.agents.iter().filter(|it| !it.human).take(500) { option { (agent.name) } }
            } }
            label { "Why" input name="reason" placeholder="Everyone reads this"; }
            button.danger { "Halt now" }
        };
        html! { details.menu #halt { summary.danger { "Halt" } (act(self, Kind::Halt, &[], &form)) } }
    }

    fn banners(&self, tab: &str) -> Markup {
        let kept = self.query.iter().map(|(name, value)| (&**name, &**value));
        let kept = Vec::from_iter(kept.filter(|(name, _)| !["at", "space", "seq"].contains(name)));
        // An event has no page before it happened.
        let page = if self.get("seq").is_some() { tab } else { &self.page };
        let step = |seq: Seq| self.link(page, &[&kept[..], &[("at", &seq.0.to_string())]].concat());
        html! {
            @if let Some((at, head)) = self.past {
                div.banner.past #past {
                    p { "The space as it was at " strong { (at) } ", " (time(self.caller.now())) "." }
                    @if at.0 > 1 { a.button href=(step(at.previous())) { "Earlier" } }
                    @if at < head { a.button href=(step(at.next())) { "Later" } }
                    a.button.primary href=(self.path(tab)) { "Back to now" }
                }
            }
            @if self.status.archived { div.banner.past { p { "This space is archived, and can only be read." } } }
            @for halt in self.status.halts.iter().take(10) {
                div.banner.halted id={ "halt-" (halt.halt.0) } {
                    p {
                        strong { "Halted: " (halt.scope) } ", by " a href=(self.link_to(halt.halt)) { (halt.halt) } ". "
                        @if let Some(until) = halt.until { "A breaker tries it again at " (time(until)) "." } @else { "Only a human can resume it." }
                    }
                    (act(self, Kind::Resume, &[("event", &halt.halt.0)], &html! { button { "Resume" } }))
                }
            }
        }
    }
}

fn document(title: &str, body: &Markup) -> Html<String> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                link rel="icon" href="/console.svg";
                link rel="stylesheet" href="/console.css";
                script type="module" src="/console.js" {}
            }
            (body)
        }
    };
    Html(page.into_string())
}
