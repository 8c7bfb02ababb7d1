//! A mistake in a team file with its place, and the names that a file may use.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{
    AgentName, EventType, Kind, Refusal, Room, suggest,
    team::{Patterns, Team, Who, covers, is_literal},
    text::quoted,
};

/// A refusal, and the keys that lead to its cause.
pub(crate) struct Fault {
    pub(crate) path: Vec<String>,
    pub(crate) refusal: Refusal,
}

pub(crate) type Path<'a> = &'a [&'a dyn ToString];

pub(crate) fn fault(path: Path<'_>, detail: impl Into<String>, hint: impl Into<String>) -> Fault {
    Fault {
        path: path.iter().map(|step| step.to_string()).collect(),
        refusal: Refusal::invalid(detail, hint),
    }
}

pub(crate) fn check_secrets(names: &[String], path: Path<'_>) -> Result<(), Fault> {
    let is_name =
        |name: &String| !name.is_empty() && !name.contains(|c: char| c.is_whitespace() || "$=".contains(c));
    if names.iter().all(is_name) {
        return Ok(());
    }
    let hint = r#"write names alone, as in ["NPM_TOKEN"], and set their values in the environment"#;
    Err(fault(path, "a secret is not the name of a variable", hint))
}

/// The names that rules may use.
pub(crate) struct Known {
    pub(crate) agents: BTreeSet<AgentName>,
    /// The copies of each agent that has any.
    pub(crate) copies: BTreeMap<String, Vec<String>>,
    pub(crate) roles: BTreeSet<String>,
    pub(crate) rooms: BTreeSet<Room>,
    pub(crate) types: BTreeSet<String>,
}

impl Known {
    pub(crate) fn of(team: &Team) -> Self {
        let roles = team.agents.values().flat_map(|agent| &agent.roles).chain(&team.join);
        let built_in = Kind::POSTED.iter().chain(Kind::MEDIUM).map(|kind| kind.name());
        let mut copies = BTreeMap::<String, Vec<String>>::new();
        for (name, agent) in &team.agents {
            if let Some(original) = &agent.copy_of {
                copies.entry(original.to_string()).or_default().push(name.to_string());
            }
        }
        Self {
            copies,
            agents: team.agents.keys().cloned().chain([AgentName::ADMIN]).collect(),
            roles: roles.map(ToString::to_string).collect(),
            rooms: team.rooms.keys().cloned().chain([Room::MAIN]).collect(),
            types: built_in.chain(team.types.keys().map(AsRef::as_ref)).map(str::to_owned).collect(),
        }
    }

    pub(crate) fn who(&self, who: &mut Who, path: Path<'_>) -> Result<(), Fault> {
        for (index, entry) in
            who.0.iter_mut().enumerate().filter(|(_, entry)| *entry != "*" && is_literal(entry))
        {
            let path = [path, &[&index]].concat();
            *entry = match entry.to_lowercase().strip_prefix("role:") {
                Some(role) => format!("role:{}", find(role, &self.roles, "role", &path)?),
                None => find(entry, &self.agents, "agent", &path)?.to_string(),
            };
        }
        // A rule that names an agent holds for its copies too.
        let named: BTreeSet<&String> = who.0.iter().collect();
        let copies = named.iter().filter_map(|name| self.copies.get(*name)).flatten();
        let copies: Vec<String> = copies.filter(|copy| !named.contains(copy)).cloned().collect();
        who.0.extend(copies);
        Ok(())
    }

    pub(crate) fn types(&self, patterns: &mut Patterns, path: Path<'_>) -> Result<(), Fault> {
        for (index, pattern) in patterns.0.iter_mut().enumerate() {
            pattern.make_ascii_lowercase();
            let is_kept = pattern.trim_end_matches('*').parse().is_ok_and(|name: EventType| name.is_kept());
            if !is_kept && !self.types.iter().any(|name| covers(pattern, name)) {
                let hint = suggest::hint(pattern, "types", self.types.iter().map(String::as_str));
                let path = [path, &[&index]].concat();
                return Err(fault(&path, format!("{} covers no type", quoted(pattern)), hint));
            }
        }
        Ok(())
    }
}

pub(crate) fn find<'a, N>(
    typed: &str,
    known: &'a BTreeSet<N>,
    what: &str,
    path: Path<'_>,
) -> Result<&'a N, Fault>
where
    N: AsRef<str> + std::borrow::Borrow<str> + Ord,
{
    known.get(typed).or_else(|| suggest::only_match(typed, known)).ok_or_else(|| {
        let hint = suggest::hint(typed, &format!("{what}s"), known.iter().map(AsRef::as_ref));
        fault(path, format!("no {what} is called {}", quoted(typed)), hint)
    })
}
