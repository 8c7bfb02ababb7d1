//! Putting a patch to those who ratify it.

use osmos_model::{
    Code, Kind, Refusal, Room, Seq, body,
    team::{Evolved, Propose, ProtocolSet, Ratification, Who},
};

use super::{Evolution, EvolutionFact, patch::Amendment};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Viewer},
    families::votes,
};

pub(super) fn propose_patch(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Propose { patch, restore, .. } = body::read(&new.body)?;
    let state = cx.state();
    // Any agent can make a pair or a group, and so choose its voters.
    if new.room != Room::MAIN && !state.rules.team.rooms.contains_key(&new.room) {
        return Err(Refusal::invalid(
            "a patch is proposed in main, or in a room of the protocol",
            "leave out `to`, or give `room`",
        )
        .into());
    }
    let evolved = match (patch, restore) {
        (Some(patch), None) => {
            new.facts.add(EvolutionFact::Proposed { patch: Some(Box::new(patch.clone())), restores: None });
            Amendment { state, by: &new.from, within: &new.room }.apply(patch)?
        }
        (None, Some(version)) if new.room == Room::MAIN => {
            let earlier = earlier_version(cx, version, state.roster.is_human(&new.from))?;
            new.facts.add(EvolutionFact::Proposed { patch: None, restores: Some(Box::new(earlier.clone())) });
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
        state.get::<Evolution>().pending.iter().find(|(_, it)| state.roster.principal(&it.by) == proposer)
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
    let evolve = &state.rules.file.evolve;
    let is_human = state.roster.is_human(&new.from);
    new.needs_human = evolve.rule == Ratification::Human && !is_human;
    if new.needs_human || is_human {
        return Ok(Effects::accept(new));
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
    votes::propose(cx, new)
}

/// A version from before the team file last changed may hold what that file no longer allows.
fn earlier_version(cx: &Context<'_>, seq: Seq, is_human: bool) -> Result<Evolved, Stop> {
    let set = match seq {
        Seq(0) => return Ok(Evolved::default()),
        _ if seq > cx.base_head() || (!is_human && seq < cx.get::<Evolution>().file_since) => None,
        _ => cx.event(seq)?.filter(|set| set.event.kind() == Kind::ProtocolSet),
    };
    let hint = "give the `version` of a `protocol.changed` since the team file last changed, or 0";
    let set =
        set.ok_or_else(|| Refusal::invalid(format!("there is no version {} to restore", seq.0), hint))?;
    Ok(body::read::<ProtocolSet>(&set.event.body)?.evolved)
}

/// Work that was begun in a closed room can still be finished there.
pub(super) fn check_room_is_open(cx: &Context<'_>, new: &PendingEvent) -> Result<(), Refusal> {
    let state = cx.state();
    let kind = new.r#type.kind();
    let is_exempt = || {
        kind.winds_down()
            || matches!(kind, Kind::TaskTake | Kind::Reply | Kind::Vote)
            || state.roster.is_human(&new.from)
    };
    if state.rules.evolved.closed.contains(&new.room)
        && !state.rules.file.rooms.contains_key(&new.room)
        && !is_exempt()
    {
        return Err(Refusal::new(Code::Denied, format!("the room {} is closed", new.room), "post in main"));
    }
    Ok(())
}
