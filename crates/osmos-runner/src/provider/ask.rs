//! One question to a model, outside any team.

use std::time::Duration;

use osmos_model::{Refusal, team::Dialect};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Endpoint, Failure, Message, Request, Stop};

const OUTAGES: u32 = 2;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// A count of 0 is one that the server didn't report.
#[derive(Clone, Serialize, Deserialize)]
pub struct Answered {
    pub text: String,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Endpoint {
    /// Asks for JSON that matches `schema`. An outage is waited out twice.
    pub async fn ask(&self, system: &str, question: String, schema: Value) -> Result<Answered, Refusal> {
        let system = match self.quirks().dialect {
            Dialect::Anthropic => format!("{system}\n\nReply with only JSON of this schema: {schema}"),
            Dialect::Openai | Dialect::Responses | Dialect::Ollama => system.to_owned(),
        };
        let request = Request {
            system: &system,
            tools: &[],
            may_call: false,
            messages: vec![Message::user(question)],
            schema: Some(schema),
            max_output_tokens: self.max_output_tokens,
        };
        let mut outages = 0;
        let completion = loop {
            let call = async {
                self.learn_details().await?;
                self.complete(&request, &()).await
            };
            match call.await {
                Ok(completion) => break completion,
                Err(Failure::Outage { retry_after, .. }) if outages < OUTAGES => {
                    outages += 1;
                    let pause = retry_after.unwrap_or(Duration::from_secs(1));
                    tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
                }
                Err(failure) => {
                    let hint = "try again, or choose another --model";
                    return Err(Refusal::invalid(format!("{self} gave no answer: {failure}"), hint));
                }
            }
        };
        // Prose that was cut off may hold JSON that the model was only considering.
        let text = completion.reply.text;
        let is_whole = completion.stop == Stop::Finished || serde_json::from_str::<Value>(&text).is_ok();
        Ok(Answered {
            text: if is_whole { text } else { String::new() },
            input_tokens: completion.tokens.input,
            output_tokens: completion.tokens.output,
        })
    }
}
