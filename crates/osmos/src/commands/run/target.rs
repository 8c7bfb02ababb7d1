//! Where a run takes place: in a medium and a space of its own, or among a repository's other agents.

use std::{fs::File, path::PathBuf};

use osmos_client::Client;
use osmos_coding::{
    Project, SPACE, agent_above,
    daemon::{self, Daemon},
};
use osmos_model::{
    Kind, Seq,
    team::{Allow, Team},
};
use osmos_runner::{Asked, open_goal};
use osmos_server::Settings;

use super::Args;
use crate::{
    data,
    failure::{Failure, Result},
    medium::{self, Medium},
    team_file::TeamFile,
};

pub(super) struct Target {
    pub(super) data: PathBuf,
    admin: Client,
    host: Host,
    /// Whether the run waits for alerts. Their sender has one address and one token, so the space has no number.
    pub(super) takes_alerts: bool,
}

enum Host {
    Own(Medium),
    /// The daemon stays for as long as this is kept.
    Daemon(#[expect(dead_code, reason = "it is a lock")] File),
}

/// How a run relates to the team's last one.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    Afresh,
    ResumeOrAfresh,
    /// It goes on in the last space, with no goal.
    Watch,
    /// It goes on in the last space, with a further goal.
    FollowUp,
}

pub(super) struct Entrance {
    pub(super) admin: Client,
    /// The goal of the run that this one resumes.
    pub(super) resumed: Option<Seq>,
    pub(super) since: Seq,
    /// Whether tasks wait that belong to no run.
    pub(super) has_board: bool,
}

impl Target {
    /// The team of a repository that is set up shares its space, so that its agents and the interactive
    /// ones see each other's tasks and holds.
    pub(super) async fn open(args: &Args, file: &TeamFile) -> Result<Self> {
        let project = Project::of(&file.folder);
        let is_its_team =
            project.trusted().is_some_and(|trusted| trusted == file.bytes || file.is_of(&project));
        let is_placed = args.data.is_some() || args.listen.is_some() || args.unguarded;
        let is_agent = agent_above(&project).is_some() || std::env::var_os("OSMOS_TOKEN").is_some();
        if is_its_team && !is_placed && !is_agent {
            project.trust(&file.bytes)?;
            let pin = daemon::pin(&project).await?;
            let url = Daemon::ensure(&project).await?.url;
            let admin = Client::new(&url, SPACE, &data::saved_token(&project.data)?.unwrap_or_default())?;
            return Ok(Self { data: project.data, admin, host: Host::Daemon(pin), takes_alerts: false });
        }
        let data = args.data.clone().unwrap_or(data::DATA.into());
        let takes_alerts = args.watch && has_alert_sender(&file.team);
        let usual = if takes_alerts && is_free(medium::ADDRESS) { medium::ADDRESS } else { medium::ANY_PORT };
        let medium = Medium::open(
            &data,
            Some(args.listen.as_deref().unwrap_or(usual)),
            Settings::from_env()?.for_one_run(),
        )
        .await?;
        let admin = Client::new(&medium.url, "", &medium.admin_token)?;
        Ok(Self { data, admin, host: Host::Own(medium), takes_alerts })
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self.host, Host::Daemon(_))
    }

    pub(super) async fn close(self) -> Result {
        if let Host::Own(medium) = self.host { medium.stop().await } else { Ok(()) }
    }

    pub(super) async fn enter(&self, name: &str, asked: Asked<'_>, start: Start) -> Result<Entrance> {
        if let Host::Daemon(_) = self.host {
            let admin = self.admin.clone();
            let resumed = open_goal(&admin, asked).await?.filter(|_| start != Start::Afresh);
            let since = resumed.unwrap_or(admin.status().await?.head);
            let has_board = !admin.tasks().await?.is_empty();
            return Ok(Entrance { admin, resumed, since, has_board });
        }

        if self.takes_alerts && start != Start::Afresh {
            return self.enter_own_space(name, asked).await;
        }

        // Each run has a space of its own, so that nothing from a stopped one passes as work in the next.
        let spaces = self.admin.spaces().await?.spaces;
        let last = data::last_run(name, &spaces);
        let in_space = |number: u32| self.admin.in_space(&data::run_name(name, number));

        if let Some(last) = last.filter(|_| start != Start::Afresh)
            && let Some(entrance) = go_on(in_space(last), asked, start).await?
        {
            data::note_resumed(
                &self.data,
                entrance.admin.space(),
                spaces.last().map_or("", |newest| newest),
            )?;
            return Ok(entrance);
        }
        if start == Start::FollowUp {
            return Err(Failure::invalid(
                format!("{name} has no earlier run to continue"),
                "leave out --continue",
            ));
        }
        let admin = in_space(last.unwrap_or(0).saturating_add(1));
        Ok(Entrance { admin, resumed: None, since: Seq(0), has_board: false })
    }

    /// The space that `osmos apply` makes for the team, with whatever incidents are open in it.
    async fn enter_own_space(&self, name: &str, asked: Asked<'_>) -> Result<Entrance> {
        let admin = self.admin.in_space(name);
        let spaces = self.admin.spaces().await?.spaces;
        let Some(newest) = spaces.last().filter(|_| spaces.iter().any(|space| **space == *name)) else {
            return Ok(Entrance { admin, resumed: None, since: Seq(0), has_board: false });
        };
        data::note_resumed(&self.data, name, newest)?;
        let resumed = open_goal(&admin, asked).await?;
        let since = resumed.map_or(admin.status().await?.head, Seq::previous);
        Ok(Entrance { admin, resumed, since, has_board: false })
    }
}

/// Whether the team has an agent for Alertmanager: one of that name, or one that a rule lets post nothing but alerts.
fn has_alert_sender(team: &Team) -> bool {
    let is_for_alerts = |rule: &Allow| rule.post.0 == [Kind::IncidentAlert.name()];
    team.agents.contains_key("alertmanager") || team.allow.iter().any(is_for_alerts)
}

fn is_free(address: &str) -> bool {
    std::net::TcpListener::bind(address).is_ok()
}

/// The way into the last run's space, if this run belongs there. Each goal in a space has caps of its own.
async fn go_on(admin: Client, asked: Asked<'_>, start: Start) -> Result<Option<Entrance>> {
    let resumed = open_goal(&admin, asked).await?;
    let since = match (resumed, start) {
        (Some(goal), _) => goal.previous(),
        (None, Start::Watch) => Seq(0),
        (None, Start::FollowUp) if open_goal(&admin, Asked::default()).await?.is_some() => {
            let hint = "run the team with no goal to finish it, or leave out --continue to start afresh";
            return Err(Failure::invalid("the last run's goal is not finished", hint));
        }
        (None, Start::FollowUp) => admin.status().await?.head,
        (None, Start::Afresh | Start::ResumeOrAfresh) => return Ok(None),
    };
    Ok(Some(Entrance { admin, resumed, since, has_board: false }))
}
