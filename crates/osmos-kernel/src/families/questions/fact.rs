//! What can happen to a question, and to the pass that a yes gives.

use osmos_model::{AgentName, Seq, medium::Escalation};
use serde::{Deserialize, Serialize};

use crate::core::{Fact, Facts};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum QuestionFact {
    /// The event itself waits for a human.
    Asked,
    /// The medium asks.
    Escalated(Escalation),
    /// `question` may also be a request that was put to a human.
    Answered {
        question: Seq,
        approves: bool,
    },
    /// `agent` was refused because of the question.
    Blocked {
        question: Seq,
        agent: AgentName,
    },
    Reminded {
        question: Seq,
        level: usize,
    },
    /// The escalation about this task, intent or version needs no answer any more.
    Moot(Seq),
    /// This question is settled by other means, as one side of a contest is when a human approves the other.
    Overruled(Seq),
    /// The draft passes because a human has approved it, in answer to this escalation.
    PassedWithApproval(Seq),
    /// The draft passes though its sender has unread claims, since a human has said so in answer to this escalation.
    PassedUnread(Seq),
}

impl Fact for QuestionFact {
    const FAMILY: &'static str = "questions";
}

impl QuestionFact {
    /// The escalation whose approval lets an event through.
    pub(crate) fn approval_in(facts: &Facts) -> Option<Seq> {
        facts.of().find_map(|fact| {
            if let Self::PassedWithApproval(escalation) = fact { Some(*escalation) } else { None }
        })
    }

    /// The escalation whose answer lets an event through, for either reason.
    pub(crate) fn pass_in(facts: &Facts) -> Option<Seq> {
        let unread =
            |fact: &Self| if let Self::PassedUnread(escalation) = fact { Some(*escalation) } else { None };
        Self::approval_in(facts).or_else(|| facts.of().find_map(unread))
    }

    /// The question that an event answers, and whether with a yes.
    pub(crate) fn answer_in(facts: &Facts) -> Option<(Seq, bool)> {
        facts.of().find_map(|fact| {
            if let Self::Answered { question, approves } = fact { Some((*question, *approves)) } else { None }
        })
    }
}
