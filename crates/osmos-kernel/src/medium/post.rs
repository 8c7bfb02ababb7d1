//! The one way in: drafts become events together, or not at all.

use std::sync::Arc;

use osmos_model::{
    AgentName, Body, Code, Digest, Draft, Drafts, Kind, Refusal, Seq,
    api::PostQuery,
    body, limits,
    medium::Ack,
    record::{Key, Logged, Rank},
};
use serde::Deserialize;

use super::{Print, address::references};
use crate::{Credential, Lookup, Stop, Turn, turn::New};

/// The sender's own events, one for each draft.
pub struct Posted {
    pub events: Vec<Arc<Logged>>,
    /// Whether every draft was a retry, so that none of them is new.
    pub replayed: bool,
}

impl Lookup {
    /// What a post is sure to ask of the log, which ends at `head`.
    pub fn for_post(sender: &AgentName, drafts: &Drafts, head: Seq) -> Self {
        let drafts = drafts.as_slice();
        let cited = drafts.iter().flat_map(|draft| {
            draft.parents.iter().copied().take(limits::LINKS).chain(references(&draft.body))
        });
        Self {
            seqs: Vec::new(),
            envelopes: cited.filter(|seq| *seq <= head).collect(),
            keys: drafts.iter().filter_map(|draft| Some(Key::retry(sender, draft.key.as_ref()?))).collect(),
        }
    }
}

