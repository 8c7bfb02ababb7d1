//! A `postgres://` URL, as libpq reads one. It may hold a password, so no error repeats it.

use std::{fmt, str::FromStr, time::Duration};

use tokio_postgres::{
    Config,
    config::{Host, SslMode, TargetSessionAttrs},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    options::Options,
    tls::{self, Check},
};
use crate::{Error, Result};

/// How long a server may take to accept a connection, or to acknowledge what it is sent.
pub(super) const SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(url: &str) -> Result<Self> {
        let url = url.trim();
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Error::BadAddress("it is of no kind that this release has".into()));
        }
        // A password may have a `?` in it.
        let authority = url.match_indices('/').nth(2).map_or(url, |(at, _)| &url[..at]);
        let query_at = authority.find('@').unwrap_or(0);
        let (base, query) = url[query_at..]
            .find('?')
            .map_or((url, ""), |at| (&url[..query_at + at], &url[query_at + at + 1..]));
        let Options { ours, for_driver } = Options::read(query)?;
        // With a bare `/` in a password, a part of that would pass for a host's or a database's name, and be shown.
        if base[authority.len().min(base.len())..].contains('@') {
            return Err(Error::BadAddress("it has an @ after a /; write a / in a password as %2F".into()));
        }
        let parsed = format!("{base}?{}", for_driver.join("&")).parse();
        let mut config: Config = parsed.map_err(|error| Error::BadAddress(super::cause(&error)))?;
        if config.get_hosts().is_empty() {
            return Err(Error::BadAddress("it names no host".into()));
        }

        let file = |name| ours.get(name).map(String::as_str);
        let unless_rooted = if file("sslrootcert").is_some() { Check::Issuer } else { Check::Nothing };
        let (mode, check) = match file("sslmode").map(str::to_lowercase).as_deref() {
            _ if config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_))) => {
                (SslMode::Disable, Check::Nothing)
            }
            None if file("sslrootcert").is_some() => (SslMode::Require, Check::IssuerAndName),
            None if !config.get_hosts().iter().all(is_local) => (SslMode::Require, Check::IssuerAndName),
            Some("disable") => (SslMode::Disable, Check::Nothing),
            None | Some("allow" | "prefer") => (SslMode::Prefer, Check::Nothing),
            Some("require") => (SslMode::Require, unless_rooted),
            Some("verify-ca") => (SslMode::Require, Check::Issuer),
            Some("verify-full") => (SslMode::Require, Check::IssuerAndName),
            Some(_) => {
                return Err(Error::BadAddress(
                    "`sslmode` is not disable, prefer, require, verify-ca or verify-full".into(),
                ));
            }
        };
        // Anyone can get a certificate from those issuers, for a name of their own.
        if check == Check::Issuer && matches!(file("sslrootcert"), None | Some("system")) {
            return Err(Error::BadAddress(
                "the system's certificates need `sslmode=verify-full`; or name a file in `sslrootcert`"
                    .into(),
            ));
        }
        if file("sslcert").is_some() != file("sslkey").is_some() {
            return Err(Error::BadAddress("`sslcert` and `sslkey` go together".into()));
        }
        let tls = tls::connector(check, file("sslrootcert"), file("sslcert").zip(file("sslkey")))?;

        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(SILENCE));
        config
            .ssl_mode(mode)
            .tcp_user_timeout(SILENCE)
            .keepalives_idle(SILENCE)
            .keepalives_interval(SILENCE / 5);
        // Among several hosts this finds the primary. A standby's answers may be stale.
        config.target_session_attrs(TargetSessionAttrs::ReadWrite).application_name("osmos");
        Ok(Self { config, tls })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let host = match &self.config.get_hosts()[0] {
            Host::Tcp(name) => name.clone(),
            Host::Unix(folder) => folder.display().to_string(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let name = self.config.get_dbname().unwrap_or_default();
        write!(f, "PostgreSQL at {host}:{port}/{name}")
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Unix(_) => true,
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
    }
}
