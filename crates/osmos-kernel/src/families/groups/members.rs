//! Forming a group, changing who is in it, and ending it.

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq,
    api::Outcome,
    body,
    group::{Dissolve, Form, InGroup, Recruit, Release},
    limits,
    medium::GroupJoined,
    record::Rank,
    registry,
    text::{clip, grouped, listed},
};
use serde_json::json;

use super::{
    Group, GroupFact, Groups,
    command::{check_commands, commands, follow_command},
};
use crate::{
    core::{Context, Effects, Logged, PendingEvent, Stop, Transaction, sources},
    families::{
        routing,
        tasks::{self, TaskFact, Tasks},
    },
};

pub(super) fn form_group(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let form: Form = body::read(&new.body)?;
    let roster = cx.roster();
    let former = cx.roster().principal(&new.from).clone();
    let lead = form.lead.as_deref().map_or(Ok(former.clone()), |typed| cx.principal_named(typed))?;
    let named: Vec<_> =
        form.members.iter().flatten().map(|typed| cx.principal_named(typed)).collect::<Result<_, _>>()?;
    let former = Some(former).filter(|former| !roster.is_human(former) && form.under.is_none());
    if let Some(task) = form.task {
        check_own_task(cx, &new.from, task)?;
        new.set("task", task);
        new.derive_from(task);
    }
    if let Some(under) = form.under {
        check_part(cx, &new.from, under, &lead)?;
        new.set("under", under);
        new.follow(under, &Room::of_group(under));
    } else if !new.room_is_chosen && new.room.as_pair().is_some() {
        new.room = Room::MAIN;
    }

    Ok(found(cx, new, &lead, form.under, form.task)?.then(move |tx, formed| {
        let seq = formed.event.seq;
        let by = &formed.event.from;
        for agent in former.into_iter().chain(named) {
            enlist(tx, seq, &agent, by, "")?;
        }
        for class in form.classes.iter().flatten() {
            enlist_for(tx, seq, class, by)?;
        }
        Ok(())
    }))
}

/// Posts the event that forms a group, and tells its lead.
pub(crate) fn found(
    cx: &Context<'_>,
    mut new: PendingEvent,
    lead: &AgentName,
    under: Option<Seq>,
    task: Option<Seq>,
) -> Result<Effects, Stop> {
    if cx.get::<Groups>().open.len() >= limits::GROUPS {
        let detail = format!("the space has {} open groups", grouped(limits::GROUPS as u64));
        return Err(Refusal::new(Code::Throttled, detail, "dissolve some first").into());
    }
    new.set("lead", lead);
    new.facts.add(GroupFact::Formed { lead: lead.clone(), under, task });
    let lead = lead.clone();
    Ok(Effects::accept(new).then(move |tx, formed| {
        if formed.event.from != lead {
            tx.emit(joining(formed.event.seq, &lead, true));
        }
        Ok(())
    }))
}

fn check_own_task(cx: &Context<'_>, sender: &AgentName, seq: Seq) -> Result<(), Stop> {
    tasks::cited_task(cx, sender, seq)?;
    match cx.get::<Tasks>().get(seq) {
        Some(task)
            if task.maker == *sender || task.holder() == Some(sender) || cx.roster().is_human(sender) =>
        {
            Ok(())
        }
        Some(_) => {
            Err(Refusal::new(Code::NotHolder, format!("you neither hold nor made {seq}"), "take it first")
                .into())
        }
        None => Err(tasks::ended(cx, sender, seq, Code::NotHolder)?.into()),
    }
}

/// A part is led by a member of the whole, so that each lead has no more below it than its span.
fn check_part(cx: &Context<'_>, sender: &AgentName, under: Seq, lead: &AgentName) -> Result<(), Refusal> {
    let groups = cx.get::<Groups>();
    let depth = cx.team().limits.depth;
    match groups.get(under).filter(|_| commands(cx, sender, under)) {
        None => Err(Refusal::new(
            Code::Denied,
            format!("you don't lead a group {under}"),
            "ask its lead, or leave out `under`",
        )),
        Some(whole) if !whole.members.contains_key(lead) => {
            Err(Refusal::invalid(format!("{lead} is not in {under}"), "name one of its members as `lead`"))
        }
        Some(_) if groups.chain(under).count() >= depth as usize => Err(Refusal::new(
            Code::Throttled,
            format!("{under} is {depth} levels deep"),
            "the cap is `depth` in [limits]",
        )),
        Some(_) => Ok(()),
    }
}

