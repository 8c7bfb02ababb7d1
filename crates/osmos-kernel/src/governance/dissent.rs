//! Disagreement, put before the humans with each side's evidence. It blocks nothing.

use std::{collections::BTreeMap, sync::Arc};

use imbl::{OrdMap, Vector};
use osmos_model::{
    AgentName, Body, Kind, Refusal, Resource, Seq, Timestamp,
    api::Page,
    body, limits,
    record::{Logged, Quote, Rank},
    text::clip,
    words,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{
    History, Reader, Stop, Turn,
    gate::{Heading, sources},
    immune::hash,
    medium::Print,
    table::{Index, Table},
    turn::New,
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
    by_subject: Index<Print>,
    /// Each `dissent`, with the claims that it lasts as long as, and when it lapses in any case.
    open: Table<(Vec<Seq>, Timestamp)>,
    splits: OrdMap<(String, String), Split>,
}

/// What a claim concludes, as hashes, so that the state keeps none of its words.
#[derive(Clone, Serialize, Deserialize)]
struct Stance {
    subject: Print,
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
        let subject = Print::of_content(about, false, &Map::from_iter([(String::new(), json!(topic))]));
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

impl Disputes {
    pub(crate) fn forget_stances(&mut self) {
        self.stances = Table::default();
        self.by_subject = Index::default();
    }

    pub(crate) fn apply(&mut self, Logged { event, marks }: &Logged) {
        if let Some(stance) =
            (event.kind() == Kind::Claim).then(|| Stance::of(&event.about, &event.body)).flatten()
        {
            self.by_subject.insert(&stance.subject, event.seq);
            self.stances.insert(event.seq, stance);
            self.stances
                .trim(limits::STANCES)
                .into_iter()
                .for_each(|(seq, old)| self.by_subject.remove(&old.subject, seq));
        }
        for (one, other, agree) in &marks.families {
            let split = self.splits.entry((one.clone(), other.clone())).or_default();
            match (event.kind(), agree) {
                (Kind::Dissent, _) => split.is_reported = true,
                (_, true) => {
                    (split.agreed, split.is_reported) =
                        (split.agreed + 1, split.is_reported && split.differed > split.agreed);
                }
                (_, false) => {
                    split.differed += 1;
                    split.evidence.push_front(event.seq);
                    split.evidence.truncate(split.evidence.len().min(SPLIT));
                }
            }
        }
        if event.kind() == Kind::Dissent {
            let (claims, lasts_s) = if event.text("kind") == Some("claims") {
                (event.parents.clone(), limits::DURATION_S)
            } else {
                (Vec::new(), limits::CLAIM_TTL_S)
            };
            self.open.insert(event.seq, (claims, event.time.plus_s(lasts_s)));
            self.open.trim(limits::MEMORIES);
        }
    }
}

impl Reader<'_> {
    /// The dissent that stands and that the reader was sent, oldest first.
    pub fn dissent(&self, history: &History, now: Timestamp) -> Result<Page, Stop> {
        let state = &self.kernel.state;
        let stands = |(claims, until): &(Vec<Seq>, Timestamp)| {
            *until > now && claims.iter().all(|claim| state.claims.get(*claim, now).is_some())
        };
        let open: Vec<_> =
            state.disputes.open.iter().filter(|(_, it)| stands(it)).map(|(seq, _)| seq).collect();
        Ok(Page { events: self.events(history, &open, limits::MEMORIES, |_| true)?, next: state.head })
    }
}

impl Turn<'_> {
    /// Others' live claims on the same subject, newest first, each with its sender and whether it agrees.
    pub(crate) fn rivals(
        &self,
        from: &AgentName,
        about: &[Resource],
        body: &Body,
    ) -> Vec<(Seq, &AgentName, bool)> {
        let (state, own) = (self.state(), Stance::of(about, body));
        let compare = |(seq, other): (Seq, &Stance)| Some((seq, own.as_ref()?.agrees(other)?));
        let same = own.iter().flat_map(|own| state.disputes.by_subject.get(&own.subject).rev().take(RIVALS));
        let named = body.get("disputes").and_then(Value::as_u64).map(Seq);
        let compared =
            state.disputes.stances.rows(same.filter(|seq| Some(*seq) != named)).filter_map(compare);
        let live = named
            .map(|seq| (seq, false))
            .into_iter()
            .chain(compared)
            .filter_map(|(seq, agrees)| Some((seq, &state.claims.get(seq, self.now)?.from, agrees)));
        live.filter(|(_, other, _)| state.roster.principal(other) != state.roster.principal(from)).collect()
    }

    pub(crate) fn compare_claim(&self, new: &mut New, disputes: Option<Seq>) -> Result<(), Stop> {
        if let Some(seq) = disputes {
            if self.cited(&new.from, seq)?.event.kind() != Kind::Claim {
                return Err(Refusal::invalid(
                    format!("{seq} is not a claim"),
                    "`disputes` names the claim that this one contradicts",
                )
                .into());
            }
            new.set("disputes", seq);
            new.derive_from(seq);
        }
        let sides = self
            .rivals(&new.from, &new.about, &new.body)
            .into_iter()
            .map(|(_, agent, agrees)| (agent, usize::from(!agrees)));
        let own = self.family(&new.from);
        new.marks.families = self.families_in(sides.chain([(&new.from, 0)]));
        new.marks.families.retain(|(one, other, _)| own == Some(one) || own == Some(other));
        Ok(())
    }

    fn family(&self, agent: &AgentName) -> Option<&String> {
        self.state().rules.team.agents.get(self.state().roster.principal(agent))?.family.as_ref()
    }

    /// Each pair of families that are each of one mind, and whether the two agree.
    pub(crate) fn families_in<'a>(
        &self,
        choices: impl Iterator<Item = (&'a AgentName, usize)>,
    ) -> Vec<(String, String, bool)> {
        let mut minds = BTreeMap::new();
        for (family, choice) in choices.filter_map(|(agent, choice)| Some((self.family(agent)?, choice))) {
            minds.entry(family).or_insert(Some(choice)).take_if(|mind| *mind != choice);
        }
        let minds: Vec<_> =
            minds.into_iter().filter_map(|(family, mind)| Some((family, mind?))).take(8).collect();
        let pairs = minds
            .iter()
            .enumerate()
            .flat_map(|(index, one)| minds[index + 1..].iter().map(move |other| (one, other)));
        pairs.map(|(one, other)| (one.0.clone(), other.0.clone(), one.1 == other.1)).collect()
    }

    pub(crate) fn surface_dissent(&mut self, logged: &Arc<Logged>) -> Result<(), Stop> {
        let event = &logged.event;
        match event.kind() {
            Kind::Claim => self.surface_claims(logged)?,
            Kind::Decision
                if event
                    .body
                    .get("dissent")
                    .and_then(Value::as_array)
                    .is_some_and(|votes| !votes.is_empty()) =>
            {
                let body = json!({"kind": "vote", "decision": event.seq, "outcome": event.body.get("outcome"), "sides": event.body.get("dissent")});
                let mut new = New::by_medium(Kind::Dissent, &body);
                let moved =
                    |quote: &Quote| Quote { at: quote.at.replacen("/dissent", "/sides", 1), ..quote.clone() };
                new.marks.quotes =
                    logged.marks.quotes.iter().filter(|quote| quote.at != "/tally").map(moved).collect();
                self.put_to_humans(new, std::slice::from_ref(logged));
            }
            _ => return Ok(()),
        }
        for (one, other, _) in logged.marks.families.iter().filter(|(.., agree)| !agree) {
            let is_due = |split: &&Split| {
                !split.is_reported && split.differed >= SPLIT && split.differed >= 2 * split.agreed
            };
            let Some(split) = self.state().disputes.splits.get(&(one.clone(), other.clone())).filter(is_due)
            else {
                continue;
            };
            let evidence = self.events(split.evidence.iter().rev().copied().collect())?;
            let mut new = New::by_medium(
                Kind::Dissent,
                &json!({"kind": "split", "families": [one, other], "differed": split.differed, "agreed": split.agreed}),
            );
            new.marks.families = vec![(one.clone(), other.clone(), false)];
            add_sides(&mut new, &evidence);
            self.put_to_humans(new, &evidence);
        }
        Ok(())
    }

    /// A third claim that takes a side in a standing dispute makes no new one.
    fn surface_claims(&mut self, claim: &Arc<Logged>) -> Result<(), Stop> {
        let (state, event) = (self.state(), &claim.event);
        let rivals: Vec<_> = self
            .rivals(&event.from, &event.about, &event.body)
            .into_iter()
            .filter(|(seq, ..)| *seq < event.seq)
            .collect();
        let against: Vec<_> = rivals.iter().filter(|(.., agrees)| !agrees).map(|(seq, ..)| *seq).collect();
        let Some(&rival) = against.first() else { return Ok(()) };
        let is_live = |claim: &Seq| state.claims.get(*claim, self.now).is_some();
        let is_known = state.disputes.open.iter().any(|(_, (sides, _))| {
            sides.iter().all(is_live) && sides.iter().any(|side| against.contains(side))
        });
        if !is_known {
            let sides = self.events(vec![rival, event.seq])?;
            let mut new = New::by_medium(Kind::Dissent, &json!({"kind": "claims"}));
            new.about.clone_from(&event.about);
            add_sides(&mut new, &sides);
            self.put_to_humans(new, &sides);
        }
        // One that others share is a side in a dispute. One that stands alone may be an error.
        if let [alone] = against[..] {
            self.sense_doubt(alone, &event.from, event.seq);
        }
        Ok(())
    }

    fn put_to_humans(&mut self, mut new: New, sides: &[Arc<Logged>]) {
        new.parents = sides.iter().map(|side| side.event.seq).collect();
        let reads_all = |human: &AgentName| sides.iter().all(|side| self.can_read(human, &Heading::of(side)));
        let humans: Vec<_> = self.state().roster.humans().filter(reads_all).collect();
        self.emit(new.telling(humans, Rank::Addressed));
    }
}

fn add_sides(new: &mut New, sides: &[Arc<Logged>]) {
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
