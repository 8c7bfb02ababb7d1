//! Disagreement, put before the humans with each side's evidence. It blocks nothing.

use std::{collections::BTreeMap, sync::Arc};

use imbl::{OrdMap, Vector};
use osmos_model::{
    AgentName, Body, Kind, Refusal, Resource, Seq, Timestamp,
    api::Page,
    body, limits,
    record::{Quote, Rank},
    text::clip,
};
use osmos_text::words;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    core::{
        BareEvent, Cause, Context, Fact, Family, Fingerprint, Heading, History, Index, Logged, PendingEvent,
        Reader, State, Stop, Table, Transaction, sources, wording::hash,
    },
    families::{claims::Claims, immune},
};

const NEGATIONS: [&str; 6] = ["not", "no", "never", "without", "false", "none"];
/// Each is written out before words are compared, the longer ones first.
const CONTRACTIONS: [(&str, &str); 4] =
    [("cannot", "can not"), ("can't", "can not"), ("won't", "will not"), ("n't", " not")];
/// Disagreements after which two families of models are split, if they are most of their meetings.
const SPLIT: usize = 3;
const EVIDENCE_CHARS: usize = 600;
/// How many earlier claims on its subject a new one is compared with.
const RIVALS: usize = 32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Disputes {
    stances: Table<Stance>,
    by_subject: Index<Fingerprint>,
    /// Each `dissent`, with the claims that it lasts as long as, and when it lapses in any case.
    open: Table<(Vec<Seq>, Timestamp)>,
    splits: OrdMap<(String, String), Split>,
}

/// What a claim concludes, as hashes, so that the state keeps none of its words.
#[derive(Clone, Serialize, Deserialize)]
struct Stance {
    subject: Fingerprint,
    has_topic: bool,
    stems: Vec<u64>,
    is_negated: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Split {
    agreed: usize,
    differed: usize,
    /// The last few events in which they differed.
    evidence: Vector<Seq>,
    is_reported: bool,
}

impl Split {
    fn count(&mut self, agree: bool, at: Seq) {
        if agree {
            self.is_reported &= self.differed > self.agreed;
            self.agreed += 1;
        } else {
            self.differed += 1;
            self.evidence.push_front(at);
            self.evidence.truncate(self.evidence.len().min(SPLIT));
        }
    }
}

impl Stance {
    fn of(about: &[Resource], body: &Body) -> Option<Self> {
        let said = body.get("conclusion").filter(|_| !about.is_empty()).map(body::text_of)?;
        let said = said.to_lowercase().replace('’', "'");
        let said = CONTRACTIONS.iter().fold(said, |said, (short, long)| said.replace(short, long));
        let topic = body.get("topic").and_then(Value::as_str).map(str::to_lowercase);
        let (negations, rest): (Vec<_>, Vec<_>) =
            words::split(&said).take(64).partition(|word| NEGATIONS.contains(&word.as_str()));
        let mut stems: Vec<_> =
            words::stems_of(rest.iter().map(String::as_str)).iter().map(|stem| hash(stem)).collect();
        // "up" and "7" are no stems, and may be all that a conclusion says.
        stems.extend(
            rest.iter()
                .filter(|word| {
                    matches!(word.as_str(), "up" | "on" | "out") && rest.len() == 1
                        || word.len() == 1 && word.parse::<u8>().is_ok()
                })
                .map(|word| hash(word)),
        );
        let subject = Fingerprint::of_content(about, false, &Map::from_iter([(String::new(), json!(topic))]));
        Some(Self { subject, has_topic: topic.is_some(), stems, is_negated: negations.len() % 2 == 1 })
    }

