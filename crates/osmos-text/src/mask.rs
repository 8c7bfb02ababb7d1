//! Finds secret texts, all in one pass, and overwrites them.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use osmos_model::{Refusal, limits};
use serde_json::Value;

/// A mask keeps the length of what it covers, so no span that points into a text moves.
#[derive(Clone)]
pub struct Mask {
    in_text: AhoCorasick,
    in_utf16: AhoCorasick,
}

impl Mask {
    /// It also finds each text as it stands in JSON, and in JSON that is held in a string of JSON.
    pub fn of(texts: &[&str]) -> Result<Self, Refusal> {
        let mut spellings = Vec::new();
        let mut in_utf16: Vec<Vec<u8>> = Vec::new();
        for text in texts.iter().filter(|text| !text.is_empty()) {
            let escaped = json_escaped(text);
            spellings.extend([text.to_string(), json_escaped(&escaped), escaped.clone()]);
            // A longer text is a whole field. Only Osmos copies those, and it writes them in one way.
            if text.len() <= limits::INLINE_BYTES {
                spellings.extend(as_other_programs_escape(&escaped));
                in_utf16.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
                in_utf16.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
            }
        }
        spellings.sort();
        spellings.dedup();
        Ok(Self { in_text: automaton(&spellings)?, in_utf16: automaton(&in_utf16)? })
    }

    /// A number for the first of the texts that is in `text`.
    pub fn find(&self, text: &str) -> Option<usize> {
        self.in_text.find(text).map(|found| found.pattern().as_usize())
    }

    /// Overwrites each of the texts with asterisks. Returns whether it found any.
    pub fn cover(&self, text: &mut String) -> bool {
        let found: Vec<_> = self.in_text.find_overlapping_iter(text.as_str()).collect();
        for place in &found {
            // An earlier match may have covered a part of this one, and asterisks start characters anywhere.
            text.replace_range(place.range(), &"*".repeat(place.len()));
        }
        !found.is_empty()
    }

    /// As [`Self::cover`], for the bytes of a file.
    pub fn cover_file(&self, bytes: &mut [u8]) -> bool {
        let searches = [&self.in_text, &self.in_utf16].map(|texts| texts.find_overlapping_iter(&*bytes));
        let found: Vec<_> = searches.into_iter().flatten().collect();
        for place in &found {
            // The zeros of UTF-16 stay, so that its readers see asterisks too.
            for byte in bytes[place.range()].iter_mut().filter(|byte| **byte != 0) {
                *byte = b'*';
            }
        }
        !found.is_empty()
    }
}

/// The library would choose a table with a row for each byte of the texts, which takes gigabytes for a long one.
fn automaton(texts: &[impl AsRef<[u8]>]) -> Result<AhoCorasick, Refusal> {
    let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(texts);
    built.map_err(|_| Refusal::invalid("this is too much text to look for", "erase it in parts"))
}

/// `text` as it stands between the quotes of a string in JSON.
pub fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// Python also escapes all that is not ASCII, PHP slashes too, and Go the marks of HTML.
fn as_other_programs_escape(escaped: &str) -> [String; 3] {
    let with_codes = |needs_code: fn(char) -> bool| {
        let mut text = String::new();
        for c in escaped.chars() {
            if needs_code(c) {
                text.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            } else {
                text.push(c);
            }
        }
        text
    };
    let python = with_codes(|c| !c.is_ascii());
    [python.replace('/', "\\/"), python, with_codes(|c| "<>&".contains(c))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_found_however_json_escapes_it() {
        let mask = Mask::of(&["pä/ss>\"99"]).unwrap();
        for escaped in [r#"pä/ss>\"99"#, r#"p\u00e4/ss>\"99"#, r#"p\u00e4\/ss>\"99"#, r#"pä/ss\u003e\"99"#]
        {
            let mut text = format!("[{escaped}]");
            mask.cover(&mut text);
            assert_eq!(text, format!("[{}]", "*".repeat(escaped.len())));
        }
    }
}
