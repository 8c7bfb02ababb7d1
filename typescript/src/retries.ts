// Which failures are worth another attempt, and for how long.

import type { Refusal } from "./refusal.js";
import { now, sleep } from "./time.js";

const FIRST_PAUSE_S = 0.1;
const LONGEST_PAUSE_S = 2;

/** One attempt that has failed. The caller sees only the refusal, once the attempts are over. */
export class Failure extends Error {
  readonly refusal: Refusal;
  /** `if_repeatable` means that the request may have had its effect. */
  readonly retry: "always" | "if_repeatable" | "never";
  /** The pause that the server has asked for. */
  readonly after_s: number;

  constructor(refusal: Refusal, retry: Failure["retry"], after_s = 0) {
    super(refusal.message);
    this.refusal = refusal;
    this.retry = retry;
    this.after_s = after_s;
  }

  static ofResponse(response: Response, refusal: Refusal): Failure {
    const after_s = readRetryAfter(response.headers.get("retry-after") ?? "");
    // A cap stays reached until something changes, so a 429 is repeated only if it names a time.
    if (response.status === 429 && after_s !== undefined) return new Failure(refusal, "always", after_s);
    if ([502, 503, 504].includes(response.status)) return new Failure(refusal, "if_repeatable", after_s);
    return new Failure(refusal, "never");
  }
}

/** The attempts at one request, with exponential backoff. They end `retry_s` after the first failure. */
export class Retries {
  readonly #retry_s: number;
  readonly #isRepeatable: boolean;
  #deadline: number | undefined;
  #pause_s = FIRST_PAUSE_S;

  constructor(retry_s: number, isRepeatable = true) {
    this.#retry_s = retry_s;
    this.#isRepeatable = isRepeatable;
  }

  reset(): void {
    this.#deadline = undefined;
    this.#pause_s = FIRST_PAUSE_S;
  }

  /** Waits until the next attempt is due. If there is to be none, it throws the refusal. */
  async pause(failure: Failure, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    this.#deadline ??= now() + this.#retry_s;
    const left_s = this.#deadline - now();
    const mayPass = failure.retry === "always" || (failure.retry === "if_repeatable" && this.#isRepeatable);
    if (!mayPass || left_s <= 0 || failure.after_s > left_s) throw failure.refusal;

    // The jitter keeps a team's agents from all coming back at the same moment.
    const backoff_s = Math.min(this.#pause_s * (0.5 + Math.random() / 2), left_s);
    this.#pause_s = Math.min(this.#pause_s * 2, LONGEST_PAUSE_S);
    await sleep(Math.max(backoff_s, failure.after_s), signal);
  }
}

/** The header has either seconds or a date. */
function readRetryAfter(value: string): number | undefined {
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : seconds;
}
