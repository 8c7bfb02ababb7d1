//! Puts a tool call in the log: its intent if it is tied to resources, the call itself, and then its outcome.

use osmos_client::{Client, Error, Result};
use osmos_model::{
    Code, Draft, Kind, Room, Seq, body,
    call::{self, Call, CallOutcome, CallResult},
    limits,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// A call that is about to be made.
pub(crate) struct Announcement {
    /// With its secrets blanked.
    pub(crate) call: Call,
    pub(crate) about: Vec<String>,
    /// Where the call and its outcome are logged.
    pub(crate) room: Room,
    /// For the claims that the model has been shown.
    pub(crate) receipts: Vec<String>,
    pub(crate) key: String,
}

/// A call that is in the log, and has no outcome there yet.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Begun {
    call: Seq,
    intent: Option<Seq>,
}

impl Announcement {
    /// The call may be made only if this succeeds. A refusal says what is in its way.
    pub(crate) async fn post(mut self, client: &Client) -> Result<Begun> {
        if !self.about.is_empty() {
            let body = json!({"action": call::action(&self.call.tool), "args": self.call.args});
            let ack = Some(self.receipts.join(" ")).filter(|ack| !ack.is_empty());
            // It has the arguments, so it is no more widely read than the call. It is in the way of others in any room.
            let room = Some(self.room.to_string());
            let intent = Draft { about: self.about.clone(), ack, room, ..Draft::new(Kind::Intent, body) };
            self.call.intent = Some(client.post_one(intent).await?.seq);
        }
        let intent = self.call.intent;
        let key = Some(format!("{}-call-{}", self.key, intent.unwrap_or_default().0));
        let draft = Draft {
            key,
            room: Some(self.room.to_string()),
            about: self.about,
            ..Draft::new(Kind::AgentCall, json!(self.call))
        };
        match client.post_one(draft).await {
            Ok(call) => Ok(Begun { call: call.seq, intent }),
            Err(error) => {
                release(client, intent).await;
                Err(error)
            }
        }
    }
}

impl Begun {
    /// Logs the outcome, and frees the resources. It returns what the log holds: an earlier result, if there is one.
    pub(crate) async fn end(
        self,
        client: &Client,
        outcome: CallOutcome,
        text: Option<&str>,
    ) -> Result<CallResult> {
        let logged = text.map(|text| &text[..text.floor_char_boundary(limits::LOGGED_RESULT_BYTES)]);
        let bytes = text.filter(|_| logged != text).map(|text| text.len() as u64);
        let result = CallResult { event: self.call, outcome, text: logged.map(str::to_owned), bytes };
        let key = Some(format!("result-of-{}", self.call.0));
        let result =
            match client.post_one(Draft { key, ..Draft::new(Kind::AgentResult, json!(result)) }).await {
                Ok(_) => result,
                Err(Error::Refused(refusal)) if refusal.code == Code::KeyReused => {
                    body::read(&client.event(refusal.facts.event.unwrap_or_default()).await?.body)?
                }
                Err(error) => return Err(error),
            };
        match (self.intent, result.outcome) {
            // A hold that lapses tells its next holder that the outcome is unknown.
            (Some(intent), CallOutcome::Unknown) => _ = client.lapse(Some(vec![intent])).await,
            (intent, _) => release(client, intent).await,
        }
        Ok(result)
    }
}

/// A human may have ended the intent meanwhile, so a refusal is no fault.
async fn release(client: &Client, intent: Option<Seq>) {
    if let Some(intent) = intent {
        _ = client.post_one(Draft::new(Kind::IntentRelease, json!({"intent": intent}))).await;
    }
}
