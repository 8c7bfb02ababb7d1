//! What every call does around its tool: it acknowledges, renews, and puts the news first.

use osmos_model::{
    Body, Refusal,
    api::{Brief, BriefRequest},
    limits,
    mcp::Outcome,
    text::json_bytes,
};
use osmos_node::Caller;
use osmos_tools::{Action, Args, PageSize, Tool, Writing};

use super::{
    medium::InProcess,
    post::{Written, post},
};

/// Clients abort a call at about a minute.
const WAIT_S: u64 = 45;
/// What a tool's own text may take of a result. News and the receipt have the rest.
pub(super) const OWN_PAGE: PageSize =
    PageSize { bytes: limits::RESULT_BYTES * 2 / 3, lines: limits::RESULT_LINES * 2 / 3 };
const RECEIPT_BYTES: usize = 512;
const NEWS_TOKENS: u32 = 500;
const BRIEF_TOKENS: u32 = 1_800;

pub(super) async fn answer(caller: &Caller, tool: &Tool, given: Body) -> Outcome {
    let mut args = Args::read(tool, given.clone());
    let label = given.get("as").and_then(|label| label.as_str());
    let sender = match label.filter(|label| !label.is_empty()) {
        Some(label) => caller.subagent(label).await,
        None => Ok(caller.clone()),
    };
    let caller = match sender {
        Ok(sender) => sender,
        Err(refusal) => {
            _ = caller.attend(None).await;
            return refusal.into();
        }
    };
    let mail = BriefRequest { only_mail: Some(true), budget: Some(NEWS_TOKENS), ..BriefRequest::default() };
    let ack = args.as_mut().ok().and_then(|args| args.take("ack"));

    let request = match (&args, tool.action) {
        (Ok(args), Action::Brief) => BriefRequest {
            wait_s: args.number("wait_s").map(|seconds| seconds.min(WAIT_S) as f64),
            quiet: Some(args.number("wait_s").is_some_and(|seconds| seconds > 0)),
            fresh: Some(args.flag("fresh")),
            budget: Some(BRIEF_TOKENS.min(caller.budget().unwrap_or(BRIEF_TOKENS))),
            ..BriefRequest::default()
        },
        // A task's notes come with it, and the next tasks once it has ended.
        (_, Action::Write(Writing::TakeTask | Writing::FinishTask)) => {
            BriefRequest { quiet: Some(true), only_mail: None, ..mail }
        }
        _ => mail,
    };
    let outcome = run(&caller, tool, args, ack).await.unwrap_or_else(Outcome::from);
    let room = limits::RESULT_BYTES.saturating_sub(json_bytes(&outcome.text) + RECEIPT_BYTES);
    match caller.brief(BriefRequest { page_bytes: Some(room), ..request }).await {
        Ok(news) => with_news(outcome, &news),
        Err(refusal) if outcome.text.is_empty() => refusal.into(),
        Err(_) => outcome,
    }
}

/// Any call shows that the agent is alive, and over HTTP nothing else does. A post does that on its own way in.
async fn run(
    caller: &Caller,
    tool: &Tool,
    args: Result<Args, Refusal>,
    ack: Option<String>,
) -> Result<Outcome, Refusal> {
    let unposted = match (args, tool.action) {
        (Ok(args), Action::Write(writing)) => match post(caller, writing, &args, ack.clone()).await {
            Ok(Written::Posted(outcome)) => return Ok(outcome),
            Ok(Written::Nothing(outcome)) => Ok(outcome),
            Err(refusal) => Err(refusal),
        },
        (Ok(args), Action::Read(reading)) => {
            osmos_tools::read(&InProcess(caller), reading, &args, OWN_PAGE).await.map(Outcome::saying)
        }
        (Ok(_), Action::Brief) => Ok(Outcome::default()),
        (Err(refusal), _) => Err(refusal),
    };
    _ = caller.attend(ack).await;
    unposted
}

fn with_news(mut outcome: Outcome, news: &Brief) -> Outcome {
    // Beside a result, a bare count of what was left out would only send a model looking for it.
    let is_bare_count = news.text.starts_with("Left out") && !outcome.text.is_empty();
    if !news.text.is_empty() && !is_bare_count {
        let gap = if outcome.text.is_empty() { "" } else { "\n" };
        outcome.text = format!("{}{gap}{}", news.text, outcome.text);
        let receipts: Vec<_> = [news.receipt.clone()].into_iter().chain(outcome.ack).collect();
        outcome.ack = Some(receipts.join(" "));
    } else if outcome.text.is_empty() {
        outcome.text = "Nothing new.".into();
    }
    outcome
}
