//! What leads to what in a team file, and where that breaks off or never ends.

use std::collections::{BTreeMap, BTreeSet};

use osmos_model::{
    Kind, Resource, Role, Room,
    artifact::ArtifactName,
    team::{Reaction, Team, Template, Trigger, Who, is_literal},
    text::listed,
};
use serde::Serialize;

/// Built-in types that are posted for others to read. The medium acts on the rest.
const TALK: [Kind; 7] = [
    Kind::Message,
    Kind::Request,
    Kind::Claim,
    Kind::Task,
    Kind::Proposal,
    Kind::DocEdit,
    Kind::ArtifactSubmitted,
];

#[derive(Serialize)]
pub struct Flow {
    pub reactions: Vec<Step>,
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// A reaction, and its neighbours in the graph.
#[derive(Serialize)]
pub struct Step {
    pub name: String,
    /// Its triggers, in words.
    pub when: Vec<String>,
    pub phase: Option<String>,
    pub takers: Vec<String>,
    pub reviewers: Vec<String>,
    /// The reactions that work on its tasks may set off.
    pub leads_to: Vec<String>,
}

/// A declared agent, or whoever joins under a role.
#[derive(Clone)]
struct Member<'a> {
    team: &'a Team,
    name: String,
    roles: &'a [Role],
}

impl Flow {
    pub fn of(team: &Team) -> Self {
        let declared = team.agents.iter().map(|(name, agent)| Member {
            team,
            name: name.to_string(),
            roles: &agent.roles,
        });
        let joiners = team.join.iter().map(|role| Member {
            team,
            name: format!("role:{role}"),
            roles: std::slice::from_ref(role),
        });
        let members: Vec<_> = declared.chain(joiners).collect();
        let mut flow = Self { reactions: Vec::new(), warnings: unconsumed(team, &members) };

        let mut reactions: Vec<_> = team.reactions.iter().collect();
        reactions.sort_by_key(|(_, reaction)| place(team, reaction));
        for (name, reaction) in reactions {
            let what = format!("the reaction {name}");
            let (takers, reviewers) = flow.staff(&what, &reaction.task, &members);
            for trigger in reaction.when.iter().filter(|trigger| senders(trigger, &members) == Some(0)) {
                flow.warnings
                    .push(format!("{what} waits for {}, which only the admin may post", describe(trigger)));
            }
            if let (Some(quorum), Some(senders @ 1..)) =
                (&reaction.quorum, reaction.when.first().and_then(|it| senders(it, &members)))
                && senders < quorum.agents as usize
            {
                flow.warnings
                    .push(format!("{what} needs {} agents, and only {senders} may signal", quorum.agents));
            }
            let follows = |next: &Reaction| {
                place(team, next).zip(place(team, reaction)).is_none_or(|(next, own)| next >= own)
                    && next.when.iter().any(|trigger| may_cause(name, &reaction.task, &takers, trigger))
            };
            flow.reactions.push(Step {
                name: name.clone(),
                when: reaction.when.iter().map(describe).collect(),
                phase: reaction.phase.clone(),
                takers: takers.iter().map(|taker| taker.name.clone()).collect(),
                reviewers,
                leads_to: team
                    .reactions
                    .iter()
                    .filter(|(_, next)| follows(next))
                    .map(|(name, _)| name.clone())
                    .collect(),
            });
        }
        for (name, runbook) in &team.runbooks {
            for (index, step) in runbook.steps.iter().enumerate() {
                flow.staff(&format!("step {} of the runbook {name}", index + 1), step, &members);
            }
        }
        let idle = team
            .phases
            .iter()
            .filter(|phase| !team.reactions.values().any(|it| it.phase.as_ref() == Some(phase)));
        flow.warnings.extend(
            idle.map(|phase| format!("no reaction is for the phase {phase}, so it ends as it begins")),
        );
        flow.find_loops(team);
        flow
    }

