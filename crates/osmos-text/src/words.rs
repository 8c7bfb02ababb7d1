//! The words of a body, as rules and analyses compare them. Those know only English.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use osmos_model::{Body, fold::fold};
use rust_stemmers::{Algorithm, Stemmer};
use serde_json::Value;

/// Only the start of each string is read. The bound is on each string and not on the body, so a
/// field's words never depend on what other fields hold.
const STRING_BYTES: usize = 8 * 1024;
const WORD_BYTES: usize = 48;

const COMMON: &str = "a about after all also an and any are as at be been before but by can could did do does \
    for from had has have he her his how i if in into is it its may me more must my no not now of on only or \
    our out over please she should so some than that the their them then there these they this to up us was \
    we were what when where which who why will with would you your";

/// A pleasantry has one of the first, and no word that is in neither.
const THANKS: &str = "ack acknowledged appreciate appreciated bye cheers goodbye got likewise noted ok okay pleasure \
    roger thank thanks understood welcome worries";
const FILLER: &str = "a again all anytime awesome for glad good great i it lot many much my no perfect re so sounds \
    that the too very you youre";

/// The distinct stems of the start of each string in `body`. Field names are left out.
pub fn stems(body: &Body) -> BTreeSet<String> {
    stems_of(strings(body).into_iter().map(|text| &text[..text.floor_char_boundary(STRING_BYTES)]))
}

pub fn stems_of<'a>(texts: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
    let tells = |word: &String| (2..=WORD_BYTES).contains(&word.len()) && !is_common(word);
    let words = texts.into_iter().flat_map(split).filter(tells);
    let stemmer = Stemmer::create(Algorithm::English);
    words.map(|word| stemmer.stem(&word).into_owned()).collect()
}

pub(crate) fn is_common(word: &str) -> bool {
    static IS_COMMON: LazyLock<HashSet<&str>> = LazyLock::new(|| COMMON.split(' ').collect());
    IS_COMMON.contains(word)
}

/// Whether `text` is bare thanks or assent.
pub fn is_pleasantry(text: &str) -> bool {
    let is_in = |list: &str, word: &str| list.split(' ').any(|listed| listed == word);
    let is_bare = || split(text).all(|word| is_in(THANKS, &word) || is_in(FILLER, &word));
    text.len() <= 120 && !text.contains('?') && is_bare() && split(text).any(|word| is_in(THANKS, &word))
}

/// The words of `text` in lower case, in order.
pub fn split(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Every string in `body`, at any depth.
pub fn strings(body: &Body) -> Vec<&str> {
    strings_in(body.values())
}

pub fn strings_in<'a>(values: impl DoubleEndedIterator<Item = &'a Value>) -> Vec<&'a str> {
    let mut strings = Vec::new();
    let mut next = Vec::from_iter(values.rev());
    while let Some(value) = next.pop() {
        match value {
            Value::String(text) => strings.push(text.as_str()),
            Value::Array(items) => next.extend(items.iter().rev()),
            Value::Object(fields) => next.extend(fields.values().rev()),
            _ => {}
        }
    }
    strings
}

/// Whether an intent's action has one of `phrases` in it, in any case and any form of its words.
pub fn names_action(phrases: &[String], action: &str) -> bool {
    let squashed = |text: &str| split(text).collect::<String>();
    let action = fold(action);
    let stems = stems_of([action.as_str()]);
    let letters = squashed(&action);
    phrases.iter().map(|phrase| fold(phrase)).any(|phrase| {
        let wanted = stems_of([phrase.as_str()]);
        (!wanted.is_empty() && wanted.is_subset(&stems)) || letters.contains(&squashed(&phrase))
    })
}
