//! Messages, requests, replies and notes, and the guards against talk that adds nothing.

use imbl::OrdMap;
use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, Seq, api::Presence, body, limits, medium::Notice, record::Rank,
    team::ImmuneMode, text::listed,
};
use osmos_text::words;

use super::{Talk, TalkFact};
use crate::core::{Context, Effects, Fingerprint, Heading, PendingEvent, Stop, Transaction, View, span_s};

/// For each conversation: the last two who sent bare thanks, and how often they have changed hands.
pub(crate) type Pleasantries = OrdMap<Room, ([AgentName; 2], u32)>;

pub(super) fn message(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Message { text } = body::read(&new.body)?;
    refuse_empty_broadcast(cx, &new, &text)?;
    if new.to.is_empty() && cx.roster().is_human(&new.from) {
        new.mail(visitors(cx), Rank::Addressed);
    }
    Ok(Effects::accept(new))
}

/// The agents that have joined at run time and are present, such as coding agents. Only mail wakes those.
fn visitors(cx: &Context<'_>) -> Vec<AgentName> {
    let is_present =
        |name: &AgentName| cx.kernel().presence(name, cx.now).is_some_and(|it| it != Presence::Gone);
    let joined = cx.roster().iter().filter(|(_, agent)| agent.joined && agent.parent.is_none());
    joined.map(|(name, _)| name.clone()).filter(is_present).take(limits::LINKS).collect()
}

pub(super) fn request(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Request { deadline_s, .. } = body::read(&new.body)?;
    let deadline_s = span_s(Some(&new.body), "deadline_s", deadline_s, limits::DEADLINE_S)?;
    new.facts.add(TalkFact::Requested { deadline_s, climbs: None });
    ask(cx, new)
}

/// Posts an event whose addressees owe a reply.
pub(crate) fn ask(cx: &Context<'_>, new: PendingEvent) -> Result<Effects, Stop> {
    if cx.get::<Talk>().asked().count(&new.from) >= limits::OPEN_QUESTIONS {
        let detail = format!("{} of your requests have no reply", limits::OPEN_QUESTIONS);
        return Err(Refusal::new(Code::Throttled, detail, "wait for replies, or for their deadlines").into());
    }
    Ok(Effects::accept(new))
}

pub(super) fn reply(cx: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Reply { event: seq, .. } = body::read(&new.body)?;
    let cited = cx.cited(&new.from, seq)?;
    new.body.insert("event".into(), seq.into());
    new.derive_from(seq);
    new.facts.add(TalkFact::Replied(seq));
    // Only asking earns the right to read a reply whatever the gates say.
    if matches!(cited.event.kind(), Kind::Request | Kind::GroupEscalate | Kind::GroupHandover) {
        cx.check_addressees(&new, Some(&cited.event.from))?;
        new.return_to(&cited.event.from);
        return Ok(Effects::accept_checked(new));
    }
    if cited.event.from != new.from
        && cited.event.from != AgentName::OSMOS
        && !new.to.contains(&cited.event.from)
    {
        new.to.push(cited.event.from.clone());
    }
    Ok(Effects::accept(new))
}

pub(super) fn note(_: &Context<'_>, mut new: PendingEvent) -> Result<Effects, Stop> {
    let body::Note { topic, .. } = body::read(&new.body)?;
    if !new.to.is_empty() || new.room_is_chosen {
        return Err(
            Refusal::invalid("a note is private", "leave out `to` and `room`, or post a message").into()
        );
    }
    check_topic(topic.as_deref())?;
    new.room = Room::pair(&new.from, &new.from);
    Ok(Effects::accept(new.stating(TalkFact::Noted { topic })))
}

pub(super) fn summary(_: &Context<'_>, new: PendingEvent) -> Result<Effects, Stop> {
    body::read::<body::Summary>(&new.body)?;
    Ok(Effects::accept(new.stating(TalkFact::Summarised)))
}

