// Holding resources for the length of a block.

import { isNo, postWhenClear, rejection } from "./clearance.js";
import type { Connection, Stoppable } from "./connection.js";
import { checkAmount } from "./encoding.js";
import type { Draft, Event } from "./events.js";
import { ignoringRefusal, Lease } from "./lease.js";
import { readPages } from "./log.js";
import { isRefusal, Refusal } from "./refusal.js";
import { getRenewer } from "./renewer.js";
import { LOOK_AGAIN_S, type Wait } from "./waits.js";

const UNITS_S: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

interface Announcement extends Stoppable {
  /** The resources, such as `host/db-7`. */
  about: string | readonly string[];
  /** What you mean to do. Other agents and humans read it. */
  action: string;
  mode?: "exclusive" | "shared" | undefined;
  /** How long the hold outlives a crash. */
  ttl_s?: number | undefined;
  /** The receipt of a `stale_view`, once you have read its claims and still mean to act. */
  ack?: string | undefined;
}

export interface IntentOptions extends Announcement {
  /** How long to wait for other holders, humans and halts: 0 by default. It may be `Infinity`. */
  wait_s?: number | undefined;
}

export interface ReserveOptions extends Announcement {
  /** When the window opens: a time, or a delay such as `+3m`. */
  start?: Date | `+${number}${"s" | "m" | "h" | "d"}` | undefined;
  needs_human?: boolean | undefined;
}

export interface BeginOptions extends Pick<Announcement, "ack" | "signal"> {
  /** How long to wait for other holders, humans and halts, once the window is open. For ever by default. */
  wait_s?: number | undefined;
}

/** An intent that has begun. */
export interface Hold {
  readonly seq: number;
  readonly event: Event<"intent">;
  /** It fires when the hold is lost, when the task in hand is, or when your own signal does. */
  readonly signal: AbortSignal;
  /** Throws the signal's reason if you must stop. Call it before each step that can't be undone. */
  check(): void;
}

export type Block<Result> = (hold: Hold) => Result | Promise<Result>;

export async function intent<Result>(
  connection: Connection,
  wait: Wait,
  options: IntentOptions,
  block: Block<Result>,
): Promise<Result> {
  checkBlock(block);
  const wait_s = checkAmount("wait_s", options.wait_s ?? 0);
  await getRenewer();
  const event = await postWhenClear(connection, wait, draftOf(options), wait_s);
  return hold(connection, event, wait.signal, block);
}

export async function reserve(connection: Connection, options: ReserveOptions): Promise<Event<"intent">> {
  const { needs_human = false } = options;
  // With neither a start nor a question, an intent would hold at once.
  const start = options.start ?? (needs_human ? undefined : "+0s");
  if (start instanceof Date && Number.isNaN(start.getTime())) {
    throw new Refusal("invalid", "`start` is not a time", 'give a valid Date, or a delay such as "+3m"');
  }
  const draft = draftOf(options);
  return connection.post({ ...draft, needs_human, body: { ...draft.body, start } }, options.signal);
}

export async function begin<Result>(
  connection: Connection,
  wait: Wait,
  reservation: Event<"intent">,
  options: BeginOptions,
  block: Block<Result>,
): Promise<Result> {
  checkBlock(block);
  if (reservation?.type !== "intent") {
    throw new Refusal("invalid", "this is not a reservation", "pass the event that `reserve` returned");
  }
  const wait_s = checkAmount("wait_s", options.wait_s ?? Infinity);
  await getRenewer();
  await untilStart(wait, reservation);

  const draft = {
    type: "intent.begin",
    body: { intent: reservation.seq },
    ack: options.ack ?? null,
  } as const;
  try {
    await postWhenClear(connection, wait, draft, wait_s);
  } catch (error) {
    if (!isRefusal(error, "not_holder") || wait.signal.aborted) throw error;
    throw (await whyEnded(connection, reservation, error)) ?? error;
  }
  return hold(connection, reservation, wait.signal, block);
}

async function hold<Result>(
  connection: Connection,
  event: Event<"intent">,
  stop: AbortSignal,
  block: Block<Result>,
): Promise<Result> {
  const { seq } = event;
  const lease = new Lease(connection, seq, seq, [stop]);
  const release = () => connection.post({ type: "intent.release", body: { intent: seq } });

  let result: Result;
  try {
    await lease.keep();
    result = await block({ seq, event, signal: lease.signal, check: () => lease.check() });
    lease.check();
  } catch (error) {
    if (!lease.signal.aborted) {
      // The block's own error says more than a refusal of the release would.
      await ignoringRefusal(lease.endBy(release).finally(() => lease.close()));
      throw error;
    }
    // The block was stopped from outside, at a point that nobody chose.
    await lease.lapse();
    throw lease.signal.reason;
  }

  try {
    await lease.endBy(release);
  } catch (error) {
    if (!isRefusal(error, "not_holder")) throw error;
    const hint = "another agent may have acted meanwhile; your brief says why";
    throw new Refusal("not_holder", `your hold #${seq} ended before the block did`, hint);
  } finally {
    lease.close();
  }
  return result;
}

function checkBlock(block: unknown): void {
  if (typeof block !== "function") {
    throw new Refusal(
      "invalid",
      "the block is not a function",
      "pass the function itself, without calling it",
    );
  }
}

function draftOf({ about, action, mode, ttl_s, ack }: Announcement): Draft<"intent"> {
  const body: Draft<"intent">["body"] = { action };
  // Others read this in their briefs, so the default mode is left unsaid.
  if (mode !== undefined && mode !== "exclusive") body.mode = mode;
  if (ttl_s !== undefined) body.ttl_s = ttl_s;
  return { type: "intent", about: [about].flat(), body, ack: ack ?? null };
}

/** The medium's clock decides, through its notice. This machine's only bounds the wait. */
async function untilStart(wait: Wait, reservation: Event<"intent">): Promise<void> {
  const start = startOf(reservation);
  if (start <= Date.parse(reservation.time)) return;

  const isDue = (event: Event) => Date.parse(event.time) >= start || ends(event, reservation);
  const latest = Math.max(start, Date.now()) + LOOK_AGAIN_S * 1000;
  while (Date.now() < latest) {
    if (await wait.first(reservation.seq, isDue, (latest - Date.now()) / 1000)) return;
  }
}

/** In Unix milliseconds. */
function startOf({ time, body: { start } }: Event<"intent">): number {
  if (typeof start === "number") return start * 1000;
  if (typeof start !== "string") return Date.parse(time);
  if (!start.startsWith("+")) return Date.parse(start);
  return Date.parse(time) + parseInt(start) * (UNITS_S[start.slice(-1)] ?? 1) * 1000;
}

function ends(event: Event, reservation: Event): boolean {
  return (
    (event.type === "intent.ended" || event.type === "intent.release") &&
    event.body.intent === reservation.seq
  );
}

/** A refusal that says more than "you don't hold it", if the log has the cause. */
async function whyEnded(
  connection: Connection,
  reservation: Event,
  refusal: Refusal,
): Promise<Refusal | undefined> {
  for await (const event of readPages(connection, { after: reservation.seq })) {
    if (isNo(event) && event.body.event === reservation.seq) return rejection(event);
    if (event.type === "intent.ended" && ends(event, reservation)) {
      return new Refusal("not_holder", event.body.text ?? refusal.detail, refusal.hint);
    }
  }
  return undefined;
}
