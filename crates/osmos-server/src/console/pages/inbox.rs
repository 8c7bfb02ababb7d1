use maud::{Markup, html};
use osmos_model::Kind;

use crate::console::{
    cards,
    layout::Page,
    parts::{list, panel},
    visit::{QUESTIONS, Visit},
};

const POSTED: [Kind; 5] = [Kind::Message, Kind::Request, Kind::Claim, Kind::Task, Kind::Summary];

pub(in crate::console) async fn inbox(visit: Visit) -> Page {
    let dissent = visit.caller.dissent().await?.events;
    let overview = visit.caller.overview().await?;
    let mut questions = Vec::new();
    for event in visit.inbox.iter().take(QUESTIONS) {
        questions.push(cards::question(&visit, event, &dissent).await?);
    }
    let restrained = overview.steps.iter().filter(|step| !step.to.is_empty()).take(QUESTIONS);
    let content = html! {
        div.columns {
            div {
                (panel("Waiting for you", &html! {
                    @for question in &questions { (question) }
                    @if questions.is_empty() { p.empty { "Nothing. Approvals, contests, requests and votes for you appear here." } }
                    @if visit.inbox.len() > QUESTIONS { p.empty { "More follow as you answer these." } }
                }))
                (panel("Dissent", &list(
                    dissent.iter().rev().take(QUESTIONS).map(|it| html! { li { (cards::disagreement(&visit, it)) } }),
                    "No claims contradict each other, and no vote has had a minority.",
                )))
            }
            div {
                (post_form(&visit))
                (panel("Restrained agents", &list(restrained.map(|step| super::agents::step(&visit, step)), "The immune layer restrains nobody.")))
            }
        }
    };
    Ok(visit.page("inbox", "Inbox", &content))
}

fn post_form(visit: &Visit) -> Markup {
    let form = html! {
        form.act.stack method="post" action=(visit.path("act")) {
            div.pair {
                label { "Type" select name="type" { @for kind in POSTED.iter().filter(|kind| visit.may(**kind)) { option { (kind.name()) } } } }
                label { "Room" select name="room" { option value="" { "The usual one" } @for room in &visit.status.rooms { option { (room) } } } }
            }
            div.pair {
                label { "To" input name="to" list="agents" placeholder="Everyone"; }
                label { "About" input name="about" placeholder="host/db-7"; }
            }
            datalist #agents { @for agent in visit.status.agents.iter().take(500) { option value=(agent.name) {} } }
            label { "Text" textarea name="text" rows="3" required {} }
            button.primary { "Post" }
        }
    };
    html! { @if POSTED.iter().any(|kind| visit.may(*kind)) { (panel("Post", &form)) } }
}
