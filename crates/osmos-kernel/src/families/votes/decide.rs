//! Counting a round, and saying what came of it.

use std::collections::BTreeMap;

use osmos_model::{
    Body, Kind, Seq, body, consensus, limits,
    record::{Rank, Source},
    text::clip,
};
use serde_json::json;

use super::{Proposal, VoteFact, Votes};
use crate::{
    core::{Logged, PendingEvent, Stop, Transaction, sources},
    families::dissent::{self, DissentFact},
};

/// Ends a proposal with no outcome.
pub(crate) fn strike_proposal(tx: &mut Transaction<'_>, proposal: &Logged, veto: Seq) {
    let Some(open) = tx.get::<Votes>().get(proposal.event.seq) else { return };
    let body = json!({"proposal": proposal.event.seq, "outcome": null, "round": open.round, "tally": {}, "dissent": [], "absent": [], "veto": veto});
    let mut new =
        PendingEvent::by_medium(Kind::Decision, &body).telling(open.ballot.voters.clone(), Rank::Addressed);
    new.return_to(&proposal.event.from);
    new.follow(proposal.event.seq, &proposal.event.room);
    tx.emit(new.stating(VoteFact::Decided { proposal: proposal.event.seq, outcome: None }));
}

/// Emits the decision, or with none and rounds to spare, starts the next round.
pub(super) fn close_round(tx: &mut Transaction<'_>, seq: Seq) -> Result<(), Stop> {
    let Some(open) = tx.get::<Votes>().get(seq) else { return Ok(()) };
    let winner = open.winner();
    let cast = || open.votes.values();
    let dissenting = cast().filter(|(choice, _)| Some(*choice) != winner).map(|(_, vote)| *vote);
    let events = tx.events([seq].into_iter().chain(dissenting).collect())?;
    let Some((proposal, dissent)) = events.split_first() else { return Ok(()) };
    let consensus::Proposal { options, .. } = body::read(&proposal.event.body)?;

    let count = |(index, option): (usize, &String)| {
        (option.clone(), cast().filter(|(choice, _)| *choice == index).count().into())
    };
    let tally: Body = options.iter().enumerate().map(count).collect();
    let absent: Vec<_> = open.ballot.voters.iter().filter(|voter| !open.votes.contains_key(*voter)).collect();
    let mut new = if winner.is_some() || open.round >= open.rounds {
        let outcome = winner.map(|index| options[index].clone());
        let mut decision = PendingEvent::by_medium(
            Kind::Decision,
            &json!({"proposal": seq, "outcome": outcome, "round": open.round}),
        );
        decision.quote("/outcome", sources(proposal, Some("options")));
        decision.return_to(&proposal.event.from);
        let choices = open.votes.iter().map(|(voter, (choice, _))| (voter, *choice));
        for (families, agree) in dissent::families_in(tx, choices) {
            decision.facts.add(DissentFact::Compared { families, agree, claim: None });
        }
        decision.stating(VoteFact::Decided { proposal: seq, outcome })
    } else {
        PendingEvent::by_medium(Kind::ProposalRound, &json!({"proposal": seq, "round": open.round + 1}))
            .stating(VoteFact::RoundBegun(seq))
    };
    new.set("tally", tally);
    new.quote("/tally", sources(proposal, Some("options")));
    add_dissent(&mut new, proposal, dissent);
    new.set("absent", absent);
    let present = open.ballot.voters.iter().filter(|voter| tx.roster().get(voter).is_some());
    let mut new = new.telling(present.cloned(), Rank::Addressed);
    new.follow(seq, &proposal.event.room);
    for (_, vote) in cast() {
        new.derive_from(*vote);
    }
    tx.emit(new);
    Ok(())
}

/// A sealed vote is opened here, so each counts as said in the proposal's room, and to its proposer.
fn add_dissent(new: &mut PendingEvent, proposal: &Logged, votes: &[std::sync::Arc<Logged>]) {
    let chars = limits::QUOTE_CHARS.min(limits::BODY_BYTES / 16 / votes.len().max(1));
    let entry = |vote: &Logged| {
        let event = &vote.event;
        let reason = vote.event.text("reason").map(|reason| clip(reason, chars));
        json!({"agent": event.from, "option": event.text("option"), "reason": reason, "vote": event.seq})
    };
    new.set("dissent", Vec::from_iter(votes.iter().map(|vote| entry(vote))));
    for (index, vote) in votes.iter().enumerate() {
        for field in ["option", "reason"] {
            let open = |source| Source {
                room: proposal.event.room.clone(),
                readers: vec![proposal.event.from.clone()],
                ..source
            };
            new.quote(
                format!("/dissent/{index}/{field}"),
                sources(vote, Some(field)).into_iter().map(open).collect(),
            );
        }
    }
}

impl Proposal {
    /// The option that has the votes that it needs, and more than any other.
    fn winner(&self) -> Option<usize> {
        let [(first, votes), (_, next)] = self.leaders();
        first.filter(|_| votes >= self.ballot.needed && votes > next)
    }

    /// Whether the round is over before its deadline. An open one is, once those yet to vote can't change it.
    pub(super) fn is_settled(&self) -> bool {
        let [(_, votes), (_, next)] = self.leaders();
        let left = self.ballot.voters.len() - self.votes.len();
        left == 0 || (!self.is_sealed && votes >= self.ballot.needed && votes > next + left)
    }

    /// The two options with the most votes, and how many they have.
    fn leaders(&self) -> [(Option<usize>, usize); 2] {
        let mut counts = BTreeMap::new();
        for (choice, _) in self.votes.values() {
            *counts.entry(*choice).or_insert(0) += 1;
        }
        let mut ranked: Vec<_> = counts.into_iter().map(|(choice, votes)| (Some(choice), votes)).collect();
        ranked.sort_by_key(|(_, votes)| std::cmp::Reverse(*votes));
        [0, 1].map(|place| ranked.get(place).copied().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use osmos_model::{AgentName, Timestamp};

    use super::super::Ballot;

    use super::*;

    /// Five voters, of whom three must agree. The first few have made these choices.
    fn proposal(choices: &[usize]) -> Proposal {
        let voters: Vec<AgentName> = ["a", "b", "c", "d", "e"].map(|name| name.parse().unwrap()).into();
        Proposal {
            votes: voters.iter().cloned().zip(choices.iter().map(|choice| (*choice, Seq(0)))).collect(),
            ballot: Ballot { voters, needed: 3 },
            is_sealed: false,
            round: 1,
            rounds: 1,
            round_s: 60,
            deadline: Timestamp::default(),
        }
    }

    #[test]
    fn a_round_ends_once_the_votes_to_come_could_not_change_it() {
        assert!(!proposal(&[0, 0, 1]).is_settled());
        assert!(proposal(&[0, 0, 0]).is_settled());
        assert_eq!(proposal(&[0, 0, 0]).winner(), Some(0));
    }

    #[test]
    fn a_sealed_round_waits_for_everyone() {
        assert!(!Proposal { is_sealed: true, ..proposal(&[0, 0, 0, 0]) }.is_settled());
    }

    #[test]
    fn the_most_votes_are_not_enough_without_the_quorum() {
        let split = proposal(&[0, 0, 1, 2, 3]);
        assert!(split.is_settled());
        assert_eq!(split.winner(), None);
    }
}
