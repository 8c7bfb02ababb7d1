//! A team file, compiled: the schemas of its types, and the links between its resources.

use std::collections::BTreeMap;

use jsonschema::{PatternOptions, Validator};
use osmos_model::{
    Body, EventType, Kind, Refusal, Resource,
    artifact::ArtifactName,
    body, limits, suggest,
    team::{DeclaredType, Evolved, Team, json_schema},
    text::{clip, one_line, quoted},
};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

#[derive(Default, Deserialize)]
#[serde(try_from = "(Team, Evolved)")]
pub(crate) struct Rules {
    /// What is in force: `evolved`, laid over `file`.
    pub(crate) team: Team,
    pub(crate) file: Team,
    pub(crate) evolved: Evolved,
    validators: BTreeMap<EventType, Validator>,
    /// The schema of each of the team's rules of review.
    reviews: Vec<Option<Validator>>,
}

/// Refuses a team that no space could be given.
pub fn check_team(team: &Team) -> Result<(), Refusal> {
    Rules::try_from((team.clone(), Evolved::default())).map(drop)
}

impl TryFrom<(Team, Evolved)> for Rules {
    type Error = Refusal;

    fn try_from((file, evolved): (Team, Evolved)) -> Result<Self, Refusal> {
        let team = evolved.laid_over(&file);
        let types = team
            .types
            .iter()
            .map(|(name, declared)| Ok((name.clone(), compile(name, declared.json_schema())?)));
        let reviews = team.review.iter().map(|rule| {
            rule.schema.as_ref().map(|schema| compile("a [[review]]", json_schema(schema))).transpose()
        });
        Ok(Self {
            validators: types.collect::<Result<_, Refusal>>()?,
            reviews: reviews.collect::<Result<_, _>>()?,
            team,
            file,
            evolved,
        })
    }
}

impl Serialize for Rules {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.file, &self.evolved).serialize(serializer)
    }
}

fn compile(name: &str, schema: serde_json::Result<Value>) -> Result<Validator, Refusal> {
    let invalid = |cause: String| {
        let detail = format!("the schema of {name} can't be used: {}", one_line(&clip(&cause, 300)));
        Refusal::invalid(detail, "write a JSON Schema that refers to nothing outside itself")
    };
    let schema = schema.map_err(|error| invalid(error.to_string()))?;
    if body::is_deeper(&schema, limits::BODY_LEVELS) {
        return Err(invalid(format!("it is nested more than {} levels deep", limits::BODY_LEVELS)));
    }
    // This engine matches in linear time, so no body can stall the writer.
    let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
    options.build(&schema).map_err(|error| invalid(error.to_string()))
}

