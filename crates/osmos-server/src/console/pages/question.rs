//! One question and nothing else, for a link from a chat or a pager.

use maud::html;
use osmos_model::{Code, Kind, Refusal};

use crate::console::{
    cards,
    layout::Page,
    parts::{list, panel, row},
    visit::Visit,
};

/// The types that wait for an answer without asking for a human.
const ASKING: [Kind; 4] = [Kind::Request, Kind::Proposal, Kind::ProtocolPropose, Kind::TaskSubmit];

pub(in crate::console) async fn question(visit: Visit) -> Page {
    let caller = &visit.caller;
    let event = caller.event(visit.seq("seq")?.unwrap_or_default()).await?;
    let content = if visit.awaits(event.seq) {
        let card = cards::questions(&visit, &[&event]).await?;
        html! {
            (panel("Waiting for you", &card))
            @if !visit.may(Kind::Answer) && event.needs_human { p.empty { "You are signed in as one who may not answer this." } }
        }
    } else if !event.needs_human && !ASKING.contains(&event.kind()) {
        return Err(Refusal::new(
            Code::NotFound,
            format!("{} is no question", event.seq),
            "look in the inbox",
        )
        .into());
    } else {
        let kinds = [
            Kind::Answer,
            Kind::Reply,
            Kind::Vote,
            Kind::Decision,
            Kind::TaskReview,
            Kind::IntentEnded,
            Kind::IntentRelease,
            Kind::Notice,
        ];
        let mut replies = caller.children(event.seq, &kinds).await?;
        replies.retain(|reply| reply.kind() != Kind::Notice || reply.text("kind") == Some("answered"));
        let none = "It doesn't wait for you. It may have been withdrawn, or settled by an answer that you may not read.";
        html! {
            (panel("What came of it", &list(replies.iter().map(|reply| row(&visit, reply)), none)))
            (panel("The question", &cards::settled(&visit, &event)))
        }
    };
    Ok(visit.page("inbox", &format!("Question {}", event.seq), &html! { div.narrow { (content) } }))
}
