//! Finds the server, the space and the token that a command works with.

use std::{io::IsTerminal, path::PathBuf};

use osmos_client::{Client, is_loopback, variable};
use osmos_model::{Code, Refusal};
use osmos_store::Sqlite;

use crate::{
    failure::{Failure, Result},
    medium::{self, Medium},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Connection (the token is OSMOS_TOKEN)")]
pub(crate) struct Connect {
    /// The server [default: the one that has the data folder]
    #[arg(long, env = "OSMOS_URL", hide_env_values = true)]
    url: Option<String>,
    /// The space [default: the token's own, or for the admin the newest]
    #[arg(long, env = "OSMOS_SPACE", hide_env_values = true)]
    pub(crate) space: Option<String>,
    /// The data folder, which is opened directly if no server has it
    #[arg(long, env = "OSMOS_DATA", hide_env_values = true, value_name = "DIR", default_value = medium::DATA)]
    data: PathBuf,
    /// Act as the admin, though this is no terminal
    #[arg(long)]
    admin: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    Space,
    /// It runs for long, and would keep a server out of the folder if it opened that itself.
    Server,
    /// It makes the space, and if need be the folder.
    Nothing,
}

impl Connect {
    pub(crate) async fn with<T>(
        &self,
        needs: Needs,
        work: impl AsyncFnOnce(&Client) -> Result<T>,
    ) -> Result<T> {
        let own_token = self.own_token()?;
        let (url, medium) = self.server(needs, own_token.is_some()).await?;
        let done = async {
            let token = own_token.map_or_else(|| self.admin_token(&url), Ok)?;
            let client = Client::new(&url, self.space.as_deref().unwrap_or_default(), &token)?;
            if !client.space().is_empty() || needs == Needs::Nothing {
                return work(&client).await;
            }
            let newest = client.spaces().await?.spaces.pop();
            work(&client.in_space(
                &newest.ok_or(Failure::invalid("there is no space yet", "make one with `osmos apply`"))?,
            ))
            .await
        }
        .await;
        if let Some(medium) = medium {
            medium.stop().await?;
        }
        done
    }

    /// `None` means the admin's. A helpful agent must not become the human, so that is never assumed.
    fn own_token(&self) -> Result<Option<String>> {
        let is_set = std::env::var_os("OSMOS_TOKEN").is_some();
        let is_at_terminal = std::io::stdin().is_terminal() || std::io::stderr().is_terminal();
        let refuse = |code, detail, hint| Err(Refusal::new(code, detail, hint).into());
        match variable("OSMOS_TOKEN") {
            Some(_) if self.admin => refuse(
                Code::Denied,
                "--admin has no effect while OSMOS_TOKEN is set",
                "an agent acts as itself",
            ),
            Some(token) => Ok(Some(token)),
            None if is_set => {
                refuse(Code::Unauthenticated, "OSMOS_TOKEN is empty", "set it to a token, or unset it")
            }
            None if self.admin || is_at_terminal => Ok(None),
            None => refuse(
                Code::Unauthenticated,
                "OSMOS_TOKEN is not set, and this is no terminal",
                "set it to your own token, which the admin makes with `osmos token`",
            ),
        }
    }

    fn admin_token(&self, url: &str) -> Result<String> {
        let may_use_file = is_loopback(url) || medium::served_at(&self.data).as_deref() == Some(url);
        let token =
            if may_use_file { medium::admin_token(&self.data)? } else { variable("OSMOS_ADMIN_TOKEN") };
        token.ok_or_else(|| {
            Failure::invalid(
                "the admin's token is not here",
                "set OSMOS_ADMIN_TOKEN, or give the server's --data",
            )
        })
    }

    async fn server(&self, needs: Needs, has_own_token: bool) -> Result<(String, Option<Medium>)> {
        if let Some(url) = self.url.as_ref().filter(|url| !url.is_empty()) {
            return Ok((url.clone(), None));
        }
        let (usual, folder) = (format!("http://{}", medium::ADDRESS), self.data.display());
        if !Sqlite::exists(&self.data) {
            return match needs {
                _ if has_own_token || variable("OSMOS_ADMIN_TOKEN").is_some() => Ok((usual, None)),
                Needs::Nothing => {
                    Medium::open(&self.data, None).await.map(|medium| (medium.url.clone(), Some(medium)))
                }
                _ => Err(Failure::invalid(
                    format!("there is no data in {folder}"),
                    "give --data or --url, or start with `osmos run`",
                )),
            };
        }
        match (medium::lock(&self.data).await, medium::served_at(&self.data)) {
            (Err(osmos_store::Error::Locked(_)), Some(url)) => Ok((url, None)),
            (Ok(_), _) if needs == Needs::Server => Err(Failure::invalid(
                format!("no server is running on {folder}"),
                "start `osmos serve`, or give --url",
            )),
            (store, _) => {
                Medium::start(store?, &self.data, None).await.map(|medium| (medium.url.clone(), Some(medium)))
            }
        }
    }
}