pub(crate) fn report_no_reply(tx: &mut Transaction<'_>, seq: Seq) {
    let Some(request) = tx.get::<Talk>().request(seq) else { return };
    let silent = if request.owed_by.is_empty() { "anyone".to_owned() } else { listed(&request.owed_by) };
    let text = format!("Your request {seq} passed its deadline with no reply from {silent}.");
    let notice = PendingEvent::notice(&Notice::NoReply { event: seq }, text);
    tx.emit(notice.telling([request.from.clone()], Rank::Addressed).stating(TalkFact::Expired(seq)));
}

/// Whether this is a broadcast in a team that refuses repeats. A question for a human never is.
pub(crate) fn must_add_something(cx: &Context<'_>, new: &PendingEvent) -> bool {
    cx.team().guards.refuse_repeats && new.to.is_empty() && !new.needs_human
}

fn refuse_empty_broadcast(cx: &Context<'_>, new: &PendingEvent, text: &str) -> Result<(), Stop> {
    if !must_add_something(cx, new) {
        return Ok(());
    }
    if words::is_pleasantry(text) && new.body.len() == 1 {
        return Err(redundant("this is bare thanks or assent".into()).into());
    }
    let sender = cx.reader(&new.from)?.viewer;
    let print = Fingerprint::of_content(&new.about, false, &new.body);
    let is_known = |from| matches!(sender.view(&Heading::new(from, &new.r#type, &new.room)), View::Whole(_));
    match cx.get::<Talk>().broadcasts(&new.room).find(|(other, _, from)| *other == print && is_known(from)) {
        Some((_, seq, _)) => Err(redundant(format!("{seq} says this already")).into()),
        None => Ok(()),
    }
}

/// Stops agents that would thank each other for ever. Anything else that they say resets the count.
pub(super) fn count_pleasantry(tx: &mut Transaction<'_>, new: &PendingEvent) -> Result<(), Refusal> {
    let is_talk = matches!(new.r#type.kind(), Kind::Message | Kind::Reply) && new.body.len() <= 2;
    let text = new.body.get("text").and_then(|text| text.as_str());
    // A reply to a request is owed, however short it is.
    let is_owed = new.core.asker.is_some();
    let has_human = new.needs_human || new.to.iter().chain([&new.from]).any(|it| tx.roster().is_human(it));
    let is_pleasantry = is_talk && !is_owed && !has_human && text.is_some_and(words::is_pleasantry);
    let is_enforced = tx.team().immune.mode == ImmuneMode::Enforce;
    if !is_pleasantry && tx.soft::<Talk>().pleasantries.is_empty() {
        return Ok(());
    }
    let counts = &mut tx.soft_mut::<Talk>().pleasantries;
    let conversation = match new.to.as_slice() {
        [other] => Room::pair(&new.from, other),
        _ => new.room.clone(),
    };
    let (earlier, count) = match counts.remove(&conversation) {
        _ if !is_pleasantry => return Ok(()),
        Some(([earlier, last], count)) if last == new.from => (earlier, count),
        Some(([earlier, last], count)) => (last, if earlier == new.from { count + 1 } else { 2 }),
        None => (new.from.clone(), 1),
    };
    if count > limits::PLEASANTRIES && is_enforced {
        let detail = format!("the last {} messages here were bare thanks or assent", limits::PLEASANTRIES);
        return Err(Refusal::new(Code::Throttled, detail, "no reply is needed; post when you have news"));
    }
    counts.insert(conversation, ([earlier, new.from.clone()], count));
    Ok(())
}

pub(crate) fn check_topic(topic: Option<&str>) -> Result<(), Refusal> {
    if topic.is_some_and(|topic| topic.len() > limits::LABEL_BYTES) {
        let hint = format!("use at most {} bytes", limits::LABEL_BYTES);
        return Err(Refusal::new(Code::TooLarge, "`topic` is too long", hint));
    }
    Ok(())
}

pub(crate) fn redundant(detail: String) -> Refusal {
    Refusal::new(Code::Redundant, detail, "post only what is new, or address it to whoever needs it")
}
