//! The one way in: drafts become events together, or not at all.

use std::sync::Arc;

use osmos_model::{
    AgentName, Body, Code, Digest, Draft, Drafts, Event, Kind, Refusal, Seq, api::PostQuery, body, limits,
    links, medium::Ack, record::Key,
};
use serde::Deserialize;

use super::{
    Context, Credential, Effects, Fingerprint, Logged, Lookup, PendingEvent, Reader, Stop, Transaction,
};

/// The sender's own events, one for each draft.
pub struct Posted {
    pub events: Vec<Arc<Logged>>,
    /// Whether every draft was a retry, so that none of them is new.
    pub replayed: bool,
}

impl Lookup {
    /// What a post is sure to ask of the log, which ends at `head`.
    pub fn for_post(sender: &Reader<'_>, drafts: &Drafts, head: Seq) -> Self {
        let drafts = drafts.as_slice();
        let cited = drafts.iter().flat_map(|draft| {
            let named = links::subjects(&draft.body).filter(|seq| sender.held_heading(*seq).is_none());
            draft.parents.iter().copied().take(limits::LINKS).chain(named)
        });
        Self {
            seqs: Vec::new(),
            envelopes: cited.filter(|seq| *seq <= head).collect(),
            keys: drafts
                .iter()
                .filter_map(|draft| Some(Key::retry(sender.name(), draft.key.as_ref()?)))
                .collect(),
        }
    }
}

impl Transaction<'_> {
    pub fn post(
        &mut self,
        credential: &Credential,
        drafts: &Drafts,
        query: &PostQuery,
    ) -> Result<Posted, Stop> {
        self.0.page_bytes = query.page_bytes.unwrap_or(usize::MAX);
        let reader = self.kernel.reader(credential)?;
        let sender = reader.name().clone();
        let is_array = matches!(drafts, Drafts::Many(_));
        let is_subagent = reader.viewer.agent.parent.is_some();
        let mut acks = Vec::new();
        for receipts in drafts.as_slice().iter().filter_map(|draft| draft.ack.as_deref()) {
            acks.extend(reader.open_receipts(receipts)?);
        }
        self.history.require(Lookup::for_post(&reader, drafts, self.base_head()))?;

        if is_subagent {
            self.0.kernel.soft.presences.hear_subagent(&sender, self.0.now);
        }
        acks.iter().try_for_each(|ack| self.record_ack(&sender, ack.clone()))?;
        let (index, mut refusal, sequel) = match self.post_all(&sender, drafts.as_slice()) {
            Ok(_) if query.dry_run == Some(true) => {
                self.roll_back();
                return Ok(Posted { events: Vec::new(), replayed: true });
            }
            Ok(posted) => return Ok(posted),
            Err((index, Stop::Refused(refusal, sequel))) => (index, refusal, sequel),
            Err((_, needs)) => return Err(needs),
        };

        self.roll_back();
        for ack in acks {
            // An array is a whole turn's work. Its mail stays unread unless that work commits.
            let kept = if is_array {
                Ack { shown: Vec::new(), passed: Vec::new(), cursor: None, ..ack }
            } else {
                ack
            };
            self.record_ack(&sender, kept)?;
        }
        match sequel.0 {
            _ if query.quiet == Some(true) => {}
            Some(sequel) => sequel(self, &mut refusal),
            None => {
                for family in self.state().families {
                    (family.refused)(self, &sender, &refusal);
                }
            }
        }
        refusal.facts.index = is_array.then_some(index);
        Err(refusal.into())
    }

    fn post_all(&mut self, sender: &AgentName, drafts: &[Draft]) -> Result<Posted, (usize, Stop)> {
        let mut posted = Posted { events: Vec::with_capacity(drafts.len()), replayed: !drafts.is_empty() };
        for (index, draft) in drafts.iter().enumerate() {
            let at = |stop| (index, stop);
            let first = self.first_attempt(sender, draft, &drafts[index + 1..]).map_err(at)?;
            let event = first.map_or_else(|| self.post_one(sender, draft), Ok).map_err(at)?;
            posted.replayed &= event.event.seq <= self.base_head();
            posted.events.push(event);
        }
        Ok(posted)
    }

    /// The event that this draft already made, if it is a retry.
    fn first_attempt(
        &self,
        sender: &AgentName,
        draft: &Draft,
        later: &[Draft],
    ) -> Result<Option<Arc<Logged>>, Stop> {
        let Some(key) = &draft.key else { return Ok(None) };
        let Some(first) = self.keyed(Key::retry(sender, key))? else { return Ok(None) };
        let event = &first.event;
        let state = self.state();
        if first.core.draft != Some(self.fingerprint(draft)) {
            let detail = format!("you used this key for {}, which has other content", event.seq);
            let mut refusal = Refusal::new(Code::KeyReused, detail, "use a new key for a new event");
            refusal.facts.event = Some(event.seq);
            return Err(refusal.into());
        }
        for family in state.families {
            (family.check_retry)(state, event, later)?;
        }
        Ok(Some(first))
    }

    fn fingerprint(&self, draft: &Draft) -> Digest {
        let envelope =
            (&draft.r#type, &draft.room, &draft.to, &draft.about, &draft.parents, draft.needs_human);
        let digest = Fingerprint::digest(&self.state().secret, &envelope, &draft.body);
        draft.thread.as_ref().map_or(digest, |thread| digest.keyed(&[thread.as_bytes()]))
    }

    pub(crate) fn post_one(&mut self, sender: &AgentName, draft: &Draft) -> Result<Arc<Logged>, Stop> {
        self.reader(sender)?.viewer.check_post(&draft.r#type)?;
        if self.state().is_archived && draft.r#type.kind() != Kind::Erase {
            return Err(Refusal::archived().into());
        }
        body::check_size(&draft.body)?;
        let mut new = self.address(sender, draft)?;
        new.core.draft = draft.key.as_ref().map(|_| self.fingerprint(draft));
        for family in self.state().families {
            (family.admit)(self, &mut new)?;
        }
        let effects = self.decide(new)?;
        self.carry_out(effects)
    }
}

