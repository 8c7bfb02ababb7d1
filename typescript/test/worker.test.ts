import assert from "node:assert/strict";
import { test } from "node:test";

import type { Client, Handler, Task, WorkOptions } from "osmos";

import { startProxy } from "./proxy.ts";
import { block, fired, newTeam, refused, server, until } from "./team.ts";

/** Works on one task by default, and gives what `on_error` heard. */
async function workOnce(client: Client, handler: Handler, options: WorkOptions = {}): Promise<unknown[]> {
  const errors: unknown[] = [];
  await client.work(handler, { max_tasks: 1, on_error: (error) => errors.push(error), ...options });
  return errors;
}

test("a worker does the ready tasks as they were last edited, and returns when it is idle", async () => {
  const team = await newTeam();
  const first = await team.addTask({ title: "One" });
  await team.addTask({ title: "Two", after: [first] });
  await team.ana.post({ type: "task.edit", body: { task: first, title: "Uno" } });

  await team.bo.work((task) => task.title, { idle_s: 0 });
  const results = (await team.log("task.done")).map((done) => done.body.result);
  assert.deepEqual(results, ["Uno", "Two"]);
  await refused("invalid", team.bo.work(undefined as never));
  await refused("invalid", team.bo.work(String, { max_tasks: NaN }));
});

test("a worker waits through a halt for a later task, and leaves its mail unread", async (t) => {
  const team = await newTeam();
  const mail = await team.ana.post({ type: "message", to: ["bo"], body: { text: "Read this later" } });
  await team.admin.post({ type: "halt", body: { agent: "bo" } });
  const proxy = await startProxy(t);
  const working = workOnce(team.client("bo", { url: proxy.url }), () => "done");
  await until(() => proxy.seen.some((request) => request.includes("events?after")));

  const task = await team.addTask();
  await team.admin.post({ type: "resume", body: { agent: "bo" } });
  assert.deepEqual(await working, []);
  assert.equal((await team.ana.task(task)).outcome, "done");
  assert.ok((await team.bo.brief()).events.includes(mail.seq));
});

test("an error or a bad result fails the task, and its reason has no token", async () => {
  const team = await newTeam();
  const handlers: [Handler, RegExp][] = [
    [
      () => Promise.reject(new RangeError(`curl ${team.tokens.bo} failed`)),
      /^RangeError: curl \[token\] failed$/,
    ],
    [() => Promise.reject(new Error("🦀".repeat(5000))), /^Error: 🦀/],
    [() => new Map(), /can't be sent as JSON/],
    [() => "seven", /result/],
  ];
  for (const [handler, reason] of handlers) {
    const task = await team.addTask({ result_schema: { type: "number" } });
    assert.equal((await workOnce(team.bo, handler)).length, 1);
    const end = await team.ana.outcome(task);
    assert.equal(end.type, "task.fail");
    assert.match(String(end.body.reason), reason);
  }
});

test("a handler that blocks for longer than its lease keeps the task", async () => {
  const team = await newTeam();
  const task = await team.addTask({ lease_s: 5 });
  assert.deepEqual(await workOnce(team.bo, () => block(6)), []);
  assert.equal((await team.ana.task(task)).outcome, "done");
});

test("a cancellation fires the signals of the task and of its hold, and the worker goes on", async () => {
  const team = await newTeam();
  const cancelled = await team.addTask();
  const second = await team.addTask();
  async function handler(task: Task): Promise<string> {
    if (task.seq === second) return "second";
    return team.bo.intent({ about: "host/a", action: "restart" }, async (hold) => {
      await team.ana.post({ type: "task.cancel", body: { task: cancelled } });
      await Promise.all([fired(task.signal), fired(hold.signal)]);
      return "too late";
    });
  }

  assert.match(String(await workOnce(team.bo, handler, { max_tasks: 2 })), /has ended/);
  const results = (await team.log("task.done")).map((done) => done.body.result);
  assert.deepEqual(results, ["second"]);
  assert.deepEqual(await team.log("task.fail"), []);
  assert.deepEqual((await team.admin.status()).intents, []);
});

test("blocking code learns of a cancellation by asking", async () => {
  const team = await newTeam();
  await team.addTask();
  let stoppedBy: unknown;
  await workOnce(team.bo, async (task) => {
    await team.ana.post({ type: "task.cancel", body: { task: task.seq } });
    try {
      for (let step = 0; step < 1000; step++) {
        block(0.05);
        task.check();
      }
    } catch (error) {
      stoppedBy = error;
    }
  });
  assert.match(String(stoppedBy), /has ended/);
});

test("a stopped worker gives its task back, or to a human if it is unsafe to repeat", async () => {
  for (const [repeatable, stage] of [
    [true, "ready"],
    [false, "awaiting_human"],
  ] as const) {
    const team = await newTeam();
    const seq = await team.addTask({ repeatable });
    const stop = new AbortController();
    async function handler(task: Task): Promise<string> {
      stop.abort();
      await fired(task.signal);
      return "half of the result";
    }
    await team.bo.work(handler, { signal: stop.signal });
    assert.equal((await team.ana.task(seq)).open?.stage, stage);
  }
});

test("an idle worker returns when it is stopped, and throws when its token is revoked", async () => {
  const team = await newTeam();
  await team.bo.work(() => assert.fail("there is no task"), { signal: AbortSignal.timeout(300) });

  const refusal = refused("unauthenticated", team.bo.work(String));
  await team.admin.request("DELETE", "agents/bo/tokens");
  await refusal;
});

test("a take and a result whose replies are lost each happen once", async (t) => {
  const team = await newTeam();
  await team.addTask();
  await team.addTask();
  const proxy = await startProxy(t, "drop_reply");
  // Renewals pass here too, so more than one reply has to be lost.
  const errors = await workOnce(team.client("bo", { url: proxy.url }), () => {
    proxy.faults.push("drop_reply", "drop_reply", "drop_reply");
  });
  assert.deepEqual(errors, []);
  assert.equal((await team.log("task.take")).length, 1);
  assert.equal((await team.log("task.done")).length, 1);
});

test("a worker keeps its task across a crash of the server", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t);
  await team.addTask();
  const errors = await workOnce(team.client("bo", { url: proxy.url }), async () => {
    proxy.standing = "drop_request";
    await server.kill();
    await server.start();
    proxy.standing = "none";
    return "survived";
  });
  assert.deepEqual(errors, []);
  assert.equal((await team.first("task.done")).body.result, "survived");
});

