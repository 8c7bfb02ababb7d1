//! Making a proposal, and voting on one.

use std::collections::BTreeSet;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq, body,
    consensus::{Proposal, Rule, Vote},
    limits,
    record::Rank,
    team::Who,
    text::grouped,
};

use super::{Ballot, VoteFact, Votes, decide::close_round};
use crate::{
    core::{Context, Effects, PendingEvent, Stop, Transaction, Viewer, span_s},
    families::questions,
};

/// The voters are fixed now, so that nobody who joins later can tip it.
pub(crate) fn propose(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let proposal: Proposal = body::read(&new.body)?;
    check_terms(&proposal)?;
    let round_s = span_s(Some(&new.body), "deadline_s", proposal.deadline_s, limits::DEADLINE_S)?;
    if cx.get::<Votes>().open.len() >= limits::PROPOSALS {
        let detail = format!("the space has {} open proposals", grouped(limits::PROPOSALS as u64));
        return Err(Refusal::new(Code::Throttled, detail, "wait for some to be decided").into());
    }
    let voters = voters(cx, &new, &cx.resolve_who(&proposal.voters.clone().unwrap_or_default())?)?;
    let needed = votes_needed(&proposal, voters.len())?;
    new.set("voters", &voters);
    new.mail(voters.clone(), Rank::Addressed);
    new.facts.add(VoteFact::Opened {
        ballot: Ballot { voters, needed },
        is_sealed: proposal.sealed == Some(true),
        rounds: proposal.rounds.unwrap_or(1),
        round_s,
    });
    Ok(Effects::accept(new))
}

/// A subagent is its parent's second voice, so it never has a vote.
fn voters(cx: &Context<'_>, new: &PendingEvent, who: &Who) -> Result<Vec<AgentName>, Refusal> {
    let viewers = || Viewer::all(cx.state());
    let can_vote = |viewer: &Viewer<'_>| {
        viewer.agent.parent.is_none()
            && viewer.can_post(&Kind::Vote.into())
            && viewer.can_read(&new.heading())
    };
    let is_named = |viewer: &Viewer<'_>| who.0.iter().any(|name| *name == **viewer.name);
    if let Some(unable) = viewers().find(|viewer| is_named(viewer) && !can_vote(viewer)) {
        let detail = format!("{} could not vote on this in {}", unable.name, new.room);
        return Err(Refusal::new(
            Code::Unreachable,
            detail,
            "a voter is no subagent, reads `proposal` in that room, and may post `vote`",
        ));
    }
    let is_meant = |viewer: &Viewer<'_>| match viewer.name {
        _ if is_named(viewer) => true,
        name if *name == AgentName::ADMIN || cx.kernel().has_left(name, cx.now) => false,
        _ if who.is_empty() => !viewer.agent.human,
        _ => viewer.is_among(who),
    };
    let voters: Vec<_> = viewers()
        .filter(|viewer| is_meant(viewer) && can_vote(viewer))
        .map(|viewer| viewer.name.clone())
        .collect();
    match voters.len() {
        0 => Err(Refusal::new(
            Code::Unreachable,
            "nobody could vote on this",
            "name `voters` who read `proposal` and may post `vote`",
        )),
        count if count > limits::LINKS => Err(Refusal::new(
            Code::TooLarge,
            format!("this has {count} voters"),
            format!("name at most {}", limits::LINKS),
        )),
        _ => Ok(voters),
    }
}

