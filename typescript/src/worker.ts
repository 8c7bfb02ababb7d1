// The loop that takes tasks, and ends each as its handler does.

import { inspect } from "node:util";

import type { Connection } from "./connection.js";
import { checkAmount, encodeJson } from "./encoding.js";
import type { Event } from "./events.js";
import { withoutToken } from "./http.js";
import { ignoringRefusal, Lease } from "./lease.js";
import { isRefusal, Refusal } from "./refusal.js";
import { getRenewer } from "./renewer.js";
import { makeTask, type Task } from "./task.js";
import { now, sleep } from "./time.js";
import { taskInHand, type Wait, waiting } from "./waits.js";

/** A task can become ready through an event that the worker may not read. */
const LOOK_AGAIN_S = 3;
const REASON_CHARS = 2000;

/** It returns the task's result, or the artifact that the task asks for. What it throws fails the task. */
export type Handler = (task: Task) => unknown;

export interface WorkOptions {
  /** Return after so many tasks. */
  max_tasks?: number | undefined;
  /** Return once no task has come for so long. */
  idle_s?: number | undefined;
  /** Stops the worker. The task in hand is given back once its handler has ended, and `work` returns. */
  signal?: AbortSignal | undefined;
  /** Hears of each task that failed or was lost. By default, that is written to stderr. */
  on_error?: ((error: unknown, task: number) => void) | undefined;
}

export async function work(connection: Connection, handler: Handler, options: WorkOptions): Promise<void> {
  if (typeof handler !== "function") {
    throw new Refusal(
      "invalid",
      "the handler is not a function",
      "pass the function itself, without calling it",
    );
  }
  const max_tasks = checkAmount("max_tasks", options.max_tasks ?? Infinity);
  const idle_s = checkAmount("idle_s", options.idle_s ?? Infinity);
  const { signal } = options;
  await getRenewer();

  try {
    for (let taken = 0; taken < max_tasks; taken++) {
      const take = await waiting(connection, signal, (wait) => takeNext(connection, wait, idle_s));
      if (!take) return;
      await new Job(connection, take, options).run(handler);
    }
  } catch (error) {
    if (!signal?.aborted || error !== signal.reason) throw error;
  }
}

/** It waits on the log and not on briefs, whose mail it would have to acknowledge unread. */
async function takeNext(connection: Connection, wait: Wait, idle_s: number): Promise<Event | undefined> {
  const deadline = now() + idle_s;
  let head: number | undefined;
  for (;;) {
    try {
      return await connection.post({ type: "task.take" }, wait.signal);
    } catch (error) {
      // `not_holder` answers the retry of a take whose lease lapsed while its reply was lost.
      if (!isRefusal(error, "nothing_ready", "halted", "throttled", "not_holder")) throw error;
      if (now() >= deadline) return undefined;

      const pause_s = Math.min(LOOK_AGAIN_S, deadline - now());
      if (error.code === "throttled") await sleep(pause_s, wait.signal);
      else if (head !== undefined) await wait.first(head, mayOffer, pause_s);
    }
    // The head is read before a take, so that a task which lands just after that take still ends the wait.
    head = (await wait.status()).head;
  }
}

function mayOffer(event: Event): boolean {
  return /^(task|delegate|resume)/.test(event.type) && event.type !== "task.take";
}

/** One task, from its take to its end. */
class Job {
  readonly #connection: Connection;
  readonly #options: WorkOptions;
  readonly #lease: Lease;
  /** What names this hold on the task, in the draft that ends it. */
  readonly #held: { task: number; lease: number };
  #isSafeToRepeat = true;

  constructor(connection: Connection, take: Event, options: WorkOptions) {
    this.#connection = connection;
    this.#options = options;
    this.#held = { task: Number(take.body.task), lease: take.seq };
    this.#lease = new Lease(connection, take.seq, this.#held.task, [options.signal]);
  }

  async run(handler: Handler): Promise<void> {
    try {
      await this.#lease.keep();
      const { event } = await this.#connection.task(this.#held.task, this.#lease.signal);
      this.#lease.check();
      this.#isSafeToRepeat = event.body.repeatable !== false;
      await this.#handle(handler, makeTask(this.#connection, event, this.#lease));
    } catch (error) {
      await this.#giveBack();
      if (!isRefusal(error, "not_holder")) throw error;
      this.#tell(error);
    } finally {
      this.#lease.close();
    }
  }

  async #handle(handler: Handler, task: Task): Promise<void> {
    const lease = this.#lease;
    let result: unknown;
    try {
      result = await taskInHand.run({ token: this.#connection.address.token, lease }, handler, task);
    } catch (error) {
      return this.#fail(error);
    }
    // A submission or a verdict has ended the hold already.
    if (lease.isOver) return;

    try {
      await this.#deliver(task, result);
    } catch (error) {
      if (!isRefusal(error) || isRefusal(error, "not_holder", "unavailable")) throw error;
      await this.#fail(error);
    }
  }

  /** A handler that was told to stop may have returned half a result, so this throws then. */
  async #deliver(task: Task, result: unknown): Promise<void> {
    if (task.body.artifact && result !== undefined && result !== null) {
      const isContent = typeof result === "string" || result instanceof Uint8Array;
      await task.submit(isContent ? result : encodeJson(result));
    } else {
      const body = { ...this.#held, result };
      await this.#lease.endBy(() => this.#connection.post({ type: "task.done", body }));
    }
  }

  async #fail(error: unknown): Promise<void> {
    if (this.#lease.isOver) return this.#tell(error);

    // Whatever the handler has made of a loss or a stop, it is not the task's failure, and `endBy` throws.
    const text = error instanceof Error ? `${error.name}: ${error.message}` : inspect(error);
    const reason = withoutToken(this.#connection.address, text).slice(0, REASON_CHARS).toWellFormed();
    await this.#lease.endBy(() => {
      this.#tell(error);
      return this.#connection.post({ type: "task.fail", body: { ...this.#held, reason } });
    });
  }

  /** A task that is unsafe to repeat lapses instead, which puts it to a human. */
  async #giveBack(): Promise<void> {
    this.#lease.close();
    if (this.#isSafeToRepeat) {
      const release = this.#connection.hurried().post({ type: "task.release", body: this.#held });
      if (await ignoringRefusal(release)) return;
    }
    await this.#lease.lapse();
  }

  #tell(error: unknown): void {
    const { task } = this.#held;
    if (this.#options.on_error) return this.#options.on_error(error, task);
    console.error(withoutToken(this.#connection.address, `osmos: task #${task}: ${inspect(error)}`));
  }
}
