//! The channel policy: the same text for peer after peer belongs in a document.

use imbl::{OrdMap, Vector};
use osmos_model::{AgentName, Code, Kind, Refusal, Room, Timestamp, limits, team::Channel};

use super::Talk;
use crate::core::{
    PendingEvent, Reader, Stop, Transaction, Viewer,
    wording::{Sketch, Wording},
};

/// A shorter message costs less than the refusal would.
const WORDS: usize = 20;
const REMEMBERED: usize = 16;

/// Each agent's last messages to one peer.
pub(crate) type Sent = OrdMap<AgentName, Vector<(Timestamp, AgentName, Sketch)>>;

/// The policy that binds the reader in one of its rooms. None does where it could not comply.
fn channel(reader: &Reader<'_>, room: &Room) -> Channel {
    let state = &reader.kernel.state;
    let team = &state.rules.team;
    let viewer = &reader.viewer;
    let is_large = || {
        let all = Viewer::all(state);
        all.filter(|other| !other.agent.human && other.is_in(room)).nth(limits::MANDATE_AGENTS - 1).is_some()
    };
    let can_comply =
        || !viewer.agent.human && viewer.can_post(&Kind::DocEdit.into()) && viewer.reads(Kind::DocEdit, room);
    match team.rooms.get(room).and_then(|room| room.channel).unwrap_or(team.guards.channel) {
        Channel::FanOut if is_large() && can_comply() => Channel::FanOut,
        Channel::Document if can_comply() => Channel::Document,
        Channel::FanOut | Channel::Document | Channel::Messages => Channel::Messages,
    }
}

/// For a fresh brief, since a text that is refused has been paid for.
pub(super) fn mandates(reader: &Reader<'_>) -> String {
    let line = |room: Room| match channel(reader, &room) {
        Channel::Messages => None,
        Channel::FanOut => {
            Some(format!("In {room}, put what many need in a document, not in a message to each.\n"))
        }
        Channel::Document => Some(format!("In {room}, put your findings in a document, not in messages.\n")),
    };
    reader.viewer.rooms().into_iter().filter_map(line).collect()
}

pub(super) fn turn_toward_document(tx: &mut Transaction<'_>, new: &PendingEvent) -> Result<(), Stop> {
    let [peer] = &new.to[..] else { return Ok(()) };
    let sender = tx.reader(&new.from)?;
    let addressee = tx.reader(peer)?.viewer;
    let rooms = &tx.team().rooms;
    // The room that two share and that has a policy of its own stands for their pair's room.
    let is_shared =
        |room: &&Room| rooms[*room].channel.is_some() && sender.viewer.is_in(room) && addressee.is_in(room);
    let room = rooms.keys().find(is_shared).cloned().unwrap_or(Room::MAIN);
    let copies_allowed = match channel(&sender, &room) {
        Channel::Messages => return Ok(()),
        Channel::FanOut => 2,
        Channel::Document => 1,
    };
    let wording = Wording::of(&new.body);
    if wording.words.len() < WORDS || addressee.agent.human || !addressee.reads(Kind::DocEdit, &room) {
        return Ok(());
    }
    let sketch = wording.sketch();
    let now = tx.now;
    let sent = tx.soft_mut::<Talk>().sent.entry(new.from.clone()).or_default();
    sent.retain(|(at, other, text)| {
        at.plus_s(limits::COPY_S) > now && !(other == peer && text.is_like(&sketch))
    });
    if sent.iter().filter(|(.., text)| text.is_like(&sketch)).count() >= copies_allowed {
        let hint =
            format!("write it once, with a doc.edit in the room {room}, and send at most a short pointer");
        return Err(
            Refusal::new(Code::Redundant, "you are sending the same text to peer after peer", hint).into()
        );
    }
    sent.push_front((now, peer.clone(), sketch));
    sent.truncate(sent.len().min(REMEMBERED));
    Ok(())
}
