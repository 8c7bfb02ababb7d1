//! Who talks to whom in a real run, and which channel would suit that.

mod graph;
mod picture;
mod sheet;
mod sources;

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{Refusal, limits, suggest, team::Channel, text::quoted};
use serde::Serialize;

use self::graph::Graph;
pub use self::sources::SpaceTraffic;

/// Where texts are known: the readers of a fact above which they are many.
const MANY_READERS: f64 = 2.0;
/// Where they are not: the share of its peers that an agent keeps informed. Published runs of eight agents
/// have 0.78 for work on one specification, and 0.43 for pipelines.
const MANY_PEERS: f64 = 2.0 / 3.0;
/// The share of addressed messages that a hub sends or gets.
const HUB: f64 = 0.8;

pub struct Traffic(Vec<Run>);

#[derive(Default)]
struct Run {
    name: String,
    roster: BTreeSet<String>,
    lead: Option<String>,
    rooms: BTreeMap<String, BTreeSet<String>>,
    said: Vec<Said>,
    reread_tokens: u64,
}

struct Said {
    from: String,
    /// As typed. With none it is a broadcast.
    to: Vec<String>,
    room: String,
    /// Its words and its readers, if those are known.
    content: Option<(BTreeSet<String>, BTreeSet<String>)>,
}

/// A figure of a graph is the mean over the runs, and a count is their sum.
#[derive(Serialize)]
pub struct Analysis {
    pub runs: usize,
    pub agents: f64,
    pub messages: usize,
    pub sustained_degree: f64,
    pub clustering: f64,
    pub readers_per_fact: f64,
    pub introductions: usize,
    pub sustained: usize,
    pub broadcasts: usize,
    pub misaddressed: usize,
    pub reread_tokens: u64,
    pub lead: Lead,
    pub advice: Channel,
    pub rooms: Vec<Advice>,
    pub graph: Vec<Link>,
}

#[derive(Serialize)]
pub struct Lead {
    /// Null if it is not the same in every run.
    pub agent: Option<String>,
    pub share: f64,
    pub is_hub: bool,
}

#[derive(Serialize)]
pub struct Advice {
    pub room: String,
    pub agents: f64,
    pub readers_per_fact: f64,
    pub advice: Channel,
    pub reason: &'static str,
}

#[derive(Serialize)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub messages: usize,
}

impl Traffic {
    pub fn set_lead(&mut self, typed: &str) -> Result<(), Refusal> {
        for run in &mut self.0 {
            run.lead = run.resolve(typed).map(str::to_owned);
        }
        let known: BTreeSet<_> = self.0.iter().flat_map(|run| &run.roster).map(String::as_str).collect();
        let unknown = || {
            Refusal::invalid(
                format!("no agent is called {}", quoted(typed)),
                suggest::hint(typed, "agents", known),
            )
        };
        self.0.iter().any(|run| run.lead.is_some()).then_some(()).ok_or_else(unknown)
    }

    pub fn analyze(&self, correctness_first: bool) -> Analysis {
        let exact: Vec<_> = self.0.iter().map(|run| Graph::of(run, &run.said, Run::exact)).collect();
        let meant: Vec<_> = self.0.iter().map(|run| Graph::of(run, &run.said, Run::resolve)).collect();
        let said = || self.0.iter().flat_map(|run| &run.said);
        let mut links = BTreeMap::new();
        for (pair, count) in meant.iter().flat_map(|graph| &graph.messages) {
            *links.entry(*pair).or_insert(0) += count;
        }
        let introductions = meant.iter().map(|graph| graph.messages.len()).sum();

        let names: BTreeSet<_> = said().map(|it| it.room.as_str()).collect();
        let rooms: Vec<_> =
            names.into_iter().map(|room| self.advise(Some(room), correctness_first)).collect();
        let whole = self.advise(None, correctness_first);
        Analysis {
            runs: self.0.len(),
            agents: whole.agents,
            messages: said().count(),
            sustained_degree: mean(
                exact.iter().zip(&self.0).map(|(graph, run)| graph.degree(run.roster.len())),
            ),
            clustering: mean(exact.iter().map(Graph::clustering)),
            readers_per_fact: whole.readers_per_fact,
            introductions,
            sustained: links.values().sum::<usize>() - introductions,
            broadcasts: said().filter(|it| it.to.is_empty()).count(),
            misaddressed: self
                .0
                .iter()
                .map(|run| {
                    run.said.iter().filter(|it| it.to.iter().any(|to| run.exact(to).is_none())).count()
                })
                .sum(),
            reread_tokens: self.0.iter().map(|run| run.reread_tokens).fold(0, u64::saturating_add),
            lead: self.lead(&meant),
            advice: whole.advice,
            rooms,
            graph: links
                .into_iter()
                .map(|((from, to), messages)| Link { from: from.into(), to: to.into(), messages })
                .collect(),
        }
    }

