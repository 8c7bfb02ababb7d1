//! What a lead may do, how command passes on, and the way up from a member to a human.

use osmos_model::{
    AgentName, Code, Draft, Kind, Refusal, Room, Seq, body,
    group::{Assignment, Dispatch, Escalate, Handover, Plan},
    limits,
    medium::{Ack, Notice},
    record::Rank,
};
use serde_json::json;

use super::{
    Group, GroupFact, Groups,
    members::{follow_group, is_member, joining},
};
use crate::{
    core::{Context, Effects, PendingEvent, Seen, Stop, Transaction, span_s},
    families::{
        questions,
        talk::{self, Talk, TalkFact},
        tasks::{self, Owes, Stage, Tasks},
    },
};

/// Whether `agent` leads the group or one above it. A human may always step in.
pub(crate) fn commands(cx: &Context<'_>, agent: &AgentName, group: Seq) -> bool {
    cx.state().commands(agent, &Room::of_group(group))
}

pub(super) fn check_commands(cx: &Context<'_>, agent: &AgentName, seq: Seq) -> Result<(), Refusal> {
    match cx.get::<Groups>().get(seq).filter(|_| !commands(cx, agent, seq)) {
        Some(group) => Err(Refusal::new(
            Code::Denied,
            format!("{} leads {seq}", group.lead),
            "ask the lead, with group.escalate",
        )),
        None => Ok(()),
    }
}

/// As [`follow_group`], for what only a lead may do.
pub(crate) fn follow_command<'a>(
    cx: &'a Context<'_>,
    new: &mut PendingEvent,
) -> Result<(Seq, &'a Group), Stop> {
    let (seq, group) = follow_group(cx, new)?;
    check_commands(cx, &new.from, seq)?;
    Ok((seq, group))
}

pub(crate) fn member_of(cx: &Context<'_>, seq: Seq, typed: &str) -> Result<AgentName, Refusal> {
    let agent = cx.principal_named(typed)?;
    let outsider = || {
        Refusal::new(
            Code::Unreachable,
            format!("{agent} is not in the group {seq}"),
            "the lead can add it, with group.recruit",
        )
    };
    if is_member(cx, seq, &agent) { Ok(agent) } else { Err(outsider()) }
}

pub(super) fn plan(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = follow_command(cx, &mut new)?;
    let assignments = body::read::<Plan>(&new.body)?.assignments.unwrap_or_default();
    if assignments.len() > limits::HYPOTHESES {
        let hint =
            format!("make at most {}, and leave the rest to groups under this one", limits::HYPOTHESES);
        return Err(Refusal::new(Code::TooLarge, "the plan has too many assignments", hint).into());
    }
    for kept in assignments.iter().filter_map(|it| it.task) {
        if tasks::cited_task(cx, &new.from, kept)?.event.room != new.room {
            return Err(Refusal::invalid(
                format!("{kept} is not one of the group's tasks"),
                "leave out `task` to make a new assignment",
            )
            .into());
        }
    }
    new.mail(group.members.keys().cloned(), Rank::Addressed);
    new.facts.add(GroupFact::Planned(seq));
    if let Some(last) = group.plan {
        new.derive_from(last);
    }
    Ok(Effects::after(move |tx| {
        for (index, assignment) in assignments.iter().enumerate().filter(|(_, it)| it.task.is_none()) {
            give_order(tx, &mut new, seq, index, assignment)?;
        }
        Ok(Effects::accept(new))
    }))
}

/// Delegates one of a plan's assignments, and writes its task into the plan.
fn give_order(
    tx: &mut Transaction<'_>,
    plan: &mut PendingEvent,
    group: Seq,
    index: usize,
    assignment: &Assignment,
) -> Result<(), Stop> {
    let Assignment { agent, title, class, deadline_s, .. } = assignment;
    let mut order =
        Draft::new(Kind::Delegate, json!({"title": title, "class": class, "deadline_s": deadline_s}));
    order.drop_nulls();
    order.to = vec![member_of(tx, group, agent)?.to_string()];
    order.room = Some(plan.room.to_string());
    let order = tx.post_one(&plan.from, &order)?;

    if let Some(written) =
        plan.body.get_mut("assignments").and_then(|all| all.get_mut(index)?.as_object_mut())
    {
        if let Some(seconds) = deadline_s {
            written.insert("due".into(), tx.wall_now().plus_s(*seconds).to_second().into());
        }
        written.insert("task".into(), order.event.seq.into());
    }
    Ok(())
}

