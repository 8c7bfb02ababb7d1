// Waiting for an event, within a time and within the life of the task in hand.

import { AsyncLocalStorage } from "node:async_hooks";

import type { Connection } from "./connection.js";
import type { Event } from "./events.js";
import type * as api from "./generated.js";
import type { Lease } from "./lease.js";
import { follow } from "./log.js";
import { Scope } from "./time.js";

/** What a waiter needs may happen through an event that it may not read. */
export const LOOK_AGAIN_S = 10;

/** The task in whose handler the code runs, and the token of its holder. */
export const taskInHand = new AsyncLocalStorage<{ token: string; lease: Lease }>();

/** One call's waiting, which ends with the caller's signal or with its task. Call `close` in the end. */
export class Wait {
  readonly signal: AbortSignal;
  readonly #connection: Connection;
  readonly #task: Lease | undefined;
  readonly #scope: Scope;

  constructor(connection: Connection, signal: AbortSignal | undefined) {
    const inHand = taskInHand.getStore();
    // A wait that begins after the loss, as in cleaning up, is left alone.
    const isBound = inHand?.token === connection.address.token && !inHand.lease.signal.aborted;
    this.#task = isBound ? inHand.lease : undefined;
    this.#connection = connection;
    this.#scope = new Scope(signal, this.#task?.signal);
    this.signal = this.#scope.signal;
  }

  /** It throws if the task has ended, even before a renewal has found that out. */
  async status(): Promise<api.Status> {
    const status = await this.#connection.status(this.signal);
    this.#task?.noteStatus(status);
    this.signal.throwIfAborted();
    return status;
  }

  /** The first wanted event after a seq, or nothing if none comes in time. */
  async first(
    after: number,
    wanted: (event: Event) => boolean,
    within_s: number,
  ): Promise<Event | undefined> {
    const timed = new Scope(this.signal);
    timed.limit(within_s);
    try {
      for await (const event of follow(this.#connection, { after, signal: timed.signal })) {
        if (wanted(event)) return event;
      }
    } catch (error) {
      this.signal.throwIfAborted();
      if (!timed.signal.aborted) throw error;
    } finally {
      timed.close();
    }
    return undefined;
  }

  close(): void {
    this.#scope.close();
  }
}

export async function waiting<Result>(
  connection: Connection,
  signal: AbortSignal | undefined,
  work: (wait: Wait) => Promise<Result>,
): Promise<Result> {
  const wait = new Wait(connection, signal);
  try {
    return await work(wait);
  } finally {
    wait.close();
  }
}
