// The loop that renews one lease, and reports to its holder through a port.

import type { MessagePort } from "node:worker_threads";

import type { Address } from "./address.js";
import { Connection } from "./connection.js";
import type * as api from "./generated.js";
import { isRefusal } from "./refusal.js";
import { now, Scope, sleep } from "./time.js";

/** A renewal writes nothing, and is also how a holder learns of a cancellation, so it comes often. */
const RENEW_S = 1;
const RENEWAL_REPLY_S = 5;

/** A lease stands until a deadline on the clock `now`, or has ended. */
export type Renewal = { lease_s: number; deadline: number } | "ended";

export interface RenewalJob {
  address: Address;
  lease: number;
  lease_s: number;
  /** It carries each `Renewal`. The holder closes it to end the job. */
  port: MessagePort;
}

export async function renew(
  connection: Connection,
  lease: number,
  signal: AbortSignal | undefined,
  timeout_s = RENEWAL_REPLY_S,
): Promise<Renewal> {
  // The lease counts from some moment after this one, so the deadline is never too late.
  const asked = now();
  try {
    const options = { body: { leases: [lease] }, signal, timeout_s };
    const { leases } = await connection.call<{ leases: api.Lease[] }>("POST", ["renew"], options);
    const renewed = leases.find((each) => each.lease === lease);
    return renewed ? { lease_s: renewed.lease_s, deadline: asked + renewed.lease_s } : "ended";
  } catch (error) {
    if (isRefusal(error, "unauthenticated")) return "ended";
    throw error;
  }
}

export async function keepRenewing({ address, lease, lease_s, port }: RenewalJob): Promise<void> {
  const connection = new Connection(address, 0);
  const interval_s = Math.min(RENEW_S, lease_s / 3);
  const timeout_s = Math.min(RENEWAL_REPLY_S, lease_s / 2);
  const job = new Scope();
  port.once("close", () => job.abort(new Error("the lease is no longer kept")));
  // A port notices that its other end has closed only while it listens.
  port.on("message", () => {});

  let due = now() + interval_s;
  while (!job.signal.aborted) {
    try {
      await sleep(due - now(), job.signal);
      due = now() + interval_s;
      port.postMessage(await renew(connection, lease, job.signal, timeout_s));
    } catch {
      // The next round is the retry. If none succeeds, the holder sees its deadline pass.
    }
  }
}
