//! The reference pages, checked against the types.

use std::path::Path;

use osmos_model::{Code, Kind, limits, team::Team, text::grouped};

use crate::scratch::Scratch;

pub(crate) fn page(name: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(name)).unwrap()
}

const EVENTS: &str = "docs/events.md docs/reactions.md docs/artifacts.md docs/votes.md docs/groups.md docs/routing.md \
    docs/governance.md docs/immune.md docs/storage.md docs/evolution.md docs/tools.md docs/intents.md";
const TEAM: &str = "docs/team-file.md docs/reactions.md docs/artifacts.md docs/groups.md docs/tools.md \
    docs/governance.md docs/immune.md docs/evolution.md docs/documents.md docs/models.md";

/// `name` is one page, or several with spaces between.
#[track_caller]
fn assert_has(name: &str, parts: impl IntoIterator<Item = String>) {
    let (page, parts) = (String::from_iter(name.split(' ').map(page)), Vec::from_iter(parts));
    let missing: Vec<_> = parts.iter().filter(|part| !page.contains(*part)).map(String::as_str).collect();
    assert!(!parts.is_empty() && missing.is_empty(), "{name} lacks:\n{}", missing.join("\n"));
}

#[test]
fn every_limit_is_documented_with_its_value() {
    assert_has(
        "docs/limits.md",
        limits::ALL.iter().map(|(meaning, value)| format!("| {} | {} |", meaning.trim(), grouped(*value))),
    );
}

#[test]
fn every_refusal_and_route_is_documented() {
    assert_has(
        "docs/http.md",
        Code::ALL
            .iter()
            .map(|(code, meaning)| format!("| `{code}` | {} | {} |", code.http_status(), meaning.trim())),
    );
    let document = osmos_server::openapi();
    let routes = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        let path = path.replace("/v1/spaces/{space}", "…");
        let row = move |(method, route): (&String, &serde_json::Value)| {
            format!("| `{} {path}` | {}", method.to_uppercase(), route["summary"].as_str().unwrap())
        };
        methods.as_object().unwrap().iter().map(row)
    });
    assert_has("docs/http.md", routes);
}

#[test]
fn every_type_and_its_fields_are_documented() {
    assert_has(EVENTS, Kind::POSTED.iter().chain(Kind::MEDIUM).map(|kind| format!("`{}`", kind.name())));
    let schemas = Kind::POSTED.iter().filter_map(|kind| osmos_model::body::schema(*kind));
    assert_has(EVENTS, schemas.flat_map(|schema| keys(&schema)));
}

#[test]
fn every_key_of_the_team_file_is_documented() {
    let schema = schemars::schema_for!(Team).to_value();
    assert_has(TEAM, schema["$defs"].as_object().unwrap().values().chain([&schema]).flat_map(keys));
}

#[test]
fn every_key_of_an_experiment_is_documented() {
    let schema = schemars::schema_for!(osmos_lab::experiment::Experiment).to_value();
    let own = ["ArmFile", "Workers"].map(|name| &schema["$defs"][name]);
    assert_has("docs/lab.md", own.into_iter().chain([&schema]).flat_map(keys));
}

#[test]
fn every_command_is_documented() {
    let help = Scratch::new().run(&["--help"]).ok();
    let commands = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    assert_has(
        "docs/command-line.md",
        commands.filter(|name| *name != "help").map(|name| format!("`osmos {name}")),
    );
}

#[test]
fn every_team_file_in_the_docs_is_valid() {
    let pages = [
        "README.md",
        "docs/first-team.md",
        "docs/a2a.md",
        "docs/team-file.md",
        "docs/runner.md",
        "docs/coding-agents.md",
        "docs/merging.md",
        "docs/reactions.md",
        "docs/artifacts.md",
        "docs/groups.md",
        "docs/tools.md",
        "docs/models.md",
        "docs/governance.md",
        "docs/immune.md",
        "docs/evolution.md",
        "docs/documents.md",
    ]
    .map(page)
    .concat();
    let files: Vec<_> =
        pages.split("```toml\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(files.len() > 2);
    for file in files {
        osmos_team::parse(file.as_bytes()).and_then(|team| osmos_kernel::check_team(&team)).expect(file);
    }
}

fn keys(schema: &serde_json::Value) -> Vec<String> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| format!("`{key}")).collect()
}
