//! The brief that an agent would get, and why each of the newest events is in it or not.

use maud::{Markup, html};
use osmos_model::{
    Event,
    api::Why,
    text::{grouped, listed, one_line, printable},
};
use osmos_node::Selection;

use crate::console::{
    layout::Page,
    paging::Paged,
    parts::{gist, heading, panel, tag},
    visit::Visit,
};

const EXPLAINED: usize = 25;
/// The parts of an event's score, as what they mean for the agent.
const PARTS: [(&str, &str); 11] = [
    ("addressed", "it was sent to this agent"),
    ("resource", "it is about a resource of its work"),
    ("relied_on", "it bears on something that it relied on"),
    ("lineage", "it follows from its work"),
    ("subscription", "it subscribes to such events"),
    ("wording", "its words match its work"),
    ("nearby", "it is next to an event that matches"),
    ("recency", "it is recent"),
    ("sender", "its sender matters to this agent"),
    ("own", "it is its own"),
    ("thread", "it is in its thread"),
];
/// The API's terms in an explanation, and the words for them here.
const TERMS: [(&str, &str); 7] = [
    ("an [[allow]] rule reads only these fields", "the team's rules let it read only these fields"),
    ("an [[allow]] rule reads its type", "the team's rules let it read this type"),
    ("no [[allow]] rule lets this agent read its type", "the team's rules don't let it read this type"),
    ("its value justifies its tokens", "it matters enough for its length"),
    (
        "its value justifies part of its tokens, so it is cut",
        "it matters enough for a part of it to be shown",
    ),
    (
        "events with more value for each token took the budget",
        "events that matter more have filled the brief",
    ),
    ("deltas leave out an agent's own events", "an agent is not told what it has just posted"),
];

pub(in crate::console) async fn see_as(visit: Visit) -> Page {
    let agent = visit.get("agent").unwrap_or_default();
    let is_fresh = visit.get("fresh").is_some();
    let briefed =
        Selection::by(|class| !class.r#type.kind().is_bookkeeping() && !class.r#type.kind().is_record());
    let events = Paged::of_log(&visit, "Why", &briefed, EXPLAINED).await?;
    let seqs = Vec::from_iter(events.items.iter().map(|event| event.seq));
    let (brief, whys) = visit.caller.preview(agent, is_fresh, &seqs).await?;
    let text = html! {
        @if brief.text.is_empty() { p.empty { "It is empty: nothing is new for this agent." } } @else { pre.pad.words { (printable(&brief.text)) } }
        p.empty { (grouped(brief.tokens.into())) " tokens. Looking delivers nothing." }
    };
    let rows = events.items.iter().zip(&whys).map(|(event, why)| explained(&visit, event, why));
    let content = html! {
        div.chips {
            a href=(visit.link_here(&[("fresh", "")])) aria-current=[(!is_fresh).then_some("true")] { "What is new to it" }
            a href=(visit.link_here(&[("fresh", "1")])) aria-current=[is_fresh.then_some("true")] { "A fresh brief" }
        }
        div.columns.even {
            div { (panel("The exact brief", &text)) }
            div { (events.list(rows, "Nothing has been posted.")) }
        }
    };
    Ok(visit.page("agents", &format!("See as {}", one_line(agent)), &content))
}

fn explained(visit: &Visit, event: &Event, Why { readable, gate, shown, verdict, score }: &Why) -> Markup {
    let in_words =
        |text: &str| TERMS.iter().fold(text.to_owned(), |text, (term, words)| text.replace(term, words));
    let reasons = listed(PARTS.iter().filter(|(name, _)| score.contains_key(*name)).map(|(_, words)| words));
    html! {
        li {
            (heading(visit, event))
            p.words.quiet { (gist(event)) }
            p {
                @match (readable, shown) {
                    (false, _) => { (tag("bad", "hidden")) " because " (in_words(gate)) "." },
                    (true, true) => { (tag("good", "in")) " because " (in_words(verdict)) "." },
                    (true, false) => { (tag("", "left out")) " because " (in_words(verdict)) "." },
                }
            }
            @if *readable && !reasons.is_empty() { p.quiet { "It is of interest because " (reasons) "." } }
        }
    }
}
