//! Putting a patch to those who ratify it.

use std::sync::Arc;

use osmos_model::{
    Code, Kind, Refusal, Room, Seq, body,
    record::Logged,
    team::{Evolved, Propose, ProtocolSet, Ratification, Who},
};

use super::patch::Amendment;
use crate::{Stop, Turn, gate::Viewer, turn::New};

impl Turn<'_> {
    pub(crate) fn propose_patch(&mut self, mut new: New) -> Result<Arc<Logged>, Stop> {
        let (Propose { patch, restore, .. }, state) = (body::read(&new.body)?, self.state());
        // Any agent can make a pair or a group, and so choose its voters.
        if new.room != Room::MAIN && !state.rules.team.rooms.contains_key(&new.room) {
            return Err(Refusal::invalid(
                "a patch is proposed in main, or in a room of the protocol",
                "leave out `to`, or give `room`",
            )
            .into());
        }
        let evolved = match (patch, restore) {
            (Some(patch), None) => Amendment { state, by: &new.from, within: &new.room }.apply(patch)?,
            (None, Some(version)) if new.room == Room::MAIN => {
                let earlier = self.version(version, state.roster.is_human(&new.from))?;
                new.marks.restores = Some(Box::new(earlier.clone()));
                state.rules.evolved.returned_to(earlier)
            }
            _ => {
                return Err(Refusal::invalid(
                    "this proposes no one change",
                    "give `patch`, or in main `restore`",
                )
                .into());
            }
        };
        if evolved == state.rules.evolved {
            return Err(Refusal::invalid("this changes nothing", "the protocol is like that already").into());
        }
        let proposer = state.roster.principal(&new.from);
        if let Some((seq, _)) =
            state.evolution.pending.iter().find(|(_, it)| state.roster.principal(&it.by) == proposer)
        {
            return Err(Refusal::new(
                Code::Throttled,
                format!("your patch {seq} still waits"),
                "wait until it is decided and tried",
            )
            .into());
        }

        // The team's rule sets the terms, whatever the draft says.
        new.body.retain(|name, _| ["patch", "restore", "reason"].contains(&name.as_str()));
        let (evolve, is_human) = (&state.rules.file.evolve, state.roster.is_human(&new.from));
        new.needs_human = evolve.rule == Ratification::Human && !is_human;
        if new.needs_human || is_human {
            return self.accept(new);
        }
        let is_voter =
            |it: &Viewer<'_>| it.agent.parent.is_none() && it.is_among(&evolve.voters) && it.is_in(&new.room);
        let named = Viewer::all(state).filter(is_voter);
        let voters = Who(named
            .filter(|it| !it.agent.human || !evolve.voters.0.contains(&"*".into()))
            .map(|it| it.name.to_string())
            .collect());
        if voters.is_empty() && !evolve.voters.is_empty() {
            return Err(Refusal::new(
                Code::Unreachable,
                "none of the team's voters is in this room",
                "propose it in main",
            )
            .into());
        }
        new.set("question", "Adopt this change to the protocol?");
        new.set("options", ["yes", "no"]);
        new.set("rule", evolve.rule);
        new.set("voters", voters);
        self.propose(new)
    }

    /// A version from before the team file last changed may hold what that file no longer allows.
    fn version(&self, seq: Seq, is_human: bool) -> Result<Evolved, Stop> {
        let set = match seq {
            Seq(0) => return Ok(Evolved::default()),
            _ if seq > self.base_head() || (!is_human && seq < self.state().evolution.file_since) => None,
            _ => self.event(seq)?.filter(|set| set.event.kind() == Kind::ProtocolSet),
        };
        let hint = "give the `version` of a `protocol.changed` since the team file last changed, or 0";
        let set =
            set.ok_or_else(|| Refusal::invalid(format!("there is no version {} to restore", seq.0), hint))?;
        Ok(body::read::<ProtocolSet>(&set.event.body)?.evolved)
    }
}