impl Turn<'_> {
    pub fn post(
        &mut self,
        credential: &Credential,
        drafts: &Drafts,
        query: &PostQuery,
    ) -> Result<Posted, Stop> {
        self.page_bytes = query.page_bytes.unwrap_or(usize::MAX);
        let reader = self.kernel.reader(credential)?;
        let (sender, is_array) = (reader.name().clone(), matches!(drafts, Drafts::Many(_)));
        let is_subagent = reader.viewer.agent.parent.is_some();
        let mut acks = Vec::new();
        for receipts in drafts.as_slice().iter().filter_map(|draft| draft.ack.as_deref()) {
            acks.extend(reader.open_receipts(receipts)?);
        }
        self.history.require(Lookup::for_post(&sender, drafts, self.base_head()))?;

        if is_subagent {
            self.kernel.soft.presences.hear_subagent(&sender, self.now);
        }
        acks.iter().try_for_each(|ack| self.record_ack(&sender, ack.clone()))?;
        let (index, mut refusal) = match self.post_all(&sender, drafts.as_slice()) {
            Ok(posted) => return Ok(posted),
            Err((index, Stop::Refused(refusal))) => (index, refusal),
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
        self.record_obstacle(&sender);
        self.record_objection(&sender, &mut refusal);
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
        let (event, state) = (&first.event, self.state());
        if first.marks.draft != Some(self.fingerprint(draft)) {
            let detail = format!("you used this key for {}, which has other content", event.seq);
            let mut refusal = Refusal::new(Code::KeyReused, detail, "use a new key for a new event");
            refusal.facts.event = Some(event.seq);
            return Err(refusal.into());
        }
        let has_ended = match event.kind() {
            Kind::TaskTake => {
                event.cites("task").and_then(|task| state.tasks.lease_of(task)) != Some(event.seq)
            }
            Kind::Intent => state.intents.get(event.seq).is_none(),
            Kind::IntentBegin => event.cites("intent").and_then(|intent| state.intents.get(intent)).is_none(),
            _ => false,
        };
        let ends_it = |draft: &Draft| {
            let names =
                |field, held| draft.body.get(field).is_none_or(|seq| Seq::deserialize(seq).ok() == held);
            match (event.kind(), draft.r#type.kind()) {
                (Kind::TaskTake, Kind::TaskDone | Kind::TaskFail | Kind::TaskRelease) => {
                    names("task", event.cites("task"))
                }
                (Kind::Intent, Kind::IntentRelease) => names("intent", Some(event.seq)),
                (Kind::IntentBegin, Kind::IntentRelease) => names("intent", event.cites("intent")),
                _ => false,
            }
        };
        if has_ended && !later.iter().any(ends_it) {
            let detail = format!("this is a retry of {}, whose lease has ended", event.seq);
            return Err(Refusal::new(Code::NotHolder, detail, "to hold it again, use a new key").into());
        }
        Ok(Some(first))
    }

    fn fingerprint(&self, draft: &Draft) -> Digest {
        let envelope =
            (&draft.r#type, &draft.room, &draft.to, &draft.about, &draft.parents, draft.needs_human);
        Print::digest(&self.state().secret, &envelope, &draft.body)
    }

    pub(crate) fn post_one(&mut self, sender: &AgentName, draft: &Draft) -> Result<Arc<Logged>, Stop> {
        self.reader(sender)?.viewer.check_post(&draft.r#type)?;
        if self.state().is_archived && draft.r#type.kind() != Kind::Erase {
            return Err(super::archived().into());
        }
        if !(draft.needs_human && draft.r#type.kind().is_report()) {
            self.check_not_halted(sender, draft.r#type.kind(), [])?;
        }
        body::check_size(&draft.body)?;
        let mut new = self.address(sender, draft)?;
        new.marks.draft = draft.key.as_ref().map(|_| self.fingerprint(draft));
        let must_ask = self.screen(&new)?;
        self.check_approval(&mut new, must_ask)?;

        match new.r#type.kind() {
            Kind::Message => self.message(new),
            Kind::Request => self.request(new),
            Kind::Reply => self.reply(new),
            Kind::Note => self.note(new),
            Kind::Summary => {
                body::read::<body::Summary>(&new.body).map_err(Stop::from).and_then(|_| self.accept(new))
            }
            Kind::Claim => self.claim(new),
            Kind::Retract => self.retract(new),
            Kind::Task | Kind::Delegate => self.offer_task(new),
            Kind::TaskTake => self.take(new),
            Kind::TaskDone => self.finish_task(new),
            Kind::TaskFail => self.fail_task(new),
            Kind::TaskRelease => self.release_task(new),
            Kind::TaskNote => self.note_task(new),
            Kind::TaskCancel => self.cancel_task(new),
            Kind::Usage => self.charge(new),
            Kind::AgentCall => self.record_call(new),
            Kind::AgentResult => self.record_result(new),
            Kind::Intent => self.intend(new),
            Kind::IntentBegin => self.begin(new),
            Kind::IntentRelease => self.release_intent(new),
            Kind::DocEdit => self.edit_document(new),
            Kind::TaskVolunteer => self.volunteer(new),
            Kind::TaskVerify => self.verify(new),
            Kind::AgentDeclare => self.declare(new),
            Kind::ArtifactSubmitted => self.submit(new),
            Kind::ArtifactApproved | Kind::ArtifactRejected => self.judge(new),
            Kind::Proposal => self.propose(new),
            Kind::Vote => self.vote(new),
            Kind::ProtocolPropose => self.propose_patch(new),
            Kind::GroupForm => self.form_group(new),
            Kind::GroupRecruit => self.recruit(new),
            Kind::GroupRelease => self.release_member(new),
            Kind::GroupDissolve => self.dissolve(new),
            Kind::GroupPlan => self.plan(new),
            Kind::GroupDispatch => self.dispatch(new),
            Kind::GroupHandover => self.hand_over(new),
            Kind::GroupAccept => self.take_command(new),
            Kind::GroupEscalate => self.escalate_in_group(new),
            Kind::IncidentOpen => self.open_incident(new),
            Kind::IncidentAlert => self.alert(new),
            Kind::IncidentHypothesis => self.hypothesise(new),
            Kind::IncidentEvidence => self.give_evidence(new),
            Kind::IncidentVerdict => self.weigh_evidence(new),
            Kind::IncidentRunbook => self.start_runbook(new),
            Kind::Answer => self.answer(new),
            Kind::Constraint => self.constrain(new),
            Kind::Halt => self.halt(new),
            Kind::Resume => self.resume(new),
            Kind::Veto => self.veto(new),
            Kind::TaskReassign => self.reassign(new),
            Kind::Erase => self.record_erasure(new),
            Kind::ImmuneFlag => self.flag(new),
            Kind::ImmuneClear => self.clear(new),
            _ if self.state().rules.check_declared(&new.r#type, &new.body)?.informed => {
                self.act_informed(new)
            }
            _ => self.accept(new),
        }
    }

    /// The checks that every type shares, then the event.
    pub(crate) fn accept(&mut self, new: New) -> Result<Arc<Logged>, Stop> {
        self.check_addressees(&new, None)?;
        self.accept_checked(new)
    }

    /// For a rule that checks the sender's addressees itself, before it adds those that the medium tells.
    pub(crate) fn accept_checked(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        self.check_place_not_halted(&new)?;
        self.check_room_is_open(&new)?;
        self.count_pleasantry(&new)?;
        if new.needs_human {
            if self.state().questions.asked().count(&new.from) >= limits::OPEN_QUESTIONS {
                let detail = format!("{} of your events wait for a human", limits::OPEN_QUESTIONS);
                return Err(Refusal::new(Code::Throttled, detail, "wait for answers").into());
            }
            new.marks.mail.extend(self.state().roster.humans().map(|human| (human, Rank::Addressed)));
        }
        Ok(self.emit(new))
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