/// The group that a draft acts in. The draft goes to its room.
pub(crate) fn follow_group<'a>(
    cx: &'a Context<'_>,
    new: &mut PendingEvent,
) -> Result<(Seq, &'a Group), Stop> {
    let InGroup { group: named } = body::read(&new.body)?;
    let viewer = cx.reader(&new.from)?.viewer;
    let named = named.or(new.room.as_group());
    let groups = cx.get::<Groups>();
    let is_meant = |(seq, group): &(Seq, &Group)| match named {
        Some(named) => *seq == named && viewer.is_in(&Room::of_group(named)),
        None => viewer.agent.human || group.members.contains_key(viewer.principal()),
    };
    let (seq, group) = match groups.iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => only,
        [] => {
            return Err(Refusal::new(
                Code::Denied,
                "you are in no such open group",
                "a fresh brief lists yours",
            )
            .into());
        }
        ref many => {
            return Err(Refusal::invalid(
                "you are in several groups",
                format!("name one in `group`: {}", listed(many.iter().take(8).map(|(seq, _)| seq))),
            )
            .into());
        }
    };
    new.body.shift_remove("incident");
    new.set("group", seq);
    new.room = Room::of_group(seq);
    new.derive_from(seq);
    Ok((seq, group))
}

pub(super) fn recruit(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, _) = follow_command(cx, &mut new)?;
    let Recruit { agent, class, .. } = body::read(&new.body)?;
    Ok(Effects::accept(new).then(move |tx, recruited| {
        match (agent, class) {
            (Some(typed), None) => {
                enlist(tx, seq, &tx.principal_named(&typed)?, &recruited.event.from, "")?;
            }
            (None, Some(class)) => enlist_for(tx, seq, &class, &recruited.event.from)?,
            _ => {
                return Err(Refusal::invalid(
                    "this doesn't say whom to recruit",
                    "give one of `agent` and `class`",
                )
                .into());
            }
        }
        Ok(())
    }))
}

fn enlist_for(tx: &mut Transaction<'_>, seq: Seq, class: &str, by: &AgentName) -> Result<(), Refusal> {
    let outsiders = tasks::workers(tx.kernel(), tx.now)
        .map(|worker| worker.name)
        .filter(|name| !is_member(tx, seq, name));
    let nobody =
        || Refusal::new(Code::Unreachable, "no agent that takes tasks is left to recruit", "ask for fewer");
    let (agent, why) = routing::most_skilled(tx, &registry::class(class), outsiders).ok_or_else(nobody)?;
    enlist(tx, seq, &agent, by, &why)
}

pub(crate) fn is_member(cx: &Context<'_>, seq: Seq, agent: &AgentName) -> bool {
    cx.get::<Groups>().get(seq).is_some_and(|group| group.members.contains_key(agent))
}

pub(crate) fn enlist(
    tx: &mut Transaction<'_>,
    seq: Seq,
    agent: &AgentName,
    by: &AgentName,
    why: &str,
) -> Result<(), Refusal> {
    let Some(group) = tx.get::<Groups>().get(seq).filter(|_| !is_member(tx, seq, agent)) else {
        return Ok(());
    };
    let span = tx.team().limits.span;
    if group.members.len() > span as usize {
        let detail = format!("{} would have more than {span} agents to lead", group.lead);
        return Err(Refusal::new(
            Code::Throttled,
            detail,
            "form a group `under` this one, with a member as its lead; the cap is `span` in [limits]",
        ));
    }
    let mut joined = joining(seq, agent, false);
    joined.to.retain(|told| told != by);
    joined.core.mail.retain(|(told, _)| told != by);
    if !why.is_empty() {
        routing::explain(&mut joined, seq, &format!(" {why}"));
    }
    tx.emit(joined);
    Ok(())
}

