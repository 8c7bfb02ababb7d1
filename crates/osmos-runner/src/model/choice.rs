//! Tool calling for a server that has none. The model makes one simple choice at a time, each held to a JSON Schema:
//! first which tool, or to answer, and then that tool's arguments. The questions are not kept in the conversation.

use osmos_model::suggest;
use serde_json::{Value, json};

use super::{Work, server::Trouble};
use crate::{
    decode,
    provider::{Call, Message, Reply, ToolSpec},
    tokens,
};

const ANSWER: &str = "answer";
const SEARCH: &str = "search";
const WAS_IT_FOUND: &str =
    r#"Did you find what was asked for? Reply as JSON: {"found": true} or {"found": false}"#;
const WHAT_IS_MISSING: &str =
    r#"Search the files for what is missing. Reply as JSON: {"query": "a few words"}"#;
/// How much of the task is said again after a long result.
const REMINDER_TOKENS: usize = 150;

impl Work<'_> {
    /// `None` if the model chooses to answer.
    pub(super) async fn choose_call(
        &mut self,
        system: &str,
        tools: &[ToolSpec],
    ) -> Result<Option<Call>, Trouble> {
        let names: Vec<&str> =
            [ANSWER].into_iter().chain(tools.iter().map(|tool| tool.name.as_str())).collect();
        let menu: String =
            tools.iter().map(|tool| format!("- {}: {}\n", tool.name, tool.description)).collect();
        let question = format!(
            "Which is the right next step?\n- {ANSWER}: You know the answer, or the text above has it.\n{menu}\
             Reply as JSON: {{\"next\": \"…\"}}"
        );
        let schema = json!({"type": "object", "properties": {"next": {"enum": names}}, "required": ["next"]});
        let reply = self.ask_for_json(system, question, schema).await?;

        // A server may ignore the schema. Then the model names its choice bare, or simply answers.
        let chosen = decode::json_in(&reply).and_then(|json| Some(json["next"].as_str()?.to_owned()));
        let name = suggest::only_match(chosen.as_deref().unwrap_or(&reply), names.iter().copied());
        if let (Some(unknown), None) = (&chosen, name) {
            return Err(Trouble::Unusable(format!("no tool is called {}", json!(unknown))));
        }
        match tools.iter().find(|tool| Some(tool.name.as_str()) == name) {
            Some(tool) => {
                Ok(Some(Call::new(String::new(), tool.name.clone(), &self.ask_for_args(system, tool).await?)))
            }
            None => Ok(None),
        }
    }

    /// Asked which tool it wants, a small model picks one though the answer is before it, and is then led astray.
    /// It can tell whether an answer that it has given is one. So if it can only read, it answers first.
    pub(super) fn answers_first(&self, tools: &[ToolSpec]) -> bool {
        let can_search = tools.iter().any(|tool| tool.name == SEARCH);
        self.endpoint.is_small() && self.event.is_some() && can_search && self.only_read(tools)
    }

    /// A search, if the model says that its `answer` lacks what was asked for.
    pub(super) async fn search_if_not_found(
        &mut self,
        system: &str,
        tools: &[ToolSpec],
        answer: &str,
    ) -> Result<Option<Call>, Trouble> {
        let mut request = self.request(system, &[], self.conversation().messages());
        request.messages.extend([Message::Assistant(Reply::saying(answer)), Message::user(WAS_IT_FOUND)]);
        let schema =
            json!({"type": "object", "properties": {"found": {"type": "boolean"}}, "required": ["found"]});
        request.schema = Some(schema);
        let verdict = decode::json_in(&self.complete(request.clone(), false).await?.reply.text);
        let search = tools.iter().find(|tool| tool.name == SEARCH);
        let Some(search) = search.filter(|_| verdict.is_some_and(|verdict| verdict["found"] == false)) else {
            return Ok(None);
        };

        // Its own answer says what is missing, which is what to search for.
        request.messages.pop();
        request.messages.push(Message::user(WHAT_IS_MISSING));
        request.schema = Some(search.parameters.clone());
        let args = decode::json_in(&self.complete(request, false).await?.reply.text);
        Ok(args.map(|args| Call::new(String::new(), search.name.clone(), &args)))
    }

    async fn ask_for_args(&mut self, system: &str, tool: &ToolSpec) -> Result<Value, Trouble> {
        let mut schema = tool.parameters.clone();
        if schema["properties"].as_object().is_none_or(|fields| fields.is_empty()) {
            return Ok(json!({}));
        }
        if tool.name == "delegate" && self.toolbox.find(&tool.name).is_none() {
            schema["properties"]["to"] = json!({"enum": self.teammates()});
        }
        let ToolSpec { name, description, .. } = tool;
        let question = format!(
            "You use the tool {name}. {description}\nGive its arguments as JSON of this schema: {schema}"
        );
        let reply = self.ask_for_json(system, question, schema).await?;
        let args = decode::json_in(&reply).filter(Value::is_object);
        args.ok_or_else(|| Trouble::Unusable(format!("the arguments of {name} are not a JSON object")))
    }

    async fn ask_for_json(
        &mut self,
        system: &str,
        question: String,
        schema: Value,
    ) -> Result<String, Trouble> {
        let mut request = self.request(system, &[], self.conversation().messages());
        request.messages.extend(self.reminder());
        request.messages.push(Message::user(question));
        request.schema = Some(schema);
        Ok(self.complete(request, false).await?.reply.text)
    }

    /// After a result, a model with no notion of tools takes that result for its task.
    pub(super) fn reminder(&self) -> Option<Message> {
        self.reminder_text().filter(|_| self.conversation().calls_since_opening() > 0).map(Message::user)
    }

    pub(super) fn reminder_text(&self) -> Option<String> {
        let event = self.event.as_ref()?;
        let task = event.text("title").or(event.text("text"))?;
        Some(format!("Your task is still: {}", tokens::clip(task, REMINDER_TOKENS, "")))
    }
}

/// The conversation with its calls and results as ordinary messages.
pub(super) fn as_plain_chat(messages: Vec<Message>) -> Vec<Message> {
    let plain = |message| match message {
        Message::Assistant(reply) if !reply.calls.is_empty() => {
            let calls =
                reply.calls.iter().map(|call| json!({"name": call.name, "arguments": call.args}).to_string());
            Message::Assistant(Reply::saying(Vec::from_iter(calls).join("\n")))
        }
        Message::Tool { call, text, images, .. } => {
            Message::User { text: format!("The result of {}:\n{text}", call.name), images }
        }
        other => other,
    };
    messages.into_iter().map(plain).collect()
}
