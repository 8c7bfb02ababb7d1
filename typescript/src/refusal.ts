import type { Event } from "./events.js";
import type * as api from "./generated.js";

/** A typed "no", from the medium or from this package. */
export class Refusal extends Error {
  override name = "Refusal";
  readonly code: api.Code;
  /** The cause. */
  readonly detail: string;
  /** What to do next. */
  readonly hint: string;

  /** What you have to read first. */
  claims: Event[] = [];
  /** The `ack` that says you have read `claims`. */
  declare receipt?: string;
  /** Who is in the way. */
  declare holder?: string;
  /** When the holder's lease, the halt or the throttling ends. */
  declare until?: string;
  /** The seq of the event that the refusal is about. */
  declare event?: number;
  /** Which of several drafts was refused, from 0. */
  declare index?: number;
  /** With `unavailable`, a post may have committed. Send its drafts again with these keys. */
  declare keys?: string[];

  constructor(code: api.Code, detail: string, hint: string) {
    super(`${detail}\n  hint: ${hint}`);
    this.code = code;
    this.detail = detail;
    this.hint = hint;
  }
}

/** Whether this is a refusal with one of these codes. With no codes, whether it is any refusal. */
export function isRefusal<C extends api.Code>(error: unknown, ...codes: C[]): error is Refusal & { code: C } {
  return error instanceof Refusal && (codes.length === 0 || codes.some((code) => code === error.code));
}

/** The refusal that the medium wrote in this JSON, if it is one. */
export function readRefusal(json: string): Refusal | undefined {
  let sent: Partial<api.Refusal> | null;
  try {
    sent = JSON.parse(json) as typeof sent;
  } catch {
    return undefined;
  }
  if (typeof sent?.code !== "string") return undefined;

  const { code, detail = code, hint = "", ...facts } = sent;
  const given = Object.entries(facts).filter(([, value]) => value !== null);
  return Object.assign(new Refusal(code, detail, hint), Object.fromEntries(given));
}
