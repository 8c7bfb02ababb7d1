//! An event in the form that each receiver takes.

use osmos_model::{
    Kind, Seq,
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
            let Outgoing { space, event, question, incidents, evidence, .. } = outgoing;
            let data = json!({
                "space": space,
                "event": event,
                "question": question,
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
    let escape = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let as_text = |text: String| json!({"type": "plain_text", "text": text, "emoji": false});
    notice.lines = vec![clip(&notice.lines.join("\n"), SECTION_CHARS)];
    let (purpose, address) = &notice.link;
    json!({
        "text": escape(&notice.text()),
        "blocks": [
            {"type": "header", "text": as_text(clip(&escape(&notice.title), HEADING_CHARS))},
            {"type": "section", "text": as_text(clip(&escape(&notice.lines[0]), SECTION_CHARS))},
            {"type": "section", "text": {"type": "mrkdwn", "text": format!("*<{address}|{purpose}>*")}},
        ],
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn for_pager(
    Outgoing { space, webhook, event, question, ends, incidents, .. }: &Outgoing,
    notice: &Notice,
) -> Vec<Value> {
    let action = |action: &str, seq: &Seq| json!({"routing_key": webhook.secret, "event_action": action, "dedup_key": format!("osmos/{space}/{}", seq.0)});
    if matches!(event.kind(), Kind::Answer | Kind::Resume | Kind::GroupDissolve | Kind::GroupEnded) {
        return ends.iter().map(|ended| action("resolve", ended)).collect();
    }
    let of_incident =
        incidents.first().and_then(|incident| incident.severity.as_deref()).map(str::to_lowercase);
    let severity = match of_incident.as_deref().filter(|_| event.kind() == Kind::IncidentOpen) {
        Some(known @ ("critical" | "error" | "warning" | "info")) => known,
        _ if matches!(event.kind(), Kind::Halt | Kind::IncidentOpen) => "critical",
        _ => "warning",
    };
    let (purpose, address) = &notice.link;
    let mut trigger = action("trigger", &question.as_ref().unwrap_or(event).seq);
    trigger["links"] = json!([{"href": address, "text": purpose}]);
    trigger["payload"] = json!({
        "summary": clip(&format!("{}. {}", notice.title, notice.lines.join(" ")), SUMMARY_CHARS),
        "source": format!("osmos/{space}"),
        "severity": severity,
        "timestamp": event.time,
        "class": event.r#type,
        "custom_details": {"text": notice.text()},
    });
    vec![trigger]
}