pub(super) fn dispatch(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (group, _) = follow_command(cx, &mut new)?;
    let Dispatch { task: seq, agent, .. } = body::read(&new.body)?;
    let agent = member_of(cx, group, &agent)?;
    let cited = tasks::cited_task(cx, &new.from, seq)?;
    let Some(task) = cx.get::<Tasks>().get(seq) else {
        return Err(tasks::ended(cx, &new.from, seq, Code::Taken)?.into());
    };
    let viewer = cx.reader(&agent)?.viewer;
    let refusal = match &task.stage {
        _ if cited.event.room != new.room => Refusal::new(
            Code::Denied,
            format!("{seq} is not one of the group's tasks"),
            "a lead dispatches those in its group's room",
        ),
        // A lead chooses who works, and not who judges.
        _ if !(viewer.can_post(&Kind::TaskTake.into()) && viewer.can_read(&task.heading()))
            || (task.owes == Owes::Verdict && !task.is_open_to(&viewer)) =>
        {
            Refusal::new(Code::Unreachable, format!("{agent} could not take {seq}"), "choose another member")
        }
        Stage::Held { by, .. } if !task.repeatable => Refusal::new(
            Code::Conflict,
            format!("{by} holds {seq}, which is unsafe to repeat"),
            "have it finished, released or cancelled",
        ),
        Stage::AwaitingHuman | Stage::InReview | Stage::Accepted | Stage::InPhase(_) => {
            Refusal::new(Code::Conflict, format!("{seq} waits for a review or a human"), "let that end first")
        }
        Stage::Ready { .. } | Stage::Routing | Stage::Blocked { .. } | Stage::Held { .. } => {
            let stop =
                task.holder().map(|holder| format!(" {holder} no longer holds it.")).unwrap_or_default();
            let assignment = tasks::assignment(
                cx,
                seq,
                Some(&agent),
                format!("{} has assigned the task {seq} to {agent}.{stop}", new.from),
            );
            new.set("task", seq);
            questions::drop_escalation_of(cx, seq, &mut new);
            new.set("agent", agent);
            return Ok(Effects::accept(new).then_emit(assignment));
        }
    };
    Err(refusal.into())
}

pub(super) fn hand_over(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = follow_command(cx, &mut new)?;
    let Handover { agent, briefing, deadline_s, .. } = body::read(&new.body)?;
    let successor = member_of(cx, seq, &agent)?;
    if briefing.trim().is_empty() || successor == group.lead {
        return Err(Refusal::invalid(
            "a handover is a briefing for a member other than the lead",
            "give `agent` and `briefing`",
        )
        .into());
    }
    if !cx.reader(&successor)?.viewer.can_post(&Kind::GroupAccept.into()) {
        return Err(Refusal::new(
            Code::Unreachable,
            format!("{successor} may not post group.accept"),
            "choose another member",
        )
        .into());
    }
    let deadline_s = span_s(Some(&new.body), "deadline_s", deadline_s, limits::COMMAND_S)?;
    new.facts.add(TalkFact::Requested { deadline_s, climbs: None });
    new.facts.add(GroupFact::HandoverOffered(seq));
    new.set("agent", &successor);
    new.to = vec![successor];
    talk::ask(cx, new)
}

