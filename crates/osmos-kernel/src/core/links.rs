//! The links between a team's declared resources: their aliases, and what runs on what.

use std::collections::BTreeSet;

use osmos_model::{Refusal, Resource, Seq, team::Team};

use super::ByResource;

#[derive(Default)]
pub(super) struct Links {
    declared: ByResource,
    hosts: Arrows,
    guests: Arrows,
    /// From an alias to the name that it stands for, and back.
    names: Arrows,
    aliases: Arrows,
}

#[derive(Default)]
struct Arrows {
    all: Vec<(Resource, Resource)>,
    /// Each arrow's place in `all`, by where it starts.
    by_start: ByResource,
}

impl Links {
    pub(super) fn of(team: &Team) -> Self {
        let declared = ByResource::of(team.resources.keys().zip((0..).map(Seq)));
        let mut links = Self { declared, ..Self::default() };
        for (name, declared) in &team.resources {
            for host in &declared.runs_on {
                links.hosts.add(name, host);
                links.guests.add(host, name);
            }
            for alias in &declared.aliases {
                links.names.add(alias, name);
                links.aliases.add(name, alias);
            }
        }
        links
    }

    /// Whether `resource` overlaps one that the team declares.
    pub(super) fn is_declared(&self, resource: &Resource) -> bool {
        !self.declared.overlapping(std::slice::from_ref(resource)).is_empty()
    }

    pub(super) fn unalias(&self, resource: &Resource) -> Result<Resource, Refusal> {
        let covering = self.names.from(resource).filter(|(alias, _)| alias.covers(resource));
        match covering.max_by_key(|(alias, _)| alias.folded().depth()) {
            Some((alias, name)) => rename(resource, alias, name),
            None => Ok(resource.clone()),
        }
    }

    pub(super) fn reach(&self, about: &[Resource]) -> Vec<Resource> {
        let about = self.names.with_synonyms(about.iter().cloned().collect());
        let mut reach = self.hosts.follow(about.clone());
        reach.extend(self.guests.follow(about));
        // A hold may be filed under a name that has since become an alias, or that covers one.
        self.aliases.with_synonyms(reach).into_iter().collect()
    }
}

impl Arrows {
    fn add(&mut self, from: &Resource, to: &Resource) {
        self.by_start.insert_all(std::slice::from_ref(from), Seq(self.all.len() as u64));
        self.all.push((from.clone(), to.clone()));
    }

    /// Those that start at anything which overlaps `resource`.
    fn from(&self, resource: &Resource) -> impl Iterator<Item = &(Resource, Resource)> + use<'_> {
        let places = self.by_start.overlapping(std::slice::from_ref(resource));
        places.into_iter().map(|place| &self.all[place.0 as usize])
    }

    fn follow(&self, mut found: BTreeSet<Resource>) -> BTreeSet<Resource> {
        let mut next = Vec::from_iter(found.iter().cloned());
        while let Some(resource) = next.pop() {
            for (_, to) in self.from(&resource) {
                if found.insert(to.clone()) {
                    next.push(to.clone());
                }
            }
        }
        found
    }

    /// Adds the same things, under the names that these lead to.
    fn with_synonyms(&self, mut found: BTreeSet<Resource>) -> BTreeSet<Resource> {
        let mut synonyms = Vec::new();
        for resource in &found {
            synonyms.extend(self.from(resource).flat_map(|(from, to)| rename(resource, from, to)));
        }
        found.extend(synonyms);
        found
    }
}

/// `resource` with `to` in place of `from`, which it overlaps: `db/disk` becomes `host/db-7/disk`.
fn rename(resource: &Resource, from: &Resource, to: &Resource) -> Result<Resource, Refusal> {
    // Past a wildcard, its segments may not line up with those of `from`.
    let stem = resource.folded().stem();
    let is_spelled_plainly = resource.split('/').count() == stem.depth();
    let path: &str = if is_spelled_plainly { resource } else { &stem };
    let beneath = path.split('/').skip(from.folded().depth());
    Ok(std::iter::once(&**to).chain(beneath).collect::<Vec<_>>().join("/").parse()?)
}
