//! What a server reads from its environment.

use std::net::{Ipv4Addr, SocketAddr};

use osmos_client::variable;
use osmos_model::Refusal;
use url::Url;

use crate::{
    console::{Entry, TrustedProxy},
    telemetry::Collector,
};

#[derive(Default)]
pub struct Settings {
    pub(crate) entry: Entry,
    /// Where people reach the console, if that is not where the server listens.
    public_url: Option<String>,
    pub(crate) collector: Option<Collector>,
}

impl Settings {
    pub fn from_env() -> Result<Self, Refusal> {
        let hosts = variable("OSMOS_CONSOLE_HOSTS").unwrap_or_default();
        let mut hosts: Vec<_> =
            hosts.split([',', ' ']).filter(|host| !host.is_empty()).map(str::to_lowercase).collect();
        let mut public_url = hosts.first().map(|host| format!("https://{host}"));
        if let Some(typed) = variable("OSMOS_CONSOLE_URL") {
            let url = Url::parse(&typed)
                .ok()
                .filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/");
            let hint = "write one with no path, such as https://osmos.example.com";
            let url =
                url.ok_or(Refusal::invalid("OSMOS_CONSOLE_URL is not the address of a server", hint))?;
            hosts.extend(url.host_str().map(str::to_owned));
            public_url = Some(url.origin().ascii_serialization());
        }
        let entry = Entry { hosts, proxy: TrustedProxy::from_env()?, is_for_one_run: false };
        Ok(Self { entry, public_url, collector: Collector::from_env()? })
    }

    /// The server stops when a run ends, and leaves its result on the console's open pages.
    pub fn for_one_run(mut self) -> Self {
        self.entry.is_for_one_run = true;
        self
    }

    pub(crate) fn console_url(&self, mut listening: SocketAddr) -> String {
        if listening.ip().is_unspecified() {
            listening.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        self.public_url.clone().unwrap_or(format!("http://{listening}"))
    }
}
