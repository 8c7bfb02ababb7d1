//! Checks the kernel's own source against the order of the families.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The modules in the list, in its order.
fn families() -> Vec<&'static str> {
    let (_, list) = include_str!("mod.rs").split_once("in_order! {").unwrap();
    list.lines().filter_map(|line| Some(line.trim().split_once("::")?.0)).collect()
}

/// The code of a module, file by file, without its comments and its tests.
fn code_of(module: &str) -> Vec<(PathBuf, String)> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module);
    let mut next = vec![if path.is_dir() { path } else { path.with_extension("rs") }];
    let mut files = Vec::new();
    while let Some(path) = next.pop() {
        if path.is_dir() {
            next.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let source = fs::read_to_string(&path).unwrap();
        let lines = source.lines().take_while(|line| *line != "mod tests {");
        files.push((path, lines.filter(|line| !line.trim().starts_with("//")).collect()));
    }
    files
}

/// Every name in a path that starts at `crate` or `super`, with all that its braces hold.
fn names_reached_by(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for (start, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        let mut depth = 0;
        let is_past_path = |c: char| {
            depth += i32::from(c == '{') - i32::from(c == '}');
            depth <= 0 && !(c.is_alphanumeric() || "_:".contains(c))
        };
        let path = code[start..].split(is_past_path).next().unwrap();
        names.extend(path.split(|c: char| !c.is_alphanumeric() && c != '_'));
    }
    names
}

/// What `code` reaches of the `later` modules, or adds to the core's types, where others could use it with no import.
fn faults<'a>(code: &'a str, later: &[&str], is_family: bool) -> Vec<&'a str> {
    let mut faults: Vec<_> = names_reached_by(code).into_iter().filter(|name| later.contains(name)).collect();
    faults.extend(
        ["Context<'_> {", "Transaction<'_> {"]
            .into_iter()
            .filter(|core| is_family && code.contains(&format!("impl {core}"))),
    );
    faults
}

#[test]
fn the_core_names_no_family_and_a_family_only_those_before_it() {
    let families = families();
    assert!(families.len() > 20, "{families:?}");
    for (file, code) in code_of("core") {
        assert_eq!(faults(&code, &["families", "views"], false), [""; 0], "in {}", file.display());
    }
    for (place, family) in families.iter().enumerate() {
        let later = [&families[place + 1..], &["views"]].concat();
        for (file, code) in code_of(&format!("families/{family}")) {
            assert_eq!(faults(&code, &later, true), [""; 0], "in {}", file.display());
        }
    }
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_written() {
    for code in [
        "use crate::{core::State, families::{tasks::{self, Task}, votes}};",
        "use super::super::votes::Votes;",
        "let open = crate::families::votes::count(cx);",
    ] {
        assert_eq!(faults(code, &["votes"], true).last(), Some(&"votes"), "{code}");
    }
    assert_eq!(faults("use crate::families::tasks; let votes = 3;", &["votes"], true), [""; 0]);
    assert_eq!(faults("impl Context<'_> { fn votes(&self) {} }", &[], true).len(), 1);
}
