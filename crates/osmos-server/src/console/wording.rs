//! A refusal for a person. The kernel words its hints for a program, or for a model with a brief.

use maud::{Markup, html};
use osmos_model::{Code, Refusal};

/// A hint with one of these asks for something that a page has no means for.
const JARGON: [&str; 8] = ["`", "seq", "brief", "receipt", "/v1", "task.", "post a", "post it"];

pub(super) fn refusal(refusal: &Refusal) -> Markup {
    html! { p.refusal role="alert" { strong { (cause(refusal)) } " " (advice(refusal)) } }
}

pub(super) fn cause(refusal: &Refusal) -> String {
    sentence(&refusal.detail.replace('`', "\""))
}

fn advice(Refusal { code, hint, .. }: &Refusal) -> String {
    let is_plain = hint.contains("`osmos console`") || !JARGON.iter().any(|word| hint.contains(word));
    if is_plain {
        return format!("Hint: {}{}", hint.replace('`', "\""), if hint.ends_with('?') { "" } else { "." });
    }
    let advice = match code {
        Code::NotFound => "It doesn't exist, or it is in a room that you are not in.",
        Code::Denied => "The team's rules don't let you. Its admin can change them.",
        Code::Conflict | Code::Taken | Code::NotHolder => "Look at how it stands now.",
        Code::Halted => "Resume first.",
        Code::Throttled | Code::Unavailable => "Try again in a moment.",
        Code::TooLarge => "Make it shorter.",
        _ => "Nothing was changed.",
    };
    advice.into()
}

fn sentence(words: &str) -> String {
    // A name keeps its case.
    let is_common = ["this", "that", "the", "there", "you", "no", "nobody", "it", "a", "only", "too"]
        .contains(&words.split(' ').next().unwrap_or_default());
    let (first, rest) = words.split_at(usize::from(is_common));
    format!("{}{rest}{}", first.to_uppercase(), if words.ends_with(['?', '.']) { "" } else { "." })
}
