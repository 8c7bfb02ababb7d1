//! Lifts the events of data format 1, which keep their bytes and their ids.
//!
//! Such an event has no facts. Its envelope has `marks`, one set of fields for every family, and replay read the rest from
//! its body. This works out from those two the facts that its rule would record today. It knows no state, so it also gives some
//! that a rule leaves out when they would change nothing. An erasure that would change them is refused.

use osmos_model::{
    AgentName, Event, Kind, Refusal, Seq, Timestamp,
    api::Outcome,
    body, consensus,
    doc::Format,
    governance::{self, Scope},
    immune::{Pattern, Stepped},
    incident::{Alert, AlertStatus, Evidence, Verdict},
    medium::{Ending, Escalation, GroupJoined, IntentEnded, Notice, Phase, TaskAssigned, TaskReopened},
    priority::Priority,
    record::{Damaged, Record},
    registry::{self, Declare},
    spend::Spend,
    team::{Breaker, Evolved, Propose},
};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    core::Facts,
    families::{
        artifacts::ArtifactFact,
        claims::ClaimFact,
        constraints::ConstraintFact,
        dissent::DissentFact,
        documents::DocumentFact,
        evolution::EvolutionFact,
        groups::GroupFact,
        halts::{HaltFact, HaltTerms},
        immune::ImmuneFact,
        incidents::{IncidentFact, Prints},
        intents::{Announcement, IntentFact},
        questions::QuestionFact,
        reactions::ReactionFact,
        retractions::DoubtFact,
        routing::RecordFact,
        talk::TalkFact,
        tasks::{Charge, TaskFact, Terms, Work},
        votes::{Ballot, VoteFact},
    },
};

/// The families' part of the `marks`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Marks {
    answers_claim: bool,
    closes: Option<(Seq, Outcome)>,
    /// The seconds of a lease, a life or a deadline.
    span_s: Option<u64>,
    start: Option<Timestamp>,
    under: Option<Seq>,
    root: Option<Seq>,
    priority: Option<Priority>,
    has_schema: bool,
    parts: Vec<Seq>,
    repairs: Option<Seq>,
    during: Option<Seq>,
    retracts: Option<Seq>,
    /// The escalation that excuses unread claims.
    spends: Option<Seq>,
    charged: Option<Seq>,
    delivers: Option<Seq>,
    version: Option<Seq>,
    /// For a review: the author. For a subagent's work: its parent.
    barred: Option<AgentName>,
    work: Option<Box<Work>>,
    ballot: Option<Ballot>,
    choice: Option<usize>,
    group: Option<Seq>,
    prints: Option<Prints>,
    scope: Option<Scope>,
    trip: Option<(Breaker, u32)>,
    /// What it ends. Its type says of which family.
    ends: Vec<Seq>,
    approval: Option<Seq>,
    doubts: Option<Seq>,
    families: Vec<(String, String, bool)>,
    signature: Option<Vec<u64>>,
    restores: Option<Box<Evolved>>,
}

/// An old event, and the facts that have been worked out for it so far.
struct Lift<'a> {
    event: &'a Event,
    marks: Marks,
    facts: Facts,
}

pub(crate) fn lift(record: &Record, event: &Event) -> Result<Facts, Damaged> {
    let mut lift = Lift { event, marks: record.format_1_marks()?, facts: Facts::default() };
    lift.all().map_err(|refusal| record.damaged(refusal.detail))?;
    Ok(lift.facts)
}

