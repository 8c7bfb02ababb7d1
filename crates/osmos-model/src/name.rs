//! Names of spaces, agents, roles, rooms and threads.
//!
//! All but those of threads are plain ASCII, so they are safe in a URL, a file name, a header and a brief as they stand.

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::{SmolStr, format_smolstr};

use crate::{Malformed, Seq, limits, suggest, text::quoted};

/// Declares a string type that only `$check` lets a value into.
macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "SmolStr")]
        #[schemars(with = "String", inline)]
        pub struct $name(#[schemars(with = "String")] SmolStr);

        impl FromStr for $name {
            type Err = Malformed;

            fn from_str(text: &str) -> Result<Self, Malformed> {
                $check(text).map(Self)
            }
        }

        impl TryFrom<SmolStr> for $name {
            type Error = Malformed;

            fn try_from(text: SmolStr) -> Result<Self, Malformed> {
                text.parse()
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<str> for $name {
            fn as_ref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}
pub(crate) use checked_string;

checked_string!(SpaceName, plain);
checked_string!(AgentName, plain);
checked_string!(Role, plain);
checked_string!(
    /// `main`, a declared room, a group's, or a pair's own room such as `ana+bo`.
    Room,
    room
);
checked_string!(
    /// An application's name for work that belongs together, such as one customer's.
    Thread,
    thread
);

impl AgentName {
    pub const ADMIN: Self = Self(SmolStr::new_inline("admin"));
    pub const OSMOS: Self = Self(SmolStr::new_inline("osmos"));

    /// Whether a reader could take this name for the admin or the medium.
    pub fn is_reserved(&self) -> bool {
        let skeleton = suggest::fold(self)
            .replace("rn", "m")
            .replace(['1', 'l'], "i")
            .replace('0', "o")
            .replace('5', "s")
            .replace('4', "a");
        matches!(skeleton.as_str(), "admin" | "osmos")
    }
}

impl Room {
    pub const MAIN: Self = Self(SmolStr::new_inline("main"));

    /// The name lists the members, so a pair's room needs no state.
    pub fn pair(one: &AgentName, other: &AgentName) -> Self {
        Self(format_smolstr!("{}+{}", one.min(other), one.max(other)))
    }

    /// The room of the group that the event at `seq` formed.
    pub fn of_group(seq: Seq) -> Self {
        Self(format_smolstr!("group-{}", seq.0))
    }

    pub fn as_group(&self) -> Option<Seq> {
        let seq = Seq(self.strip_prefix("group-")?.parse().ok()?);
        (Self::of_group(seq) == *self).then_some(seq)
    }

    pub fn as_pair(&self) -> Option<(&str, &str)> {
        self.split_once('+')
    }
}

fn plain(text: &str) -> Result<SmolStr, Malformed> {
    let is_plain = text.len() <= limits::NAME_CHARS
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_');
    if !is_plain {
        return Err(Malformed::new(
            format!("{} is not a name", quoted(text)),
            format!("use up to {} ASCII letters, digits, - and _", limits::NAME_CHARS),
        ));
    }
    Ok(text.into())
}

fn room(text: &str) -> Result<SmolStr, Malformed> {
    text.splitn(2, '+').try_for_each(|part| plain(part).map(drop))?;
    Ok(text.into())
}

fn thread(text: &str) -> Result<SmolStr, Malformed> {
    let is_visible = |character: char| character.is_ascii_graphic() || character.is_alphanumeric();
    if text.is_empty() || text.len() > limits::LABEL_BYTES || !text.chars().all(is_visible) {
        return Err(Malformed::new(
            format!("{} is not the name of a thread", quoted(text)),
            format!("use 1 to {} bytes with no spaces, such as customer-17", limits::LABEL_BYTES),
        ));
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn look_alikes_of_the_admin_and_the_medium_are_reserved() {
        let reserved = |name: &str| name.parse::<AgentName>().unwrap().is_reserved();
        for name in ["admin", "Admin", "ad-min", "adm1n", "adrnin", "0smos", "OSMOS_"] {
            assert!(reserved(name), "{name}");
        }
        assert!(!reserved("db-admin"));
        assert!("\u{430}dmin".parse::<AgentName>().is_err(), "a Cyrillic letter is no part of a name");
    }
}
