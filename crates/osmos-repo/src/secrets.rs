//! Which variables of the environment are secrets. One is passed only to the commands that list it.

use std::ffi::OsString;

use osmos_model::team::Team;

const WORDS: [&str; 9] =
    ["KEY", "APIKEY", "TOKEN", "SECRET", "PASSWORD", "PGPASSWORD", "PASSWD", "CREDENTIAL", "CREDENTIALS"];

/// What stands in place of a secret.
pub const BLANK: &str = "[secret]";
/// A shorter secret is left alone, since it would match ordinary words.
const LEAST_BYTES: usize = 8;

/// The secrets in this process's environment.
pub(crate) fn secret_names(team: &Team) -> Vec<OsString> {
    std::env::vars_os()
        .map(|(name, _)| name)
        .filter(|name| is_secret(&name.to_string_lossy(), team))
        .collect()
}

pub fn is_secret(name: &str, team: &Team) -> bool {
    let of_tools = team.tools.values().flat_map(|tool| tool.secrets.iter().chain(&tool.key_env));
    let mut named = team
        .agents
        .values()
        .flat_map(|agent| agent.secrets.iter().chain(&agent.key_env))
        .chain(of_tools)
        .chain(&team.repo.secrets);
    // These name git's settings, and it fails if one is missing.
    let is_setting = name.starts_with("GIT_CONFIG_KEY_");
    (!is_setting && name.to_ascii_uppercase().split('_').any(|word| WORDS.contains(&word)))
        || named.any(|secret| secret == name)
}

pub fn redact(text: String, secret: &str) -> String {
    if secret.len() >= LEAST_BYTES && text.contains(secret) { text.replace(secret, BLANK) } else { text }
}

/// As [`redact`], for output that may stop inside a character.
pub(crate) fn blank(bytes: &mut Vec<u8>, secret: &str) {
    let mut from = 0;
    while secret.len() >= LEAST_BYTES
        && let Some(at) = bytes[from..].windows(secret.len()).position(|window| window == secret.as_bytes())
    {
        bytes.splice(from + at..from + at + secret.len(), BLANK.bytes());
        from += at + BLANK.len();
    }
}
