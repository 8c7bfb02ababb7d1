//! Scripted agents, and a human. They retry as the docs say to, and now and then try what they may not.

use serde_json::{Value, json};

use super::{
    history::{Route, list},
    world::{AGENTS, HUMAN, World},
};
use crate::drafts::Draft;

pub(super) const RESOURCES: [&str; 4] = ["host/a", "host/a/disk", "host/b", "host/c"];

pub(super) struct Actor<'a> {
    pub(super) world: &'a World,
    pub(super) name: &'static str,
    keys: usize,
    receipt: Value,
    cursor: Value,
    /// The events that it has posted or read. Much of what it makes of them is out of date.
    pub(super) known: Vec<Value>,
}

impl<'a> Actor<'a> {
    pub(super) fn new(world: &'a World, name: &'static str) -> Self {
        Self { world, name, keys: 0, receipt: Value::Null, cursor: Value::Null, known: Vec::new() }
    }

    pub(super) async fn work(&mut self) {
        while self.world.is_at_work() {
            // Often at once, so that requests race.
            self.world.disk.pause(self.pick([1, 30, 4_000])).await;
            match self.world.disk.below(20) {
                0..3 => _ = self.read(self.pick([0, 0, 8])).await,
                3 => _ = self.call(Route::Renew, &json!({})).await,
                4 => self.read_page().await,
                5..15 if self.world.is_wide => {
                    self.read_page().await;
                    self.post(vec![self.any_draft()]).await;
                }
                _ => {
                    let drafts = (0..self.pick([1, 1, 1, 1, 2, 3])).map(|_| self.draft()).collect();
                    self.post(drafts).await;
                }
            }
        }
    }

    pub(super) async fn read_all(&mut self) {
        while self.read(0).await {}
    }

    async fn read_page(&mut self) {
        let page = self.call(Route::Events, &json!({"after": self.cursor, "limit": 40})).await;
        self.cursor = page.get("next").unwrap_or(&self.cursor).clone();
        self.known.extend_from_slice(list(&page["events"]));
    }

    /// Returns whether there was anything.
    async fn read(&mut self, wait_s: u64) -> bool {
        let (budget, quiet) = (self.pick([150, 400, 2_000]), self.pick([true, false]));
        let request = json!({"ack": self.receipt, "wait_s": wait_s, "budget": budget, "quiet": quiet, "fresh": wait_s == 0 && self.world.is_at_work() && self.world.disk.below(8) == 0});
        let brief = self.call(Route::Brief, &request).await;
        self.receipt = brief.get("receipt").unwrap_or(&self.receipt).clone();
        !list(&brief["events"]).is_empty()
    }

    fn draft(&self) -> Value {
        let of = |r#type: &str, body: Value| json!({"type": r#type, "body": body});
        let (about, span_s) = ([self.pick(RESOURCES)], self.pick([3, 8, 20]));
        let [task, take, intent, claim] =
            ["task", "task.take", "intent", "claim"].map(|r#type| self.recent(r#type));
        let held = take.map(|take| json!({"task": take["body"]["task"], "lease": take["seq"]}));
        match (self.world.disk.below(24), task, held, intent, claim) {
            (0..3, ..) => of("claim", json!({"evidence": "a reading", "conclusion": "a secret", "ttl_s": 3 * span_s}))
                .with("about", about)
                .with("needs_human", self.world.disk.below(5) == 0),
            (3, _, _, _, Some(claim)) => of("retract", json!({"event": claim["seq"], "reason": "a slip"})),
            (4, _, _, _, Some(claim)) => of("answer", json!({"event": claim["seq"], "approve": true})),
            (5..9, ..) => of("intent", json!({"action": "restart", "mode": self.pick(["exclusive", "exclusive", "shared"]), "ttl_s": span_s})).with("about", about),
            (9, _, _, Some(intent), _) => of("intent.release", json!({"intent": intent["seq"]})),
            (10, Some(first), ..) => of("task", json!({"title": "follow", "lease_s": span_s, "after": [first["seq"]]})),
            (10..13, ..) => of("task", json!({"title": "count", "lease_s": span_s, "retries": self.pick([0, 1])})),
            (13, Some(task), ..) => of("task.take", json!({"task": task["seq"]})),
            (13..17, ..) => of("task.take", json!({})),
            (17 | 18, _, Some(held), ..) => of("task.done", held),
            (19, _, Some(held), ..) => of(self.pick(["task.fail", "task.release"]), held).and("reason", "it broke"),
            _ => of("message", json!({"text": "the disk is nearly full"})).to(self.pick(AGENTS)),
        }
    }

    async fn post(&mut self, mut drafts: Vec<Value>) -> Value {
        for draft in &mut drafts {
            self.keys += 1;
            draft["key"] = format!("{}-{}", self.name, self.keys).into();
        }
        let mut reply = self.call(Route::Post, &json!(drafts)).await;
        if reply["code"] == "stale_view" && self.world.disk.below(4) > 0 {
            drafts[0]["ack"] = reply["receipt"].clone();
            reply = self.call(Route::Post, &json!(drafts)).await;
        }
        self.known.extend_from_slice(list(&reply));
        reply
    }

    /// Until there is an answer. One that gives up gets null, and never learns what became of its request.
    async fn call(&self, route: Route, request: &Value) -> Value {
        for _ in 0..self.pick([2, 30, 30, 30]) {
            let token =
                self.world.token(self.name, self.world.is_at_work() && self.world.disk.below(30) == 0);
            match self.world.call(self.name, &token, route, request).await {
                Some(reply) if reply["code"] != "unavailable" && reply["code"] != "unauthenticated" => {
                    return reply;
                }
                _ => self.world.disk.pause(300).await,
            }
        }
        Value::Null
    }

    pub(super) fn recent(&self, r#type: &str) -> Option<&Value> {
        self.known.iter().rev().filter(|event| event["type"] == r#type).nth(self.pick([0, 0, 1]))
    }

    pub(super) fn below(&self, count: usize) -> usize {
        self.world.disk.below(count)
    }

    pub(super) fn pick<T: Copy, const N: usize>(&self, items: [T; N]) -> T {
        items[self.world.disk.below(N)]
    }
}

/// The human approves claims, says no to all else, and now and then halts the space.
pub(super) async fn oversee(world: &World) {
    let mut human = Actor::new(world, HUMAN);
    while world.is_at_work() {
        world.disk.pause(10_000).await;
        for question in list(&human.call(Route::Inbox, &json!({})).await["events"]) {
            let body = json!({"event": question["seq"], "approve": question["type"] == "claim"});
            human.post(vec![json!({"type": "answer", "body": body})]).await;
        }
        if world.is_wide {
            for _ in 0..3 {
                human.read_page().await;
                human.post(vec![human.overrule()]).await;
            }
        }
        if world.disk.below(8) == 0 {
            human.post(vec![json!({"type": "halt", "body": {"reason": "a drill"}})]).await;
            world.disk.pause(4_000).await;
            human.post(vec![json!({"type": "resume", "body": {}})]).await;
        }
    }
}

pub(super) async fn resume(world: &World) {
    Actor { keys: 1_000_000, ..Actor::new(world, HUMAN) }
        .post(vec![json!({"type": "resume", "body": {}})])
        .await;
}