/// A vote that comes after the decision changes nothing, and is kept for its reason.
pub(super) fn vote(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let Vote { proposal: seq, option, .. } = body::read(&new.body)?;
    let cited = cx.cited(&new.from, seq)?;
    let Some(ballot) = VoteFact::ballot_in(&cited.facts) else {
        let detail = format!("{seq} is a {}, not a proposal", cited.event.r#type);
        return Err(Refusal::invalid(detail, "give the seq of a `proposal`").into());
    };
    if !ballot.voters.contains(&new.from) {
        let hint = "post a message, if you have something to add";
        return Err(Refusal::new(Code::Denied, format!("you are not among the voters on {seq}"), hint).into());
    }
    let option = questions::check_option(cx, &new.from, seq, option)?;
    let proposal = cx.event(seq)?;
    let is_sealed = proposal.as_ref().is_some_and(|it| it.event.body.get("sealed") == Some(&true.into()));
    cast(cx, &mut new, seq, &option)?;
    new.set("proposal", seq);
    new.set("option", option);
    new.derive_from(seq);

    let open = cx.get::<Votes>().get(seq);
    new.room = match open {
        Some(open) if open.is_sealed => Room::pair(&new.from, &new.from),
        None if is_sealed => Room::pair(&new.from, &cited.event.from),
        _ => cited.event.room.clone(),
    };
    if open.is_none() {
        new.set("late", true);
        new.mail([cited.event.from.clone()], Rank::Addressed);
    }
    Ok(Effects::accept(new).then(move |tx, _| close_if_settled(tx, seq)))
}

/// A voter who answers a proposal with one of its options has voted for that.
pub(crate) fn count_answer(
    cx: &Context<'_>,
    answer: &mut PendingEvent,
    seq: Seq,
    option: &str,
) -> Result<(), Stop> {
    match cx.get::<Votes>().get(seq).filter(|open| open.ballot.voters.contains(&answer.from)) {
        Some(open) if open.is_sealed => {
            let detail = format!("the votes on {seq} are sealed, and others could read an answer");
            Err(Refusal::invalid(detail, "post a `vote`, and then answer with no option").into())
        }
        Some(_) => cast(cx, answer, seq, option),
        None => Ok(()),
    }
}

pub(crate) fn close_if_settled(tx: &mut Transaction<'_>, seq: Seq) -> Result<(), Stop> {
    if tx.get::<Votes>().get(seq).is_some_and(super::Proposal::is_settled) {
        close_round(tx, seq)?;
    }
    Ok(())
}

fn cast(cx: &Context<'_>, new: &mut PendingEvent, seq: Seq, option: &str) -> Result<(), Stop> {
    let seen = cx.event(seq)?.and_then(|proposal| cx.reader(&new.from).ok()?.see(&proposal));
    let options = seen.and_then(|seen| seen.body.get("options")?.as_array().cloned());
    let hidden = || {
        Refusal::new(
            Code::Denied,
            format!("you can't read the options of {seq}"),
            "ask the admin to widen your `fields`",
        )
    };
    let choice =
        options.and_then(|options| options.iter().position(|other| *other == *option)).ok_or_else(hidden)?;
    new.facts.add(VoteFact::Cast { proposal: seq, choice });
    Ok(())
}

fn check_terms(Proposal { options, rounds, .. }: &Proposal) -> Result<(), Refusal> {
    // Each becomes the name of a field, in the tally.
    let is_label = |option: &String| {
        !option.trim().is_empty() && option.len() <= limits::LABEL_BYTES && option != body::RESERVED_NAME
    };
    let distinct = options.iter().map(|option| option.trim().to_lowercase()).collect::<BTreeSet<_>>().len();
    if !(2..=limits::OPTIONS).contains(&options.len())
        || distinct < options.len()
        || !options.iter().all(is_label)
    {
        let hint =
            format!("give 2 to {} that differ, each of up to {} bytes", limits::OPTIONS, limits::LABEL_BYTES);
        let code = if options.len() > limits::OPTIONS { Code::TooLarge } else { Code::Invalid };
        return Err(Refusal::new(code, format!("these {} `options` can't be voted on", options.len()), hint));
    }
    if rounds.is_some_and(|rounds| !(1..=limits::VOTE_ROUNDS).contains(&rounds)) {
        return Err(Refusal::invalid(
            "`rounds` is out of range",
            format!("use 1 to {}", limits::VOTE_ROUNDS),
        ));
    }
    Ok(())
}

/// Of all the voters, and not of those who vote, so that silence never decides.
fn votes_needed(Proposal { rule, threshold, .. }: &Proposal, voters: usize) -> Result<usize, Refusal> {
    let usual = if threshold.is_some() { Rule::Threshold } else { Rule::Majority };
    match (rule.unwrap_or(usual), *threshold) {
        (Rule::Majority, None) => Ok(voters / 2 + 1),
        (Rule::Unanimity, None) => Ok(voters),
        // Less a little, because 0.7 of 10 is a hair over 7.
        (Rule::Threshold, Some(share)) if share > 0.0 && share < 1.0 => {
            Ok(((share * voters as f64 - 1e-9).ceil() as usize).max(1))
        }
        (Rule::Threshold, Some(count)) if count.fract() == 0.0 && (1.0..=voters as f64).contains(&count) => {
            Ok(count as usize)
        }
        (Rule::Threshold, _) => Err(Refusal::invalid(
            "this `threshold` can't be met",
            format!("give a number of votes from 1 to {voters}, or a share below 1"),
        )),
        _ => Err(Refusal::invalid("only the rule `threshold` takes a `threshold`", "leave out one of them")),
    }
}
