//! Asks the model for its next step.

use osmos_client::Error;
use osmos_model::{Kind, suggest, text::clip};

use super::{
    Work,
    room::prompt_tokens,
    server::Trouble,
    written::{self, Written},
};
use crate::{
    conversation::{Entry, Told, Wants},
    provider::{Call, Message, Reply, Request, ToolSpec},
    turn::{ATTEMPTS, Ending},
};

/// Compactions in a row that may fail to make the prompt fit.
const OVERFLOWS: u32 = 6;
/// How much of a bad reply the model is shown again. More would only spend its context.
const ECHO_CHARS: usize = 2_000;
const EMPTY: &str = "the reply has no content";
const CALL_IN_TEXT: &str =
    "it ends with a tool call written as text, which was not made. Make it, or answer again";
const BROKEN_CALL: &str =
    "it holds a tool call as text that can't be read. Use your tools, or answer in plain text";

impl Work<'_> {
    pub(super) async fn ask(&mut self) -> Result<Option<Ending>, Error> {
        match self.add_reply().await {
            Ok(()) => {
                self.setbacks.overflows = 0;
                Ok(None)
            }
            Err(Trouble::Medium(error)) => Err(error),
            Err(Trouble::Ends(ending)) => Ok(Some(ending)),
            Err(Trouble::Again) => Ok(None),
            Err(Trouble::Overflow(cause)) if self.setbacks.overflows >= OVERFLOWS => {
                self.fail(&format!("its model's server takes no prompt for it: {cause}")).await
            }
            Err(Trouble::Overflow(cause)) => {
                self.member.note(format!("needs a shorter prompt: {cause}"));
                self.setbacks.overflows += 1;
                Ok(None)
            }
            Err(Trouble::Unusable(cause)) => {
                self.member.note(format!("gave no usable reply: {cause}"));
                let wants = self.conversation().wanted_next();
                let nothing = Entry::Replied(Reply::saying("(nothing)"));
                self.fault(Some(nothing), &format!("That was of no use: {cause}."), wants).await
            }
            Err(Trouble::Declined(cause)) => self.fail(&cause).await,
        }
    }

    /// Tells the model what was wrong with its reply. After too many such in a row, the task fails.
    pub(super) async fn fault(
        &mut self,
        reply: Option<Entry>,
        cause: &str,
        wants: Wants,
    ) -> Result<Option<Ending>, Error> {
        let text = format!("{}\nReply again.", cause.trim_end());
        self.add(reply.into_iter().chain([Entry::Told(Told { text, wants, is_fault: true })]))?;
        if self.conversation().faults() < ATTEMPTS as usize {
            return Ok(None);
        }
        let cause = clip(cause.lines().next().unwrap_or_default(), ECHO_CHARS);
        self.fail(&format!("its model gave nothing usable in {ATTEMPTS} attempts. {cause}")).await
    }

    async fn add_reply(&mut self) -> Result<(), Trouble> {
        self.learn_details().await?;
        if self.conversation().opening().is_none() {
            self.begin(None).await?;
        } else {
            if !self.conversation().is_forked_in_a_call() {
                self.open.collect_mail(self.member, &self.types).await?;
            }
            if self.needs_compaction() {
                self.compact().await?;
            }
        }

        let wants = self.conversation().wanted_next();
        let mut reply = self.next_reply(wants).await?;
        if wants != Wants::Anything && !reply.calls.is_empty() {
            return Err(Trouble::Unusable("no tool may be called now, so give your final answer".into()));
        }
        self.make_replayable(&mut reply.calls);
        Ok(self.add([Entry::Replied(reply)])?)
    }

    async fn next_reply(&mut self, wants: Wants) -> Result<Reply, Trouble> {
        let (system, tools) = self.prefix();
        let may_call = wants == Wants::Anything && !tools.is_empty();
        let answers_first = may_call && self.answers_first(&tools);
        if may_call
            && !answers_first
            && !self.calls_natively()
            && let Some(call) = self.choose_call(&system, &tools).await?
        {
            return Ok(Reply::calling(vec![call]));
        }

        let mut request = self.request(&system, &tools, self.conversation().messages());
        request.may_call = may_call;
        request.schema = self.answer_schema().filter(|_| wants == Wants::Json);
        if !self.calls_natively() && wants == Wants::Anything {
            request.messages.extend(self.reminder());
        }
        let is_native = may_call && self.calls_natively();
        let mut reply = self.complete(request, true).await?.reply;

        if reply.calls.is_empty() && wants != Wants::Json {
            match written::calls(&reply.text, &tools) {
                Written::None => {}
                Written::Calls(calls) => reply = Reply::calling(calls),
                // It may only be quoting them, so it is asked once.
                Written::AfterProse if self.conversation().faults() > 0 => {}
                Written::AfterProse => return Err(Trouble::Unusable(CALL_IN_TEXT.into())),
                Written::Broken => return Err(Trouble::Unusable(BROKEN_CALL.into())),
            }
        }
        if answers_first
            && reply.calls.is_empty()
            && let Some(search) = self.search_if_not_found(&system, &tools, &reply.text).await?
        {
            return Ok(Reply::calling(vec![search]));
        }
        // A model that is made to answer can't call `fail_task`, and "I could not find it" is no result.
        let is_forced = wants == Wants::Answer && reply.calls.is_empty() && !reply.text.is_empty();
        let may_fail = self.subject.task().is_some() && self.may_post(Kind::TaskFail);
        if is_forced && may_fail && self.admits_failure(&system, &reply.text).await? {
            let answer = clip(&reply.text, ECHO_CHARS);
            return Err(Trouble::Declined(format!("its model could not finish, and said: {answer}")));
        }
        // An agent with no task has nothing to say when its mail asks nothing of it.
        if !reply.calls.is_empty() || !reply.text.is_empty() {
            Ok(reply)
        } else if self.event.is_none() {
            Ok(Reply::saying("(nothing)"))
        } else if is_native && self.is_silenced_by_tools() && self.endpoint.do_without_tools() {
            self.member.note(
                "chooses its tools in JSON, because its server gives empty replies when it is sent tools",
            );
            Err(Trouble::Again)
        } else {
            Err(Trouble::Unusable(EMPTY.into()))
        }
    }

    /// Counts an empty reply. Returns whether it is the second, from a model that has never called a tool.
    fn is_silenced_by_tools(&mut self) -> bool {
        self.setbacks.empty_replies += 1;
        self.setbacks.empty_replies > 1 && self.conversation().calls().is_empty()
    }

    /// Whether the server's own tool calling is used. Left free, a small model invents tools or describes its calls,
    /// so it is held to a schema for any call that changes something.
    fn calls_natively(&self) -> bool {
        let is_trusted = !self.endpoint.is_small() || self.member.agent.native_tools == Some(true);
        self.endpoint.has_tools() && (is_trusted || self.only_read(&self.prefix().1))
    }

    /// The system prompt and the tools, which are the same in every request.
    pub(super) fn prefix(&self) -> (String, Vec<ToolSpec>) {
        let opening = self.conversation().opening();
        opening.map(|opening| (opening.system.clone(), opening.tools.clone())).unwrap_or_default()
    }

    /// A request for text alone. A server with no tool calling gets no tools, and past calls as plain messages.
    pub(super) fn request<'r>(
        &self,
        system: &'r str,
        tools: &'r [ToolSpec],
        messages: Vec<Message>,
    ) -> Request<'r> {
        let has_tools = self.calls_natively();
        Request {
            system,
            tools: if has_tools { tools } else { &[] },
            may_call: false,
            messages: if has_tools { messages } else { super::choice::as_plain_chat(messages) },
            schema: None,
            max_output_tokens: self.endpoint.max_output_tokens,
        }
    }

    fn needs_compaction(&self) -> bool {
        let (system, tools) = self.prefix();
        self.setbacks.overflows > 0
            || self.has_new_settings()
            || prompt_tokens(&system, &tools, &self.conversation().messages()) > self.room()
    }

    /// Gives each call a name and an id that a server will take when it is sent them back. Some servers give no ids, or
    /// the same one each time. Ours have the nine letters and digits that Mistral wants.
    fn make_replayable(&self, calls: &mut [Call]) {
        let (_, tools) = self.prefix();
        let mut used: Vec<String> =
            self.conversation().calls().iter().map(|(call, _)| call.id.clone()).collect();
        for call in calls {
            if !tools.iter().any(|tool| tool.name == call.name) {
                let meant = suggest::only_match(&call.name, tools.iter().map(|tool| &tool.name));
                call.name = meant.cloned().unwrap_or_else(|| ToolSpec::safe_name(&call.name));
            }
            if call.id.is_empty() || used.contains(&call.id) {
                call.id = format!("call{:05}", used.len() + 1);
            }
            used.push(call.id.clone());
        }
    }
}
