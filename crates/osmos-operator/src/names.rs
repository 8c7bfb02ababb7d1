//! The names of what a Team makes. They must never change, since a new name is a new space or a new token.
//!
//! A name that doesn't fit is cut and ends in a hash, after a separator that no name which fits has.

use kube::ResourceExt;
use osmos_model::{Digest, limits};

use crate::Team;

pub(crate) const OPERATOR: &str = "osmos-operator";
pub(crate) const TEAM_LABEL: &str = "osmos.internal/team";
pub(crate) const AGENT_LABEL: &str = "osmos.internal/agent";

/// The most characters in a label's value, and in a pod's host name.
const LABEL_CHARS: usize = 63;

/// No name in Kubernetes has a `_`, so no two Teams have one space.
pub(crate) fn space(team: &Team) -> String {
    let whole = format!("{}_{}", team.namespace().unwrap_or_default(), team.name_any());
    if whole.len() <= limits::NAME_CHARS && !whole.contains('.') {
        return whole;
    }
    // 96 bits, so that nobody finds a name that leads to another's space.
    hashed(&whole.replace('.', "-"), &format!("__{:.24}", hex(&whole)), limits::NAME_CHARS)
}

/// The name of a Secret, ConfigMap or Deployment.
pub(crate) fn object(team: &Team, part: &str) -> String {
    let whole = format!("{}-{part}", team.name_any());
    fitted(&whole, &whole.to_ascii_lowercase().replace(['_', '.'], "-"))
}

/// A Team's or an agent's name, as the value of a label.
pub(crate) fn label(name: &str) -> String {
    fitted(name, name)
}

/// Selects all that a Team has made.
pub(crate) fn selector(team: &Team) -> String {
    format!("{TEAM_LABEL}={}", label(&team.name_any()))
}

fn fitted(whole: &str, spelled: &str) -> String {
    let fits = whole == spelled
        && whole.len() <= LABEL_CHARS
        && whole.ends_with(|c: char| c.is_ascii_alphanumeric())
        && !whole.contains("--");
    if fits { whole.to_owned() } else { hashed(spelled, &format!("--{:.10}", hex(whole)), LABEL_CHARS) }
}

fn hashed(stem: &str, ending: &str, chars: usize) -> String {
    let stem: String = stem.chars().take(chars - ending.len()).collect();
    format!("{}{ending}", stem.trim_end_matches(['-', '_', '.']))
}

fn hex(text: &str) -> String {
    Digest::of(text.as_bytes()).to_string()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use osmos_model::SpaceName;

    use super::*;

    fn team(namespace: &str, name: &str) -> Team {
        let mut team = Team::new(name, Default::default());
        team.metadata.namespace = Some(namespace.into());
        team
    }

    #[test]
    fn names_stay_as_they_were_released() {
        let long = team("ops", &"n".repeat(70));
        assert_eq!(space(&team("ops", "night-shift")), "ops_night-shift");
        assert_eq!(space(&long), "ops_nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn__cd92fdadfc489cf0a8d65d40");
        assert_eq!(object(&team("ops", "night"), "db-7"), "night-db-7");
        assert_eq!(object(&team("ops", "night"), "Code_Reviewer"), "night-code-reviewer--eb693ee731");
        assert_eq!(label("Code_Reviewer"), "Code_Reviewer");
        assert_eq!(label("ana_"), "ana--d32d487801");
    }

    #[test]
    fn teams_whose_names_run_together_have_spaces_of_their_own() {
        let namespace = "s".repeat(63);
        let name = "n".repeat(252);
        let teams = [
            team("a-b", "c"),
            team("a", "b-c"),
            team("a", "b.c"),
            team(&namespace, &format!("{name}1")),
            team(&namespace, &format!("{name}2")),
        ];
        let spaces: BTreeSet<SpaceName> = teams.iter().map(|team| space(team).parse().unwrap()).collect();
        assert_eq!(spaces.len(), teams.len());
    }

    #[test]
    fn an_agent_cannot_be_named_into_the_objects_of_another() {
        let team = team("ops", "night");
        let taken = object(&team, "Ana");
        assert_ne!(object(&team, taken.strip_prefix("night-").unwrap()), taken);
        assert_ne!(label(&label("ana_")), label("ana_"));
    }
}
