//! The open proposals, and the votes of their current rounds.

mod decide;
mod vote;

use imbl::OrdMap;
use osmos_model::{AgentName, Kind, Seq, Timestamp};
use serde::{Deserialize, Serialize};

use self::decide::close_round;
use crate::core::{BareEvent, Fact, Facts, Family, Index, Rule, State, Table, Timer};

pub(crate) use self::{
    decide::strike_proposal,
    vote::{close_if_settled, count_answer, propose},
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Votes {
    open: Table<Proposal>,
    /// The proposals on which each agent has yet to vote in this round.
    owed: Index<AgentName>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    ballot: Ballot,
    is_sealed: bool,
    round: u32,
    rounds: u32,
    round_s: u64,
    deadline: Timestamp,
    /// Each voter's latest choice, and its vote.
    votes: OrdMap<AgentName, (usize, Seq)>,
}

/// Who decides a proposal, and by how many votes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ballot {
    pub(crate) voters: Vec<AgentName>,
    pub(crate) needed: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum VoteFact {
    Opened {
        ballot: Ballot,
        is_sealed: bool,
        rounds: u32,
        round_s: u64,
    },
    /// `choice` is a place among the proposal's options.
    Cast {
        proposal: Seq,
        choice: usize,
    },
    RoundBegun(Seq),
    /// `outcome` is the option that has won.
    Decided {
        proposal: Seq,
        outcome: Option<String>,
    },
}

impl Fact for VoteFact {
    const FAMILY: &'static str = "votes";
}

impl VoteFact {
    /// The ballot of an event that is put to the vote.
    pub(crate) fn ballot_in(facts: &Facts) -> Option<&Ballot> {
        facts.of().find_map(|fact| if let Self::Opened { ballot, .. } = fact { Some(ballot) } else { None })
    }
}

impl Family for Votes {
    type Fact = VoteFact;
    type Soft = ();

    const WORDS: &[&str] = &["question", "dissent"];

    const RULES: &[Rule] = &[Rule::of(Kind::Proposal, vote::propose), Rule::of(Kind::Vote, vote::vote)];

    fn apply(&mut self, fact: &VoteFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            VoteFact::Opened { ballot, is_sealed, rounds, round_s } => {
                let proposal = Proposal {
                    ballot: ballot.clone(),
                    is_sealed: *is_sealed,
                    round: 0,
                    rounds: *rounds,
                    round_s: *round_s,
                    deadline: event.time,
                    votes: OrdMap::new(),
                };
                self.open.insert(event.seq, proposal);
                self.start_round(event.seq, event.time);
            }
            VoteFact::Cast { proposal, choice } => {
                if let Some(open) = self.open.get_mut(*proposal) {
                    open.votes.insert(event.from.clone(), (*choice, event.seq));
                    self.owed.remove(event.from, *proposal);
                }
            }
            VoteFact::RoundBegun(proposal) => self.start_round(*proposal, event.time),
            VoteFact::Decided { proposal, .. } => {
                for voter in self.open.remove(*proposal).into_iter().flat_map(|ended| ended.ballot.voters) {
                    self.owed.remove(&voter, *proposal);
                }
            }
        }
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Votes>().seqs().collect()
    }

    fn retimed_by(_: &State, fact: &VoteFact) -> Vec<Seq> {
        match fact {
            VoteFact::RoundBegun(proposal) | VoteFact::Decided { proposal, .. } => vec![*proposal],
            VoteFact::Opened { .. } | VoteFact::Cast { .. } => Vec::new(),
        }
    }

    fn timer(state: &State, subject: Seq, _: Timestamp) -> Option<Timer> {
        let proposal = state.get::<Votes>().get(subject)?;
        Some(Timer::reading("round", proposal.deadline, close_round).numbered(proposal.round.into()))
    }
}

impl Votes {
    pub fn get(&self, seq: Seq) -> Option<&Proposal> {
        self.open.get(seq)
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.open.iter().map(|(seq, _)| seq)
    }

    pub fn owed(&self) -> &Index<AgentName> {
        &self.owed
    }

    fn start_round(&mut self, seq: Seq, now: Timestamp) {
        let Some(proposal) = self.open.get_mut(seq) else { return };
        proposal.round += 1;
        proposal.deadline = now.plus_s(proposal.round_s);
        proposal.votes.clear();
        for voter in &proposal.ballot.voters {
            self.owed.insert(voter, seq);
        }
    }
}
