//! Where a draft goes: its addressees, resources, parents and room, each resolved to one name.

use std::sync::Arc;

use osmos_model::{
    AgentName, Code, Draft, Kind, Refusal, Room, Seq, limits, links, suggest,
    team::Who,
    text::{grouped, quoted},
};

use super::{Context, Heading, Logged, PendingEvent, Reader, Stop, View, Viewer};

impl Context<'_> {
    pub(super) fn address(&self, sender: &AgentName, draft: &Draft) -> Result<PendingEvent, Stop> {
        check_lengths(draft)?;
        let state = self.state();
        let mut new = PendingEvent::by(sender.clone(), draft.r#type.clone(), draft.body.clone());
        new.needs_human = draft.needs_human;
        new.thread = draft.thread.clone();
        new.key = draft.key.clone();
        new.to = distinct(draft.to.iter().map(|typed| state.roster.resolve(typed).cloned()))?;
        new.about = state.rules.resolve_all(&draft.about)?;
        check_length("`about`", new.about.len(), limits::ABOUT, "entries")?;
        new.parents = distinct(draft.parents.iter().map(|seq| self.cited(sender, *seq).map(|_| *seq)))?;
        new.room_is_chosen = draft.room.is_some();
        new.room = match &draft.room {
            Some(typed) => self.chosen_room(sender, typed)?,
            None => self.default_room(&new)?,
        };
        Ok(new)
    }

    /// The envelope of the event that a draft names. A hidden one is refused in the same words as a missing one.
    pub(crate) fn cited(&self, sender: &AgentName, seq: Seq) -> Result<Arc<Logged>, Stop> {
        self.readable(sender, seq)?.ok_or_else(|| {
            let hint = "cite events by the seq that your brief shows, such as 41 for #41";
            Refusal::invalid(format!("there is no event {seq} that you can read"), hint).into()
        })
    }

    fn readable(&self, sender: &AgentName, seq: Seq) -> Result<Option<Arc<Logged>>, Stop> {
        Ok(self.envelope(seq)?.filter(|logged| self.can_read(sender, &Heading::of(logged))))
    }

    /// The room that `typed` means, whether or not the sender is in it.
    pub(crate) fn known_room(&self, sender: &AgentName, typed: &str) -> Result<Room, Stop> {
        let viewer = self.reader(sender)?.viewer;
        let roster = &self.state().roster;
        Ok(match typed.split_once('+') {
            Some((one, other)) => Room::pair(roster.resolve(one)?, roster.resolve(other)?),
            None => {
                let state = self.state();
                let group = typed.parse::<Room>().ok().and_then(|room| room.as_group());
                let group = group.map(Room::of_group).filter(|room| !state.leads_of(room).is_empty());
                let rooms: Vec<_> =
                    state.rules.team.rooms.keys().cloned().chain([Room::MAIN]).chain(group).collect();
                let exact = rooms.iter().find(|room| ***room == *typed);
                exact.or_else(|| suggest::only_match(typed, &rooms)).cloned().ok_or_else(|| {
                    let hint = suggest::hint(
                        typed,
                        "rooms that you are in",
                        viewer.rooms().iter().map(AsRef::as_ref),
                    );
                    Refusal::invalid(format!("no room is called {}", quoted(typed)), hint)
                })?
            }
        })
    }

    fn chosen_room(&self, sender: &AgentName, typed: &str) -> Result<Room, Stop> {
        let room = self.known_room(sender, typed)?;
        if !self.reader(sender)?.viewer.is_in(&room) {
            let hint = "post in a room that you are in, or address one of its members";
            return Err(
                Refusal::new(Code::Denied, format!("{sender} is not in the room {room}"), hint).into()
            );
        }
        Ok(room)
    }

    fn default_room(&self, new: &PendingEvent) -> Result<Room, Stop> {
        // A finding is never private by accident.
        let is_finding = new.r#type.kind() == Kind::Claim && !new.about.is_empty();
        for seq in links::subjects(&new.body) {
            let reader = self.reader(&new.from)?;
            let room = match reader.held_heading(seq) {
                Some(heading) => shared_room(&heading),
                None => self.readable(&new.from, seq)?.and_then(|logged| shared_room(&Heading::of(&logged))),
            };
            if let Some(room) = room
                && reader.viewer.is_in(&room)
                && !(is_finding && room.as_pair().is_some())
            {
                return Ok(room);
            }
        }
        Ok(match new.to.as_slice() {
            [addressee] if !is_finding => Room::pair(&new.from, addressee),
            _ => Room::MAIN,
        })
    }

    /// `who`, with each name and role in its one spelling.
    pub(crate) fn resolve_who(&self, who: &Who) -> Result<Who, Refusal> {
        if who.0.len() > limits::LINKS {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("{} agents are named", who.0.len()),
                format!("name at most {}, or a role", limits::LINKS),
            ));
        }
        let roster = &self.state().roster;
        let team = &self.state().rules.team;
        let roles =
            || team.agents.values().flat_map(|agent| &agent.roles).chain(&team.join).map(AsRef::as_ref);
        let resolve = |typed: &String| match typed.to_lowercase().strip_prefix("role:") {
            _ if typed == "*" => Ok(typed.clone()),
            Some(role) if roles().any(|known: &str| known == role) => Ok(format!("role:{role}")),
            Some(role) => Err(Refusal::new(
                Code::UnknownAgent,
                format!("no role is called {}", quoted(role)),
                suggest::hint(role, "roles", roles()),
            )),
            None => roster.resolve(typed).map(ToString::to_string),
        };
        who.0.iter().map(resolve).collect::<Result<_, _>>().map(Who)
    }

    /// The agent that `typed` means. For a subagent, that is its parent.
    pub(crate) fn principal_named(&self, typed: &str) -> Result<AgentName, Refusal> {
        let roster = &self.state().roster;
        Ok(roster.principal(roster.resolve(typed)?).clone())
    }

    /// Refuses an event that an addressee could never read, or has no room for. An `asker` always can.
    pub(crate) fn check_addressees(
        &self,
        new: &PendingEvent,
        asker: Option<&AgentName>,
    ) -> Result<(), Refusal> {
        for agent in new.to.iter().filter(|agent| Some(*agent) != asker) {
            let viewer = Viewer::of(self.state(), agent).ok_or_else(|| self.state().roster.unknown(agent))?;
            if let View::Hidden(cause) = viewer.view(&new.heading()) {
                let detail = format!("{agent} could never read this {} in {}: {cause}", new.r#type, new.room);
                let hint = "choose another addressee, type or room, or ask the admin to widen the gates";
                return Err(Refusal::new(Code::Unreachable, detail, hint));
            }
            // A question is in the humans' inbox, however much mail they have.
            if !new.needs_human && self.state().mail.unread_count(agent) >= limits::UNREAD {
                let detail = format!("{agent} has {} unread events", grouped(limits::UNREAD as u64));
                return Err(Refusal::new(Code::Throttled, detail, "wait until it has read some"));
            }
        }
        Ok(())
    }
}

