//! A real node on virtual time, and the real traces.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc, time::Duration};

pub(crate) use osmos_lab::Dice;
use osmos_model::{
    Digest, Drafts, Event, Refusal, Seq,
    api::{Brief, BriefRequest, PageQuery},
};
use osmos_node::{Caller, Clock, Entropy, Holder, Node};
use serde_json::Value;
use tokio::time::Instant;

pub(crate) struct Stage {
    callers: BTreeMap<String, Caller>,
    start: Instant,
    _node: Node,
}

impl Stage {
    /// A team in which all may post and read everything.
    pub(crate) async fn open(agents: &[String], rules: &str) -> Self {
        let store = Arc::new(osmos_store::Memory::default());
        let clock = Clock::starting_at("2027-01-01T00:00:00Z".parse().unwrap());
        let node = Node::open(store, "admin", clock, Entropy::from_seed(Digest::default())).await.unwrap();
        let declared: String = agents.iter().map(|name| format!("agents.{name} = {{}}\n")).collect();
        node.set_team("lab", "admin", format!("preset = 'open'\n{rules}\n{declared}").as_bytes())
            .await
            .unwrap();
        let admin = node.caller("lab", "admin").unwrap();
        let mut callers = BTreeMap::from([("admin".to_owned(), admin.clone())]);
        for name in admin.status().await.unwrap().agents.iter().map(|agent| agent.name.to_string()) {
            let token = admin.issue(Holder::Agent(name.clone()), Default::default()).await.unwrap().token;
            callers.insert(name, node.caller("lab", &token).unwrap());
        }
        Self { callers, start: Instant::now(), _node: node }
    }

    pub(crate) async fn wait_until(&self, seconds: f64) {
        tokio::time::sleep_until(self.start + Duration::from_secs_f64(seconds)).await;
    }

    /// `None` if it is refused.
    pub(crate) async fn post(&self, agent: &str, draft: Value) -> Option<Seq> {
        self.try_post(agent, draft).await.ok()
    }

    /// Returns the seq of the last draft's event.
    pub(crate) async fn try_post(&self, agent: &str, drafts: Value) -> Result<Seq, Refusal> {
        let posted = self.callers[agent].post(Drafts::parse(drafts.to_string().as_bytes())?).await?;
        Ok(posted.events.last().unwrap().seq)
    }

    /// Its next delta, which it acknowledges.
    pub(crate) async fn read(&self, agent: &str) -> Brief {
        let ask = |ack| self.callers[agent].brief(BriefRequest { ack, ..BriefRequest::default() });
        let brief = ask(None).await.unwrap();
        ask(Some(brief.receipt.clone())).await.unwrap();
        brief
    }

    /// The events after `after`, as the admin sees them.
    pub(crate) async fn log(&self, mut after: Seq) -> Vec<Event> {
        let mut events = Vec::new();
        loop {
            let page = self.callers["admin"]
                .events(&PageQuery { after: Some(after), limit: Some(1000) })
                .await
                .unwrap();
            events.extend(page.events);
            if std::mem::replace(&mut after, page.next) == page.next {
                return events;
            }
        }
    }
}

/// The folder of traces: `OSMOS_TRACES`, or else `../shared/data`.
pub(crate) fn traces() -> PathBuf {
    std::env::var_os("OSMOS_TRACES")
        .map_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/data").into(), PathBuf::from)
}

/// By their files' names.
pub(crate) fn transcripts() -> BTreeMap<String, osmos_lab::Transcript> {
    let files =
        std::fs::read_dir(traces().join("transcripts")).expect("set OSMOS_TRACES to the folder of traces");
    let read = |file: std::fs::DirEntry| {
        (
            file.file_name().into_string().unwrap(),
            osmos_lab::Transcript::parse(&std::fs::read_to_string(file.path()).unwrap(), None).unwrap(),
        )
    };
    files.map(Result::unwrap).map(read).collect()
}

/// Whether the command line asks for this part: all do, if it names none of `parts`.
pub(crate) fn wants(part: &str, parts: [&str; 2]) -> bool {
    has_argument(part) || !parts.into_iter().any(has_argument)
}

pub(crate) fn has_argument(word: &str) -> bool {
    std::env::args().any(|argument| argument == word)
}
