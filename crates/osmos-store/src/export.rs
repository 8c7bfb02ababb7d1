//! A space as JSON Lines. Envelopes and bodies keep their stored bytes, so the chain verifies wherever it goes.

use std::{
    collections::HashSet,
    io::{self, BufRead, Read, Write},
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use osmos_model::{
    Digest, SpaceName, limits,
    record::{Chain, Record},
    text::without_bom,
};
use serde::Deserialize;
use serde_json::{json, value::RawValue};

use crate::{Error, FORMAT, Item, Verified};

const START: &str = "{\"osmos_export\":";
/// The largest artifact, in Base64, with room to spare.
const LINE_BYTES: u64 = 2 * limits::ARTIFACT_BYTES as u64;

pub struct Export<W>(W);

#[derive(Deserialize)]
struct Header {
    osmos_export: u32,
    space: SpaceName,
}

/// An event, a blob, or the last line.
#[derive(Deserialize)]
struct Line {
    id: Option<Digest>,
    salt: Option<String>,
    sealed: Option<Digest>,
    envelope: Option<Box<RawValue>>,
    body: Option<Box<RawValue>>,
    blob: Option<String>,
    head: Option<Digest>,
}

impl<W: Write> Export<W> {
    pub fn begin(mut out: W, space: &SpaceName) -> io::Result<Self> {
        writeln!(out, "{}", json!({"osmos_export": FORMAT, "space": space})).map(|()| Self(out))
    }

    pub fn add(&mut self, item: &Item) -> io::Result<()> {
        match item {
            Item::Blob(bytes) => writeln!(self.0, "{}", json!({"blob": BASE64.encode(bytes)})),
            Item::Record(Record { id, salt, sealed, envelope, body, .. }) => {
                let sealed = sealed.map(|sealed| format!(r#""sealed":"{sealed}","#)).unwrap_or_default();
                write!(self.0, r#"{{"id":"{id}","salt":"{}",{sealed}"envelope":"#, BASE64.encode(salt))?;
                [envelope, &br#","body":"#[..], body, b"}\n"]
                    .into_iter()
                    .try_for_each(|part| self.0.write_all(part))
            }
        }
    }

    pub fn end(mut self, space: &Verified) -> io::Result<()> {
        writeln!(self.0, "{}", json!({"head": space.head, "events": space.events}))?;
        self.0.flush()
    }
}

pub fn starts_an_export(bytes: &[u8]) -> bool {
    without_bom(bytes).trim_ascii_start().starts_with(START.as_bytes())
}

/// The space's name, and its items. The last of them is an error unless the export is whole.
pub fn read_export(
    mut input: impl BufRead,
) -> Result<(SpaceName, impl Iterator<Item = Result<Item, Error>>), Error> {
    let mut lines = std::iter::from_fn(move || {
        let mut line = String::new();
        input
            .by_ref()
            .take(LINE_BYTES)
            .read_line(&mut line)
            .map(|bytes| (bytes > 0).then_some(line))
            .transpose()
    })
    .zip(1..)
    .filter(|(line, _)| !line.as_ref().is_ok_and(|line| line.trim().is_empty()));
    let Header { osmos_export: format, space } = parse(lines.next())?.0;
    if format > FORMAT {
        return Err(Error::Newer { path: "the export".into(), found: format });
    }

    let mut chain = Chain::default();
    let mut blobs = HashSet::new();
    let mut next = move || {
        let (line, number): (Line, usize) = parse(lines.next())?;
        let bad = |cause: &dyn std::fmt::Display| Error::BadExport(format!("line {number}: {cause}"));
        match line {
            Line {
                id: Some(id),
                salt: Some(salt),
                sealed,
                envelope: Some(envelope),
                body: Some(body),
                ..
            } => {
                let salt = BASE64
                    .decode(salt)
                    .ok()
                    .and_then(|salt| salt.try_into().ok())
                    .ok_or_else(|| bad(&"its salt is damaged"))?;
                let record = Record::of(id, (salt, sealed), envelope.get().into(), body.get().into())
                    .map_err(|error| bad(&error))?;
                chain.follow(&record).map_err(|error| bad(&error))?;
                match record.blob().filter(|hash| !blobs.contains(hash)) {
                    Some(_) => Err(bad(&"its blob is missing or changed")),
                    None => Ok(Some(Item::Record(record))),
                }
            }
            Line { blob: Some(blob), .. } => {
                let bytes = BASE64.decode(blob).map_err(|error| bad(&error))?;
                blobs.insert(Digest::of(&bytes));
                Ok(Some(Item::Blob(bytes)))
            }
            Line { head: Some(head), .. } if head != chain.head => Err(bad(&"events before it are missing")),
            Line { head: Some(_), .. } if lines.next().is_some() => Err(bad(&"more follows its last line")),
            Line { head: Some(_), .. } => chain.finish().map(|()| None).map_err(|error| bad(&error)),
            _ => Err(bad(&"it is no event")),
        }
    };
    Ok((space, std::iter::from_fn(move || next().transpose())))
}

fn parse<T: serde::de::DeserializeOwned>(
    line: Option<(io::Result<String>, usize)>,
) -> Result<(T, usize), Error> {
    let (line, number) = line.ok_or_else(|| Error::BadExport("its end is cut off".into()))?;
    let parsed = line.and_then(|line| Ok(serde_json::from_slice(without_bom(line.as_bytes()))?));
    parsed.map(|parsed| (parsed, number)).map_err(|error| Error::BadExport(format!("line {number}: {error}")))
}
