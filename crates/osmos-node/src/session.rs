//! Sign-ins to the console. A session is all in its signed cookie, so it outlives a restart. It ends with its
//! token, or when it signs out, which the store records.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use osmos_kernel::Credential;
use osmos_model::{Code, Digest, Refusal, SpaceName, Timestamp, limits};
use serde::{Deserialize, Serialize};

use crate::{Caller, Node, space::Space, unavailable};

#[derive(Clone, Serialize, Deserialize)]
pub struct Session {
    /// With none it is the admin's, for every space.
    space: Option<SpaceName>,
    /// The hash of the token that it stands for, unless that is the admin's.
    token: Option<Digest>,
    pub is_read_only: bool,
    until: Timestamp,
    /// Tells two sign-ins of one moment apart.
    #[serde(default)]
    nonce: u64,
    /// The hash of a secret that the browser keeps for the console's origin alone. A cookie goes to every port of
    /// its host, so it must not be enough to act with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    proof: Option<Digest>,
}

impl Session {
    pub fn bound_to(self, proof: Option<&str>) -> Self {
        Self { proof: proof.map(|proof| Digest::of(proof.as_bytes())), ..self }
    }

    pub fn is_proved_by(&self, proof: Option<&str>) -> bool {
        self.proof.is_none_or(|hash| hash.matches(&Digest::of(proof.unwrap_or_default().as_bytes())))
    }

    /// With none it opens every space.
    pub fn space(&self) -> Option<&SpaceName> {
        self.space.as_ref()
    }

    fn id(&self) -> Digest {
        Digest::of(&serde_json::to_vec(self).unwrap_or_default())
    }

    fn claimed(cookie: &str) -> Option<Self> {
        serde_json::from_slice(&BASE64.decode(cookie.split_once('.')?.0).ok()?).ok()
    }

    /// The space that a cookie says it is for. Only that space's node can tell whether it is true.
    pub fn space_in(cookie: &str) -> Option<SpaceName> {
        Self::claimed(cookie)?.space
    }
}

impl Node {
    pub async fn sign_in(&self, token: &str, is_read_only: bool) -> Result<Session, Refusal> {
        match self.credential(token) {
            Credential::Admin => Ok(self.session(None, &Credential::Admin, is_read_only)),
            _ => self.session_in(&self.spaces(token).await?.spaces[0], token, is_read_only),
        }
    }

    /// For a colleague whom a trusted proxy vouches for. It lasts one request, so it follows each change to the team file.
    pub async fn sign_in_colleague(&self, space: &str, colleague: &str) -> Result<Option<Session>, Refusal> {
        let Ok(admin) = self.caller_with(space, Credential::Admin) else { return Ok(None) };
        let kernel = admin.space.kernel();
        let Some(human) = kernel.state.rules.team.human_for(colleague) else { return Ok(None) };
        let caller = admin.acting_as(human, "proxy sign-in").await?;
        Ok(Some(self.session(Some(caller.space.log.space.clone()), &caller.credential, false)))
    }

    /// Of the spaces that are loaded here, those in which a colleague is a human. Oldest first.
    pub async fn spaces_of_colleague(&self, colleague: &str) -> Result<Vec<SpaceName>, Refusal> {
        let mut all = self.store().spaces().await.map_err(unavailable)?;
        let loaded = self.spaces.read();
        let knows = |space: &Arc<Space>| space.kernel().state.rules.team.human_for(colleague).is_some();
        all.retain(|name| loaded.get(name).is_some_and(knows));
        Ok(all)
    }

    /// The secret part of a link that signs in as the bearer of `token`, once.
    pub fn make_link(&self, space: &str, token: &str, is_read_only: bool) -> Result<String, Refusal> {
        let mut session = self.session_in(space, token, is_read_only)?;
        // One that only reads is for handing to others, so it stays in its space.
        if session.token.is_none() && !is_read_only {
            session.space = None;
        }
        let now = self.context.clock.wall();
        let code = format!("{}.{space}", BASE64.encode(self.context.entropy.draw().prefix::<18>()));
        let mut links = self.links.lock();
        links.retain(|_, (until, _)| *until > now);
        if links.values().filter(|(_, other)| other.token == session.token).count() >= limits::CONSOLE_LINKS {
            return Err(Refusal::new(
                Code::Throttled,
                "too many of your links wait to be used",
                "wait until some lapse",
            ));
        }
        links.insert(Digest::of(code.as_bytes()), (now.plus_s(limits::LINK_S), session));
        Ok(code)
    }

