//! What a veto or a cancellation would bring about, before it is posted.

use maud::html;
use osmos_model::{Draft, Kind, Refusal, api::Outcome, text::counted};
use serde_json::json;

use crate::console::{
    cards::remark,
    layout::Page,
    paging::Paged,
    parts::{act, gist, linked, named, panel, tag},
    shown,
    visit::Visit,
    wording,
};

const ROWS: usize = 25;

pub(in crate::console) async fn confirm(visit: Visit) -> Page {
    let subject = visit.seq("subject")?.unwrap_or_default();
    let (kind, field, verb) = match visit.get("type") {
        Some("veto") => (Kind::Veto, "event", "Veto"),
        Some("task.cancel") => (Kind::TaskCancel, "task", "Cancel"),
        _ => {
            return Err(Refusal::invalid("this is nothing to confirm", "follow a link in the console").into());
        }
    };
    // The answer is the same for an event that is hidden and for one that doesn't exist.
    visit.caller.event(subject).await?;
    let subject_named = named(&visit, subject).await;
    let back = html! { a.button href=(visit.link_to(subject)) { "Back" } };
    let content = match visit.caller.consequences(Draft::new(kind, json!({field: subject}))).await {
        Ok(all) => {
            let others = Paged::of(
                &visit,
                "Tasks that end with it",
                all.tasks.iter().filter(|(task, _)| *task != subject),
                ROWS,
            );
            let mut rows = Vec::new();
            for (task, ended) in &others.items {
                rows.push(html! { li.words { (named(&visit, *task).await) " " (tag("bad", if *ended == Outcome::Cancelled { "would be cancelled" } else { "would fail" })) } });
            }
            let dragged = all.tasks.iter().filter(|(task, _)| *task != subject).count() + all.hidden_tasks;
            let notices = all.notices.iter().filter(|notice| notice.kind() != Kind::TaskClosed);
            let notices = Paged::of(&visit, "What the team is told", notices, ROWS);
            let controls = html! { (remark("reason", "A reason, which the team reads")) button.danger { (verb) " it" } (back) };
            html! {
                (panel("Before you go on", &html! {
                    div.pad {
                        p.words { (subject_named) }
                        @if dragged == 0 { p { "No other task ends with it." } } @else {
                            p { strong { "This also ends " (counted(dragged, "other task")) "." } " Only a retry brings them back." }
                        }
                        @if all.hidden_tasks > 0 { p { "You may not read " (all.hidden_tasks) " of them." } }
                        (act(&visit, kind, &[(field, &subject.0), (shown::FIELD, &shown::consequences(&all))], &controls))
                    }
                }))
                @if !others.is_empty() { (others.list(rows, "")) }
                (notices.rows_if_any(|notice| html! { li.words { (linked(&visit, &gist(notice))) } }))
            }
        }
        Err(refusal) => {
            let standing = html! { div.pad { p.words { (subject_named) } p.words { (wording::cause(&refusal)) } (back) } };
            panel("There is nothing to confirm", &standing)
        }
    };
    Ok(visit.page("work", &format!("{verb} {subject}?"), &html! { div.narrow { (content) } }))
}
