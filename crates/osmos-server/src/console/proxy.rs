//! Signing in through a proxy that knows who a person is, such as oauth2-proxy.
//!
//! Any agent on the machine could send the proxy's header too, so the proxy also has to send a secret.

use axum::http::{HeaderMap, HeaderName, header};
use base64::{Engine, prelude::BASE64_STANDARD};
use osmos_client::variable;
use osmos_model::{Digest, Refusal, limits};

use crate::wire::header_text;

const SECRET_HEADER: &str = "x-osmos-proxy-secret";

pub(crate) struct TrustedProxy {
    secret: Digest,
    /// The one that names the person. The proxy must drop any that a browser sends.
    header: HeaderName,
}

/// The person whom a trusted proxy vouches for, as it names them.
#[derive(Clone)]
pub(super) struct Colleague(pub(super) String);

impl TrustedProxy {
    pub(crate) fn from_env() -> Result<Option<Self>, Refusal> {
        let named = variable("OSMOS_PROXY_HEADER");
        let hint = format!(
            "give the server and the proxy the same secret, of at least {} characters",
            limits::ADMIN_TOKEN_CHARS
        );
        let secret = match variable("OSMOS_PROXY_SECRET") {
            None if named.is_none() => return Ok(None),
            Some(secret) if secret.len() >= limits::ADMIN_TOKEN_CHARS => secret,
            _ => return Err(Refusal::invalid("OSMOS_PROXY_SECRET is missing, or could be guessed", hint)),
        };
        let header = named.as_deref().unwrap_or("X-Forwarded-Email").parse();
        let header = header.map_err(|_| {
            Refusal::invalid("OSMOS_PROXY_HEADER names no header", "write one such as X-Forwarded-Email")
        })?;
        Ok(Some(Self { secret: Digest::of(secret.as_bytes()), header }))
    }

    pub(super) fn colleague(&self, headers: &HeaderMap) -> Option<Colleague> {
        let sent = [Some(header_text(headers, SECRET_HEADER).to_owned()), basic_password(headers)];
        sent.into_iter().flatten().find(|secret| Digest::of(secret.as_bytes()).matches(&self.secret))?;
        // A proxy that adds its value to a browser's own leaves two, or a list.
        let [value] = Vec::from_iter(headers.get_all(&self.header))[..] else { return None };
        let name = value.to_str().ok()?.trim();
        (!name.is_empty() && !name.contains(',')).then(|| Colleague(name.to_owned()))
    }
}

/// oauth2-proxy sends its `--basic-auth-password` this way.
fn basic_password(headers: &HeaderMap) -> Option<String> {
    let encoded = header_text(headers, header::AUTHORIZATION).strip_prefix("Basic ")?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.to_owned())
}
