//! A transcript has no types or lineage, so this goes by its shape and a few phrases. Names are only compared.

use std::collections::BTreeSet;

use osmos_model::Refusal;

use super::{Blame, Category, Fault, Suspect};
use crate::Transcript;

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
        let messages = &self.0;
        let texts = Vec::from_iter(self.0.iter().map(|it| it.text.trim().to_lowercase()));
        // One that only ever reports the output of code is a tool.
        let thinkers: BTreeSet<_> = messages
            .iter()
            .zip(&texts)
            .filter(|(it, text)| !it.is_human && !is_output(text))
            .map(|(it, _)| &it.speaker)
            .collect();
        let able: Vec<_> =
            (0..texts.len()).filter(|step| thinkers.contains(&messages[*step].speaker)).collect();
        let is_work = |step: &usize| {
            (*step > 0 || has(&texts[0], &CODE))
                && messages[*step].note.is_empty()
                && texts[*step] != "terminate"
        };
        let work: Vec<_> = able.iter().copied().filter(is_work).collect();
        let signs = signs(&texts, &work);

        let suspect = |step: usize| {
            let mut suspect = Suspect {
                agent: messages[step].speaker.clone(),
                step: step as u64,
                kind: Category::SystemDesign,
                fault: None,
                score: 0,
                reasons: Vec::new(),
            };
            if let Ok(place) = work.binary_search(&step) {
                suspect.score = 30 + 5 * 10_usize.saturating_sub(place) as u32;
                let sequel = if step + 1 < messages.len() { ", and later ones build on it" } else { "" };
                suspect.reasons.push(format!("It is step {} of those that did work{sequel}.", place + 1));
            }
            for sign in signs.iter().filter(|sign| sign.step == Some(step)) {
                suspect.score += sign.score;
                suspect.kind = sign.kind;
                suspect.fault = (sign.kind == Category::Misalignment).then_some(Fault::WrongAssumption);
                suspect.reasons.push(sign.reason.into());
            }
            suspect
        };
        let steps = messages.iter().zip(0..).map(|(it, step)| (step, it.speaker.clone(), it.text.clone()));
        Blame::of(able.into_iter().map(suspect).collect(), None, steps.collect())
    }
}

struct Sign {
    /// The first that shows it.
    step: Option<usize>,
    score: u32,
    kind: Category,
    reason: &'static str,
}

/// The last that a step shows gives it its kind.
fn signs(texts: &[String], work: &[usize]) -> [Sign; 4] {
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
        has(&texts[step], &CHECKS) && !has(&texts[step], &CODE) && !ran_well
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
