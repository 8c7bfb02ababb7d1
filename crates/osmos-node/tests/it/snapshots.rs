//! A kernel that is restored from a snapshot must behave as one that has replayed the whole log.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use osmos_kernel::{Credential, History, Kernel, Logged, Lookup, Reading, Stop, Transaction, WorkingCopy};
use osmos_model::{Digest, Drafts, Kind, Seq, Timestamp, api::PostQuery, record::Record};
use serde_json::{Value, json};

use crate::{drafts::*, team::SPACE};

/// How many of a story's agents and resources are tried.
const AGENTS: usize = 5;
const RESOURCES: usize = 3;
/// The waits after which its timers are fired: past a lease, an approval and a claim.
const WAITS_S: [u64; 3] = [400, 4_000, 90_000];

struct Probe<'a> {
    kernel: Kernel,
    now: Timestamp,
    log: BTreeMap<Seq, (Arc<Logged>, &'a Record)>,
    /// Events that the probe has caused.
    caused: Vec<Arc<Logged>>,
    answers: Vec<Value>,
}

pub(crate) fn check(records: &[Record], tokens: &BTreeMap<String, String>) {
    let log: BTreeMap<_, _> =
        records.iter().map(|it| (it.seq, (Arc::new(Logged::open(it).unwrap()), it))).collect();
    let behaviour = |restored_at: &[usize]| {
        let mut kernel = Kernel::new(SPACE.parse().unwrap());
        for (count, (logged, _)) in (1..).zip(log.values()) {
            kernel.apply(logged).unwrap();
            if restored_at.contains(&count) {
                kernel = Kernel::restore(SPACE.parse().unwrap(), &kernel.snapshot()).unwrap();
            }
        }
        let reading = Reading { wall: kernel.time(), uptime_ms: 0 };
        kernel.start(Digest::default(), reading);
        let now = kernel.now(reading);
        Probe { kernel, now, log: log.clone(), caused: Vec::new(), answers: Vec::new() }.run(tokens)
    };
    let (replayed, restored) = (behaviour(&[]), behaviour(&[log.len() * 2 / 3, log.len()]));
    assert_eq!(replayed.len(), restored.len());
    for (replayed, restored) in replayed.iter().zip(&restored) {
        assert_eq!(replayed, restored, "a snapshot has lost something");
    }
}

/// Facts are all that replay reads, but for the few types whose words the state keeps something of. They hold no words.
pub(crate) fn check_needs_no_bodies(records: &[Record]) {
    let mut whole = Kernel::new(SPACE.parse().unwrap());
    let mut bare = whole.clone();
    for record in records {
        let logged = Logged::open(record).unwrap();
        let kind = logged.event.kind();
        let is_read = kind.is_bookkeeping()
            || logged.core.answers_claim
            || matches!(kind, Kind::Claim | Kind::Message | Kind::DocEdit | Kind::ArtifactSubmitted);
        for words in
            ["text", "title", "result", "reason", "question", "summary"].map(|field| logged.event.text(field))
        {
            let is_copied = words
                .is_some_and(|words| words.contains(' ') && format!("{:?}", logged.facts).contains(words));
            assert!(!is_copied, "no erasure could reach {words:?} in {:?}", logged.facts);
        }
        whole.apply(&logged).unwrap();
        bare.apply(&if is_read { logged } else { Logged::open_envelope(record).unwrap() }).unwrap();
    }
    assert!(whole.snapshot() == bare.snapshot(), "replay has read a body");
}

impl Probe<'_> {
    fn run(mut self, tokens: &BTreeMap<String, String>) -> Vec<Value> {
        let about = self.log.values().rev().flat_map(|(logged, _)| &logged.event.about);
        let resources: BTreeSet<_> = about.take(RESOURCES).map(ToString::to_string).collect();
        for (agent, token) in tokens.iter().take(AGENTS) {
            let credential = if agent == "admin" {
                Credential::Admin
            } else {
                Credential::Token(Digest::of(token.as_bytes()))
            };
            self.read(&credential);
            let intents = resources.iter().map(|resource| intent(resource));
            for draft in intents.chain([draft("task.take"), draft("task.done")]) {
                let drafts = Drafts::parse(draft.to_string().as_bytes()).unwrap();
                self.decide(|tx| tx.post(&credential, &drafts, &PostQuery::default()).map(drop));
            }
        }
        for wait_s in WAITS_S {
            self.answers.push(json!(self.kernel.next_timer()));
            self.now = self.now.plus_s(wait_s);
            self.decide(|tx| tx.tick());
        }
        self.answers
    }

    fn read(&mut self, credential: &Credential) {
        let view = |history: &History| {
            let reader = self.kernel.reader(credential)?;
            Ok(json!([
                reader.status(history, self.now)?,
                reader.tasks(history, Seq(0), 20)?,
                reader.inbox(history, Seq(0), 20)?,
                reader.dissent(history, self.now)?,
                reader.groups(history)?,
                reader.overview(history, self.now)?.spend,
                reader.documents(),
                reader.artifacts(),
                self.kernel.webhooks(),
            ]))
        };
        let mut history = History::default();
        let answer = loop {
            match view(&history) {
                Ok(answer) => break answer,
                Err(Stop::Refused(refusal, _)) => break json!(refusal),
                Err(Stop::Needs(lookup)) => self.look_up(lookup, &mut history),
            }
        };
        self.answers.push(answer);
    }

    fn decide(&mut self, request: impl Fn(&mut Transaction<'_>) -> Result<(), Stop>) {
        let mut history = History::default();
        let mut copy = WorkingCopy::of(self.kernel.clone());
        let decision = loop {
            match copy.decide(self.now, &history, &request) {
                Ok(decision) => break decision,
                Err(lookup) => self.look_up(lookup, &mut history),
            }
        };
        self.kernel = Kernel::clone(&copy);
        let events: Vec<_> = decision.entries.iter().map(|entry| &entry.cause.logged.event).collect();
        self.answers.push(json!([decision.reply.err(), events]));
        self.caused.extend(decision.entries.into_iter().map(|entry| entry.cause.logged));
    }

    fn look_up(&self, Lookup { seqs, envelopes, keys }: Lookup, history: &mut History) {
        let at = |seq: Seq| {
            let caused = || self.caused.iter().find(|logged| logged.event.seq == seq);
            (seq, self.log.get(&seq).map(|(logged, _)| logged).or_else(caused).cloned())
        };
        history.events.extend(seqs.into_iter().map(at));
        history.envelopes.extend(envelopes.into_iter().map(at));
        for key in keys {
            let found = self.log.values().find(|(_, record)| record.keys.contains(&key));
            history.keys.insert(key, found.map(|(logged, _)| logged.clone()));
        }
    }
}