pub(super) fn take_command(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, group) = follow_group(cx, &mut new)?;
    let Some((handover, _)) =
        group.successor(cx.get::<Talk>()).filter(|(_, successor)| **successor == new.from)
    else {
        let hint = "a lead offers it with group.handover, which a reply or its deadline ends";
        return Err(
            Refusal::new(Code::Denied, format!("the command of {seq} is not on offer to you"), hint).into()
        );
    };
    if cx.state().mail.is_unread(&new.from, handover) {
        let reader = cx.reader(&new.from)?;
        let hint = "read it; if you take the command, try again with this `receipt` as `ack`";
        let mut refusal =
            Refusal::new(Code::StaleView, format!("you have not read the briefing {handover}"), hint);
        refusal.facts.claims.extend(cx.event(handover)?.and_then(|it| reader.see(&it)).map(Seen::into_event));
        refusal.facts.receipt =
            Some(reader.receipt(&Ack { shown: vec![handover], head: cx.base_head(), ..Ack::default() }));
        return Err(refusal.into());
    }
    new.set("event", handover);
    new.derive_from(handover);
    new.facts.add(TalkFact::Replied(handover));
    new.facts.add(GroupFact::Joined { group: seq, agent: new.from.clone(), leads: true });
    new.mail(group.members.keys().cloned(), Rank::Addressed);
    new.return_to(&group.lead);
    Ok(Effects::accept_checked(new))
}

/// Gives each group that `agent` leads a new lead, in the commit that removes it.
pub(super) fn replace_lead(tx: &mut Transaction<'_>, agent: &AgentName) {
    let state = tx.state();
    let groups = tx.get::<Groups>();
    let heir = |(seq, group): (Seq, &Group)| {
        let mut members: Vec<_> = group.members.iter().map(|(member, since)| (since, member)).collect();
        members.sort();
        let successor = group.successor(state.get::<Talk>()).map(|(_, successor)| successor);
        let mut heirs = successor
            .into_iter()
            .chain(members.into_iter().map(|(_, member)| member))
            .chain(groups.chain(seq));
        let mut joined = joining(
            seq,
            heirs
                .find(|heir| *heir != agent && state.roster.get(heir).is_some())
                .unwrap_or(&AgentName::ADMIN),
            true,
        );
        joined.mail(group.members.keys().cloned(), Rank::Addressed);
        joined
    };
    let heirs: Vec<_> = groups.of(agent).filter(|(_, group)| group.lead == *agent).map(heir).collect();
    for joined in heirs {
        _ = tx.emit(joined);
    }
}

pub(super) fn escalate_in_group(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let (seq, _) = follow_group(cx, &mut new)?;
    let Escalate { deadline_s, .. } = body::read(&new.body)?;
    let deadline_s = span_s(Some(&new.body), "deadline_s", deadline_s, limits::COMMAND_S)?;
    new.facts.add(TalkFact::Requested { deadline_s, climbs: Some(seq) });
    new.to = next_up(cx, seq, &new.from, &[]);
    if new.to.is_empty() {
        return Err(Refusal::new(Code::Unreachable, "nobody is above you", "decide it yourself").into());
    }
    talk::ask(cx, new)
}

/// Puts an escalation that has had no reply to the next level, if there is one.
pub(super) fn pass_up(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(request) = tx.get::<Talk>().request(seq) else { return };
    let (group, span_s) = request.climbs.unwrap_or_default();
    let next = next_up(tx, group, &request.from, &request.owed_by);
    if next.is_empty() {
        return talk::report_no_reply(tx, seq);
    }
    let text =
        format!("The escalation {seq} from {} has had no reply in {span_s} s. Reply to it.", request.from);
    let notice = PendingEvent::notice(&Notice::Unanswered { event: seq }, text);
    tx.emit(notice.telling(next, Rank::Addressed).stating(TalkFact::PassedUp(seq)));
    tx.postpone(seq, tx.now.plus_s(span_s));
}

/// The nearest lead above `asker` that is not among `asked`, or else the humans.
fn next_up(cx: &Context<'_>, group: Seq, asker: &AgentName, asked: &[AgentName]) -> Vec<AgentName> {
    let is_new = |agent: &AgentName| {
        agent != asker
            && !asked.contains(agent)
            && cx.reader(agent).is_ok_and(|it| it.viewer.reads(Kind::GroupEscalate, &Room::of_group(group)))
    };
    let chain: Vec<_> = cx.get::<Groups>().chain(group).collect();
    let above = chain.iter().rposition(|lead| *lead == asker).map_or(0, |own| own + 1);
    match chain[above..].iter().find(|lead| is_new(lead)) {
        Some(lead) => vec![AgentName::clone(lead)],
        None if chain.is_empty() => Vec::new(),
        None => cx.roster().humans().filter(is_new).collect(),
    }
}