    /// Who may take a task, and who may then review its artifact.
    fn staff<'a>(
        &mut self,
        what: &str,
        task: &Template,
        members: &[Member<'a>],
    ) -> (Vec<Member<'a>>, Vec<String>) {
        let ending = if task.artifact.is_some() { Kind::ArtifactSubmitted } else { Kind::TaskDone };
        let needs = [Kind::TaskTake, ending].into_iter().chain(task.guard.map(|_| Kind::Intent));
        let is_able = |it: &&Member<'_>| {
            (it.is_among(&task.takers) || !task.takers.0.iter().all(|taker| is_literal(taker)))
                && needs.clone().all(|kind| it.posts(kind.name()))
                && it.reads(Kind::Task.name())
                && it.is_in(task.room.as_ref())
        };
        let takers: Vec<_> = members.iter().filter(is_able).cloned().collect();
        if takers.is_empty() {
            let needs = listed(needs.map(Kind::name));
            self.warnings.push(format!(
                "nobody can take the tasks of {what}: a taker reads `task` in its room, and may post {needs}"
            ));
        }
        let (Some(artifact), Some(first)) = (&task.artifact, takers.first()) else {
            return (takers, Vec::new());
        };

        // A name that depends on the cause is taken to fall under the rule for all others.
        let name = artifact.parse::<ArtifactName>().or("@".parse()).ok();
        let by = name
            .and_then(|name| first.team.review_of(&name))
            .map(|(_, rule)| rule.by.clone())
            .unwrap_or_default();
        let can_judge = |it: &&Member<'_>| {
            it.is_among(&by)
                && it.posts(Kind::ArtifactApproved.name())
                && it.reads(Kind::ArtifactSubmitted.name())
        };
        let reviewers: Vec<_> = members.iter().filter(can_judge).map(|it| it.name.clone()).collect();
        if let Some(alone) = takers.iter().find(|author| reviewers.iter().all(|other| author.is_only(other)))
        {
            self.warnings.push(format!("nobody can review what {} submits for {what}", alone.name));
        }
        (takers, reviewers)
    }

    fn find_loops(&mut self, team: &Team) {
        let uncapped: Vec<_> =
            self.reactions.iter().filter(|step| team.reactions[&step.name].rounds.is_none()).collect();
        let by_name = BTreeMap::from_iter(uncapped.iter().map(|step| (&step.name, *step)));
        let reach = |start: &Step| {
            let mut reached = BTreeSet::new();
            let mut next = vec![start];
            while let Some(step) = next.pop().filter(|_| reached.len() < by_name.len()) {
                let led_to = step.leads_to.iter().filter_map(|name| by_name.get(name));
                next.extend(
                    led_to.filter(|step| !reached.contains(&step.name) && reached.insert(step.name.clone())),
                );
            }
            reached
        };
        let reaches: Vec<_> = uncapped.iter().map(|step| (&step.name, reach(step))).collect();
        let cycle = |(name, reached): &(&String, BTreeSet<String>)| {
            listed(
                reaches
                    .iter()
                    .filter(|(other, back)| reached.contains(*other) && back.contains(*name))
                    .map(|(other, _)| other),
            )
        };
        let cycles: BTreeSet<_> = reaches.iter().map(cycle).filter(|cycle| !cycle.is_empty()).collect();
        self.warnings.extend(
            cycles
                .iter()
                .map(|cycle| format!("a loop with no cap goes through {cycle}: give one of them `rounds`")),
        );
    }
}

