//! Calls of the medium's tools, of those for files, and of the runner's own.
//!
//! A call that posts is in the log as its event. Any other is logged as an `agent.call`, without its result: that is
//! in the log or in a file already, behind gates of its own.

use osmos_client::{Error, Result};
use osmos_guard::calls::Hold;
use osmos_model::{
    AgentName, Body, Code, Draft, Event, Kind, Refusal,
    api::{SearchQuery, Status},
    call::CallOutcome,
    suggest,
};
use osmos_tools::{Action, Args, PageSize, Reading, TOOLS, Writing};
use serde_json::{Value, json};

use crate::{
    conversation::Returned,
    files::{FileTool, best_passages},
    model::{
        Work,
        offer::{FAIL, READ_MORE, WAIT, only_reads},
    },
    output::Output,
};

/// Fewer than in most text, so that a page of the medium's is not cut again.
const BYTES_PER_TOKEN: usize = 3;

impl Work<'_> {
    pub(super) async fn call_built_in(&mut self, name: &str, args: &Body) -> Result<Returned> {
        let shared = TOOLS.iter().find(|tool| tool.name == name);
        if let Some((tool, Action::Write(writing))) = shared.map(|tool| (tool, tool.action)) {
            return self.post(writing, &Args::read(tool, args.clone())?).await;
        }
        if name == FAIL {
            let body =
                json!({"task": self.subject.task(), "lease": self.lease(), "reason": args.get("reason")});
            self.commit(vec![Draft::new(Kind::TaskFail, body)]).await?;
            return Ok(Returned {
                text: "The task has failed.".into(),
                has_effect: true,
                ..Returned::default()
            });
        }

        let begun = self.announce(name, args, Hold::default(), None).await?;
        let mut output = match self.run(name, args).await {
            Err(Error::Refused(refusal)) if refusal.code != Code::Unavailable => refusal.into(),
            output => output?,
        };
        output.text = self.member.secrets().blank(output.text);
        let cause = (output.outcome == CallOutcome::Failed).then_some(output.text.as_str());
        self.end(begun, output.outcome, cause).await?;

        let mut returned = match name {
            READ_MORE => Returned {
                text: output.text,
                is_error: output.outcome != CallOutcome::Done,
                ..Returned::default()
            },
            _ => self.paged(output),
        };
        let mut seen = self.conversation().current().iter().filter_map(|entry| entry.as_returned());
        returned.is_futile = only_reads(name) && seen.any(|earlier| earlier.all() == returned.all());
        returned.has_effect = name == FileTool::Write.name() && !returned.is_error;
        returned.waits = name == WAIT;
        Ok(returned)
    }

    async fn run(&self, name: &str, args: &Body) -> Result<Output> {
        if let Some(tool) = FileTool::ALL.into_iter().find(|tool| tool.name() == name) {
            let shelf = self.shelf().await?;
            let own = self.member.folder();
            let args = args.clone();
            return Ok(off_the_runtime(move || tool.run(shelf, &own, &args)).await?);
        }
        match TOOLS.iter().find(|tool| tool.name == name).map(|tool| (tool, tool.action)) {
            Some((tool, Action::Read(Reading::Search))) => {
                self.search(&Args::read(tool, args.clone())?).await
            }
            Some((tool, Action::Read(reading))) => {
                let args = Args::read(tool, args.clone())?;
                Ok(Output::done(
                    osmos_tools::read(&self.member.client, reading, &args, self.page_size()).await?,
                ))
            }
            _ if name == WAIT => Ok(Output::done("You have waited.")),
            _ => Ok(Output::done(self.read_more(args)?)),
        }
    }

    /// The files first, and then the log.
    async fn search(&self, args: &Args) -> Result<Output> {
        let shelf = self.shelf().await?;
        let query = args.text("query").unwrap_or_default().to_owned();
        let (task, thread) = self.named_work();
        let in_its_work = SearchQuery { q: query.clone(), task, thread, ..SearchQuery::default() };
        let most = self.page_tokens() * 3 / 4;
        let passages = off_the_runtime(move || best_passages(&shelf, &query, most)).await;
        let size = self.page_size();
        let size = PageSize { bytes: if passages.is_some() { size.bytes / 5 } else { size.bytes }, ..size };
        let in_log = osmos_tools::search(&self.member.client, &in_its_work, size).await;
        Ok(Output::done(match (passages, in_log) {
            (None, in_log) => in_log?,
            // All that a small model would find there is its own task.
            (Some(passages), Ok(hits)) if hits.starts_with('#') && !self.endpoint.is_small() => {
                format!("{passages}\nFrom the team:\n{hits}")
            }
            (Some(passages), _) => passages,
        }))
    }

    fn read_more(&self, args: &Body) -> std::result::Result<String, Refusal> {
        let number = |name| {
            let value: &Value = args.get(name)?;
            value.as_u64().or_else(|| value.as_str()?.parse().ok()).map(|number| number as usize)
        };
        let calls = self.conversation().calls();
        let unknown =
            || Refusal::invalid("there is no such call", format!("give `call` from 1 to {}", calls.len()));
        let call = number("call").ok_or_else(unknown)?;
        let (_, returned) = calls.get(call.wrapping_sub(1)).ok_or_else(unknown)?;
        match self.page_of(returned.all(), call, number("offset").unwrap_or(0)) {
            page if page.is_empty() => Ok("That result has no more.".into()),
            page => Ok(page),
        }
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            bytes: (self.page_tokens() * BYTES_PER_TOKEN).saturating_sub(100).max(200),
            lines: usize::MAX,
        }
    }

    async fn post(&mut self, writing: Writing, args: &Args) -> Result<Returned> {
        // The tools mean the agent's newest task, and this conversation means its own.
        let mut status: Status = self.status.clone();
        status.leases.retain(|lease| lease.task.is_none() || lease.task == self.subject.task());
        let mut drafts = osmos_tools::drafts(&self.member.client, writing, args, &status).await?;
        for draft in &mut drafts {
            self.fit_to_team(writing, draft).await?;
            draft.thread = self.named_work().1;
        }
        let Some(event) = self.commit(drafts).await? else {
            return Ok(Returned {
                text: "You hold none of that.".into(),
                is_futile: true,
                ..Returned::default()
            });
        };
        let text = osmos_tools::describe(&self.member.client, &event, &status, self.page_size()).await?.text;
        let awaits = vec![event.seq; replies_to(&event)];
        Ok(Returned { text, has_effect: true, waits: !awaits.is_empty(), awaits, ..Returned::default() })
    }

    async fn fit_to_team(&self, writing: Writing, draft: &mut Draft) -> Result<()> {
        if writing == Writing::Send && !self.may_post(Kind::Message) && draft.r#type.kind() == Kind::Message {
            draft.r#type = Kind::Request.into();
        }
        let is_to_admin = draft.to.iter().any(|name| suggest::fold(name) == *AgentName::ADMIN);
        let is_question = draft.needs_human
            || (is_to_admin && matches!(draft.r#type.kind(), Kind::Request | Kind::Delegate));
        if is_question && !self.has_human() {
            return Err(Refusal::new(
                Code::Unreachable,
                "this team has no human to ask",
                "decide it yourself",
            )
            .into());
        }
        if matches!(draft.r#type.kind(), Kind::Task | Kind::Delegate)
            && let Some(task) = self.subject.task()
        {
            draft.body.entry("under").or_insert(task.into());
        }
        if draft.r#type.kind() == Kind::Delegate
            && let [to] = &mut draft.to[..]
        {
            *to = self.least_busy_copy(to).await?;
        }
        Ok(())
    }

    /// Among the agent that `typed` names and its copies, the one with the fewest tasks.
    async fn least_busy_copy(&self, typed: &str) -> Result<String> {
        let team = &self.member.run.plan.team;
        let Some(name) = suggest::only_match(typed, team.agents.keys()) else { return Ok(typed.to_owned()) };
        let tasks = self.member.client.tasks().await?;
        let load = |copy: &&AgentName| {
            let has = |holder: &Option<AgentName>| holder.as_ref() == Some(*copy);
            tasks.iter().filter(|task| has(&task.holder) || has(&task.assignee)).count()
        };
        match team.with_copies(name).filter(|copy| **copy != self.member.name).min_by_key(load) {
            Some(copy) => Ok(copy.to_string()),
            None => Err(Refusal::new(Code::Unreachable, "that agent is you", "do this part yourself").into()),
        }
    }
}

/// How many outcomes, replies or answers an event is to get.
fn replies_to(event: &Event) -> usize {
    match event.kind() {
        Kind::Request => event.to.len().max(1),
        Kind::Task | Kind::Delegate => 1,
        _ => usize::from(event.needs_human),
    }
}

/// Reading thousands of files would hold up the renewal of leases.
async fn off_the_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
