//! Takes out the reasoning that a server has left in a reply's text.
//!
//! Every family of models marks it differently, so this goes by shape: a tag in any kind of bracket, whose name speaks of
//! thinking. `<think>`, `[THINK]`, `<seed:think>`, `◁think▷` and `<|START_THINKING|>` are all such tags.

use std::sync::LazyLock;

use regex::{Match, Regex};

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

/// The answer: what follows the reasoning, or else what came before it. It is empty if there is only reasoning.
/// A tag such as `<analysis>` is a part of the answer if it `was_asked_for` by the prompt.
pub(crate) fn without_reasoning(reply: &str, was_asked_for: impl Fn(&str) -> bool) -> &str {
    let reply = reply.trim();
    if serde_json::from_str::<serde::de::IgnoredAny>(reply).is_ok() {
        return reply;
    }
    let tags: Vec<Match> = TAG.find_iter(reply).filter(|tag| !is_mentioned(reply, tag)).collect();
    let (Some(first), Some(last)) = (tags.first(), tags.last()) else { return reply };
    let after = if is_closing(last) { unwrapped(reply[last.end()..].trim()) } else { "" };

    // `<analysis>` and `[Reasons]` occur in ordinary answers too. They mark reasoning only around a reply's start.
    if !tags.iter().any(is_about_thinking) {
        let is_block = first.start() == 0 && !is_closing(first) && !after.is_empty();
        let is_first_of_several_parts = after.starts_with('<');
        let is_reasoning = is_block && !is_first_of_several_parts && !was_asked_for(first.as_str());
        return if is_reasoning { after } else { reply };
    }
    // A reply that begins inside the block is from a chat template that has opened the block itself.
    let before = if is_closing(first) { "" } else { reply[..first.start()].trim() };
    if after.is_empty() { before } else { after }
}

fn is_closing(tag: &Match<'_>) -> bool {
    has_any(tag, &["/", "end", "final", "my response", "<channel|>"])
}

fn is_about_thinking(tag: &Match<'_>) -> bool {
    has_any(tag, &["think", "thought", "channel"])
}

fn has_any(tag: &Match<'_>, words: &[&str]) -> bool {
    words.iter().any(|word| tag.as_str().to_lowercase().contains(word))
}

/// Whether the answer only speaks of the tag: in quotes, in a block of code, in the middle of a sentence, as a type, or as a link.
fn is_mentioned(reply: &str, tag: &Match<'_>) -> bool {
    let before = &reply[..tag.start()];
    let after = &reply[tag.end()..];
    let is_quoted =
        ['`', '"', '\''].into_iter().any(|quote| before.ends_with(quote) && after.starts_with(quote));
    let is_in_sentence = before.ends_with(' ') && after.starts_with([' ', '.', ',']);
    let is_in_code = before.matches("```").count() % 2 == 1 && after.contains("```");
    // Only `[THINK]` among square brackets is a known mark that needs no partner.
    let is_label = tag.as_str().starts_with('[') && !has_any(tag, &["think]", "/"]) && !after.contains("[/");
    let is_type = before.ends_with(char::is_alphabetic) && !is_closing(tag) && !after.contains("</");
    is_quoted || is_type || is_in_sentence || is_in_code || is_label
}

fn unwrapped(answer: &str) -> &str {
    WRAPPERS.iter().fold(answer, |answer, (start, end)| match answer.strip_prefix(start) {
        Some(inner) => inner.strip_suffix(end).unwrap_or(inner).trim(),
        None => answer,
    })
}

#[cfg(test)]
mod tests {
    fn without_reasoning(reply: &str) -> &str {
        super::without_reasoning(reply, |_| false)
    }

    #[test]
    fn a_part_that_the_prompt_asked_for_stays() {
        let reply = "<analysis>Sales rose.</analysis> Buy.";
        assert_eq!(super::without_reasoning(reply, |tag| tag == "<analysis>"), reply);
        assert_eq!(without_reasoning(reply), "Buy.");
    }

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
    fn reasoning_after_the_answer_is_dropped_too() {
        for reply in ["42<thinking>or 43</thinking>", "42\n<think>hmm"] {
            assert_eq!(without_reasoning(reply), "42", "{reply}");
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
            "[Analysis] Sales rose 3% in 2024/25.",
            "[Thoughts] It is good.",
            "struct Turn {\n    blocks: Vec<ThinkingBlock>,\n    notes: List<Thought>\n}",
            "<analysis>Sales rose.</analysis><recommendation>Buy.</recommendation>",
            "<analysis><sales>3</sales></analysis>",
            r#"{"text": "<think>a</think>b"}"#,
        ] {
            assert_eq!(without_reasoning(reply), reply);
        }
    }
}
