//! What a patch may change. One that a room ratifies reaches only that room's members, and what was made within it.

use std::collections::BTreeMap;

use osmos_model::{
    AgentName, Code, Kind, Refusal, Room, limits, suggest,
    team::{Agent, DeclaredRoom, Evolved, Owned, Patch, Reaction, Who},
    text::quoted,
};

use super::Evolution;
use crate::core::{State, Viewer};

pub(super) struct Amendment<'a> {
    pub(super) state: &'a State,
    pub(super) by: &'a AgentName,
    pub(super) within: &'a Room,
}

impl Amendment<'_> {
    pub(super) fn apply(&self, mut patch: Patch) -> Result<Evolved, Refusal> {
        let rules = &self.state.rules;
        let agents = self
            .agents()
            .map(|it| (it.name.clone(), Agent { roles: it.agent.roles.clone(), ..Agent::default() }));
        osmos_team::resolve_patch(&mut patch, &rules.team, agents.collect())?;
        let mut evolved = rules.evolved.clone();
        for (name, room) in patch.rooms {
            self.amend_room(&mut evolved, name, room)?;
        }
        for (name, mut rule) in patch.subscribe {
            self.check_entry(&evolved, &evolved.subscribe, &name, rule.is_some())?;
            if let Some(rule) = rule.as_mut().filter(|_| *self.within != Room::MAIN) {
                rule.who = self.members(&rule.who)?;
            }
            evolved.subscribe.remove(&name);
            evolved.subscribe.extend(rule.map(|rule| (name, self.own(rule))));
        }
        for (name, rule) in patch.reactions {
            self.amend_reaction(&mut evolved, name, rule)?;
        }
        if [evolved.subscribe.len(), evolved.rooms.len(), evolved.reactions.len()]
            .iter()
            .any(|count| *count > limits::EVOLVED)
        {
            let hint = format!("agents may add {} of each kind", limits::EVOLVED);
            return Err(Refusal::new(Code::Throttled, "the protocol has too many rules", hint));
        }
        Ok(evolved)
    }

    /// A room's members never change, since a new one would read its past.
    fn amend_room(
        &self,
        evolved: &mut Evolved,
        name: Room,
        room: Option<DeclaredRoom>,
    ) -> Result<(), Refusal> {
        let is_like = |other: &Room| suggest::fold(other) == suggest::fold(&name);
        let is_used =
            self.state.get::<Evolution>().used_rooms.iter().chain(evolved.rooms.keys()).any(is_like);
        match room {
            Some(_) if is_used => {
                Err(denied(format!("there is, or was, a room called {name}"), "make one with a new name"))
            }
            Some(DeclaredRoom { channel: Some(_), .. }) => {
                Err(denied("a patch can't set `channel`".into(), "ask the admin"))
            }
            Some(room) => {
                evolved
                    .rooms
                    .insert(name, self.own(DeclaredRoom { members: self.members(&room.members)?, ..room }));
                Ok(())
            }
            None if name == *self.within && evolved.rooms.contains_key(&name) => {
                Ok(_ = evolved.closed.insert(name))
            }
            None => {
                self.check_entry(evolved, &evolved.rooms, &name, false)?;
                Ok(_ = evolved.closed.insert(name))
            }
        }
    }

    fn amend_reaction(
        &self,
        evolved: &mut Evolved,
        name: String,
        mut rule: Option<Reaction>,
    ) -> Result<(), Refusal> {
        let file = &self.state.rules.file;
        let own = file.reactions.get(&name);
        match own {
            Some(_) if *self.within == Room::MAIN && file.evolve.may_change.contains(&name) => {}
            Some(_) => {
                return Err(denied(
                    format!("the reaction {name} is the team file's"),
                    "it can be changed from main, if `may_change` names it",
                ));
            }
            None => self.check_entry(evolved, &evolved.reactions, &name, rule.is_some())?,
        }
        if let Some(rule) = &mut rule {
            let cap = own.and_then(|own| own.rounds).unwrap_or(u32::MAX);
            if rule.rounds.is_none_or(|rounds| rounds > cap)
                || own.map_or(rule.phase.is_some(), |own| own.same() != rule.same())
            {
                return Err(denied(
                    format!("the reaction {name} has no cap, a looser one, or a `phase`"),
                    "give it `rounds`; a new one has no `phase`, and a replacement keeps `same`",
                ));
            }
            if !Viewer::of(self.state, self.by).is_some_and(|viewer| viewer.can_post(&Kind::Task.into())) {
                return Err(denied(
                    "a reaction posts with your rights, and you may not post `task`".into(),
                    "ask one that may",
                ));
            }
            if *self.within != Room::MAIN {
                for trigger in &mut rule.when {
                    trigger.rooms = vec![self.within.clone()];
                }
                rule.task.room = Some(self.within.clone());
            }
        }
        evolved.reactions.remove(&name);
        evolved.reactions.extend((rule.is_some() || own.is_some()).then(|| (name, self.own(rule))));
        Ok(())
    }

    /// Whether the patch may put in or take out the entry called `name`.
    fn check_entry<N: Ord + AsRef<str>, T>(
        &self,
        evolved: &Evolved,
        entries: &BTreeMap<N, Owned<T>>,
        name: &N,
        is_put: bool,
    ) -> Result<(), Refusal> {
        let is_beneath = |room: &Room| {
            let mut above =
                std::iter::successors(Some(room), |room| evolved.rooms.get(*room).map(|it| &it.within));
            *self.within == Room::MAIN || above.any(|room| room == self.within)
        };
        match entries.get(name) {
            Some(entry) if is_beneath(&entry.within) => Ok(()),
            None if is_put && name.as_ref().len() <= limits::NAME_CHARS => Ok(()),
            _ => Err(denied(
                format!("{} is not this room's to change", quoted(name.as_ref())),
                "use a short name of your own, or propose it where that was made",
            )),
        }
    }

    /// Those of the room's members that `who` means, by name. It may name no outsider.
    fn members(&self, who: &Who) -> Result<Who, Refusal> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            self.agents().filter(|it| it.is_among(who)).partition(|it| it.is_in(self.within));
        match outside.iter().find(|it| who.0.contains(&it.name.to_string())) {
            Some(outsider) => Err(denied(
                format!("{} is not in the room {}", outsider.name, self.within),
                "propose it in main",
            )),
            None => Ok(Who(inside.iter().map(|it| it.name.to_string()).collect())),
        }
    }

    fn agents(&self) -> impl Iterator<Item = Viewer<'_>> {
        let all = Viewer::all(self.state);
        all.filter(|it| it.agent.parent.is_none() && *it.name != AgentName::ADMIN)
    }

    fn own<T>(&self, rule: T) -> Owned<T> {
        Owned { by: self.by.clone(), within: self.within.clone(), rule }
    }
}

fn denied(detail: String, hint: &str) -> Refusal {
    Refusal::new(Code::Denied, detail, hint)
}
