//! The scripted agent. It is a function of the text that it is shown, and is never told which protocol runs.

use std::collections::BTreeMap;

use osmos_model::{Draft, Kind};
use serde_json::json;

use super::{family::MODULUS, file::Workers};
use crate::Dice;

/// Each is one token.
const WORDS: &str = "the a of and to in that is for it with as on this be are from at by not an we our their first second next last \
    result check value case data test step change total range input output reason because however therefore likely seems \
    looks holds shows gives needs means small large early late same other each both more less still again before after";

pub(super) struct Reply {
    pub(super) drafts: Vec<Draft>,
    /// What it wrote and sent to nobody.
    pub(super) thought: String,
}

pub(super) fn reply(shown: &str, manner: &Workers, dice: &mut Dice) -> Reply {
    let agent = Script { shown, known: facts(shown).collect() };
    let mut reply = Reply { drafts: agent.relays(), thought: String::new() };
    let mut results = Vec::new();
    for job in agent.lines("Work out ") {
        let [cell, _, _, _, number, inputs @ ..] = &job.split(' ').collect::<Vec<_>>()[..] else { continue };
        let sum = number.parse().unwrap_or(0)
            + inputs.iter().filter_map(|input| agent.known.get(input)).sum::<u64>();
        let conclusion = format!("{}={}", cell.rsplit('/').next().unwrap_or(cell), sum % MODULUS);
        let given: String = inputs.iter().take(2).map(|input| format!("given {input} ")).collect();
        let evidence = given + &prose(dice, manner.message_tokens.saturating_sub(8));
        let about =
            cell.split('@').take(usize::from(!dice.chance(manner.slips))).map(str::to_owned).collect();
        match agent.report(&evidence, &conclusion, about, manner.one_by_one) {
            drafts if drafts.is_empty() => reply.thought += &evidence,
            drafts => reply.drafts.extend(drafts),
        }
        results.push(conclusion);
    }
    reply.drafts.extend(
        (!results.is_empty()).then(|| Draft::new(Kind::TaskDone, json!({"result": results.join(" ")}))),
    );
    reply
}

struct Script<'a> {
    shown: &'a str,
    known: BTreeMap<&'a str, u64>,
}

impl<'a> Script<'a> {
    fn lines(&self, start: &'static str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.shown.lines().filter_map(move |line| line.strip_prefix(start))
    }

    fn list(&self, start: &'static str) -> Vec<&'a str> {
        self.lines(start).flat_map(|line| line.split(", ")).collect()
    }

    fn may(&self, kind: Kind) -> bool {
        self.list("You may post: ").contains(&kind.name())
    }

    /// It uses the richest means that it has, in the smallest room that has all its readers.
    fn report(&self, evidence: &str, conclusion: &str, about: Vec<String>, one_by_one: bool) -> Vec<Draft> {
        let readers = Some(self.list("It is for: "))
            .filter(|named| !named.is_empty())
            .unwrap_or(self.list("Workers: "));
        let has_all = |(_, members): &(&str, &str)| {
            !readers.is_empty() && readers.iter().all(|reader| members.split(", ").any(|it| it == *reader))
        };
        let room = self
            .lines("Your room ")
            .filter_map(|line| line.split_once(": "))
            .find(has_all)
            .map_or("main", |(room, _)| room);
        let text = format!("{evidence}. So {conclusion}");
        let in_room = |draft| Draft { room: Some(room.into()), ..draft };
        let is_mandated = self.shown.contains("findings in a document")
            || (readers.len() > 2 && self.shown.contains("in a document"))
            || self.shown.contains("with a doc.edit");
        let asked = self
            .lines("#")
            .filter(|line| line.split(' ').nth(1) == Some("request"))
            .filter_map(|line| line.split(' ').next()?.parse::<u64>().ok());
        let message = || Draft::new(Kind::Message, json!({"text": text}));
        match asked.max() {
            _ if self.may(Kind::Claim) => {
                vec![in_room(Draft {
                    about,
                    ..Draft::new(
                        Kind::Claim,
                        json!({"topic": "value", "evidence": evidence, "conclusion": conclusion}),
                    )
                })]
            }
            Some(request) if self.may(Kind::Reply) => {
                vec![Draft::new(Kind::Reply, json!({"event": request, "text": text}))]
            }
            _ if self.may(Kind::DocEdit) && (is_mandated || !self.may(Kind::Message)) => {
                let path = format!("/{}", conclusion.split('=').next().unwrap_or_default());
                vec![in_room(Draft::new(
                    Kind::DocEdit,
                    json!({"doc": room, "ops": [{"op": "add", "path": path, "value": text}]}),
                ))]
            }
            _ if !self.may(Kind::Message) => Vec::new(),
            _ if one_by_one => {
                readers.iter().map(|reader| Draft { to: vec![(*reader).into()], ..message() }).collect()
            }
            _ => vec![in_room(message())],
        }
    }

    /// One with no work of its own passes on what others have found.
    fn relays(&self) -> Vec<Draft> {
        let written = |names: &mut dyn Iterator<Item = &str>| -> String {
            names.filter_map(|name| Some(format!(" {name}={}", self.known.get(name)?))).collect()
        };
        let needs = self.lines("Needed by ").filter_map(|line| line.split_once(':'));
        let call = |(worker, needs): (&str, &str)| Draft {
            to: vec![worker.into()],
            ..Draft::new(
                Kind::Request,
                json!({"text": format!("Your turn.{}", written(&mut needs.split(' ')))}),
            )
        };
        let round = |name: &str| name.rsplit('@').next().and_then(|round| round.parse::<u64>().ok());
        let newest = self.known.keys().filter_map(|name| round(name)).max();
        match () {
            () if self.lines("Work out ").next().is_some() => Vec::new(),
            () if self.may(Kind::Request) => needs.map(call).collect(),
            () if self.may(Kind::Summary) && newest.is_some() => {
                let digest = written(&mut self.known.keys().copied().filter(|name| round(name) == newest));
                vec![Draft::new(Kind::Summary, json!({"text": digest.trim()}))]
            }
            () => Vec::new(),
        }
    }
}

/// Each `NAME@ROUND=VALUE` in a text. One that a cut may have shortened is left out.
pub(super) fn facts(text: &str) -> impl Iterator<Item = (&str, u64)> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || "@=…".contains(c)));
    words
        .filter_map(|word| word.split_once('='))
        .filter(|(name, _)| name.contains('@'))
        .filter_map(|(name, value)| Some((name, value.parse().ok()?)))
}

/// Words that stand for an agent's reasoning.
pub(crate) fn prose(dice: &mut Dice, tokens: usize) -> String {
    let words: Vec<_> = WORDS.split(' ').collect();
    Vec::from_iter((0..tokens.max(1)).map(|_| dice.pick(&words))).join(" ")
}