impl Lift<'_> {
    fn all(&mut self) -> Result<(), Refusal> {
        if self.event.kind().is_bookkeeping() {
            return Ok(());
        }
        self.any_type();
        self.own_type()?;
        if self.event.needs_human && self.event.kind() != Kind::Escalation {
            self.facts.add(QuestionFact::Asked);
        }
        Ok(())
    }

    fn any_type(&mut self) {
        let Self { event, marks, facts } = self;
        if let Some(escalation) = marks.approval {
            facts.add(QuestionFact::PassedWithApproval(escalation));
        }
        if let Some(escalation) = marks.spends {
            facts.add(QuestionFact::PassedUnread(escalation));
        }
        if let Some((task, outcome)) = marks.closes {
            facts.add(QuestionFact::Moot(task));
            facts.add(TaskFact::Closed { task, outcome });
        }
        if !event.parents.is_empty()
            && let Some(claim) = event.cites("disputes")
        {
            facts.add(ClaimFact::Disputed(claim));
        }
        for (one, other, agree) in std::mem::take(&mut marks.families) {
            let families = (one, other);
            facts.add(if event.kind() == Kind::Dissent {
                DissentFact::SplitReported(families)
            } else {
                DissentFact::Compared { families, agree, claim: None }
            });
        }
    }

    fn own_type(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        let span_s = marks.span_s.unwrap_or_default();
        let group = marks.group.unwrap_or_default();
        let cited = |field| event.cites(field).unwrap_or_default();
        let label = |field| event.text(field).map(str::to_owned);
        match event.kind() {
            Kind::Request => facts.add(TalkFact::Requested { deadline_s: span_s, climbs: None }),
            Kind::Reply => facts.add(TalkFact::Replied(cited("event"))),
            Kind::Note => facts.add(TalkFact::Noted { topic: label("topic") }),
            Kind::Summary => facts.add(TalkFact::Summarised),

            Kind::Claim => facts.add(ClaimFact::Made { ttl_s: span_s, topic: label("topic") }),
            Kind::Constraint => {
                let governance::Constraint { actions, .. } = read(event)?;
                facts.add(ConstraintFact::Imposed {
                    actions: actions.unwrap_or_default().0,
                    ttl_s: marks.span_s,
                });
            }
            Kind::Retract | Kind::Veto => {
                if let Some(claim) = marks.retracts {
                    facts.add(ClaimFact::Retracted(claim));
                }
                for constraint in &marks.ends {
                    facts.add(ConstraintFact::Ended(*constraint));
                }
            }

            Kind::Answer => self.answer(),
            Kind::Escalation => {
                let escalation = read(event)?;
                if let Escalation::OutcomeUnknown { task } | Escalation::KeepsLapsing { task } = escalation {
                    facts.add(TaskFact::AwaitsHuman(task));
                }
                facts.add(QuestionFact::Escalated(escalation));
            }
            Kind::Notice => self.notice()?,

            Kind::Task | Kind::Delegate => self.task()?,
            Kind::TaskTake => facts.add(TaskFact::Taken(cited("task"))),
            Kind::TaskDone => self.attempt(),
            Kind::TaskFail => {
                if marks.closes.is_none() {
                    facts.add(QuestionFact::Moot(cited("task")));
                    facts.add(TaskFact::Retried(cited("task")));
                }
                self.attempt();
            }
            Kind::TaskRelease => {
                facts.add(QuestionFact::Moot(cited("task")));
                facts.add(TaskFact::Released(cited("task")));
            }
            Kind::TaskReopened => {
                let TaskReopened { task, cause } = read(event)?;
                facts.add(QuestionFact::Moot(task));
                facts.add(TaskFact::Reopened { task, cause });
            }
            Kind::TaskAssigned => {
                let TaskAssigned { task, agent } = read(event)?;
                facts.add(TaskFact::Assigned { task, agent });
                if let Some(work) = marks.work.take() {
                    facts.add(RecordFact::Routed { agent: work.agent, class: work.class });
                }
            }
            Kind::TaskReassign | Kind::GroupDispatch => facts.add(QuestionFact::Moot(cited("task"))),
            Kind::TaskNote => facts.add(TaskFact::Noted(cited("task"))),
            Kind::TaskVolunteer => facts.add(TaskFact::Volunteered(cited("task"))),
            Kind::TaskOverdue => facts.add(TaskFact::ReportedOverdue(cited("task"))),
            Kind::TaskVerify => {
                facts.add(RecordFact::Judged {
                    is_success: !field_is(event, "ok", false),
                    work: marks.work.take(),
                });
            }
            Kind::AgentDeclare => {
                let Declare { classes } = read(event)?;
                facts.add(RecordFact::Declared(classes.iter().map(|class| registry::class(class)).collect()));
            }
            Kind::AgentCall => {
                if let Some(task) = event.cites("task")
                    && !field_is(event, "built_in", true)
                {
                    facts.add(TaskFact::Called(task));
                }
            }
            Kind::Usage => self.usage()?,

            Kind::Intent => {
                let body::Intent { mode, .. } = read(event)?;
                facts.add(IntentFact::Announced(Announcement {
                    mode: mode.unwrap_or_default(),
                    ttl_s: span_s,
                    start: marks.start,
                    during: marks.during,
                    checkout: None,
                    is_for_call: false,
                    is_shadow: false,
                }));
            }
            Kind::IntentBegin => facts.add(IntentFact::Begun(cited("intent"))),
            Kind::IntentRelease | Kind::IntentEnded => self.end_of_intent()?,

            Kind::DocEdit => {
                let format = if event.text("format") == Some("json") { Format::Json } else { Format::Text };
                facts.add(DocumentFact::Edited { doc: label("doc").unwrap_or_default().parse()?, format });
            }
            Kind::ArtifactSubmitted | Kind::ArtifactApproved | Kind::ArtifactRejected => self.artifact()?,

            Kind::Halt | Kind::Resume => self.halt(),
            Kind::ImmuneStep => self.immune_step()?,
            Kind::ImmuneClear => {
                for claim in &marks.ends {
                    facts.add(DoubtFact::Cleared(*claim));
                }
                facts.add(ImmuneFact::Cleared(marks.ends.clone()));
            }
            Kind::Dissent => {
                facts.add(DissentFact::Raised { is_between_claims: event.text("kind") == Some("claims") });
            }

            Kind::Proposal => self.ballot()?,
            Kind::Vote => {
                if let Some(choice) = marks.choice {
                    facts.add(VoteFact::Cast { proposal: cited("proposal"), choice });
                }
            }
            Kind::ProposalRound => facts.add(VoteFact::RoundBegun(cited("proposal"))),
            Kind::Decision => {
                facts.add(VoteFact::Decided { proposal: cited("proposal"), outcome: label("outcome") });
            }

            Kind::GroupForm => facts.add(GroupFact::Formed {
                lead: agent(event, "lead")?,
                under: event.cites("under"),
                task: event.cites("task"),
            }),
            Kind::GroupPlan => facts.add(GroupFact::Planned(group)),
            Kind::GroupHandover => {
                facts.add(TalkFact::Requested { deadline_s: span_s, climbs: None });
                facts.add(GroupFact::HandoverOffered(group));
            }
            Kind::GroupAccept => {
                facts.add(TalkFact::Replied(cited("event")));
                facts.add(GroupFact::Joined { group, agent: event.from.clone(), leads: true });
            }
            Kind::GroupEscalate => facts.add(TalkFact::Requested { deadline_s: span_s, climbs: marks.group }),
            Kind::GroupJoined => {
                let GroupJoined { agent, lead, .. } = read(event)?;
                facts.add(GroupFact::Joined { group, agent, leads: lead });
            }
            Kind::GroupRelease => facts.add(GroupFact::Left { group, agent: agent(event, "agent")? }),
            Kind::GroupDissolve | Kind::GroupEnded => facts.add(GroupFact::Ended(group)),

            Kind::IncidentOpen => {
                facts.add(IncidentFact::Opened);
                facts.add(GroupFact::Formed { lead: agent(event, "lead")?, under: None, task: None });
            }
            Kind::IncidentAlert => {
                if let (Some(incident), Some(prints)) = (marks.group, marks.prints.take()) {
                    let Alert { status, .. } = read(event)?;
                    facts.add(IncidentFact::Alerted {
                        severity: Default::default(),
                        incident,
                        prints,
                        is_firing: status != Some(AlertStatus::Resolved),
                    });
                }
            }
            Kind::IncidentHypothesis => {
                facts.add(IncidentFact::Hypothesised { incident: group, owner: agent(event, "owner")? });
            }
            Kind::IncidentEvidence => {
                let Evidence { hypothesis, supports, .. } = read(event)?;
                facts.add(IncidentFact::EvidenceGiven { incident: group, hypothesis, supports });
            }
            Kind::IncidentVerdict => {
                let Verdict { hypothesis, status, .. } = read(event)?;
                facts.add(IncidentFact::Weighed { incident: group, hypothesis, status });
            }

            Kind::ProtocolPhase => {
                let Phase { task, phase } = read(event)?;
                facts.add(TaskFact::EnteredPhase { task, phase });
            }
            Kind::ProtocolPropose => {
                let patch = read::<Propose>(event).ok().and_then(|proposed| proposed.patch).map(Box::new);
                facts.add(EvolutionFact::Proposed { patch, restores: marks.restores.take() });
                self.ballot()?;
            }
            Kind::ProtocolChanged => facts.add(EvolutionFact::Concluded {
                proposal: cited("proposal"),
                trial: marks.ends.first().copied(),
            }),

            // The others had no more than any type may have, or came with a later format.
            _ => {}
        }
        Ok(())
    }

    fn answer(&mut self) {
        let Self { event, marks, facts } = self;
        let question = event.cites("event").unwrap_or_default();
        let approves = field_is(event, "approve", true);
        facts.add(TalkFact::Replied(question));
        facts.add(QuestionFact::Answered { question, approves });
        if approves {
            facts.add(IntentFact::Approved(question));
        }
        if marks.answers_claim {
            facts.add(ClaimFact::Made { ttl_s: marks.span_s.unwrap_or_default(), topic: None });
        }
    }

    fn notice(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        match read(event)? {
            Notice::NoReply { event } => facts.add(TalkFact::Expired(event)),
            Notice::Unanswered { event } => facts.add(TalkFact::PassedUp(event)),
            Notice::Expired { event } => facts.add(ConstraintFact::Ended(event)),
            Notice::Blocked { event, agent } => facts.add(QuestionFact::Blocked { question: event, agent }),
            Notice::Reminder { event, level } => facts.add(QuestionFact::Reminded { question: event, level }),
            Notice::Untaken { task } => facts.add(TaskFact::ReportedUntaken(task)),
            Notice::Conflict { intent, agent } => facts.add(IntentFact::Awaited { intent, agent }),
            Notice::Held { intent, .. } => facts.add(IntentFact::AuthorsTold(intent)),
            Notice::Due { intent } => facts.add(IntentFact::Due(intent)),
            Notice::Recovered => {
                for probe in &marks.ends {
                    facts.add(HaltFact::Ended(*probe));
                }
            }
            // The others changed no state, or came with a later format.
            _ => {}
        }
        Ok(())
    }

    fn task(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        if let Some(broken) = marks.repairs {
            facts.add(QuestionFact::Moot(broken));
        }
        if let Some(name) = event.text("reaction").filter(|_| event.from == AgentName::OSMOS) {
            facts.add(ReactionFact::Fired(name.to_owned()));
        }
        facts.add(TaskFact::Offered(Box::new(Terms {
            lease_s: marks.span_s.unwrap_or_default(),
            priority: marks.priority.unwrap_or_default(),
            barred: marks.barred.take(),
            version: marks.version,
            has_schema: marks.has_schema,
            under: marks.under,
            root: marks.root,
            repairs: marks.repairs,
            parts: std::mem::take(&mut marks.parts),
            ..Terms::stated_in(&read(event)?)
        })));
        Ok(())
    }

    fn attempt(&mut self) {
        if let Some(principal) = self.marks.barred.take() {
            self.facts.add(TaskFact::DoneFor(principal));
        }
        if let Some(work) = self.marks.work.take() {
            self.facts.add(TaskFact::Attempted(work));
        }
    }

    fn usage(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        let spender = agent(event, "agent").unwrap_or_else(|_| event.from.clone());
        let spend = Spend::of(&read(event)?);
        facts.add(TaskFact::Spent(Box::new(Charge {
            spender,
            spend,
            held: marks.charged,
            under: marks.under,
            root: marks.root,
        })));
        Ok(())
    }

    fn end_of_intent(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        let intent = event.cites("intent").unwrap_or_default();
        for claim in &marks.ends {
            facts.add(ClaimFact::Settled(*claim));
        }
        facts.add(QuestionFact::Moot(intent));
        if event.kind() == Kind::IntentEnded && read::<IntentEnded>(event)?.cause == Ending::Overruled {
            facts.add(QuestionFact::Overruled(intent));
        }
        facts.add(IntentFact::Ended(intent));
        Ok(())
    }

    fn artifact(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        for subject in marks.delivers.into_iter().chain(marks.version) {
            facts.add(QuestionFact::Moot(subject));
        }
        if let Some(root) = marks.root {
            facts.add(TaskFact::InTree(root));
        }
        if event.kind() == Kind::ArtifactSubmitted {
            let name = event.text("artifact").unwrap_or_default().parse()?;
            if let Some(task) = marks.delivers {
                facts.add(TaskFact::Delivered(task));
            }
            facts.add(ArtifactFact::Submitted { name, replaces: marks.version });
            self.attempt();
            return Ok(());
        }
        let version = marks.version.unwrap_or_default();
        let approves = event.kind() == Kind::ArtifactApproved;
        facts.add(RecordFact::Judged { is_success: approves, work: marks.work.take() });
        facts.add(if approves { ArtifactFact::Approved(version) } else { ArtifactFact::Rejected(version) });
        Ok(())
    }

    fn halt(&mut self) {
        let Self { event, marks, facts } = self;
        let is_halt = event.kind() == Kind::Halt;
        for ended in &marks.ends {
            facts.add(HaltFact::Ended(*ended));
        }
        if let Some(scope) = marks.scope.take() {
            let terms = HaltTerms { scope, trip: marks.trip, lasts_s: marks.span_s };
            facts.add(if is_halt { HaltFact::Halted(terms) } else { HaltFact::Probing(terms) });
        }
        if !is_halt {
            facts.add(HaltFact::Resumed);
        }
    }

    fn immune_step(&mut self) -> Result<(), Refusal> {
        let Self { event, marks, facts } = self;
        if let Some(claim) = marks.doubts {
            facts.add(DoubtFact::Doubted(claim));
        }
        if event.text("step") == Some("doubt") {
            return Ok(());
        }
        let Stepped { agent, step, pattern, observed, .. } = read(event)?;
        if let Some(phrases) = marks.signature.take().filter(|_| pattern == Pattern::Loop) {
            facts.add(ImmuneFact::Remembered { agent: agent.clone(), phrases });
        }
        facts.add(ImmuneFact::Stepped { agent, step, pattern, is_observed: observed, lasts_s: marks.span_s });
        Ok(())
    }

    /// A change to the protocol that needed no vote has no ballot.
    fn ballot(&mut self) -> Result<(), Refusal> {
        let Some(ballot) = self.marks.ballot.take() else { return Ok(()) };
        let consensus::Proposal { sealed, rounds, .. } = read(self.event)?;
        self.facts.add(VoteFact::Opened {
            ballot,
            is_sealed: sealed == Some(true),
            rounds: rounds.unwrap_or(1),
            round_s: self.marks.span_s.unwrap_or_default(),
        });
        Ok(())
    }
}

