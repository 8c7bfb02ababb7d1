//! The rules of tasks, intents and halts, written again from the design, and run over the log.
//! Where an agent sent an event, the model goes by its draft, and not by what the log says that it was.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    history::{History, Route, Violation, list, number, require, text},
    world::HUMAN,
};

type Checked = Result<(), Violation>;

#[derive(Default)]
struct Model<'a> {
    /// Open tasks, each with the take that holds it.
    tasks: BTreeMap<u64, (&'a Value, Option<&'a Value>)>,
    done: BTreeSet<u64>,
    /// Each event with its draft.
    holds: BTreeMap<u64, (&'a Value, &'a Value)>,
    claims: BTreeMap<u64, (&'a Value, &'a Value)>,
    unanswered: BTreeMap<u64, (&'a Value, &'a Value)>,
    is_halted: bool,
}

pub(super) fn check(history: &History) -> Checked {
    let drafts = history.on(Route::Post).flat_map(|call| list(&call.request));
    let (drafts, mut model) =
        (BTreeMap::from_iter(drafts.map(|draft| (text(&draft["key"]), draft))), Model::default());
    for pair in history.log.windows(2) {
        let [before, event] = [&pair[0], &pair[1]];
        require(number(&before["ms"]) <= number(&event["ms"]), "steady time never runs back", event)?;
        let draft = drafts.get(text(&event["key"])).copied().unwrap_or(event);
        model.halts(event)?;
        model.tasks(event)?;
        model.intents(event, draft, history)?;
    }
    for (task, take) in model.tasks.values() {
        require(take.is_none(), "every lease ends", task)?;
        let may_come =
            |first: &Value| model.done.contains(&number(first)) || model.tasks.contains_key(&number(first));
        require(
            list(&task["body"]["after"]).iter().all(may_come),
            "a failure fails those that wait for it",
            task,
        )?;
    }
    model.holds.values().try_for_each(|(intent, _)| require(false, "every lease ends", intent))
}

impl<'a> Model<'a> {
    fn halts(&mut self, event: &Value) -> Checked {
        let is_new_work = ["message", "claim", "task", "task.take", "intent"].contains(&text(&event["type"]));
        let is_agents = event["from"] != HUMAN && event["from"] != "osmos";
        self.is_halted = event["type"] == "halt" || (self.is_halted && event["type"] != "resume");
        let calls_a_human =
            event["needs_human"] == true && ["message", "claim"].contains(&text(&event["type"]));
        require(
            !(self.is_halted && is_new_work && is_agents) || calls_a_human,
            "a halt stops new work",
            event,
        )
    }

