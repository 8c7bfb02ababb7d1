//! Drafts of every type that can be posted. They are made from whatever an actor knows, so many are refused.

use serde_json::{Value, json};

use super::{
    actors::{Actor, RESOURCES},
    history::text,
    world::AGENTS,
};
use crate::drafts::Draft;

/// What a wide run adds to the team file.
pub(super) const RULES: &str = "
    evolve = { rule = 'majority', trial_tasks = 2, trial_s = 20 }
    runbooks.restart.steps = [{ title = 'drain' }, { title = 'restart' }]
    reactions.look = { when.type = 'summary', task.title = 'Check {text}' }
    guards.reviewers = ['*']
    types.reading = {}";

/// Each secret is this, and then a number of its own.
pub(super) const SECRET: &str = "hunter-";

fn of(r#type: &str, body: Value) -> Value {
    Value::from_iter([("type", r#type.into()), ("body", body)])
}

impl Actor<'_> {
    pub(super) fn any_draft(&self) -> Value {
        let makers = [
            Self::talk,
            Self::work_on_tasks,
            Self::review_commits,
            Self::artifacts,
            Self::agree,
            Self::in_groups,
            Self::in_incidents,
        ];
        // Each run has a favourite, so that its actors get past that family's first steps.
        let liked = makers[(self.world.seed / 2) as usize % makers.len()];
        self.pick([liked, liked, self.pick(makers)])(self)
    }

    /// What only a human may post, or may post in any group.
    pub(super) fn overrule(&self) -> Value {
        let [task, claim, flag] = ["task", "claim", "immune.step"].map(|r#type| self.seq_of(r#type));
        let secret = self.recent("summary").map(|summary| (&summary["seq"], text(&summary["body"]["text"])));
        match (self.below(10), secret) {
            (9, _) => of("task.close", json!({"task": task})),
            (8, _) => {
                of("task.review", json!({"task": self.field_of("task.submit", "task"), "accept": true}))
            }
            (7, _) => self.start_runbook(),
            (0, _) => of("veto", json!({"event": self.pick([&task, &claim]), "reason": "no"})),
            (1, _) => of("task.reassign", json!({"task": task, "agent": self.pick(AGENTS)})),
            (2, _) if flag.is_null() => of("immune.clear", json!({"agent": self.pick(AGENTS)})),
            (2, _) => of("immune.clear", json!({"event": flag})),
            (3 | 4, Some((event, secret))) => of("erase", json!({"event": event, "secret": secret})),
            _ => {
                let target =
                    self.pick(["claim", "task", "doc.edit", "proposal", "group.plan", "artifact.submitted"]);
                of("erase", json!({"event": self.seq_of(target)}))
            }
        }
    }

    fn talk(&self) -> Value {
        let about = [self.pick(RESOURCES)];
        match self.below(11) {
            0 => of("request", json!({"text": "how full is it?", "deadline_s": 10})).to(self.pick(AGENTS)),
            1 => of("reply", json!({"event": self.seq_of("request"), "text": "nine tenths"})),
            2 => of("note", json!({"text": "look at the disk", "topic": "next"})),
            3 => of("summary", json!({"text": format!("{SECRET}{:06}", self.below(1_000_000))})),
            4 => of("constraint", json!({"text": "leave it", "ttl_s": 8})).with("about", about),
            5 => of("immune.flag", json!({"event": self.seq_of("claim"), "reason": "it is made up"})),
            6 => of("immune.flag", json!({"agent": self.pick(AGENTS), "reason": "it loops"})),
            7 => of("reading", json!({"free": self.below(100)})).with("about", about),
            8 => of("intent", json!({"action": "patch", "start": "+5s", "ttl_s": 8})).with("about", about),
            9 => of("intent.begin", json!({"intent": self.own_seq_of("intent")})),
            _ => {
                of("claim", json!({"evidence": "it is fine", "disputes": self.seq_of("claim"), "ttl_s": 20}))
                    .with("about", about)
            }
        }
    }

    fn work_on_tasks(&self) -> Value {
        let task = self.seq_of("task");
        let route = self.pick(["record", "volunteers"]);
        match self.below(11) {
            0 => of("delegate", json!({"title": "count", "lease_s": 8, "deadline_s": 20}))
                .to(self.pick(AGENTS)),
            1 => of("task", json!({"title": "sort", "class": "sql", "route": route, "lease_s": 8})),
            2 => of("task.volunteer", json!({"task": task})),
            3 => of("task.note", json!({"task": self.own_seq_of("task"), "text": "half is done"})),
            4 => of("task.cancel", json!({"task": self.own_seq_of("task")})),
            5 => of(
                "task.verify",
                json!({"task": self.field_of("task.done", "task"), "ok": self.pick([true, false])}),
            ),
            6 => of("agent.declare", json!({"classes": ["sql"]})),
            7 => of("usage", json!({"tokens": 100})),
            8 => of("agent.call", json!({"tool": "df", "args": {}})),
            9 => of("agent.result", json!({"event": self.own_seq_of("agent.call"), "outcome": "done"})),
            _ => of("task", json!({"title": "a part", "under": task, "lease_s": 8})),
        }
    }

    fn review_commits(&self) -> Value {
        let held =
            self.known.iter().rfind(|event| event["type"] == "task.take" && event["from"] == self.name);
        let held = held.map_or(&Value::Null, |take| &take["body"]["task"]);
        let own = self.own_seq_of("task");
        match self.below(8) {
            0 => of("task.edit", json!({"task": own, "title": "recount", "priority": self.below(5)})),
            1 => of("task.edit", json!({"task": own, "after": [self.seq_of("task")]})),
            2 => of("task.change", json!({"task": held, "commit": "c0ffee", "diff": "+one"})),
            3 | 4 => of("task.submit", json!({"task": held, "commit": "c0ffee"})),
            5 => of("task.review", json!({"accept": self.pick([true, false]), "text": "it needs a test"})),
            6 => of("task.take", json!({"task": self.field_of("task.review", "task")})),
            _ => of("task.done", json!({"task": held, "commit": "c0ffee"})),
        }
    }

    fn artifacts(&self) -> Value {
        let version = self.seq_of("artifact.submitted");
        let lines = format!("one\n{}\nthree\n", self.below(9));
        match self.below(6) {
            0 | 1 => of("artifact.submitted", json!({"artifact": "report.md", "text": lines})),
            2 => of("artifact.approved", json!({"version": version})),
            3 => of("artifact.rejected", json!({"version": version, "reason": "too short"})),
            4 => of("doc.edit", json!({"doc": "plan", "text": lines, "base": self.seq_of("doc.edit")})),
            _ => of(
                "doc.edit",
                json!({"doc": "list.json", "ops": [{"op": "add", "path": "/n", "value": self.below(9)}]}),
            ),
        }
    }

    fn agree(&self) -> Value {
        let patch = json!({"reactions": {"triage": {"when": {"type": "reading"}, "rounds": 3, "task": {"title": "Look"}}}});
        match self.below(8) {
            0 => of(
                "proposal",
                json!({
                    "question": "go?",
                    "options": ["yes", "no"],
                    "deadline_s": 10,
                    "rounds": self.pick([1, 2]),
                    "sealed": self.pick([true, false]),
                }),
            ),
            1 => of("protocol.propose", json!({"patch": patch})),
            _ => {
                let proposal = self.seq_of(self.pick(["proposal", "protocol.propose"]));
                of("vote", json!({"proposal": proposal, "option": self.pick(["yes", "yes", "no"])}))
            }
        }
    }

    fn in_groups(&self) -> Value {
        let agent = self.pick(AGENTS);
        let assignments = [json!({"agent": agent, "title": "pack"})];
        let group = self.own_seq_of("group.form");
        let joined =
            self.known.iter().rfind(|it| it["type"] == "group.joined" && it["body"]["group"] == group);
        let member = joined.map_or(agent, |joined| text(&joined["body"]["agent"]));
        let room = joined.map_or("main", |joined| text(&joined["room"]));
        let task = self.known.iter().rfind(|it| it["type"] == "task" && it["room"] == room);
        let as_lead = |r#type: &str, body: Value| of(r#type, body).and("group", &group);
        match self.below(12) {
            _ if group.is_null() => of("group.form", json!({"title": "move", "members": AGENTS})),
            0 => of("group.form", json!({"title": "stay", "members": [agent]})),
            1 => as_lead("group.recruit", json!({"agent": agent})),
            2 => as_lead("group.release", json!({"agent": member})),
            3 => as_lead("group.plan", json!({"objectives": ["move it"], "assignments": assignments})),
            4 | 5 => match task {
                Some(task) => as_lead("group.dispatch", json!({"task": task["seq"], "agent": member})),
                None => of("task", json!({"title": "carry", "lease_s": 8})).with("room", room),
            },
            6 | 7 => as_lead("group.handover", json!({"agent": member, "briefing": "half is packed"}))
                .and("deadline_s", 30),
            8 | 9 => of("group.accept", json!({"group": self.field_of("group.handover", "group")})),
            10 => as_lead("group.escalate", json!({"text": "we are stuck", "deadline_s": 10})),
            _ => as_lead("group.dissolve", json!({"summary": "it has moved"})),
        }
    }

    fn in_incidents(&self) -> Value {
        let group = self.own_seq_of("incident.open");
        let hypothesis = self.seq_of("incident.hypothesis");
        let labels = json!({"alertname": "Full", "instance": self.pick(["a", "b"])});
        match if group.is_null() { 0 } else { self.below(8) } {
            0 => of("incident.open", json!({"title": "it is down"})).with("about", [self.pick(RESOURCES)]),
            1 => of("incident.alert", json!({"labels": labels, "status": self.pick(["firing", "resolved"])})),
            2 | 3 => of("incident.hypothesis", json!({"group": group, "text": "the disk is full"})),
            4 => of(
                "incident.evidence",
                json!({"hypothesis": hypothesis, "supports": true, "text": "df says so"}),
            ),
            5 => of(
                "incident.verdict",
                json!({"hypothesis": self.own_seq_of("incident.hypothesis"), "status": "supported"}),
            ),
            6 => self.start_runbook(),
            _ => of("group.dissolve", json!({"group": group, "summary": "it is up"})),
        }
    }

    fn start_runbook(&self) -> Value {
        of("incident.runbook", json!({"group": self.seq_of("incident.open"), "runbook": "restart"}))
    }

    /// Null if it knows of no such event.
    fn seq_of(&self, r#type: &str) -> Value {
        self.recent(r#type).map_or(Value::Null, |event| event["seq"].clone())
    }

    fn field_of(&self, r#type: &str, field: &str) -> Value {
        self.recent(r#type).map_or(Value::Null, |event| event["body"][field].clone())
    }

    fn own_seq_of(&self, r#type: &str) -> Value {
        let own = self.known.iter().rfind(|event| event["type"] == r#type && event["from"] == self.name);
        own.map_or(Value::Null, |event| event["seq"].clone())
    }
}
