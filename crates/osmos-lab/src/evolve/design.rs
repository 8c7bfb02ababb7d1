//! The protocols that a search can reach, and each one's team file.

use osmos_model::limits;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Dice;

const BUDGETS: (f64, f64) = (limits::BUDGET_MIN as f64, 100_000.0);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Design {
    posts: Posts,
    hears: Hears,
    keeps: Keeps,
    budget: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Posts {
    Message,
    Claim,
    Document,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Hears {
    Everyone,
    Held,
    Previous,
    Digest,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Keeps {
    All,
    Conclusion,
    Evidence,
}

impl Design {
    pub(super) const GUIDE: &str = "You design protocols for a team of agents. `posts` is how a worker reports. `hears` is whom it \
        reads: everyone, what is about the resources that it holds, the worker before it, or a lead's digest. `keeps` is which \
        fields of a claim it reads. `budget` is the tokens in its brief, from 100 to 100000. You get the designs so far, the best \
        first. Reply with one new design, as JSON, that succeeds as often for fewer tokens.";

    /// Those that the presets chat, chain, star, blackboard, document and typed have.
    pub(super) fn by_hand() -> Vec<Self> {
        use {Hears::*, Posts::*};
        let all = [
            (Message, Everyone, 100_000),
            (Message, Previous, 2_000),
            (Message, Digest, 2_000),
            (Claim, Everyone, 100_000),
            (Document, Everyone, 100_000),
            (Claim, Held, 2_000),
        ];
        all.map(|(posts, hears, budget)| Self {
            posts,
            hears,
            keeps: if hears == Held { Keeps::Conclusion } else { Keeps::All },
            budget,
        })
        .into()
    }

    pub(super) fn random(dice: &mut Dice) -> Self {
        let posts = dice.pick(&[Posts::Message, Posts::Claim, Posts::Document]);
        let hears = dice.pick(&[Hears::Everyone, Hears::Held, Hears::Previous, Hears::Digest]);
        let keeps = dice.pick(&[Keeps::All, Keeps::Conclusion, Keeps::Evidence]);
        let budget = dice.between(BUDGETS.0.ln(), BUDGETS.1.ln()).exp();
        Self { posts, hears, keeps, budget: budget as u32 }.settled()
    }

    /// It differs in one thing.
    pub(super) fn mutated(self, dice: &mut Dice) -> Self {
        let other = Self::random(dice);
        let mutant = match dice.below(6) {
            0 => Self { posts: other.posts, ..self },
            1 => Self { hears: other.hears, ..self },
            2 => Self { keeps: other.keeps, ..self },
            _ => Self { budget: (f64::from(self.budget) * dice.between(-2.0, 1.0).exp2()) as u32, ..self },
        };
        mutant.settled()
    }

    /// Only a claim has fields, so designs that differ in nothing else are one.
    pub(super) fn settled(self) -> Self {
        let keeps = if self.posts == Posts::Claim { self.keeps } else { Keeps::All };
        Self { keeps, budget: self.budget.clamp(BUDGETS.0 as u32, BUDGETS.1 as u32) / 10 * 10, ..self }
    }

    pub fn team_file(self) -> String {
        let (r#type, means) = [
            ("message", "a message"),
            ("claim", "a claim about a resource"),
            ("doc.edit", "the document called work"),
        ][self.posts as usize];
        let worker = |number| {
            format!(
                "\n[agents.worker-{number}]\nroles = [\"worker\"]\nprompt = \"Report what you find in {means}. Finish the task that you hold.\"\n"
            )
        };
        let rule = |table: &str, who: &str, keys: String| format!("\n[[{table}]]\nwho = [\"{who}\"]\n{keys}");
        let fields = ["", "fields = [\"conclusion\"]\n", "fields = [\"evidence\"]\n"][self.keeps as usize];
        let post = format!("post = [\"{type}\"]\n");
        let read = format!("read = [\"{type}\"]\n");
        let listen = |who, held| rule("subscribe", who, format!("types = [\"{type}\"]\n{held}{fields}"));
        let flow = match self.hears {
            Hears::Everyone => rule("allow", "*", post + &read) + &listen("*", ""),
            Hears::Held => rule("allow", "*", post + &read) + &listen("*", "held = true\n"),
            Hears::Previous => rule("allow", "*", post + &read + "only_previous = true\n") + &listen("*", ""),
            Hears::Digest => [
                "\n[agents.lead]\nbudget = 100_000\nprompt = \"Post a short summary of what is known. Finish the task that you hold.\"\n".into(),
                rule("allow", "lead", format!("post = [\"summary\"]\n{read}")),
                rule("allow", "role:worker", format!("{post}read = [\"summary\"]\n")),
                listen("lead", ""),
                rule("subscribe", "role:worker", "types = [\"summary\"]\n".into()),
            ]
            .concat(),
        };
        let tasks = rule("allow", "*", "post = [\"task\", \"task.take\", \"task.done\", \"task.fail\"]\nread = [\"task*\", \"delegate\"]\n".into());
        format!("budget = {}\n{}{tasks}{flow}", self.budget, String::from_iter((1..=3).map(worker)))
    }
}
