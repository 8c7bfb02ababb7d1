//! Joining and leaving a space, and its tokens. A token is made here, and only its hash goes further.

use osmos_kernel::{Credential, Kernel};
use osmos_model::{
    AgentName, Digest, Refusal,
    api::{JoinRequest, RevokeQuery, Revoked, Token, TokenRequest, TokenScope, TokenStatus, Tokens},
    medium::Bearer,
};

use crate::Caller;

/// Whom tokens are for, as the admin typed it.
pub enum Holder {
    Agent(String),
    /// Invitations to join under this role.
    Role(String),
    Metrics,
}

impl Holder {
    fn bearer(&self, kernel: &Kernel) -> Result<Bearer, Refusal> {
        match self {
            Self::Agent(name) => kernel.agent_bearer(name),
            Self::Role(role) => kernel.role_bearer(role),
            Self::Metrics => Ok(Bearer::Metrics),
        }
    }
}

impl Caller {
    pub async fn join(&self, request: JoinRequest) -> Result<Token, Refusal> {
        let credential = self.credential.clone();
        let (token, hash) = self.new_token();
        let agent = self.space.write(move |tx| tx.join(&credential, &request, hash)).await?;
        Ok(issued(token, &hash, Some(agent)))
    }

    /// The caller's subagent `label`, which joins when it is first named.
    pub async fn subagent(&self, label: &str) -> Result<Self, Refusal> {
        let kernel = self.space.kernel();
        let credential = kernel.subagent(&self.credential, label)?;
        if kernel.reader(&credential).is_err() {
            let credential = credential.clone();
            self.space.write(move |tx| tx.adopt(&credential)).await?;
        }
        Ok(Self { credential, ..self.clone() })
    }

    /// For the admin, in its own process. The hash that this issues is of no token, so nobody else can use it.
    /// `way` names it in the list of tokens.
    pub(crate) async fn acting_as(&self, agent: &str, way: &str) -> Result<Self, Refusal> {
        let kernel = self.space.kernel();
        let name = kernel.reader_for(&self.credential, agent)?.name().clone();
        if name == AgentName::ADMIN {
            return Ok(self.clone());
        }
        let hash = kernel.sign(format!("{way} {name}").as_bytes());
        if !kernel.knows(&Credential::Token(hash)) {
            let request = TokenRequest { name: Some(way.to_owned()), ..TokenRequest::default() };
            self.space.write(move |tx| tx.issue(Bearer::Agent(name.clone()), hash, &request)).await?;
        }
        Self::new(self.space.clone(), Credential::Token(hash))
    }

    pub async fn issue(&self, holder: Holder, request: TokenRequest) -> Result<Token, Refusal> {
        self.credential.require_admin()?;
        let (token, hash) = self.new_token();
        let bearer = self.space.write(move |tx| {
            let bearer = holder.bearer(tx.kernel())?;
            tx.issue(bearer.clone(), hash, &request).map(|()| bearer)
        });
        Ok(issued(token, &hash, if let Bearer::Agent(agent) = bearer.await? { Some(agent) } else { None }))
    }

    pub async fn tokens(&self) -> Result<Tokens, Refusal> {
        self.credential.require_admin()?;
        let last_uses = self.space.last_uses().await;
        let kernel = self.space.kernel();
        let mut tokens = Vec::new();
        for (hash, token) in kernel.state.roster.tokens.listed() {
            let (scope, holder) = match &token.bearer {
                Bearer::Agent(agent) => (TokenScope::Agent, Some(agent.to_string())),
                Bearer::Invited(role) => (TokenScope::Invitation, Some(role.to_string())),
                Bearer::Metrics => (TokenScope::Metrics, None),
            };
            tokens.push(TokenStatus {
                id: hash.short(),
                name: token.name.clone(),
                scope,
                holder,
                issued: token.issued,
                expires: token.expires,
                has_expired: token.has_expired(self.now()),
                last_used: last_uses.get(hash).copied(),
            });
        }
        tokens.sort_by_key(|token| token.issued);
        Ok(Tokens { tokens })
    }

    pub async fn revoke(&self, holder: Holder, RevokeQuery { id }: RevokeQuery) -> Result<Revoked, Refusal> {
        self.credential.require_admin()?;
        self.space.write(move |tx| Ok(tx.revoke(&holder.bearer(tx.kernel())?, id.as_deref()))).await
    }

    pub async fn remove(&self, agent: String) -> Result<Revoked, Refusal> {
        self.credential.require_admin()?;
        let (name, revoked) = self.space.write(move |tx| tx.dismiss(&agent)).await?;
        self.space.shown.lock().remove(&name);
        Ok(revoked)
    }

    pub async fn archive(&self, archived: bool) -> Result<(), Refusal> {
        self.credential.require_admin()?;
        self.space
            .write(move |tx| {
                tx.archive(archived);
                Ok(())
            })
            .await
    }

    fn new_token(&self) -> (String, Digest) {
        // With its space's name in it, any node can tell where it belongs.
        let token = format!("{}.{}", self.space.context.entropy.token(), self.space.log.space);
        let hash = Digest::of(token.as_bytes());
        (token, hash)
    }
}

fn issued(token: String, hash: &Digest, agent: Option<AgentName>) -> Token {
    Token { token, id: hash.short(), agent }
}
