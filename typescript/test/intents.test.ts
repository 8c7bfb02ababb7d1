import assert from "node:assert/strict";
import { test } from "node:test";

import { startProxy } from "./proxy.ts";
import { block, fired, newTeam, refused, type Team, until } from "./team.ts";

const RESTART = { about: "host/db-7", action: "restart" };
const ASK_FIRST = 'preset = "open"\n[[approve]]\nactions = ["restart"]';

function mustNotRun(): never {
  assert.fail("the block ran");
}

/** The one question that waits for the admin. */
async function question(team: Team): Promise<number> {
  const escalation = await team.first("escalation");
  return escalation.seq;
}

test("a hold keeps others out, and is released when its block returns or throws", async () => {
  const team = await newTeam();
  const kept = await team.ana.intent(RESTART, async (hold) => {
    assert.equal((await refused("conflict", team.bo.intent(RESTART, mustNotRun))).holder, "ana");
    return hold;
  });
  assert.equal(kept.signal.aborted, false);
  assert.throws(() => kept.check(), { code: "not_holder" });

  const failing = team.bo.intent(RESTART, () => Promise.reject(new Error("no route to host")));
  await assert.rejects(failing, /no route to host/);
  assert.equal((await team.log("intent.release")).length, 2);
  assert.deepEqual((await team.admin.status()).intents, []);
});

test("shared holds stand together", async () => {
  const team = await newTeam();
  const reading = { ...RESTART, mode: "shared" } as const;
  const status = await team.ana.intent(reading, () => team.bo.intent(reading, () => team.admin.status()));
  assert.equal(status.intents.length, 2);
});

test("a hold outlasts its ttl, even while the event loop is blocked", async () => {
  const team = await newTeam();
  await team.ana.intent({ ...RESTART, ttl_s: 5 }, (hold) => {
    block(6);
    hold.check();
  });
  assert.deepEqual(await team.log("intent.ended"), []);
});

test("an intent waits for the holder, but never past an unread claim", async () => {
  const team = await newTeam();
  let patient: Promise<number> | undefined;
  await team.ana.intent(RESTART, async () => {
    patient = team.bo.intent({ ...RESTART, wait_s: Infinity }, (hold) => hold.seq);
    await team.first("notice");
    await refused("conflict", team.bo.intent({ ...RESTART, wait_s: 0.2 }, mustNotRun));
  });
  assert.ok(Number(await patient) > (await team.first("intent.release")).seq);

  const claim = await team.ana.post({ type: "claim", about: [RESTART.about], body: { evidence: "40 GB" } });
  const stale = await refused("stale_view", team.bo.intent({ ...RESTART, wait_s: Infinity }, mustNotRun));
  assert.deepEqual(
    stale.claims.map((event) => event.seq),
    [claim.seq],
  );
  assert.equal(await team.bo.intent({ ...RESTART, ack: stale.receipt }, () => "ran"), "ran");
});

test("a hold that a human ends fires its signal, and its block is no success", async () => {
  const team = await newTeam();
  const holding = team.ana.intent(RESTART, async (hold) => {
    await team.admin.post({ type: "intent.release", body: { intent: hold.seq } });
    await fired(hold.signal);
    return "done";
  });
  await refused("not_holder", holding);

  // This block ends before any renewal could tell it.
  const brief = team.ana.intent(RESTART, async (hold) => {
    await team.admin.post({ type: "intent.release", body: { intent: hold.seq } });
  });
  await refused("not_holder", brief);
});

test("a hold is lost when the medium is out of reach for a whole lease", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t);
  const holding = team.client("ana", { url: proxy.url }).intent({ ...RESTART, ttl_s: 5 }, async (hold) => {
    proxy.standing = "drop_request";
    await fired(hold.signal);
    proxy.standing = "none";
  });
  assert.match((await refused("not_holder", holding)).detail, /could not be renewed/);
});

test("a block that is stopped keeps its hold until it ends, and leaves the outcome unknown", async () => {
  const team = await newTeam();
  const stop = new AbortController();
  let during: unknown;
  const holding = team.ana.intent({ ...RESTART, signal: stop.signal }, async (hold) => {
    stop.abort(new Error("shutting down"));
    await fired(hold.signal);
    await team.bo.intent(RESTART, mustNotRun).catch((error: unknown) => (during = error));
  });
  await assert.rejects(holding, /shutting down/);
  assert.equal((during as { code: string }).code, "conflict");

  const stale = await refused("stale_view", team.bo.intent(RESTART, mustNotRun));
  assert.match(JSON.stringify(stale.claims), /unknown/);
});

test("a reservation begins after a human's yes, and never after a no", async () => {
  const team = await newTeam();
  const approved = await team.ana.reserve({ ...RESTART, needs_human: true });
  await refused("awaiting_human", team.ana.begin(approved, mustNotRun, { wait_s: 0 }));
  const running = team.ana.begin(approved, (hold) => hold.seq);
  await team.admin.post({ type: "answer", body: { event: approved.seq, approve: true } });
  assert.equal(await running, approved.seq);

  const vetoed = await team.bo.reserve({ about: "host/db-8", action: "wipe", needs_human: true });
  const denial = refused("denied", team.bo.begin(vetoed, mustNotRun));
  await team.admin.post({ type: "answer", body: { event: vetoed.seq, approve: false, text: "Not today" } });
  assert.match((await denial).detail, /Not today/);
});

test("a reservation waits for its window", async () => {
  const team = await newTeam();
  const reservation = await team.ana.reserve({ ...RESTART, start: "+2s" });
  await team.ana.begin(reservation, () => {});
  const due = await team.first("notice", (notice) => notice.body.kind === "due");
  assert.ok((await team.first("intent.begin")).seq > due.seq);

  const tomorrow = await team.ana.reserve({ ...RESTART, start: new Date(Date.now() + 86_400_000) });
  const waiting = refused("not_holder", team.ana.begin(tomorrow, mustNotRun));
  await team.ana.post({ type: "intent.release", body: { intent: tomorrow.seq } });
  await waiting;
  await refused("invalid", team.ana.reserve({ ...RESTART, start: new Date("soon") }));
});

test("an intent that the team's rules put to a human runs after a yes", async () => {
  const team = await newTeam(ASK_FIRST);
  const running = team.ana.intent({ ...RESTART, wait_s: Infinity }, () => "ran");
  await team.admin.post({ type: "answer", body: { event: await question(team), approve: true } });
  assert.equal(await running, "ran");
});

test("an intent that a human has refused doesn't ask again", async () => {
  const team = await newTeam(ASK_FIRST);
  const denial = refused("denied", team.ana.intent({ ...RESTART, wait_s: Infinity }, mustNotRun));
  await team.admin.post({ type: "answer", body: { event: await question(team), approve: false } });
  await denial;
  assert.equal((await team.log("escalation")).length, 1);
});

test("a handler's wait ends with its task, and its block never runs", async () => {
  const team = await newTeam();
  const task = await team.addTask();
  const errors: unknown[] = [];
  let working: Promise<void> | undefined;
  await team.ana.intent(RESTART, async () => {
    working = team.bo.work(() => team.bo.intent({ ...RESTART, wait_s: Infinity }, () => {}), {
      max_tasks: 1,
      on_error: (error) => errors.push(error),
    });
    await until(async () => (await team.bo.status()).waits_for.length > 0);
    await team.ana.post({ type: "task.cancel", body: { task } });
  });
  await working;
  assert.match(String(errors), /your lease on #\d+ has ended/);
  assert.deepEqual(
    (await team.log("intent")).map((intent) => intent.from),
    ["ana"],
  );
});
