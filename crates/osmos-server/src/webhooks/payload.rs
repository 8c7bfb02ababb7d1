//! An event in the form that each receiver takes.

use osmos_model::{
    Kind, Seq,
    incident::{Headline, Severity},
    text::clip,
    webhook::{Format, Outgoing},
};
use serde_json::{Value, json};

use super::notice::Notice;

/// Slack takes 150 characters in a heading and 3,000 in a section. PagerDuty counts bytes, and takes 1,024.
const HEADING_CHARS: usize = 140;
const SECTION_CHARS: usize = 2_900;
const SUMMARY_CHARS: usize = 250;

pub(super) fn bodies(outgoing: &Outgoing, console: &str) -> Vec<Value> {
    let notice = Notice::of(outgoing, console);
    match outgoing.webhook.format {
        Format::Json => {
            let Outgoing { space, event, question, task, incidents, evidence, .. } = outgoing;
            let data = json!({
                "space": space,
                "event": event,
                "question": question,
                "task": task.as_ref().map(|task| &task.event),
                "outcome": task.as_ref().and_then(|task| task.outcome),
                "text": notice.text(),
                "url": notice.link.1,
                "incidents": incidents,
                "evidence": evidence,
            });
            vec![json!({"type": event.r#type, "timestamp": event.time, "data": data})]
        }
        Format::Slack => vec![for_slack(notice)],
        Format::PagerDuty => for_pager(outgoing, &notice),
    }
}

/// An agent's words must not become a mention or a link. `text` is for notifications, and for chats that have no blocks.
fn for_slack(mut notice: Notice) -> Value {
    let as_text = |text: String| json!({"type": "plain_text", "text": text, "emoji": false});
    notice.lines = vec![clip(&notice.lines.join("\n"), SECTION_CHARS)];
    let (purpose, address) = &notice.link;
    json!({
        "text": escaped(&notice.text(), usize::MAX),
        "blocks": [
            {"type": "header", "text": as_text(escaped(&notice.title, HEADING_CHARS))},
            {"type": "section", "text": as_text(escaped(&notice.lines[0], SECTION_CHARS))},
            {"type": "section", "text": {"type": "mrkdwn", "text": format!("*<{address}|{purpose}>*")}},
        ],
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

/// As much of `text` as fits `room` once it is escaped. An emoji may count twice, so the count is in UTF-16.
fn escaped(text: &str, mut room: usize) -> String {
    let mut fitted = String::new();
    for c in text.chars() {
        let piece = match c {
            '&' => "&amp;".into(),
            '<' => "&lt;".into(),
            '>' => "&gt;".into(),
            plain => plain.to_string(),
        };
        let Some(left) = room.checked_sub(piece.encode_utf16().count()) else { return fitted + "…" };
        room = left;
        fitted += &piece;
    }
    fitted
}

fn for_pager(
    Outgoing { space, webhook, event, question, ends, incidents, .. }: &Outgoing,
    notice: &Notice,
) -> Vec<Value> {
    let action = |action: &str, seq: &Seq| json!({"routing_key": webhook.secret, "event_action": action, "dedup_key": format!("osmos/{space}/{}", seq.0)});
    if matches!(event.kind(), Kind::Answer | Kind::Resume | Kind::GroupDissolve | Kind::GroupEnded) {
        return ends.iter().map(|ended| action("resolve", ended)).collect();
    }
    // A question holds up the work on its incident, so it is as urgent as that.
    let of_incidents = incidents.iter().map(Headline::level).max();
    let severity = match event.kind() {
        Kind::Halt => Severity::Critical,
        Kind::IncidentOpen | Kind::IncidentAlert => of_incidents.unwrap_or(Severity::Critical),
        _ => of_incidents.unwrap_or_default().max(Severity::Warning),
    };
    let subject = match incidents.first().filter(|_| event.kind() == Kind::IncidentAlert) {
        Some(incident) => incident.incident,
        None => question.as_ref().unwrap_or(event).seq,
    };
    let (purpose, address) = &notice.link;
    let mut trigger = action("trigger", &subject);
    trigger["links"] = json!([{"href": address, "text": purpose}]);
    trigger["payload"] = json!({
        "summary": clip(&format!("{}. {}", notice.title, notice.lines.join("; ").replace(":; ", ": ")), SUMMARY_CHARS),
        "source": format!("osmos/{space}"),
        "severity": severity,
        "timestamp": event.time,
        "class": event.r#type,
        "custom_details": {"text": notice.text()},
    });
    vec![trigger]
}
