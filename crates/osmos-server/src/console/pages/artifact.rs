//! An artifact, with its versions and its reviews.

use axum::{http::header, response::IntoResponse};
use maud::{Markup, html};
use osmos_model::{
    Code, Event, Kind, Refusal, Seq,
    artifact::{ArtifactQuery, ArtifactStage, ArtifactStatus},
    limits,
    text::{grouped, one_line, printable},
};
use osmos_node::Selection;

use super::document::{changes, comparison, source_link};
use crate::console::{
    layout::{Page, Refused},
    paging::Paged,
    parts::{act, label, panel, row, scroller, seq, tag},
    reading, shown,
    visit::Visit,
};

const ROWS: usize = 15;

pub(in crate::console) async fn artifact(visit: Visit) -> Page {
    let is_it = |it: &ArtifactStatus| {
        visit.get("name") == Some(&it.artifact) && visit.get("room").is_none_or(|wanted| *wanted == *it.room)
    };
    let missing = Refusal::new(
        Code::NotFound,
        "there is no such artifact that you can read",
        "the Work page lists them",
    );
    let it = visit.caller.artifacts()?.artifacts.into_iter().find(is_it).ok_or(missing)?;
    let version = visit.seq("version")?.unwrap_or(it.version);

    let resource = it.artifact.resource();
    let of_types = |start: &'static str| {
        let room = it.room.clone();
        let by_class = Selection::by(move |class| class.r#type.starts_with(start) && class.room == room);
        Selection { about: Some(resource.clone()), ..by_class }
    };
    let is_its = |event: &Event| event.about.contains(&resource);
    let reviews =
        Paged::of_log_where(&visit, "Versions and verdicts", &of_types("artifact."), ROWS, is_its).await?;
    let submissions = of_types(Kind::ArtifactSubmitted.name());
    let versions = visit.caller.list_where(&submissions, Seq::MAX, limits::PAGE_EVENTS, is_its).await?.items;

    let text = text_of(&visit, &it, version).await?;
    let difference = match visit.seq("from")? {
        Some(from) => Some(match (text_of(&visit, &it, from).await?, &text) {
            (Some(before), Some(after)) => changes(from, version, &reading::difference(&before, after)),
            _ => changes(
                from,
                version,
                &html! { p.empty { "One of them is not text, or is too large to show." } },
            ),
        }),
        None => None,
    };
    let is_markdown = [".md", ".markdown"].iter().any(|ending| it.artifact.to_lowercase().ends_with(ending));
    let download = visit.link("download", &[("name", &it.artifact), ("version", &version.0.to_string())]);
    let content = html! {
        p.quiet {
            @if version == it.version {
                (stage(it.stage)) " Version " (seq(&visit, version)) " by " (it.author) ", " (grouped(it.bytes)) " bytes. "
            } @else {
                (tag("warn", "replaced")) " Version " (seq(&visit, version)) ". "
                a href=(visit.link_here(&[("version", ""), ("from", "")])) { "Read the newest" } " · "
            }
            a href=(download) download=(it.artifact.rsplit('/').next().unwrap_or_default()) { "Download" }
            @if is_markdown { " · " (source_link(&visit)) }
        }
        (comparison(&visit, &versions, version))
        @if let Some(difference) = difference { (difference) }
        div.columns.even {
            div {
                (panel("Content", &match &text {
                    Some(text) if is_markdown && visit.get("source").is_none() => html! { div.pad { (reading::markdown(&visit, text)) } },
                    Some(text) => scroller("Content", &html! { pre.pad { (printable(text)) } }),
                    None => html! { p.empty { "It is not text, or is too large to show. Download it." } },
                }))
            }
            div {
                @if version == it.version { (verdicts(&visit, &it)) }
                (reviews.rows(|event| row(&visit, event), ""))
            }
        }
    };
    Ok(visit.page("work", &one_line(&it.artifact), &content))
}

/// As a download, so that no browser runs what an agent wrote.
pub(in crate::console) async fn download(visit: Visit) -> Result<impl IntoResponse, Refused> {
    let query = ArtifactQuery { version: visit.seq("version")?, room: None };
    let bytes = visit.caller.artifact(visit.get("name").unwrap_or_default(), &query).await?;
    Ok(([(header::CONTENT_DISPOSITION, "attachment")], bytes))
}

pub(super) fn stage(stage: ArtifactStage) -> Markup {
    let tone = match stage {
        ArtifactStage::Approved => "good",
        ArtifactStage::Rejected => "bad",
        ArtifactStage::Submitted => "warn",
    };
    tag(tone, label(&stage))
}

async fn text_of(visit: &Visit, it: &ArtifactStatus, version: Seq) -> Result<Option<String>, Refusal> {
    if version == it.version && it.bytes > limits::BODY_BYTES as u64 {
        return Ok(None);
    }
    let bytes =
        visit.caller.artifact(&it.artifact, &ArtifactQuery { version: Some(version), room: None }).await?;
    Ok(osmos_model::text::decode(&bytes)
        .filter(|text| text.len() <= limits::BODY_BYTES && !text.contains('\0')))
}

/// A human has the last word, and so may overturn a verdict too.
fn verdicts(visit: &Visit, it: &ArtifactStatus) -> Markup {
    let fixed: [(&str, &dyn maud::Render); 2] =
        [("version", &it.version.0), (shown::FIELD, &shown::verdict(it.stage))];
    let is_judged = it.stage != ArtifactStage::Submitted;
    let after_all = if is_judged { " after all" } else { "" };
    let approve = html! { button.primary { "Approve" (after_all) } };
    let reject = html! {
        textarea name="reason" rows="1" required aria-label="What is wrong" placeholder="What is wrong" {}
        button { "Reject" (after_all) }
    };
    let forms = html! {
        div.pad {
            @if is_judged { p { "It is " (label(&it.stage)) ". You can overturn that." } }
            @if it.stage != ArtifactStage::Approved { (act(visit, Kind::ArtifactApproved, &fixed, &approve)) }
            @if it.stage != ArtifactStage::Rejected { (act(visit, Kind::ArtifactRejected, &fixed, &reject)) }
        }
    };
    let may_judge = visit.is_human() && visit.may(Kind::ArtifactApproved) && it.author != visit.status.you;
    html! { @if may_judge { (panel("Your verdict", &forms)) } }
}
