//! Finds secret texts, all in one pass, and overwrites them.

use aho_corasick::AhoCorasick;
use serde_json::Value;

use crate::Refusal;

/// A mask keeps the length of what it covers, so no span that points into a text moves.
#[derive(Clone)]
pub struct Mask {
    in_text: AhoCorasick,
    /// A file may be in UTF-16 too.
    in_files: AhoCorasick,
}

impl Mask {
    /// It also finds each text as it stands in JSON, and in JSON that is held in a string of JSON.
    pub fn of(texts: &[&str]) -> Result<Self, Refusal> {
        let mut spellings = Vec::new();
        for text in texts.iter().filter(|text| !text.is_empty()) {
            let escaped = json_escaped(text);
            spellings.extend([text.to_string(), json_escaped(&escaped), escaped]);
        }
        spellings.dedup();
        let utf16 = |text: &String, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
        let encodings = spellings.iter().flat_map(|text| {
            [text.clone().into_bytes(), utf16(text, u16::to_le_bytes), utf16(text, u16::to_be_bytes)]
        });
        let too_long = |_| Refusal::invalid("this is too much text to look for", "erase it in parts");
        Ok(Self {
            in_files: AhoCorasick::new(encodings).map_err(too_long)?,
            in_text: AhoCorasick::new(spellings).map_err(too_long)?,
        })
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
        let found: Vec<_> = self.in_files.find_overlapping_iter(&*bytes).collect();
        for place in &found {
            // The zeros of UTF-16 stay, so that its readers see asterisks too.
            for byte in bytes[place.range()].iter_mut().filter(|byte| **byte != 0) {
                *byte = b'*';
            }
        }
        !found.is_empty()
    }
}

fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
