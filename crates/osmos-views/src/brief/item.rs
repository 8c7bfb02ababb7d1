//! An event that a brief might show, reduced to what ranking and packing need.

use std::cell::OnceCell;

use osmos_kernel::{Seen, core::Fingerprint};
use osmos_model::{AgentName, Kind, Seq, Timestamp, line};
use osmos_text::words;

/// No text in use averages this many bytes a token, so a longer line is cut without being counted.
const TOKEN_BYTES: usize = 16;

pub(super) struct Item {
    pub(super) seq: Seq,
    pub(super) from: AgentName,
    pub(super) kind: Kind,
    pub(super) time: Timestamp,
    pub(super) head: String,
    pub(super) body: String,
    /// Whether `body` is only the start of one that could never fit.
    pub(super) is_clipped: bool,
    pub(super) is_narrowed: bool,
    /// For a claim or an answer to one: what it says to this reader.
    pub(super) print: Option<Fingerprint>,
    pub(super) is_addressed: bool,
    pub(super) is_pleasantry: bool,
    /// A notice that is good to know, and asks nothing of its reader.
    pub(super) is_aside: bool,
    pub(super) is_goal: bool,
    /// Whether it waits for this reader's answer, and so matters even if it is no longer live.
    pub(super) is_question: bool,
    /// Whether it is among the events that the backlog counts.
    pub(super) is_counted: bool,
    pub(super) ties: Ties,
    tokens: OnceCell<usize>,
}

/// What connects an event to its reader.
#[derive(Default)]
pub(super) struct Ties {
    pub(super) resource: bool,
    pub(super) lineage: bool,
    pub(super) subscription: bool,
    /// It supersedes a claim that the reader has read.
    pub(super) relied_on: bool,
    /// The reader posted it, or was sent it.
    pub(super) own: bool,
    /// Which of the focus's words it has.
    pub(super) words: Vec<usize>,
}

impl Item {
    pub(super) fn new(seen: &Seen, reader: &AgentName, is_claim: bool, budget: usize) -> Self {
        let mut body = line::body(seen);
        let end =
            body.floor_char_boundary((budget * TOKEN_BYTES).max(4 * osmos_model::limits::FINDING_BYTES));
        let is_clipped = end < body.len();
        body.truncate(end);
        body.shrink_to_fit();
        let is_talk = seen.kind() == Kind::Message && seen.body.len() == 1;
        Self {
            seq: seen.seq,
            from: seen.from.clone(),
            kind: seen.kind(),
            time: seen.time,
            head: line::head(seen),
            body,
            is_clipped,
            is_narrowed: seen.is_narrowed,
            print: is_claim.then(|| Fingerprint::of(seen)),
            is_addressed: seen.to.contains(reader),
            is_pleasantry: is_talk && seen.text("text").is_some_and(words::is_pleasantry),
            is_aside: seen.kind() == Kind::Notice && seen.text("kind") == Some("held"),
            is_goal: seen.text("class") == Some("goal"),
            is_question: false,
            is_counted: false,
            ties: Ties::default(),
            tokens: OnceCell::new(),
        }
    }

    pub(super) fn line(&self) -> String {
        format!("{}: {}\n", self.head, self.body)
    }

    /// The size of the whole line. One that is clipped counts as larger than any budget.
    pub(super) fn tokens(&self) -> usize {
        *self.tokens.get_or_init(|| {
            if self.is_clipped { usize::MAX / 4096 } else { osmos_tokens::count(&self.line()) }
        })
    }

    /// The line with as much of its start as `tokens` hold, and a pointer to the whole.
    pub(super) fn cut(&self, tokens: usize) -> Option<String> {
        let fit = |head: &str| {
            let line = |end: usize| {
                let start = &self.body[..self.body.floor_char_boundary(end)];
                format!("{head}: {start}… [cut: open {}]\n", self.seq)
            };
            let mut fits = 0;
            let mut too_long = self.body.len().min(tokens * TOKEN_BYTES) + 1;
            while too_long - fits > 1 {
                let middle = fits.midpoint(too_long);
                if osmos_tokens::count(&line(middle)) <= tokens { fits = middle } else { too_long = middle }
            }
            (fits > 0).then(|| line(fits))
        };
        // A long head must not take the place of the words.
        let short = self.head.splitn(5, ' ').take(4).collect::<Vec<_>>().join(" ");
        [self.head.clone(), short, self.seq.to_string()]
            .into_iter()
            .find(|head| osmos_tokens::count(head) <= tokens / 3 || !head.contains(' '))
            .and_then(|head| fit(&head))
    }

    /// The tokens that show the head, and at least `chars` characters of the text as it was posted.
    pub(super) fn tokens_for(&self, chars: usize) -> usize {
        // An escape stands for one character, and takes up to six.
        let mut rest = self.body.chars();
        for _ in 0..chars {
            if rest.next() == Some('\\') && rest.next() == Some('u') {
                rest.nth(3);
            }
        }
        let start = &self.body[..self.body.len() - rest.as_str().len()];
        osmos_tokens::count(&self.head) + osmos_tokens::count(start) + 16
    }
}
