//! A Team's space on the medium: its team, its tokens and its end.

use osmos_client::{Client, Error, Holder};
use osmos_model::{AgentName, Code, api::Status, team::Team as TeamFile};

use crate::{
    Team,
    fault::{Fault, Reason},
    journal::Journal,
    names,
    resource::{DeletionPolicy, TeamSpec},
};

/// Far more than any token has, and far less than a header may.
const TOKEN_BYTES: usize = 256;

pub(crate) struct Space<'a> {
    admin: Client,
    journal: &'a Journal,
}

impl<'a> Space<'a> {
    pub(crate) fn of(team: &Team, admin: &Client, journal: &'a Journal) -> Self {
        Self { admin: admin.in_space(&names::space(team)), journal }
    }

    /// Refuses a space that is in use, since the Team would read, change and perhaps delete another's log.
    pub(crate) async fn check_free(&self) -> Result<(), Fault> {
        if self.status().await?.is_none_or(|status| status.archived) {
            return Ok(());
        }
        Err(Fault::new(
            Reason::NameTaken,
            format!("there is a space called {} that is not this Team's", self.admin.space()),
            "archive it to hand it over, or rename the Team",
        ))
    }

    /// Makes the space exist, be open and have this team. The medium logs nothing for the team that it has.
    pub(crate) async fn sync(&self, file: &TeamFile) -> Result<(), Fault> {
        if self.status().await?.is_some_and(|status| status.archived) {
            self.admin.archive(false).await?;
            self.note("Resumed", "opened the archived space").await;
        }
        match self.admin.set_team(file.to_toml()).await {
            Ok(applied) if applied.created => self.note("Created", "created the space").await,
            Ok(applied) if applied.changed => self.note("Updated", "updated the team of the space").await,
            Ok(_) => {}
            Err(Error::Refused(refusal)) if matches!(refusal.code, Code::Invalid | Code::TooLarge) => {
                return Err(Fault::in_team_file(refusal));
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }

    pub(crate) fn with_token(&self, token: &str) -> Client {
        self.admin.with_token(token)
    }

    /// Whether `token` works, and as this very agent: not as another, nor as the admin.
    pub(crate) async fn is_token_of(&self, agent: &AgentName, token: &str) -> Result<bool, Fault> {
        if token.len() > TOKEN_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(false);
        }
        match self.with_token(token).status().await {
            Ok(status) => Ok(status.you == *agent),
            Err(error) if matches!(error.code(), Code::Unauthenticated | Code::Denied) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    /// Revokes the agent's earlier tokens, so that one whose Secret was lost opens nothing.
    pub(crate) async fn issue(&self, agent: &AgentName) -> Result<String, Fault> {
        let issued = self.admin.issue(Holder::Agent(agent), true).await?;
        self.journal.note("TokenIssued", format!("issued {agent} the token whose id is {}", issued.id)).await;
        Ok(issued.token)
    }

    /// Each step can be taken again, so an end that was cut short is finished by the next try.
    pub(crate) async fn end(&self, spec: &TeamSpec) -> Result<(), Fault> {
        if self.status().await?.is_none() {
            return Ok(());
        }
        // Nobody joins an archive, so its list of agents is final.
        let archived = self.admin.archive(true).await?;
        match spec.deletion_policy {
            DeletionPolicy::Retain => {
                self.revoke_all(&archived, spec).await?;
                self.note("Archived", "revoked the tokens of the archived space").await;
            }
            DeletionPolicy::Delete => {
                self.admin.delete_space().await?;
                self.note("Deleted", "deleted the log of the space").await;
            }
        }
        Ok(())
    }

    async fn revoke_all(&self, status: &Status, spec: &TeamSpec) -> Result<(), Fault> {
        for member in &status.agents {
            self.admin.revoke(Holder::Agent(&member.name), None).await?;
        }
        // A file that is broken, or was never applied, must not keep its Team from being deleted.
        for role in osmos_team::parse(spec.team_file.as_bytes()).map(|file| file.join).unwrap_or_default() {
            match self.admin.revoke(Holder::Role(&role), None).await {
                Err(error) if error.code() != Code::Denied => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    async fn status(&self) -> Result<Option<Status>, Fault> {
        match self.admin.status().await {
            Err(error) if error.code() == Code::NotFound => Ok(None),
            status => Ok(Some(status?)),
        }
    }

    async fn note(&self, reason: &str, deed: &str) {
        self.journal.note(reason, format!("{deed} {}", self.admin.space())).await;
    }
}
