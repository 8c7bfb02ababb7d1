//! Chains of records to store.

use osmos_model::{
    AgentName, Digest, Kind, Room, Seq, SpaceName, Timestamp,
    record::{CoreFacts, Envelope, Key, Record, Rewrite},
};
use osmos_store::Redaction;
use serde_json::json;

pub(crate) fn space(name: &str) -> SpaceName {
    name.parse().unwrap()
}

pub(crate) fn key(seq: u64) -> Key {
    Key::retry(&AgentName::ADMIN, &seq.to_string())
}

/// A log from its start. Odd seqs are claims, and each event's key is its seq.
pub(crate) fn chain<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Record> {
    let mut previous = Digest::default();
    let seal = |(seq, text): (u64, &str)| {
        let envelope = Envelope {
            seq: Seq(seq),
            time: Timestamp::default(),
            from: AgentName::ADMIN,
            r#type: if seq % 2 == 1 { Kind::Claim } else { Kind::Message }.into(),
            room: Room::MAIN,
            to: Vec::new(),
            about: Vec::new(),
            parents: Vec::new(),
            needs_human: false,
            thread: None,
            key: Some(seq.to_string()),
            core: CoreFacts::default(),
            facts: serde_json::value::to_raw_value(&json!([])).ok(),
        };
        let (.., record) =
            envelope.seal(serde_json::from_value(json!({"text": text})).unwrap(), &previous, [7; 16]);
        previous = record.id;
        record
    };
    (1..).zip(texts).map(seal).collect()
}

pub(crate) fn redaction_of(rewrite: &Rewrite) -> Redaction {
    Redaction { rewrites: vec![rewrite.clone()], blobs: Vec::new() }
}
