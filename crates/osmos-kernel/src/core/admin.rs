//! Running a space: its team file, who joins and leaves, and their tokens.

use osmos_model::{
    AgentName, Code, Digest, Kind, Refusal, Role,
    api::{JoinRequest, Revoked, TeamApplied, TokenRequest},
    limits,
    medium::{AgentJoined, AgentRemoved, Bearer, Joining, TeamSet, TokenIssued, TokenRefused, TokenRevoked},
    suggest,
    team::Team,
    text::{one_line, quoted},
};
use serde_json::json;

use super::{Credential, Kernel, PendingEvent, Stop, Transaction, check_team};

const TOKEN_YEARS: u64 = 10;

impl Kernel {
    pub fn knows(&self, credential: &Credential) -> bool {
        self.state.roster.bearer(credential).is_ok()
    }

    /// The bearer of an agent's tokens.
    pub fn agent_bearer(&self, typed: &str) -> Result<Bearer, Refusal> {
        match self.state.roster.resolve(typed)? {
            name if *name == AgentName::ADMIN => {
                let hint = "its one token is OSMOS_ADMIN_TOKEN, or the file in the data folder";
                Err(Refusal::new(Code::Denied, "the name admin is reserved", hint))
            }
            name => Ok(Bearer::Agent(name.clone())),
        }
    }

    /// The bearer of the invitations to a role.
    pub fn role_bearer(&self, typed: &str) -> Result<Bearer, Refusal> {
        self.offered(typed).map(Bearer::Invited)
    }

    fn offered(&self, typed: &str) -> Result<Role, Refusal> {
        let offered = &self.state.rules.team.join;
        let exact = offered.iter().find(|role| ***role == *typed);
        exact.or_else(|| suggest::only_match(typed, offered)).cloned().ok_or_else(|| {
            let hint =
                suggest::hint(typed, "roles in the team file's `join`", offered.iter().map(AsRef::as_ref));
            Refusal::new(Code::Denied, format!("the role {} is not on offer", quoted(typed)), hint)
        })
    }
}

impl Credential {
    pub fn require_admin(&self) -> Result<(), Refusal> {
        match self {
            Self::Admin => Ok(()),
            Self::Token(_) | Self::Subagent(..) => {
                Err(Refusal::new(Code::Denied, "this is for the admin only", "use the admin's token"))
            }
        }
    }
}

