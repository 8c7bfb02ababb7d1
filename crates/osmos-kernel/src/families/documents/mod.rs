//! Shared documents. The newest text of each is live state, and older ones are its diffs undone.

mod diff;
mod edit;
mod erase;
mod json;
mod merge;
mod read;
mod weave;

use std::sync::Arc;

use imbl::{OrdMap, Vector};
use osmos_model::{
    AgentName, Kind, Refusal, Room, Seq,
    doc::{DocName, Format},
    limits,
};
use serde::{Deserialize, Serialize};

use crate::core::{Fact, Family, Logged, Rule, State};

pub(crate) use self::erase::Added;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Documents {
    /// A name is unique only in its room, so that taking one says nothing of closed rooms.
    all: OrdMap<(DocName, Room), Arc<Document>>,
    bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    pub name: DocName,
    pub room: Room,
    format: Format,
    /// What lies between its line breaks, so a text that ends with one has an empty last line.
    pub lines: Vec<Line>,
    /// The newest edits, oldest first, each with the size of its diff.
    edits: Vector<(Seq, usize)>,
    /// The version before those, or 0.
    oldest: Seq,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Line {
    pub text: Arc<str>,
    pub version: Seq,
    from: AgentName,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DocumentFact {
    /// Its diff is an agent's words, so that stays in the body.
    Edited { doc: DocName, format: Format },
}

impl Fact for DocumentFact {
    const FAMILY: &'static str = "documents";
}

impl Family for Documents {
    type Fact = DocumentFact;
    type Soft = ();

    const WORDS: &[&str] = &["diff"];
    const FILLS_IN: &[&str] = &["format"];

    const RULES: &[Rule] = &[Rule::of(Kind::DocEdit, edit::edit_document)];

    fn read_words(&mut self, Logged { event, facts, .. }: &Logged, _: &State) -> Result<(), Refusal> {
        let Some(DocumentFact::Edited { doc: name, format }) = facts.of().next() else { return Ok(()) };
        let known = self.all.get(&(name.clone(), event.room.clone()));
        self.bytes -= known.map_or(0, |doc| doc.bytes());
        let mut doc = known.map_or_else(
            || Document::new(name.clone(), event.room.clone(), *format),
            |doc| Document::clone(doc),
        );

        let line = |text: &str| Line { text: text.into(), version: event.seq, from: event.from.clone() };
        doc.lines = diff::apply(&doc.lines, &diff::read(event)?, line);
        doc.remember(event.seq, event.text("diff").map_or(0, str::len));
        self.bytes += doc.bytes();
        self.all.insert((doc.name.clone(), doc.room.clone()), Arc::new(doc));
        Ok(())
    }

    fn outline(&self, outline: &mut Vec<u8>) -> Result<(), rmp_serde::encode::Error> {
        let mut wordless = self.clone();
        wordless.forget_texts();
        wordless.save(outline)
    }
}

impl Documents {
    pub fn get(&self, name: &DocName, room: &Room) -> Option<&Document> {
        self.all.get(&(name.clone(), room.clone())).map(Arc::as_ref)
    }
}

impl Document {
    fn new(name: DocName, room: Room, format: Format) -> Self {
        let lines = vec![Line { text: "".into(), version: Seq(0), from: AgentName::OSMOS }];
        Self { name, room, format, lines, edits: Vector::new(), oldest: Seq(0) }
    }

    pub fn version(&self) -> Seq {
        self.edits.last().map_or(self.oldest, |(seq, _)| *seq)
    }

    fn texts(&self) -> Vec<&str> {
        self.lines.iter().map(|line| &*line.text).collect()
    }

    fn bytes(&self) -> usize {
        size(&self.texts())
    }

    fn remember(&mut self, edit: Seq, bytes: usize) {
        self.edits.push_back((edit, bytes));
        let mut kept: usize = self.edits.iter().map(|(_, bytes)| bytes).sum();
        while (self.edits.len() >= limits::DOC_VERSIONS || kept > limits::DOC_HISTORY_BYTES)
            && let Some((seq, bytes)) = self.edits.pop_front()
        {
            self.oldest = seq;
            kept -= bytes;
        }
    }
}

fn size(lines: &[&str]) -> usize {
    lines.iter().map(|line| line.len() + 1).sum::<usize>().saturating_sub(1)
}
