//! Gives the real parsers and kernel a team file, and then lines of drafts. `.ci/fuzz` runs it.
//! Nothing may panic, and whatever is accepted must be stored so that it replays to the same state.

#![no_main]
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use osmos_kernel::{Cause, Credential, History, Kernel, Logged, Lookup, Stop, Transaction, WorkingCopy};
use osmos_model::{
    Digest, Drafts, Timestamp,
    api::PostQuery,
    record::{Chain, Record},
};

/// The line that ends the team file.
const DIVIDER: &[u8] = b"---\n";
const AGENTS: usize = 4;

struct Space {
    kernel: WorkingCopy,
    log: Vec<(Arc<Logged>, Record)>,
    unwatched: Vec<Cause>,
    now: Timestamp,
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let end = input.windows(DIVIDER.len()).position(|bytes| bytes == DIVIDER).unwrap_or(input.len());
    let (file, lines) = input.split_at(end);
    let Ok(team) = osmos_team::parse(file) else { return };
    let mut space = Space::new();
    if space.decide(|tx| tx.set_team(&team)).is_none() {
        return;
    }
    osmos_team::parse(team.to_toml().as_bytes()).expect("a team reads as it is written");

    let mut senders = vec![Credential::Admin];
    for name in team.agents.keys().take(AGENTS) {
        let bearer = space.kernel.agent_bearer(name).unwrap();
        let hash = Digest::of(name.as_bytes());
        space.decide(|tx| tx.issue(bearer.clone(), hash, &Default::default())).unwrap();
        senders.push(Credential::Token(hash));
    }
    // A line's first byte chooses its sender. One that has no drafts lets time pass.
    for (first, json) in lines.split(|byte| *byte == b'\n').skip(1).filter_map(<[u8]>::split_first) {
        let sender = &senders[usize::from(first.wrapping_sub(b'0')) % senders.len()];
        match Drafts::parse(json) {
            Ok(drafts) => _ = space.decide(|tx| tx.post(sender, &drafts, &PostQuery::default())),
            Err(_) => {
                space.now = space.now.plus_s(u64::from(*first).pow(2));
                space.decide(|tx| tx.tick());
            }
        }
        let causes = std::mem::take(&mut space.unwatched);
        space.decide(|tx| tx.watch(&causes));
        space.unwatched.clear();
    }
    space.check_replay();
});

impl Space {
    fn new() -> Self {
        let mut kernel = empty();
        let now = Timestamp::from_millis(1_800_000_000_000);
        kernel.start(Digest::default(), osmos_kernel::Reading { wall: now, uptime_ms: 0 });
        Self { kernel: WorkingCopy::of(kernel), log: Vec::new(), unwatched: Vec::new(), now }
    }

    fn decide<T>(&mut self, request: impl Fn(&mut Transaction<'_>) -> Result<T, Stop>) -> Option<T> {
        let mut history = History::default();
        loop {
            match self.kernel.decide(self.now, &history, &request) {
                Ok(decision) => {
                    self.unwatched.extend(decision.entries.iter().map(|entry| entry.cause.clone()));
                    self.log
                        .extend(decision.entries.into_iter().map(|entry| (entry.cause.logged, entry.record)));
                    return decision.reply.inspect_err(|refusal| assert!(!refusal.hint.is_empty())).ok();
                }
                Err(lookup) => self.look_up(lookup, &mut history),
            }
        }
    }

    fn look_up(&self, Lookup { seqs, envelopes, keys }: Lookup, history: &mut History) {
        let find = |is_it: &dyn Fn(&Record) -> bool| {
            self.log.iter().find(|(_, record)| is_it(record)).map(|(logged, _)| logged.clone())
        };
        history.events.extend(seqs.into_iter().map(|seq| (seq, find(&|it| it.seq == seq))));
        history.envelopes.extend(envelopes.into_iter().map(|seq| (seq, find(&|it| it.seq == seq))));
        history.keys.extend(keys.into_iter().map(|key| (key, find(&|it| it.keys.contains(&key)))));
    }

    fn check_replay(&self) {
        let mut replayed = empty();
        let mut chain = Chain::default();
        let snapshot = self.kernel.snapshot();
        for (_, record) in &self.log {
            chain.follow(record).unwrap();
            replayed.apply(&Logged::open(record).unwrap()).unwrap();
        }
        assert!(replayed.snapshot() == snapshot, "a replay gives another state");
        let restored = Kernel::restore("fuzz".parse().unwrap(), &snapshot).expect("a snapshot opens");
        assert!(restored.snapshot() == snapshot, "a snapshot gives another state");
    }
}

fn empty() -> Kernel {
    Kernel::new("fuzz".parse().unwrap())
}
