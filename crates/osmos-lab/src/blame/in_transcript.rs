//! A transcript has no types or lineage, so this goes by its shape and a few phrases. Names are only compared.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::Refusal;

use super::{Blame, Category, Fault, Step, Suspect};
use crate::{Audience, Message, Role, Transcript};

const GUESSES: [&str; 8] =
    ["assum", "hypothetical", "simulat", "placeholder", "synthetic", "sample data", "mock ", "roughly"];
const CHECKS: [&str; 10] = [
    "i have verified",
    "i have checked",
    "i have reviewed",
    "after reviewing",
    "upon reviewing",
    "having carefully",
    "manually verif",
    "check manually",
    "manual search",
    "it is confirmed",
];
const ERRORS: [&str; 4] = ["execution failed", "traceback", "error:", "not found"];
const OUTPUTS: [&str; 4] = ["exitcode:", "there is no code", "the script ran", "no code block"];
const CODE: [&str; 3] = ["```python", "```sh", "```bash"];
const ANSWER: &str = "final answer:";

impl Transcript {
    pub fn blame(&self) -> Result<Blame, Refusal> {
        let messages = &self.messages;
        let texts = Vec::from_iter(messages.iter().map(|it| it.text.trim().to_lowercase()));
        // One that only ever reports the output of code is a tool.
        let thinkers: BTreeSet<_> = messages
            .iter()
            .zip(&texts)
            .filter(|(it, text)| it.role == Role::Agent && !is_output(text))
            .map(|(it, _)| &it.speaker)
            .collect();
        let is_able = |message: &Message| message.role == Role::Agent && thinkers.contains(&message.speaker);
        let able = Vec::from_iter((0..texts.len()).filter(|place| is_able(&messages[*place])));
        let handovers = handovers(messages);
        let is_work = |place: &usize| {
            let message = &messages[*place];
            let is_task = *place == 0
                && self.may_open_with_its_task()
                && message.calls.is_empty()
                && !has(&texts[0], &CODE);
            !is_task
                && message.audience != Audience::Itself
                && !handovers.contains(place)
                && texts[*place] != "terminate"
        };
        let work: Vec<_> = able.iter().copied().filter(is_work).collect();
        let signs = signs(messages, &texts, &work);

        let suspect = |place: usize| {
            let message = &messages[place];
            let mut suspect =
                Suspect::new(&message.speaker, message.step, &message.in_full(), Category::SystemDesign);
            if let Ok(rank) = work.binary_search(&place) {
                // An agent with tools looks around first, so an early call is no likelier to be wrong than a late one.
                let earliness = if message.calls.is_empty() { 10_usize.saturating_sub(rank) } else { 0 };
                suspect.score = 30 + 5 * earliness as u32;
                let sequel = if place + 1 < messages.len() { ", and later ones build on it" } else { "" };
                suspect.reasons.push(format!("It is step {} of those that did work{sequel}.", rank + 1));
            }
            for sign in signs.iter().filter(|sign| sign.step == Some(place)) {
                suspect.score += sign.score;
                suspect.kind = sign.kind;
                suspect.fault = (sign.kind == Category::Misalignment).then_some(Fault::WrongAssumption);
                suspect.reasons.push(sign.reason.into());
            }
            suspect
        };
        let steps = messages.iter().map(|it| Step {
            step: it.step,
            agent: it.speaker.clone(),
            text: it.in_full(),
            is_agents: is_able(it),
        });
        let mut suspects = Vec::from_iter(able.into_iter().map(suspect));
        if suspects.iter().any(|it| it.score > 0) {
            suspects.retain(|it| it.score > 0);
        }
        Blame::of(suspects, None, steps.collect())
    }
}

/// The messages that give work to another agent. One that goes back to the agent that gave the work is a report.
fn handovers(messages: &[Message]) -> BTreeSet<usize> {
    let mut gave_work = BTreeSet::new();
    let mut handovers = BTreeSet::new();
    for (place, message) in messages.iter().enumerate() {
        if let Audience::Agent(addressee) = &message.audience
            && !gave_work.contains(&(addressee, &message.speaker))
        {
            gave_work.insert((&message.speaker, addressee));
            handovers.insert(place);
        }
    }
    handovers
}