impl Rules {
    /// Checks the body of a type that is not built in.
    pub(crate) fn check_declared(&self, r#type: &EventType, body: &Body) -> Result<&DeclaredType, Refusal> {
        let (Some(declared), Some(validator)) = (self.team.types.get(r#type), self.validators.get(r#type))
        else {
            let known =
                Kind::POSTED.iter().map(|kind| kind.name()).chain(self.team.types.keys().map(AsRef::as_ref));
            let hint = suggest::hint(r#type, "types", known);
            return Err(Refusal::invalid(format!("no type is called {}", quoted(r#type)), hint));
        };
        validator.validate(&Value::Object(body.clone())).map_err(|error| {
            let detail = format!("body{}: {}", error.instance_path().to_string().replace('/', "."), error);
            Refusal::invalid(one_line(&clip(&detail, 400)), format!("match the team's schema for {type}"))
        })?;
        Ok(declared)
    }

    /// Checks a submission against the schema of its rule, if that has one. `None` is content that is not text.
    pub(crate) fn check_artifact(&self, name: &ArtifactName, text: Option<&str>) -> Result<(), Refusal> {
        let Some(validator) = self.team.review_of(name).and_then(|(index, _)| self.reviews[index].as_ref())
        else {
            return Ok(());
        };
        let hint = "submit JSON that matches the team's schema for it";
        let text = text.ok_or(Refusal::invalid("this artifact is too large, or is not text", hint))?;
        let value: Value = osmos_model::parse_json(text.trim_start_matches('\u{feff}').as_bytes())?;
        validator.validate(&value).map_err(|error| {
            Refusal::invalid(one_line(&clip(&format!("at {}/: {error}", error.instance_path()), 400)), hint)
        })
    }

    /// The one name of the resource that `typed` means.
    pub(crate) fn resolve(&self, typed: &str) -> Result<Resource, Refusal> {
        let resource = self.unalias(typed.parse()?)?;
        let kin = || self.team.resources.keys().filter(|declared| declared.kind() == resource.kind());
        if kin().next().is_none() || kin().any(|declared| declared.overlaps(&resource)) {
            return Ok(resource);
        }
        let hint = suggest::hint(&resource, "declared ones", kin().map(AsRef::as_ref));
        Err(Refusal::invalid(format!("no {} is called {}", resource.kind(), quoted(&resource)), hint))
    }

    fn unalias(&self, resource: Resource) -> Result<Resource, Refusal> {
        match self.aliases().filter(|(alias, _)| alias.covers(&resource)).max_by_key(|(alias, _)| alias.len())
        {
            Some((alias, name)) => format!("{name}{}", &resource[alias.len()..]).parse(),
            None => Ok(resource),
        }
    }

    /// Each alias, and the name that it stands for.
    fn aliases(&self) -> impl Iterator<Item = (&Resource, &Resource)> + Clone {
        self.team
            .resources
            .iter()
            .flat_map(|(name, declared)| declared.aliases.iter().map(move |alias| (alias, name)))
    }

    /// `about`, with what it runs on and what runs on it, under every name that each has.
    /// Two things on one host don't reach each other.
    pub(crate) fn reach(&self, about: &[Resource]) -> Vec<Resource> {
        let links = || {
            let resources = self.team.resources.iter();
            resources.flat_map(|(guest, declared)| declared.runs_on.iter().map(move |host| (guest, host)))
        };
        let about = with_synonyms(about.to_vec(), &self.aliases());
        let mut reach = follow(about.clone(), links);
        reach.extend(follow(about, || links().map(|(guest, host)| (host, guest))));
        // A hold may be filed under a name that has since become an alias, or that covers one.
        let mut reach = with_synonyms(reach, &self.aliases().map(|(alias, name)| (name, alias)));
        reach.sort();
        reach.dedup();
        reach
    }

    pub(crate) fn overlap(&self, some: &[Resource], others: &[Resource]) -> bool {
        !others.is_empty()
            && self.reach(some).iter().any(|one| others.iter().any(|other| one.overlaps(other)))
    }
}

fn follow<'a, L>(mut found: Vec<Resource>, links: impl Fn() -> L) -> Vec<Resource>
where
    L: Iterator<Item = (&'a Resource, &'a Resource)>,
{
    let mut next = 0;
    while let Some(resource) = found.get(next).cloned() {
        for (_, to) in links().filter(|(from, _)| from.overlaps(&resource)) {
            if !found.contains(to) {
                found.push(to.clone());
            }
        }
        next += 1;
    }
    found
}

/// Adds the same things, with the first name of each pair replaced by the second.
fn with_synonyms<'a>(
    mut found: Vec<Resource>,
    pairs: &(impl Iterator<Item = (&'a Resource, &'a Resource)> + Clone),
) -> Vec<Resource> {
    let renamed = found.iter().flat_map(|resource| {
        let overlapping = pairs.clone().filter(|(from, _)| from.overlaps(resource));
        overlapping.filter_map(|(from, to)| {
            format!("{to}{}", resource.get(from.len()..).unwrap_or_default()).parse().ok()
        })
    });
    found.extend(renamed.collect::<Vec<Resource>>());
    found
}
