//! Replays real transcripts through a space. The benchmark of tokens includes this file too.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use osmos_model::{
    Draft, Kind, Seq,
    api::{Brief, BriefRequest},
};
use osmos_node::{Caller, Clock, Entropy, Holder, Node};
use osmos_store::Sqlite;
use serde_json::{Value, json};

pub(crate) struct Message {
    pub(crate) speaker: String,
    to: Option<String>,
    pub(crate) text: String,
}

/// What the speakers read in all, each just before it spoke.
#[derive(Default)]
pub(crate) struct Read {
    pub(crate) tokens: u64,
    /// Messages that were new to their reader, by what its brief did with them.
    pub(crate) whole: u64,
    pub(crate) cut: u64,
    pub(crate) left_out: u64,
}

/// The folder of traces: `OSMOS_TRACES`, or else `../shared/data`.
pub(crate) fn traces() -> PathBuf {
    std::env::var_os("OSMOS_TRACES")
        .map_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into(), PathBuf::from)
}

/// The transcripts whose files' names start with `family`.
pub(crate) fn transcripts(family: &str) -> Vec<Vec<Message>> {
    let files =
        std::fs::read_dir(traces().join("transcripts")).expect("set OSMOS_TRACES to the folder of traces");
    let paths: BTreeSet<_> = files.map(|file| file.unwrap().path()).collect();
    let message = |message: &Value| {
        let speaker = message["name"].as_str().or(message["role"].as_str()).unwrap();
        let (speaker, note) = speaker.split_once(" (").unwrap_or((speaker, ""));
        let to = note.strip_prefix("-> ").map(name);
        Message {
            speaker: name(speaker),
            to,
            text: message["content"].as_str().unwrap_or_default().to_owned(),
        }
    };
    let of_family =
        paths.iter().filter(|path| path.file_name().unwrap().to_string_lossy().starts_with(family));
    of_family
        .map(|path| {
            serde_json::from_slice::<Vec<Value>>(&std::fs::read(path).unwrap())
                .unwrap()
                .iter()
                .map(message)
                .collect()
        })
        .collect()
}

fn name(speaker: &str) -> String {
    speaker.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '_').take(64).collect()
}

/// Panics if a message is changed, or is neither shown nor counted, or is addressed and not shown.
pub(crate) async fn replay(transcript: &[Message], budget: u32, fresh: bool, read: &mut Read) {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Sqlite::open(folder.path()).unwrap());
    let node = Node::open(store, "admin", Clock::System, Entropy::from_system().unwrap()).await.unwrap();
    let names: BTreeSet<_> =
        transcript.iter().flat_map(|message| message.to.iter().chain([&message.speaker])).collect();
    let agents: String = names.iter().map(|name| format!("[agents.{name}]\n")).collect();
    node.set_team("chat", "admin", format!("preset = 'open'\nimmune.mode = 'off'\n{agents}").as_bytes())
        .await
        .unwrap();

    let (admin, mut seats) = (node.caller("chat", "admin").unwrap(), BTreeMap::new());
    for name in names {
        let token = admin.issue(Holder::Agent(name.clone()), Default::default()).await.unwrap().token;
        seats.insert(
            name,
            Seat { caller: node.caller("chat", &token).unwrap(), unread: BTreeMap::new(), budget, fresh },
        );
    }
    let mut posted = Vec::new();
    for message in transcript {
        let seat = seats.get_mut(&message.speaker).unwrap();
        seat.catch_up(read).await;
        let draft = Draft::new(Kind::Message, json!({"text": message.text}));
        let draft = Draft { to: Vec::from_iter(message.to.clone()), room: Some("main".into()), ..draft };
        let seq = seat.caller.post(draft.into()).await.unwrap().events[0].seq;
        for (name, other) in seats.iter_mut().filter(|(name, _)| ***name != message.speaker) {
            other.unread.insert(seq, message.to.as_ref() == Some(*name));
        }
        posted.push(seq);
    }
    for seat in seats.values_mut() {
        seat.catch_up(&mut Read::default()).await;
        for (seq, message) in posted.iter().zip(transcript) {
            assert_eq!(seat.caller.event(*seq).await.unwrap().text("text"), Some(message.text.as_str()));
        }
    }
    node.stop().await;
    for space in osmos_store::verify(folder.path(), &mut |_, _| Ok(())).unwrap() {
        space.unwrap();
    }
}

struct Seat {
    caller: Caller,
    /// What others have posted since its last turn, and whether each is addressed to it.
    unread: BTreeMap<Seq, bool>,
    budget: u32,
    fresh: bool,
}

impl Seat {
    /// Reads briefs until nothing waits.
    async fn catch_up(&mut self, read: &mut Read) {
        let mut brief = self.brief(None).await;
        loop {
            read.tokens += u64::from(brief.tokens);
            for seq in brief.events.iter().filter(|seq| self.unread.remove(seq).is_some()) {
                *(if brief.cut.contains(seq) { &mut read.cut } else { &mut read.whole }) += 1;
            }
            assert!(brief.tokens <= self.budget && brief.omitted == self.unread.len() as u64, "{brief:?}");
            let next = self.brief(Some(brief.receipt)).await;
            // A fresh brief may show old events again, so only its mail says that more was waiting.
            let was_waiting =
                |seq| self.unread.get(seq).is_some_and(|is_addressed| *is_addressed || !self.fresh);
            if next.omitted == 0 && !next.events.iter().any(was_waiting) {
                break;
            }
            brief = next;
        }
        assert!(!self.unread.values().any(|is_addressed| *is_addressed));
        read.left_out += std::mem::take(&mut self.unread).len() as u64;
    }

    async fn brief(&self, ack: Option<String>) -> Brief {
        self.caller
            .brief(BriefRequest {
                budget: Some(self.budget),
                fresh: Some(self.fresh),
                ack,
                ..BriefRequest::default()
            })
            .await
            .unwrap()
    }
}
