//! Keeps text as text in Markdown.

use osmos_model::text::one_line;

/// An agent's words must not become a link, a mention, an image, HTML or a table cell.
pub(super) fn escape(text: &str) -> String {
    text.split_whitespace().map(|word| escape_word(&one_line(word))).collect::<Vec<_>>().join(" ")
}

fn escape_word(word: &str) -> String {
    // GitHub links these after it has read the backslashes, so only a code span keeps them as text.
    let is_reference = word.split('#').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let lower = word.to_lowercase();
    if is_reference || ["@", "://", "www.", "gh-"].iter().any(|mark| lower.contains(mark)) {
        let name = word.trim_end_matches([',', ':', ';', '.']);
        return format!("`{}`{}", name.replace('`', "'"), &word[name.len()..]);
    }
    word.chars().flat_map(|c| ["\\`*_[]<>|&~$".contains(c).then_some('\\'), Some(c)]).flatten().collect()
}
