//! The rules of the gate. They read envelopes only, so live state can ask without a body.

use osmos_model::{
    AgentName, Code, EventType, Kind, Refusal, Room,
    team::{Allow, Subscribe, Team, Who},
    text::listed,
};

use crate::core::{Agent, Logged, State};

#[derive(Clone, Copy)]
pub struct Viewer<'k> {
    pub(crate) name: &'k AgentName,
    pub agent: &'k Agent,
    team: &'k Team,
    state: &'k State,
}

/// All of an event that decides who reads it.
#[derive(Clone, Copy)]
pub struct Heading<'a> {
    pub(crate) from: &'a AgentName,
    pub(crate) r#type: &'a EventType,
    pub(crate) room: &'a Room,
    pub(crate) to: &'a [AgentName],
    pub(crate) asker: Option<&'a AgentName>,
    pub(crate) answers_claim: bool,
    pub(crate) needs_human: bool,
}

/// How much of an event a reader gets, and why.
pub enum View<'k> {
    Whole(&'static str),
    Fields(Vec<&'k str>),
    Hidden(&'static str),
}

impl View<'_> {
    /// Whether it has all that is at the dotted path `field`.
    pub fn covers(&self, field: &str) -> bool {
        let is_above = |path: &&str| {
            field.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        match self {
            Self::Whole(_) => true,
            Self::Fields(paths) => paths.iter().any(is_above),
            Self::Hidden(_) => false,
        }
    }
}

impl<'k> Viewer<'k> {
    pub(crate) fn of(state: &'k State, name: &str) -> Option<Self> {
        let (name, agent) = state.roster.get(name)?;
        Some(Self { name, agent, team: &state.rules.team, state })
    }

    pub(crate) fn all(state: &'k State) -> impl Iterator<Item = Self> {
        state.roster.iter().filter_map(|(name, _)| Self::of(state, name))
    }

    /// Whoever would join under `agent`'s roles.
    pub(crate) fn newcomer(state: &'k State, agent: &'k Agent) -> Self {
        static NOBODY: AgentName = AgentName::OSMOS;
        Self { name: &NOBODY, agent, team: &state.rules.team, state }
    }

    pub fn view(&self, event: &Heading<'_>) -> View<'k> {
        let kind = event.r#type.kind();
        let is_mediums = *event.from == AgentName::OSMOS;
        match () {
            () if self.is_admin() => View::Whole("the admin reads everything"),
            () if kind.is_bookkeeping() => View::Hidden("only the admin reads the space's bookkeeping"),
            () if kind.is_read_by_all() => View::Whole("everyone reads halts and resumes"),
            () if event.from == self.name => View::Whole("an agent reads its own events"),
            () if event.asker == Some(self.name) => View::Whole("it answers what this agent asked"),
            () if is_mediums && event.to.contains(self.name) => {
                View::Whole("the medium addressed it to this agent")
            }
            () if kind.is_only_for_addressees() => View::Hidden("it is addressed to others"),
            // A pair's room has no human in it, so a question asked there would reach none.
            () if event.needs_human && self.agent.human && event.room.as_pair().is_some() => {
                self.view_by_rules(event)
            }
            () if !self.is_in(event.room) => View::Hidden("this agent is not in its room"),
            () => self.view_by_rules(event),
        }
    }

    fn view_by_rules(&self, event: &Heading<'_>) -> View<'k> {
        let reads = |rule: &&Allow| {
            (rule.read.cover(event.r#type) || (event.answers_claim && rule.read.cover(Kind::Claim.name())))
                && (!rule.only_previous
                    || self.team.previous(&rule.who, self.principal()) == Some(event.from))
        };
        let mut paths = None;
        for rule in self.rules().filter(reads) {
            match &rule.fields {
                Some(_) if event.r#type.kind().is_read_whole() => {}
                // The medium's sentences hold no agent's words, so fields don't narrow them.
                Some(fields) if *event.from != AgentName::OSMOS || !event.r#type.kind().has_sentence() => {
                    let open = || event.r#type.kind().open_fields().to_vec();
                    paths.get_or_insert_with(open).extend(fields.iter().map(String::as_str));
                }
                _ => return View::Whole("an [[allow]] rule reads its type"),
            }
        }
        paths.map_or(View::Hidden("no [[allow]] rule lets this agent read its type"), View::Fields)
    }

    pub fn can_read(&self, event: &Heading<'_>) -> bool {
        !matches!(self.view(event), View::Hidden(_))
    }

    pub fn can_post(&self, r#type: &EventType) -> bool {
        let is_for_agents = !Kind::MEDIUM.contains(&r#type.kind()) && !r#type.is_kept();
        let is_allowed = || self.is_admin() || self.rules().any(|rule| rule.post.cover(r#type));
        is_for_agents && (self.agent.human || !r#type.kind().is_for_humans()) && is_allowed()
    }

    pub(crate) fn check_post(&self, r#type: &EventType) -> Result<(), Refusal> {
        // Whoever may work on tasks or hold resources records its tool calls, so that none goes unlogged for lack of a rule.
        let may_act = || [Kind::TaskTake, Kind::Intent].into_iter().any(|kind| self.can_post(&kind.into()));
        let is_own_record = || r#type.kind().is_tool_call() && may_act();
        if self.can_post(r#type) || is_own_record() {
            return Ok(());
        }
        let kind = r#type.kind();
        let (detail, hint) = if kind.is_for_humans() && !self.agent.human {
            let act = if kind == Kind::Answer { "answer".to_owned() } else { format!("post {type}") };
            (format!("only a human can {act}"), "to ask one, post with `needs_human`".to_owned())
        } else {
            let hint = match listed(self.postable()) {
                types if types.is_empty() => "the team file needs an [[allow]] rule with `post`".to_owned(),
                types => format!("you may post: {types}"),
            };
            (format!("{} may not post {type}", self.name), hint)
        };
        Err(Refusal::new(Code::Denied, detail, hint))
    }

    pub(crate) fn postable(&self) -> impl Iterator<Item = EventType> {
        let built_in = Kind::POSTED.iter().map(|kind| EventType::from(*kind));
        built_in.chain(self.team.types.keys().cloned()).filter(|r#type| self.can_post(r#type))
    }

    pub(crate) fn is_in(&self, room: &Room) -> bool {
        let is_member = || match (room.as_pair(), room.as_group()) {
            (Some((one, other)), _) => [one, other].contains(&&**self.name),
            // No agent can make a room that humans can't look into.
            (_, Some(_)) => {
                self.agent.human
                    || self
                        .state
                        .families
                        .iter()
                        .any(|family| (family.is_in_room)(self.state, self.principal(), room))
            }
            _ => self.agent.rooms.binary_search(room).is_ok(),
        };
        *room == Room::MAIN || self.is_admin() || is_member()
    }

    /// `main`, the declared rooms that the agent is in, and those of its groups.
    pub fn rooms(&self) -> Vec<Room> {
        let declared = self.team.rooms.keys().filter(|room| self.is_in(room)).cloned();

        [Room::MAIN].into_iter().chain(declared).chain(self.state.rooms_of(self.principal())).collect()
    }

    /// The agent itself, or for a subagent its parent. The two never count as independent.
    pub fn principal(&self) -> &'k AgentName {
        self.agent.parent.as_ref().unwrap_or(self.name)
    }

    pub(crate) fn is_among(&self, who: &Who) -> bool {
        who.includes(self.principal(), &self.agent.roles)
    }

    /// Whether it reads what others post of this kind in `room`.
    pub(crate) fn reads(&self, kind: Kind, room: &Room) -> bool {
        self.can_read(&Heading::new(&AgentName::OSMOS, &kind.into(), room))
    }

    pub fn subscriptions(&self) -> impl Iterator<Item = &'k Subscribe> + use<'k> {
        let team = self.team;
        self.agent.subscribe.iter().filter_map(move |index| team.subscribe.get(*index))
    }

    fn rules(&self) -> impl Iterator<Item = &'k Allow> {
        self.agent.allow.iter().filter_map(|index| self.team.allow.get(*index))
    }

    fn is_admin(&self) -> bool {
        *self.name == AgentName::ADMIN
    }
}

impl<'a> Heading<'a> {
    pub(crate) fn new(from: &'a AgentName, r#type: &'a EventType, room: &'a Room) -> Self {
        Self { from, r#type, room, to: &[], asker: None, answers_claim: false, needs_human: false }
    }

    pub fn of(Logged { event, core, .. }: &'a Logged) -> Self {
        Self {
            to: &event.to,
            asker: core.asker.as_ref(),
            answers_claim: core.answers_claim,
            needs_human: event.needs_human,
            ..Self::new(&event.from, &event.r#type, &event.room)
        }
    }
}