/// The first of the calls to a tool that have all failed, from there to the end. Of several tools, the one that was given up last.
fn unmended_failure(messages: &[Message]) -> Option<usize> {
    // For each tool, the first and the last of its newest run of failures.
    let mut failing = BTreeMap::new();
    for (place, message) in messages.iter().enumerate() {
        for call in message.calls.iter().filter(|call| call.result.is_some()) {
            if call.has_failed {
                failing.entry(&call.tool).or_insert((place, place)).1 = place;
            } else {
                failing.remove(&call.tool);
            }
        }
    }
    failing.into_values().max_by_key(|(_, last)| *last).map(|(first, _)| first)
}

struct Sign {
    /// The first that shows it.
    step: Option<usize>,
    score: u32,
    kind: Category,
    reason: &'static str,
}

/// The last that a step shows gives it its kind.
fn signs(messages: &[Message], texts: &[String], work: &[usize]) -> [Sign; 5] {
    let first = |shows: &dyn Fn(usize) -> bool| work.iter().copied().find(|step| shows(*step));
    let answer = answer(texts, work);
    let has_answer = |step: usize| {
        !answer.is_empty() && 2 * words(&texts[step]).intersection(&answer).count() >= answer.len()
    };
    let runs_badly = |step: usize| {
        let output = texts.get(step + 1).filter(|text| is_output(text) && has(&texts[step], &CODE));
        output.is_some_and(|output| {
            has(output, &ERRORS) || output.ends_with("output:") || output.ends_with("[]")
        })
    };
    let is_unbacked = |step: usize| {
        let ran_well = texts[..step]
            .last()
            .is_some_and(|text| text.contains("execution succeeded") && !has(text, &ERRORS));
        let mut last_calls = messages[..step].last().into_iter().flat_map(|last| &last.calls);
        let called_well = last_calls.any(|call| call.result.is_some() && !call.has_failed);
        has(&texts[step], &CHECKS) && !has(&texts[step], &CODE) && !ran_well && !called_well
    };
    let sign = |step, score, kind, reason| Sign { step, score, kind, reason };
    [
        sign(
            first(&has_answer),
            10,
            Category::Verification,
            "The final answer first appears here, and nobody corrected it.",
        ),
        sign(
            first(&runs_badly),
            10,
            Category::SystemDesign,
            "Its code is the first to fail, or to give nothing.",
        ),
        sign(
            unmended_failure(messages),
            80,
            Category::SystemDesign,
            "Its call of a tool failed, and no later call of that tool worked.",
        ),
        sign(
            first(&is_unbacked),
            20,
            Category::Verification,
            "It is the first to claim a check, with no good run just before.",
        ),
        sign(
            first(&|step| has(&texts[step], &GUESSES)),
            20,
            Category::Misalignment,
            "It is the first to speak of an assumption, or of made-up data.",
        ),
    ]
}

/// The words of the stated answer, or else the numbers that the team ended with, less those of the task.
fn answer<'a>(texts: &'a [String], work: &[usize]) -> BTreeSet<&'a str> {
    let stated = texts.iter().skip(1).rev().find_map(|text| text.rsplit_once(ANSWER));
    let ended = work.last().filter(|_| texts.last().is_some_and(|text| text.contains("terminate")));
    let is_number = |word: &&str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit());
    let answer = match (stated, ended) {
        (Some((_, rest)), _) => words(rest.trim().lines().next().unwrap_or_default()),
        (None, Some(last)) => words(&texts[*last]).into_iter().filter(is_number).collect(),
        (None, None) => return BTreeSet::new(),
    };
    &answer - &words(&texts[0])
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| word.len() >= 4 || word.contains(|c: char| c.is_ascii_digit()))
        .collect()
}

fn is_output(text: &str) -> bool {
    OUTPUTS.iter().any(|start| text.starts_with(start))
}

fn has(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
