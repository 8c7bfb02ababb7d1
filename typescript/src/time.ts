// A clock, pauses, and limits on how long something may take. All spans are in seconds.

import { setTimeout as delay } from "node:timers/promises";

/** Node fires a timer at once if it is set for more than 2³¹ ms, which is 24 days. */
const LONGEST_TIMER_S = 2_000_000;

/** A clock that never goes back, and is the same in every thread. */
export function now(): number {
  return Number(process.hrtime.bigint()) / 1e9;
}

export function toTimerMs(seconds: number): number {
  return Math.ceil(Math.min(Math.max(seconds, 0), LONGEST_TIMER_S) * 1000);
}

/** If the signal fires first, this throws its reason. */
export async function sleep(seconds: number, signal?: AbortSignal): Promise<void> {
  try {
    await delay(toTimerMs(seconds), undefined, { signal });
  } finally {
    signal?.throwIfAborted();
  }
}

/**
 * A signal that follows others, and may have a time limit. Call `close` when the work is over.
 * Unlike `AbortSignal.any` on Node 20, it then leaves nothing behind on a signal that lives long.
 */
export class Scope {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #parents: AbortSignal[];
  #timer: NodeJS.Timeout | undefined;

  constructor(...parents: (AbortSignal | undefined)[]) {
    this.#parents = parents.filter((parent) => parent !== undefined);
    for (const parent of this.#parents) parent.addEventListener("abort", this.#follow);
    this.#follow();
  }

  readonly #follow = (): void => {
    const fired = this.#parents.find((parent) => parent.aborted);
    if (fired) this.abort(fired.reason);
  };

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  /** Replaces any earlier limit. */
  limit(seconds: number): void {
    this.lift();
    this.#timer = setTimeout(() => this.abort(new Error("it took too long")), toTimerMs(seconds));
  }

  lift(): void {
    clearTimeout(this.#timer);
  }

  close(): void {
    this.lift();
    for (const parent of this.#parents) parent.removeEventListener("abort", this.#follow);
  }
}
