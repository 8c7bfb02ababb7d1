//! Posts what a tool drafts. A call that is only retried posts nothing again.

use osmos_model::{
    Drafts, Event, Kind, Refusal,
    api::{PostQuery, Status},
    doc::DocQuery,
    limits,
    mcp::Outcome,
};
use osmos_node::Caller;
use osmos_tools::{Args, Writing, describe, drafts, in_tool_words};
use serde_json::Value;

use super::{call::OWN_PAGE, medium::InProcess};

pub(super) enum Written {
    /// With that, its leases are renewed and `ack` is acknowledged.
    Posted(Outcome),
    Nothing(Outcome),
}

pub(super) async fn post(
    caller: &Caller,
    writing: Writing,
    args: &Args,
    ack: Option<String>,
) -> Result<Written, Refusal> {
    let medium = InProcess(caller);
    let status = caller.status().await?;

    // A retry comes under a new call id. It is the same as what the agent last posted, with no news in between.
    let fingerprint = format!("mcp-{}-", args.fingerprint());
    let (head, last) = caller.last_unanswered_post(limits::RETRY_S).await?;
    let is_same = |last: &Event| last.key.as_ref().is_some_and(|key| key.starts_with(&fingerprint));
    // The receipt in a retry was acknowledged with the first try.
    let has_read_news = ack.as_deref().is_some_and(|ack| caller.is_unacknowledged(ack));
    if let Some(first) = last.filter(is_same)
        && !has_read_news
        && stands(caller, &first, &status).await
    {
        let mut outcome = describe(&medium, &first, &status, OWN_PAGE).await?;
        outcome.text.insert_str(0, "This repeats your last call, so nothing new was posted. ");
        return Ok(Written::Nothing(outcome));
    }

    let mut drafts = drafts(&medium, writing, args, &status).await?;
    for (index, draft) in drafts.iter_mut().enumerate() {
        draft.key = Some(format!("{fingerprint}{}-{index}", head.0));
    }
    let query = PostQuery { page_bytes: Some(OWN_PAGE.bytes - 512), ..PostQuery::default() };
    let posted = caller.attend_and_post(ack, Drafts::Many(drafts), query).await;
    match posted.map_err(|refusal| in_tool_words(refusal, "brief"))?.events.last() {
        Some(event) => describe(&medium, event, &status, OWN_PAGE).await.map(Written::Posted),
        None => Ok(Written::Nothing(Outcome::saying("You hold none of that."))),
    }
}

/// Whether the first call still has its effect. If not, the same call asks for that anew.
async fn stands(caller: &Caller, event: &Event, status: &Status) -> bool {
    match event.kind() {
        Kind::TaskTake => status.leases.iter().any(|lease| lease.lease == event.seq),
        Kind::Intent => status.own_intents().any(|intent| intent.seq == event.seq),
        Kind::DocEdit => {
            let query = DocQuery { room: Some(event.room.to_string()), ..DocQuery::default() };
            let newest = caller.document(event.text("doc").unwrap_or_default(), &query).await;
            newest.is_ok_and(|doc| doc.version == event.seq)
        }
        // A claim that is so brief may have expired, and a repeat of one is no news to its readers.
        Kind::Claim => {
            event.body.get("ttl_s").and_then(Value::as_u64).is_none_or(|ttl_s| ttl_s > limits::RETRY_S)
        }
        // Two equal reports of spend are two, since to drop one would let a budget be passed.
        Kind::Usage => false,
        _ => true,
    }
}
