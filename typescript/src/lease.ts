// A task or a hold, as its holder knows it: kept, lost, or over.

import { MessageChannel, receiveMessageOnPort } from "node:worker_threads";

import type { Connection } from "./connection.js";
import type * as api from "./generated.js";
import { isRefusal, Refusal } from "./refusal.js";
import { renew, type Renewal } from "./renewals.js";
import { getRenewer } from "./renewer.js";
import { now, Scope, toTimerMs } from "./time.js";

export class Lease {
  /** The seq of the take, or of the intent. */
  readonly seq: number;
  /** It fires when the lease is lost, or when one of the `stops` does. */
  readonly signal: AbortSignal;

  readonly #connection: Connection;
  /** The seq of the task, or of the intent. */
  readonly #subject: number;
  readonly #scope: Scope;
  readonly #channel = new MessageChannel();
  #state: "kept" | "ending" | "closed" = "kept";
  #deadline = Infinity;
  #timer: NodeJS.Timeout | undefined;

  /** Call `keep` next, and `close` in the end. */
  constructor(connection: Connection, seq: number, subject: number, stops: (AbortSignal | undefined)[]) {
    this.seq = seq;
    this.#connection = connection;
    this.#subject = subject;
    this.#scope = new Scope(...stops);
    this.signal = this.#scope.signal;
  }

  /** Whether the holder has ended it, or is done with it. */
  get isOver(): boolean {
    return this.#state === "closed" && !this.signal.aborted;
  }

  /** Starts the renewals. The first tells how long the lease lasts. */
  async keep(): Promise<void> {
    const startRenewing = await getRenewer();
    let first = await renew(this.#connection, this.seq, this.signal);
    // After retries, the deadline counts from the first attempt and may have passed already.
    if (first !== "ended" && first.deadline < now() + first.lease_s / 2) {
      first = await renew(this.#connection, this.seq, this.signal);
    }
    this.#note(first);
    this.check();
    if (first === "ended") return;

    const { port1, port2 } = this.#channel;
    port1.on("message", (renewal: Renewal) => this.#note(renewal));
    startRenewing({
      address: this.#connection.address,
      lease: this.seq,
      lease_s: first.lease_s,
      port: port2,
    });
  }

  /** Throws if the holder must stop. It is up to date even while the event loop is blocked. */
  check(): void {
    this.#catchUp();
    this.signal.throwIfAborted();
    if (this.isOver) throw this.#notHolder("is over");
  }

  /** Takes in a status, which may be newer than the last renewal. */
  noteStatus(status: api.Status): void {
    if (!status.leases.some((each) => each.lease === this.seq)) this.#note("ended");
  }

  /** Makes a request that ends the lease. It is renewed meanwhile, and that end is not taken for a loss. */
  async endBy<Reply>(request: () => Promise<Reply>): Promise<Reply> {
    this.check();
    this.#state = "ending";
    try {
      const reply = await request();
      this.close();
      return reply;
    } catch (error) {
      if (this.#state === "ending") this.#state = "kept";
      if (isRefusal(error, "not_holder")) this.#note("ended");
      this.#catchUp();
      throw error;
    }
  }

  /** Ends the lease as a crash would, so the next holder learns that the outcome is unknown. */
  async lapse(): Promise<void> {
    this.close();
    await ignoringRefusal(
      this.#connection.hurried().call("POST", ["lapse"], { body: { leases: [this.seq] } }),
    );
  }

  /** Stops the renewals. */
  close(): void {
    this.#state = "closed";
    clearTimeout(this.#timer);
    this.#channel.port1.close();
    this.#scope.close();
  }

  #note(renewal: Renewal): void {
    if (this.#state === "closed") return;
    if (renewal === "ended") return this.#lose("has ended");

    this.#deadline = renewal.deadline;
    this.#watchDeadline();
  }

  #watchDeadline(): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#catchUp(), toTimerMs(this.#deadline - now()));
  }

  /** Renewals queue up while the event loop is blocked, so they are read before the deadline is judged. */
  #catchUp(): void {
    while (this.#state !== "closed") {
      const queued = receiveMessageOnPort(this.#channel.port1);
      if (!queued) break;
      this.#note(queued.message as Renewal);
    }
    if (this.#state !== "kept") return;
    if (now() < this.#deadline) this.#watchDeadline();
    else this.#lose("could not be renewed in time");
  }

  /** A lease that its holder takes for lost must lapse, and not be kept for nobody. */
  #lose(cause: string): void {
    if (this.#state !== "kept") return;
    this.close();
    this.#scope.abort(this.#notHolder(cause));
  }

  #notHolder(cause: string): Refusal {
    const detail = `your lease on #${this.#subject} ${cause}`;
    return new Refusal("not_holder", detail, "stop working on it; your brief says why");
  }
}

/** For cleaning up, where the lease lapses by itself if the request fails. Tells whether it succeeded. */
export async function ignoringRefusal(request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return false;
  }
}
