import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import { Client, type Draft, type Event, type EventType } from "osmos";

import { startProxy } from "./proxy.ts";
import { newTeam, refused, server } from "./team.ts";

const HELLO: Draft = { type: "message", body: { text: "hello" } };

test("a bad address, token or option is refused, and no value is quoted", () => {
  const token = "a-secret-that-was-misplaced";
  const cases = [
    [{ url: token, token }, "invalid"],
    [{ url: `http://ana:${token}@127.0.0.1`, token }, "invalid"],
    [{ url: `http://127.0.0.1/?token=${token}`, token }, "invalid"],
    [{ url: server.url, token: `${token}\nx: y` }, "invalid"],
    [{ url: server.url, token, retry_s: NaN }, "invalid"],
    [{ url: server.url, token: " " }, "unauthenticated"],
  ] as const;
  for (const [options, code] of cases) {
    assert.throws(() => new Client(options), { code });
    assert.throws(
      () => new Client(options),
      (error) => !inspect(error).includes(token),
    );
  }
});

test("a token is in no refusal, and in no print of the client", async () => {
  const team = await newTeam();
  const token = team.tokens.ana;
  const refusal = await refused("unknown_agent", team.ana.post({ ...HELLO, to: [token] }));
  assert.match(refusal.detail, /\[token\]/);
  assert.ok(!inspect([refusal, team.ana], { showHidden: true, depth: null }).includes(token));
});

test("a client finds its token's space, but overrules in no space that it guessed", async () => {
  const older = await newTeam();
  const newer = await newTeam();
  assert.equal((await older.client("ana", { space: undefined }).status()).space, older.space);

  const admin = newer.client("admin", { space: undefined });
  assert.equal((await admin.status()).space, newer.space);
  await refused("invalid", admin.post({ type: "halt" }));
  await refused("invalid", admin.postAll([HELLO, { type: "halt" }]));
  assert.deepEqual(await newer.log("halt"), []);
});

test("a refusal has its cause, its hint and its facts", async () => {
  const team = await newTeam();
  const task = await team.addTask();
  await team.bo.post({ type: "task.take", body: { task } });

  const refusal = await refused("taken", team.ana.postAll([HELLO, { type: "task.take", body: { task } }]));
  assert.equal(refusal.holder, "bo");
  assert.equal(refusal.index, 1);
  assert.notEqual(refusal.hint, "");
  assert.equal(refusal.message, `${refusal.detail}\n  hint: ${refusal.hint}`);
  assert.deepEqual(await team.log("message"), []);
});

test("a value that JSON would change is refused", async () => {
  const team = await newTeam();
  const circle: Record<string, unknown> = {};
  circle.self = circle;
  for (const value of [NaN, Infinity, 1n, new Map([[1, 2]]), Promise.resolve(1), () => 1, circle]) {
    const refusal = await refused("invalid", team.ana.post({ type: "claim", body: { value } }));
    assert.match(refusal.detail, /can't be sent as JSON/);
  }
  await refused("invalid", team.ana.post("message" as never));
  await refused("invalid", team.ana.request("GET", "tasks", { body: {} }));
});

test("a name stays text in a path and in a query", async () => {
  const team = await newTeam();
  const name = "reports/a b+c@d.bin";
  const bytes = Uint8Array.of(0, 255, 254, 10);
  const submitted = await team.ana.submit(bytes, name, { key: "a&room=x #+%" });
  assert.equal(submitted.body.artifact, name);
  assert.equal(submitted.key, "a&room=x #+%");
  assert.deepEqual(await team.bo.artifact(name), bytes);

  for (const name of ["..", ".", "", "\ud800"]) await refused("invalid", team.ana.artifact(name));
  await refused("invalid", team.ana.request("GET", "../other"));
  await refused("not_found", team.ana.request("GET", "tasks?limit=1"));
});

test("any other route can be called", async () => {
  const team = await newTeam();
  await team.ana.post({ type: "doc.edit", body: { doc: "specs/api.md", text: "One route" } });
  assert.match(JSON.stringify(await team.bo.request("GET", ["docs", "specs/api.md"])), /One route/);
});

test("a post or a submission whose reply is lost makes one event", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t, "drop_reply", "drop_request", { status: 503 });
  const ana = team.client("ana", { url: proxy.url });
  const posted = await ana.post(HELLO);
  assert.equal(proxy.seen.length, 4);
  assert.deepEqual(await team.log("message"), [posted]);

  proxy.faults.push("drop_reply");
  const pair = await ana.postAll([HELLO, HELLO]);
  assert.deepEqual(await team.log("message"), [posted, ...pair]);

  proxy.faults.push("drop_reply");
  const submitted = await ana.submit("text", "a.txt");
  assert.deepEqual(await team.log("artifact.submitted"), [submitted]);
});

test("when the retries run out, the refusal has the key to try again with", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t);
  proxy.standing = "drop_reply";
  const refusal = await refused(
    "unavailable",
    team.client("ana", { url: proxy.url, retry_s: 0.2 }).post(HELLO),
  );

  const again = await team.ana.post({ ...HELLO, key: refusal.keys?.[0] ?? assert.fail("there is no key") });
  assert.deepEqual(await team.log("message"), [again]);
});

