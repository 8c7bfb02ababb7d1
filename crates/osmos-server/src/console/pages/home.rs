//! All spaces at a glance, with what waits for the viewer in each.

use std::sync::Arc;

use axum::{
    extract::{Query, State},
    http::request::Parts,
    response::{Html, IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use osmos_model::{
    Refusal, SpaceName, plain,
    text::{counted, grouped},
};
use osmos_node::Node;
use serde::Deserialize;

use crate::console::{
    layout::{self, Page, Refused},
    parts::{counted_panel, gist, list, tag},
    proxy::Colleague,
    sign_in,
    visit::Visit,
};

const SPACES: usize = 30;
/// Questions that are named for each space.
const QUESTIONS: usize = 3;

#[derive(Deserialize)]
struct Asked {
    page: usize,
}

/// It has no form, and with one space it leads there. So no page ever turns into that of another space.
pub(in crate::console) async fn home(
    State(node): State<Arc<Node>>,
    parts: Parts,
) -> Result<Response, Refused> {
    let spaces = match (sign_in::signed_in_to(&node, &parts).await?, parts.extensions.get()) {
        (Some(spaces), _) => spaces,
        (None, Some(Colleague(colleague))) => return Err(sign_in::no_human(colleague).into()),
        (None, None) => return Ok(sign_in::page(None).into_response()),
    };
    if let [only] = &spaces[..] {
        return Ok(Redirect::to(&sign_in::first_page(only)).into_response());
    }
    let pages = spaces.len().div_ceil(SPACES).max(1);
    let page = Query::try_from_uri(&parts.uri).map_or(1, |Query(Asked { page })| page.clamp(1, pages));
    let mut rows = Vec::new();
    for space in spaces.iter().rev().skip((page - 1) * SPACES).take(SPACES) {
        rows.push(row(&node, space, &parts).await);
    }
    let content = html! {
        (list(rows, "There is no space yet. Run a team with osmos run, or make one with osmos apply."))
        @if pages > 1 {
            nav.pages aria-label="Pages of spaces" {
                span { "Page " (page) " of " (pages) }
                @if page > 1 { a rel="prev" href={ "/?page=" (page - 1) } { "Previous" } }
                @if page < pages { a rel="next" href={ "/?page=" (page + 1) } { "Next" } }
            }
        }
    };
    let page = html! {
        header.bar {
            div.space { img src="/console.svg" alt="" width="20" height="20"; strong { "Osmos" } }
            div.tools.end { (layout::sign_out()) }
        }
        main #main tabindex="-1" {
            h1.unseen { "All spaces" }
            (counted_panel("All spaces", Some(spaces.len() as u64), &content))
        }
    };
    Ok(layout::live("All spaces · Osmos", None, &page).into_response())
}

/// The row of one space, which the script asks for if that space is on another node.
pub(in crate::console) async fn glance(visit: Visit) -> Page {
    Ok(Html(summary(&visit).await?.into_string()))
}

async fn row(node: &Arc<Node>, space: &SpaceName, parts: &Parts) -> Markup {
    let here = async { summary(&Visit::open(node, space, parts, Default::default()).await?).await };
    let summary = here.await;
    let elsewhere = node.is_elsewhere(space).then(|| format!("/console/{space}/glance"));
    html! {
        li id={ "space-" (space) } data-from=[elsewhere] {
            @match summary {
                Ok(summary) => (summary),
                Err(_) => div.head { a href=(sign_in::first_page(space)) { strong { (space) } } span.quiet { "Open it to see how it stands." } },
            }
        }
    }
}

async fn summary(visit: &Visit) -> Result<Markup, Refusal> {
    let Visit { status, inbox, caller, .. } = visit;
    let incidents = caller.groups().await?.groups.iter().filter(|group| group.incident.is_some()).count();
    let tasks = caller.board()?.len();
    let agents = status.agents.iter().filter(|it| !it.human).count();
    Ok(html! {
        div.head {
            a href=(visit.path("now")) { strong { (status.space) } }
            @if !inbox.is_empty() { (tag("warn", html! { (grouped(inbox.len() as u64)) " waiting for you" })) }
            @if incidents > 0 { (tag("bad", counted(incidents, "open incident"))) }
            @if !status.halts.is_empty() { (tag("bad", counted(status.halts.len(), "halt"))) }
            @if status.archived { (tag("", "archived")) }
            span.end { (counted(tasks, "open task")) ", " (counted(agents, "agent")) }
        }
        @for question in inbox.iter().take(QUESTIONS) {
            p.words {
                a href=(visit.link(&format!("questions/{}", question.seq.0), &[])) { (plain::question_title(question)) }
                ": " (gist(question))
            }
        }
        @if inbox.len() > QUESTIONS { p { a href=(visit.path("inbox")) { (grouped((inbox.len() - QUESTIONS) as u64)) " more in its inbox" } } }
    })
}
