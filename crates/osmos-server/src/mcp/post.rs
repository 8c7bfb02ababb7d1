//! Posts what a tool drafts. A call that is only retried posts nothing again.

use osmos_model::{
    Drafts, Event, Kind, Refusal,
    api::{PostQuery, Status},
    limits,
    mcp::Outcome,
};
use osmos_node::Caller;
use osmos_tools::{Args, Writing, describe, drafts, in_tool_words};

use super::{call::OWN_PAGE, medium::InProcess};

pub(super) async fn post(caller: &Caller, writing: Writing, args: &Args) -> Result<Outcome, Refusal> {
    let medium = InProcess(caller);
    let status = caller.status().await?;

    // A retry comes under a new call id. It is the same as what the agent last posted, with no news in between.
    let fingerprint = format!("mcp-{}-", args.fingerprint());
    let (head, last) = caller.last_unanswered_post(limits::RETRY_S).await?;
    let is_same = |last: &Event| last.key.as_ref().is_some_and(|key| key.starts_with(&fingerprint));
    if let Some(first) = last.filter(|last| is_same(last) && stands(last, &status)) {
        let mut outcome = describe(&medium, &first, &status, OWN_PAGE).await?;
        outcome.text.insert_str(0, "This repeats your last call, so nothing new was posted. ");
        return Ok(outcome);
    }

    let mut drafts = drafts(&medium, writing, args, &status).await?;
    for (index, draft) in drafts.iter_mut().enumerate() {
        draft.key = Some(format!("{fingerprint}{}-{index}", head.0));
    }
    let query = PostQuery { page_bytes: Some(OWN_PAGE.bytes - 512) };
    let posted = caller.post_with(Drafts::Many(drafts), query).await;
    match posted.map_err(|refusal| in_tool_words(refusal, "brief"))?.events.last() {
        Some(event) => describe(&medium, event, &status, OWN_PAGE).await,
        None => Ok(Outcome::saying("You hold none of that.")),
    }
}

/// A take or a hold that has ended is asked for anew. Two equal reports of spend are two, since to drop one would
/// let a budget be passed.
fn stands(event: &Event, status: &Status) -> bool {
    match event.kind() {
        Kind::TaskTake => status.leases.iter().any(|lease| lease.lease == event.seq),
        Kind::Intent => status.own_intents().any(|intent| intent.seq == event.seq),
        Kind::Usage => false,
        _ => true,
    }
}
