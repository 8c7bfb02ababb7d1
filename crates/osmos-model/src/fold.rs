//! One spelling for all the ways in which a person might write the same text.

use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// `text` in lower case and in one Unicode form, with nothing invisible. A letter that looks like a Latin one
/// becomes that letter, and any dash a hyphen. The result is for comparing, and never for showing.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let visible = text.nfkd().filter(|c| !is_invisible(*c));
    // The way through upper case joins letters that have two lower cases, such as `ß` and `ss`.
    let lower =
        visible.flat_map(char::to_lowercase).flat_map(char::to_uppercase).flat_map(char::to_lowercase);
    lower.map(plain).nfkd().collect()
}

fn is_invisible(c: char) -> bool {
    let is_variation_selector = matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}');
    // A joiner of graphemes, Hangul's fillers and the empty pattern of Braille.
    let is_blank = matches!(c, '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{2800}');
    is_variation_selector || is_blank || c.general_category() == GeneralCategory::Format
}

/// The ASCII character that `c` could be taken for, in either case, or else `c`.
fn plain(c: char) -> char {
    if c.is_ascii() {
        return c;
    }
    if c.general_category() == GeneralCategory::DashPunctuation {
        return '-';
    }
    ascii_twin(c).or_else(|| c.to_uppercase().find_map(ascii_twin)).unwrap_or(c)
}

/// By Unicode's table of confusable characters (UTS 39).
fn ascii_twin(c: char) -> Option<char> {
    let skeleton: Vec<char> = unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).collect();
    match skeleton[..] {
        [twin] if twin.is_ascii() => Some(twin.to_ascii_lowercase()),
        _ => None,
    }
}
