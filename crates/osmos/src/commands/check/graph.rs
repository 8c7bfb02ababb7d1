//! Draws a team's reactions, for a terminal and in Mermaid.

use std::{collections::BTreeMap, fmt::Write};

use osmos_model::{
    team::Team,
    text::{listed, one_line},
};
use osmos_team::flow::{Flow, Step};

use crate::output::BOLD;

pub(super) fn text(team: &Team, flow: &Flow) -> String {
    let mut text = if team.phases.is_empty() {
        String::new()
    } else {
        format!("\n{BOLD}Phases:{BOLD:#} {}\n", team.phases.join(" ─▶ "))
    };
    for step @ Step { name, takers, reviewers, leads_to, .. } in &flow.reactions {
        let takers = if takers.is_empty() { "nobody".into() } else { listed(takers) };
        _ = write!(
            text,
            "\n{}\n  └─▶ {BOLD}{name}{BOLD:#}{} ─▶ {takers}",
            one_line(&causes(step).join(" and ")),
            one_line(&terms(team, name))
        );
        for (label, next) in [(" ─▶ reviewed by ", reviewers), ("\n        └─▶ may set off ", leads_to)]
        {
            text.extend((!next.is_empty()).then(|| format!("{label}{}", listed(next))));
        }
    }
    text
}

pub(super) fn mermaid(team: &Team, flow: &Flow) -> String {
    let mut ids = BTreeMap::new();
    let mut lines = vec!["flowchart LR".to_owned()];
    let mut link = |from: (&'static str, &str), arrow: &str, to: (&'static str, &str)| {
        let [from, to] = [from, to].map(|(shape, label)| {
            let next = ids.len();
            let (open, close) = shape.split_at(shape.len() / 2);
            // Mermaid's own escapes, so that a name stays a label.
            let shown: String = label
                .chars()
                .map(|c| {
                    if c.is_alphanumeric() || " .,/-_:()".contains(c) {
                        c.to_string()
                    } else {
                        format!("#{};", u32::from(c))
                    }
                })
                .collect();
            format!("n{}{open}\"{shown}\"{close}", ids.entry((shape, label.to_owned())).or_insert(next))
        });
        lines.push(format!("  {from} {arrow} {to}"));
    };
    let cause = "([])";
    let reaction = "[]";
    let agent = "(())";
    for pair in team.phases.windows(2) {
        link((cause, &phase(&pair[0])), "==>", (cause, &phase(&pair[1])));
    }
    for step in &flow.reactions {
        let label = |name: &str| format!("{name}{}", terms(team, name));
        let own = label(&step.name);
        for it in causes(step).iter() {
            link((cause, it), "-->", (reaction, &own));
        }
        for it in &step.takers {
            link((reaction, &own), "-->", (agent, it));
        }
        for it in &step.reviewers {
            link((reaction, &own), "-- review -->", (agent, it));
        }
        for it in &step.leads_to {
            link((reaction, &own), "-.->", (reaction, &label(it)));
        }
    }
    lines.join("\n")
}

fn causes(step: &Step) -> Vec<String> {
    step.phase.iter().map(|name| phase(name)).chain(step.when.iter().cloned()).collect()
}

fn phase(name: &str) -> String {
    format!("the phase {name}")
}

fn terms(team: &Team, name: &str) -> String {
    let reaction = &team.reactions[name];
    let terms = [
        reaction.quorum.as_ref().map(|quorum| format!("{} agents in {} s", quorum.agents, quorum.window_s)),
        reaction.each.as_ref().map(|list| format!("each of {list}")),
        reaction.rounds.map(|rounds| format!("at most {rounds}×")),
    ];
    Some(listed(terms.into_iter().flatten()))
        .filter(|terms| !terms.is_empty())
        .map(|terms| format!(" ({terms})"))
        .unwrap_or_default()
}