fn read<T: DeserializeOwned>(event: &Event) -> Result<T, Refusal> {
    body::read(&event.body)
}

fn agent(event: &Event, field: &str) -> Result<AgentName, Refusal> {
    Ok(event.text(field).unwrap_or_default().parse()?)
}

fn field_is(event: &Event, field: &str, value: bool) -> bool {
    event.body.get(field) == Some(&value.into())
}

#[cfg(test)]
mod tests {
    use osmos_model::{
        Digest,
        record::{Key, Rewrite},
    };
    use serde_json::{Value, json};

    use super::*;
    use crate::{Eraser, Logged};

    fn stored(r#type: &str, marks: &Value, body: &Value) -> Record {
        let envelope = json!({"seq": 9, "time": "2026-01-01T02:47:00.000Z", "from": "ana", "type": r#type, "room": "main", "parents": [4], "marks": marks});
        Record::of(Digest::default(), ([0; 16], None), envelope.to_string().into(), body.to_string().into())
            .unwrap()
    }

    #[test]
    fn an_old_event_gets_todays_facts_and_is_still_found_by_its_key() {
        let done = stored("task.done", &json!({"closes": [4, "done"], "asker": "bo"}), &json!({"task": 4}));
        let logged = Logged::open_envelope(&done).unwrap();
        assert_eq!(TaskFact::closed_in(&logged.facts), Some((Seq(4), Outcome::Done)));
        assert_eq!(logged.core.asker.as_deref(), Some("bo"));
        assert_eq!(done.keys, [Key::outcome(Seq(4))]);
    }

    #[test]
    fn an_old_event_that_lacks_what_its_type_needs_is_damaged() {
        let damage = Logged::open(&stored("group.form", &json!({}), &json!({"title": "Move"}))).unwrap_err();
        assert_eq!(damage.seq, Seq(9));
    }

    #[test]
    fn an_erasure_may_take_an_old_events_words_but_not_change_its_facts() {
        let message = stored("message", &json!({}), &json!({"text": "No", "disputes": 4}));
        let leaving = |body: Value| Rewrite::new(Seq(9), [1; 16], body.as_object().unwrap());
        assert!(Eraser::check_facts(&message, &leaving(json!({"text": "[erased]", "disputes": 4}))).is_ok());
        assert!(
            Eraser::check_facts(&message, &leaving(json!({"text": "No", "disputes": "[erased]"}))).is_err()
        );
    }
}