    /// With no lead named, the busiest agent of each run stands in.
    fn lead(&self, graphs: &[Graph<'_>]) -> Lead {
        let of_run = |(run, graph): (&Run, &Graph<'_>)| {
            let busiest = || run.roster.iter().rev().max_by_key(|agent| graph.involving(agent));
            let lead = run.lead.as_ref().or_else(busiest)?;
            let all = graph.messages.values().sum::<usize>();
            (all > 0).then(|| (lead.clone(), graph.involving(lead) as f64 / all as f64))
        };
        let (agents, shares): (BTreeSet<_>, Vec<_>) = self.0.iter().zip(graphs).filter_map(of_run).unzip();
        let share = mean(shares.into_iter());
        Lead { agent: agents.first().filter(|_| agents.len() == 1).cloned(), share, is_hub: share >= HUB }
    }

    fn advise(&self, room: Option<&str>, correctness_first: bool) -> Advice {
        let of_run = |run: &Run| {
            let said: Vec<_> = run.said.iter().filter(|it| room.is_none_or(|room| it.room == room)).collect();
            let agents = room.and_then(|room| run.rooms.get(room)).unwrap_or(&run.roster).len();
            let (readers, many) = match readers_by_text(&said) {
                Some(readers) => (readers, MANY_READERS),
                None => {
                    (Graph::of(run, said, Run::resolve).degree(agents), MANY_PEERS * (agents as f64 - 1.0))
                }
            };
            (agents as f64, readers, many)
        };
        let runs: Vec<_> = self.0.iter().map(of_run).collect();
        let agents = mean(runs.iter().map(|it| it.0));
        let readers = mean(runs.iter().map(|it| it.1));
        let (advice, reason) = match () {
            () if correctness_first => {
                (Channel::Document, "correctness comes first, and a document is one source of truth")
            }
            () if agents < limits::MANDATE_AGENTS as f64 => {
                (Channel::Messages, "the team is too small for a document to pay")
            }
            () if readers > mean(runs.iter().map(|it| it.2)) => {
                (Channel::Document, "each fact has many readers")
            }
            () => (Channel::Messages, "each fact has few readers"),
        };
        Advice {
            room: room.unwrap_or_default().to_owned(),
            agents,
            readers_per_fact: readers,
            advice,
            reason,
        }
    }
}

impl Run {
    fn exact(&self, typed: &str) -> Option<&str> {
        self.roster.get(typed).map(String::as_str)
    }

    /// As the medium would deliver it.
    fn resolve(&self, typed: &str) -> Option<&str> {
        self.exact(typed).or_else(|| suggest::only_match(typed, &self.roster).map(String::as_str))
    }
}

/// Texts of one sender that share three quarters of their words, and go to other readers, are one fact.
fn readers_by_text(said: &[&Said]) -> Option<f64> {
    let mut facts = BTreeMap::<_, Vec<(&BTreeSet<String>, BTreeSet<&String>)>>::new();
    for (from, (words, readers)) in said.iter().filter_map(|it| Some((&it.from, it.content.as_ref()?))) {
        let own = facts.entry(from).or_default();
        let is_same = |(other, told): &&mut (&BTreeSet<String>, BTreeSet<&String>)| {
            !readers.iter().any(|reader| told.contains(reader))
                && 4 * other.intersection(words).count() >= 3 * other.union(words).count()
        };
        match own.iter_mut().rev().take(16).find(is_same) {
            Some((_, told)) => told.extend(readers),
            None => own.push((words, readers.iter().collect())),
        }
    }
    let read = facts.values().flatten().map(|(_, told)| told.len() as f64).filter(|readers| *readers > 0.0);
    (!facts.is_empty()).then(|| mean(read))
}

pub(crate) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}
