//! What waits for the viewer's answer, and all else that was sent to them.

use maud::{Markup, html};
use osmos_model::{AgentName, Event, Kind, Refusal, text::clip};
use osmos_node::{Party, Selection};

use super::agents;
use crate::console::{
    cards,
    layout::Page,
    paging::Paged,
    parts::{gist, heading, jumps, linked, named, panel},
    reading,
    visit::Visit,
};

const POSTED: [Kind; 5] = [Kind::Message, Kind::Request, Kind::Claim, Kind::Task, Kind::Summary];
const ROWS: usize = 20;
/// Of a message, so much is here. Its own page has all.
const CHARS: usize = 600;

pub(in crate::console) async fn inbox(visit: Visit) -> Page {
    let waiting = Paged::of(&visit, "Waiting for you", &visit.inbox, ROWS);
    let questions = cards::questions(&visit, &waiting.items).await?;
    let dissent = visit.caller.dissent().await?.events;
    let dissent = Paged::of(&visit, "Dissent", dissent.iter().rev(), ROWS / 2);
    let mut steps = visit.caller.overview().await?.steps;
    steps.retain(|step| agents::restrains(&visit, step));
    let restrained =
        agents::steps(&visit, "Restrained agents", &steps, "The immune layer restrains nobody.").await;
    let mail = mail(&visit).await?;
    let content = html! {
        (jumps(&["Waiting for you", "Dissent", "Messages and results", "Restrained agents"]))
        div.columns {
            div {
                (waiting.panel(&html! {
                    (questions)
                    @if waiting.is_empty() { p.empty { "Nothing. Approvals, contests, requests and votes for you appear here." } }
                }))
                (dissent.rows(
                    |it| html! { li { (cards::disagreement(&visit, it)) } },
                    "No claims contradict each other, and no vote has had a minority.",
                ))
            }
            div { (post_form(&visit)) (mail) (restrained) }
        }
    };
    Ok(visit.page("inbox", "Inbox", &content))
}

async fn mail(visit: &Visit) -> Result<Markup, Refusal> {
    let selection =
        Selection { party: Some(Party::Addressee(visit.status.you.clone())), ..Selection::by(|_| true) };
    let is_news = |event: &Event| {
        !visit.awaits(event.seq) && !event.needs_human && event.text("kind") != Some("reminder")
    };
    let page = Paged::of_log_where(visit, "Messages and results", &selection, ROWS, is_news).await?;
    let mut rows = Vec::new();
    for event in &page.items {
        let subject = match event.cites("task").or(event.cites("event")) {
            Some(subject) => Some(named(visit, subject).await),
            None => None,
        };
        rows.push(html! {
            li id={ "mail-" (event.seq.0) } {
                (heading(visit, event))
                @if let Some(subject) = subject { p.words.quiet { "On " (subject) } }
                @match ["result", "text"].iter().find_map(|field| event.text(field)).filter(|_| event.from != AgentName::OSMOS) {
                    Some(text) => {
                        (reading::markdown(visit, &clip(text, CHARS)))
                        @if text.chars().count() > CHARS { p { a href=(visit.link_to(event.seq)) { "Read all of it" } } }
                    },
                    None => p.words { (linked(visit, &gist(event))) },
                }
            }
        });
    }
    Ok(page.list(rows, "Replies, messages to you and the results of your tasks appear here."))
}

fn post_form(visit: &Visit) -> Markup {
    let kinds = Vec::from_iter(POSTED.iter().filter(|kind| visit.may(**kind)));
    let form = html! {
        form.act.stack #post-form method="post" action=(visit.path("act")) {
            div.pair {
                label { "Type" select name="type" { @for kind in &kinds { option { (kind.name()) } } } }
                label { "Room" select name="room" { option value="" { "The usual one" } @for room in &visit.status.rooms { option { (room) } } } }
            }
            div.pair {
                label { "To" input name="to" list="agents" placeholder="Everyone"; }
                label { "About" input name="about" placeholder="host/db-7"; }
            }
            datalist #agents { @for agent in &visit.status.agents { option value=(agent.name) {} } }
            label { "Text" textarea name="text" rows="3" required {} }
            button.primary { "Post" }
        }
    };
    html! { @if !kinds.is_empty() { (panel("Post", &form)) } }
}
