//! Sorts libpq's options, of which the driver knows only some. One that is left out must cost neither safety nor correctness.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

use crate::{Error, Result};

/// We set up TLS ourselves. Each also has a variable, such as `PGSSLMODE`.
const TLS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

/// These change nothing here, whatever their values. A node names itself, talks UTF-8, and has no Kerberos.
const WITHOUT_EFFECT: [&str; 10] = [
    "application_name",
    "fallback_application_name",
    "client_encoding",
    "sslcompression",
    "sslsni",
    "ssl_max_protocol_version",
    "max_protocol_version",
    "krbsrvname",
    "gsslib",
    "gssdelegation",
];

/// A node does by itself what these ask for with the values that are listed, and can't do what they ask with others.
const MET: [(&str, &[&str], &str); 6] = [
    (
        "target_session_attrs",
        &["any", "read-write", "primary", "prefer-standby"],
        "a node writes, so it needs the primary",
    ),
    ("gssencmode", &["disable", "prefer"], "a node has no Kerberos, so use `sslmode`"),
    (
        "ssl_min_protocol_version",
        &["tlsv1", "tlsv1.1", "tlsv1.2"],
        "a node takes TLS 1.2 too, so set this on the server",
    ),
    ("min_protocol_version", &["3.0"], "a node speaks version 3.0"),
    ("sslcertmode", &["allow"], "a node sends the certificate in `sslcert`, if there is one"),
    ("replication", &["false", "off", "no", "0"], "a node is an ordinary client"),
];

pub(super) struct Options<'a> {
    pub(super) ours: BTreeMap<&'a str, String>,
    /// Each is `name=value`.
    pub(super) for_driver: Vec<String>,
}

impl<'a> Options<'a> {
    pub(super) fn read(query: &'a str) -> Result<Self> {
        let mut options = Self { ours: BTreeMap::new(), for_driver: Vec::new() };
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            options.add(pair)?;
        }
        for name in TLS {
            let variable = std::env::var(format!("PG{}", name.to_uppercase()));
            if let Some(value) = variable.ok().filter(|value| !value.is_empty()) {
                options.ours.entry(name).or_insert(value);
            }
        }
        Ok(options)
    }

    fn add(&mut self, pair: &'a str) -> Result<()> {
        let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        if let Some((_, met, why_not)) = MET.iter().find(|(known, ..)| *known == name) {
            if !met.contains(&value.to_lowercase().as_str()) {
                return Err(Error::BadAddress(format!(
                    "`{name}` can only be {}, because {why_not}",
                    met.join(", ")
                )));
            }
        } else if TLS.contains(&name) {
            self.ours.insert(name, value.into_owned());
        } else if (name, &*value) == ("ssl", "true") {
            // JDBC's spelling, which libpq takes too.
            self.ours.entry("sslmode").or_insert("require".into());
        } else if !WITHOUT_EFFECT.contains(&name) {
            // The driver would take an `@` here for the end of a password.
            self.for_driver
                .push(pair.replace('@', "%40").replace("keepalives_count=", "keepalives_retries="));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::Address;

    fn read(options: &str) -> Result<Address, String> {
        format!("postgres://osmos@127.0.0.1,127.0.0.2/osmos?{options}")
            .parse()
            .map_err(|error: crate::Error| error.to_string())
    }

    #[test]
    fn the_options_that_hosted_databases_hand_out_are_taken() {
        let ordinary = [
            "target_session_attrs=primary",
            "target_session_attrs=read-write&load_balance_hosts=random",
            "sslmode=require&channel_binding=require",
            "application_name=app&fallback_application_name=app&client_encoding=utf8",
            "connect_timeout=5&keepalives=1&keepalives_idle=30&keepalives_count=3&tcp_user_timeout=1000",
            "options=-c%20statement_timeout%3D5000",
            "gssencmode=prefer&sslsni=1&sslcompression=0&ssl_min_protocol_version=TLSv1.2",
            "ssl=true",
        ];
        for options in ordinary {
            assert_eq!(read(options).err(), None, "{options}");
        }
    }

    #[test]
    fn an_option_that_cannot_be_honoured_is_refused_by_name() {
        for options in
            ["target_session_attrs=standby", "gssencmode=require", "sslcrl=revoked.pem", "require_auth=gss"]
        {
            let name = options.split('=').next().unwrap();
            assert!(read(options).err().unwrap().contains(name), "{options}");
        }
    }
}
