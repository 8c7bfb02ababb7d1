//! Posting a claim.

use osmos_model::{Code, Kind, Refusal, body, limits, text::grouped};

use super::{ClaimFact, Claims};
use crate::{
    core::{Context, Effects, Fingerprint, PendingEvent, Stop, View, span_s},
    families::talk::{self, check_topic, redundant},
};

/// A century.
const FOR_GOOD_S: u64 = 100 * limits::DURATION_S;

pub(super) fn claim(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Claim { topic, ttl_s, disputes } = body::read(&new.body)?;
    if let Some(seq) = disputes {
        if cx.cited(&new.from, seq)?.event.kind() != Kind::Claim {
            let hint = "`disputes` names the claim that this one contradicts";
            return Err(Refusal::invalid(format!("{seq} is not a claim"), hint).into());
        }
        new.set("disputes", seq);
        new.derive_from(seq);
        new.facts.add(ClaimFact::Disputed(seq));
    }
    let lasts = ttl_s.is_none() && cx.rules().overlap(&cx.team().lasting, &new.about);
    let ttl_s = if lasts { FOR_GOOD_S } else { span_s(None, "ttl_s", ttl_s, limits::CLAIM_TTL_S)? };
    check_topic(topic.as_deref())?;
    let claims = cx.get::<Claims>();
    let supersedes =
        topic.as_ref().and_then(|topic| claims.superseded_by(&new.from, &new.room, &new.about, topic));
    if supersedes.is_none() && claims.len() >= limits::LIVE_CLAIMS {
        let detail = format!("the space has {} live claims", grouped(limits::LIVE_CLAIMS as u64));
        let hint = "retract some, or give claims a `topic` or a shorter `ttl_s`";
        return Err(Refusal::new(Code::Throttled, detail, hint).into());
    }
    // Repeating a claim under its topic keeps it alive, so that does add something.
    if topic.is_none() {
        refuse_known_finding(cx, &new)?;
    }
    Ok(Effects::accept(new.stating(ClaimFact::Made { ttl_s, topic })))
}

fn refuse_known_finding(cx: &Context<'_>, new: &PendingEvent) -> Result<(), Stop> {
    if !talk::must_add_something(cx, new) {
        return Ok(());
    }
    // Only a claim that the sender reads whole can be held against it: any other would leak.
    let sender = cx.reader(&new.from)?.viewer;
    let mut same = cx.get::<Claims>().printed(Fingerprint::of_content(&new.about, false, &new.body), cx.now);
    match same
        .find(|(_, claim)| claim.room == new.room && matches!(sender.view(&claim.heading()), View::Whole(_)))
    {
        Some((seq, _)) => Err(redundant(format!("{seq} says this already")).into()),
        None => Ok(()),
    }
}
