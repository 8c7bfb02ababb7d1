//! Takes out the reasoning that a server has left in a reply's text.
//!
//! Every family of models marks it differently, so this goes by shape: a tag in any kind of bracket, whose name speaks of
//! thinking. `<think>`, `[THINK]`, `<seed:think>`, `◁think▷` and `<|START_THINKING|>` are all such tags.

use std::sync::LazyLock;

use regex::Regex;

const THINKING: &str = "think|thought|reason|analysis|scratchpad|reflection|monologue";

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    let tag = format!(r"[<\[◁【][|｜/]*[\w:▁-]*(?:{THINKING})[\w▁-]*[|｜]?[>\]▷】]");
    // Channels have their name after the tag, and end with a tag that has none.
    let channels = r"<\|channel\|?>(?:analysis|thought|commentary)|<channel\|>|<\|channel\|>final(?:[^>]*>)*?[^>]*message\|>";
    let prose = "here is my thought process:|here is my response:";
    Regex::new(&format!("(?i){tag}|{channels}|{prose}")).expect("the pattern is valid")
});

/// What some models wrap the answer itself in.
const WRAPPERS: [(&str, &str); 6] = [
    ("<response>", "</response>"),
    ("<answer>", "</answer>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("[BEGIN FINAL RESPONSE]", "[END FINAL RESPONSE]"),
    ("", "<|return|>"),
];

/// What follows the reasoning. It is empty if the reasoning never ends.
pub(crate) fn without_reasoning(reply: &str) -> &str {
    let reply = reply.trim();
    if serde_json::from_str::<serde::de::IgnoredAny>(reply).is_ok() {
        return reply;
    }
    let mut answer_starts = 0;
    let mut is_open = false;
    for tag in TAG.find_iter(reply) {
        let before = &reply[answer_starts..tag.start()];
        let after = &reply[tag.end()..];
        if is_quoted(before, after) {
            continue;
        }
        if !is_closing(tag.as_str()) {
            is_open |= before.trim().is_empty() && !is_heading(tag.as_str(), after);
        } else if is_open || ends_unopened_block(&reply[..tag.start()], tag.as_str(), after) {
            answer_starts = tag.end();
            is_open = false;
        }
    }
    match (is_open, answer_starts) {
        (true, _) => "",
        (false, 0) => reply,
        (false, start) => unwrapped(reply[start..].trim()),
    }
}

fn is_closing(tag: &str) -> bool {
    let tag = tag.to_lowercase();
    tag == "<channel|>" || ["/", "end", "final", "my response"].iter().any(|mark| tag.contains(mark))
}

/// Whether the text only mentions the tag, in quotes or in code.
fn is_quoted(before: &str, after: &str) -> bool {
    let quotes = ['`', '"', '\''];
    before.chars().next_back().is_some_and(|quote| quotes.contains(&quote) && after.starts_with(quote))
}

/// `[Analysis]` and `[Reasons](url)` begin ordinary answers, in which nothing closes them.
fn is_heading(tag: &str, after: &str) -> bool {
    tag.starts_with(['[', '【']) && !tag.to_lowercase().contains("think") && !after.contains("/")
        || after.starts_with('(')
}

/// Many chat templates open the block themselves, and some models say a word before they open it.
/// A tag in the middle of a sentence, or in a block of code, is part of the answer.
fn ends_unopened_block(before: &str, tag: &str, after: &str) -> bool {
    let is_in_sentence = before.ends_with(' ') && after.starts_with([' ', '.', ',']);
    let is_in_code = before.matches("```").count() % 2 == 1;
    let is_about_thinking =
        ["think", "thought", "channel"].iter().any(|word| tag.to_lowercase().contains(word));
    is_about_thinking && !is_in_sentence && !is_in_code && (!after.trim().is_empty() || !TAG.is_match(before))
}

fn unwrapped(answer: &str) -> &str {
    WRAPPERS.iter().fold(answer, |answer, (start, end)| match answer.strip_prefix(start) {
        Some(inner) => inner.strip_suffix(end).unwrap_or(inner).trim(),
        None => answer,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_dropped_whatever_marks_it() {
        for (start, end) in [
            ("<think>", "</think>"),
            ("", "</think>\n\n"),
            ("Well. <think>", "</think>"),
            ("[THINK]", "[/THINK]"),
            ("<seed:think>", "</seed:think>"),
            ("<Thought>\n", "\n</Thought>\n"),
            ("<reasoning>", "</reasoning>"),
            ("<scratchpad>", "</scratchpad>"),
            ("◁think▷", "◁/think▷"),
            ("<|channel>thought\n", "<channel|>"),
            ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
            ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
            ("<|begin_of_thought|>", "<|end_of_thought|>"),
            ("<think>a</think><think>", "</think><response>"),
            ("Here is my thought process:\n", "\nHere is my response:\n"),
        ] {
            assert_eq!(without_reasoning(&format!("{start}Perhaps 41. No.{end}42")), "42", "{start}");
        }
    }

    #[test]
    fn reasoning_that_never_ends_leaves_no_answer() {
        for reply in ["<think>Perhaps 41", "[THINK]Perhaps 41", "<think>41</think>", "Perhaps 41</think>"] {
            assert_eq!(without_reasoning(reply), "", "{reply}");
        }
    }

    #[test]
    fn an_answer_that_only_mentions_a_tag_stays_whole() {
        for reply in [
            "Strip <think> tags.",
            "Cut at `</think>`, then trim.",
            "Drop all from <think> to </think> first.",
            "```xml\n<think>a</think>\n<b/>\n```",
            "<a><reason>late</reason><id>7</id></a>",
            "[Analysis] Sales rose.",
            r#"{"text": "<think>a</think>b"}"#,
        ] {
            assert_eq!(without_reasoning(reply), reply);
        }
    }
}
