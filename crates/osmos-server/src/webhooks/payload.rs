//! An event in the form that each receiver takes.

use osmos_model::{
    Kind, Seq, line,
    text::clip,
    webhook::{Format, Outgoing},
};
use serde_json::{Value, json};

/// Escaped, it is still within Slack's limit. PagerDuty counts bytes, and takes 1,024.
const SLACK_CHARS: usize = 2_500;
const SUMMARY_CHARS: usize = 250;

pub(super) fn bodies(Outgoing { space, webhook, event, question, ends }: &Outgoing) -> Vec<Value> {
    let lines: Vec<_> = [event].into_iter().chain(question).map(line::whole).collect();
    let text = format!("Osmos, {space}: {}", lines.join("\n"));
    match webhook.format {
        Format::Json => vec![
            json!({"type": event.r#type, "timestamp": event.time, "data": {"space": space, "event": event, "question": question}}),
        ],
        // An agent's words must not become a mention or a link.
        Format::Slack => {
            let escaped =
                clip(&text, SLACK_CHARS).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            vec![json!({"text": escaped, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})]
        }
        Format::PagerDuty => {
            let action = |action: &str, seq: &Seq| json!({"routing_key": webhook.secret, "event_action": action, "dedup_key": format!("osmos/{space}/{}", seq.0)});
            if matches!(event.kind(), Kind::Answer | Kind::Resume) {
                return ends.iter().map(|ended| action("resolve", ended)).collect();
            }
            let mut trigger = action("trigger", &question.as_ref().unwrap_or(event).seq);
            trigger["payload"] = json!({
                "summary": clip(&text, SUMMARY_CHARS),
                "source": format!("osmos/{space}"),
                "severity": if event.kind() == Kind::Halt { "critical" } else { "warning" },
                "timestamp": event.time,
                "class": event.r#type,
                "custom_details": {"text": clip(&text, 20 * SLACK_CHARS)},
            });
            vec![trigger]
        }
    }
}