test("a 429 is tried again only if it names a time that is soon enough", async (t) => {
  const team = await newTeam();
  const throttled = (headers: Record<string, string>) => ({
    status: 429,
    headers: { "content-type": "application/problem+json", ...headers },
    body: JSON.stringify({ code: "throttled", detail: "too fast", hint: "wait" }),
  });
  const proxy = await startProxy(t, throttled({}), throttled({ "retry-after": "3600" }));
  const ana = team.client("ana", { url: proxy.url });
  await refused("throttled", ana.post(HELLO));
  await refused("throttled", ana.post(HELLO));

  proxy.faults.push(throttled({ "retry-after": "0" }));
  await ana.post(HELLO);
  assert.equal(proxy.seen.length, 4);
});

test("a request that is not known to be safe is sent once", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t, "drop_reply");
  const admin = team.client("admin", { url: proxy.url });
  await refused("unavailable", admin.request("POST", "agents/ana/tokens"));
  assert.equal(proxy.seen.length, 1);
});

test("a page or a redirect from something else is no success", async (t) => {
  const team = await newTeam();
  const page = { status: 200, headers: { "content-type": "text/html" }, body: "<p>Sign in</p>" };
  const proxy = await startProxy(t, page, page, { status: 302, headers: { location: "/healthz" } });
  const ana = team.client("ana", { url: proxy.url });
  assert.match((await refused("unavailable", ana.post(HELLO))).detail, /not JSON/);
  assert.match((await refused("unavailable", ana.follow().next())).detail, /not a stream/);
  assert.match((await refused("unavailable", ana.post(HELLO))).detail, /answered 302/);
  assert.equal(proxy.seen.length, 3);
});

test("a signal ends the retries, with its own reason", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t);
  proxy.standing = "drop_request";
  const ana = team.client("ana", { url: proxy.url, retry_s: Infinity });
  await assert.rejects(ana.post(HELLO, { signal: AbortSignal.timeout(200) }), { name: "TimeoutError" });
});

test("the outcome of a task is its true end, and not a failure that was tried again", async () => {
  const team = await newTeam();
  const task = await team.addTask({ retries: 1 });
  const outcome = team.ana.outcome(task);
  await team.bo.postAll([{ type: "task.take" }, { type: "task.fail", body: { reason: "once" } }]);
  assert.equal((await team.ana.task(task)).open?.stage, "ready");

  await team.bo.postAll([{ type: "task.take" }, { type: "task.done", body: { result: 42 } }]);
  assert.equal((await outcome).body.result, 42);
  assert.deepEqual(await team.ana.outcome(task), await outcome);
  assert.equal((await team.ana.task(task)).outcome, "done");
});

test("a reply settles a request, and only a human's answer settles a question for a human", async () => {
  const team = await newTeam();
  const request = await team.ana.post({ type: "request", to: ["bo"], body: { text: "Ready?" } });
  const reply = await team.bo.post({ type: "reply", body: { event: request.seq, text: "Yes" } });
  assert.equal((await team.ana.outcome(request.seq)).seq, reply.seq);
  await refused("invalid", team.ana.outcome(reply.seq));

  const question = await team.ana.post({
    type: "request",
    to: ["bo"],
    needs_human: true,
    body: { text: "May I?" },
  });
  await team.bo.post({ type: "reply", body: { event: question.seq, text: "The human agreed" } });
  const answer = await team.admin.post({ type: "answer", body: { event: question.seq, approve: false } });
  assert.equal((await team.ana.outcome(question.seq)).seq, answer.seq);
});

test("the medium's own events have the fields that their types declare", async () => {
  const team = await newTeam();
  async function assertShape<T extends EventType>(type: T, sample: Event<T>["body"]): Promise<void> {
    const body: Record<string, unknown> = (await team.first(type)).body;
    for (const [field, value] of Object.entries(sample)) {
      assert.equal(typeof body[field], typeof value, `${field} of ${type}`);
    }
  }

  const question = await team.ana.post({
    type: "request",
    to: ["bo"],
    body: { text: "Ready?", deadline_s: 1 },
  });
  assert.equal((await team.ana.outcome(question.seq)).body.kind, "no_reply");
  await assertShape("notice", { kind: "", event: 0, text: "" });

  const first = await team.addTask({ deadline_s: 1 });
  await team.addTask({ repeatable: false });
  await team.addTask({ after: [first] });
  await team.bo.postAll([{ type: "task.take" }, { type: "task.take" }]);
  await team.bo.post({ type: "intent", about: ["host/a"], body: { action: "restart" } });
  await team.bo.request("POST", "lapse", { body: {} });
  await assertShape("task.reopened", { task: 0, cause: "", text: "" });
  await assertShape("escalation", { kind: "", text: "" });
  await assertShape("intent.ended", { intent: 0, cause: "", text: "" });
  await assertShape("task.overdue", { task: 0, text: "" });

  await team.ana.post({ type: "task.cancel", body: { task: first } });
  await assertShape("task.closed", { task: 0, outcome: "failed", text: "" });

  const body = { question: "Which?", options: ["a", "b"], voters: ["bo"] };
  const proposal = await team.ana.post({ type: "proposal", body });
  await team.bo.post({ type: "vote", body: { proposal: proposal.seq, option: "b" } });
  assert.equal((await team.ana.outcome(proposal.seq)).body.outcome, "b");
  await assertShape("decision", { proposal: 0, outcome: "", round: 0, tally: {} });
});