/// The caller of each of these has checked that the admin is asking, except where one takes a credential.
impl Transaction<'_> {
    /// Creates the space, or updates it. Agents that joined at run time stay.
    pub fn set_team(&mut self, team: &Team) -> Result<TeamApplied, Stop> {
        check_team(team)?;
        let space = self.kernel.space.clone();
        let created = self.base_head().0 == 0;
        if created {
            let mut new = PendingEvent::by_medium(Kind::SpaceCreated, &json!({"space": space}));
            new.core.secret = Some(self.kernel.seed_for(b"secret"));
            self.emit(new);
        }
        let old = self.state().rules.clone();
        let roster = self.state().roster.clone();
        // Compared as stored, which leaves out the settings that start agents.
        let changed = created
            || serde_json::to_value(team).ok() != serde_json::to_value(&old.file).ok()
            || team.agents.keys().any(|name| roster.get(name).is_none());
        if !changed {
            return Ok(TeamApplied { space, created, changed });
        }

        for (name, agent) in roster.iter().filter(|(name, _)| **name != AgentName::ADMIN) {
            match team.agents.get(name) {
                None if !agent.joined => self.remove(name.clone(), false),
                // Whoever joined under this name must not become a human by keeping its token.
                Some(declared) if declared.human && agent.joined => {
                    self.revoke(&Bearer::Agent(name.clone()), None);
                }
                _ => {}
            }
        }
        for role in old.team.join.iter().filter(|role| !team.join.contains(role)) {
            self.revoke(&Bearer::Invited(role.clone()), None);
        }
        self.emit(PendingEvent::by_medium(Kind::TeamSet, &TeamSet { team: team.clone() }));

        Ok(TeamApplied { space, created, changed })
    }

    /// Adds an agent, with the token that has this hash. The admin may ask, or whoever is invited.
    pub fn join(
        &mut self,
        credential: &Credential,
        request: &JoinRequest,
        hash: Digest,
    ) -> Result<AgentName, Stop> {
        let role = self.role_to_join(credential, request.role.as_ref())?;
        let roster = &self.state().roster;
        if roster.len() > limits::AGENTS {
            let detail = format!("the space has {} agents", limits::AGENTS);
            return Err(Refusal::new(Code::Throttled, detail, "remove those that have ended").into());
        }
        let name = match &request.name {
            Some(name) => self.check_newcomer(credential, name)?,
            None => {
                let stem = &role[..role.len().min(limits::NAME_CHARS - 8)];
                let names = (1..).filter_map(|number| format!("{stem}-{number}").parse::<AgentName>().ok());
                let mut free = names.filter(|name| roster.get(name).is_none() && !roster.was_removed(name));
                free.next().ok_or_else(|| roster.unknown(stem))?
            }
        };
        self.emit(PendingEvent::by_medium(
            Kind::AgentJoined,
            &AgentJoined { agent: name.clone(), through: Joining::Role(role) },
        ));
        self.issue(Bearer::Agent(name.clone()), hash, &TokenRequest::default())?;
        Ok(name)
    }

    fn role_to_join(&self, credential: &Credential, asked: Option<&Role>) -> Result<Role, Refusal> {
        match (self.state().roster.bearer(credential)?, asked) {
            (Bearer::Invited(role), Some(asked)) if !asked.eq_ignore_ascii_case(role) => Err(Refusal::new(
                Code::Denied,
                format!("this invitation is for the role {role}"),
                "leave out `role`",
            )),
            (Bearer::Invited(role), _) => self.kernel.offered(role),
            (Bearer::Metrics, _) => Err(Credential::only_for_metrics()),
            (Bearer::Agent(_), asked) => {
                credential.require_admin()?;
                let offered = &self.state().rules.team.join;
                let only = offered.first().filter(|_| offered.len() == 1);
                self.kernel.offered(asked.or(only).map_or("", |role| role))
            }
        }
    }

    fn check_newcomer(&self, credential: &Credential, name: &AgentName) -> Result<AgentName, Refusal> {
        if name.is_reserved() {
            let hint = "choose one unlike `admin` and `osmos`";
            return Err(Refusal::new(Code::Denied, format!("the name {name} is reserved"), hint));
        }
        let roster = &self.state().roster;
        let folded = suggest::fold(name);
        // A removed agent's notes and pair rooms go with its name, so only the admin hands that on.
        let is_inherited = roster.was_removed(name) && credential.require_admin().is_err();
        if is_inherited || roster.iter().any(|(other, _)| suggest::fold(other) == folded) {
            let hint =
                format!("choose another, or have the admin hand it over: osmos token {name} --replace");
            return Err(Refusal::new(Code::Taken, format!("the name {name} is in use"), hint));
        }
        Ok(name.clone())
    }

    /// Removes the agent that `typed` means.
    pub fn dismiss(&mut self, typed: &str) -> Result<(AgentName, Revoked), Stop> {
        let revoked = self.state().roster.tokens.of(&self.kernel.agent_bearer(typed)?).len();
        let agent = self.state().roster.resolve(typed)?.clone();
        self.remove(agent.clone(), false);
        Ok((agent, Revoked { revoked }))
    }

    /// Ends an agent's tokens and holds. What it has finished stays as it is.
    pub(super) fn remove(&mut self, agent: AgentName, had_gone: bool) {
        let subagents: Vec<_> = self.state().roster.subagents(&agent).cloned().collect();
        for subagent in subagents {
            self.remove(subagent, false);
        }
        self.0.kernel.soft.presences.forget(&agent);
        for family in self.state().families {
            (family.release)(self, &agent);
        }
        self.emit(PendingEvent::by_medium(Kind::AgentRemoved, &AgentRemoved { agent, had_gone }));
    }

    pub fn issue(&mut self, bearer: Bearer, hash: Digest, request: &TokenRequest) -> Result<(), Stop> {
        let name = request.name.as_deref().map(check_token_name).transpose()?;
        if request.ttl_s.is_some_and(|ttl_s| !(1..=TOKEN_YEARS * limits::DURATION_S).contains(&ttl_s)) {
            let hint = format!("give it from 1 second to {TOKEN_YEARS} years, or no end");
            return Err(Refusal::invalid("a token can't last for that time", hint).into());
        }
        let expires = request.ttl_s.map(|ttl_s| self.wall_now().plus_s(ttl_s));
        if request.replace {
            self.revoke(&bearer, None);
        } else if self.state().roster.tokens.of(&bearer).len() >= limits::TOKENS {
            let detail = format!("there are {} tokens for it already", limits::TOKENS);
            return Err(Refusal::new(Code::Throttled, detail, "revoke some, or ask with `replace`").into());
        }
        self.emit(PendingEvent::by_medium(Kind::TokenIssued, &TokenIssued { bearer, hash, name, expires }));
        Ok(())
    }

    /// Logs that a token which has ended was tried, unless the log has lately said so.
    pub fn note_refused(&mut self, hash: Digest) {
        let now = self.wall_now();
        let Some(token) = self.state().roster.tokens.ended(&hash, now).filter(|it| it.is_refusal_news(now))
        else {
            return;
        };
        let refused = TokenRefused {
            bearer: token.bearer.clone(),
            hash,
            name: token.name.clone(),
            has_expired: !token.is_revoked,
        };
        self.emit(PendingEvent::by_medium(Kind::TokenRefused, &refused));
    }

    /// Revokes the bearer's tokens: all, or the one whose hash starts with `id`.
    pub fn revoke(&mut self, bearer: &Bearer, id: Option<&str>) -> Revoked {
        let mut hashes = self.state().roster.tokens.of(bearer);
        hashes.retain(|hash| id.is_none_or(|id| !id.is_empty() && hash.to_string().starts_with(id)));
        let revoked = hashes.len();
        if revoked > 0 {
            self.emit(PendingEvent::by_medium(Kind::TokenRevoked, &TokenRevoked { hashes }));
        }
        Revoked { revoked }
    }
}

fn check_token_name(typed: &str) -> Result<String, Refusal> {
    let name = typed.trim();
    if name.is_empty() || name.chars().count() > limits::NAME_CHARS || one_line(name) != name {
        let hint = format!("use up to {} printable characters", limits::NAME_CHARS);
        return Err(Refusal::invalid(format!("{} is no name for a token", quoted(typed)), hint));
    }
    Ok(name.to_owned())
}
