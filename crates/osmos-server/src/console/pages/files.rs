//! A document with its history, and an artifact with its reviews.

use axum::{http::header, response::IntoResponse};
use maud::html;
use osmos_model::{
    Code, Event, Kind, Refusal, Seq,
    artifact::{ArtifactQuery, ArtifactStage},
    doc::{DocQuery, HistoryQuery},
    text::{grouped, one_line, printable},
};

use crate::console::{
    layout::{Page, Refused},
    parts::{act, diff, heading, list, panel, row, scroller, seq},
    visit::Visit,
};

/// Edits, or submissions and verdicts, that are listed.
const LISTED: usize = 20;

pub(in crate::console) async fn document(visit: Visit) -> Page {
    let name = visit.get("name").unwrap_or_default();
    let room = visit.get("room").map(str::to_owned);
    let document = visit
        .caller
        .document(name, &DocQuery { room: room.clone(), version: visit.seq("version")?, authors: None })
        .await?;
    let mut edits = Vec::new();
    let mut after = None;
    while after.is_none_or(|after| after < document.version) {
        let page =
            visit.caller.edits(name, HistoryQuery { room: room.clone(), after, limit: Some(1_000) }).await?;
        after = Some(if page.events.is_empty() { Seq::MAX } else { page.next });
        edits.extend(page.events.into_iter().filter(|edit| edit.seq <= document.version));
        edits.drain(..edits.len().saturating_sub(LISTED));
    }
    let version =
        |seq: &str| visit.link("document", &[("name", name), ("room", &document.room), ("version", seq)]);
    let edit = |edit: &Event| {
        html! {
            li id={ "edit-" (edit.seq.0) } {
                (heading(&visit, edit))
                (diff(edit.text("diff").unwrap_or_default()))
                @if edit.seq != document.version { a href=(version(&edit.seq.0.to_string())) { "Read version " (edit.seq) } }
            }
        }
    };
    let content = html! {
        p.quiet { "Version " (seq(&visit, document.version)) ", in " (document.room) ". " @if visit.get("version").is_some() { a href=(version("")) { "Read the newest" } } }
        div.columns.even {
            div { (panel("Text", &html! { pre.pad.words { (printable(&document.text)) } })) }
            div { (panel("History", &list(edits.iter().rev().map(edit), "Its edits are too old to list."))) }
        }
    };
    Ok(visit.page("work", &document.doc, &content))
}

pub(in crate::console) async fn artifact(visit: Visit) -> Page {
    let is_it = |name: &str, room: &str| {
        visit.get("name") == Some(name) && visit.get("room").is_none_or(|wanted| wanted == room)
    };
    let missing = Refusal::new(
        Code::NotFound,
        "there is no such artifact that you can read",
        "the Work page lists them",
    );
    let it = visit
        .caller
        .artifacts()?
        .artifacts
        .into_iter()
        .find(|it| is_it(&it.artifact, &it.room))
        .ok_or(missing)?;
    let submitted = visit.caller.event(it.version).await?;
    let resource = it.artifact.resource();
    let is_review = |event: &Event| {
        event.r#type.starts_with("artifact.") && event.room == it.room && event.about.contains(&resource)
    };
    let mut reviews = if it.stage == ArtifactStage::Submitted {
        Vec::new()
    } else {
        visit.caller.after(it.version, LISTED, is_review).await?
    };
    reviews.reverse();
    reviews.extend(visit.caller.before(it.version.next(), LISTED, is_review).await?.0);
    let at = it.version.0;
    let reason = html! { textarea name="reason" rows="1" required aria-label="What is wrong" placeholder="What is wrong" {} button { "Reject" } };
    let content = html! {
        p.quiet {
            (super::work::stage(it.stage)) " Version " (seq(&visit, it.version)) " by " (it.author) ", " (grouped(it.bytes)) " bytes. "
            a href=(visit.link("download", &[("name", &it.artifact), ("version", &at.to_string())])) download=(it.artifact.rsplit('/').next().unwrap_or_default()) { "Download" }
        }
        div.columns.even {
            div { (panel("Content", &match submitted.text("text") {
                Some(text) => scroller("Content", &html! { pre.pad { (printable(text)) } }),
                None => html! { p.empty { "It is large, or is not text." } },
            })) }
            div { (panel("Reviews", &html! {
                @if it.stage == ArtifactStage::Submitted && visit.is_human() {
                    div.pad.verdict id={ "verdict-" (at) } {
                        (act(&visit, Kind::ArtifactApproved, &[("version", &at)], &html! { button.primary { "Approve" } }))
                        (act(&visit, Kind::ArtifactRejected, &[("version", &at)], &reason))
                    }
                }
                (list(reviews.iter().map(|event| row(&visit, event)), ""))
            })) }
        }
    };
    Ok(visit.page("work", &one_line(&it.artifact), &content))
}

/// As a download, so that no browser runs what an agent wrote.
pub(in crate::console) async fn download(visit: Visit) -> Result<impl IntoResponse, Refused> {
    let query = ArtifactQuery { version: visit.seq("version")?, room: None };
    Ok((
        [(header::CONTENT_DISPOSITION, "attachment")],
        visit.caller.artifact(visit.get("name").unwrap_or_default(), &query).await?,
    ))
}