    /// `None` if the two say nothing of each other. Without a topic, only a plain denial is a contradiction.
    fn agrees(&self, other: &Self) -> Option<bool> {
        let is_within = |one: &Self, other: &Self| {
            one.stems.iter().all(|stem| other.stems.contains(stem))
                && (one.stems.is_empty() == other.stems.is_empty())
        };
        match (is_within(self, other) || is_within(other, self), self.is_negated == other.is_negated) {
            (true, is_same) => Some(is_same),
            (false, is_same) => (self.has_topic
                && (is_same && !self.is_negated || self.stems.is_empty() || other.stems.is_empty()))
            .then_some(false),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum DissentFact {
    /// Two families of models have each taken a side, in a claim or a vote.
    Compared { families: (String, String), agree: bool },
    /// The humans are told that these families keep differing.
    SplitReported((String, String)),
    /// The humans are told of a disagreement. One between claims, which are its parents, lasts as long as those do.
    Raised { is_between_claims: bool },
}

impl Fact for DissentFact {
    const FAMILY: &'static str = "dissent";
}

impl Family for Disputes {
    type Fact = DissentFact;
    type Soft = ();

    fn apply(&mut self, fact: &DissentFact, event: &BareEvent<'_>, _: &State) {
        match fact {
            DissentFact::Compared { families, agree } => {
                self.splits.entry(families.clone()).or_default().count(*agree, event.seq);
            }
            DissentFact::SplitReported(families) => {
                self.splits.entry(families.clone()).or_default().is_reported = true;
            }
            DissentFact::Raised { is_between_claims } => {
                let (claims, lasts_s) = if *is_between_claims {
                    (event.parents.to_vec(), limits::DURATION_S)
                } else {
                    (Vec::new(), limits::CLAIM_TTL_S)
                };
                self.open.insert(event.seq, (claims, event.time.plus_s(lasts_s)));
                self.open.trim(limits::MEMORIES);
            }
        }
    }

    fn read_words(&mut self, Logged { event, .. }: &Logged, _: &State) -> Result<(), Refusal> {
        if event.kind() == Kind::Claim
            && let Some(stance) = Stance::of(&event.about, &event.body)
        {
            self.by_subject.insert(&stance.subject, event.seq);
            self.stances.insert(event.seq, stance);
            if let Some((seq, old)) = self.stances.trim(limits::STANCES) {
                self.by_subject.remove(&old.subject, seq);
            }
        }
        Ok(())
    }

    fn check(tx: &mut Transaction<'_>, new: &mut PendingEvent) -> Result<(), Stop> {
        if new.r#type.kind() == Kind::Claim {
            compare_claim(tx, new);
        }
        Ok(())
    }

    fn watch(tx: &mut Transaction<'_>, cause: &Cause) -> Result<(), Stop> {
        surface_dissent(tx, &cause.logged)
    }
}

impl Disputes {
    pub(crate) fn forget_stances(&mut self) {
        self.stances = Table::default();
        self.by_subject = Index::default();
    }
}

impl Reader<'_> {
    /// The dissent that stands and that the reader was sent, oldest first.
    pub fn dissent(&self, history: &History, now: Timestamp) -> Result<Page, Stop> {
        let state = &self.kernel.state;
        let stands = |(claims, until): &(Vec<Seq>, Timestamp)| {
            *until > now && claims.iter().all(|claim| state.get::<Claims>().get(*claim, now).is_some())
        };
        let open: Vec<_> =
            state.get::<Disputes>().open.iter().filter(|(_, it)| stands(it)).map(|(seq, _)| seq).collect();
        Ok(Page { events: self.events(history, &open, limits::MEMORIES, |_| true)?, next: state.head })
    }
}

/// Others' live claims on the same subject, newest first, each with its sender and whether it agrees.
fn rivals<'a>(
    cx: &'a Context<'_>,
    from: &AgentName,
    about: &[Resource],
    body: &Body,
) -> Vec<(Seq, &'a AgentName, bool)> {
    let state = cx.state();
    let own = Stance::of(about, body);
    let compare = |(seq, other): (Seq, &Stance)| Some((seq, own.as_ref()?.agrees(other)?));
    let same =
        own.iter().flat_map(|own| state.get::<Disputes>().by_subject.get(&own.subject).rev().take(RIVALS));
    let named = body.get("disputes").and_then(Value::as_u64).map(Seq);
    let compared =
        state.get::<Disputes>().stances.rows(same.filter(|seq| Some(*seq) != named)).filter_map(compare);
    let live = named
        .map(|seq| (seq, false))
        .into_iter()
        .chain(compared)
        .filter_map(|(seq, agrees)| Some((seq, &state.get::<Claims>().get(seq, cx.now)?.from, agrees)));
    live.filter(|(_, other, _)| state.roster.principal(other) != state.roster.principal(from)).collect()
}

/// Notes whether the family of its sender agrees with those of its rivals.
fn compare_claim(cx: &Context<'_>, new: &mut PendingEvent) {
    let Some(own) = family(cx, &new.from) else { return };
    let sides = rivals(cx, &new.from, &new.about, &new.body)
        .into_iter()
        .map(|(_, agent, agrees)| (agent, usize::from(!agrees)));
    for (families, agree) in families_in(cx, sides.chain([(&new.from, 0)])) {
        if families.0 == *own || families.1 == *own {
            new.facts.add(DissentFact::Compared { families, agree });
        }
    }
}

fn family<'a>(cx: &'a Context<'_>, agent: &AgentName) -> Option<&'a String> {
    cx.team().agents.get(cx.roster().principal(agent))?.family.as_ref()
}

/// Each pair of families that are each of one mind, and whether the two agree.
pub(crate) fn families_in<'a>(
    cx: &Context<'_>,
    choices: impl Iterator<Item = (&'a AgentName, usize)>,
) -> Vec<((String, String), bool)> {
    let mut minds = BTreeMap::new();
    for (family, choice) in choices.filter_map(|(agent, choice)| Some((family(cx, agent)?, choice))) {
        minds.entry(family).or_insert(Some(choice)).take_if(|mind| *mind != choice);
    }
    let minds: Vec<_> =
        minds.into_iter().filter_map(|(family, mind)| Some((family, mind?))).take(8).collect();
    let pairs = minds
        .iter()
        .enumerate()
        .flat_map(|(index, one)| minds[index + 1..].iter().map(move |other| (one, other)));
    pairs.map(|(one, other)| ((one.0.clone(), other.0.clone()), one.1 == other.1)).collect()
}

fn surface_dissent(tx: &mut Transaction<'_>, logged: &Arc<Logged>) -> Result<(), Stop> {
    let event = &logged.event;
    match event.kind() {
        Kind::Claim => surface_claims(tx, logged)?,
        Kind::Decision
            if event.body.get("dissent").and_then(Value::as_array).is_some_and(|votes| !votes.is_empty()) =>
        {
            let body = json!({"kind": "vote", "decision": event.seq, "outcome": event.body.get("outcome"), "sides": event.body.get("dissent")});
            let mut new = PendingEvent::by_medium(Kind::Dissent, &body);
            let moved =
                |quote: &Quote| Quote { at: quote.at.replacen("/dissent", "/sides", 1), ..quote.clone() };
            new.core.quotes =
                logged.core.quotes.iter().filter(|quote| quote.at != "/tally").map(moved).collect();
            put_to_humans(
                tx,
                new.stating(DissentFact::Raised { is_between_claims: false }),
                std::slice::from_ref(logged),
            );
        }
        _ => return Ok(()),
    }
    for fact in logged.facts.of() {
        let DissentFact::Compared { families, agree: false } = fact else { continue };
        let is_due = |split: &&Split| {
            !split.is_reported && split.differed >= SPLIT && split.differed >= 2 * split.agreed
        };
        let Some(split) = tx.get::<Disputes>().splits.get(families).filter(is_due) else {
            continue;
        };
        let evidence = tx.events(split.evidence.iter().rev().copied().collect())?;
        let mut new = PendingEvent::by_medium(
            Kind::Dissent,
            &json!({"kind": "split", "families": families, "differed": split.differed, "agreed": split.agreed}),
        );
        new.facts.add(DissentFact::SplitReported(families.clone()));
        new.facts.add(DissentFact::Raised { is_between_claims: false });
        add_sides(&mut new, &evidence);
        put_to_humans(tx, new, &evidence);
    }
    Ok(())
}

/// A third claim that takes a side in a standing dispute makes no new one.
fn surface_claims(tx: &mut Transaction<'_>, claim: &Arc<Logged>) -> Result<(), Stop> {
    let state = tx.state();
    let event = &claim.event;
    let rivals: Vec<_> = rivals(tx, &event.from, &event.about, &event.body)
        .into_iter()
        .filter(|(seq, ..)| *seq < event.seq)
        .collect();
    let against: Vec<_> = rivals.iter().filter(|(.., agrees)| !agrees).map(|(seq, ..)| *seq).collect();
    let Some(&rival) = against.first() else { return Ok(()) };
    let is_live = |claim: &Seq| state.get::<Claims>().get(*claim, tx.now).is_some();
    let is_known =
        state.get::<Disputes>().open.iter().any(|(_, (sides, _))| {
            sides.iter().all(is_live) && sides.iter().any(|side| against.contains(side))
        });
    if !is_known {
        let sides = tx.events(vec![rival, event.seq])?;
        let mut new = PendingEvent::by_medium(Kind::Dissent, &json!({"kind": "claims"}));
        new.about.clone_from(&event.about);
        new.facts.add(DissentFact::Raised { is_between_claims: true });
        add_sides(&mut new, &sides);
        put_to_humans(tx, new, &sides);
    }
    // One that others share is a side in a dispute. One that stands alone may be an error.
    if let [alone] = against[..] {
        immune::observe_doubt(tx, alone, &event.from, event.seq);
    }
    Ok(())
}

fn put_to_humans(tx: &mut Transaction<'_>, mut new: PendingEvent, sides: &[Arc<Logged>]) {
    new.parents = sides.iter().map(|side| side.event.seq).collect();
    let reads_all = |human: &AgentName| sides.iter().all(|side| tx.can_read(human, &Heading::of(side)));
    let humans: Vec<_> = tx.roster().humans().filter(reads_all).collect();
    tx.emit(new.telling(humans, Rank::Addressed));
}

fn add_sides(new: &mut PendingEvent, sides: &[Arc<Logged>]) {
    let mut all = Vec::new();
    for (index, side) in sides.iter().enumerate() {
        let mut said = json!({"event": side.event.seq, "agent": side.event.from});
        for (field, value) in ["conclusion", "evidence", "text", "outcome"]
            .into_iter()
            .filter_map(|field| Some((field, side.event.body.get(field)?)))
        {
            said[field] = clip(&body::text_of(value), EVIDENCE_CHARS).into();
            new.quote(format!("/sides/{index}/{field}"), sources(side, Some(field)));
        }
        all.push(said);
    }
    new.set("sides", all);
}
