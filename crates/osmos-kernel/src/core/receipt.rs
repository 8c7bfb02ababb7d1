//! Receipts. Each lists what was shown and is signed, so handing one out stores nothing.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD as BASE64};
use osmos_model::{
    AgentName, Code, Kind, Refusal, Seq, limits,
    medium::{Ack, Acked},
};

use super::{Credential, PendingEvent, Reader, Stop, Transaction};

const SIGNATURE_BYTES: usize = 10;
/// The format's version. It also keeps a receipt from starting with `-`, like a flag.
const PREFIX: &str = "r";

/// What became of an event. Each but `SHOWN` stands for the list of that name in an [`Ack`].
const SHOWN: u64 = 0;
const READ: u64 = 1;
const PASSED: u64 = 2;
const IN_PART: u64 = 3;

impl Reader<'_> {
    pub fn receipt(&self, ack: &Ack) -> String {
        let mut bytes = Vec::new();
        write(u64::from(ack.fresh) | u64::from(ack.cursor.is_some()) << 1, &mut bytes);
        write(ack.head.0, &mut bytes);
        // Each seq is its distance from the one before, with what became of it in the two low bits.
        let fate = |seq: &Seq| {
            let is_in = |list: &[Seq]| list.binary_search(seq).is_ok();
            if is_in(&ack.read) {
                (*seq, READ)
            } else if is_in(&ack.in_part) {
                (*seq, IN_PART)
            } else {
                (*seq, SHOWN)
            }
        };
        let mut seqs: Vec<_> =
            ack.shown.iter().map(fate).chain(ack.passed.iter().map(|seq| (*seq, PASSED))).collect();
        seqs.sort();
        let mut last = 0;
        for (Seq(seq), fate) in seqs {
            write((seq - last) << 2 | fate, &mut bytes);
            last = seq;
        }
        bytes.extend(self.sign(&bytes));
        format!("{PREFIX}{}", BASE64.encode(bytes))
    }

    fn open_receipt(&self, receipt: &str) -> Option<Ack> {
        let bytes = BASE64.decode(receipt.strip_prefix(PREFIX)?).ok()?;
        let (mut rest, signature) = bytes.split_last_chunk::<SIGNATURE_BYTES>()?;
        if !constant_time_eq::constant_time_eq_n(&self.sign(rest), signature) {
            return None;
        }
        let flags = read(&mut rest)?;
        let head = Seq(read(&mut rest)?);
        let mut ack =
            Ack { head, fresh: flags & 1 != 0, cursor: (flags & 2 != 0).then_some(head), ..Ack::default() };
        let mut seq = Seq(0);
        while let Some(step) = read(&mut rest) {
            seq.0 += step >> 2;
            match step & 3 {
                PASSED => ack.passed.push(seq),
                READ => ack.read.push(seq),
                IN_PART => ack.in_part.push(seq),
                _ => {}
            }
            if step & 3 != PASSED {
                ack.shown.push(seq);
            }
        }
        // A head in the future comes from a log that was since restored from a backup.
        (head <= self.kernel.head()).then_some(ack)
    }

    /// The acknowledgements in `receipts`, which has spaces between them.
    pub(crate) fn open_receipts(&self, receipts: &str) -> Result<Vec<Ack>, Refusal> {
        let open = |receipt| {
            self.open_receipt(receipt).ok_or_else(|| {
                let hint =
                    "send `receipt` exactly as you got it, or leave out `ack` to be shown those events again";
                Refusal::invalid(format!("`ack` is not a receipt that {} was given", self.name()), hint)
            })
        };
        if receipts.split_whitespace().nth(limits::RECEIPTS).is_some() {
            let hint = format!("send at most {}", limits::RECEIPTS);
            return Err(Refusal::new(Code::TooLarge, "`ack` holds too many receipts", hint));
        }
        receipts.split_whitespace().map(open).collect()
    }

    /// Whether acknowledging would change anything. If not, the writer need not hear of it.
    pub fn is_unacknowledged(&self, receipts: &str) -> Result<bool, Refusal> {
        Ok(self.open_receipts(receipts)?.iter().any(|ack| self.would_change(ack)))
    }

    /// An archived space records no acknowledgement. An agent that acknowledges and then waits for more would get the
    /// same brief again at once, and for ever.
    pub fn check_can_acknowledge(&self, receipts: &str) -> Result<(), Refusal> {
        if self.kernel.state.is_archived && self.open_receipts(receipts)?.iter().any(|ack| self.is_new(ack)) {
            return Err(Refusal::archived());
        }
        Ok(())
    }

    fn would_change(&self, ack: &Ack) -> bool {
        !self.kernel.state.is_archived && self.is_new(ack)
    }

    fn is_new(&self, ack: &Ack) -> bool {
        let state = &self.kernel.state;
        let changes_a_family =
            || state.families.iter().any(|family| (family.is_changed_by_ack)(state, self.name(), ack));
        state.mail.would_change(self.name(), ack) || changes_a_family()
    }

    fn sign(&self, bytes: &[u8]) -> [u8; SIGNATURE_BYTES] {
        let since = self.viewer.agent.since.0.to_le_bytes();
        self.kernel.state.receipt_key.keyed(&[b"receipt", self.name().as_bytes(), &since, bytes]).prefix()
    }
}

impl Transaction<'_> {
    pub fn acknowledge(&mut self, credential: &Credential, receipts: &str) -> Result<(), Stop> {
        let reader = self.kernel.reader(credential)?;
        let agent = reader.name().clone();
        let acks = reader.open_receipts(receipts)?;
        acks.into_iter().try_for_each(|ack| self.record_ack(&agent, ack))
    }

    pub(super) fn record_ack(&mut self, agent: &AgentName, ack: Ack) -> Result<(), Stop> {
        if !self.reader(agent)?.would_change(&ack) {
            return Ok(());
        }
        let families = self.state().families.iter();
        let corrections: Vec<_> =
            families.flat_map(|family| (family.corrections)(self, agent, &ack)).collect();
        self.emit(PendingEvent::by_medium(Kind::Ack, &Acked { agent: agent.clone(), ack }));
        for notice in corrections {
            self.emit(notice);
        }
        Ok(())
    }
}

fn write(number: u64, bytes: &mut Vec<u8>) {
    leb128::write::unsigned(bytes, number).expect("a vector takes any bytes");
}

fn read(bytes: &mut &[u8]) -> Option<u64> {
    leb128::read::unsigned(bytes).ok()
}