impl Context<'_> {
    /// Gives a draft to the rule for its type.
    fn decide(&self, new: PendingEvent) -> Result<Effects, Stop> {
        let rule_for = |r#type: &str| {
            let mut rules = self.state().families.iter().flat_map(|family| family.rules);
            rules.find(|rule| rule.r#type == r#type)
        };
        let rule = rule_for(&new.r#type).or_else(|| rule_for(Kind::Declared.name()));
        (rule.expect("a family decides the types that teams declare").decide)(self, new)
    }
}

/// A duration, or its default. Given `body`, the field's name without `_s` is refused as a slip.
pub(crate) fn span_s(
    body: Option<&Body>,
    field: &str,
    given: Option<u64>,
    default: u64,
) -> Result<u64, Refusal> {
    let slip = field.trim_end_matches("_s");
    if body.is_some_and(|body| body.get(slip).is_some_and(serde_json::Value::is_number)) && given.is_none() {
        return Err(Refusal::invalid(
            format!("`{slip}` has no unit"),
            format!("write `{field}`, in seconds"),
        ));
    }
    match given.unwrap_or(default) {
        seconds @ 1..=limits::DURATION_S => Ok(seconds),
        _ => Err(Refusal::invalid(
            format!("`{field}` is out of range"),
            "use at least 1 second, and at most a year",
        )),
    }
}

/// The refusal for a retry of the event that began a lease, once that has ended.
pub(crate) fn lease_has_ended(first: &Event) -> Refusal {
    let detail = format!("this is a retry of {}, whose lease has ended", first.seq);
    Refusal::new(Code::NotHolder, detail, "to hold it again, use a new key")
}

/// Whether a draft names `subject` in `field`, or leaves that out and so means whatever its sender holds.
pub(crate) fn may_mean(draft: &Draft, field: &str, subject: Option<Seq>) -> bool {
    draft.body.get(field).is_none_or(|seq| Seq::deserialize(seq).ok() == subject)
}
