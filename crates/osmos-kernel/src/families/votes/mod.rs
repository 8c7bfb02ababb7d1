//! The open proposals, and the votes of their current rounds.

mod decide;
mod vote;

use imbl::OrdMap;
use osmos_model::{
    AgentName, Kind, Refusal, Seq, Timestamp, body, consensus,
    record::{Ballot, Logged},
};
use serde::{Deserialize, Serialize};

use self::decide::close_round;
pub(crate) use self::{decide::strike_proposal, vote::propose};
use crate::core::{Family, Index, Rule, State, Table, Timer};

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

impl Family for Votes {
    type Soft = ();

    const RULES: &[Rule] = &[Rule::of(Kind::Proposal, vote::propose), Rule::of(Kind::Vote, vote::vote)];

    fn apply(&mut self, Logged { event, marks }: &Logged, _: &State) -> Result<(), Refusal> {
        let named = || event.cites("proposal").unwrap_or_default();
        match event.kind() {
            Kind::Proposal | Kind::ProtocolPropose => {
                // A change to the protocol that needs no vote has no ballot.
                let Some(ballot) = marks.ballot.as_deref() else { return Ok(()) };
                let consensus::Proposal { sealed, rounds, .. } = body::read(&event.body)?;
                let proposal = Proposal {
                    ballot: ballot.clone(),
                    is_sealed: sealed == Some(true),
                    round: 0,
                    rounds: rounds.unwrap_or(1),
                    round_s: marks.span_s.unwrap_or_default(),
                    deadline: event.time,
                    votes: OrdMap::new(),
                };
                self.open.insert(event.seq, proposal);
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
                for voter in voters {
                    self.owed.remove(&voter, named());
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn timed(state: &State) -> Vec<Seq> {
        state.get::<Votes>().seqs().collect()
    }

    fn retimed_by(_: &State, logged: &Logged) -> Vec<Seq> {
        Vec::from_iter(logged.event.cites("proposal"))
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