impl Member<'_> {
    fn is_among(&self, who: &Who) -> bool {
        who.admits(&self.name, self.roles)
    }

    fn posts(&self, r#type: &str) -> bool {
        self.team
            .allow
            .iter()
            .any(|rule| rule.who.includes(&self.name, self.roles) && rule.post.cover(r#type))
    }

    fn reads(&self, r#type: &str) -> bool {
        self.team
            .allow
            .iter()
            .any(|rule| rule.who.includes(&self.name, self.roles) && rule.read.cover(r#type))
    }

    /// An agent with subscriptions is shown no other talk.
    fn hears(&self, r#type: &str) -> bool {
        let mut own =
            self.team.subscribe.iter().filter(|rule| rule.who.includes(&self.name, self.roles)).peekable();
        own.peek().is_none() || own.any(|rule| rule.types.0.is_empty() || rule.types.cover(r#type))
    }

    fn is_in(&self, room: Option<&Room>) -> bool {
        room.and_then(|room| self.team.rooms.get(room))
            .is_none_or(|room| room.members.includes(&self.name, self.roles))
    }

    /// Whether `other` can only be this very agent. Any number may join under a role.
    fn is_only(&self, other: &str) -> bool {
        self.name == other && !other.starts_with("role:")
    }
}

fn unconsumed(team: &Team, members: &[Member<'_>]) -> Vec<String> {
    let is_named =
        |r#type: &&str| team.allow.iter().flat_map(|rule| &rule.post.0).any(|pattern| pattern == r#type);
    let built_in = TALK.iter().map(|kind| kind.name()).filter(is_named);
    let warning = |r#type: &str| {
        let is_triggering =
            team.reactions.values().flat_map(|it| &it.when).any(|trigger| trigger.r#type.cover(r#type));
        let takes_in = |reader: &Member<'_>| {
            reader.reads(r#type) && (reader.hears(r#type) || !team.types.contains_key(r#type))
        };
        let is_alone = |sender: &&Member<'_>| {
            sender.posts(r#type)
                && !members.iter().any(|reader| !sender.is_only(&reader.name) && takes_in(reader))
        };
        let sender = members.iter().find(is_alone).filter(|_| !is_triggering)?;
        Some(format!(
            "nobody consumes {type} from {}: no other agent reads or listens for it, and no reaction matches it",
            sender.name
        ))
    };
    team.types.keys().map(|name| &**name).chain(built_in).filter_map(warning).collect()
}

/// How many agents may set off a trigger. `None` if the medium may, or any number of agents that join.
fn senders(trigger: &Trigger, members: &[Member<'_>]) -> Option<usize> {
    let is_mediums = Kind::MEDIUM
        .iter()
        .chain(&[Kind::Task, Kind::IncidentOpen])
        .any(|kind| trigger.r#type.cover(kind.name()));
    let able: Vec<_> = members
        .iter()
        .filter(|it| it.is_among(&trigger.from) && types_of(it.team, trigger).any(|r#type| it.posts(r#type)))
        .collect();
    (!is_mediums && able.iter().all(|it| it.is_only(&it.name))).then_some(able.len())
}

/// Whether a reaction's task, or what its takers do, may match `trigger`.
fn may_cause(name: &str, task: &Template, takers: &[Member<'_>], trigger: &Trigger) -> bool {
    let rules_out = |(path, wanted): &(String, &serde_json::Value)| {
        let own = match path.trim_start_matches("task.") {
            "reaction" => name,
            "class" => task.class.as_deref().unwrap_or_default(),
            _ => return false,
        };
        let wanted = wanted.as_array().map_or(std::slice::from_ref(*wanted), Vec::as_slice);
        is_literal(own) && !wanted.iter().any(|it| it.as_str().is_some_and(|it| it.eq_ignore_ascii_case(own)))
    };
    let is_about = |artifact: &String| {
        let own = artifact.parse::<ArtifactName>().map(|name| name.resource());
        trigger.about.is_empty()
            || own.map_or(true, |own| {
                trigger.about.iter().flat_map(|it| it.parse::<Resource>()).any(|it| it.overlaps(&own))
            })
    };
    takers.iter().any(|taker| {
        types_of(taker.team, trigger).any(|r#type| match r#type.split('.').next() {
            Some("task") => !trigger.conditions().iter().any(rules_out),
            Some("artifact") => task.artifact.as_ref().is_some_and(is_about),
            _ => {
                taker.posts(r#type)
                    && taker.is_among(&trigger.from)
                    && !Kind::MEDIUM.iter().any(|kind| kind.name() == r#type)
            }
        })
    })
}

fn types_of<'a>(team: &'a Team, trigger: &'a Trigger) -> impl Iterator<Item = &'a str> {
    let built_in = Kind::POSTED.iter().chain(Kind::MEDIUM).map(|kind| kind.name());
    built_in.chain(team.types.keys().map(AsRef::as_ref)).filter(|r#type| trigger.r#type.cover(r#type))
}

fn place(team: &Team, reaction: &Reaction) -> Option<usize> {
    team.phases.iter().position(|phase| reaction.phase.as_ref() == Some(phase))
}

fn describe(trigger: &Trigger) -> String {
    let part = |word: &str, items: String| if items.is_empty() { items } else { format!(" {word} {items}") };
    let conditions = listed(trigger.conditions().iter().map(|(path, wanted)| format!("{path} = {wanted}")));
    let parts = [
        part("from", listed(&trigger.from.0)),
        part("in", listed(&trigger.rooms)),
        part("about", listed(trigger.about.iter())),
        part("where", conditions),
    ];
    trigger.r#type.0.join(" or ") + parts.concat().as_str()
}
