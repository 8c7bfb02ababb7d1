// One agent's requests to its space, retried where that is safe.

import { randomUUID } from "node:crypto";

import type { Address } from "./address.js";
import { encodeJson, encodePath, encodeQuery, type Query } from "./encoding.js";
import type { Draft, Event, TaskReport } from "./events.js";
import type * as api from "./generated.js";
import { hasType, type HttpRequest, send, toFailure, wrongReply } from "./http.js";
import { isRefusal, Refusal } from "./refusal.js";
import { Retries } from "./retries.js";
import { Scope } from "./time.js";

/** A brief waits for at most 50 seconds. */
const REPLY_S = 90;
/** Someone who has stopped the work is waiting, and a lease that can't be ended lapses by itself. */
const HURRIED_RETRY_S = 2;
/** These overrule or destroy, so they must not fall on a space that only happens to be the newest. */
const OVERRULING = ["answer", "erase", "halt", "resume", "veto"];

export type Path = readonly (string | number)[];

export interface Stoppable {
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal | undefined;
}

interface CallOptions extends Stoppable {
  query?: Query | undefined;
  /** Bytes go as they are, and all else as JSON. */
  body?: unknown;
  /** Whether the request may be sent again after a lost reply: true by default. */
  isRepeatable?: boolean;
  givesBytes?: boolean;
  timeout_s?: number;
}

export class Connection {
  readonly address: Address;
  readonly retry_s: number;
  #isSpaceGuessed = false;

  constructor(address: Address, retry_s: number) {
    this.address = address;
    this.retry_s = retry_s;
  }

  /** The same connection, for cleaning up. */
  hurried(): Connection {
    return new Connection(this.address, Math.min(this.retry_s, HURRIED_RETRY_S));
  }

  /** Calls a route of the space. */
  async call<Reply>(method: string, path: Path, options: CallOptions = {}): Promise<Reply> {
    const target = await this.target(path, options);
    const { body } = options;
    if (method === "GET" && body !== undefined) {
      throw new Refusal("invalid", "a GET can't have a body", "give its parameters in `query`");
    }
    if (body === undefined || body instanceof Uint8Array) {
      return this.#exchange({ method, target, body }, options);
    }
    const headers = { "content-type": "application/json" };
    return this.#exchange({ method, target, headers, body: encodeJson(body) }, options);
  }

  async target(path: Path, { query, signal }: CallOptions): Promise<string> {
    return encodePath(["v1", "spaces", await this.#space(signal), ...path]) + encodeQuery(query);
  }

  status(signal?: AbortSignal): Promise<api.Status> {
    return this.call("GET", [], { signal });
  }

  event(seq: number, signal?: AbortSignal): Promise<Event> {
    return this.call("GET", ["events", seq], { signal });
  }

  task(seq: number, signal?: AbortSignal): Promise<TaskReport> {
    return this.call("GET", ["tasks", seq], { signal });
  }

  async post<D extends Draft>(draft: D, signal?: AbortSignal): Promise<Event<D["type"]>> {
    const body = keyed(draft);
    await this.#checkSpaceIsMeant([body], signal);
    return namingKeys([body.key], this.call("POST", ["events"], { body, signal }));
  }

  async postAll(drafts: readonly Draft[], signal?: AbortSignal): Promise<Event[]> {
    const body = Array.from(drafts, keyed);
    const keys = body.map((draft) => draft.key);
    await this.#checkSpaceIsMeant(body, signal);
    return namingKeys(keys, this.call("POST", ["events"], { body, signal }));
  }

  /** `delivery` names the task that the artifact is for. */
  async submit(
    name: string,
    content: string | Uint8Array,
    delivery: Query,
    signal?: AbortSignal,
  ): Promise<Event<"artifact.submitted">> {
    if (typeof content !== "string" && !(content instanceof Uint8Array)) {
      throw new Refusal(
        "invalid",
        "an artifact's content is not text or bytes",
        "give a string or a Uint8Array",
      );
    }
    const body = typeof content === "string" ? Buffer.from(content) : content;
    const key = String(delivery.key ?? randomUUID());
    const query = { ...delivery, key };
    return namingKeys([key], this.call("PUT", ["artifacts", name], { body, query, signal }));
  }

  async #space(signal: AbortSignal | undefined): Promise<string> {
    if (this.address.space !== undefined) return this.address.space;

    const request = { method: "GET", target: "/v1/spaces" };
    const { spaces } = await this.#exchange<{ spaces?: string[] }>(request, { signal });
    const newest = spaces?.at(-1);
    if (newest === undefined)
      throw new Refusal("not_found", "there is no space yet", "make one with `osmos apply`");
    this.#isSpaceGuessed ||= newest !== spaces?.[0];
    return (this.address.space ??= newest);
  }

  async #checkSpaceIsMeant(drafts: Draft[], signal: AbortSignal | undefined): Promise<void> {
    if (!drafts.some((draft) => OVERRULING.includes(draft.type))) return;
    await this.#space(signal);
    if (this.#isSpaceGuessed) {
      const detail = "there are several spaces, and this client names none";
      throw new Refusal("invalid", detail, "give `space`, or set OSMOS_SPACE");
    }
  }

  async #exchange<Reply>(request: HttpRequest, options: CallOptions): Promise<Reply> {
    const retries = new Retries(this.retry_s, options.isRepeatable);
    for (;;) {
      const attempt = new Scope(options.signal);
      attempt.limit(options.timeout_s ?? REPLY_S);
      try {
        const response = await send(this.address, request, attempt.signal);
        return (await this.#read(response, options)) as Reply;
      } catch (error) {
        await retries.pause(toFailure(this.address, error), options.signal);
      } finally {
        attempt.close();
      }
    }
  }

  async #read(response: Response, { givesBytes }: CallOptions): Promise<unknown> {
    const bytes = await response.arrayBuffer();
    if (givesBytes) return new Uint8Array(bytes);
    if (bytes.byteLength === 0 && [202, 204].includes(response.status)) return undefined;
    if (!hasType(response, "application/json")) throw wrongReply(this.address, "JSON");
    return JSON.parse(Buffer.from(bytes).toString());
  }
}

/** A key makes every attempt at a draft the same event. */
function keyed(draft: Draft): Draft & { key: string } {
  if (typeof draft !== "object" || draft === null || Array.isArray(draft)) {
    const hint = 'write one like { type: "message", body: { text: "hello" } }';
    throw new Refusal("invalid", "a draft is not an object", hint);
  }
  return { ...draft, key: draft.key ?? randomUUID() };
}

/** A post that got no answer may have committed, so the caller needs its keys to try again. */
async function namingKeys<Reply>(keys: string[], posting: Promise<Reply>): Promise<Reply> {
  try {
    return await posting;
  } catch (error) {
    if (isRefusal(error, "unavailable")) error.keys = keys;
    throw error;
  }
}
