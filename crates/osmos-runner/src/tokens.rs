//! Text, measured in `o200k_base` tokens.

/// No text in use averages this many bytes a token.
const MOST_TOKEN_BYTES: usize = 16;

pub(crate) fn count(text: &str) -> usize {
    bpe_openai::o200k_base().count(text)
}

/// Whether `text` has at most `most` tokens. A long text is not read to its end.
pub(crate) fn fits(text: &str, most: usize) -> bool {
    text.len() <= most.saturating_mul(MOST_TOKEN_BYTES) && count(text) <= most
}

/// The longest start of `text` that has at most `most` tokens. It ends with a whole line, if that loses little.
pub(crate) fn start_of(text: &str, most: usize) -> &str {
    if fits(text, most) {
        return text;
    }
    let start = |end: usize| &text[..text.floor_char_boundary(end)];
    let mut fitting = 0;
    let mut too_long = text.len().min(most * MOST_TOKEN_BYTES + 1);
    while too_long - fitting > 1 {
        let middle = fitting.midpoint(too_long);
        if count(start(middle)) <= most { fitting = middle } else { too_long = middle }
    }
    let fitting = start(fitting);
    match fitting.rfind('\n') {
        Some(at) if at > fitting.len() * 3 / 4 => &fitting[..=at],
        _ => fitting,
    }
}

/// As [`start_of`], with `note` in place of what is left out.
pub(crate) fn clip(text: &str, most: usize, note: &str) -> String {
    match start_of(text, most) {
        whole if whole.len() == text.len() => whole.to_owned(),
        start => format!("{start}… {note}"),
    }
}