    fn tasks(&mut self, event: &'a Value) -> Checked {
        let (body, r#type) = (&event["body"], text(&event["type"]));
        let seq = number(&body["task"]);
        let (task, take) =
            self.tasks.get(&seq).copied().map_or((None, None), |(task, take)| (Some(task), take));
        if ["task.done", "task.fail", "task.release"].contains(&r#type) {
            let is_holder =
                take.is_some_and(|take| take["from"] == event["from"] && take["seq"] == body["lease"]);
            require(is_holder, "only the holder ends a hold", event)?;
        }
        match (r#type, task) {
            ("task", _) => _ = self.tasks.insert(number(&event["seq"]), (event, None)),
            ("task.take", _) => {
                require(task.is_some() && take.is_none(), "a task has one holder", event)?;
                let after = list(&task.unwrap()["body"]["after"]);
                require(
                    after.iter().all(|first| self.done.contains(&number(first))),
                    "a task waits for its `after`",
                    event,
                )?;
                self.tasks.insert(seq, (task.unwrap(), Some(event)));
            }
            ("task.reopened" | "escalation", Some(task)) => {
                require(
                    take.is_none_or(|take| has_run(take, &task["body"]["lease_s"], event)),
                    "a lease lasts its time",
                    event,
                )?;
                self.tasks.insert(seq, (task, None));
            }
            ("task.release", Some(task)) => _ = self.tasks.insert(seq, (task, None)),
            ("task.fail", Some(task)) if event["core"]["outcome_of"].is_null() => {
                require(
                    number(&task["body"]["retries"]) > 0,
                    "a task fails once its retries are used",
                    event,
                )?;
                self.tasks.insert(seq, (task, None));
            }
            ("task.done" | "task.fail" | "task.closed", _) => {
                self.tasks.remove(&seq);
                self.done.extend((r#type == "task.done").then_some(seq));
            }
            _ => {}
        }
        Ok(())
    }

    fn intents(&mut self, event: &'a Value, draft: &'a Value, history: &History) -> Checked {
        let (seq, body) = (number(&event["seq"]), &event["body"]);
        match text(&event["type"]) {
            "claim" => {
                self.claims.insert(seq, (event, draft));
                self.unanswered.extend((draft["needs_human"] == true).then_some((seq, (event, draft))));
            }
            "retract" => _ = self.claims.remove(&number(&body["event"])),
            // One answer settles every copy of a question, but not another agent's.
            "answer" => {
                let asked = self.unanswered.get(&number(&body["event"])).copied();
                self.unanswered.retain(|_, (other, its)| {
                    asked.is_none_or(|(claim, terms)| {
                        claim["from"] != other["from"]
                            || terms["about"] != its["about"]
                            || terms["body"] != its["body"]
                    })
                });
            }
            "intent" => {
                self.check_intent(event, draft, history)?;
                self.holds.insert(seq, (event, draft));
            }
            "intent.release" | "intent.ended" => {
                let (intent, terms) = self.holds.remove(&number(&body["intent"])).unzip();
                let is_due = |intent: &Value| match text(&event["from"]) {
                    "osmos" => {
                        body["cause"] != "lapsed" || has_run(intent, &terms.unwrap()["body"]["ttl_s"], event)
                    }
                    sender => intent["from"] == sender,
                };
                require(intent.is_some_and(is_due), "a lease lasts its time", event)?;
                // Whoever has held a resource alone, and has released it, has settled an earlier unknown outcome.
                if let Some(terms) =
                    terms.filter(|it| event["from"] != "osmos" && it["body"]["mode"] != "shared")
                {
                    let held = format!("{}/", text(&terms["about"][0]));
                    self.claims.retain(|seq, (claim, _)| {
                        let is_within = format!("{}/", text(&claim["about"][0])).starts_with(&held);
                        !(claim["from"] == "osmos" && *seq < number(&body["intent"]) && is_within)
                    });
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn check_intent(&self, event: &Value, draft: &Value, history: &History) -> Checked {
        let overlaps = |other: &Value| {
            let [ours, theirs] = [draft, other].map(|it| format!("{}/", text(&it["about"][0])));
            ours.starts_with(&theirs) || theirs.starts_with(&ours)
        };
        let rivals =
            self.holds.values().filter(|(hold, terms)| hold["from"] != event["from"] && overlaps(terms));
        for (_, terms) in rivals {
            require(
                terms["body"]["mode"] == "shared" && draft["body"]["mode"] == "shared",
                "a resource has one holder",
                event,
            )?;
        }

        let told = history.calls.iter().filter(|call| event["from"] == call.agent);
        let accepted = history
            .on(Route::Post)
            .filter(|call| list(&call.request).iter().any(|it| it["key"] == event["key"]))
            .map(|call| call.began)
            .max();
        let replies = told
            .filter(|call| Some(call.ended) <= accepted)
            .filter_map(|call| Some((call.route, call.reply.as_ref()?)));
        let shown = replies
            .flat_map(|(route, reply)| list(&reply[if route == Route::Brief { "events" } else { "claims" }]));
        let shown = Vec::from_iter(shown.filter_map(|it| history.event(it.get("seq").unwrap_or(it))));
        for (claim, terms) in
            self.claims.values().filter(|(claim, terms)| claim["from"] != event["from"] && overlaps(terms))
        {
            let is_live = terms["body"].get("ttl_s").is_none_or(|ttl_s| !has_run(claim, ttl_s, event));
            // A repeat is not news.
            let is_known = shown.iter().any(|read| {
                ["type", "from", "about", "body"].iter().all(|field| read[field] == claim[field])
            });
            require(
                !is_live || is_known,
                "an agent looks before it acts",
                &format!("{event} after {claim}"),
            )?;
        }
        require(
            !self.unanswered.values().any(|(_, terms)| overlaps(terms)),
            "a question blocks until it is answered",
            event,
        )
    }
}

fn has_run(from: &Value, seconds: &Value, to: &Value) -> bool {
    number(&from["ms"]) + 1_000 * number(seconds) <= number(&to["ms"])
}