test("an artifact is delivered, rejected, repaired and approved", async () => {
  const team = await newTeam();
  const seq = await team.addTask({ artifact: "out/logo.png" });
  const repaired = Uint8Array.of(137, 80, 78, 71, 0, 255);
  const steps: [Client, Handler][] = [
    [team.bo, (task) => task.submit("not a picture")],
    [team.ana, (review) => review.reject("It is text")],
    [team.bo, () => repaired],
    [team.ana, (review) => review.approve()],
  ];
  for (const [client, handler] of steps) assert.deepEqual(await workOnce(client, handler), []);

  assert.equal((await team.ana.outcome(seq)).body.outcome, "done");
  assert.deepEqual(await team.ana.artifact("out/logo.png"), repaired);
  const version = (await team.first("artifact.submitted")).seq;
  assert.equal(Buffer.from(await team.ana.artifact("out/logo.png", { version })).toString(), "not a picture");
});

test("an artifact that is neither text nor bytes is delivered as JSON", async () => {
  const team = await newTeam();
  const seq = await team.addTask({ artifact: "plan.json" });
  assert.deepEqual(await workOnce(team.bo, () => ({ steps: 2 })), []);
  assert.equal((await team.ana.task(seq)).open?.stage, "in_review");
  assert.equal(Buffer.from(await team.ana.artifact("plan.json")).toString(), '{"steps":2}');
});

test("a task that owes an artifact fails without one, and any other may add one to its result", async () => {
  const team = await newTeam();
  const owing = await team.addTask({ artifact: "notes.md" });
  await workOnce(team.bo, () => {});
  assert.equal((await team.ana.task(owing)).outcome, "failed");

  const plain = await team.addTask();
  await workOnce(team.bo, async (task) => {
    await refused("invalid", task.submit("no name"));
    await task.submit("a log", "run.log");
    return "done";
  });
  assert.equal((await team.ana.outcome(plain)).body.result, "done");
  assert.equal((await team.first("artifact.submitted")).body.task, plain);
});

test("reported cost is charged to the task, and past its cap the handler is stopped at once", async () => {
  const team = await newTeam();
  const seq = await team.addTask({ max_cost: 1 });
  let calls = 0;
  await workOnce(team.bo, async (task) => {
    while (!task.signal.aborted) {
      calls += 1;
      await task.report({ input_tokens: 100, output_tokens: 10, cost: 0.4 });
    }
    return "half of the result";
  });
  assert.equal(calls, 3);
  assert.equal((await team.ana.task(seq)).outcome, "cut_off");
  assert.deepEqual(
    (await team.log("usage")).map((usage) => usage.body.task),
    [seq, seq, seq],
  );
});
