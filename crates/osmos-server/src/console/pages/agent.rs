//! One agent: what it holds, what it said last, and its conversation.

use maud::{Markup, html};
use osmos_model::{
    AgentName, Code, Event, Kind, Refusal, Seq,
    text::{grouped, listed, one_line, printable, quoted},
};
use osmos_node::{Party, Selection};

use super::{agents::presence, now::ending};
use crate::console::{
    layout::Page,
    paging::Paged,
    parts::{heading, named, panel, row},
    reading, spend,
    visit::Visit,
};

const ROWS: usize = 25;
/// What an agent says in its own words.
const OUTPUT: [Kind; 8] = [
    Kind::Message,
    Kind::Reply,
    Kind::Note,
    Kind::Summary,
    Kind::TaskNote,
    Kind::TaskDone,
    Kind::TaskFail,
    Kind::TaskSubmit,
];
/// A longer turn of a model's conversation is behind a click.
const TURN_BYTES: usize = 1_200;

pub(in crate::console) async fn agent(visit: Visit) -> Page {
    let typed = visit.get("name").unwrap_or_default();
    let missing = || {
        Refusal::new(
            Code::NotFound,
            format!("no agent is called {}", quoted(typed)),
            "the Agents page lists them",
        )
    };
    let member = visit.member(typed).ok_or_else(missing)?;
    let name = &member.name;
    let spent = visit.caller.overview().await?.spend.remove(name);
    let about = html! {
        div.pad {
            div.head { (presence(&visit, member)) @if !member.roles.is_empty() { span.quiet { (listed(&member.roles)) } } }
            @if let Some(description) = &member.description { p.words { (one_line(description)) } }
            @if let Some(spent) = spent { p { "It has spent " (spend::in_words(spent)) "." } }
            @if visit.is_admin() { p { a href=(visit.link("see-as", &[("agent", name)])) { "See its brief" } } }
        }
    };
    let (tasks, output, talk) =
        (tasks(&visit, name).await?, output(&visit, name).await?, talk(&visit, name).await?);
    let with_model = if visit.is_admin() && visit.past.is_none() {
        with_model(&visit, name).await?
    } else {
        html! {}
    };
    let content = html! {
        div.columns {
            div { (output) (with_model) (talk) }
            div { (panel("The agent", &about)) (tasks) }
        }
    };
    Ok(visit.page("agents", name, &content))
}

async fn tasks(visit: &Visit, name: &AgentName) -> Result<Markup, Refusal> {
    let mut held = visit.caller.board()?;
    held.retain(|card| card.holder() == Some(name));
    let page = Paged::of(visit, "It holds", held, ROWS);
    let mut rows = Vec::new();
    for card in &page.items {
        rows.push(html! { li.words { (named(visit, card.task).await) } });
    }
    Ok(page.list(rows, "It holds no task."))
}

async fn output(visit: &Visit, name: &AgentName) -> Result<Markup, Refusal> {
    let own_words = Selection::by(|class| class.from == *name && OUTPUT.contains(&class.r#type.kind()));
    let content = match visit.caller.list(&own_words, Seq::MAX, 1).await?.items.pop() {
        Some(event) => html! {
            div.pad {
                (heading(visit, &event))
                @match event.text("text") { Some(text) => (reading::markdown(visit, text)), None => (ending(visit, &event)) }
            }
        },
        None => html! { p.empty { "It has said nothing that you may read." } },
    };
    Ok(panel("Latest output", &content))
}

/// What it has posted, tool calls too, and what was sent to it.
async fn talk(visit: &Visit, name: &AgentName) -> Result<Markup, Refusal> {
    let is_told =
        Selection::by(|class| !class.r#type.kind().is_bookkeeping() && class.r#type.kind() != Kind::Usage);
    let selection = Selection { party: Some(Party::SenderOrAddressee(name.clone())), ..is_told };
    // Whom else the medium has told of an event is for the admin to know.
    let is_its = |event: &Event| visit.is_admin() || event.from == *name || event.to.contains(name);
    let page = Paged::of_log_where(visit, "Conversation", &selection, ROWS, is_its).await?;
    Ok(page.rows(|event| row(visit, event), "It has posted nothing that you may read, and was sent nothing."))
}

async fn with_model(visit: &Visit, name: &AgentName) -> Result<Markup, Refusal> {
    let exchanges = visit.caller.conversation(name).await?;
    // Each request in the file has only the messages that are new in it.
    let turns = Vec::from_iter(exchanges.iter().flat_map(|it| it.turns(it.messages())));
    let page = Paged::of(visit, "With its model, newest first", turns.iter().enumerate().rev(), ROWS);
    let turn = |(place, (role, text)): &(usize, &(String, String))| {
        let words = html! { pre.words { (printable(text)) } };
        html! {
            li id={ "turn-" (place) } {
                strong { (one_line(role)) }
                @if text.len() > TURN_BYTES { details { summary { (grouped(text.len() as u64)) " bytes" } (words) } } @else { (words) }
            }
        }
    };
    Ok(page.rows_if_any(turn))
}