impl<'k> Reader<'k> {
    /// What live state knows of an event that this reader holds, and may read.
    pub(super) fn held_heading(&self, subject: Seq) -> Option<Heading<'k>> {
        let state = &self.kernel.state;
        let heading =
            state.families.iter().find_map(|family| (family.held_heading)(state, self.name(), subject));
        heading.filter(|heading| self.viewer.can_read(heading))
    }
}

/// The room in which talk about an event belongs. Of the medium's own events, only a task has one.
fn shared_room(heading: &Heading<'_>) -> Option<Room> {
    (*heading.from != AgentName::OSMOS || heading.r#type.kind() == Kind::Task).then(|| heading.room.clone())
}

fn check_lengths(draft: &Draft) -> Result<(), Refusal> {
    let longest_name = draft.to.iter().map(String::len).max().unwrap_or(0);
    check_length("`to`", draft.to.len(), limits::LINKS, "entries")?;
    check_length("`parents`", draft.parents.len(), limits::LINKS, "entries")?;
    check_length("`about`", draft.about.len(), limits::ABOUT, "entries")?;
    check_length("`key`", draft.key.as_ref().map_or(0, String::len), limits::LABEL_BYTES, "bytes")?;
    check_length("a name in `to`", longest_name, limits::LABEL_BYTES, "bytes")
}

fn check_length(what: &str, length: usize, limit: usize, unit: &str) -> Result<(), Refusal> {
    if length > limit {
        let detail = format!("{what} has {length} {unit}");
        return Err(Refusal::new(Code::TooLarge, detail, format!("use at most {limit}")));
    }
    Ok(())
}

fn distinct<T: PartialEq, E>(items: impl Iterator<Item = Result<T, E>>) -> Result<Vec<T>, E> {
    let mut kept = Vec::new();
    for item in items {
        let item = item?;
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    Ok(kept)
}
