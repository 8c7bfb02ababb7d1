//! Tool calling for a server that has none. The model makes one simple choice at a time, each held to a JSON Schema:
//! first which tool, or to answer, and then that tool's arguments. The questions are not kept in the conversation.

use osmos_model::{AgentName, suggest};
use serde_json::{Value, json};

use super::{Work, offer::READ_MORE, server::Trouble};
use crate::{
    decode,
    provider::{Call, Message, Reply, Request, ToolSpec},
};

const ANSWER: &str = "answer";
const DELEGATE: &str = "delegate";
const SEARCH: &str = "search";
const WAS_IT_FOUND: &str =
    r#"Did you find what was asked for? Reply as JSON: {"found": true} or {"found": false}"#;
const WAS_IT_DONE: &str =
    r#"Does that answer give what your task asked for? Reply as JSON: {"done": true} or {"done": false}"#;
/// It shows no sample, because a small model would search for the sample's words.
const WHAT_IS_MISSING: &str = "Search the files for what is missing. Reply as JSON, with your search words in `query`. \
    The files may word it differently, so give synonyms and examples too.";
/// How much of the task is said again after a long result.
const REMINDER_TOKENS: usize = 150;

impl Work<'_> {
    /// `None` if the model chooses to answer.
    pub(super) async fn choose_call(
        &mut self,
        system: &str,
        tools: &[ToolSpec],
    ) -> Result<Option<Call>, Trouble> {
        let tools: Vec<&ToolSpec> = tools.iter().filter(|tool| self.is_usable_now(tool)).collect();
        if tools.is_empty() {
            return Ok(None);
        }
        let names: Vec<&str> =
            [ANSWER].into_iter().chain(tools.iter().map(|tool| tool.name.as_str())).collect();
        let menu: String =
            tools.iter().map(|tool| format!("- {}: {}\n", tool.name, tool.description)).collect();
        let question = format!(
            "Which is the right next step?\n- {ANSWER}: You know the answer, the text above has it, or the work is done.\n{menu}\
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
        let Some(search) = tools.iter().find(|tool| tool.name == SEARCH) else { return Ok(None) };
        if !self.denies(system, answer, WAS_IT_FOUND, "found").await? {
            return Ok(None);
        }

        // Its own answer says what is missing, which is what to search for.
        let mut request = self.question_about(system, answer, WHAT_IS_MISSING);
        request.schema = Some(search.parameters.clone());
        let args = decode::json_in(&self.complete(request, false).await?.reply.text);
        Ok(args.map(|args| Call::new(String::new(), search.name.clone(), &args)))
    }

    /// Whether the model says that `answer` leaves its task undone.
    pub(super) async fn admits_failure(&mut self, system: &str, answer: &str) -> Result<bool, Trouble> {
        self.denies(system, answer, WAS_IT_DONE, "done").await
    }

    /// Whether the model says no to a `question` about its own `answer`, with false in `field`.
    async fn denies(
        &mut self,
        system: &str,
        answer: &str,
        question: &str,
        field: &str,
    ) -> Result<bool, Trouble> {
        let mut request = self.question_about(system, answer, question);
        request.schema =
            Some(json!({"type": "object", "properties": {field: {"type": "boolean"}}, "required": [field]}));
        let verdict = decode::json_in(&self.complete(request, false).await?.reply.text);
        Ok(verdict.is_some_and(|verdict| verdict[field] == false))
    }

    fn question_about<'r>(&self, system: &'r str, answer: &str, question: &str) -> Request<'r> {
        let mut request = self.request(system, &[], self.conversation().messages());
        request.messages.extend([Message::Assistant(Reply::saying(answer)), Message::user(question)]);
        request
    }

    async fn ask_for_args(&mut self, system: &str, tool: &ToolSpec) -> Result<Value, Trouble> {
        let mut schema = tool.parameters.clone();
        if schema["properties"].as_object().is_none_or(|fields| fields.is_empty()) {
            return Ok(json!({}));
        }
        if self.is_delegate(tool) {
            schema["properties"]["to"] = json!({"enum": self.delegates_left()});
        }
        let ToolSpec { name, description, .. } = tool;
        let question = format!(
            "You use the tool {name}. {description}\nGive its arguments as JSON of this schema: {schema}"
        );
        let reply = self.ask_for_json(system, question, schema).await?;
        let args = decode::json_in(&reply).filter(Value::is_object);
        args.ok_or_else(|| Trouble::Unusable(format!("the arguments of {name} are not a JSON object")))
    }

    /// The choices are no part of a cached prefix, so they can change from step to step.
    fn is_usable_now(&self, tool: &ToolSpec) -> bool {
        let calls = self.conversation().calls();
        let was_compacted = calls.len() > self.conversation().calls_since_opening();
        match tool.name.as_str() {
            READ_MORE => was_compacted || calls.iter().any(|(_, result)| result.whole.is_some()),
            _ => !self.is_delegate(tool) || !self.delegates_left().is_empty(),
        }
    }

    fn is_delegate(&self, tool: &ToolSpec) -> bool {
        tool.name == DELEGATE && self.toolbox.find(DELEGATE).is_none()
    }

    /// Whom the model may delegate to now. A small one would ask the same agent for the same thing again and again.
    fn delegates_left(&self) -> Vec<&AgentName> {
        let calls = self.conversation().calls();
        let has_had_one = |name: &AgentName| {
            calls
                .iter()
                .any(|(call, result)| call.name == DELEGATE && call.args["to"] == **name && !result.is_error)
        };
        self.teammates().into_iter().filter(|name| !(self.endpoint.is_small() && has_had_one(name))).collect()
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
        Some(format!("Your task is still: {}", osmos_tokens::clip(task, REMINDER_TOKENS, "")))
    }
}

/// The conversation with each call and its result told in a user's message. A model that saw calls among its own replies
/// would write one when it is asked for its answer.
pub(super) fn as_plain_chat(messages: Vec<Message>) -> Vec<Message> {
    let plain = |message| match message {
        Message::Assistant(reply) if !reply.calls.is_empty() => None,
        Message::Tool { call, text, images, .. } => {
            let text =
                format!("You have used the tool {}, with {}. Its result:\n{text}", call.name, call.args);
            Some(Message::User { text, images })
        }
        other => Some(other),
    };
    messages.into_iter().filter_map(plain).collect()
}