    pub fn use_link(&self, code: &str) -> Result<Session, Refusal> {
        let found = self
            .links
            .lock()
            .remove(&Digest::of(code.as_bytes()))
            .filter(|(until, _)| *until > self.context.clock.wall());
        let used = || {
            Refusal::new(
                Code::Unauthenticated,
                "this link has been used, or has lapsed",
                "`osmos console` prints a new one",
            )
        };
        found.map(|(_, session)| session).ok_or_else(used)
    }

    pub fn seal(&self, session: &Session) -> String {
        let payload = BASE64.encode(serde_json::to_vec(session).unwrap_or_default());
        format!("{payload}.{}", self.signature(session, &payload).unwrap_or_default())
    }

    /// The session in a cookie, unless that is forged or has ended.
    pub async fn resume(&self, cookie: &str) -> Result<Option<Session>, Refusal> {
        let Some(session) = self.unseal(cookie) else { return Ok(None) };
        let has_ended = self.store().is_signed_out(session.id()).await.map_err(unavailable)?;
        Ok((!has_ended).then_some(session))
    }

    pub async fn sign_out(&self, session: &Session) -> Result<(), Refusal> {
        let now = self.context.clock.wall();
        self.store().sign_out(session.id(), session.until, now).await.map_err(unavailable)
    }

    fn unseal(&self, cookie: &str) -> Option<Session> {
        let (payload, signature) = cookie.split_once('.')?;
        let session = Session::claimed(cookie)?;
        let is_ours = self.signature(&session, payload)?.matches(&signature.parse().ok()?);
        let is_live = session.until > self.context.clock.wall()
            && session.space.iter().all(|space| self.visit(&session, space).is_ok());
        (is_ours && is_live).then_some(session)
    }

    /// Whether a space may be on another node.
    pub fn is_elsewhere(&self, space: &SpaceName) -> bool {
        self.is_one_of_many() && !self.spaces.read().contains_key(space)
    }

    /// Oldest first.
    pub async fn spaces_of(&self, session: &Session) -> Result<Vec<SpaceName>, Refusal> {
        match &session.space {
            Some(space) => Ok(vec![space.clone()]),
            None => self.store().spaces().await.map_err(unavailable),
        }
    }

    pub fn visit(&self, session: &Session, space: &str) -> Result<Caller, Refusal> {
        if session.space.as_ref().is_some_and(|own| **own != *space) {
            return Err(Credential::unknown());
        }
        self.caller_with(space, session.token.map_or(Credential::Admin, Credential::Token))
    }

    fn session_in(&self, space: &str, token: &str, is_read_only: bool) -> Result<Session, Refusal> {
        let caller = self.caller(space, token)?;
        caller.space.kernel().reader(&caller.credential)?;
        Ok(self.session(Some(caller.space.log.space.clone()), &caller.credential, is_read_only))
    }

    fn session(&self, space: Option<SpaceName>, credential: &Credential, is_read_only: bool) -> Session {
        let token = if let Credential::Token(hash) | Credential::Subagent(hash, _) = credential {
            Some(*hash)
        } else {
            None
        };
        let until = self.context.clock.wall().plus_s(limits::SESSION_S);
        let nonce = u64::from_le_bytes(self.context.entropy.draw().prefix());
        Session { space, token, is_read_only, until, nonce, proof: None }
    }

    /// The space's secret is mixed in, so that no viewer can test guesses at the admin's token against its cookie.
    fn signature(&self, session: &Session, payload: &str) -> Option<Digest> {
        let salt = match &session.space {
            Some(space) => self.spaces.read().get(space)?.kernel().sign(payload.as_bytes()),
            None => Digest::default(),
        };
        Some(self.admin_token.keyed(&[b"session", &salt.0, payload.as_bytes()]))
    }
}