pub(super) fn release_member(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = follow_group(cx, &mut new)?;
    let Release { agent, .. } = body::read(&new.body)?;
    let agent = cx.principal_named(agent.as_deref().unwrap_or(&new.from))?;
    if agent != new.from {
        check_commands(cx, &new.from, seq)?;
    }
    let tasks = cx.get::<Tasks>();
    let work =
        tasks.held_by(&agent).chain(tasks.delegated_to(&agent)).find(|(_, task)| task.room == new.room);
    let refusal = match work {
        _ if !is_member(cx, seq, &agent) => {
            Refusal::invalid(format!("{agent} is not in {seq}"), "name one of its members")
        }
        _ if agent == group.lead => Refusal::new(
            Code::Conflict,
            format!("{agent} leads {seq}"),
            "hand over the command first, or dissolve it",
        ),
        Some((task, _)) => Refusal::new(
            Code::Conflict,
            format!("{agent} has the group's task {task}"),
            "have that finished, dispatched or cancelled first",
        ),
        None => {
            new.set("agent", &agent);
            new.mail([group.lead.clone()], Rank::Addressed);
            // Once it is out, it can't read the event that says so.
            new.return_to(&agent);
            return Ok(Effects::accept(new.stating(GroupFact::Left { group: seq, agent })));
        }
    };
    Err(refusal.into())
}

pub(super) fn dissolve(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = follow_command(cx, &mut new)?;
    let Dissolve { .. } = body::read(&new.body)?;
    new.mail(group.members.keys().cloned(), Rank::Addressed);
    new.room = group.home.clone();
    new.facts.add(GroupFact::Ended(seq));
    Ok(Effects::after(move |tx| {
        wind_up(tx, seq);
        Ok(Effects::accept(new))
    }))
}

/// Ends the groups that were formed around the task that `ending` has ended. Its result is their summary.
pub(super) fn end_groups_with(tx: &mut Transaction<'_>, ending: &Logged) {
    let Some((task, _)) = TaskFact::closed_in(&ending.facts) else { return };
    for seq in tx.get::<Groups>().by_task.get(&task).collect::<Vec<_>>() {
        end_group(tx, seq, Some(ending));
    }
}

fn end_group(tx: &mut Transaction<'_>, seq: Seq, ending: Option<&Logged>) {
    wind_up(tx, seq);
    let Some(group) = tx.get::<Groups>().get(seq) else { return };
    let mut ended = PendingEvent::by_medium(Kind::GroupEnded, &json!({"group": seq}))
        .telling(group.members.keys().cloned(), Rank::Addressed);
    ended.facts.add(GroupFact::Ended(seq));
    ended.room = group.home.clone();
    ended.parents = vec![seq];
    if let Some(ending) = ending {
        let said = ["result", "reason", "text"]
            .into_iter()
            .find_map(|field| Some((field, ending.event.body.get(field)?)));
        let (field, said) =
            said.map_or(("result", String::new()), |(field, said)| (field, body::text_of(said)));
        ended.write("summary", &clip(&said, limits::QUOTE_CHARS), sources(ending, Some(field)));
        ended.derive_from(ending.event.seq);
    }
    tx.emit(ended);
}

/// Ends the groups under this one, and the tasks in its room.
fn wind_up(tx: &mut Transaction<'_>, seq: Seq) {
    let state = tx.state();
    let room = Room::of_group(seq);
    let parts: Vec<_> = state
        .get::<Groups>()
        .iter()
        .filter(|(_, part)| part.under == Some(seq))
        .map(|(part, _)| part)
        .collect();
    let tasks: Vec<_> =
        state.get::<Tasks>().after(seq).filter(|(_, task)| task.room == room).map(|(task, _)| task).collect();
    for part in parts {
        end_group(tx, part, None);
    }
    // The latest first, or a task would fail for coming after one that is cancelled.
    for task in tasks.into_iter().rev() {
        tasks::close_task(tx, task, Outcome::Cancelled, &format!("its group {seq} has ended"));
    }
}

pub(super) fn joining(seq: Seq, agent: &AgentName, lead: bool) -> PendingEvent {
    let room = Room::of_group(seq);
    let verb = if lead { "leads" } else { "has joined" };
    let mut new =
        PendingEvent::by_medium(Kind::GroupJoined, &GroupJoined { group: seq, agent: agent.clone(), lead })
            .saying(format!("{agent} {verb} the group {seq}, whose room is {room}."))
            .telling([agent.clone()], Rank::Addressed);
    new.follow(seq, &room);
    new.stating(GroupFact::Joined { group: seq, agent: agent.clone(), leads: lead })
}
