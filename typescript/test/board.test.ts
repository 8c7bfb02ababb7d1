// A scripted TypeScript worker and a scripted Python one share a board, each in a process of its own.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, test, type TestContext } from "node:test";

import { newTeam, refused, setting, type Team } from "./team.ts";

const PROGRAMS = {
  typescript: [process.execPath, "built/scripted-worker.js"],
  python: [setting("PYTHON"), "test/scripted_worker.py"],
} as const;
type Language = keyof typeof PROGRAMS;

const STALLING = "Stall here";

/** Starts a worker, and waits until it has stalled on its task. */
async function startWorker(t: TestContext, language: Language, env: Record<string, string>) {
  const [program, script] = PROGRAMS[language];
  const worker = spawn(program, [script, STALLING], { env });
  t.after(() => worker.kill("SIGKILL"));

  let errors = "";
  worker.stderr.on("data", (chunk: Buffer) => (errors += chunk.toString()));
  const lease = await new Promise<number>((resolve, reject) => {
    worker.stdout.once("data", (line: Buffer) => resolve(Number(line.toString())));
    worker.once("close", () => reject(new Error(`The ${language} worker has ended: ${errors}`)));
  });
  return { process: worker, lease };
}

/** bo does the first task and stalls on the second. ana, in the other language, does the rest meanwhile. */
async function shareBoard(t: TestContext, victim: Language, survivor: Language) {
  const team = await newTeam();
  const first = await team.addTask();
  const stalled = await team.addTask({ title: STALLING, lease_s: 5 });
  const rest = [await team.addTask(), await team.addTask(), await team.addTask()];

  const bo = await startWorker(t, victim, team.env("bo"));
  const startingAna = startWorker(t, survivor, team.env("ana"));
  for (const task of rest) await team.admin.outcome(task);

  const results = new Map(
    [first, stalled, ...rest].map((task) => [task, task === first ? victim : survivor]),
  );
  return { team, stalled, bo, startingAna, results };
}

async function assertEachDoneOnce(team: Team, results: Map<number, Language>): Promise<void> {
  const done = (await team.log("task.done")).map(({ body }) => [body.task, body.result] as const);
  assert.equal(done.length, results.size);
  assert.deepEqual(new Map(done), results);
}

function defineTests(victim: Language, survivor: Language): void {
  test(`a ${victim} worker is killed, and a ${survivor} one does its task`, async (t) => {
    const { team, stalled, bo, startingAna, results } = await shareBoard(t, victim, survivor);
    assert.equal((await team.admin.task(stalled)).open?.holder, "bo");
    bo.process.kill("SIGKILL");

    const ana = await startingAna;
    const reopened = await team.first("task.reopened");
    assert.deepEqual([reopened.body.task, reopened.body.cause], [stalled, "lapsed"]);
    const late = { task: stalled, lease: bo.lease, result: "late" };
    await refused("not_holder", team.bo.post({ type: "task.done", body: late }));

    ana.process.stdin.write("go on\n");
    await team.admin.outcome(stalled);
    await assertEachDoneOnce(team, results);
  });

  test(`a ${victim} worker wakes after a ${survivor} one has its task, and its result is dropped`, async (t) => {
    const { team, stalled, bo, startingAna, results } = await shareBoard(t, victim, survivor);
    bo.process.kill("SIGSTOP");
    const ana = await startingAna;

    const complaint = once(bo.process.stderr, "data");
    bo.process.stdin.write("go on\n");
    bo.process.kill("SIGCONT");
    assert.match(String(await complaint), new RegExp(`task #${stalled}\\b`));

    // ana is still busy, so only bo can do this one.
    const later = await team.addTask();
    await team.admin.outcome(later);
    ana.process.stdin.write("go on\n");
    await team.admin.outcome(stalled);
    await assertEachDoneOnce(team, results.set(later, victim));
  });
}

// Each test waits for a lease to lapse, so they run at once.
describe("a shared board", { concurrency: true }, () => {
  defineTests("typescript", "python");
  defineTests("python", "typescript");
});
