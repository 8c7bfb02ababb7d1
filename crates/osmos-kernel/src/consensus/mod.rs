//! The open proposals, and the votes of their current rounds.

mod decide;
mod vote;

use imbl::OrdMap;
use osmos_model::{
    AgentName, Kind, Refusal, Seq, Timestamp, body, consensus,
    record::{Ballot, Logged},
};
use serde::{Deserialize, Serialize};

use crate::{
    table::{Index, Table},
    timer::Timer,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Proposals {
    open: Table<Proposal>,
    /// The proposals on which each agent has yet to vote in this round.
    owed: Index<AgentName>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Proposal {
    ballot: Ballot,
    is_sealed: bool,
    round: u32,
    rounds: u32,
    round_s: u64,
    deadline: Timestamp,
    /// Each voter's latest choice, and its vote.
    votes: OrdMap<AgentName, (usize, Seq)>,
}

impl Proposals {
    pub(crate) fn get(&self, seq: Seq) -> Option<&Proposal> {
        self.open.get(seq)
    }

    pub(crate) fn seqs(&self) -> impl Iterator<Item = Seq> {
        self.open.iter().map(|(seq, _)| seq)
    }

    pub(crate) fn owed(&self) -> &Index<AgentName> {
        &self.owed
    }

    pub(crate) fn timer(&self, seq: Seq) -> Option<(Timer, Timestamp)> {
        self.get(seq).map(|proposal| (Timer::Round(proposal.round), proposal.deadline))
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged) -> Result<(), Refusal> {
        let named = || event.cites("proposal").unwrap_or_default();
        match event.kind() {
            Kind::Proposal | Kind::ProtocolPropose if marks.ballot.is_some() => {
                let consensus::Proposal { sealed, rounds, .. } = body::read(&event.body)?;
                let proposal = marks.ballot.as_ref().map(|ballot| Proposal {
                    ballot: Ballot::clone(ballot),
                    is_sealed: sealed == Some(true),
                    round: 0,
                    rounds: rounds.unwrap_or(1),
                    round_s: marks.span_s.unwrap_or_default(),
                    deadline: event.time,
                    votes: OrdMap::new(),
                });
                proposal.into_iter().for_each(|proposal| self.open.insert(event.seq, proposal));
                self.start_round(event.seq, event.time);
            }
            Kind::Vote => {
                if let (Some(proposal), Some(choice)) = (self.open.get_mut(named()), marks.choice) {
                    proposal.votes.insert(event.from.clone(), (choice, event.seq));
                    self.owed.remove(&event.from, named());
                }
            }
            Kind::ProposalRound => self.start_round(named(), event.time),
            Kind::Decision => {
                let voters =
                    self.open.remove(named()).into_iter().flat_map(|proposal| proposal.ballot.voters);
                voters.for_each(|voter| self.owed.remove(&voter, named()));
            }
            _ => {}
        }
        Ok(())
    }

    fn start_round(&mut self, seq: Seq, now: Timestamp) {
        let Some(proposal) = self.open.get_mut(seq) else { return };
        (proposal.round, proposal.deadline) = (proposal.round + 1, now.plus_s(proposal.round_s));
        proposal.votes.clear();
        proposal.ballot.voters.iter().for_each(|voter| self.owed.insert(voter, seq));
    }
}
