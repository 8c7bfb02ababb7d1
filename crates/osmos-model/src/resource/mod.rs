//! Path-like names of the things that events are about.

mod folded;
mod list;
mod segment;

use std::{borrow::Borrow, fmt, ops::Deref, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::folded::Folded;
use crate::{Malformed, limits, name::checked_string, text};

checked_string!(
    /// A name such as `host/db-7`. It covers everything beneath it, by whole segments.
    Resource,
    normalise
);

impl Resource {
    /// The resources that an agent means by one entry of `about`. That is one, unless the entry is a list.
    pub fn typed(entry: &str) -> Result<Vec<Self>, Malformed> {
        let whole: Self = entry.parse()?;
        list::names(&whole).iter().map(|name| trimmed(name)).collect()
    }

    /// The first segment.
    pub fn kind(&self) -> &str {
        self.split('/').next().unwrap_or(self)
    }

    /// The form in which it is compared with others.
    pub fn folded(&self) -> Folded {
        Folded::of(self)
    }

    pub fn covers(&self, other: &str) -> bool {
        self.folded().covers(&Folded::of(other))
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.folded().overlaps(&other.folded())
    }
}

fn trimmed(name: &str) -> Result<Resource, Malformed> {
    let segments: Vec<_> = name.split('/').map(str::trim).collect();
    let resource: Resource = segments.join("/").parse()?;
    if resource.folded().is_empty() {
        let detail = format!("the resource {} names nothing", text::quoted(name));
        return Err(Malformed::new(detail, "write a path such as host/db-7"));
    }
    Ok(resource)
}

/// Stored names pass through here too, so it may never refuse or change one that it has once accepted.
fn normalise(typed: &str) -> Result<SmolStr, Malformed> {
    let invalid = |cause: &str, hint: &str| {
        Err(Malformed::new(format!("the resource {} {cause}", text::quoted(typed)), hint))
    };
    if typed.len() > limits::LABEL_BYTES {
        let refusal = invalid("is too long", &format!("use at most {} bytes", limits::LABEL_BYTES));
        return refusal.map_err(|refusal| Malformed { is_too_long: true, ..refusal });
    }
    if typed.chars().any(text::is_unsafe) {
        return invalid("holds a control character", "use printable characters");
    }
    if typed.split('/').all(|segment| !matches!(segment, "" | "." | ".." | "**")) {
        return Ok(typed.into());
    }
    let mut segments: Vec<_> = typed.split('/').filter(|segment| !matches!(*segment, "" | ".")).collect();
    while segments.len() > 1 && segments.last() == Some(&"**") {
        segments.pop();
    }
    if segments.is_empty() {
        return invalid("names nothing", "write a path such as host/db-7");
    }
    if segments.contains(&"..") {
        return invalid("has a .. in it", "write the path that it leads to");
    }
    Ok(segments.join("/").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlap(one: &str, other: &str) -> bool {
        let (one, other): (Resource, Resource) = (one.parse().unwrap(), other.parse().unwrap());
        assert_eq!(one.overlaps(&other), other.overlaps(&one));
        one.overlaps(&other)
    }

    #[test]
    fn resources_overlap_by_whole_segments() {
        assert!(overlap("file/src", "file/src/api"));
        assert!(overlap("file/src/**", "./file//src/"));
        assert!(!overlap("host/db-7", "host/db-70"));
        assert!(!overlap("host/db-1", "host/db-l"));
        assert!(!overlap("file/cafe.txt", "file/café.txt"));
    }

    #[test]
    fn names_that_a_person_would_take_for_the_same_overlap() {
        let spellings = [
            "HOST/DB-7",
            " host / db-7\u{a0}",
            "host\\db-7",
            "host/db\u{2011}7",
            "host/db\u{2212}7",
            "h\u{43e}st/db-7",
            "host/D\u{412}-7",
            "host/db\u{200b}-7",
            "ｈｏｓｔ／ｄｂ－７",
            "`host/db-7`",
            "['host/db-7']",
            "host/db-7.",
            "“host/db-7”",
            "«host/db-7»",
            "host/db-7\u{3164}\u{34f}",
        ];
        for spelling in spellings {
            assert!(overlap("host/db-7", spelling), "{spelling:?}");
        }
        assert!(overlap("file/caf\u{e9}", "file/CAFE\u{301}"));
        assert!(overlap("file/Straße", "file/STRASSE"));
    }

    #[test]
    fn a_glob_overlaps_what_it_matches() {
        let globs = ["**", "*", "*/db-7", "host/*", "host/DB-*", "host/db-?", "host/*-7", "**/db-7"];
        let sets = ["host/db-[5-8]", "host/db-[!1]", "host/db-{7,8}", "{host/db-7,service/orders}"];
        for glob in globs.into_iter().chain(sets) {
            assert!(overlap(glob, "host/db-7"), "{glob}");
        }
        assert!(overlap("host/db-*", "host/*-7"));
        assert!(overlap("host/db-[ab]", "host/db-a"));
        assert!(overlap("file/*.[ch]", "file/main.c"));
        assert!(overlap("file/[Mm]akefile", "file/Makefile"));
        assert!(!overlap("host/db-*", "host/web-7"));
        assert!(!overlap("file/*.rs", "file/notes.md"));
        assert!(!overlap("file/src/**/*.rs", "file/docs/a.rs"));
    }

    #[test]
    fn brackets_in_the_name_of_a_file_are_no_glob() {
        assert!(!overlap("file/app/[id]/page.tsx", "file/app/[slug]/page.tsx"));
        assert!(!overlap("file/app/[user-id]/page.tsx", "file/app/about/page.tsx"));
        assert!(!overlap("file/pages/[[...slug]].tsx", "file/pages/about.tsx"));
        assert!(!overlap("file/{{name}}/a", "file/src/a"));
    }

    #[test]
    fn a_list_in_one_entry_is_taken_apart() {
        let names = |entry| Vec::from_iter(Resource::typed(entry).unwrap().iter().map(Resource::to_string));
        assert_eq!(names("host/db-7, service/orders"), ["host/db-7", "service/orders"]);
        assert_eq!(names("a, b"), ["a", "b"]);
        assert_eq!(names("host/db-7, DB-8，db-9"), ["host/db-7", "host/DB-8", "host/db-9"]);
        assert_eq!(names("host/db-7,"), ["host/db-7"]);
        assert_eq!(names("orders, host/db-7"), ["orders", "host/db-7"]);
        assert_eq!(names("file/a.txt, host/db-7"), ["file/a.txt", "host/db-7"]);
        assert_eq!(names("host/db-7, service/{a,b}"), ["host/db-7", "service/{a,b}"]);
        assert_eq!(names("file/Smith, Jo/notes.txt"), ["file/Smith, Jo/notes.txt"]);
        assert_eq!(names("customer/Acme, Inc"), ["customer/Acme, Inc"]);
        assert!(Resource::typed("\u{200b}").is_err());
    }
}
