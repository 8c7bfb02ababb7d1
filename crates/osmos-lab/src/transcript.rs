//! Another framework's transcript: chat messages, as a JSON array, under a key of an object, or one on each line.

use osmos_model::Refusal;
use serde_json::Value;

pub struct Transcript(pub Vec<Message>);

pub struct Message {
    /// The bare name.
    pub speaker: String,
    /// What follows the name in brackets, such as `-> WebSurfer` or `thought`.
    pub note: String,
    pub text: String,
    pub(crate) is_human: bool,
}

impl Transcript {
    pub fn parse(text: &str) -> Result<Self, Refusal> {
        let refuse = |detail: String| {
            Refusal::invalid(
                detail,
                "give a JSON array of messages, each with `content`, and `name` or `role`",
            )
        };
        let text = strict(text);
        let values = serde_json::Deserializer::from_str(&text).into_iter().collect::<Result<Vec<Value>, _>>();
        let values = values.map_err(|error| refuse(format!("this transcript is not JSON: {error}")))?;
        let list = |one: &'_ Value| {
            one.as_array()
                .or(["messages", "history", "chat_history"].iter().find_map(|key| one[key].as_array()))
                .cloned()
        };
        let values = if let [one] = &values[..]
            && let Some(list) = list(one)
        {
            list
        } else {
            values
        };
        let read = |(step, value)| {
            Message::read(value)
                .ok_or_else(|| refuse(format!("message {step} of this transcript has no speaker")))
        };
        values.iter().enumerate().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl Message {
    fn read(value: &Value) -> Option<Self> {
        let said = |key: &str| value[key].as_str().filter(|name| !name.trim().is_empty());
        let named = ["name", "source", "sender", "agent", "role"].into_iter().find_map(said)?;
        let (speaker, note) = named.split_once(" (").unwrap_or((named, ""));
        let text = match value.get("content").unwrap_or(&value["text"]) {
            Value::String(text) => text.clone(),
            Value::Array(parts) => parts
                .iter()
                .filter_map(|part| part.as_str().or(part["text"].as_str()))
                .collect::<Vec<_>>()
                .join("\n"),
            Value::Null => String::new(),
            other => other.to_string(),
        };
        // In a group chat every agent has the role `user`, so that counts only where there is no name.
        let is_human = ["human", "user", "system"].iter().any(|role| speaker.eq_ignore_ascii_case(role));
        Some(Self {
            speaker: speaker.trim().to_owned(),
            note: note.trim_end_matches(')').to_owned(),
            text,
            is_human,
        })
    }
}

/// Python writes `NaN`, `Infinity` and half of a surrogate pair, none of which is JSON.
fn strict(mut rest: &str) -> String {
    let mut json = String::with_capacity(rest.len());
    let mut is_in_string = false;
    let half = |text: &str| {
        let unit = u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()?;
        (0xd800..0xe000).contains(&unit).then_some(unit < 0xdc00)
    };
    while let Some(first) = rest.chars().next() {
        let number =
            ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| !is_in_string && rest.starts_with(word));
        let (bytes, instead) = match (first, number, half(rest)) {
            (_, Some(word), _) => (word.len(), Some("null")),
            (.., Some(true)) if half(&rest[6..]) == Some(false) => (12, None),
            (.., Some(_)) => (6, Some("\u{fffd}")),
            ('\\', ..) => (rest.ceil_char_boundary(2), None),
            _ => (first.len_utf8(), None),
        };
        is_in_string ^= first == '"';
        json += instead.unwrap_or(&rest[..bytes]);
        rest = &rest[bytes..];
    }
    json
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_python_writes_beyond_json_is_read() {
        let text = r#"[{"name": "a", "score": NaN, "content": "NaN \"\ud83d\" \ud83d\ude00 \\ud83d"}]"#;
        assert_eq!(super::Transcript::parse(text).unwrap().0[0].text, "NaN \"\u{fffd}\" 😀 \\ud83d");
    }
}
