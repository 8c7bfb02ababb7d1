use std::path::PathBuf;

use osmos_client::Client;
use osmos_coding::{Project, SPACE, daemon::Daemon};
use osmos_server::Settings;

use crate::{
    failure::Result,
    medium::{self, Medium},
    signals,
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[arg(long)]
    dir: PathBuf,
}

pub(crate) async fn run(Args { dir }: Args) -> Result {
    let project = Project::of(&dir);
    let stop = signals::interruption(false)?;
    // It must outlast the terminal of whichever client happened to start it.
    let _hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    medium::prepare_to_serve();

    // Clients that knew the last daemon can go on if this one has its address.
    let last = Daemon::last(&project).map(|last| last.url.trim_start_matches("http://").to_owned());
    let address = last.filter(|address| std::net::TcpListener::bind(address).is_ok());

    let medium = Medium::open(
        &project.data,
        Some(address.as_deref().unwrap_or(medium::ANY_PORT)),
        Settings::from_env()?,
    )
    .await?;
    let admin = Client::new(&medium.url, SPACE, &medium.admin_token)?;
    let announced = Daemon::announce(&project, &medium.url, &admin).await;
    let unpinned = match announced {
        Ok(()) => stop.run_until_cancelled(osmos_coding::keep(&project, &admin)).await,
        Err(_) => None,
    };
    medium.stop().await?;
    // Clients wait on this lock, and must not find the daemon alive once they have it.
    std::mem::forget(unpinned);
    Ok(announced?)
}
