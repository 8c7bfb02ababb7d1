//! What an event derives from, and what has followed from it, however much later.

use std::collections::BTreeMap;

use maud::{Markup, html};
use osmos_model::{Event, Kind, Refusal, Seq};
use osmos_node::Selection;

use super::{
    graph::{Graph, Node},
    paging::Paged,
    parts::{gist, named, panel, row},
    visit::Visit,
};

const ROWS: usize = 15;
/// The events that are drawn on each side of the subject.
const DRAWN: usize = 14;

pub(super) async fn causes(visit: &Visit, event: &Event) -> Markup {
    let page = Paged::of(visit, "It derives from", &event.parents, ROWS);
    let mut rows = Vec::new();
    for parent in &page.items {
        rows.push(html! { li.words { (named(visit, **parent).await) } });
    }
    html! { @if !page.is_empty() { (page.list(rows, "")) } }
}

/// `elsewhere` are the kinds that the page lists in other panels.
pub(super) async fn effects(
    visit: &Visit,
    cause: Seq,
    title: &'static str,
    elsewhere: &[Kind],
) -> Result<Markup, Refusal> {
    let effects = Selection::by(|class| !elsewhere.contains(&class.r#type.kind())).children_of(cause);
    let page = Paged::of_log(visit, title, &effects, ROWS).await?;
    Ok(page.rows_if_any(|effect| row(visit, effect)))
}

/// It spreads from the event, a generation at a time, so that the nearest kin are drawn first.
pub(super) async fn picture(visit: &Visit, event: &Event) -> Result<Markup, Refusal> {
    let mut earlier = vec![event.clone()];
    let mut is_cut = false;
    for place in 0.. {
        let Some(parents) = earlier.get(place).map(|it| it.parents.clone()) else { break };
        for parent in parents {
            if earlier.iter().any(|it| it.seq == parent) {
                continue;
            }
            is_cut |= earlier.len() > DRAWN;
            if earlier.len() <= DRAWN {
                // One that is hidden is left out. The list of causes says so.
                earlier.extend(visit.caller.event(parent).await.ok());
            }
        }
    }
    let mut later = vec![event.clone()];
    for place in 0.. {
        let Some(cause) = later.get(place).map(|it| it.seq) else { break };
        let room = (DRAWN + 1).saturating_sub(later.len());
        let children =
            visit.caller.list(&Selection::by(|_| true).children_of(cause), Seq::MAX, room.max(1)).await?;
        is_cut |= children.total > Some(room as u64);
        for child in children.items.into_iter().take(room) {
            if later.iter().all(|it| it.seq != child.seq) {
                later.push(child);
            }
        }
    }

    let kin = BTreeMap::from_iter(earlier.iter().chain(&later).map(|it| (it.seq, it)));
    let mut graph = Graph::default();
    for (seq, it) in kin {
        let tone = match () {
            () if seq == event.seq => "own subject",
            () if it.suspect => "bad",
            () => "",
        };
        graph.add(Node {
            id: seq.to_string(),
            title: format!("{seq} {}", it.r#type),
            detail: format!("{}: {}", it.from, gist(it)),
            link: Some(visit.link_to(seq)),
            tone,
        });
        for parent in &it.parents {
            graph.connect(&parent.to_string(), &seq.to_string());
        }
    }
    let content = html! {
        (graph.draw("Lineage", "It derives from nothing that you may read, and nothing has followed from it."))
        @if is_cut { p.pages { "These are the nearest. The lists have every direct cause and effect." } }
    };
    Ok(panel("Lineage", &content))
}
